package compress

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Hadoop frames Snappy and LZ4 alike, with big-endian int32s and no checksum:
//
//	stream = block...
//	block  = | plain length | chunk... |    until that many bytes are decoded
//	chunk  = | size | one raw Snappy or LZ4 block |
const (
	// blockSize fits the 256 KiB buffers of Hadoop's readers, even if it expands.
	blockSize = 192 << 10
	// maxChunk bounds a reader's buffers. Hadoop's chunks are 256 KiB by default.
	maxChunk = 32 << 20

	// The lz4 and snzip programs use the same suffixes for their own framings.
	// Neither magic is a plausible first length in Hadoop's.
	lz4FrameMagic     = "\x04\x22\x4d\x18"
	snappyStreamMagic = "\xff\x06\x00\x00"
)

type blockDecoder struct {
	codec  Codec
	src    *bufio.Reader
	framed io.Reader // set if the stream is not in Hadoop's framing
	owed   int       // plain bytes of the block that are still to be decoded
	chunk  []byte
	plain  []byte
	unread []byte
}

func (d *blockDecoder) start(src *bufio.Reader) error {
	d.src, d.framed, d.owed, d.unread = src, nil, 0, nil
	magic, err := src.Peek(4)
	switch {
	case d.codec == LZ4 && string(magic) == lz4FrameMagic:
		d.framed = lz4.NewReader(src)
	case d.codec == Snappy && string(magic) == snappyStreamMagic:
		d.framed = s2.NewReader(src)
	}
	return err
}

func (d *blockDecoder) Read(p []byte) (int, error) {
	if d.framed != nil {
		return d.framed.Read(p)
	}
	for len(d.unread) == 0 {
		if err := d.nextChunk(); err != nil {
			return 0, err
		}
	}
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}

func (d *blockDecoder) nextChunk() (err error) {
	for d.owed == 0 {
		if d.owed, err = d.length(); err != nil {
			return err
		}
	}
	size, err := d.length()
	if err != nil {
		return noEOF(err)
	}
	if size > maxChunk {
		return fmt.Errorf("a chunk of %d bytes is over the limit of %d", size, maxChunk)
	}
	d.chunk = slices.Grow(d.chunk[:0], size)[:size]
	if _, err := io.ReadFull(d.src, d.chunk); err != nil {
		return noEOF(err)
	}
	if d.unread, err = d.decode(min(d.owed, maxChunk)); err != nil {
		return err
	}
	d.owed -= len(d.unread)
	return nil
}

// decode expands the chunk to at most limit bytes.
func (d *blockDecoder) decode(limit int) ([]byte, error) {
	if d.codec == LZ4 {
		const maxRatio = 255
		limit = min(limit, maxRatio*len(d.chunk))
		d.plain = slices.Grow(d.plain[:0], limit)
		n, err := lz4.UncompressBlock(d.chunk, d.plain[:limit])
		if err != nil {
			return nil, err
		}
		return d.plain[:n], nil
	}
	n, err := s2.DecodedLen(d.chunk)
	if err != nil {
		return nil, err
	}
	if n > limit {
		return nil, errors.New("a chunk is longer than its block")
	}
	d.plain = slices.Grow(d.plain[:0], n)
	return s2.Decode(d.plain[:n], d.chunk)
}

// length reads an int32. It returns io.EOF only if no byte of it is there.
func (d *blockDecoder) length() (int, error) {
	b, err := d.src.Peek(4)
	if err != nil {
		if len(b) > 0 {
			err = noEOF(err)
		}
		return 0, err
	}
	n := int32(binary.BigEndian.Uint32(b))
	if n < 0 {
		return 0, errors.New("a length is negative")
	}
	_, err = d.src.Discard(4)
	return int(n), err
}

type blockEncoder struct {
	codec   Codec
	dst     io.Writer
	lz4     *lz4.Compressor
	plain   []byte
	out     []byte
	written bool
}

func (e *blockEncoder) Reset(dst io.Writer) { e.dst, e.plain, e.written = dst, e.plain[:0], false }

func (e *blockEncoder) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), blockSize-len(e.plain))
		e.plain, rest = append(e.plain, rest[:n]...), rest[n:]
		if len(e.plain) == blockSize {
			if err := e.flush(); err != nil {
				return len(p) - len(rest), err
			}
		}
	}
	return len(p), nil
}

func (e *blockEncoder) Close() error {
	if len(e.plain) > 0 {
		return e.flush()
	}
	if e.written {
		return nil
	}
	e.written = true
	_, err := e.dst.Write(make([]byte, 4)) // an empty stream is one empty block
	return err
}

func (e *blockEncoder) flush() (err error) {
	const header = 8
	room := header + max(s2.MaxEncodedLen(len(e.plain)), lz4.CompressBlockBound(len(e.plain)))
	e.out = slices.Grow(e.out[:0], room)[:room]
	var size int
	if e.codec == Snappy {
		size = len(s2.EncodeSnappy(e.out[header:], e.plain))
	} else {
		if e.lz4 == nil {
			e.lz4 = new(lz4.Compressor)
		}
		if size, err = e.lz4.CompressBlock(e.plain, e.out[header:]); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(e.out, uint32(len(e.plain)))
	binary.BigEndian.PutUint32(e.out[4:], uint32(size))
	e.plain, e.written = e.plain[:0], true
	_, err = e.dst.Write(e.out[:header+size])
	return err
}
