package worker

import (
	"context"
	"io"
	"sync"

	"github.com/bobbin/bobbin/internal/storage"
)

// output is an attempt's share of the job's output. It reaches storage only when it is first used, which
// for most maps is never. It counts the time that storage takes to make a file durable as progress.
type output struct {
	reporter *reporter
	begin    func() (*storage.Attempt, error)

	mu    sync.Mutex
	files *storage.Attempt // nil until it is used
}

func (o *output) open() (_ *storage.Attempt, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.files == nil {
		o.files, err = o.begin()
	}
	return o.files, err
}

func (o *output) opened() *storage.Attempt {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.files
}

func (o *output) dir() (string, error) {
	files, err := o.open()
	if err != nil {
		return "", err
	}
	return files.Dir().String(), nil
}

// Create implements engine.Output.
func (o *output) Create(ctx context.Context, name string) (io.WriteCloser, error) {
	files, err := o.open()
	if err != nil {
		return nil, err
	}
	file, err := files.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return outputFile{file, o.reporter}, nil
}

// prepare returns nil for an output that was never used.
func (o *output) prepare(ctx context.Context) (storage.Manifest, error) {
	if files := o.opened(); files != nil {
		return files.Prepare(ctx)
	}
	return nil, nil
}

func (o *output) abort(ctx context.Context) {
	if files := o.opened(); files != nil {
		_ = files.Abort(ctx) // The job's end removes what this leaves.
	}
}

type outputFile struct {
	storage.Writer
	reporter *reporter
}

func (f outputFile) Write(p []byte) (n int, err error) {
	err = f.reporter.whileBusy(func() error { n, err = f.Writer.Write(p); return err })
	return n, err
}

func (f outputFile) Close() error { return f.reporter.whileBusy(f.Writer.Close) }
