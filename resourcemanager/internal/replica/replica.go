// Package replica runs one member of the managers' Raft group. It is the only
// importer of the Raft library, and knows nothing of what the entries mean.
//
// Its time-outs are long, so that a loaded machine causes no election. Failover
// is fast all the same, because members watch the leader's port; see elect.go.
package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
)

const (
	// silenceTimeout is how long a leader or its followers may be silent.
	silenceTimeout = 2 * time.Second
	// commitNotice is how soon idle followers learn of a commit. Nothing on a job's path waits for that.
	commitNotice = 200 * time.Millisecond
)

// Member is one manager of the group.
type Member struct {
	ID, Address string
	Voter       bool
}

// Config describes a replica.
type Config struct {
	ID, Address string
	URL         string // passed on in its Status
	Listen      string
	Dir         string
	TLS         *tls.Config // mutual
	Founders    []Member
	// Ephemeral makes a group of one that keeps its log in memory and opens no port.
	Ephemeral bool
	Log       *slog.Logger
	Registry  prometheus.Registerer
}

// Machine is what the log drives. An error from Apply or Restore stops the replica.
type Machine interface {
	// Apply reports whether the entry took effect.
	Apply(term uint64, entry []byte) (bool, error)
	// Snapshot captures the state. The function that it returns runs beside later calls of Apply.
	Snapshot() func() []byte
	Restore(snapshot []byte) error
	// Instances returns, by member, the Status.Instance that the group has recorded.
	Instances() map[string]string
}

// Replica is safe for concurrent use.
type Replica struct {
	config    Config
	raft      *raft.Raft
	stores    *stores
	fsm       *fsm
	transport *transport
	metrics   *metrics
	instance  string
	running   atomic.Pointer[raft.Raft] // for the transport, which starts first

	mu      sync.Mutex
	changed chan struct{}

	membership sync.Mutex // one change at a time
	election   election

	stop context.CancelFunc
	done sync.WaitGroup
}

// Open starts a replica. A founder with an empty directory founds the group, unless it finds it running.
func Open(config Config, machine Machine) (*Replica, error) {
	r := &Replica{config: config, changed: make(chan struct{}), election: election{suspect: make(chan struct{}, 1)}}
	r.metrics = newMetrics(config.Registry)
	r.fsm = newFSM(machine, r.metrics)
	var err error
	if r.stores, err = openStores(config); err != nil {
		return nil, err
	}
	if err := r.start(); err != nil {
		return nil, errors.Join(err, r.stores.close())
	}
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	observations := make(chan raft.Observation, 16)
	r.raft.RegisterObserver(raft.NewObserver(observations, false, func(o *raft.Observation) bool {
		_, vote := o.Data.(raft.RequestVoteRequest)
		return !vote
	}))
	r.done.Go(func() { r.announce(ctx, observations) })
	r.done.Go(func() { r.watchLeader(ctx) })
	r.done.Go(func() { r.compact(ctx) })
	r.metrics.watch(config.Registry, r)
	return r, nil
}

func (r *Replica) start() error {
	found, err := r.mustFound()
	if err != nil {
		return err
	}
	if r.instance, err = r.stores.claim(r.config.ID); err != nil {
		return err
	}
	if r.transport, err = newTransport(r); err != nil {
		return err
	}
	options := raftConfig(r.config)
	if found {
		err = raft.BootstrapCluster(options, r.stores.log, r.stores.stable, r.stores.snapshots, r.transport, configuration(r.config.Founders))
	}
	if err == nil {
		r.raft, err = raft.NewRaft(options, r.fsm, r.stores.log, r.stores.stable, r.stores.snapshots, r.transport)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("start Raft in %s: %w", r.config.Dir, err), r.fsm.failure(), r.transport.Close())
	}
	r.running.Store(r.raft)
	return nil
}

