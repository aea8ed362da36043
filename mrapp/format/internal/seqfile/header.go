// Package seqfile reads and writes version 6 of Hadoop's SequenceFile, as
// serialised keys and values. Integers are big-endian int32s unless marked vint.
//
//	header = | "SEQ" 6 | key class | value class | compressed | block | [codec] | metadata | marker |
//	sync   = | -1 | marker |
//	record = | key size + value size | key size | key | value |      the value perhaps compressed
//	block  = | sync | vint count | key sizes | keys | value sizes | values |
//
// Each of a block's four sections is a vint size and one compressed stream.
// Records follow the header with a sync here and there; or else blocks do.
package seqfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp/format/internal/window"
)

const (
	magic      = "SEQ"
	version    = 6
	syncEscape = "\xff\xff\xff\xff"
	markerSize = 16
	syncSize   = len(syncEscape) + markerSize
	// maxHeaderSize bounds what a damaged header can make a reader hold.
	maxHeaderSize = 16 << 20
)

// A Header says what a file holds and how it is laid out.
type Header struct {
	KeyClass, ValueClass string
	// Codec compresses each value, or whole blocks of records if Block is set.
	Codec compress.Codec
	Block bool

	marker [markerSize]byte
}

func (h *Header) append(dst []byte) []byte {
	dst = append(append(dst, magic...), version)
	dst = appendString(appendString(dst, h.KeyClass), h.ValueClass)
	switch {
	case h.Codec == compress.None:
		dst = append(dst, 0, 0)
	case h.Block:
		dst = appendString(append(dst, 1, 1), h.Codec.HadoopClass())
	default:
		dst = appendString(append(dst, 1, 0), h.Codec.HadoopClass())
	}
	dst = binary.BigEndian.AppendUint32(dst, 0) // no metadata
	return append(dst, h.marker[:]...)
}

func readHeader(in *window.Window) (h Header, err error) {
	f := fields{in: in}
	if _, err := in.Need(1); err != nil {
		return h, err
	}
	start := f.take(len(magic) + 1)
	switch {
	case f.err != nil:
		return h, f.err
	case string(start[:len(magic)]) != magic:
		return h, fmt.Errorf("not a SequenceFile: it starts with %q", start)
	case start[len(magic)] != version:
		return h, fmt.Errorf("the SequenceFile is of version %d, and only version %d can be read", start[len(magic)], version)
	}
	h.KeyClass, h.ValueClass = f.text(), f.text()
	compressed := f.flag()
	h.Block = f.flag()
	if compressed {
		if h.Codec, err = compress.ByName(f.text()); err != nil {
			return h, err
		}
	}
	for pairs := f.int32(); pairs > 0 && f.err == nil; pairs-- {
		f.text()
		f.text()
	}
	copy(h.marker[:], f.take(markerSize))
	return h, f.err
}

var errTruncated = errors.New("the SequenceFile is truncated")

func corrupt(format string, args ...any) error {
	return fmt.Errorf("the SequenceFile is corrupt: "+format, args...)
}

// fields reads parts that must be there. After a failure it returns zeros.
type fields struct {
	in  *window.Window
	err error
}

func (f *fields) take(n int) (b []byte) {
	if f.err != nil {
		return nil
	}
	if b, f.err = f.in.Take(n); errors.Is(f.err, io.EOF) || errors.Is(f.err, io.ErrUnexpectedEOF) {
		f.err = errTruncated
	}
	return b
}

func (f *fields) flag() bool {
	b := f.take(1)
	return b != nil && b[0] != 0
}

func (f *fields) int32() int {
	if b := f.take(4); b != nil {
		return int(int32(binary.BigEndian.Uint32(b)))
	}
	return 0
}

func (f *fields) vint() int64 {
	var buf [9]byte
	copy(buf[:], f.take(1))
	copy(buf[1:], f.take(writable.VintSize(buf[0])-1))
	v, _ := writable.Vint(buf[:])
	return v
}

// text reads a string of the header.
func (f *fields) text() string {
	n := f.vint()
	if f.err == nil && (n < 0 || n > maxHeaderSize-f.in.Offset()) {
		f.err = corrupt("its header has a string of %d bytes", n)
	}
	return string(f.take(int(n)))
}

func appendString(dst []byte, s string) []byte {
	return writable.Text.AppendSerialised(dst, []byte(s))
}
