package seqfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp/format/internal/window"
)

// A Reader returns the records of a byte range of a file. A range owns the
// records between each sync that starts in it and the next sync; the range that
// starts at 0 also owns those before the first.
type Reader struct {
	Header
	in       window.Window
	limit    int
	end      int64
	offset   int64
	packed   bytes.Reader
	unpacker *compress.Reader
	value    bytes.Buffer

	sections [4]bytes.Buffer // key sizes, keys, value sizes, values
	inBlock  int64           // records left in them
}

// NewReader reads the header from the start of a file; it returns io.EOF for an
// empty one. The reader's range is from 0 to end. No record, and no section of
// a block, may be larger than limit.
func NewReader(src io.Reader, end int64, limit int) (r *Reader, err error) {
	r = &Reader{end: end, limit: limit}
	r.in.Reset(src, 0)
	if r.Header, err = readHeader(&r.in); err != nil {
		return nil, err
	}
	r.unpacker = r.Codec.NewReader(nil)
	return r, nil
}

// Restart moves the start of the range. src holds the file from there on.
func (r *Reader) Restart(src io.Reader, start int64) error {
	sync := append([]byte(syncEscape), r.marker[:]...)
	headerEnd := r.in.Offset()
	r.in.Reset(src, start)
	for r.offset = start; r.in.Offset() < r.end; {
		b := r.in.Bytes()
		if i := bytes.Index(b, sync); i >= 0 {
			if r.in.Skip(i); r.in.Offset() >= headerEnd {
				return nil
			}
			r.in.Skip(1)
			continue
		}
		r.in.Skip(max(0, len(b)-syncSize+1))
		if err := r.in.More(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	r.finish()
	return nil
}

func (r *Reader) finish() { r.in.Reset(bytes.NewReader(nil), r.in.Offset()) }

// Offset returns where the last record, or its block, starts in the file.
func (r *Reader) Offset() int64 { return r.offset }

// Next returns the next serialised key and value, which are valid until the
// next call, or io.EOF at the end of the range.
func (r *Reader) Next() (key, value []byte, err error) {
	for r.inBlock == 0 {
		r.offset = r.in.Offset()
		b, err := r.in.Need(4)
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, nil, errTruncated
		case err != nil:
			return nil, nil, err
		case string(b) == syncEscape:
			err = r.readSync()
		case r.Block:
			err = corrupt("a block does not start with the sync marker")
		default:
			return r.readRecord()
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return r.nextInBlock()
}

func (r *Reader) readSync() error {
	f := fields{in: &r.in}
	sync := f.take(syncSize)
	switch {
	case f.err != nil:
		return f.err
	// Checked even past the end: the next range would skip a damaged sync.
	case !bytes.Equal(sync[len(syncEscape):], r.marker[:]):
		return corrupt("a sync marker differs from the header's")
	case r.offset >= r.end:
		r.finish()
	case r.Block:
		return r.readBlock()
	}
	return nil
}

func (r *Reader) readRecord() (key, value []byte, err error) {
	f := fields{in: &r.in}
	sizes := f.take(8)
	if f.err != nil {
		return nil, nil, f.err
	}
	size, keySize := int64(binary.BigEndian.Uint32(sizes)), int64(binary.BigEndian.Uint32(sizes[4:]))
	if keySize > size {
		return nil, nil, corrupt("a record of %d bytes has a key of %d", size, keySize)
	}
	record, err := r.take(size)
	if err != nil {
		return nil, nil, err
	}
	key, value = record[:keySize:keySize], record[keySize:]
	if r.Codec != compress.None {
		err = r.unpack(&r.value, value)
		value = r.value.Bytes()
	}
	return key, value, err
}

func (r *Reader) take(size int64) ([]byte, error) {
	if size < 0 || size > int64(r.limit) {
		return nil, r.tooLarge()
	}
	f := fields{in: &r.in}
	b := f.take(int(size))
	return b, f.err
}

func (r *Reader) tooLarge() error {
	return fmt.Errorf("a record or block is over the limit of %d bytes: the SequenceFile is corrupt, or the task needs more memory", r.limit)
}

func (r *Reader) unpack(dst *bytes.Buffer, packed []byte) error {
	r.packed.Reset(packed)
	r.unpacker.Reset(&r.packed)
	dst.Reset()
	n, err := dst.ReadFrom(io.LimitReader(r.unpacker, int64(r.limit)+1))
	if n > int64(r.limit) {
		return r.tooLarge()
	}
	return err
}

func (r *Reader) readBlock() error {
	f := fields{in: &r.in}
	count := f.vint()
	if count < 0 {
		return corrupt("a block has %d records", count)
	}
	for i := range r.sections {
		size := f.vint()
		if f.err != nil {
			return f.err
		}
		packed, err := r.take(size)
		if err == nil {
			err = r.unpack(&r.sections[i], packed)
		}
		if err != nil {
			return err
		}
	}
	r.inBlock = count
	return r.checkBlockEnd()
}

func (r *Reader) nextInBlock() (key, value []byte, err error) {
	key, keyOK := cut(&r.sections[0], &r.sections[1])
	value, valueOK := cut(&r.sections[2], &r.sections[3])
	if !keyOK || !valueOK {
		return nil, nil, corrupt("a block holds fewer records than it says")
	}
	r.inBlock--
	return key, value, r.checkBlockEnd()
}

func (r *Reader) checkBlockEnd() error {
	if r.inBlock > 0 {
		return nil
	}
	for i := range r.sections {
		if r.sections[i].Len() > 0 {
			return corrupt("a block holds more records than it says")
		}
	}
	return nil
}

// cut takes one size from sizes, and that many bytes from data.
func cut(sizes, data *bytes.Buffer) ([]byte, bool) {
	size, n := writable.Vint(sizes.Bytes())
	if n == 0 || size < 0 || size > int64(data.Len()) {
		return nil, false
	}
	sizes.Next(n)
	return data.Next(int(size))[:size:size], true
}
