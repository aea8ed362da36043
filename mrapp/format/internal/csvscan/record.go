package csvscan

import (
	"bytes"
	"errors"
	"fmt"
)

// maxFields keeps a line of nothing but separators from exhausting memory.
const maxFields = 1 << 20

var (
	errNeedMore   = errors.New("the record goes on past the buffer")
	errBareQuote  = errors.New(`a field that is not quoted holds a quote; write it as "a ""b"""`)
	errAfterQuote = errors.New("a closing quote is followed by neither a separator nor a line end")
	errOpenQuote  = errors.New("a quoted field is never closed")
)

// A Span is the place of one field in a record's text.
type Span struct{ Start, End int }

// A parser cuts single records into fields.
type parser struct {
	comma     byte
	maxQuoted int
	special   [256]bool // the bytes that end an unquoted field
	spans     []Span
	escaped   []int // the spans that need unescape
}

func (p *parser) setComma(comma byte) {
	p.comma, p.special = comma, [256]bool{'"': true, '\r': true, '\n': true}
	p.special[comma] = true
}

func isBreak(c byte) bool { return c == '\n' || c == '\r' }

// parse finds the fields of the record that starts b, and returns its length
// without the line end. whole says that the file ends where b does.
func (p *parser) parse(b []byte, whole bool) (length int, err error) {
	p.spans, p.escaped = p.spans[:0], p.escaped[:0]
	for i := 0; len(p.spans) < maxFields; i++ {
		start, stray := i, errBareQuote
		if i < len(b) && b[i] == '"' {
			if i, err = p.quoted(b, i+1, whole); err != nil {
				return 0, err
			}
			stray = errAfterQuote
		} else {
			for i < len(b) && !p.special[b[i]] {
				i++
			}
			p.spans = append(p.spans, Span{start, i})
		}
		switch {
		case i == len(b) && !whole:
			return 0, errNeedMore
		case i == len(b) || isBreak(b[i]):
			return i, nil
		case b[i] != p.comma:
			return 0, fmt.Errorf("field %d: %w", len(p.spans), stray)
		}
	}
	return 0, fmt.Errorf("it has over %d fields", maxFields)
}

// quoted takes the field whose content begins at start, and returns the place
// after its closing quote.
func (p *parser) quoted(b []byte, start int, whole bool) (int, error) {
	end, doubled := start, false
	for {
		n := bytes.IndexByte(b[end:], '"')
		if n < 0 {
			end = len(b)
			break
		}
		if end += n; end+1 == len(b) || b[end+1] != '"' {
			break
		}
		end, doubled = end+2, true
	}
	content := b[start:end]
	switch {
	case len(content) > p.maxQuoted && bytes.ContainsAny(content, "\r\n"):
		return 0, fmt.Errorf("field %d: %w, or spans lines and is over the limit of %d bytes", len(p.spans)+1, errOpenQuote, p.maxQuoted)
	case end == len(b) && whole:
		return 0, fmt.Errorf("field %d: %w", len(p.spans)+1, errOpenQuote)
	case end == len(b):
		return 0, errNeedMore
	case doubled || bytes.IndexByte(content, '\r') >= 0:
		p.escaped = append(p.escaped, len(p.spans))
	}
	p.spans = append(p.spans, Span{start, end})
	return end + 1, nil
}

// unescape turns doubled quotes into single ones, and CRLF into LF, in place.
func (p *parser) unescape(b []byte) {
	for _, field := range p.escaped {
		span := &p.spans[field]
		out := span.Start
		for i := span.Start; i < span.End; i++ {
			if b[i] == '"' || b[i] == '\r' && b[i+1] == '\n' {
				i++
			}
			b[out] = b[i]
			out++
		}
		span.End = out
	}
}
