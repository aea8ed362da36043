package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// The log is bounded in bytes as well as entries. The library counts only entries.
const (
	snapshotBytes   = 32 << 20
	snapshotEntries = 8192
	trailingBytes   = 16 << 20
	trailingEntries = 2048
)

var errIgnored = errors.New("the entry was planned in an earlier term, and was ignored")

// fsm adapts a Machine to the library.
type fsm struct {
	machine Machine
	metrics *metrics

	bytes, entries atomic.Uint64 // since the last snapshot
	// percent of the bounds makes the next snapshot due. It varies, or every member would pause for its own at the same moment.
	percent atomic.Uint64
	due     chan struct{}

	once   sync.Once
	failed chan struct{}
	err    error
}

func newFSM(machine Machine, metrics *metrics) *fsm {
	f := &fsm{machine: machine, metrics: metrics, due: make(chan struct{}, 1), failed: make(chan struct{})}
	f.stagger()
	return f
}

func (f *fsm) stagger() { f.percent.Store(75 + rand.Uint64N(26)) }

func (f *fsm) isDue(bytes, entries uint64) bool {
	percent := f.percent.Load()
	return 100*bytes >= percent*snapshotBytes || 100*entries >= percent*snapshotEntries
}

func (f *fsm) fail(err error) error {
	f.once.Do(func() {
		f.err = err
		close(f.failed)
	})
	return err
}

func (f *fsm) failure() error {
	select {
	case <-f.failed:
		return f.err
	default:
		return nil
	}
}

func (f *fsm) Apply(entry *raft.Log) any {
	if err := f.failure(); err != nil {
		return err
	}
	f.metrics.appliedBytes.Add(float64(len(entry.Data)))
	if f.isDue(f.bytes.Add(uint64(len(entry.Data))), f.entries.Add(1)) {
		signal(f.due)
	}
	applied, err := f.machine.Apply(entry.Term, entry.Data)
	switch {
	case err != nil:
		return f.fail(fmt.Errorf("apply entry %d: %w", entry.Index, err))
	case !applied:
		return errIgnored
	}
	return nil
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if err := f.failure(); err != nil {
		return nil, err
	}
	return snapshot(f.machine.Snapshot()), nil
}

func (f *fsm) Restore(from io.ReadCloser) error {
	defer from.Close()
	data, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	if err := f.machine.Restore(data); err != nil {
		return f.fail(fmt.Errorf("restore a snapshot: %w", err))
	}
	f.metrics.restores.Inc()
	return nil
}

type snapshot func() []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s()); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

// compact takes a snapshot, and cuts the log, whenever one is due.
func (r *Replica) compact(ctx context.Context) {
	for {
		select {
		case <-r.fsm.due:
		case <-ctx.Done():
			return
		}
		bytes, entries := r.fsm.bytes.Load(), r.fsm.entries.Load()
		if !r.fsm.isDue(bytes, entries) {
			continue
		}
		keep := min(max(trailingBytes*entries/max(bytes, 1), cachedEntries), trailingEntries)
		if err := r.Compact(ctx, keep); err != nil && ctx.Err() == nil {
			r.config.Log.Error("cannot take a snapshot", "error", err)
			pause(ctx, 5*time.Second)
		}
	}
}

// Compact takes a snapshot now, and keeps only the last entries of the log, at least one.
func (r *Replica) Compact(ctx context.Context, keep uint64) error {
	bytes, entries := r.fsm.bytes.Load(), r.fsm.entries.Load()
	options := r.raft.ReloadableConfig()
	options.TrailingLogs = keep
	if err := r.raft.ReloadConfig(options); err != nil {
		return err
	}
	if err := await(ctx, func() error { return r.raft.Snapshot().Error() }); err != nil {
		return err
	}
	r.fsm.bytes.Add(-bytes)
	r.fsm.entries.Add(-entries)
	r.fsm.stagger()
	r.metrics.snapshots.Inc()
	return nil
}

// signal makes sure that a channel with room for one holds a value.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause reports whether the time passed before the context ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
