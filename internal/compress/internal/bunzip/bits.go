package bunzip

import (
	"encoding/binary"
	"errors"
	"io"
)

// bitReader reads bits, the most significant first. Past the end of its source it
// yields zeros, so callers check failure only now and then.
type bitReader struct {
	src     io.Reader
	buf     []byte
	unread  []byte
	bits    uint64 // from the top
	count   uint
	padding uint // how many of the bits, read or not, came from past the end
	err     error
}

// fill makes count at least 32.
func (b *bitReader) fill() {
	if len(b.unread) >= 4 {
		b.bits |= uint64(binary.BigEndian.Uint32(b.unread)) << (32 - b.count)
		b.unread, b.count = b.unread[4:], b.count+32
		return
	}
	for ; b.count < 32; b.count += 8 {
		if len(b.unread) == 0 && b.err == nil {
			var n int
			n, b.err = io.ReadAtLeast(b.src, b.buf, 1)
			b.unread = b.buf[:n]
		}
		if len(b.unread) == 0 {
			b.padding += 8
			continue
		}
		b.bits |= uint64(b.unread[0]) << (56 - b.count)
		b.unread = b.unread[1:]
	}
}

// read returns the next n bits, up to 32.
func (b *bitReader) read(n uint) int {
	if b.count < n {
		b.fill()
	}
	v := b.bits >> (64 - n)
	b.bits, b.count = b.bits<<n, b.count-n
	return int(v)
}

// failure says whether bits from past the end have been read.
func (b *bitReader) failure() error {
	switch {
	case b.count >= b.padding:
		return nil
	case errors.Is(b.err, io.EOF):
		return io.ErrUnexpectedEOF
	}
	return b.err
}

// nextByte drops the rest of the current byte, and returns the source's error if no other follows.
func (b *bitReader) nextByte() error {
	if b.read(b.count % 8); b.count == 0 {
		b.fill()
	}
	if b.count <= b.padding {
		return b.err
	}
	return nil
}

const (
	maxSymbols    = 258
	maxCodeLength = 20
	quickBits     = 10
)

// A code is a canonical Huffman code.
type code struct {
	quick   [1 << quickBits]uint16 // symbol<<5 | length, or 0 for a longer code
	counts  [maxCodeLength + 1]int
	symbols []uint16 // in the order of their codes
}

func (c *code) build(lengths []uint8) error {
	*c = code{symbols: c.symbols[:0]}
	next := 0
	for length := uint8(1); length <= maxCodeLength && len(c.symbols) < len(lengths); length++ {
		next <<= 1
		for symbol, own := range lengths {
			if own != length {
				continue
			}
			if next == 1<<length {
				return errors.New("a Huffman code is over-full")
			}
			if length <= quickBits {
				for i := range 1 << (quickBits - length) {
					c.quick[next<<(quickBits-length)|i] = uint16(symbol)<<5 | uint16(length)
				}
			}
			c.symbols, next = append(c.symbols, uint16(symbol)), next+1
			c.counts[length]++
		}
	}
	return nil
}

// decode returns the next symbol, or -1 for bits that are no code.
func (c *code) decode(b *bitReader) int {
	if b.count < maxCodeLength {
		b.fill()
	}
	if entry := c.quick[b.bits>>(64-quickBits)]; entry != 0 {
		b.bits, b.count = b.bits<<(entry&31), b.count-uint(entry&31)
		return int(entry >> 5)
	}
	first, index := 0, 0
	for length := uint(1); length <= maxCodeLength; length++ {
		if rank := int(b.bits>>(64-length)) - first; rank < c.counts[length] {
			b.read(length)
			return int(c.symbols[index+rank])
		}
		first, index = (first+c.counts[length])<<1, index+c.counts[length]
	}
	return -1
}
