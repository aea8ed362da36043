// Package lines cuts a range of a file into lines, so that ranges which tile
// the file yield each line exactly once.
//
// As on Hadoop, a line belongs to the range that holds the ending before it:
// the last byte of LF, CRLF or CR, or the first of a custom delimiter. The
// file's first line belongs to the range that starts at 0.
package lines

import (
	"bytes"
	"io"
	"math"
)

// NoEnd is the End of a range that reads to the end of its file.
const NoEnd = math.MaxInt64

// chunkSize keeps the bytes being scanned in the processor's cache.
const chunkSize = 128 << 10

// Options describe a range and its lines.
type Options struct {
	Start, End int64
	SizeHint   int64        // about how many bytes will be read
	Delimiter  []byte       // empty for LF, CRLF and CR
	Limit      int          // the longest line
	TooLong    func() error // makes the error for a longer one
	Keep       bool         // never overwrite a line that was returned
}

// Scanner reads the lines of a range.
type Scanner struct {
	opts  Options
	src   io.Reader
	err   error // of src, held back until buf is used up
	atEOF bool

	buf    []byte
	base   int64 // the file offset of buf[0]
	next   int   // where the next line starts in buf
	lf, cr int   // no earlier than the search's start, the first LF and CR, or len(buf); stale if less than next
	offset int64
	ending int64 // the offset that decides who owns the next line
}

// Reset starts on src, which is positioned at offset at: the start of the
// file's text for its first range, and otherwise where Seek left it.
func (s *Scanner) Reset(src io.Reader, at int64, opts Options) {
	*s = Scanner{opts: opts, src: src, base: at, offset: opts.Start, lf: -1, cr: -1, ending: -1}
}

// Offset returns where the last line starts in the file.
func (s *Scanner) Offset() int64 { return s.offset }

// Next returns the next line without its ending, or io.EOF.
func (s *Scanner) Next() ([]byte, error) {
	if s.ending < s.opts.Start && s.opts.Start > 0 {
		if err := s.skip(); err != nil {
			return nil, err
		}
	}
	if s.ending >= s.opts.End {
		return nil, io.EOF
	}
	if s.ending >= 0 { // The first line is at 0, even behind a byte-order mark.
		s.offset = s.base + int64(s.next)
	}
	for from := s.next; ; {
		end, after := s.find(from)
		if after < 0 && s.atEOF && s.next < len(s.buf) {
			end, after = len(s.buf), len(s.buf)
		}
		if end-s.next > s.opts.Limit {
			return nil, s.opts.TooLong()
		}
		if after >= 0 {
			line := s.buf[s.next:end:end]
			s.pass(end, after)
			return line, nil
		}
		if s.err != nil {
			return nil, s.err
		}
		searched := end - s.next
		s.fill()
		from = s.next + searched
	}
}

// skip passes the lines of earlier ranges, without holding them.
func (s *Scanner) skip() error {
	for s.ending < s.opts.Start {
		end, after := s.find(s.next)
		switch {
		case after >= 0:
			s.pass(end, after)
		case s.err != nil:
			return s.err
		case s.base+int64(end) >= s.opts.End:
			return io.EOF
		default:
			s.next = end
			s.fill()
		}
	}
	return nil
}

func (s *Scanner) pass(end, after int) {
	s.next, s.ending = after, s.base+int64(after-1)
	if len(s.opts.Delimiter) > 0 {
		s.ending = s.base + int64(end)
	}
}

// find returns the bounds of the first ending at or after from. If there is
// none yet, after is -1, and end is where to go on once there are more bytes.
func (s *Scanner) find(from int) (end, after int) {
	buf := s.buf
	if d := s.opts.Delimiter; len(d) > 0 {
		if i := bytes.Index(buf[from:], d); i >= 0 {
			return from + i, from + i + len(d)
		}
		return max(from, len(buf)-len(d)+1), -1
	}
	if s.cr < from {
		s.cr = index(buf, from, '\r')
	}
	if s.lf < from {
		s.lf = index(buf, from, '\n')
	}
	switch {
	case s.lf < s.cr:
		return s.lf, s.lf + 1
	case s.cr == len(buf), s.cr == len(buf)-1 && !s.atEOF: // An LF may follow the CR.
		return s.cr, -1
	case s.lf == s.cr+1 && s.lf < len(buf):
		return s.cr, s.cr + 2
	}
	return s.cr, s.cr + 1
}

func index(buf []byte, from int, c byte) int {
	if i := bytes.IndexByte(buf[from:], c); i >= 0 {
		return from + i
	}
	return len(buf)
}

// fill reads more bytes, and keeps those from next on.
func (s *Scanner) fill() {
	if len(s.buf) == cap(s.buf) {
		tail, size := s.buf[s.next:], chunkSize
		if s.buf == nil {
			size = int(min(s.opts.SizeHint+512, chunkSize))
		}
		if len(tail) > size/2 {
			size = min(2*len(tail), s.opts.Limit+len(s.opts.Delimiter)) + chunkSize
		}
		if s.opts.Keep || size > cap(s.buf) {
			s.buf = make([]byte, 0, size)
		}
		s.buf = append(s.buf[:0], tail...)
		s.base, s.next = s.base+int64(s.next), 0
	}
	held := len(s.buf)
	n, err := io.ReadAtLeast(s.src, s.buf[held:cap(s.buf)], 1)
	s.buf, s.err, s.atEOF = s.buf[:held+n], err, err == io.EOF
	s.lf, s.cr = -1, -1
}

// Seek positions src for a range that starts at start, in a file whose text starts at first.
//
// A delimiter that can overlap itself, such as a blank line, is found at
// different places depending on where the search begins. Seek backs up to an
// offset that no occurrence straddles, from which all searches agree.
func Seek(src io.ReadSeeker, start, first int64, delimiter []byte) (int64, error) {
	at, reach := max(start, first), int64(len(delimiter)-1)
	for straddled := overlapsItself(delimiter); straddled && at > first; {
		from := max(at-reach-4096, first)
		if _, err := src.Seek(from, io.SeekStart); err != nil {
			return 0, err
		}
		window, err := io.ReadAll(io.LimitReader(src, at+reach-from))
		if err != nil {
			return 0, err
		}
		for straddled && at > first && (at-reach >= from || from == first) {
			low, high := max(at-reach-from, 0), min(at+reach-from, int64(len(window)))
			if straddled = low < high && bytes.Contains(window[low:high], delimiter); straddled {
				at--
			}
		}
	}
	return src.Seek(at, io.SeekStart)
}

func overlapsItself(delimiter []byte) bool {
	for n := 1; n < len(delimiter); n++ {
		if bytes.HasPrefix(delimiter, delimiter[n:]) {
			return true
		}
	}
	return false
}
