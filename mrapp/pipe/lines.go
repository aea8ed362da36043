package pipe

import "bytes"

// An Encoder appends a record to dst as the child expects it on its standard input.
// Equal records must give equal bytes.
type Encoder func(dst, key, value []byte) []byte

// A Decoder emits the whole records at the start of data, which a child wrote,
// and returns how many bytes they took. The rest is offered again with more
// behind it. At the end of the output it must take everything, or fail.
type Decoder func(data []byte, end bool, emit func(key, value []byte)) (int, error)

// EncodeLines writes a record as its key, the separator, its value and a line feed.
func EncodeLines(separator string) Encoder {
	if len(separator) == 1 {
		b := separator[0]
		return func(dst, key, value []byte) []byte {
			return append(append(append(append(dst, key...), b), value...), '\n')
		}
	}
	return func(dst, key, value []byte) []byte {
		return append(append(append(append(dst, key...), separator...), value...), '\n')
	}
}

// EncodeValues writes each value as a line, and leaves the keys out.
func EncodeValues(dst, _, value []byte) []byte { return append(append(dst, value...), '\n') }

// DecodeLines reads a record from each line, which ends at LF, CRLF, CR or the
// end of the output. The key is the line's first keyFields fields, and the value
// is what follows the next separator. If the line has no such separator, or
// keyFields is 0, the key is the whole line.
func DecodeLines(separator string, keyFields int) Decoder {
	sep := []byte(separator)
	return func(data []byte, end bool, emit func(key, value []byte)) (int, error) {
		lines := newLineScanner(data, end)
		for {
			line, ok := lines.next()
			if !ok {
				return lines.taken, nil
			}
			if at := indexNth(line, sep, keyFields); at >= 0 {
				emit(line[:at], line[at+len(sep):])
			} else {
				emit(line, nil)
			}
			if len(line) < shortLine && len(sep) == 1 && keyFields == 1 { // More like it are likely.
				lines.emitShort(sep[0], emit)
			}
		}
	}
}

func indexNth(line, separator []byte, n int) int {
	if n == 1 && len(separator) == 1 {
		return bytes.IndexByte(line, separator[0])
	}
	at := -1
	for from := 0; n > 0; n-- {
		length := bytes.Index(line[from:], separator)
		if length < 0 {
			return -1
		}
		at = from + length
		from = at + len(separator)
	}
	return at
}

// lineScanner remembers where the next CR and LF are, so that no byte is searched twice for either.
type lineScanner struct {
	data   []byte
	end    bool
	taken  int
	cr, lf int // len(data) if there is none
}

func newLineScanner(data []byte, end bool) lineScanner {
	return lineScanner{data: data, end: end, cr: -1, lf: -1}
}

func (s *lineScanner) next() (line []byte, ok bool) {
	if s.cr < s.taken {
		s.cr = s.find('\r')
	}
	if s.lf < s.taken {
		s.lf = s.find('\n')
	}
	stop := min(s.cr, s.lf)
	after := stop + 1
	if stop == s.cr {
		// What looks like a last line, or a lone CR, may still be continued.
		if s.taken == len(s.data) || after >= len(s.data) && !s.end {
			return nil, false
		}
		if after == s.lf {
			after++
		}
		after = min(after, len(s.data))
	}
	line, s.taken = s.data[s.taken:stop], after
	return line, true
}

func (s *lineScanner) find(b byte) int {
	if at := bytes.IndexByte(s.data[s.taken:], b); at >= 0 {
		return s.taken + at
	}
	return len(s.data)
}
