package repeat

import (
	"encoding/binary"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// Split returns the two parts of a stored value.
func Split(stored []byte) (count uint64, value []byte) {
	count, size := binary.Uvarint(stored)
	return count, stored[size:]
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
		e.left, e.value = Split(value)
	}
	e.left--
	return e.key, e.value, true
}
