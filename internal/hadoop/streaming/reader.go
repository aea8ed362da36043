package streaming

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/format"
)

// record is a mapper's input. It is valid until the next is read.
type record struct {
	key, value []byte
	types      types
	piece      int // its index in the split
}

// A source opens a piece, whose records it will put into rec.
type source func(t *mrapp.Task, p piece, rec *record) (pieceReader, error)

type pieceReader interface {
	// advance returns io.EOF itself after the last record.
	advance() error
	Offset() int64
	Close() error
}

func (in *input) Open(t *mrapp.Task, split mrapp.Split) (mrapp.RecordReader[*record], error) {
	return &splitReader{task: t, split: split, open: in.open, record: record{piece: -1}}, nil
}

// splitReader reads one piece after another.
type splitReader struct {
	task    *mrapp.Task
	split   mrapp.Split
	open    source
	record  record
	current pieceReader
}

func (r *splitReader) Next() (*record, error) {
	for {
		if r.current != nil {
			if err := r.current.advance(); err != io.EOF { //nolint:errorlint // A wrapped EOF is a truncated file.
				return &r.record, err
			}
			if err := r.Close(); err != nil {
				return nil, err
			}
		}
		if r.record.piece+1 == len(r.split.Files) {
			return nil, io.EOF
		}
		r.record.piece++
		next, err := r.open(r.task, pieceOf(r.split, r.record.piece), &r.record)
		if err != nil {
			return nil, fmt.Errorf("%w", err) // not even a bare EOF may pass for the split's end
		}
		r.current = next
	}
}

func (r *splitReader) File() string { return r.split.Files[max(r.record.piece, 0)].Path }

func (r *splitReader) Offset() int64 {
	if r.current == nil {
		return r.split.Files[max(r.record.piece, 0)].Start
	}
	return r.current.Offset()
}

func (r *splitReader) Close() error {
	last := r.current
	if r.current = nil; last == nil {
		return nil
	}
	return last.Close()
}

// nativeReader reads a piece with one of Bobbin's formats.
type nativeReader[R any] struct {
	mrapp.RecordReader[R]
	store func(R) error
}

func openNative[R any](t *mrapp.Task, in mrapp.InputFormat[R], p piece) (*nativeReader[R], error) {
	reader, err := in.Open(t, mrapp.Split{Files: []mrapp.FileRange{p.FileRange}, Data: p.data})
	return &nativeReader[R]{RecordReader: reader}, err
}

func (r *nativeReader[R]) advance() error {
	next, err := r.Next()
	if err != nil {
		return err
	}
	return r.store(next)
}

// withOffsets makes each record's offset its key.
func (in *input) withOffsets(native mrapp.InputFormat[[]byte], value writable.Type) source {
	return func(t *mrapp.Task, p piece, rec *record) (pieceReader, error) {
		reader, err := openNative(t, native, p)
		rec.types, rec.key = types{writable.Long, value}, make([]byte, 8)
		reader.store = func(value []byte) error {
			if rec.value = value; !in.skipKeys {
				binary.BigEndian.PutUint64(rec.key, uint64(reader.Offset()))
			}
			return nil
		}
		return reader, err
	}
}

func keyValueSource(t *mrapp.Task, p piece, rec *record) (pieceReader, error) {
	reader, err := openNative(t, format.BorrowedKeyValueLines, p)
	rec.types = textTypes
	reader.store = func(pair mrapp.Pair[[]byte, []byte]) error {
		rec.key, rec.value = pair.First, pair.Second
		return nil
	}
	return reader, err
}

// sequenceSource reads a SequenceFile, as its own classes or as their printed forms.
func sequenceSource(asText bool) source {
	return func(t *mrapp.Task, p piece, rec *record) (pieceReader, error) {
		reader, err := openNative(t, format.RawSequenceFile, p)
		var key, value sequenceSide
		reader.store = func(raw format.RawRecord) (err error) {
			if rec.key, rec.types.key, err = key.convert(raw.KeyClass, raw.Key, asText); err == nil {
				rec.value, rec.types.value, err = value.convert(raw.ValueClass, raw.Value, asText)
			}
			return mrapp.BadInput(err)
		}
		return reader, err
	}
}

// sequenceSide converts the keys, or the values, of one file.
type sequenceSide struct {
	known bool
	class writable.Type
	text  []byte
}

func (s *sequenceSide) convert(class string, serialised []byte, asText bool) (payload []byte, _ writable.Type, err error) {
	if !s.known {
		if s.class, err = writable.ByClass(class); err != nil {
			return nil, 0, err
		}
		s.known = true
	}
	if payload, err = s.class.Payload(serialised); err != nil || !asText || s.class == writable.Text {
		return payload, s.class, err
	}
	s.text = s.class.AppendText(s.text[:0], payload)
	return s.text, writable.Text, nil
}

// autoSource tells a SequenceFile from text by its first bytes.
func autoSource(text source) source {
	return func(t *mrapp.Task, p piece, rec *record) (pieceReader, error) {
		file, err := t.Open(p.File, 0)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		magic, err := io.ReadAll(io.LimitReader(file, 4))
		if err != nil {
			return nil, err
		}
		if string(magic) == "SEQ\x06" {
			return sequenceSource(false)(t, p, rec)
		}
		return text(t, p, rec)
	}
}
