package csvscan

import (
	"bytes"
	"errors"
	"io"
)

const (
	sampleSize    = 64 << 10
	sampleRecords = 20
)

// ErrAmbiguous is returned for a file whose separator must be given.
var ErrAmbiguous = errors.New("fields could be parted by commas, or by semicolons with decimal commas: name the separator")

// chooseComma picks the separator that cuts the longest run of the first
// records into the same number of fields, two or more. The comma wins ties.
func (s *Scanner) chooseComma() (byte, error) {
	sample, err := s.in.Need(sampleSize)
	whole := errors.Is(err, io.ErrUnexpectedEOF)
	if whole {
		sample = s.in.Bytes()
	} else if err != nil {
		return 0, err
	}
	best, bestRun := byte(','), 0
	for _, comma := range []byte(",;\t|") {
		s.setComma(comma)
		run, length := s.agreeingRecords(sample, whole)
		switch {
		case run > bestRun:
			best, bestRun = comma, run
		case run == bestRun && run > 0 && best == ',' && comma == ';' && onlyDecimalCommas(sample[:length]):
			return 0, ErrAmbiguous
		}
	}
	return best, nil
}

// agreeingRecords returns how many records at the start of sample have as many
// fields as the first, and how many bytes they take.
func (p *parser) agreeingRecords(sample []byte, whole bool) (run, length int) {
	for width := 0; run < sampleRecords && length < len(sample); run++ {
		n, err := p.parse(sample[length:], whole)
		if run == 0 {
			width = len(p.spans)
		}
		if run == 0 && errors.Is(err, errNeedMore) && width > 1 {
			return 1, len(sample) // a very wide first record
		}
		if err != nil || width < 2 || len(p.spans) != width {
			break
		}
		length = len(sample) - len(bytes.TrimLeft(sample[length+n:], "\r\n"))
	}
	return run, length
}

func onlyDecimalCommas(b []byte) bool {
	digit := func(i int) bool { return 0 <= i && i < len(b) && '0' <= b[i] && b[i] <= '9' }
	for i, c := range b {
		if c == ',' && (!digit(i-1) || !digit(i+1)) {
			return false
		}
	}
	return true
}
