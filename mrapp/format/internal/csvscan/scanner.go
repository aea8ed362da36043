// Package csvscan reads the records of any byte range of an RFC 4180 file, even
// though a quoted field may hold line breaks.
//
// Records end at LF, CRLF or CR, and empty lines are not records. A range owns
// the records that start in it. Where the first of them starts is deduced from
// the quotes that follow (see resync.go). That is sound for a well-formed file;
// for a malformed one, each range checks the deduction of the next, so that some
// range always reports the fault.
package csvscan

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/bobbin/bobbin/mrapp/format/internal/window"
)

// Options describe a file.
type Options struct {
	// Comma separates fields. If it is 0, the file's first records decide.
	Comma byte
	// SkipLines is the number of lines to pass over at the top.
	SkipLines int
	// MaxRecord bounds a record, and MaxQuoted a quoted field that spans lines.
	MaxRecord, MaxQuoted int
}

// A Scanner reads one file: first from its top, and after Restrict in a range.
type Scanner struct {
	parser
	in        window.Window
	maxRecord int
	offset    int64 // of the last record
	top       int64 // where the first record starts

	file io.ReadSeeker // nil until Restrict
	end  int64
}

// New returns a scanner at the first record of src.
func New(src io.Reader, o Options) (*Scanner, error) {
	s := &Scanner{maxRecord: o.MaxRecord}
	s.maxQuoted = o.MaxQuoted
	s.in.Reset(src, 0)
	if b, _ := s.in.Need(3); string(b) == "\xef\xbb\xbf" { // a failure comes back at the next read
		s.in.Skip(3)
	}
	// Excel's hint, on a line of its own.
	if b, _ := s.in.Need(6); bytes.HasPrefix(b, []byte("sep=")) && isBreak(b[5]) && ValidComma(b[4]) {
		if o.Comma == 0 {
			o.Comma = b[4]
		}
		o.SkipLines++
	}
	for range o.SkipLines {
		if err := s.skipLine(); err != nil {
			break // as above
		}
	}
	err := skipBreaks(&s.in)
	if err == nil && o.Comma == 0 {
		o.Comma, err = s.chooseComma()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	s.setComma(o.Comma)
	s.top = s.in.Offset()
	return s, nil
}

// ValidComma reports whether c can separate fields.
func ValidComma(c byte) bool { return c != 0 && c < 0x80 && c != '"' && !isBreak(c) }

// Comma returns the separator in use.
func (s *Scanner) Comma() byte { return s.comma }

// Offset returns where the last record, or the malformed one, starts.
func (s *Scanner) Offset() int64 { return s.offset }

// Restrict limits the scanner to the records that start in [start, end). file
// has the same bytes as the scanner's source, which is not read again.
func (s *Scanner) Restrict(file io.ReadSeeker, start, end int64) error {
	s.file, s.end, s.offset = file, end, start
	first, err := s.firstRecordFrom(start)
	if err != nil {
		return err
	}
	return s.seek(first)
}

func (s *Scanner) seek(offset int64) error {
	_, err := s.file.Seek(offset, io.SeekStart)
	s.in.Reset(s.file, offset)
	return err
}

// Next returns a record's text and its fields' places in it, both valid until
// the next call, or io.EOF.
func (s *Scanner) Next() (text []byte, fields []Span, err error) {
	if err := skipBreaks(&s.in); err != nil {
		return nil, nil, err
	}
	s.offset = s.in.Offset()
	if s.file != nil && s.offset >= s.end {
		return nil, nil, s.checkNextRange()
	}
	for whole := false; ; {
		b := s.in.Bytes()
		n, err := s.parse(b, whole)
		switch {
		case err == nil && n <= s.maxRecord:
			s.unescape(b)
			s.in.Skip(n)
			return b[:n], s.spans, nil
		case err != nil && !errors.Is(err, errNeedMore):
			return nil, nil, fmt.Errorf("malformed CSV record: %w", err)
		case len(b) > s.maxRecord:
			return nil, nil, fmt.Errorf("a CSV record is over the limit of %d bytes; give the task more memory", s.maxRecord)
		}
		if err = s.in.More(); err != nil && !errors.Is(err, io.EOF) {
			return nil, nil, err
		}
		whole = err != nil
	}
}

// checkNextRange returns io.EOF if the next range begins where this one ended.
// If it does not, a fault further on has misled it, and is returned.
func (s *Scanner) checkNextRange() error {
	next := s.offset
	deduced, err := s.firstRecordFrom(s.end)
	if err != nil {
		return err
	}
	if deduced == next {
		s.in.Reset(bytes.NewReader(nil), next)
		return io.EOF
	}
	err = s.seek(next)
	for s.file = nil; err == nil; {
		_, _, err = s.Next()
	}
	if errors.Is(err, io.EOF) {
		s.offset = next
		return fmt.Errorf("the next split starts at offset %d, not at this record; was the file changed?", deduced)
	}
	return err
}

func (s *Scanner) skipLine() error {
	if err := skipToBreak(&s.in); err != nil {
		return err
	}
	if b, _ := s.in.Need(2); string(b) == "\r\n" {
		s.in.Skip(1)
	}
	s.in.Skip(1)
	return nil
}

func skipToBreak(in *window.Window) error {
	for {
		if i := bytes.IndexAny(in.Bytes(), "\r\n"); i >= 0 {
			in.Skip(i)
			return nil
		}
		in.Skip(len(in.Bytes()))
		if err := in.More(); err != nil {
			return err
		}
	}
}

// skipBreaks leaves at least one byte buffered, or fails.
func skipBreaks(in *window.Window) error {
	for {
		for _, c := range in.Bytes() {
			if !isBreak(c) {
				return nil
			}
			in.Skip(1)
		}
		if err := in.More(); err != nil {
			return err
		}
	}
}
