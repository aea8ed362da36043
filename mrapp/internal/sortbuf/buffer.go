// Package sortbuf holds a map's records in one block of memory, and returns
// them by partition, in the order of their keys and then of their arrival.
//
//	| records, growing up | ... | scratch for sorting | index, growing down |
//	record: | key length u32 | value length u32 | key | value |
//
// Sorting is lazy. It proceeds just ahead of the reader, so that a record is
// fetched from memory once, for the last steps of the sort and for its copy.
package sortbuf

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/bobbin/bobbin/mrapp/internal/arena"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
)

const (
	// MaxSize is the largest buffer, which 32-bit offsets can address.
	MaxSize = 1<<31 - 64

	headerSize = 8
	entrySize  = int(unsafe.Sizeof(entry{}))
	// overhead is a record's cost beyond its bytes. Its scratch entry also lets a word be loaded past the last key.
	overhead = headerSize + 2*entrySize
)

// entry stands for a record in the sort.
type entry struct {
	// prefix is seven bytes of the key, from the depth that the sort has reached,
	// and then how many bytes the key has from there, up to 8.
	prefix    uint64
	offset    uint32
	partition uint32
}

const prefixBytes = 7

// Buffer is a sort buffer, for one goroutine at a time.
type Buffer struct {
	size    int
	memory  arena.Arena
	data    []byte
	index   []entry // the same memory
	used    int
	free    int
	records int

	common int // all keys share this many bytes, and prefixes start after them
	stale  int // the first records, whose prefixes were taken when common was greater

	bounds []int // of the partitions in sorter.entries, once sorted
	sorter
}

// New returns a buffer of size bytes, which takes memory only as it fills. The caller must Close it.
func New(size, partitions int) *Buffer {
	return &Buffer{size: min(size, MaxSize), bounds: make([]int, partitions+1)}
}

// Len returns the number of records.
func (b *Buffer) Len() int { return b.records }

// Add copies a record in, or reports that it does not fit. A new buffer has no room until it is Reset.
func (b *Buffer) Add(partition int, key, value []byte) bool {
	need := overhead + len(key) + len(value)
	if need > b.free {
		return false
	}
	at := b.used
	record := b.data[at:]
	binary.LittleEndian.PutUint64(record, uint64(len(key))|uint64(len(value))<<32)
	copy(record[headerSize:], key)
	if len(value) > 0 {
		copy(record[headerSize+len(key):], value)
	}
	if b.records == 0 {
		b.common = len(key)
	} else if common := b.common; common > 0 && (len(key) < common || string(key[:common]) != string(b.data[headerSize:headerSize+common])) {
		b.common, b.stale = runfile.SharedPrefix(key, b.data[headerSize:headerSize+common]), b.records
	}
	// Loading from the copy would wait for its stores, so it serves only where the key is too short.
	rest := key[b.common:]
	if len(rest) < 8 {
		rest = record[headerSize+b.common:]
	}
	b.records++
	b.index[len(b.index)-b.records] = entry{prefixOf(rest, len(key)-b.common), uint32(at), uint32(partition)}
	b.bounds[partition+1]++
	b.used += need - 2*entrySize
	b.free -= need
	return true
}

// prefixOf returns the prefix of a key that has left bytes, at the start of b.
func prefixOf(b []byte, left int) uint64 {
	kept := ^(uint64(math.MaxUint64) >> (8 * uint(min(left, prefixBytes)) & 63))
	return binary.BigEndian.Uint64(b)&kept | uint64(min(left, prefixBytes+1))
}

// Reset empties the buffer, and makes sure that a record of this many bytes fits.
func (b *Buffer) Reset(record int) error {
	if size := (max(b.size, record+overhead) + entrySize - 1) &^ (entrySize - 1); size != len(b.data) {
		b.Close()
		var err error
		if b.memory, err = arena.New(size, arena.Edge); err != nil {
			return err
		}
		b.data, b.index = b.memory.Bytes, arena.Slice[entry](b.memory.Bytes)
	}
	b.used, b.free, b.records, b.stale = 0, len(b.data), 0, 0
	clear(b.bounds)
	return nil
}

// Close releases the memory. The buffer takes no records until it is Reset.
func (b *Buffer) Close() {
	b.memory.Free()
	b.data, b.index, b.free, b.records = nil, nil, 0, 0
	b.sorter = sorter{}
}

// Sort ends the filling. Compare orders the keys, and is nil for byte order. Advance is
// called now and then while a comparator sorts.
func (b *Buffer) Sort(compare engine.Compare, advance func()) {
	n := b.records
	arrived, sorted := b.index[len(b.index)-n:], b.index[len(b.index)-2*n:len(b.index)-n]
	b.sorter = sorter{
		data: b.data, entries: sorted, scratch: arrived, frames: b.frames[:0], counts: b.counts,
		recordSize: b.used / max(n, 1), compare: compare, advance: advance,
	}
	b.free = 0
	b.reload(arrived[n-b.stale:], b.common)
	// bounds[p+1] is where partition p's next entry goes, and so ends as its end.
	start := 0
	for p, count := range b.bounds[1:] {
		b.bounds[p+1], start = start, start+count
	}
	next := b.bounds[1:]
	for i := n - 1; i >= 0; i-- {
		e := arrived[i]
		sorted[next[e.partition]] = e
		next[e.partition]++
	}
}

// Partition returns one partition's records, after Sort. They are valid until the next call.
func (b *Buffer) Partition(p int) engine.Records {
	b.start(b.bounds[p], b.bounds[p+1], b.common)
	return &b.sorter
}

// All returns the records of one partition after another, after Sort.
func (b *Buffer) All() engine.Records { return &allRecords{buffer: b} }

type allRecords struct {
	buffer *Buffer
	next   int
}

func (a *allRecords) Next() (key, value []byte, ok bool) {
	for {
		if key, value, ok = a.buffer.Next(); ok || a.next == len(a.buffer.bounds)-1 {
			return key, value, ok
		}
		a.buffer.Partition(a.next)
		a.next++
	}
}

func (*allRecords) Err() error { return nil }
