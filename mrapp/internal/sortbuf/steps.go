package sortbuf

import (
	"math"
	"math/bits"
)

const (
	smallBucket  = 16
	maxDigitBits = 12
)

// digit gathers up to three runs of a prefix's bits. Text varies in only some
// bits of each byte, so one pass can take, say, three decimal digits.
type digit struct {
	shift [3]uint
	mask  [3]uint64
}

func (d *digit) of(prefix uint64) uint64 {
	return (prefix>>(d.shift[0]&63)&d.mask[0] | prefix>>(d.shift[1]&63)&d.mask[1] | prefix>>(d.shift[2]&63)&d.mask[2]) & (1<<maxDigitBits - 1)
}

// topDigit returns a digit of the highest varying bits, its width, and the varying bits below it.
func topDigit(varying uint64, most int) (d digit, width int, rest uint64) {
	var lengths [3]int
	for i := 0; i < len(lengths) && varying != 0 && width < most; i++ {
		top := bits.Len64(varying)
		lengths[i] = min(bits.LeadingZeros64(^(varying << (64 - top))), most-width)
		d.shift[i] = uint(top - lengths[i])
		varying &= 1<<d.shift[i] - 1
		width += lengths[i]
	}
	below := width
	for i, length := range lengths {
		if below -= length; length > 0 {
			d.shift[i] -= uint(below)
			d.mask[i] = (1<<length - 1) << below
		}
	}
	return d, width, varying
}

// distribute orders a bucket by its top digit.
func (s *sorter) distribute(bucket []entry, at level) level {
	d, width, rest := topDigit(at.varying, min(bits.Len(uint(len(bucket)))+1, maxDigitBits))
	if s.counts == nil {
		s.counts = new([1 << maxDigitBits]uint32)
	}
	counts := s.counts
	clear(counts[:1<<width])
	for i := range bucket {
		counts[d.of(bucket[i].prefix)]++
	}
	var start uint32
	for i, count := range counts[:1<<width] {
		counts[i], start = start, start+count
	}
	scratch := s.scratch[:len(bucket)]
	for _, e := range bucket {
		next := &counts[d.of(e.prefix)]
		scratch[*next] = e
		*next++
	}
	copy(bucket, scratch)
	return level{at.depth, math.MaxUint64 << bits.Len64(rest), rest}
}

// rankSort orders a few entries by prefix. It counts where insertion would branch, and mispredict.
func rankSort(bucket []entry) {
	if len(bucket) == 2 {
		_, swap := bits.Sub64(bucket[1].prefix, bucket[0].prefix, 0)
		bucket[0], bucket[1] = bucket[swap], bucket[1-swap]
		return
	}
	var held [smallBucket]entry
	few := held[:copy(held[:], bucket)]
	for i, e := range few {
		var rank uint64
		var tie uint64 = 1 // An equal entry counts if it came earlier.
		for j := range few {
			if j == i {
				tie = 0
			}
			_, less := bits.Sub64(few[j].prefix, e.prefix, tie)
			rank += less
		}
		bucket[rank] = e
	}
}

// mergeSort orders entries with the job's comparator, which it calls as seldom as it can.
func (s *sorter) mergeSort(entries []entry) {
	if len(entries) < 2 {
		return
	}
	half := len(entries) / 2
	s.mergeSort(entries[:half])
	s.mergeSort(entries[half:])
	if len(entries) > 8 && s.compare(s.key(entries[half-1]), s.key(entries[half])) <= 0 {
		return
	}
	left, right := s.scratch[:copy(s.scratch, entries[:half])], entries[half:]
	out := 0
	for ; len(left) > 0 && len(right) > 0; out++ {
		if out%64 == 63 {
			s.advance()
			s.prefetch(left[:min(len(left), 64)])
			s.prefetch(right[:min(len(right), 64)])
		}
		if s.compare(s.key(left[0]), s.key(right[0])) <= 0 {
			entries[out], left = left[0], left[1:]
		} else {
			entries[out], right = right[0], right[1:]
		}
	}
	copy(entries[out:], left)
}
