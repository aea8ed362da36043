package runfile

import (
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/s2"
)

// Reader reads a run. It can be reused, which keeps its buffers.
type Reader struct {
	// Key and Value are the current record, and are valid until Next.
	Key, Value []byte
	// Shared is the length of the prefix that Key shares with the key before it.
	Shared int

	block []byte
	next  int // in block

	run           Run
	at            int64 // where the next block's header is
	header        [headerSize]byte
	sum           uint32
	stored, plain []byte
	err           error
}

// Reset starts on a run.
func (r *Reader) Reset(run Run) {
	*r = Reader{run: run, Key: r.Key[:0], stored: r.stored, plain: r.plain}
}

// Err says why Next stopped, if not at the run's end.
func (r *Reader) Err() error { return r.err }

// Consumed returns how many of the run's stored bytes have been loaded.
func (r *Reader) Consumed() int64 { return r.at }

// Next moves to the next record, and reports whether there is one.
func (r *Reader) Next() bool {
	if r.next >= len(r.block) && !r.load() {
		return false
	}
	b := r.block[r.next:]
	var shared, suffix, value, head int
	if len(b) >= 3 && b[0]|b[1]|b[2] < 0x80 {
		shared, suffix, value, head = int(b[0]), int(b[1]), int(b[2]), 3
	} else {
		shared, suffix, value, head = longHeader(b)
	}
	end := head + suffix + value
	if head == 0 || end > len(b) || shared > len(r.Key) {
		return r.fail("a record is damaged")
	}
	length := shared + suffix
	if length+KeySlack > cap(r.Key) {
		r.Key = append(make([]byte, 0, length+min(length, 4096)+2*KeySlack), r.Key[:shared]...)
	}
	if suffix <= KeySlack && head+KeySlack <= len(b) { // A copy of fixed size has no branches to mispredict.
		*(*[KeySlack]byte)(r.Key[shared : shared+KeySlack]) = [KeySlack]byte(b[head:])
	} else {
		copy(r.Key[shared:length], b[head:])
	}
	r.Key, r.Value, r.Shared = r.Key[:length], b[head+suffix:end:end], shared
	r.next += end
	return true
}

// longHeader reads a record's three lengths. Head is their size, or 0 if they are damaged.
func longHeader(b []byte) (shared, suffix, value, head int) {
	var lengths [3]int
	for i := range lengths {
		v, n := binary.Uvarint(b[head:])
		if n <= 0 || v > MaxRecord {
			return 0, 0, 0, 0
		}
		lengths[i], head = int(v), head+n
	}
	return lengths[0], lengths[1], lengths[2], head
}

func (r *Reader) fail(what string) bool {
	r.err, r.block = fmt.Errorf("%w: %s before byte %d", ErrCorrupt, what, r.at), nil
	return false
}

func (r *Reader) read(at int64, n int) (b []byte) {
	b, r.err = r.run.read(&r.stored, at, n)
	return b
}

// load reads the next block, and with it the header of the one after.
func (r *Reader) load() bool {
	end := r.run.size - trailerSize
	switch {
	case r.err != nil || r.at > end:
		return false
	case r.at == end:
		b := r.read(end, trailerSize)
		r.at = r.run.size
		if r.err == nil && r.run.OnDisk() && checksum(r.sum, b[:trailerSize-4]) != le.Uint32(b[trailerSize-4:]) {
			return r.fail("the trailer's checksum is wrong")
		}
		return false
	case r.at == 0:
		if copy(r.header[:], r.read(0, headerSize)); r.err != nil {
			return false
		}
	}
	word := le.Uint32(r.header[:])
	size := int(word &^ compressedBit)
	if size == 0 || size > r.run.largestBlock || r.at+headerSize+int64(size) > end {
		return r.fail("a block's size is wrong")
	}
	b := r.read(r.at+headerSize, size+headerSize)
	if r.err != nil {
		return false
	}
	r.at += headerSize + int64(size)
	r.block, r.next = b[:size], 0
	if r.run.OnDisk() {
		if r.sum = checksum(checksum(r.sum, r.header[:4]), r.block); r.sum != le.Uint32(r.header[4:]) {
			return r.fail("a block's checksum is wrong")
		}
	}
	copy(r.header[:], b[size:])
	return word&compressedBit == 0 || r.decompress()
}

func (r *Reader) decompress() bool {
	n, err := s2.DecodedLen(r.block)
	if err == nil && 0 < n && n <= r.run.largestBlock {
		if r.plain, err = s2.Decode(r.plain[:cap(r.plain)], r.block); err == nil {
			r.block = r.plain
			return true
		}
	}
	return r.fail("a compressed block is damaged")
}
