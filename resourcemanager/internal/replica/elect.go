package replica

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/bobbin/bobbin/api"
)

// Raft's own timers need one to three time-outs to notice a dead leader. So each
// member also decides for itself that it is an orphan: it knows no leader, or the
// leader's port refuses connections, or the leader has been silent for a time-out.
// Once a majority are orphans, the one with the best log stands at once. That is
// a pre-vote by other means, so a member that is merely cut off disturbs nobody,
// and safety never rests on it: the election is Raft's own.
const (
	lookEvery = 100 * time.Millisecond
	// lateHeartbeat is the silence after which the leader's port is tried. Heartbeats come 0.2 to 0.4 s apart.
	lateHeartbeat = 500 * time.Millisecond
	// campaignTime is how long others keep out of a candidate's way.
	campaignTime = time.Second
)

// Status is what a manager says of itself on its Raft port.
type Status struct {
	ID        string `json:"id"`
	URL       string `json:"url"`
	Version   string `json:"version"`
	Instance  string `json:"instance"` // names its data directory
	Term      uint64 `json:"term"`
	LastIndex uint64 `json:"last_index"`
	LastTerm  uint64 `json:"last_term"`

	Orphan      bool `json:"orphan"`
	Candidate   bool `json:"candidate"` // Raft's own timer has made it one, and it cannot be hurried
	Campaigning bool `json:"campaigning"`

	// Instances has the Instance that the group recorded for each member.
	Instances map[string]string `json:"instances"`
}

type election struct {
	suspect    chan struct{}
	gone       atomic.Pointer[desertion]
	campaigned atomic.Pointer[time.Time]
}

// desertion says that the leader of a term seems to be gone.
type desertion struct {
	leader raft.ServerID
	term   uint64
}

func (e *election) deserted(running *raft.Raft) bool {
	_, leader := running.LeaderWithID()
	gone := e.gone.Load()
	return gone != nil && *gone == desertion{leader, running.CurrentTerm()}
}

func (r *Replica) status(running *raft.Raft) Status {
	_, leader := running.LeaderWithID()
	status := Status{
		ID: r.config.ID, URL: r.config.URL, Version: api.Version, Instance: r.instance,
		Term: running.CurrentTerm(), LastIndex: running.LastIndex(),
		Orphan: leader == "" || r.election.deserted(running), Candidate: running.State() == raft.Candidate,
		Instances: map[string]string{},
	}
	status.LastTerm = r.stores.lastTerm(status.LastIndex)
	if at := r.election.campaigned.Load(); at != nil && time.Since(*at) < campaignTime {
		status.Campaigning = status.Orphan
	}
	recorded := r.fsm.machine.Instances()
	for _, m := range members(running) {
		status.Instances[m.ID] = recorded[m.ID]
	}
	return status
}

func (r *Replica) watchLeader(ctx context.Context) {
	var retry time.Duration
	// A dying process closes its connections one by one, and its port may be the last.
	var broke time.Time
	for {
		var wait time.Duration
		changed, broken := r.Changed(), time.Since(broke) < lateHeartbeat
		switch {
		case r.orphaned(ctx, broken):
			r.considerStanding(ctx)
			retry = min(retry+10*time.Millisecond, 5*lookEvery)
			wait, changed = retry, nil
		case broken:
			retry, wait = 0, lookEvery/5
		case r.Leading() != 0:
			retry, wait = 0, silenceTimeout
		default: // Nothing is amiss until a heartbeat is late.
			retry, wait = 0, max(lateHeartbeat-time.Since(r.transport.lastContact(r.raft)), lookEvery)
		}
		select {
		case <-changed:
		case <-r.election.suspect:
			broke = time.Now()
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

func (r *Replica) orphaned(ctx context.Context, broken bool) bool {
	term := r.raft.CurrentTerm()
	address, leader := r.raft.LeaderWithID()
	if leader == "" || string(leader) == r.config.ID {
		return leader == ""
	}
	silence := time.Since(r.transport.lastContact(r.raft))
	suspect := broken || silence > lateHeartbeat || r.election.deserted(r.raft)
	if silence > silenceTimeout || suspect && refuses(ctx, string(address)) {
		r.election.gone.Store(&desertion{leader, term})
		return true
	}
	r.election.gone.Store(nil)
	return false
}

func refuses(ctx context.Context, address string) bool {
	conn, err := (&net.Dialer{Timeout: lateHeartbeat}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close() // Nothing was sent.
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

func (r *Replica) considerStanding(ctx context.Context) {
	voters := slices.DeleteFunc(r.Members(), func(m Member) bool { return !m.Voter })
	majority := len(voters)/2 + 1
	others := slices.DeleteFunc(slices.Clone(voters), func(m Member) bool { return m.ID == r.config.ID })
	if len(others) == len(voters) {
		return
	}
	// Answers after the first majority of orphans are not waited for: the old leader's may never come.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var orphans []Status
	for answers := r.probeAll(ctx, others); len(orphans)+1 < majority; {
		status, more := <-answers
		if !more {
			return
		}
		if status.Orphan {
			orphans = append(orphans, status)
		}
	}
	own := r.status(r.raft)
	yields := func(other Status) bool { return other.Campaigning || better(other, own) }
	justVoted := time.Since(r.raft.LastContact()) < campaignTime && !r.election.deserted(r.raft)
	if own.Orphan && !own.Candidate && !own.Campaigning && !justVoted && !slices.ContainsFunc(orphans, yields) {
		r.election.campaigned.Store(new(time.Now()))
		r.transport.campaign()
	}
}

// better reports whether a should stand rather than b.
func better(a, b Status) bool {
	if order := cmp.Or(cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex)); order != 0 {
		return order > 0
	}
	return !a.Candidate && a.ID < b.ID
}

// probeAll delivers the statuses of the members that answer, and then closes the channel.
func (r *Replica) probeAll(ctx context.Context, members []Member) <-chan Status {
	answers := make(chan Status, len(members))
	var left atomic.Int32
	if left.Store(int32(len(members))); len(members) == 0 {
		close(answers)
	}
	for _, m := range members {
		go func() {
			if status, err := r.Probe(ctx, m.Address); err == nil && status.ID == m.ID {
				answers <- status
			}
			if left.Add(-1) == 0 {
				close(answers)
			}
		}()
	}
	return answers
}

// Statuses returns, by id, the statuses of this member and of the others that answer.
func (r *Replica) Statuses(ctx context.Context) map[string]Status {
	statuses := map[string]Status{r.config.ID: r.status(r.raft)}
	for status := range r.probeAll(ctx, slices.DeleteFunc(r.Members(), func(m Member) bool { return m.ID == r.config.ID })) {
		statuses[status.ID] = status
	}
	return statuses
}
