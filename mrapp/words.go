package mrapp

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"unsafe"

	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

// Words returns the pieces of text between runs of ASCII white space. It leaves other
// bytes alone, as coreutils do, and is several times faster than strings.FieldsSeq.
func Words[T ~string | ~[]byte](text T) iter.Seq[T] {
	return func(yield func(T) bool) {
		start, inWord := 0, uint64(0)
		// The last block runs past the text, which ends its last word.
		for base := 0; base <= len(text); base += 64 {
			letters := wordBytes(*(*string)(unsafe.Pointer(&text)), base)
			before := letters<<1 | inWord
			starts, ends := letters&^before, before&^letters
			for ; ends != 0; ends &= ends - 1 {
				if inWord == 0 {
					start, starts = base+bits.TrailingZeros64(starts), starts&(starts-1)
				}
				inWord = 0
				if !yield(text[start : base+bits.TrailingZeros64(ends)]) {
					return
				}
			}
			if inWord = letters >> 63; starts != 0 {
				start = base + bits.TrailingZeros64(starts)
			}
		}
	}
}

// wordBytes returns a bit for each of the 64 bytes from base on, set unless the byte is white space or past the end.
func wordBytes(text string, base int) (mask uint64) {
	b := ordered.Bytes(text)
	n := min(len(b)-base, 64)
	if len(b) < 8 {
		var padded [8]byte
		copy(padded[:], b)
		return letterBits(binary.LittleEndian.Uint64(padded[:])) & (1<<n - 1)
	}
	if n == 64 {
		block := (*[64]byte)(b[base:])
		for i := 0; i < 64; i += 8 {
			mask |= letterBits(binary.LittleEndian.Uint64(block[i:])) << i
		}
		return mask
	}
	i := 0
	for ; i+8 < n; i += 8 {
		mask |= letterBits(binary.LittleEndian.Uint64(b[base+i:])) << (i & 63)
	}
	return mask | letterBits(binary.LittleEndian.Uint64(b[len(b)-8:]))>>((8-(n-i))&63)<<(i&63)
}

// letterBits returns a bit for each byte of w that is not a space or one of \t \n \v \f \r.
func letterBits(w uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	low := w &^ highs
	notSpace := (low ^ ones*' ') + ones*0x7f
	control := (low + ones*(0x80-'\t')) &^ (low + ones*(0x7f-'\r'))
	return (w | notSpace&^control) & highs * 0x0002040810204081 >> 56
}
