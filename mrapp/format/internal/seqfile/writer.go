package seqfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/internal/hadoop/writable"
)

const (
	defaultSyncInterval = 100 << 10
	defaultBlockSize    = 1_000_000
	flushSize           = 64 << 10
)

// A Writer writes a file. Its bytes depend only on the header and the records:
// the sync marker, which Hadoop draws at random, is a hash of the first record.
type Writer struct {
	// Interval is the distance between syncs, or the plain size of a block.
	Interval int

	header    Header
	dst       io.Writer
	out       []byte
	started   bool
	sinceSync int
	packer    *compress.Writer
	packed    bytes.Buffer
	sections  [4][]byte // key sizes, keys, value sizes, values
	inBlock   int64
}

// NewWriter returns a writer with Hadoop's default intervals.
func NewWriter(dst io.Writer, h Header) *Writer {
	h.Block = h.Block && h.Codec != compress.None
	w := &Writer{Interval: defaultSyncInterval, header: h, dst: dst, packer: h.Codec.NewWriter(nil)}
	if h.Block {
		w.Interval = defaultBlockSize
	}
	return w
}

// Write adds a serialised key and value.
func (w *Writer) Write(key, value []byte) (err error) {
	if !w.started {
		w.start(key, value)
	}
	if len(key)+len(value) > math.MaxInt32/2 {
		return errors.New("a SequenceFile cannot hold a record of over 1 GiB")
	}
	if w.header.Block {
		return w.addToBlock(key, value)
	}
	if w.header.Codec != compress.None {
		if value, err = w.pack(value); err != nil {
			return err
		}
	}
	if w.sinceSync >= w.Interval {
		w.sync()
	}
	w.out = binary.BigEndian.AppendUint32(w.out, uint32(len(key)+len(value)))
	w.out = binary.BigEndian.AppendUint32(w.out, uint32(len(key)))
	w.sinceSync += 8 + len(key) + len(value)
	if err := w.put(key); err != nil {
		return err
	}
	return w.put(value)
}

// Close writes what is buffered. It does not close the underlying writer.
func (w *Writer) Close() error {
	if !w.started {
		w.start(nil, nil)
	}
	if w.inBlock > 0 {
		if err := w.writeBlock(); err != nil {
			return err
		}
	}
	return w.flush()
}

func (w *Writer) start(key, value []byte) {
	hash := sha256.New()
	for _, b := range [][]byte{w.header.append(nil), key, value} {
		hash.Write(b)
	}
	copy(w.header.marker[:], hash.Sum(nil))
	w.out, w.started = w.header.append(w.out), true
}

func (w *Writer) sync() {
	w.out = append(append(w.out, syncEscape...), w.header.marker[:]...)
	w.sinceSync = 0
}

// put writes users' bytes, in which a reader must never find a sync.
func (w *Writer) put(b []byte) error {
	if len(b) >= markerSize && bytes.Contains(b, w.header.marker[:]) {
		return errors.New("a record holds this file's own sync marker, as an earlier copy of the file would; write a different record first")
	}
	if len(w.out)+len(b) < flushSize {
		w.out = append(w.out, b...)
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	_, err := w.dst.Write(b)
	return err
}

func (w *Writer) flush() error {
	_, err := w.dst.Write(w.out)
	w.out = w.out[:0]
	return err
}

func (w *Writer) pack(plain []byte) ([]byte, error) {
	w.packed.Reset()
	w.packer.Reset(&w.packed)
	if _, err := w.packer.Write(plain); err != nil {
		return nil, err
	}
	err := w.packer.Close()
	return w.packed.Bytes(), err
}

func (w *Writer) addToBlock(key, value []byte) error {
	s := &w.sections
	s[0], s[1] = writable.AppendVint(s[0], int64(len(key))), append(s[1], key...)
	s[2], s[3] = writable.AppendVint(s[2], int64(len(value))), append(s[3], value...)
	w.inBlock++
	// The sizes count too, or a block of empty records would never end.
	if max(len(s[1])+len(s[3]), len(s[0])) < w.Interval {
		return nil
	}
	return w.writeBlock()
}

func (w *Writer) writeBlock() error {
	w.sync()
	w.out, w.inBlock = writable.AppendVint(w.out, w.inBlock), 0
	for i, section := range w.sections {
		packed, err := w.pack(section)
		if err != nil {
			return err
		}
		w.out = writable.AppendVint(w.out, int64(len(packed)))
		if err := w.put(packed); err != nil {
			return err
		}
		w.sections[i] = section[:0]
	}
	return nil
}
