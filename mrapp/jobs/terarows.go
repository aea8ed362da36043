package jobs

import (
	"encoding/binary"
	"math/bits"
)

// The rows of the sort benchmark, as its gensort program and Hadoop's TeraGen make them:
//
//	| key 10 | 00 11 | row number, 32 hex digits | 88 99 AA BB | filler 48 | CC DD EE FF |
const (
	teraKeySize = 10
	teraRowSize = 100
)

type uint128 struct{ high, low uint64 }

func (x uint128) plus(y uint128) uint128 {
	low, carry := bits.Add64(x.low, y.low, 0)
	return uint128{x.high + y.high + carry, low}
}

func (x uint128) times(y uint128) uint128 {
	high, low := bits.Mul64(x.low, y.low)
	return uint128{high + x.high*y.low + x.low*y.high, low}
}

// A stride moves a linear congruential generator from x to a*x + c.
type stride struct{ a, c uint128 }

func (s stride) from(x uint128) uint128 { return x.times(s.a).plus(s.c) }

var teraStride = stride{
	a: uint128{0x2360ed051fc65da4, 0x4385df649fccf645},
	c: uint128{0x4a696d4772617952, 0x4950202020202001},
}

// teraRows makes consecutive rows.
type teraRows struct {
	number uint64
	random uint128
	row    [teraRowSize]byte
}

// teraRowsFrom jumps to a row in logarithmic time, by doubling the stride.
func teraRowsFrom(first uint64) *teraRows {
	r := &teraRows{number: first}
	for s, n := teraStride, first; n > 0; s, n = (stride{s.a.times(s.a), s.from(s.c)}), n>>1 {
		if n&1 == 1 {
			r.random = s.from(r.random)
		}
	}
	copy(r.row[10:], "\x00\x110000000000000000")
	copy(r.row[44:], "\x88\x99\xaa\xbb")
	copy(r.row[96:], "\xcc\xdd\xee\xff")
	return r
}

// next returns a row that is valid until the following call.
func (r *teraRows) next() []byte {
	const hex = "0123456789ABCDEF"
	r.random = teraStride.from(r.random)
	binary.BigEndian.PutUint64(r.row[0:], r.random.high)
	binary.BigEndian.PutUint16(r.row[8:], uint16(r.random.low>>48))
	for i := range 16 {
		r.row[43-i] = hex[r.number>>(4*i)&15]
	}
	for i := range 12 {
		binary.BigEndian.PutUint32(r.row[92-4*i:], 0x01010101*uint32(hex[r.random.low>>(4*i)&15]))
	}
	r.number++
	return r.row[:]
}
