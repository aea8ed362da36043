// Package runfile is the format of a run: sorted records, in a spill or in one
// segment of a map's output. An empty run has no bytes at all.
//
//	run:     | block | block | ... | trailer |
//	block:   | size u32 | checksum u32 | records, or their S2 block if size's top bit is set |
//	record:  | shared | suffix length | value length | suffix | value |
//	trailer: | largest block u32 | longest key u32 | compressed u8 | version u8 | checksum u32 |
//
// Fixed integers are little-endian, and a record's are unsigned varints. A key
// is the first shared bytes of the key before it, and its suffix. Shared is
// exact up to MaxShared, also across blocks, and merging relies on that. Each checksum is a
// CRC-32C that continues the one before, so blocks cannot be lost or swapped.
package runfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
)

const (
	version       = 1
	headerSize    = 8
	trailerSize   = 14
	compressedBit = 1 << 31

	// MaxRecord is the most bytes that a key and its value may have together.
	MaxRecord = 1 << 30
	maxBlock  = MaxRecord + 1<<24
	// MaxShared is the most that a key shares with the one before it.
	MaxShared = 64 << 10
	// KeySlack is how many bytes of capacity follow every key that a Reader returns.
	KeySlack = 16
)

// ErrCorrupt marks a damaged run.
var ErrCorrupt = errors.New("corrupt run")

var le = binary.LittleEndian

func checksum(previous uint32, b []byte) uint32 {
	return crc32.Update(previous, crc32.MakeTable(crc32.Castagnoli), b)
}

// Run is a run in memory or in a file. The zero Run is empty.
type Run struct {
	memory       []byte
	file         io.ReaderAt
	offset, size int64
	trailer
}

type trailer struct {
	largestBlock, longestKey int
	compressed               bool
}

// InMemory returns the run that b holds. The caller has verified b, so its checksums are not checked again.
func InMemory(b []byte) (Run, error) { return open(Run{memory: b, size: int64(len(b))}) }

// InFile returns the run that takes size bytes at offset in file.
func InFile(file io.ReaderAt, offset, size int64) (Run, error) {
	return open(Run{file: file, offset: offset, size: size})
}

func open(r Run) (Run, error) {
	if r.size == 0 {
		return Run{}, nil
	}
	if r.size < headerSize+trailerSize {
		return Run{}, fmt.Errorf("%w: it has only %d bytes", ErrCorrupt, r.size)
	}
	var buf []byte
	b, err := r.read(&buf, r.size-trailerSize, trailerSize)
	if err != nil {
		return Run{}, err
	}
	if b[9] != version {
		return Run{}, fmt.Errorf("%w: it has format version %d, and this program reads version %d", ErrCorrupt, b[9], version)
	}
	r.trailer = trailer{int(le.Uint32(b)), int(le.Uint32(b[4:])), b[8] != 0}
	if r.largestBlock > maxBlock || r.longestKey > MaxRecord {
		return Run{}, fmt.Errorf("%w: its trailer is damaged", ErrCorrupt)
	}
	return r, nil
}

// read returns n of the run's bytes, in *buf unless they are in memory already.
func (r *Run) read(buf *[]byte, at int64, n int) ([]byte, error) {
	if r.file == nil {
		return r.memory[at : at+int64(n)], nil
	}
	if cap(*buf) < n {
		*buf = make([]byte, n+min(n/8, 4096))
	}
	if got, err := r.file.ReadAt((*buf)[:n], r.offset+at); got < n {
		return nil, fmt.Errorf("read a spilled run: %w", err)
	}
	return (*buf)[:n], nil
}

// Size returns the run's stored bytes.
func (r Run) Size() int64 { return r.size }

// OnDisk reports whether the run is in a file.
func (r Run) OnDisk() bool { return r.file != nil }

// ReaderMemory returns about how many bytes a Reader of the run needs.
func (r Run) ReaderMemory() int {
	n := 256 + r.longestKey
	if r.OnDisk() {
		n += r.largestBlock
	}
	if r.compressed {
		n += r.largestBlock
	}
	return n
}

// SharedPrefix returns the length of the longest common prefix.
func SharedPrefix(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	if n >= 4 { // Up to eight bytes at once: a branch on the lengths of words would often be mispredicted.
		second := min(n, 8) - 4
		diff := uint64(le.Uint32(a)^le.Uint32(b)) | uint64(le.Uint32(a[second:])^le.Uint32(b[second:]))<<(8*second&63)
		if shared := min(bits.TrailingZeros64(diff)/8, n); shared < 8 {
			return shared
		}
	}
	const stride = 64
	for i+stride <= n && a[i+7] == b[i+7] && [stride]byte(a[i:]) == [stride]byte(b[i:]) {
		i += stride
	}
	for ; i+8 <= n; i += 8 {
		if diff := le.Uint64(a[i:]) ^ le.Uint64(b[i:]); diff != 0 {
			return i + bits.TrailingZeros64(diff)/8
		}
	}
	if n >= 8 {
		return n - 8 + bits.TrailingZeros64(le.Uint64(a[n-8:])^le.Uint64(b[n-8:]))/8
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}
