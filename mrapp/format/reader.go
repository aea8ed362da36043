package format

import (
	"errors"
	"io"
	"strings"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/mrapp"
)

// checked is a file format whose options the client checks first.
type checked[R any] struct {
	mrapp.FileFormat[R]
	check func(*mrapp.Plan) error
}

func (c checked[R]) Splits(p *mrapp.Plan, paths []string) ([]mrapp.Split, error) {
	if err := c.check(p); err != nil {
		return nil, err
	}
	return c.FileFormat.Splits(p, paths)
}

// placed is a RecordReader without its Next.
type placed interface {
	Offset() int64
	Close() error
}

// reader is a RecordReader made of a function, and whatever that reads from.
type reader[R any] struct {
	placed
	next func() (R, error)
}

func (r reader[R]) Next() (R, error) { return r.next() }

// derive makes a format from another. For each range, wrap turns the function
// that returns the next From into one that returns the next To.
func derive[From, To any](from mrapp.FileFormat[From], wrap func(*mrapp.Task, func() (From, error)) func() (To, error)) mrapp.FileFormat[To] {
	return mrapp.FileFormat[To]{Splittable: from.Splittable, Read: func(t *mrapp.Task, r mrapp.FileRange) (mrapp.RecordReader[To], error) {
		inner, err := from.Read(t, r)
		if err != nil {
			return nil, err
		}
		return reader[To]{inner, wrap(t, inner.Next)}, nil
	}}
}

// source is an open file that can tell its own failures from a parser's.
type source struct {
	io.ReadCloser
	failed error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if err != nil && !ended(err) {
		s.failed = err
	}
	return n, err
}

func (s *source) Seek(offset int64, whence int) (n int64, err error) {
	if file, ok := s.ReadCloser.(io.Seeker); ok {
		n, err = file.Seek(offset, whence)
	} else {
		err = errors.ErrUnsupported
	}
	if err != nil {
		s.failed = err
	}
	return n, err
}

// blame marks a parser's error as bad input, which a retry would only meet again.
func (s *source) blame(err error) error {
	switch {
	case err == nil || ended(err):
		return err
	case s.failed != nil:
		return s.failed
	}
	return mrapp.BadInput(err)
}

// ended is true for io.EOF alone: a wrapped one is a truncated file.
func ended(err error) bool { return err == io.EOF } //nolint:errorlint // See above.

// nothing is the reader of a range without records, or of one whose first
// record is bad: a reader's errors get its offset added.
type nothing[R any] struct {
	err    error
	offset int64
}

func (n nothing[R]) Next() (record R, err error) { return record, n.err }
func (n nothing[R]) Offset() int64               { return n.offset }
func (nothing[R]) Close() error                  { return nil }

// abandon closes a file whose reader ended at offset before its first record.
func abandon[R any](s *source, offset int64, err error) (mrapp.RecordReader[R], error) {
	return nothing[R]{s.blame(err), offset}, s.Close()
}

// isStream reports whether a text file can be read only from its start, because it
// is compressed or is UTF-16. It refuses a stored file that is not text.
func isStream(t *mrapp.Task, f mrapp.File) (bool, error) {
	if f.Compressed() {
		return true, nil
	}
	stored, err := t.Open(f, 0)
	if err != nil {
		return false, err
	}
	defer stored.Close()
	head, err := io.ReadAll(io.LimitReader(stored, compress.HeadSize))
	if err != nil {
		return false, err
	}
	mark := string(head[:min(len(head), 2)])
	return mark == "\xff\xfe" || mark == "\xfe\xff", compress.CheckHead(head)
}

// stringSlab makes many small strings with few allocations.
type stringSlab struct{ strings.Builder }

func (s *stringSlab) copyOf(b []byte) string {
	const least, most = 256, 16 << 10
	if s.Cap()-s.Len() < len(b) {
		size := max(len(b), min(2*s.Cap()+least, most))
		s.Reset()
		s.Grow(size)
	}
	s.Write(b)
	return s.String()[s.Len()-len(b):]
}
