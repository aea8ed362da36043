package jobs

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/bobbin/bobbin/mrapp"
)

// WordCount writes word<TAB>count. Words are cut at ASCII white space.
func WordCount() *mrapp.Job {
	shuffle := mrapp.Shuffle[[]byte, int64]{Key: mrapp.BorrowedBytes, Value: mrapp.Int64, Combine: mrapp.Sum[int64]}
	job := mrapp.NewJob("wordcount", mrapp.BorrowedLines, splitWords, shuffle, mrapp.Total, mrapp.Text)
	job.Summary = "Count each word"
	return job
}

// splitWords finds the spaces of 64 bytes at once, since a loop over single
// bytes mispredicts a branch at the end of every word.
func splitWords(_ *mrapp.Task, lines iter.Seq[[]byte], emit func([]byte, int64)) error {
	for line := range lines {
		start := 0
		for base := 0; base < len(line); base += 64 {
			for mask := lowBytes(line[base:]); mask != 0; mask &= mask - 1 {
				i := base + bits.TrailingZeros64(mask)
				if c := line[i]; c != ' ' && (c < '\t' || c > '\r') {
					continue
				}
				if i > start {
					emit(line[start:i], 1)
				}
				start = i + 1
			}
		}
		if start < len(line) {
			emit(line[start:], 1)
		}
	}
	return nil
}

// lowBytes has bit i set if b[i] is a space or a control character, for i up to 63.
func lowBytes(b []byte) (mask uint64) {
	n := min(len(b), 64)
	if n < 8 {
		var padded [8]byte
		copy(padded[:], b)
		return lowBytesOf8(padded[:]) & (1<<n - 1)
	}
	for i := 0; i < n-8; i += 8 {
		mask |= lowBytesOf8(b[i:]) << i
	}
	return mask | lowBytesOf8(b[n-8:])<<(n-8)
}

func lowBytesOf8(b []byte) uint64 {
	const ones, tops, gather = 0x0101010101010101, 0x8080808080808080, 0x0002040810204081
	x := binary.LittleEndian.Uint64(b)
	above := (x | tops) - ones*(' '+1) | x // each byte's top bit says that it is above a space
	return (^above & tops) * gather >> 56
}
