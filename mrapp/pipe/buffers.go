package pipe

import (
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
)

// outputBuffer holds a child's output until it makes whole records.
type outputBuffer struct {
	decode Decoder
	emit   func(key, value []byte)
	limit  int

	data    []byte
	retryAt int // so that a long record is not scanned again after every read
}

func (b *outputBuffer) room() []byte {
	if cap(b.data)-len(b.data) < chunkBytes/2 {
		b.data = slices.Grow(b.data, chunkBytes)
	}
	return b.data[len(b.data):cap(b.data)]
}

// grew takes the n bytes that were read into room.
func (b *outputBuffer) grew(n int, end bool) error {
	b.data = b.data[:len(b.data)+n]
	if len(b.data) < b.retryAt && !end {
		return nil
	}
	taken, err := b.decode(b.data, end, b.emit)
	if err != nil {
		return fmt.Errorf("its output is malformed: %w", err)
	}
	if taken > 0 {
		b.data = b.data[:copy(b.data, b.data[taken:])]
	}
	if len(b.data) > b.limit {
		return fmt.Errorf("it wrote a record of more than %s; end its records, or give the task more memory", humanize.IBytes(uint64(b.limit)))
	}
	b.retryAt = min(len(b.data)+len(b.data)/2, b.limit+1)
	return nil
}

const maxStderrLine = 64 << 10 // a longer line goes to the log in pieces

// diagnostics passes a child's standard error to the task's log, less the intercepted lines.
type diagnostics struct {
	log       io.Writer
	intercept func(line []byte) bool

	data []byte
}

func (d *diagnostics) room() []byte {
	if d.data == nil {
		d.data = make([]byte, 0, maxStderrLine)
	}
	return d.data[len(d.data):cap(d.data)]
}

func (d *diagnostics) grew(n int, end bool) {
	d.data = d.data[:len(d.data)+n]
	lines := newLineScanner(d.data, end)
	kept, start := 0, 0
	for line, ok := lines.next(); ok; line, ok = lines.next() {
		if d.intercept == nil || !d.intercept(line) {
			kept += copy(d.data[kept:], d.data[start:lines.taken])
		}
		start = lines.taken
	}
	if start == 0 && len(d.data) == maxStderrLine {
		kept, start = len(d.data), len(d.data)
	}
	if kept > 0 {
		_, _ = d.log.Write(d.data[:kept]) // a full log must not fail the task
	}
	d.data = slices.Delete(d.data, 0, start)
}
