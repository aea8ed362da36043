package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/resourcemanager/rmcore"
)

const (
	user        = "ann"
	nodeTimeout = 5 * time.Second
)

// raft models the log: one order of entries, of which each leader commits a prefix of its own.
type raft struct {
	applier *rmcore.Applier
	truth   *rmcore.State // every committed entry, applied to a state that is never restored
	replica *rmcore.State // the same, but restored from its own snapshot now and then
	term    uint64
	leader  *manager // nil during an election
	deposed *manager // cut off, and yet to find out
}

// manager is the shell around one term's Leader.
type manager struct {
	*rmcore.Leader
	process
	w    *world
	term uint64

	flushAt   time.Duration
	proposed  []*rmcore.Batch
	log       pipe
	committed uint64
	held      []heldAnswer
	polls     []*poll
	streams   []*stream
}

type heldAnswer struct {
	horizon uint64
	release func(ok bool)
}

func (w *world) elect() {
	w.term++
	w.checkReplica("a follower", w.replica)
	m := &manager{w: w, term: w.term}
	m.Leader = rmcore.NewLeader(w.replica.Snapshot().State(), rmcore.Options{Term: w.term, Owner: user, NodeTimeout: nodeTimeout}, w.clock())
	w.leader = m
	w.note("leader elected", w.term)
	m.flush()
}

// reach returns the manager that a caller takes for the leader, or nil.
func (w *world) reach() *manager {
	if w.deposed != nil && w.chance(0.5) {
		return w.deposed
	}
	return w.leader
}

// failOver ends the leader's term. Some of what it proposed is committed without
// its knowing. It crashes, or for a time goes on answering what needs no quorum.
func (w *world) failOver(lingers, outage time.Duration) {
	m := w.leader
	if m == nil || w.deposed != nil {
		return
	}
	var entries [][]byte
	for _, batch := range m.proposed {
		entries = append(entries, batch.Entries...)
	}
	kept := w.IntN(len(entries) + 1)
	for _, entry := range entries[:kept] {
		w.commit(m.term, entry)
	}
	if kept < len(entries) {
		w.note("entries lost in a failover")
		// Raft's queue may hand an entry to the same server's next term.
		if _, err := w.applier.Apply(w.truth, m.term+1, entries[kept]); !errors.Is(err, rmcore.ErrOutOfTurn) {
			w.failf("an entry of term %d was applied in the next: %v", m.term, err)
		}
	}
	w.leader, w.deposed = nil, m
	w.after(outage, w.elect)
	w.after(lingers, func() {
		m.dead, w.deposed = true, nil
		for _, held := range m.held {
			held.release(false)
		}
		for _, p := range m.polls {
			p.reply(nil, errUnavailable)
		}
		for _, s := range m.streams {
			s.reset()
		}
	})
}

func (w *world) commit(term uint64, entry []byte) {
	for _, s := range []*rmcore.State{w.truth, w.replica} {
		if refused, err := w.applier.Apply(s, term, entry); err != nil || refused > 0 {
			w.failf("a replica refused %d commands that the leader accepted: %v", refused, err)
		}
	}
	w.checkCommitted()
	if w.chance(0.03) {
		var err error
		if w.replica, err = rmcore.DecodeState(w.replica.Snapshot().Bytes()); err != nil {
			w.failf("a snapshot cannot be read: %v", err)
		}
		w.note("snapshot restored")
	}
}

// input runs a call on the Leader, and sees to it that a Flush follows.
func (m *manager) input(do func()) {
	m.SetTime(m.w.clock())
	if do(); m.Busy() {
		m.flushIn(m.w.upTo(time.Millisecond))
	}
}

func (m *manager) flushIn(delay time.Duration) {
	at := m.w.now + max(delay, 0)
	if m.flushAt >= m.w.now && m.flushAt <= at {
		return
	}
	m.flushAt = at
	m.w.on(&m.process, delay, func() {
		if m.flushAt == at {
			m.flush()
		}
	})
}

func (m *manager) flush() {
	w := m.w
	m.SetTime(w.clock())
	m.flushAt = -1
	batch := m.Flush()
	m.proposed = append(m.proposed, batch)
	m.flushIn(batch.Wake.Sub(w.clock()))
	if len(batch.Entries) == 0 && len(m.proposed) == 1 {
		m.commitNext()
		return
	}
	w.send(&m.log, &m.process, m.commitNext)
	if len(batch.Entries) > 0 && w.unlucky(0.01) {
		w.after(0, func() { w.failOver(0, w.upTo(time.Second)) }) // while there is something to lose
	}
}

func (m *manager) commitNext() {
	if m.w.leader != m {
		return
	}
	batch := m.proposed[0]
	m.proposed = m.proposed[1:]
	for _, entry := range batch.Entries {
		m.w.commit(m.term, entry)
	}
	m.input(func() {
		out := m.Committed(batch)
		m.committed = batch.Number
		if out.Counts.StalePlans > 0 {
			m.w.failf("the state machine refused a grant that the scheduler planned")
		}
		for range out.Counts.Preempted {
			m.w.note("container preempted")
		}
		for range out.Counts.NodesLost {
			m.w.note("node lost")
		}
		for _, delivery := range out.Deliveries {
			m.deliver(delivery)
		}
		for len(m.held) > 0 && m.held[0].horizon <= m.committed {
			m.held[0].release(true)
			m.held = m.held[1:]
		}
		m.wakePolls(out.Apps)
	})
}

// hold answers once all that the answer reveals is committed, and the manager is known to lead.
func hold[R any](m *manager, reply answer[R], result R, err error) {
	if m.w.leader == m && m.Horizon() <= m.committed {
		reply(result, err)
		return
	}
	m.held = append(m.held, heldAnswer{m.Horizon(), func(ok bool) {
		if !ok {
			err = errUnavailable
		}
		reply(result, err)
	}})
}

func (m *manager) wakePolls(apps []api.AppID) {
	m.polls = slices.DeleteFunc(m.polls, func(p *poll) bool { return slices.Contains(apps, p.attempt.App) && m.answerPoll(p, false) })
}
