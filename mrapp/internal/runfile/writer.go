package runfile

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

// Writer writes runs, one after another.
type Writer struct {
	// Records counts those of all runs.
	Records int64

	out       io.Writer
	blockSize int
	compress  bool
	block     []byte // starts with room for a header
	packed    []byte
	lastKey   []byte
	sum       uint32
	trailer   trailer
}

// NewWriter returns a writer that ends a block once it has blockSize bytes.
func NewWriter(out io.Writer, blockSize int, compress bool) *Writer {
	return &Writer{out: out, blockSize: blockSize, compress: compress, block: make([]byte, headerSize, 1024)}
}

// Add appends a record to the current run.
func (w *Writer) Add(key, value []byte) error {
	shared := SharedPrefix(w.lastKey, key)
	suffix := key[shared:]
	w.lastKey = append(w.lastKey[:shared], key[shared:min(len(key), MaxShared)]...)
	w.trailer.longestKey = max(w.trailer.longestKey, len(key))
	w.Records++

	b := w.block
	if len(suffix)+len(value) > hugeRecord {
		return w.addHuge(appendLengths(b, shared, len(suffix), len(value)), suffix, value)
	}
	if need := 15 + len(suffix) + len(value) + trailerSize; cap(b)-len(b) < need {
		b = slices.Grow(b, max(need, min(3*len(b), w.blockSize+1024-len(b))))
	}
	if shared|len(suffix)|len(value) < 0x80 {
		b = append(b, byte(shared), byte(len(suffix)), byte(len(value)))
	} else {
		b = appendLengths(b, shared, len(suffix), len(value))
	}
	if b = append(b, suffix...); len(value) > 0 {
		b = append(b, value...)
	}
	w.block = b
	if len(b) < w.blockSize {
		return nil
	}
	_, err := w.out.Write(w.seal())
	return err
}

// hugeRecord is the size above which a record is neither copied nor compressed, to save memory.
const hugeRecord = 1 << 20

func appendLengths(b []byte, shared, suffix, value int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(b, uint64(shared)), uint64(suffix)), uint64(value))
}

// addHuge writes a block that ends in the suffix and value of a huge record.
func (w *Writer) addHuge(block, suffix, value []byte) error {
	size := len(block) - headerSize + len(suffix) + len(value)
	w.block, w.trailer.largestBlock = block[:headerSize], max(w.trailer.largestBlock, size)
	w.fillHeader(block, uint32(size), suffix, value)
	for _, piece := range [][]byte{block, suffix, value} {
		if _, err := w.out.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) fillHeader(block []byte, size uint32, more ...[]byte) {
	le.PutUint32(block, size)
	w.sum = checksum(checksum(w.sum, block[:4]), block[headerSize:])
	for _, piece := range more {
		w.sum = checksum(w.sum, piece)
	}
	le.PutUint32(block[4:], w.sum)
}

// seal returns the current block as it is stored, and starts another.
func (w *Writer) seal() []byte {
	stored, records := w.block, w.block[headerSize:]
	w.block = w.block[:headerSize]
	w.trailer.largestBlock = max(w.trailer.largestBlock, len(records))
	size := uint32(len(records))
	if w.compress {
		w.packed = slices.Grow(w.packed[:0], headerSize+s2.MaxEncodedLen(len(records))+trailerSize)
		//nolint:staticcheck // Its successor, MinLZ, stops at blocks of 8 MiB, and a record can be larger.
		if n := len(s2.Encode(w.packed[headerSize:cap(w.packed)], records)); n < len(records) {
			stored, size, w.trailer.compressed = w.packed[:headerSize+n], uint32(n)|compressedBit, true
		}
	}
	w.fillHeader(stored, size)
	return stored
}

// End finishes the current run. One with no records writes nothing.
func (w *Writer) End() error {
	b := w.block[:0]
	if len(w.block) > headerSize {
		b = w.seal()
	}
	if w.trailer.largestBlock == 0 {
		return nil
	}
	var compressed byte
	if w.trailer.compressed {
		compressed = 1
	}
	start := len(b)
	b = append(le.AppendUint32(le.AppendUint32(b, uint32(w.trailer.largestBlock)), uint32(w.trailer.longestKey)), compressed, version)
	b = le.AppendUint32(b, checksum(w.sum, b[start:]))
	w.lastKey, w.sum, w.trailer = w.lastKey[:0], 0, trailer{}
	_, err := w.out.Write(b)
	return err
}
