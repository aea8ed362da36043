// Package repeat lets a record that a map emits again and again be sorted and
// shuffled once, with a count. The values of each key keep their order.
//
// A stored value is a uvarint count, and then the value.
package repeat

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// slot holds the last small record whose key hashed to it. A key has only one
// slot, so whatever displaces a value of that key is emitted after it.
type slot struct {
	record
	count uint32 // 0 if the slot is free
}

type record struct {
	data             [24]byte // the key, the value, then zeros
	keyLen, valueLen uint8
	partition        uint16
}

const (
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

	batch [32]struct {
		record
		home *slot
	}
	batched int
	loaded  uint32 // keeps the compiler from dropping settle's loads

	tried, saved, rest int
}

// NewCollector returns a collector whose table takes at most about memory bytes.
func NewCollector(out engine.Collector, memory int64) *Collector {
	c := &Collector{Collector: out, slots: make([]slot, firstSlots), maxSlots: firstSlots}
	for c.maxSlots < mostSlots && int64(2*c.maxSlots*slotBytes) <= memory {
		c.maxSlots *= 2
	}
	return c
}

// Add takes a record, which may stay in the collector until Flush.
func (c *Collector) Add(partition int, key, value []byte) {
	switch {
	case c.rest > 0 || len(key) > len(slot{}.data):
		c.rest--
		c.pass(partition, key, value, 1)
		return
	case len(key)+len(value) > len(slot{}.data):
		c.settle()
		c.evict(c.slotOf(key))
		c.pass(partition, key, value, 1)
	default:
		next := &c.batch[c.batched]
		next.record = record{keyLen: uint8(len(key)), valueLen: uint8(len(value)), partition: uint16(partition)}
		copy(next.data[copy(next.data[:], key):], value)
		next.home = c.slotOf(key)
		if c.batched++; c.batched == len(c.batch) {
			c.settle()
		}
	}
	if c.tried++; c.tried == trialRecords {
		c.judge()
	}
}

func (c *Collector) slotOf(key []byte) *slot {
	return &c.slots[xxhash.Sum64(key)&uint64(len(c.slots)-1)]
}

// settle moves the batch into the table. It loads all their slots first, so that the cache misses overlap.
func (c *Collector) settle() {
	batch := c.batch[:c.batched]
	for i := range batch {
		c.loaded += batch[i].home.count
	}
	for i := range batch {
		if s := batch[i].home; s.count > 0 && s.count < math.MaxUint32 && s.record == batch[i].record {
			s.count++
			c.saved++
		} else {
			c.evict(s)
			*s = slot{batch[i].record, 1}
		}
	}
	c.batched = 0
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

func (s *slot) key() []byte   { return s.data[:s.keyLen] }
func (s *slot) value() []byte { return s.data[s.keyLen : s.keyLen+s.valueLen] }

func (c *Collector) evict(s *slot) {
	if s.count > 0 {
		c.pass(int(s.partition), s.key(), s.value(), s.count)
		s.count = 0
	}
}

func (c *Collector) pass(partition int, key, value []byte, count uint32) {
	c.scratch = append(binary.AppendUvarint(c.scratch[:0], uint64(count)), value...)
	c.Collector.Add(partition, key, c.scratch)
}

// Expand returns what a Collector was given, from the sorted records that it passed on.
func Expand(in engine.Records) engine.Records { return &expander{Records: in} }

type expander struct {
	engine.Records
	key, value []byte
	left       uint64
}

func (e *expander) Next() (key, value []byte, ok bool) {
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
