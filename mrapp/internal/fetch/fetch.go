// Package fetch brings a reducer its partition of every map's output.
//
// One goroutine keeps the books, and starts one request at a time to each of
// a few nodes. A failed fetch is reported and retried until the master replaces
// the output: it never fails the reducer.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
)

const (
	maxBatch   = 512
	firstPause = 50 * time.Millisecond
	lastPause  = 2 * time.Second
)

// Fetcher runs the shuffle of one reducer.
type Fetcher struct {
	task  *engine.Task
	link  engine.Link
	store *Store

	outputs []output
	nodes   map[string]*node
	order   []*node // the nodes take turns
	active  int
	fetched atomic.Int64
	left    int
	results chan *request
	workers sync.WaitGroup
}

// output is what is known of one map.
type output struct {
	event    engine.MapEvent
	known    bool // event is a live output
	queued   bool // event is in its node's queue
	request  *request
	done     bool
	checksum uint32 // of the output that was fetched
	failures int
	retryAt  time.Time
}

type node struct {
	name   string
	queue  []engine.MapEvent // may hold events that were replaced since
	busy   bool
	stalls int
}

// New returns a fetcher that fills store.
func New(task *engine.Task, link engine.Link, store *Store) *Fetcher {
	return &Fetcher{
		task: task, link: link, store: store,
		outputs: make([]output, task.Maps), left: task.Maps, nodes: map[string]*node{}, results: make(chan *request),
	}
}

// Fraction returns the share of the maps that have been fetched. Any goroutine may call it.
func (f *Fetcher) Fraction() float64 { return float64(f.fetched.Load()) / float64(max(f.task.Maps, 1)) }

// Run returns once the store has every map's segment, and no request is running.
func (f *Fetcher) Run() error {
	ctx, cancel := context.WithCancelCause(f.task.Context())
	defer f.workers.Wait()
	defer cancel(nil)
	events := make(chan []engine.MapEvent)
	if f.left > 0 {
		f.workers.Go(func() { cancel(f.listen(ctx, events)) })
	}
	for f.left > 0 {
		var err error
		select {
		case batch := <-events:
			for _, event := range batch {
				err = errors.Join(err, f.learn(event))
			}
		case r := <-f.results:
			err = f.settle(r)
		case <-f.dispatch(ctx):
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Fetcher) listen(ctx context.Context, events chan<- []engine.MapEvent) error {
	for {
		batch, err := f.link.MapEvents(ctx)
		if err != nil {
			return fmt.Errorf("ask the master for map outputs: %w", err)
		}
		select {
		case events <- batch:
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *Fetcher) learn(event engine.MapEvent) error {
	if event.Map < 0 || event.Map >= len(f.outputs) {
		return fmt.Errorf("the master named map %d of %d", event.Map, len(f.outputs))
	}
	o := &f.outputs[event.Map]
	if o.known && (event == o.event || event.Obsolete && event.Attempt != o.event.Attempt) {
		return nil
	}
	o.event, o.known, o.queued, o.failures, o.retryAt = event, !event.Obsolete, false, 0, time.Time{}
	if o.request != nil {
		o.request.cancel(errReplaced)
	}
	return f.review(o)
}

// review does what an output's state calls for.
func (f *Fetcher) review(o *output) error {
	switch {
	case !o.known || o.request != nil || o.queued:
	case o.done && o.checksum != o.event.Checksum:
		return fmt.Errorf("map %d: %w", o.event.Map, engine.ErrStaleInput)
	case o.done:
	case o.event.Empty:
		f.store.receiving.RLock()
		f.store.held[o.event.Map] = true
		f.store.receiving.RUnlock()
		f.fetched.Add(1)
		f.finish(o, o.event)
	default:
		n := f.nodes[o.event.Node]
		if n == nil {
			n = &node{name: o.event.Node}
			f.nodes[n.name], f.order = n, append(f.order, n)
		}
		n.queue, o.queued = append(n.queue, o.event), true
	}
	return nil
}

func (f *Fetcher) finish(o *output, fetched engine.MapEvent) {
	o.done, o.checksum = true, fetched.Checksum
	f.left--
	f.task.Count(engine.ShuffledMaps, 1)
}

// dispatch starts what requests it can, and returns a channel that fires when a pause ends.
func (f *Fetcher) dispatch(ctx context.Context) <-chan time.Time {
	now, parallel := time.Now(), engine.ParallelFetches.Get(f.task.Config)
	var wake time.Time
	for i := 0; i < len(f.order) && f.active < parallel; i++ {
		n := f.order[(i+f.task.Index+f.left)%len(f.order)] // Reducers start at different nodes.
		if n.busy {
			continue
		}
		r := &request{node: n}
		n.queue = slices.DeleteFunc(n.queue, func(event engine.MapEvent) bool {
			o := &f.outputs[event.Map]
			switch {
			case !o.queued || o.event != event:
				return true
			case o.retryAt.After(now):
				if wake.IsZero() || o.retryAt.Before(wake) {
					wake = o.retryAt
				}
				return false
			case len(r.events) == maxBatch:
				return false
			}
			o.queued, o.request, r.events = false, r, append(r.events, event)
			return true
		})
		if len(r.events) > 0 {
			f.start(ctx, r)
		}
	}
	if wake.IsZero() {
		return nil
	}
	return time.After(wake.Sub(now))
}

func (f *Fetcher) start(ctx context.Context, r *request) {
	r.node.busy = true
	f.active++
	// A node that is merely slow gets more time with each stall.
	r.patience = engine.FetchStall.Get(f.task.Config) << min(r.node.stalls, 4)
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	f.workers.Go(func() {
		r.err = f.perform(r)
		r.cancel(nil)
		select {
		case f.results <- r:
		case <-ctx.Done():
		}
	})
}

// settle books a request that has ended.
func (f *Fetcher) settle(r *request) error {
	r.node.busy = false
	f.active--
	if _, local := errors.AsType[localError](r.err); local || errors.Is(r.err, runfile.ErrScratch) {
		return r.err
	}
	if errors.Is(r.err, errStalled) {
		r.node.stalls++
	}
	// A damaged or missing file says nothing about the node's others.
	oneFile := errors.Is(r.err, segfile.ErrMissing) || errors.Is(r.err, segfile.ErrCorrupt) || errors.Is(r.err, runfile.ErrCorrupt)
	for i, event := range r.events {
		o := &f.outputs[event.Map]
		o.request = nil
		switch {
		case i < r.received:
			f.finish(o, event)
		case o.event == event && !errors.Is(r.err, errReplaced) && (i == r.received || !oneFile):
			o.retryAt = time.Now().Add(min(firstPause<<min(o.failures, 8), lastPause))
			o.failures++
			f.task.Count(engine.FailedShuffle, 1)
			f.link.FetchFailed(event, r.err)
		}
		if err := f.review(o); err != nil {
			return err
		}
	}
	return nil
}
