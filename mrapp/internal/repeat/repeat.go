// Package repeat lets a record that a map emits again and again be sorted and
// shuffled once, with a count. The values of each key keep their order.
//
// A stored value is a uvarint count, and then the value.
package repeat

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/bobbin/bobbin/mrapp/internal/arena"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

const (
	batchRecords = 32

	setBytes  = unsafe.Sizeof(set{})
	firstSets = 1 << 10 // so that a small task touches little memory
	growth    = 4

	// After each trial, a table that has saved under an eighth of the records takes a rest.
	trialRecords = 1 << 16
	restRecords  = 1 << 20
)

// Collector counts repeats in front of another collector. What it passes on depends on its input alone.
type Collector struct {
	engine.Collector
	sets    []set
	memory  arena.Arena
	maxSets int
	held    int // slots in use; the table grows when half are

	// A batch waits in this ring while the next one fills, and its sets load meanwhile.
	waiting         [2 * batchRecords]slot
	homes           [2 * batchRecords]uintptr // the sets' offsets in bytes
	added, lookedUp uint

	key     [maxKey]byte
	counted [binary.MaxVarintLen32 + maxValue]byte
	scratch []byte

	tried, missed, rest int
}

// TableBytes returns how large the table may become in a task with this much memory.
func TableBytes(taskMemory int64) int64 { return min(taskMemory/64, 16<<20) }

// NewCollector returns a collector whose table grows to at most memory bytes, outside the heap. The caller must Close it.
func NewCollector(out engine.Collector, memory int64) *Collector {
	c := &Collector{Collector: out, sets: make([]set, firstSets), maxSets: firstSets}
	for int64(2*c.maxSets)*int64(setBytes) <= memory {
		c.maxSets *= 2
	}
	return c
}

// Add takes a record, which may stay in the collector until Flush.
func (c *Collector) Add(partition int, key, value []byte) {
	if c.rest > 0 || len(key) > maxKey {
		c.rest--
		c.pass(partition, key, value)
		return
	}
	at := c.added % uint(len(c.waiting))
	next := &c.waiting[at]
	if len(key) >= 4 {
		next.ends, next.middle = pieces(key, 0), pieces(key, middleDistance(len(key)))
	} else {
		next.ends, next.middle = word(key), 0
	}
	if len(value) > maxValue {
		c.passBehind(next, partition, key, value)
		return
	}
	next.value, next.shape = word(value), uint32(partition<<16|len(key)<<8|len(value))
	c.homes[at] = c.home(next) * setBytes
	if c.added++; c.added%batchRecords == 0 {
		c.turn()
	}
}

func (c *Collector) home(s *slot) uintptr {
	upper, lower := bits.Mul64(s.ends^0xa0761d6478bd642f, s.middle^0xe7037ed1a0b428db)
	return uintptr(upper^lower) & uintptr(len(c.sets)-1)
}

// turn starts to load the sets of the batch that has just filled, and looks up the one before.
func (c *Collector) turn() {
	filled := c.added - batchRecords
	arena.Prefetch((*byte)(unsafe.Pointer(&c.sets[0])), c.homes[filled%uint(len(c.homes)):][:batchRecords])
	c.lookUp(filled)
	if c.try(batchRecords); c.held > len(c.sets) && len(c.sets) < c.maxSets {
		c.grow()
	}
}

// passBehind hands on a record with a long value, after the earlier ones of its key, which packed holds.
func (c *Collector) passBehind(packed *slot, partition int, key, value []byte) {
	c.lookUp(c.added)
	if s := c.sets[c.home(packed)].find(packed.ends); s.ends == packed.ends {
		c.evict(s)
	}
	c.pass(partition, key, value)
	c.missed++
	c.try(1)
}

// lookUp moves the waiting records before end into the table.
func (c *Collector) lookUp(end uint) {
	sets := c.sets
	for i := c.lookedUp; i < end; i++ {
		at := i % uint(len(c.waiting))
		home, next := &sets[c.homes[at]/setBytes], &c.waiting[at]
		s := home.find(next.ends)
		differs := (s.ends ^ next.ends) | (s.middle ^ next.middle) | (s.value ^ next.value) | uint64(s.shape^next.shape)
		if differs == 0 && 0 < s.count && s.count < math.MaxUint32 {
			s.count++
			continue
		}
		next.count = 1
		c.put(home, next)
		c.missed++
	}
	c.lookedUp = max(c.lookedUp, end)
}

func (c *Collector) put(home *set, record *slot) {
	s := home.room(record.ends)
	c.evict(s)
	*s = *record
	c.held++
}

// try counts records towards a trial, after which the table may rest.
func (c *Collector) try(records int) {
	if c.tried += records; c.tried < trialRecords {
		return
	}
	if c.missed > trialRecords-trialRecords/8 {
		c.Flush()
		c.rest = restRecords
	}
	c.tried, c.missed = 0, 0
}

func (c *Collector) grow() {
	c.lookUp(c.added) // Their homes are in the old table.
	memory, err := arena.Filled(min(growth*len(c.sets), c.maxSets) * int(setBytes))
	if err != nil {
		panic(engine.Abort{Err: err})
	}
	old, oldMemory := c.sets, c.memory
	defer oldMemory.Free()
	c.sets, c.memory, c.held = arena.Slice[set](memory.Bytes), memory, 0
	for s := range used(old) {
		c.put(&c.sets[c.home(s)], s)
	}
}

// Flush passes on all that the collector holds.
func (c *Collector) Flush() {
	c.lookUp(c.added)
	for s := range used(c.sets) {
		c.evict(s)
	}
}

// Close releases the table.
func (c *Collector) Close() {
	c.sets = nil
	c.memory.Free()
}

func (c *Collector) evict(s *slot) {
	if s.count == 0 {
		return
	}
	size := binary.PutUvarint(c.counted[:], uint64(s.count))
	le.PutUint64(c.counted[size:], s.value)
	c.Collector.Add(int(s.shape>>16), s.key(&c.key), c.counted[:size+int(uint8(s.shape))])
	s.count = 0
	c.held--
}

// pass hands on a record that the table does not hold.
func (c *Collector) pass(partition int, key, value []byte) {
	c.scratch = append(append(c.scratch[:0], 1), value...)
	c.Collector.Add(partition, key, c.scratch)
}