func raftConfig(config Config) *raft.Config {
	options := raft.DefaultConfig()
	options.LocalID = raft.ServerID(config.ID)
	options.HeartbeatTimeout, options.ElectionTimeout, options.LeaderLeaseTimeout = silenceTimeout, silenceTimeout, silenceTimeout
	options.CommitTimeout = commitNotice
	options.ShutdownOnRemove = false
	options.SnapshotThreshold = 1 << 62 // compact decides.
	options.TrailingLogs = trailingEntries
	options.NoLegacyTelemetry = true
	options.Logger = newLogger(config.Log)
	return options
}

func configuration(members []Member) raft.Configuration {
	var c raft.Configuration
	for _, m := range members {
		c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Address)})
	}
	return c
}

func (r *Replica) announce(ctx context.Context, observations <-chan raft.Observation) {
	for {
		r.mu.Lock()
		close(r.changed)
		r.changed = make(chan struct{})
		r.mu.Unlock()
		select {
		case <-observations:
		case <-ctx.Done():
			return
		}
	}
}

// Changed returns a channel that is closed when the leader, or this member's part, may next have changed.
func (r *Replica) Changed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

// Failed is closed if the Machine has failed; Err then says how.
func (r *Replica) Failed() <-chan struct{} { return r.fsm.failed }

// Err returns the Machine's failure, or nil.
func (r *Replica) Err() error { return r.fsm.failure() }

// Leader returns the id of the leader, or "" if none is known or it seems to be gone.
func (r *Replica) Leader() string {
	_, id := r.raft.LeaderWithID()
	if r.election.deserted(r.raft) {
		return ""
	}
	return string(id)
}

// Leading returns the term in which this member believes that it leads, or 0.
func (r *Replica) Leading() uint64 {
	term := r.raft.CurrentTerm()
	if r.raft.State() != raft.Leader || r.raft.CurrentTerm() != term {
		return 0
	}
	return term
}

// Current reports whether this member has a leader and has applied all that it knows to be committed.
func (r *Replica) Current() bool {
	return r.Leader() != "" && r.raft.AppliedIndex() >= r.raft.CommitIndex() && r.raft.CommitIndex() > 0
}

// Barrier returns once the Machine has applied every entry before it.
func (r *Replica) Barrier(ctx context.Context) error {
	return await(ctx, func() error { return r.raft.Barrier(0).Error() })
}

// Append returns once the entries are committed and have taken effect. After an error, any of them may still do so.
func (r *Replica) Append(ctx context.Context, entries [][]byte) error {
	defer prometheus.NewTimer(r.metrics.commitSeconds).ObserveDuration()
	return await(ctx, func() error {
		futures := make([]raft.ApplyFuture, len(entries))
		for i, entry := range entries {
			futures[i] = r.raft.Apply(entry, 0)
		}
		for _, future := range futures {
			if err := future.Error(); err != nil {
				return err
			}
			if err, failed := future.Response().(error); failed {
				return err
			}
		}
		return nil
	})
}

// Verify returns nil if this member led in term at some moment during the call.
func (r *Replica) Verify(ctx context.Context, term uint64) error {
	check := r.raft.VerifyLeader
	for _, m := range r.Members() {
		if !m.Voter { // VerifyLeader would count its answer as a vote.
			check = func() raft.Future { return r.raft.Barrier(0) }
		}
	}
	if err := await(ctx, func() error { return check().Error() }); err != nil {
		return err
	}
	if r.raft.CurrentTerm() != term {
		return raft.ErrLeadershipLost
	}
	return nil
}

// await bounds a call into Raft, whose futures can block for ever around a shutdown.
func await(ctx context.Context, call func() error) error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close stops the replica. The others see its port close, and elect a successor at once.
func (r *Replica) Close() error {
	r.stop()
	shutdown := r.raft.Shutdown()
	err := r.transport.Close() // Before the wait, which would sit out calls to a peer that is paused.
	err = errors.Join(err, shutdown.Error())
	r.done.Wait()
	return errors.Join(err, r.stores.close())
}
