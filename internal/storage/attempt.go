package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"sync"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// Manifest describes the finished files of an attempt. Only this package reads it.
type Manifest []byte

// Attempt holds the output files of one attempt of a task, which nobody sees
// before the job commits. It is safe for concurrent use.
type Attempt struct {
	out     Output
	id      string
	backend driver.Attempt

	mu       sync.Mutex
	files    map[string]*attemptFile
	prepared bool
}

// NewAttempt starts the files of a task's attempt, which runs for the master
// with this number. id is unique within the job, across masters too.
func (s *Store) NewAttempt(ctx context.Context, out Output, master int, id string) (*Attempt, error) {
	a := &Attempt{out: out, id: id, files: map[string]*attemptFile{}}
	err := s.onOutput(ctx, "write to", out, func(o driver.Output) (err error) {
		if err = checkID(id); err == nil {
			a.backend, err = o.NewAttempt(ctx, master, id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Dir is a directory for side files: whatever another program puts there is committed with the attempt.
func (a *Attempt) Dir() URL {
	return URL{Scheme: a.out.URL.Scheme, Host: a.out.URL.Host, Path: a.backend.Dir()}
}

// Create starts the file that will have this path relative to the output.
// ctx governs the writes too.
func (a *Attempt) Create(ctx context.Context, name string) (Writer, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	u := a.out.URL.Join(name)
	if a.files[name] != nil {
		return nil, failure("create", u, fs.ErrExist)
	}
	w, err := a.backend.Create(ctx, name)
	if err != nil {
		return nil, a.out.failure("create "+name+" in", err)
	}
	a.files[name] = &attemptFile{writer: w, url: u}
	return a.files[name], nil
}

func checkName(name string) error {
	if !filepath.IsLocal(name) || path.Clean(name) != name || name == "." || name == driver.SuccessFile {
		return fmt.Errorf("%q cannot name an output file: it must be a plain path inside the output, other than %s", name, driver.SuccessFile)
	}
	return nil
}

// Prepare closes the files that are still open, and describes them all once they
// are durable. It fails if any write has.
func (a *Attempt) Prepare(ctx context.Context) (Manifest, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, file := range a.files {
		if err := file.Close(); err != nil {
			return nil, err
		}
	}
	files, err := a.backend.Prepare(ctx)
	if err != nil {
		return nil, a.out.failure("finish writing to", err)
	}
	a.prepared = true
	return driver.TaskRecord{Attempt: a.id, Files: files}.Encode(), nil
}

// Abort removes the attempt's files early; [Store.Cleanup] would too. After
// Prepare it does nothing: a master may have recorded the manifest even if it seemed to refuse it.
func (a *Attempt) Abort(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.prepared {
		return nil
	}
	for _, file := range a.files {
		file.Discard()
	}
	return a.out.failure("discard an attempt's files for", a.backend.Abort(ctx))
}

// attemptFile remembers its first failure, so that a file with a hole in it is never committed.
type attemptFile struct {
	url URL

	mu     sync.Mutex
	writer driver.Writer // nil once closed
	err    error
}

func (f *attemptFile) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil && f.writer == nil {
		f.err = failure("write", f.url, fs.ErrClosed)
	}
	if f.err != nil {
		return 0, f.err
	}
	n, err := f.writer.Write(p)
	f.err = failure("write", f.url, err)
	return n, f.err
}

func (f *attemptFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.writer == nil:
	case f.err != nil:
		f.writer.Discard()
	default:
		f.err = failure("write", f.url, f.writer.Close())
	}
	f.writer = nil
	return f.err
}

func (f *attemptFile) Discard() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writer != nil {
		f.writer.Discard()
		f.writer, f.err = nil, failure("write", f.url, errors.New("the file was discarded"))
	}
}

// EmptyManifest describes an attempt that wrote nothing, for a commit that is only there for its payload.
func EmptyManifest(attempt string) Manifest { return driver.TaskRecord{Attempt: attempt}.Encode() }

// Empty reports whether the attempt wrote no file.
func (m Manifest) Empty() bool {
	record, err := driver.DecodeTaskRecord(m)
	return err == nil && len(record.Files) == 0
}
