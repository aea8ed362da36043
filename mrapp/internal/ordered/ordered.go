// Package ordered encodes values so that the order of the bytes is the order
// of the values, and no encoding is a prefix of another. Encodings can
// therefore be joined to make keys of several fields.
//
//	integer  -120 to 119: one byte, 0x80 + v
//	         above:       0xF7 + n, then n big-endian bytes
//	         below:       0x08 - n, then the n low bytes
//	float    the IEEE bits, big-endian, with the sign flipped, or all of them if negative
//	bytes    0x00 and 0x01 are written as 0x01 0x01 and 0x01 0x02; 0x00 ends them
//
// The encodings live only in a job's shuffle, which one executable writes and
// reads under checksums, so decoders panic on bytes that no encoder made.
package ordered

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
	"unsafe"
)

const (
	zero       = 0x80
	smallLimit = 120
)

// AppendUint appends an unsigned integer.
func AppendUint(dst []byte, v uint64) []byte {
	if v < smallLimit {
		return append(dst, zero+byte(v))
	}
	n := (bits.Len64(v) + 7) / 8
	return appendLow(append(dst, byte(zero+smallLimit-1+n)), v, n)
}

// AppendInt appends a signed integer.
func AppendInt(dst []byte, v int64) []byte {
	switch {
	case v >= 0:
		return AppendUint(dst, uint64(v))
	case v >= -smallLimit:
		return append(dst, byte(zero+v))
	}
	n := (bits.Len64(uint64(^v)) + 7) / 8
	return appendLow(append(dst, byte(zero-smallLimit-n)), uint64(v), n)
}

func appendLow(dst []byte, v uint64, n int) []byte {
	return binary.BigEndian.AppendUint64(dst, v<<((64-8*n)&63))[:len(dst)+n]
}

// Int reads an integer. Convert the result to get an unsigned one.
func Int(src []byte) (v int64, rest []byte) {
	v = int64(src[0]) - zero
	var n int64
	switch {
	case v >= smallLimit:
		n, v = v-smallLimit+1, 0
	case v < -smallLimit:
		n, v = -smallLimit-v, -1
	}
	for _, b := range src[1 : 1+n] {
		v = v<<8 | int64(b)
	}
	return v, src[1+n:]
}

// AppendFloat appends a float. As on Hadoop, -0 sorts before 0, and all NaNs are one key, the last.
func AppendFloat(dst []byte, v float64) []byte {
	if math.IsNaN(v) {
		v = math.NaN()
	}
	u := math.Float64bits(v)
	return binary.BigEndian.AppendUint64(dst, u^(uint64(int64(u)>>63)|1<<63))
}

// Float reads a float.
func Float(src []byte) (v float64, rest []byte) {
	u := binary.BigEndian.Uint64(src)
	return math.Float64frombits(u ^ (uint64(int64(^u)>>63) | 1<<63)), src[8:]
}

// AppendString appends text or bytes.
func AppendString(dst []byte, s string) []byte {
	if !needsEscape(s) {
		return append(append(dst, s...), 0)
	}
	for i := range len(s) {
		if s[i] <= 1 {
			dst = append(dst, 1, s[i]+1)
		} else {
			dst = append(dst, s[i])
		}
	}
	return append(dst, 0)
}

func needsEscape(s string) bool {
	if len(s) < 8 || len(s) > 64 {
		return strings.IndexByte(s, 0) >= 0 || strings.IndexByte(s, 1) >= 0
	}
	const twos, highs = 0x0202020202020202, 0x8080808080808080
	b := Bytes(s)
	w := binary.LittleEndian.Uint64(b[len(b)-8:])
	below := (w - twos) &^ w
	for ; len(b) > 8; b = b[8:] {
		w = binary.LittleEndian.Uint64(b)
		below |= (w - twos) &^ w
	}
	return below&highs != 0
}

// Unescape reads what AppendString wrote. The result is part of src unless it had to be unescaped.
func Unescape(src []byte) (value, rest []byte) {
	end := bytes.IndexByte(src, 0)
	value, rest = src[:end:end], src[end+1:]
	if bytes.IndexByte(value, 1) < 0 {
		return value, rest
	}
	plain := make([]byte, 0, end)
	for i := 0; i < end; i++ {
		if value[i] == 1 {
			i++
			plain = append(plain, value[i]-1)
		} else {
			plain = append(plain, value[i])
		}
	}
	return plain, rest
}

// Bytes views a string as bytes, which must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// String views bytes as a string, which is valid while they do not change.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Slab gives decoded strings and bytes their memory, by cutting them from
// small blocks that are never reused. A nil Slab lends its argument instead.
type Slab struct{ free []byte }

const slabSize = 8 << 10

// Keep returns a copy of b that is safe to keep and to change.
func (s *Slab) Keep(b []byte) []byte {
	n := len(b)
	switch {
	case s == nil:
		return b[:n:n]
	case n == 0:
		return []byte{}
	case n > slabSize/8:
		return bytes.Clone(b)
	case n > len(s.free):
		s.free = make([]byte, slabSize)
	}
	kept := s.free[:n:n]
	s.free = s.free[n:]
	copy(kept, b)
	return kept
}
