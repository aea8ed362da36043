package sortbuf

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/bobbin/bobbin/mrapp/internal/arena"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
)

// batchBytes is about how much of the records is loaded into the cache, sorted and read at a time.
const batchBytes = 64 << 10

const prefetchStep = 16

// sorter is a stable most-significant-digit radix sort that runs as its output is read.
type sorter struct {
	data             []byte
	entries, scratch []entry
	recordSize       int // the mean
	counts           *[1 << maxDigitBits]uint32
	compare          engine.Compare
	advance          func()

	next, ready int     // entries[next:ready] are in order, and not yet read
	frames      []frame // what is left, innermost last
	fetched     int     // entries from ready up to here have been prefetched
}

// frame is a range of entries, from sorter.ready to end, whose keys agree up to
// depth, and that is already in the order of some bits of its prefixes.
type frame struct {
	end int
	level
}

type level struct {
	depth   int
	ordered uint64 // entries that agree in these bits form a bucket
	varying uint64 // the other bits in which a bucket's prefixes may differ
}

// unsorted is the level of a range about which nothing more is known.
func unsorted(depth int) level { return level{depth: depth, varying: math.MaxUint64} }

// final is the level of a range that is in order.
var final = level{depth: -1}

func (s *sorter) start(from, to, depth int) {
	s.next, s.ready, s.fetched = from, from, from
	s.frames = append(s.frames[:0], frame{to, unsorted(depth)})
	if s.compare != nil {
		s.mergeSort(s.entries[from:to])
		s.frames[0].level = final
	}
}

// Next returns the next record, which stays valid until the buffer is reset.
func (s *sorter) Next() (key, value []byte, ok bool) {
	if s.next == s.ready && !s.refill() {
		return nil, nil, false
	}
	if s.next%prefetchStep == 0 { // The next batch arrives while this one is read.
		from := max(s.ready, s.fetched)
		s.fetched = min(from+prefetchStep, len(s.entries))
		s.prefetch(s.entries[from:s.fetched])
	}
	record := s.data[s.entries[s.next].offset:]
	s.next++
	lengths := binary.LittleEndian.Uint64(record)
	keyEnd := headerSize + int(uint32(lengths))
	end := keyEnd + int(lengths>>32)
	return record[headerSize:keyEnd:keyEnd], record[keyEnd:end:end], true
}

// Err is always nil.
func (*sorter) Err() error { return nil }

// refill sorts the next batch.
func (s *sorter) refill() bool {
	batch := max(batchBytes/max(s.recordSize, 64), 256)
	for len(s.frames) > 0 {
		f := s.frames[len(s.frames)-1]
		rest := s.entries[s.ready:f.end]
		if len(rest) == 0 {
			s.frames = s.frames[:len(s.frames)-1]
			continue
		}
		n := min(batch, len(rest))
		for f.level != final && 0 < n && n < len(rest) && (rest[n-1].prefix^rest[n].prefix)&f.ordered == 0 {
			n-- // to the end of a bucket
		}
		if n == 0 {
			s.fetched = 0
			bucket := rest[:bucketSize(rest, f.ordered)]
			if len(bucket) == len(rest) {
				s.frames = s.frames[:len(s.frames)-1]
			}
			s.frames = append(s.frames, frame{s.ready + len(bucket), s.divide(bucket, f.level)})
			continue
		}
		s.prefetch(s.entries[min(max(s.ready, s.fetched), s.ready+n) : s.ready+n])
		s.sortBuckets(rest[:n], f.level)
		s.ready += n
		return true
	}
	return false
}

// prefetch starts to bring records into the cache.
func (s *sorter) prefetch(entries []entry) {
	const line, mostLines = 64, 4
	last := uintptr(min(s.recordSize, mostLines*line) - 1)
	var offsets [prefetchStep * (mostLines + 1)]uintptr
	for step := range slices.Chunk(entries, prefetchStep) {
		n := 0
		for _, e := range step {
			for at := uintptr(0); at < last; at += line {
				offsets[n] = uintptr(e.offset) + at
				n++
			}
			offsets[n] = uintptr(e.offset) + last
			n++
		}
		arena.Prefetch(&s.data[0], offsets[:n])
	}
}

