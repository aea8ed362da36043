// Package window is a growing read buffer for parsers that hand out slices of
// their input and report offsets in it.
package window

import (
	"errors"
	"io"
)

const (
	firstSize  = 4 << 10 // small, since a split may hold thousands of small files
	steadySize = 256 << 10
)

// A Window holds the bytes of a stream that are read but not yet consumed.
// Slices of it are valid until the next call of More or Need.
type Window struct {
	// Keep makes slices valid for ever, at the cost of a new buffer for each read.
	Keep bool

	src    io.Reader
	buf    []byte
	pos    int
	offset int64 // of buf[0]
	err    error
}

// Reset starts on src, whose first byte is at offset in its file.
func (w *Window) Reset(src io.Reader, offset int64) {
	*w = Window{Keep: w.Keep, src: src, buf: w.buf[:0], offset: offset}
}

// Bytes returns what is buffered.
func (w *Window) Bytes() []byte { return w.buf[w.pos:] }

// Offset returns the place of Bytes()[0] in the file.
func (w *Window) Offset() int64 { return w.offset + int64(w.pos) }

// Skip consumes n buffered bytes.
func (w *Window) Skip(n int) { w.pos += n }

// More buffers at least one more byte, or returns the stream's error or io.EOF.
// It fills the buffer, and grows one that is over half in use, so a parser that
// starts its record again after each call still takes linear time.
func (w *Window) More() error {
	if w.err != nil {
		return w.err
	}
	kept, buf := w.Bytes(), w.buf[:0]
	switch {
	case cap(buf) < steadySize && len(w.buf) == cap(buf):
		buf = make([]byte, 0, max(firstSize, 4*cap(buf)))
	case len(kept) > cap(buf)/2:
		buf = make([]byte, 0, cap(buf)+cap(buf)/2)
	case w.Keep:
		buf = make([]byte, 0, cap(buf))
	}
	buf = append(buf, kept...)
	for len(buf) < cap(buf) && w.err == nil {
		var n int
		n, w.err = w.src.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
	}
	w.offset, w.buf, w.pos = w.Offset(), buf, 0
	if len(buf) == len(kept) {
		return w.err
	}
	return nil
}

// Need returns the next n bytes without consuming them. Like io.ReadFull, it
// returns io.EOF if no byte is left, and io.ErrUnexpectedEOF if too few are.
func (w *Window) Need(n int) ([]byte, error) {
	for len(w.buf)-w.pos < n {
		if err := w.More(); err != nil {
			if errors.Is(err, io.EOF) && w.pos < len(w.buf) {
				err = io.ErrUnexpectedEOF
			}
			return nil, err
		}
	}
	return w.buf[w.pos : w.pos+n : w.pos+n], nil
}

// Take is Need followed by Skip.
func (w *Window) Take(n int) ([]byte, error) {
	b, err := w.Need(n)
	w.pos += len(b)
	return b, err
}
