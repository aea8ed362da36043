package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/format/internal/csvscan"
)

type csvReader struct {
	source
	*csvscan.Scanner
	task    *mrapp.Task
	ragged  bool
	width   int // of the file's first record
	header  *header
	padded  bool  // the header has a space after each separator, so rows may too
	columns []int // nil for all
	text    stringSlab
	fields  []string // a slab, too
}

func (o CSVOptions) open(t *mrapp.Task, r mrapp.FileRange) (mrapp.RecordReader[Row], error) {
	c := &csvReader{task: t, ragged: o.Ragged}
	stream, err := isStream(t, r.File)
	switch {
	case err != nil:
	case stream && r.Start > 0: // The first range reads it all.
		return nothing[Row]{err: io.EOF}, nil
	case stream:
		c.ReadCloser, err = t.OpenText(r.File)
	default:
		c.ReadCloser, err = t.Open(r.File, 0)
	}
	if err != nil {
		return nil, err
	}
	skip, set := csvSkipLines.Lookup(t.Config())
	if !set {
		skip = o.SkipLines
	}
	c.Scanner, err = csvscan.New(&c.source, csvscan.Options{
		Comma: cmp.Or(csvSeparator.Get(t.Config()), o.Separator), SkipLines: skip,
		MaxRecord: t.MaxRecordSize(), MaxQuoted: int(csvMaxQuoted.Get(t.Config())),
	})
	if errors.Is(err, csvscan.ErrAmbiguous) {
		err = fmt.Errorf("%w with %s", err, csvSeparator.Name)
	}
	if err != nil {
		return abandon[Row](&c.source, 0, err)
	}
	if err := c.start(o, r, stream); err != nil {
		return abandon[Row](&c.source, c.Offset(), err)
	}
	return c, nil
}

// start reads what the top of the file says about its rows, and moves to the range.
func (c *csvReader) start(o CSVOptions, r mrapp.FileRange, stream bool) error {
	hasHeader, from := o.Header || o.Columns != nil, r.Start
	if hasHeader || from > 0 {
		text, spans, err := c.nextFilled(0)
		if err != nil {
			return err
		}
		if c.width = len(spans); hasHeader {
			from = max(from, c.Offset()+1)
			if err := c.setHeader(string(text), spans, o.Columns); err != nil {
				return err
			}
		}
	}
	if stream || r.Length == r.Size {
		return nil
	}
	return c.Restrict(&c.source, from, max(from, r.Start+r.Length))
}

func (c *csvReader) setHeader(text string, spans []csvscan.Span, columns []string) error {
	names := make([]string, len(spans))
	c.padded = true
	for i, span := range spans {
		names[i] = strings.TrimSpace(text[span.Start:span.End])
		c.padded = c.padded && (i == 0 || c.startsPadded(text, span))
	}
	c.header = newHeader(c.task, names)
	for _, name := range columns {
		i := c.header.find(name)
		if i < 0 {
			return c.header.lacks(name)
		}
		c.columns = append(c.columns, i)
	}
	if c.columns != nil {
		c.header = newHeader(c.task, columns)
	}
	return nil
}

// nextFilled passes over rows of bare separators or of spaces, and adds count to a counter for each.
func (c *csvReader) nextFilled(count int64) (text []byte, spans []csvscan.Span, err error) {
	for {
		text, spans, err = c.Scanner.Next()
		if blank := len(text) == len(spans)-1 || len(spans) == 1 && len(bytes.TrimLeft(text, " ")) == 0; err != nil || !blank {
			return text, spans, err
		}
		c.task.Counter("CSV", "BLANK_ROWS").Add(count)
	}
}

func (c *csvReader) Next() (Row, error) {
	raw, spans, err := c.nextFilled(1)
	if err != nil {
		return Row{}, c.blame(err)
	}
	if c.width = cmp.Or(c.width, len(spans)); len(spans) != c.width && !c.ragged {
		return Row{}, mrapp.BadInput(fmt.Errorf("a CSV record has %d fields, but the file's first has %d, parted by %q; %s",
			len(spans), c.width, c.Comma(), layoutAdvice()))
	}
	text := c.text.copyOf(raw)
	for i := 1; c.padded && i < len(spans); i++ {
		if c.startsPadded(text, spans[i]) {
			spans[i].Start++
		}
	}
	if c.columns == nil {
		fields := c.newFields(len(spans))
		for i, span := range spans {
			fields[i] = text[span.Start:span.End]
		}
		return Row{fields, c.header}, nil
	}
	fields := c.newFields(len(c.columns))
	for i, column := range c.columns {
		if column < len(spans) {
			fields[i] = text[spans[column].Start:spans[column].End]
		}
	}
	return Row{fields, c.header}, nil
}

// startsPadded reports whether a field after the first is unquoted, and starts with a space.
func (c *csvReader) startsPadded(text string, field csvscan.Span) bool {
	return field.Start < field.End && text[field.Start] == ' ' && text[field.Start-1] == c.Comma()
}

func (c *csvReader) newFields(n int) []string {
	if len(c.fields) < n {
		c.fields = make([]string, max(n, 256))
	}
	fields := c.fields[:n:n]
	c.fields = c.fields[n:]
	return fields
}
