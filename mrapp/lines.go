package mrapp

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/mrapp/internal/lines"
	"github.com/bobbin/bobbin/mrapp/internal/ordered"
)

// Lines reads text. A line ends at LF, CRLF or CR, or at the configured delimiter, and comes
// without its ending. A byte-order mark is dropped, and UTF-16 that has one becomes UTF-8;
// all other bytes pass through. Files are decompressed by suffix.
//
// Lines are safe to keep, but share memory with their neighbours: to keep a
// few pieces of a large input, use strings.Clone.
var Lines = FileFormat[string]{Splittable: true, Read: func(t *Task, r FileRange) (RecordReader[string], error) {
	reader, err := openLines(t, r, true)
	return (*stringLines)(reader), err
}}

// BorrowedLines is like Lines, but each line is valid only until the next is read.
var BorrowedLines = FileFormat[[]byte]{Splittable: true, Read: func(t *Task, r FileRange) (RecordReader[[]byte], error) {
	return openLines(t, r, false)
}}

type byteLines struct {
	lines.Scanner
	io.Closer
}

type stringLines byteLines

func (l *stringLines) Next() (string, error) {
	line, err := l.Scanner.Next()
	return ordered.String(line), err
}

// OpenText returns a whole file as text: decompressed, and as UTF-8 if it starts with a UTF-16
// byte-order mark. A UTF-8 mark is dropped. Parquet, ORC and the like are refused by name.
func (t *Task) OpenText(f File) (io.ReadCloser, error) {
	text, _, err := t.openText(f)
	return text, err
}

// textHead is what a file's first bytes show.
type textHead struct {
	mark  int64 // the length of a UTF-8 byte-order mark
	utf16 bool
}

func (t *Task) openText(f File) (io.ReadCloser, textHead, error) {
	plain, err := t.OpenDecompressed(f)
	if err != nil {
		return nil, textHead{}, err
	}
	first, err := io.ReadAll(io.LimitReader(plain, compress.HeadSize))
	if err == nil {
		err = compress.CheckHead(first)
	}
	if err != nil {
		return nil, textHead{}, errors.Join(err, plain.Close())
	}
	rest := bytes.TrimPrefix(first, []byte("\ufeff"))
	head := textHead{mark: int64(len(first) - len(rest)), utf16: bytes.HasPrefix(first, []byte("\xff\xfe")) || bytes.HasPrefix(first, []byte("\xfe\xff"))}
	text := io.MultiReader(bytes.NewReader(rest), plain)
	if head.utf16 {
		text = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(text)
	}
	return readCloser{text, plain}, head, nil
}

func openLines(t *Task, r FileRange, keep bool) (*byteLines, error) {
	opts := lines.Options{
		Delimiter: []byte(recordDelimiter.Get(t.Config())), Limit: t.MaxRecordSize(), Keep: keep,
		Start: r.Start, End: r.Start + r.Length, SizeHint: r.Length,
	}
	opts.TooLong = func() error {
		return BadInput(fmt.Errorf("a line is longer than the limit of %d bytes, which is an eighth of the task's memory unless %s is lower",
			opts.Limit, maxRecordSize.Name))
	}
	text, head, err := t.openText(r.File)
	if err != nil {
		return nil, err
	}
	reader := &byteLines{Closer: text}
	switch whole := head.utf16 || r.Compressed(); {
	case whole && r.Start > 0: // The file cannot be entered midway, so its first range reads it all.
		reader.Reset(bytes.NewReader(nil), 0, opts)
	case whole:
		opts.End, opts.SizeHint = lines.NoEnd, 4*r.Size
		reader.Reset(text, head.mark, opts)
	case r.Start == 0:
		reader.Reset(text, head.mark, opts)
	default:
		stored := text.(readCloser).Closer.(io.ReadSeeker)
		at, err := lines.Seek(stored, r.Start, head.mark, opts.Delimiter)
		if err != nil {
			return nil, errors.Join(err, text.Close())
		}
		reader.Reset(stored, at, opts)
	}
	return reader, nil
}
