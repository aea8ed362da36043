package leader

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// How long the leader waits.
const (
	MasterTimeout   = 30 * time.Second // for a registered master to call
	RegisterTimeout = 10 * time.Minute // for a master's first call, which follows the download of its files
	CleanupTimeout  = 10 * time.Minute // for a clean-up command to end

	sweepEvery = time.Minute
)

// tick does everything that follows from the passing of time alone.
func (l *Leader) tick() {
	l.sendDueStops()
	for _, n := range l.state.Nodes {
		if n == nil {
			continue
		}
		if n.Live && l.awake-l.nodes[n.Slot].heard > l.options.NodeTimeout {
			l.loseNode(n)
		}
		l.continueDrain(n)
	}
	var due []*app
	for _, a := range l.apps {
		if l.overTimeLimit(a) || l.silent(a) || l.cleanupOverdue(a) {
			due = append(due, a)
		}
	}
	slices.SortFunc(due, func(a, b *app) int { return a.ID.Compare(b.ID) })
	for _, a := range due {
		l.timeOut(a)
	}
	l.trimHistory()
	if l.awake >= l.nextSweep {
		l.nextSweep = l.awake + sweepEvery
		l.sweep()
	}
}

func (l *Leader) sendDueStops() {
	l.delayed = slices.DeleteFunc(l.delayed, func(id api.ContainerID) bool {
		c, live := l.state.Container(id)
		if !live {
			return true
		}
		due := c.Stop.DueMs <= l.now.UnixMilli()
		if due {
			l.sendStop(c.Node, c.ID().String(), c.Stop)
		}
		return due
	})
}

func (l *Leader) overTimeLimit(a *app) bool {
	limit := a.Spec.GetTimeLimitMs()
	return limit > 0 && a.State < state.Committing && a.StartedMs != 0 && l.now.UnixMilli()-a.StartedMs >= limit
}

func (a *app) patience() time.Duration {
	if a.registered || a.Attempt.Registered {
		return MasterTimeout
	}
	return RegisterTimeout
}

func (l *Leader) silent(a *app) bool { return a.Attempt.Live && l.awake-a.heard > a.patience() }

func (l *Leader) cleanupOverdue(a *app) bool {
	return a.State == state.Stopping && a.Cleanups > 0 && l.awake-a.cleanupSince > CleanupTimeout
}

func (l *Leader) timeOut(a *app) {
	switch {
	case l.overTimeLimit(a):
		limit := time.Duration(a.Spec.GetTimeLimitMs()) * time.Millisecond
		l.must(&state.Abort{App: a.ID, Diagnostics: fmt.Sprintf("it reached its time limit of %s", limit)})
	case l.silent(a):
		node := a.Attempts[len(a.Attempts)-1].GetNode()
		why := fmt.Sprintf("the master on node %s did not call the managers for %s", node, a.patience())
		l.must(&state.EndAttempt{Attempt: a.AttemptID(), Why: why})
	case l.cleanupOverdue(a):
		stop := state.Stop{Reason: pb.ExitReason_EXIT_REASON_RELEASED, Message: fmt.Sprintf("it ran for %s", CleanupTimeout)}
		for _, c := range l.state.ContainersOf(a.App) {
			_ = l.do(&state.StopContainer{ID: c.ID(), Stop: stop}) // If refused, it is stopping already.
		}
	}
}

func (l *Leader) trimHistory() {
	history := l.state.History
	oldest := l.now.Add(-l.options.HistoryAge).UnixMilli()
	count := max(len(history)-l.options.HistoryCount, 0)
	for count < len(history) && history[count].View.GetFinishedMs() < oldest {
		count++
	}
	if count > 0 {
		l.must(&state.Forget{Count: count})
	}
}

// sweep drops the artifacts, tokens and lost nodes whose time is over.
func (l *Leader) sweep() {
	nowMs, oldest := l.now.UnixMilli(), l.now.Add(-l.options.HistoryAge).UnixMilli()
	var unused []blob.Key
	for key, artifact := range l.state.Artifacts {
		if artifact.PinnedUntilMs <= nowMs && !l.state.Referenced(key) {
			unused = append(unused, key)
		}
	}
	slices.SortFunc(unused, state.CompareKeys)
	for _, key := range unused {
		l.must(&state.Collect{Key: key})
	}
	for _, id := range slices.Sorted(maps.Keys(l.state.Tokens)) {
		if expires := l.state.Tokens[id].GetExpiresMs(); expires != 0 && expires < oldest {
			l.must(&state.DropToken{ID: id})
		}
	}
	for _, n := range l.state.Nodes {
		if n != nil && !n.Live && n.LostMs < oldest {
			_ = l.RemoveNode(n.Name) // A lost node can always be removed.
		}
	}
}
