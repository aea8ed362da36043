package runfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

// Scratch is one file that holds all of a task's spilled runs, so that their number costs
// no descriptors. It is made on first use and unlinked at once, so a crash leaves nothing.
type Scratch struct {
	file func() (*os.File, error)
	made atomic.Pointer[os.File]
	end  atomic.Int64
}

// NewScratch returns a scratch file in dir.
func NewScratch(dir string) *Scratch {
	s := new(Scratch)
	s.file = sync.OnceValues(func() (*os.File, error) {
		f, err := os.CreateTemp(dir, ".spill-")
		if err != nil {
			return nil, err
		}
		s.made.Store(f)
		return f, os.Remove(f.Name())
	})
	return s
}

// Size returns where the next write goes.
func (s *Scratch) Size() int64 { return s.end.Load() }

// Write appends. A run that is written in pieces needs the file to itself.
func (s *Scratch) Write(p []byte) (int, error) {
	return scratchWriter{s, new(s.reserve(int64(len(p))))}.Write(p)
}

func (s *Scratch) reserve(n int64) (offset int64) { return s.end.Add(n) - n }

// Since returns the run that was written from offset on.
func (s *Scratch) Since(offset int64) (Run, error) {
	return InFile(s.made.Load(), offset, s.Size()-offset)
}

// Store copies in a run of size bytes, through buf. Calls may overlap.
func (s *Scratch) Store(src io.Reader, size int64, buf []byte) (Run, error) {
	offset := s.reserve(size)
	w := scratchWriter{s, new(offset)}
	for left := size; left > 0; left -= int64(len(buf)) {
		buf = buf[:min(left, int64(len(buf)))]
		if _, err := io.ReadFull(src, buf); err != nil {
			return Run{}, err
		}
		if _, err := w.Write(buf); err != nil {
			return Run{}, err
		}
	}
	return InFile(s.made.Load(), offset, size)
}

// ErrScratch marks a failure to write the local disk.
var ErrScratch = errors.New("spill to the local disk")

type scratchWriter struct {
	scratch *Scratch
	offset  *int64
}

func (w scratchWriter) Write(p []byte) (n int, err error) {
	f, err := w.scratch.file()
	if err == nil {
		n, err = f.WriteAt(p, *w.offset)
		*w.offset += int64(n)
	}
	if err != nil {
		return n, fmt.Errorf("%w: %w", ErrScratch, err)
	}
	return n, nil
}

// Close frees the file's space.
func (s *Scratch) Close() error {
	if f := s.made.Swap(nil); f != nil {
		return f.Close()
	}
	return nil
}
