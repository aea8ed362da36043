package replica

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	commitSeconds                     prometheus.Histogram
	appliedBytes, snapshots, restores prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &metrics{
		commitSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "bobbin_raft_commit_seconds", Help: "Time for the leader to commit one batch.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 2, 14),
		}),
		appliedBytes: counter("bobbin_raft_applied_bytes_total", "Bytes of log entries applied."),
		snapshots:    counter("bobbin_raft_snapshots_total", "Snapshots taken."),
		restores:     counter("bobbin_raft_snapshot_restores_total", "Snapshots loaded, at the start or from the leader."),
	}
}

// watch adds the gauges that are read from a running replica.
func (*metrics) watch(registry prometheus.Registerer, r *Replica) {
	gauge := func(name, help string, value func() float64) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	count := func(name, help string, value func() uint64) {
		gauge(name, help, func() float64 { return float64(value()) })
	}
	count("bobbin_raft_leader", "1 on the leader, 0 on the others.", func() uint64 { return min(r.Leading(), 1) })
	count("bobbin_raft_has_leader", "1 if this manager knows a leader.", func() uint64 { return uint64(min(len(r.Leader()), 1)) })
	count("bobbin_raft_term", "The current term, which rises with each election.", r.raft.CurrentTerm)
	count("bobbin_raft_last_index", "The index of the last entry in this manager's log.", r.raft.LastIndex)
	count("bobbin_raft_commit_index", "The last index that this manager knows to be committed.", r.raft.CommitIndex)
	count("bobbin_raft_applied_index", "The last index handed to the state machine.", r.raft.AppliedIndex)
	count("bobbin_raft_members", "Managers in the group, voting or not.", func() uint64 { return uint64(len(r.Members())) })
	gauge("bobbin_raft_last_contact_seconds", "Time since a follower heard from a leader; 0 on the leader, and before the first contact.", func() float64 {
		contact := r.transport.lastContact(r.raft)
		if contact.IsZero() || r.Leading() != 0 {
			return 0
		}
		return time.Since(contact).Seconds()
	})
}
