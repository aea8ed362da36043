package csvscan

import (
	"bytes"
	"errors"
	"io"
)

// In a well-formed file every quote opens or closes a quoted stretch in turn; a
// doubled quote closes one and opens the next. So one known quote tells, by
// parity, whether any earlier line break is inside a field. A quote is known if
// an ordinary byte touches it: after such a byte it closes, and before one it
// opens. The end of the file is outside quotes, too.

// firstRecordFrom returns where the first record at or after offset starts, or
// the file's size. It moves the scanner's window.
func (s *Scanner) firstRecordFrom(offset int64) (int64, error) {
	if offset <= s.top {
		return s.top, nil
	}
	err := s.syncFrom(offset)
	if err == nil {
		err = skipBreaks(&s.in)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return s.in.Offset(), err
}

// syncFrom moves to the first line break outside quotes, from offset-1 on.
func (s *Scanner) syncFrom(offset int64) error {
	if err := s.seek(offset - 1); err != nil {
		return err
	}
	if err := skipToBreak(&s.in); err != nil {
		return err
	}
	lineBreak := s.in.Offset()
	inside, known, err := s.lookAhead()
	if err == nil && !known {
		inside, err = s.countQuotesBefore(lineBreak)
	}
	if err == nil {
		err = s.seek(lineBreak)
	}
	for err == nil {
		for _, c := range s.in.Bytes() {
			if isBreak(c) && !inside {
				return nil
			}
			inside = inside != (c == '"')
			s.in.Skip(1)
		}
		err = s.in.More()
	}
	return err
}

// lookAhead deduces whether the line break that the window starts with is
// inside quotes. It reads little more than maxQuoted bytes.
func (s *Scanner) lookAhead() (inside, known bool, err error) {
	var (
		odd       bool // an odd number of quotes has been passed
		couldEnd  bool // a field open at the line break would have ended by now
		horizon   = s.in.Offset() + int64(s.maxQuoted) + 1
		fileEnded bool
	)
	for s.in.Offset() <= horizon {
		b := s.in.Bytes() // b[0] has been looked at
		i := 1 + bytes.IndexByte(b[1:], '"')
		switch {
		case i > 0 && !s.special[b[i-1]]:
			return !odd, true, nil
		case i > 0 && i+1 < len(b):
			if !s.special[b[i+1]] {
				return odd, true, nil
			}
			couldEnd = couldEnd || !odd && b[i+1] != '"'
			odd = !odd
			s.in.Skip(i)
			continue
		case fileEnded:
			return odd != (i > 0), true, nil
		case i > 0:
			s.in.Skip(i - 1)
		default:
			s.in.Skip(len(b) - 1)
		}
		if err := s.in.More(); errors.Is(err, io.EOF) {
			fileEnded = true
		} else if err != nil {
			return false, false, err
		}
	}
	return false, !couldEnd, nil
}

// countQuotesBefore is the slow way, for a long stretch in which no quote is known.
func (s *Scanner) countQuotesBefore(offset int64) (odd bool, err error) {
	for err = s.seek(s.top); err == nil && s.in.Offset() < offset; {
		err = s.in.More()
		b := s.in.Bytes()
		b = b[:min(int64(len(b)), offset-s.in.Offset())]
		odd = odd != (bytes.Count(b, []byte{'"'})%2 == 1)
		s.in.Skip(len(b))
	}
	return odd, err
}
