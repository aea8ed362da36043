// Package segfile is a file of numbered segments of bytes, and the protocol
// that carries many segments of many such files in one HTTP response.
//
// Integers are little-endian, and checksums are CRC-32C.
//
//	file:    | segment 0 | segment 1 | ... | entry 0 | entry 1 | ... | footer |
//	entry:   | offset u64 | size u64 | segment's checksum u32 | entry's checksum u32 |
//	footer:  | segments u32 | version u32 | "BSEG" | footer's checksum u32 |
//
// Each entry checks itself, seeded with its number, so finding one segment
// takes two small reads however many there are.
package segfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	version    = 1
	fileMagic  = "BSEG"
	entrySize  = 24
	footerSize = 16
)

// Errors that asking again will not cure.
var (
	ErrCorrupt = errors.New("corrupt segment file")
	ErrMissing = errors.New("no such file or segment")
)

var le = binary.LittleEndian

func checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), data) // The library makes the table once.
}

// Segment locates one segment in its file. Equal content has an equal Checksum.
type Segment struct {
	Offset, Size int64
	Checksum     uint32
}

// Open returns the segment's bytes. If they are damaged, the read that reaches their end fails with ErrCorrupt.
func (s Segment) Open(file io.ReaderAt) io.Reader {
	return &verifier{source: io.NewSectionReader(file, s.Offset, s.Size), left: s.Size, want: s.Checksum}
}

// verifier withholds the last bytes of a damaged segment, so that io.ReadFull cannot drop the error.
type verifier struct {
	source    io.Reader
	left      int64
	sum, want uint32
}

func (v *verifier) Read(p []byte) (n int, err error) {
	if v.left > 0 {
		n, err = v.source.Read(p[:min(int64(len(p)), v.left)])
		v.left -= int64(n)
		v.sum = checksum(v.sum, p[:n])
	}
	switch {
	case v.left > 0 && err == io.EOF:
		return n, io.ErrUnexpectedEOF
	case v.left > 0:
		return n, err
	case v.sum != v.want:
		return 0, fmt.Errorf("%w: a segment has checksum %08x, not %08x", ErrCorrupt, v.sum, v.want)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// Writer writes a file's segments in order. It buffers small writes, and its first error sticks.
type Writer struct {
	out      *bufio.Writer
	segments []Segment
	current  Segment
}

// NewWriter starts a file at the beginning of out.
func NewWriter(out io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(out, 64<<10)} }

// Write appends to the current segment.
func (w *Writer) Write(p []byte) (int, error) {
	w.current.Size += int64(len(p))
	w.current.Checksum = checksum(w.current.Checksum, p)
	return w.out.Write(p)
}

// EndSegment ends the current segment, which may be empty. Call it for the last one too.
func (w *Writer) EndSegment() Segment {
	ended := w.current
	w.segments = append(w.segments, ended)
	w.current = Segment{Offset: ended.Offset + ended.Size}
	return ended
}

// Finish writes the index, flushes, and returns the segments.
func (w *Writer) Finish() ([]Segment, error) {
	if w.current.Size > 0 {
		return nil, errors.New("the last segment was not ended")
	}
	index := make([]byte, 0, len(w.segments)*entrySize+footerSize)
	for number, s := range w.segments {
		start := len(index)
		index = le.AppendUint32(le.AppendUint64(le.AppendUint64(index, uint64(s.Offset)), uint64(s.Size)), s.Checksum)
		index = le.AppendUint32(index, checksum(uint32(number), index[start:]))
	}
	start := len(index)
	index = append(le.AppendUint32(le.AppendUint32(index, uint32(len(w.segments))), version), fileMagic...)
	if _, err := w.out.Write(le.AppendUint32(index, checksum(0, index[start:]))); err != nil {
		return nil, err
	}
	return w.segments, w.out.Flush()
}

// ReadIndex returns all the segments of a file of size bytes.
func ReadIndex(file io.ReaderAt, size int64) ([]Segment, error) {
	count, indexAt, err := readFooter(file, size)
	if err != nil {
		return nil, err
	}
	index := make([]byte, int64(count)*entrySize)
	if err := readAt(file, index, indexAt); err != nil {
		return nil, err
	}
	segments := make([]Segment, count)
	for number := range segments {
		if segments[number], err = parseEntry(index[number*entrySize:], uint32(number), indexAt); err != nil {
			return nil, err
		}
	}
	return segments, nil
}

// Locate returns one segment of a file of size bytes.
func Locate(file io.ReaderAt, size int64, number uint32) (Segment, error) {
	count, indexAt, err := readFooter(file, size)
	if err != nil {
		return Segment{}, err
	}
	if number >= count {
		return Segment{}, fmt.Errorf("%w: segment %d of a file that has %d", ErrMissing, number, count)
	}
	var entry [entrySize]byte
	if err := readAt(file, entry[:], indexAt+int64(number)*entrySize); err != nil {
		return Segment{}, err
	}
	return parseEntry(entry[:], number, indexAt)
}

func readFooter(file io.ReaderAt, size int64) (count uint32, indexAt int64, err error) {
	if size < footerSize {
		return 0, 0, fmt.Errorf("%w: it has only %d bytes", ErrCorrupt, size)
	}
	var footer [footerSize]byte
	if err := readAt(file, footer[:], size-footerSize); err != nil {
		return 0, 0, err
	}
	if string(footer[8:12]) != fileMagic || le.Uint32(footer[12:]) != checksum(0, footer[:12]) {
		return 0, 0, fmt.Errorf("%w: its footer is damaged or cut off", ErrCorrupt)
	}
	if found := le.Uint32(footer[4:]); found > version {
		return 0, 0, fmt.Errorf("the file has segment file format %d, but this release reads up to %d", found, version)
	}
	count = le.Uint32(footer[:])
	if indexAt = size - footerSize - int64(count)*entrySize; indexAt < 0 {
		return 0, 0, fmt.Errorf("%w: %d bytes cannot hold %d segments", ErrCorrupt, size, count)
	}
	return count, indexAt, nil
}

func parseEntry(entry []byte, number uint32, indexAt int64) (Segment, error) {
	s := Segment{Offset: int64(le.Uint64(entry)), Size: int64(le.Uint64(entry[8:])), Checksum: le.Uint32(entry[16:])}
	if le.Uint32(entry[20:]) != checksum(number, entry[:20]) || s.Offset < 0 || s.Size < 0 || s.Size > indexAt-s.Offset {
		return Segment{}, fmt.Errorf("%w: the index entry of segment %d is damaged", ErrCorrupt, number)
	}
	return s, nil
}

func readAt(file io.ReaderAt, p []byte, offset int64) error {
	n, err := file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w: it is cut off", ErrCorrupt)
	}
	return err
}
