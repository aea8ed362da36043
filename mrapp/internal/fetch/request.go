package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

var (
	errStalled  = errors.New("the node sent nothing")
	errReplaced = errors.New("the master replaced an output")
)

// request is one call to one node.
type request struct {
	node     *node
	events   []engine.MapEvent
	patience time.Duration
	ctx      context.Context
	cancel   context.CancelCauseFunc

	received int // the first events, whose segments are in the store
	err      error
}

func (f *Fetcher) perform(r *request) error {
	files := make([]string, len(r.events))
	for i, event := range r.events {
		files[i] = event.File
	}
	// The watchdog runs only while the node is awaited, and not while the store works.
	watchdog := time.AfterFunc(r.patience, func() {
		if r.patience > 0 {
			r.cancel(fmt.Errorf("%w for %s", errStalled, r.patience))
		}
	})
	defer watchdog.Stop()
	var failure error
	err := f.link.Fetch(r.ctx, r.node.name, files, f.task.Index, func(i int, size int64, segment io.Reader) error {
		watchdog.Stop()
		defer watchdog.Reset(r.patience)
		failure = f.store.put(r.events[i].Map, size, watchedReader{segment, watchdog, r.patience})
		if failure == nil {
			r.received = i + 1
			f.fetched.Add(1)
			f.task.Count(engine.ReduceShuffleBytes, size)
		}
		return failure
	})
	_, local := errors.AsType[localError](failure)
	switch {
	case local:
		return failure
	case r.received == len(files):
		return nil
	case r.ctx.Err() != nil:
		return context.Cause(r.ctx)
	case err == nil:
		return io.ErrUnexpectedEOF
	}
	return err
}

type watchedReader struct {
	src      io.Reader
	watchdog *time.Timer
	patience time.Duration
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.watchdog.Reset(w.patience)
	defer w.watchdog.Stop()
	return w.src.Read(p)
}
