// Package combine aggregates a map's records in a hash table before they are sorted.
//
// Its speed is set by cache misses, so short keys live inside their slots, and
// records are looked up in batches whose slots were prefetched a batch earlier. What the
// table does depends only on the records, never on time or on a random seed.
package combine

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/bobbin/bobbin/mrapp/internal/arena"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

const (
	batchSize  = 32
	firstSlots = 1 << 10
	maxInline  = 15
	maxKey     = 1 << 12 // longer keys go around the table
	longKey    = 0xff << 56

	// A table of trialKeys or more that has combined under 1 record in 20 costs
	// more than it saves, and rests for restFactor times the records that it took.
	trialKeys  = 1 << 17
	restFactor = 16
)

// slot holds a key of up to 15 bytes, with its length plus one in the last byte. For a
// longer key it holds the hash, and longKey | length<<40 | offset. An empty slot is zero.
type slot[V any] struct {
	low, high uint64
	value     V
}

type batch[V any] struct {
	n       int
	records [batchSize]slot[V]
	hashes  [batchSize]uint64
	keys    []byte // the long ones
}

// Table combines the values of equal keys. V must hold no pointers.
type Table[V any] struct {
	Records, KeyBytes, Drained int64 // what went in, and how many records came out

	filling, loading *batch[V]
	offsets          [2 * batchSize]uintptr

	slots      []slot[V]
	shift      uint
	used       int
	mostSlots  int
	slotMemory arena.Arena
	keys       []byte // the long ones
	keyMemory  arena.Arena
	mostKeys   int

	taken   int64 // records since the table was last empty
	resting int64 // records still to pass by

	combine func(V, V) V
	drain   func(key []byte, value V)
	inline  [16]byte
}

// New returns a table that stays within budget bytes, by handing its content to drain whenever
// it is full. Each key's values reach drain in order. The caller must Close it.
func New[V any](budget int, combine func(earlier, later V) V, drain func(key []byte, value V)) *Table[V] {
	t := &Table[V]{filling: new(batch[V]), loading: new(batch[V]), combine: combine, drain: drain, mostKeys: budget / 4}
	// Growing holds the old slots and the new at once.
	t.mostSlots = 1 << (bits.Len(uint(max(budget/2/int(unsafe.Sizeof(slot[V]{})), 4))) - 1)
	t.resize(min(firstSlots, t.mostSlots))
	return t
}

// Add takes a record. It copies the key.
func (t *Table[V]) Add(key string, value V) {
	t.KeyBytes += int64(len(key))
	if len(key) > maxInline || t.resting > 0 {
		t.addRare(key, value)
		return
	}
	data := unsafe.Pointer(unsafe.StringData(key))
	if !loadable(data, len(key)) {
		copy(t.inline[:], key)
		data = unsafe.Pointer(&t.inline)
	}
	b := t.filling
	s := &b.records[b.n&(batchSize-1)]
	s.low, s.high = pack(data, len(key))
	s.value = value
	if b.n++; b.n == batchSize {
		t.turn()
	}
}

func (t *Table[V]) addRare(key string, value V) {
	if t.resting > 0 || len(key) > min(maxKey, t.mostKeys) {
		t.resting = max(t.resting-1, 0)
		t.Records++
		t.Drained++
		t.drain(ordered.Bytes(key), value)
		return
	}
	b := t.filling
	b.records[b.n] = slot[V]{xxhash.Sum64String(key), longKey | uint64(len(key))<<40 | uint64(len(b.keys)), value}
	b.keys = append(b.keys, key...)
	if b.n++; b.n == batchSize {
		t.turn()
	}
}

func span(keys []byte, high uint64) []byte {
	offset := high & (1<<40 - 1)
	return keys[offset : offset+uint64(uint16(high>>40))]
}

func hash(low, high uint64) uint64 {
	if high >= longKey {
		return low
	}
	upper, lower := bits.Mul64(low^0xa0761d6478bd642f, high^0xe7037ed1a0b428db)
	return (upper ^ lower) * 0x9e3779b97f4a7c15
}

