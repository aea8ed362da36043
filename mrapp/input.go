package mrapp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// InputFormat says how a job's input is divided and read. Each record must belong to exactly one split.
type InputFormat[R any] interface {
	// Splits runs in the client. Paths are the job's inputs, and may be empty.
	Splits(p *Plan, paths []string) ([]Split, error)
	// Open runs in a map, or in the client when it samples.
	Open(t *Task, split Split) (RecordReader[R], error)
}

// RecordReader reads the records of a split. If it also has a method File() string,
// that names the current record's file; otherwise the split's first file does.
type RecordReader[R any] interface {
	// Next returns the next record, or io.EOF itself after the last.
	Next() (R, error)
	// Offset returns where the record starts that Next last returned, or failed to read.
	Offset() int64
	Close() error
}

// FileFormat makes an InputFormat from a reader of one range of one file.
// It does the listing, cutting and packing, and keeps track of the current file.
type FileFormat[R any] struct {
	// Splittable says that Read can start and stop anywhere in a file that is not compressed.
	Splittable bool
	// Read opens a range. Errors get the file's name and the reader's offset added.
	Read func(t *Task, r FileRange) (RecordReader[R], error)
}

// Splits lists paths and splits their files. It refuses those whose suffix shows a format that cannot be read.
func (f FileFormat[R]) Splits(p *Plan, paths []string) ([]Split, error) {
	files, err := p.List(paths...)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if _, err := compress.ForPath(file.Path); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return p.SplitFiles(files, f.Splittable)
}

// Open reads the split's ranges one after another.
func (f FileFormat[R]) Open(t *Task, split Split) (RecordReader[R], error) {
	return &fileChain[R]{task: t, read: f.Read, left: split.Files}, nil
}

type fileChain[R any] struct {
	task    *Task
	read    func(*Task, FileRange) (RecordReader[R], error)
	left    []FileRange
	current RecordReader[R]
	file    string
	offset  int64 // while no range is open
}

func (c *fileChain[R]) Next() (record R, err error) {
	for {
		if c.current != nil {
			if record, err = c.current.Next(); err != io.EOF { //nolint:errorlint // A wrapped EOF is a truncated file.
				return record, err
			}
			if err := c.Close(); err != nil {
				return record, err
			}
		}
		if len(c.left) == 0 {
			return record, io.EOF
		}
		r := c.left[0]
		c.left, c.file, c.offset = c.left[1:], r.Path, r.Start
		next, err := c.read(c.task, r)
		if err != nil {
			return record, fmt.Errorf("%w", err) // not even a bare EOF may pass for the split's end
		}
		c.current = next
	}
}

func (c *fileChain[R]) File() string { return c.file }

func (c *fileChain[R]) Offset() int64 {
	if c.current == nil {
		return c.offset
	}
	return c.current.Offset()
}

func (c *fileChain[R]) Close() error {
	last := c.current
	if last == nil {
		return nil
	}
	c.offset, c.current = last.Offset(), nil
	return last.Close()
}

// Open returns a file's stored bytes from offset to its end, without a buffer.
func (t *Task) Open(f File, offset int64) (io.ReadSeekCloser, error) {
	r, err := t.store.Open(t.Context(), f.pinned)
	if err != nil {
		return nil, err
	}
	if _, err := r.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return &countedReader{r, t.state, t.state.Counter(engine.InputGroup, engine.BytesRead)}, nil
}

type countedReader struct {
	io.ReadSeekCloser
	state *engine.Task
	count *atomic.Int64
}

func (r *countedReader) Read(p []byte) (int, error) {
	n, err := r.ReadSeekCloser.Read(p)
	r.count.Add(int64(n))
	r.state.Advance()
	return n, err
}

// OpenDecompressed returns a whole file's bytes, decompressed if its suffix names a codec.
func (t *Task) OpenDecompressed(f File) (io.ReadCloser, error) {
	codec, err := compress.ForPath(f.Path)
	if err != nil {
		return nil, err
	}
	stored, err := t.Open(f, 0)
	if err != nil || codec == compress.None {
		return stored, err
	}
	return readCloser{codec.NewReader(stored), stored}, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// firstFile places the records of a reader that does not name their file.
type firstFile struct {
	path string
	at   interface{ Offset() int64 }
}

func (f firstFile) File() string  { return f.path }
func (f firstFile) Offset() int64 { return f.at.Offset() }

// readSplit hands body the records of a split, or the first few if limit is not negative.
func readSplit[R any](t *Task, in InputFormat[R], split Split, limit int64, body func(iter.Seq[R]) error) error {
	reader, err := in.Open(t, split)
	if err != nil {
		return engine.At(split.String(), inputError(err))
	}
	if at, ok := reader.(position); ok {
		t.reading = at
	} else if len(split.Files) > 0 {
		t.reading = firstFile{split.Files[0].Path, reader}
	} else {
		t.reading = firstFile{"", reader}
	}
	meter := t.state.Meter(engine.MapInputRecords)
	ended := false
	err = engine.Protect(func() error {
		return body(func(yield func(R) bool) {
			if ended {
				t.Fail(BadInput(errors.New("the mapper ranged over its records again after they had ended")))
			}
			// A failed task reads no further, so that its error names the record that caused it.
			for ; !ended && limit != 0 && meter.Live(); limit-- {
				record, err := reader.Next()
				if err != nil {
					if err != io.EOF { //nolint:errorlint // A wrapped EOF is a truncated file.
						t.Fail(inputError(err))
					}
					break
				}
				meter.Add(1)
				if !yield(record) {
					limit--
					return
				}
			}
			ended = true
		})
	})
	meter.Flush()
	at := cmp.Or(t.where(), split.String())
	if closeErr := reader.Close(); err == nil {
		err = closeErr
	}
	return engine.At(at, t.cause(err))
}

// inputError marks the failures to read that a retry cannot cure.
func inputError(err error) error {
	if errors.Is(err, compress.ErrCorrupt) || errors.Is(err, compress.ErrUnsupported) || errors.Is(err, storage.ErrChanged) {
		return BadInput(err)
	}
	return err
}

// where names the current record for an error, or is "" if it has no file.
func (t *Task) where() string {
	if t.InputFile() == "" {
		return ""
	}
	return fmt.Sprintf("%s at offset %d", t.InputFile(), t.InputOffset())
}
