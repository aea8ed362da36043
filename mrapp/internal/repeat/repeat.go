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

// slot holds the last small record whose key hashed to it. A key has only one
// slot, so whatever displaces a value of that key is emitted after it.
// The record is in words, which are moved and compared without a call.
type slot struct {
	low, high, value uint64 // the key and the value, then zeros
	shape            uint32 // the partition, the key's length and the value's
	count            uint32 // 0 if the slot is free
}

const (
	maxKey, maxValue = 16, 8
	batchRecords     = 32

	slotBytes  = 32
	firstSlots = 1 << 10 // so that a small task touches little memory
	mostSlots  = 1 << 17

	// After each trial, a table that has saved under an eighth of the records takes a rest.
	trialRecords = 1 << 16
	restRecords  = 1 << 20
)

// Collector counts repeats in front of another collector. What it passes on depends on its input alone.
type Collector struct {
	engine.Collector
	slots    []slot
	maxSlots int
	scratch  []byte

	// A batch waits while the next one fills, and its slots load meanwhile.
	filling, loading *batch
	unpacked         [maxKey + maxValue]byte

	tried, saved, rest int
}

type batch struct {
	records [batchRecords]slot
	homes   [batchRecords]uintptr // the slots' offsets in bytes
	n       int
}

// NewCollector returns a collector whose table takes at most about memory bytes.
func NewCollector(out engine.Collector, memory int64) *Collector {
	c := &Collector{Collector: out, slots: make([]slot, firstSlots), maxSlots: firstSlots, filling: new(batch), loading: new(batch)}
	for c.maxSlots < mostSlots && int64(2*c.maxSlots*slotBytes) <= memory {
		c.maxSlots *= 2
	}
	return c
}

// Add takes a record, which may stay in the collector until Flush.
func (c *Collector) Add(partition int, key, value []byte) {
	if c.rest > 0 || len(key) > maxKey {
		c.rest--
		c.pass(partition, key, value, 1)
		return
	}
	var low, high uint64
	if len(key) > 8 {
		low, high = binary.LittleEndian.Uint64(key), word(key[8:])
	} else {
		low = word(key)
	}
	upper, lower := bits.Mul64(low^0xa0761d6478bd642f, high^0xe7037ed1a0b428db)
	home := (upper ^ lower) & uint64(len(c.slots)-1)
	if len(value) > maxValue {
		c.settle()
		c.evict(&c.slots[home])
		c.pass(partition, key, value, 1)
	} else {
		b := c.filling
		next := &b.records[b.n]
		next.low, next.high, next.value, next.count = low, high, word(value), 1
		next.shape = uint32(partition<<16 | len(key)<<8 | len(value))
		b.homes[b.n] = uintptr(home) * slotBytes
		if b.n++; b.n == batchRecords {
			arena.Prefetch((*byte)(unsafe.Pointer(&c.slots[0])), b.homes[:])
			c.lookUp(c.loading)
			c.filling, c.loading = c.loading, b
		}
	}
	if c.tried++; c.tried == trialRecords {
		c.judge()
	}
}

// word reads up to eight bytes, in little-endian order.
func word(b []byte) uint64 {
	switch n := uint(len(b)); {
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<(8*(n-4))
	case n > 0:
		return uint64(b[0]) | uint64(b[n/2])<<(8*(n/2)) | uint64(b[n-1])<<(8*(n-1))
	}
	return 0
}

// settle moves both batches into the table, the older first.
func (c *Collector) settle() {
	c.lookUp(c.loading)
	c.lookUp(c.filling)
}

func (c *Collector) lookUp(b *batch) {
	for i := range b.n {
		s, next := &c.slots[b.homes[i]/slotBytes], &b.records[i]
		differs := (s.low ^ next.low) | (s.high ^ next.high) | (s.value ^ next.value) | uint64(s.shape^next.shape)
		if differs == 0 && s.count > 0 && s.count < math.MaxUint32 {
			s.count++
			c.saved++
		} else {
			c.evict(s)
			*s = *next
		}
	}
	b.n = 0
}

func (c *Collector) judge() {
	if len(c.slots) < c.maxSlots {
		c.Flush()
		c.slots = make([]slot, c.maxSlots)
	} else if c.saved < trialRecords/8 {
		c.Flush()
		c.rest = restRecords
	}
	c.tried, c.saved = 0, 0
}

// Flush passes on all that the collector holds.
func (c *Collector) Flush() {
	c.settle()
	for i := range c.slots {
		c.evict(&c.slots[i])
	}
}

func (c *Collector) evict(s *slot) {
	if s.count == 0 {
		return
	}
	key, value := c.unpacked[:maxKey], c.unpacked[maxKey:]
	binary.LittleEndian.PutUint64(key, s.low)
	binary.LittleEndian.PutUint64(key[8:], s.high)
	binary.LittleEndian.PutUint64(value, s.value)
	c.pass(int(s.shape>>16), key[:uint8(s.shape>>8)], value[:uint8(s.shape)], s.count)
	s.count = 0
}

func (c *Collector) pass(partition int, key, value []byte, count uint32) {
	c.scratch = append(binary.AppendUvarint(c.scratch[:0], uint64(count)), value...)
	c.Collector.Add(partition, key, c.scratch)
}

// Expand returns what a Collector was given, from the sorted records that it passed on.
func Expand(in engine.Records) *Expander { return &Expander{Records: in} }

// Expander is the records of Expand.
type Expander struct {
	engine.Records
	key, value []byte
	left       uint64
}

// Skip passes over the remaining repeats of the last record, and returns their number.
func (e *Expander) Skip() int {
	left := e.left
	e.left = 0
	return int(left)
}

// Next implements engine.Records.
func (e *Expander) Next() (key, value []byte, ok bool) {
	if e.left == 0 {
		if e.key, value, ok = e.Records.Next(); !ok {
			return nil, nil, false
		}
		count, size := binary.Uvarint(value)
		e.left, e.value = count, value[size:]
	}
	e.left--
	return e.key, e.value, true
}
