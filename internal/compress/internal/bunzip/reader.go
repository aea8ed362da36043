// Package bunzip decodes bzip2, including its randomised blocks. The bzip2 program
// stopped writing those long ago, and Go's decoders refuse them, but Hadoop's
// encoder still writes one whenever a block is very repetitive.
package bunzip

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
)

const (
	streamMagic = 'B'<<16 | 'Z'<<8 | 'h'
	blockMagic  = 0x314159265359
	endMagic    = 0x177245385090
)

// A Reader decodes one or more concatenated streams. Reset must precede the first Read.
type Reader struct {
	in    bitReader
	block block
	state
	reversed [4 << 10]byte
}

type state struct {
	limit     int // of a block in the current stream; 0 between streams
	inBlock   bool
	packed    []byte // what is left of the block
	last      byte
	same      int // how often last has just been seen; after four times, a count follows
	owed      int // repeats of last
	sum       uint32
	blockSum  uint32 // as the block's header has it
	streamSum uint32
	err       error
}

// Reset starts on src, which is read in pieces of 32 KiB.
func (r *Reader) Reset(src io.Reader) {
	if r.in.buf == nil {
		r.in.buf = make([]byte, 32<<10)
	}
	r.in, r.state = bitReader{src: src, buf: r.in.buf}, state{}
}

func (r *Reader) Read(p []byte) (int, error) {
	for r.err == nil && len(r.packed) == 0 && r.owed == 0 {
		err := r.advance()
		r.err = cmp.Or(r.in.failure(), err)
	}
	if r.err != nil {
		return 0, r.err
	}
	n := r.expand(p)
	r.addToSum(p[:n])
	return n, nil
}

// advance reads a stream's header, a block or a stream's trailer.
func (r *Reader) advance() (err error) {
	if r.inBlock && bits.Reverse32(r.sum) != r.blockSum {
		return errors.New("a block's checksum is wrong")
	}
	if r.inBlock = false; r.limit == 0 {
		if err := r.in.nextByte(); err != nil {
			return err
		}
		magic, level := r.in.read(24), r.in.read(8)-'0'
		if magic != streamMagic || level < 1 || level > 9 {
			return errors.New("the header is not bzip2's")
		}
		r.limit, r.streamSum = level*100_000, 0
	}
	magic := int64(r.in.read(24))<<24 | int64(r.in.read(24))
	switch sum := uint32(r.in.read(32)); {
	case magic == blockMagic:
		r.inBlock, r.same, r.sum, r.blockSum = true, 0, 0, sum
		r.streamSum = bits.RotateLeft32(r.streamSum, 1) ^ sum
		r.packed, err = r.block.read(&r.in, r.limit)
		return err
	case magic != endMagic:
		return errors.New("a block's marker is wrong")
	case sum != r.streamSum:
		return errors.New("the stream's checksum is wrong")
	}
	r.limit = 0
	return nil
}

// expand unpacks runs into p.
func (r *Reader) expand(p []byte) (n int) {
	packed, last, same, owed := r.packed, r.last, r.same, r.owed
	for n < len(p) && (owed > 0 || len(packed) > 0) {
		switch {
		case owed > 0:
			owed--
		case same == 4:
			owed, same, packed = int(packed[0]), 0, packed[1:]
			continue
		default:
			if packed[0] != last {
				same = 0
			}
			last, same, packed = packed[0], same+1, packed[1:]
		}
		p[n] = last
		n++
	}
	r.packed, r.last, r.same, r.owed = packed, last, same, owed
	return n
}

// addToSum uses the processor's CRC-32, which is bzip2's with every byte's bits reversed.
func (r *Reader) addToSum(p []byte) {
	for len(p) > 0 {
		n := min(len(p), len(r.reversed))
		for i, c := range p[:n] {
			r.reversed[i] = bits.Reverse8(c)
		}
		r.sum, p = crc32.Update(r.sum, crc32.IEEETable, r.reversed[:n]), p[n:]
	}
}