// turn starts to load the slots of the batch that was just filled, and looks up
// the one before it, whose slots have arrived while the mapper worked.
func (t *Table[V]) turn() {
	filled := t.filling
	shift, size := t.shift&63, unsafe.Sizeof(slot[V]{})
	for i := range filled.records[:filled.n] {
		h := hash(filled.records[i].low, filled.records[i].high)
		filled.hashes[i] = h
		t.offsets[2*i] = uintptr(h>>shift) * size
		t.offsets[2*i+1] = uintptr(h>>shift)*size + 2*size - 1 // A collision is likeliest to end in the next slot.
	}
	arena.Prefetch(&t.slotMemory.Bytes[0], t.offsets[:2*filled.n])
	t.filling, t.loading = t.loading, filled
	t.lookUp(t.filling)
	if t.resting > 0 { // Nothing that was batched may be overtaken.
		t.lookUp(t.loading)
		t.empty()
	}
}

// lookUp moves a batch into the table.
func (t *Table[V]) lookUp(b *batch[V]) {
	t.Records += int64(b.n)
	t.taken += int64(b.n)
	for i := range b.records[:b.n] {
		r := &b.records[i]
		if s := &t.slots[b.hashes[i]>>(t.shift&63)]; s.low == r.low && s.high == r.high && r.high < longKey {
			s.value = t.combine(s.value, r.value)
		} else {
			t.probe(r, b.hashes[i], b.keys)
		}
	}
	b.n, b.keys = 0, b.keys[:0]
}

func (t *Table[V]) probe(r *slot[V], home uint64, batchKeys []byte) {
	slots := t.slots
	var key []byte
	if r.high >= longKey {
		key = span(batchKeys, r.high)
	}
	at := int(home >> (t.shift & 63))
	for ; slots[at].high != 0; at = (at + 1) & (len(slots) - 1) {
		s := &slots[at]
		if s.low == r.low && (key == nil && s.high == r.high || key != nil && s.high >= longKey && string(span(t.keys, s.high)) == string(key)) {
			s.value = t.combine(s.value, r.value)
			return
		}
	}
	if keysFull := len(t.keys)+len(key) > t.mostKeys; keysFull || 2*t.used >= len(slots) {
		t.makeRoom(keysFull)
		t.probe(r, home, batchKeys)
		return
	}
	t.used++
	slots[at] = *r
	if key != nil {
		if t.keys == nil {
			t.keyMemory = must(arena.New(t.mostKeys, arena.Edge))
			t.keys = t.keyMemory.Bytes[:0]
		}
		slots[at].high = longKey | uint64(len(key))<<40 | uint64(len(t.keys))
		t.keys = append(t.keys, key...)
	}
}

func (t *Table[V]) makeRoom(keysFull bool) {
	useless := t.used >= min(trialKeys, t.mostSlots/2) && t.taken < int64(t.used+t.used/20)
	if useless {
		t.resting = restFactor * t.taken
	}
	if useless || keysFull || len(t.slots) == t.mostSlots {
		t.empty()
		return
	}
	t.resize(min(4*len(t.slots), t.mostSlots))
}

func (t *Table[V]) resize(n int) {
	old, oldMemory := t.slots, t.slotMemory
	defer oldMemory.Free()
	t.slots, t.slotMemory = nil, arena.Arena{}
	t.slotMemory = must(arena.Filled(n * int(unsafe.Sizeof(slot[V]{}))))
	t.slots, t.shift = arena.Slice[slot[V]](t.slotMemory.Bytes), uint(64-bits.TrailingZeros(uint(n)))
	for i := range old {
		if s := &old[i]; s.high != 0 {
			at := int(hash(s.low, s.high) >> t.shift)
			for t.slots[at].high != 0 {
				at = (at + 1) & (n - 1)
			}
			t.slots[at] = *s
		}
	}
}

func must(memory arena.Arena, err error) arena.Arena {
	if err != nil {
		panic(engine.Abort{Err: err})
	}
	return memory
}

func (t *Table[V]) empty() {
	if t.used == 0 {
		return
	}
	for i := range t.slots {
		s := &t.slots[i]
		switch {
		case s.high == 0:
			continue
		case s.high >= longKey:
			t.drain(span(t.keys, s.high), s.value)
		default:
			binary.LittleEndian.PutUint64(t.inline[:], s.low)
			binary.LittleEndian.PutUint64(t.inline[8:], s.high)
			t.drain(t.inline[:s.high>>56-1], s.value)
		}
		s.high = 0
	}
	t.Drained += int64(t.used)
	t.used, t.taken, t.keys = 0, 0, t.keys[:0]
}

// Flush drains everything that the table holds.
func (t *Table[V]) Flush() {
	t.turn()
	t.turn()
	t.empty()
}

// Close releases the table's memory.
func (t *Table[V]) Close() {
	t.slots, t.keys = nil, nil
	t.slotMemory.Free()
	t.keyMemory.Free()
}
