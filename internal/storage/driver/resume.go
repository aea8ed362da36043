package driver

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"
)

// maxResumes bounds how often in a row a stream may break without yielding a byte.
const maxResumes = 5

// Resuming makes a ReaderAt of remote streams. It keeps one open while reads
// follow each other, and carries on with a new one where it breaks. open returns
// the file from an offset on, and does its own retrying.
func Resuming(ctx context.Context, open func(offset int64) (io.ReadCloser, error)) ReaderAt {
	return &resumingReader{ctx: ctx, open: open}
}

type resumingReader struct {
	ctx  context.Context
	open func(offset int64) (io.ReadCloser, error)

	mu     sync.Mutex
	stream io.ReadCloser
	offset int64 // of the stream
	closed bool
}

// ReadAt must not be asked for bytes beyond the file's end.
func (r *resumingReader) ReadAt(p []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return 0, fs.ErrClosed
	}
	if offset != r.offset {
		r.drop()
		r.offset = offset
	}
	for failures := 0; n < len(p); {
		if r.stream == nil {
			if r.stream, err = r.open(r.offset); err != nil {
				r.stream = nil
				return n, err
			}
		}
		got, err := r.stream.Read(p[n:])
		n, r.offset = n+got, r.offset+int64(got)
		if got > 0 {
			failures = 0
		}
		if err == nil || n == len(p) {
			continue
		}
		r.drop()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if failures == maxResumes {
			return n, err
		}
		if err := Pause(r.ctx, failures); err != nil {
			return n, err
		}
		failures++
	}
	return n, nil
}

func (r *resumingReader) drop() {
	if r.stream != nil {
		_ = r.stream.Close() // nothing more is wanted from it
		r.stream = nil
	}
}

func (r *resumingReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop()
	r.closed = true
	return nil
}

// Pause waits before a retry: 10 ms at first, then twice as long after each further failure, up to 1.28 s.
func Pause(ctx context.Context, failures int) error {
	select {
	case <-time.After(10 * time.Millisecond << min(failures, 7)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