func bucketSize(entries []entry, ordered uint64) int {
	n, first := 1, entries[0].prefix
	for n < len(entries) && (entries[n].prefix^first)&ordered == 0 {
		n++
	}
	return n
}

// sortBuckets finishes the sort of whole buckets.
func (s *sorter) sortBuckets(entries []entry, at level) {
	for len(entries) > 1 && at != final {
		n := bucketSize(entries, at.ordered)
		if n == len(entries) {
			at = s.divide(entries, at)
			continue
		}
		if n > 1 {
			s.sortBuckets(entries[:n], s.divide(entries[:n], at))
		}
		entries = entries[n:]
	}
}

// divide takes one step in sorting a bucket, and returns the level of the result.
func (s *sorter) divide(bucket []entry, at level) level {
	if at.varying != 0 && (len(bucket) > smallBucket || at.ordered == 0) {
		at.varying = varyingBits(bucket)
	}
	for at.varying == 0 {
		if byte(bucket[0].prefix) <= prefixBytes {
			return final // The keys end here, and are equal.
		}
		at = unsorted(at.depth + prefixBytes)
		s.reload(bucket, at.depth)
		if at.varying = varyingBits(bucket); at.varying == 0 && byte(bucket[0].prefix) > prefixBytes {
			at.depth = s.sharedDepth(bucket, at.depth) - prefixBytes // The next turn jumps all that is shared.
		}
	}
	if len(bucket) <= smallBucket {
		rankSort(bucket)
		return level{at.depth, math.MaxUint64, 0}
	}
	return s.distribute(bucket, at)
}

func varyingBits(entries []entry) (varying uint64) {
	first := entries[0].prefix
	for i := range entries {
		varying |= entries[i].prefix ^ first
	}
	return varying
}

func (s *sorter) key(e entry) []byte {
	record := s.data[e.offset:]
	return record[headerSize : headerSize+binary.LittleEndian.Uint32(record)]
}

// lookAhead prefetches, for a loop that is at entries[i], the start of later records and their keys at depth.
func (s *sorter) lookAhead(entries []entry, i, depth int) {
	if i%prefetchStep != 0 || len(entries)-i < 3*prefetchStep {
		return
	}
	var offsets [2 * prefetchStep]uintptr
	for j, e := range entries[i+2*prefetchStep : i+3*prefetchStep] {
		offsets[2*j], offsets[2*j+1] = uintptr(e.offset), uintptr(e.offset)+uintptr(headerSize+depth+prefixBytes)
	}
	arena.Prefetch(&s.data[0], offsets[:])
}

// reload takes the entries' prefixes from depth, which no key is shorter than.
func (s *sorter) reload(entries []entry, depth int) {
	data := s.data
	for i := range entries {
		if len(entries) > smallBucket {
			s.lookAhead(entries, i, depth)
		}
		record := data[entries[i].offset:]
		entries[i].prefix = prefixOf(record[headerSize+depth:], int(binary.LittleEndian.Uint32(record))-depth)
	}
}

// sharedDepth returns the length of the prefix that all the keys share, which is at least depth.
func (s *sorter) sharedDepth(entries []entry, depth int) int {
	shared := s.key(entries[0])[depth:]
	for i, e := range entries {
		if i%prefetchStep == 0 && len(entries)-i >= 2*prefetchStep {
			s.prefetch(entries[i+prefetchStep : i+2*prefetchStep])
		}
		if key := s.key(e)[depth:]; !bytes.HasPrefix(key, shared) {
			shared = shared[:runfile.SharedPrefix(shared, key)]
		}
	}
	return depth + len(shared)
}
