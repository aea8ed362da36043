package format

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
)

var linesPerMap = conf.IntIn("mapreduce.input.lineinputformat.linespermap", 1, 1, math.MaxInt32,
	"Lines for each map of N-line input.")

// NLines gives each map n lines of one file; if n is 0, the configuration says how
// many. lines is mrapp.Lines, or a format built on it such as KeyValueLines.
//
// It suits input in which a line stands for much work, since the client reads it all.
func NLines[R any](lines mrapp.FileFormat[R], n int) mrapp.InputFormat[R] { return nLines[R]{lines, n} }

type nLines[R any] struct {
	lines mrapp.FileFormat[R]
	n     int
}

// A split's Data has the offsets of its first line and of the next split's. Its
// range holds those lines and a few before them, since a range cannot always be
// cut between two lines: in a compressed file, or after an empty first line.
const (
	lineBounds = "lines %d to %d"
	leadIn     = 1024 // the longest record delimiter
)

func (f nLines[R]) Splits(p *mrapp.Plan, paths []string) ([]mrapp.Split, error) {
	n := cmp.Or(f.n, linesPerMap.Get(p.Config()))
	if n < 0 {
		return nil, fmt.Errorf("a map cannot have %d lines", n)
	}
	files, err := p.List(paths...)
	if err != nil {
		return nil, err
	}
	var splits []mrapp.Split
	for _, file := range files {
		starts, err := everyNthLine(p.Task(), file, n, mrapp.MaxMaps-len(splits))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		stream, err := isStream(p.Task(), file)
		if err != nil {
			return nil, err
		}
		for i, first := range starts {
			end, r := int64(math.MaxInt64), file.Whole()
			if i+1 < len(starts) {
				end = starts[i+1]
			}
			if !stream {
				r.Start = max(first-leadIn, 0)
				r.Length = min(end, file.Size) - r.Start
			}
			splits = append(splits, mrapp.Split{Files: []mrapp.FileRange{r}, Data: fmt.Appendf(nil, lineBounds, first, end)})
		}
	}
	return splits, p.Locate(splits)
}

func everyNthLine(t *mrapp.Task, file mrapp.File, n, most int) (offsets []int64, err error) {
	lines, err := mrapp.BorrowedLines.Read(t, file.Whole())
	if err != nil {
		return nil, err
	}
	defer lines.Close()
	for i := 0; len(offsets) <= most; i++ {
		if _, err := lines.Next(); ended(err) {
			return offsets, nil
		} else if err != nil {
			return nil, fmt.Errorf("at offset %d: %w", lines.Offset(), err)
		}
		if i%n == 0 {
			offsets = append(offsets, lines.Offset())
		}
	}
	return nil, fmt.Errorf("the input makes more than %d maps, which is the limit: give each more than %d lines", mrapp.MaxMaps, n)
}

func (f nLines[R]) Open(t *mrapp.Task, split mrapp.Split) (mrapp.RecordReader[R], error) {
	var first, end int64
	if _, err := fmt.Sscanf(string(split.Data), lineBounds, &first, &end); err != nil {
		return nil, fmt.Errorf("the split was not made by NLines: %w", err)
	}
	lines, err := f.lines.Open(t, split)
	if err != nil {
		return nil, err
	}
	return reader[R]{lines, func() (R, error) {
		for {
			line, err := lines.Next()
			if err == nil && lines.Offset() >= end {
				err = io.EOF
			}
			if err != nil || lines.Offset() >= first {
				return line, err
			}
		}
	}}, nil
}
