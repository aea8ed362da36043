package main

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
)

var (
	taskSize   = api.Resources{MilliCPU: 1000, MemoryMiB: 1024}
	masterSize = api.Resources{MilliCPU: 10, MemoryMiB: 16}
)

// load is the simulated nodes and masters of one cluster. The first failure of any of them ends its context.
type load struct {
	*settings
	ctx     context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
	client  *client.Client

	nodeCount int
	nodes     map[string]*node

	running  chan running // oldest first
	arrived  chan struct{}
	granted  atomic.Int64
	ended    int64
	welcomed atomic.Int64

	mu      sync.Mutex
	masters []*master
	waits   []time.Duration
}

type running struct {
	container string
	node      *node
}

func newLoad(ctx context.Context, s *settings, c *client.Client, nodes int) *load {
	l := &load{
		settings: s, client: c, nodeCount: nodes, nodes: map[string]*node{},
		running: make(chan running, nodes*s.slots), arrived: make(chan struct{}, 1),
	}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	return l
}

func (l *load) close() {
	l.fail(nil)
	l.workers.Wait()
}

func (l *load) spawn(work func() error) {
	l.workers.Go(func() {
		if err := work(); err != nil {
			l.fail(err)
		}
	})
}

// notify tells await to look again.
func (l *load) notify() {
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

func (l *load) await(what string, done func() bool) error {
	timeout := time.After(patience)
	for !done() {
		select {
		case <-l.arrived:
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		case <-timeout:
			return fmt.Errorf("waited %s for %s", patience, what)
		}
	}
	return context.Cause(l.ctx)
}

func (l *load) room() int64 { return int64(cap(l.running)) - (l.granted.Load() - l.ended) }

// start returns when the cluster is full.
func (l *load) start() error {
	queues := make([]*pb.QueueConfig, l.queues)
	for i := range queues {
		queues[i] = &pb.QueueConfig{Path: fmt.Sprintf("group%d.team%d", i%5, i), Weight: float64(1 + i%3)}
	}
	if _, err := l.client.Admin().ApplyQueues(l.ctx, &pb.ApplyQueuesRequest{Queues: queues}); err != nil {
		return err
	}
	if err := l.startNodes(); err != nil {
		return err
	}
	err := l.inParallel(l.apps, func(ctx context.Context, i int) error {
		_, _, err := l.client.Submit(ctx, &pb.ApplicationSpec{
			Name: fmt.Sprint("load", i), Queue: queues[i%len(queues)].GetPath(), Master: &pb.LaunchSpec{Command: []string{"simulated"}},
			MasterResources: masterSize.Proto(), LargestContainer: taskSize.Proto(),
		})
		return err
	})
	if err != nil {
		return err
	}
	err = l.await("the masters", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.masters) == l.apps
	})
	if err != nil {
		return err
	}
	if err := l.inParallel(l.apps, func(_ context.Context, i int) error { return l.masters[i].setTotal(math.MaxInt32) }); err != nil {
		return err
	}
	return l.await("the cluster to fill", func() bool { return l.room() == 0 })
}

// end has the nodes report that the oldest containers have ended.
func (l *load) end(count int64) error {
	for range min(count, int64(len(l.running))) {
		c := <-l.running
		l.ended++
		if err := c.node.send(&pb.NodeMessage{Exits: []*pb.Exit{{Container: c.container, Reason: pb.ExitReason_EXIT_REASON_EXITED}}}); err != nil {
			return err
		}
	}
	return nil
}

// churn ends containers as fast as their room is granted again.
func (l *load) churn(duration time.Duration) error {
	inFlight := int64(min(l.inFlight, max(cap(l.running)/10, 1)))
	for deadline := time.Now().Add(duration); time.Now().Before(deadline); {
		if err := l.end(inFlight - l.room()); err != nil {
			return err
		}
		if err := l.await("a grant", func() bool { return l.room() < inFlight }); err != nil {
			return err
		}
	}
	return nil
}

// timeAsks has the masters ask in turn, at a fixed rate. Each wait counts from when its ask was due, however late it was sent.
func (l *load) timeAsks(rate float64) ([]time.Duration, error) {
	if err := l.await("the cluster to fill", func() bool { return l.room() == 0 }); err != nil {
		return nil, err
	}
	if err := l.inParallel(l.apps, func(_ context.Context, i int) error { return l.masters[i].wantNoMore() }); err != nil {
		return nil, err
	}
	if err := l.end(int64(cap(l.running) / 10)); err != nil {
		return nil, err
	}
	if err := l.await("the exits", func() bool { return l.exitsSeen() == l.ended }); err != nil {
		return nil, err
	}
	interval := time.Duration(float64(l.wave) / rate * float64(time.Second))
	waves, start := max(int(l.duration/interval), 1), time.Now()
	for i := 0; i < waves && l.ctx.Err() == nil; i++ {
		due := start.Add(time.Duration(i) * interval)
		time.Sleep(time.Until(due))
		l.masters[i%l.apps].askWave(due)
		if err := l.end(int64(l.wave)); err != nil {
			return nil, err
		}
	}
	err := l.await("the last grants", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.waits) == waves*l.wave
	})
	return l.waits, err
}

func (l *load) exitsSeen() (count int64) {
	for _, m := range l.masters {
		count += m.exits.Load()
	}
	return count
}
