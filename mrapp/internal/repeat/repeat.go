// Package repeat lets a record that a map emits again and again be sorted and
// shuffled once, with a count. The values of each key keep their order.
//
// A stored value is a uvarint count, and then the value.
package repeat

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// slot holds the last small record whose key hashed to it. A key has only one
// slot, so whatever displaces a value of that key is emitted after it.
type slot struct {
	data             [24]byte // the key, then the value
	keyLen, valueLen uint8
	partition        uint16
	count            uint32 // 0 if the slot is free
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

// Add takes a record, which may stay in the table until Flush.
func (c *Collector) Add(partition int, key, value []byte) {
	if c.rest > 0 || len(key) > len(slot{}.data) {
		c.rest--
		c.pass(partition, key, value, 1)
		return
	}
	s := &c.slots[xxhash.Sum64(key)&uint64(len(c.slots)-1)]
	size := len(key) + len(value)
	switch {
	case s.count > 0 && s.count < math.MaxUint32 && int(s.partition) == partition && bytes.Equal(s.key(), key) && bytes.Equal(s.value(), value):
		s.count++
		c.saved++
	case size > len(s.data):
		c.evict(s)
		c.pass(partition, key, value, 1)
	default:
		c.evict(s)
		copy(s.data[copy(s.data[:], key):], value)
		s.keyLen, s.valueLen, s.partition, s.count = uint8(len(key)), uint8(len(value)), uint16(partition), 1
	}
	if c.tried++; c.tried == trialRecords {
		c.judge()
	}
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

// Flush passes on all that the table holds.
func (c *Collector) Flush() {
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
