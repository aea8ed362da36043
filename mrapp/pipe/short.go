package pipe

import (
	"encoding/binary"
	"math/bits"
)

// A window is searched at once. That pays if it holds a few lines, for each of which
// the calls to bytes.IndexByte would cost more than the search.
const (
	windowBytes = 64
	shortLine   = windowBytes / 3
)

// emitShort takes lines that end in LF, for as long as a window holds more than one.
func (s *lineScanner) emitShort(separator byte, emit func(key, value []byte)) {
	for s.cr-s.taken >= windowBytes {
		window := (*[windowBytes]byte)(s.data[s.taken:])
		ends, separators := positions(window, '\n'), positions(window, separator)
		if ends&(ends-1) == 0 {
			return
		}
		s.taken += bits.Len64(ends)
		for start := 0; ends != 0; ends &= ends - 1 {
			end := lowest(ends)
			if at := start + lowest(separators>>(start&63)|1<<63); at < end { // The top bit stands for none.
				emit(window[start:at:at], window[at+1:end:end])
			} else {
				emit(window[start:end], nil)
			}
			start = end + 1
		}
	}
}

// positions returns a bit for each byte of the window that equals b.
func positions(window *[windowBytes]byte, b byte) uint64 {
	const ones, highs, gather = 0x0101010101010101, 0x8080808080808080, 0x0002040810204081
	wanted := ones * uint64(b)
	others := func(at int) uint64 {
		w := binary.LittleEndian.Uint64(window[at:]) ^ wanted
		return (w&^highs + ones*0x7f | w) & highs * gather >> 56 << at
	}
	return ^(others(0) | others(8) | others(16) | others(24) | others(32) | others(40) | others(48) | others(56))
}

// lowest is bits.TrailingZeros64 for a word that is not 0. That compiles to BSF, which AMD's processors run in microcode.
func lowest(w uint64) int { return int(bitIndex[(w&-w)*deBruijn>>58]) }

// Each shift of deBruijn to the left gives different top six bits.
const deBruijn uint64 = 0x03f79d71b4ca8b09

var bitIndex = func() (index [64]uint8) {
	for bit := range uint8(64) {
		index[deBruijn<<bit>>58] = bit
	}
	return index
}()
