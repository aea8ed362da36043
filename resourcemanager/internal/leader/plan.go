package leader

import (
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

const (
	// grantsPerPass keeps an entry, and the wait of those who queue behind it, short.
	grantsPerPass = 4096
	// eagerEnds is the most nodes that are told of an application's end at once, not with their next heartbeat.
	eagerEnds = 64
	// maxTermToKill is how long a preempted task has to save its work, once its grace period is over.
	maxTermToKill = 5 * time.Second
)

// app adds what is not replicated to an application.
type app struct {
	*state.App
	master

	wanting      scheduler.Role // what the scheduler was asked for; Task for nothing
	report       *Report        // newer than the replicated one
	reports      uint64         // how many have been published
	cleanupSince time.Duration
	endedIn      uint64 // the batch in which this leader saw it end

	inChanged, inLazy bool
	inBatch           uint64
}

// changeApp notes a change to an application, and adds it if it is new.
func (l *Leader) changeApp(replicated *state.App) *app {
	a := l.apps[replicated.ID]
	if a == nil {
		a = &app{App: replicated, heard: l.awake, cleanupSince: l.awake}
		if api.Ended(a.State) {
			a.endedIn = l.batch.Number
		}
		l.apps[a.ID] = a
		l.scheduler.AddApp(scheduler.AppOf(a.ID, a.User, a.Spec))
	}
	if !a.inChanged {
		a.inChanged, l.changed = true, append(l.changed, a)
	}
	if a.inBatch != l.batch.Number {
		a.inBatch, l.batch.apps = l.batch.Number, append(l.batch.apps, appMark{app: a})
	}
	l.busy = true
	return a
}

// plan takes changed applications their next step, and grants what fits.
func (l *Leader) plan() {
	for _, a := range l.changed {
		l.advance(a)
		a.inChanged = false
	}
	clear(l.changed)
	l.changed = l.changed[:0]

	plan := l.scheduler.Schedule(l.now, grantsPerPass, l.nameContainer)
	if l.replan = plan.Wake; plan.More {
		l.replan = l.now
	}
	// No cut between grants: a gang commits whole.
	for i := range plan.Grants {
		l.recordGrant(&plan.Grants[i])
	}
	for _, p := range plan.Preempt {
		stop := state.Stop{Reason: pb.ExitReason_EXIT_REASON_PREEMPTED, Message: p.Message, DueMs: l.now.Add(p.Grace).UnixMilli()}
		// A master gets no SIGTERM, which it could take for a reason to end its application.
		if c, live := l.state.Container(p.Container); live && c.Role == scheduler.Task {
			stop.GraceMs = min(p.Grace, maxTermToKill).Milliseconds()
		}
		if l.do(&state.StopContainer{ID: p.Container, Stop: stop}) == nil {
			l.batch.output.Counts.Preempted++
		}
	}
}

// advance changes no application but a, which is why plan can range over the changed ones.
func (l *Leader) advance(a *app) {
	if !a.Attempt.Live {
		l.keepReport(a)
	}
	if api.Ended(a.State) && a.endedIn == 0 {
		a.endedIn = l.batch.Number
		l.batch.output.Counts.Ended[a.State]++
	}
	if a.CanRetire() {
		l.retire(a)
		return
	}
	role, wants := a.Wants()
	if !wants {
		role = scheduler.Task
	}
	if role == a.wanting {
		return
	}
	l.scheduler.DropAsks(a.ID)
	if a.wanting = role; wants {
		var failedOn []string
		for _, attempt := range a.Attempts {
			if role == scheduler.Master {
				failedOn = append(failedOn, attempt.GetNode())
			}
		}
		l.scheduler.Want(a.ID, role, failedOn)
	}
}

func (l *Leader) retire(a *app) {
	l.must(&state.Retire{App: a.ID})
	l.scheduler.RemoveApp(a.ID)
	delete(l.apps, a.ID)
	l.lastRetiredEnd = max(l.lastRetiredEnd, a.endedIn)

	var sessions []*Session
	for n := range l.state.NodesIn(a.Ran) {
		if session := l.nodes[n.Slot].session; session != nil {
			sessions = append(sessions, session)
		}
	}
	l.batch.ended = append(l.batch.ended, endMark{app: a.ID.String(), sessions: sessions})
	if len(sessions) <= eagerEnds {
		for _, session := range sessions {
			l.stage(session)
		}
	}
}

func (l *Leader) nameContainer(id api.AppID, role scheduler.Role) api.ContainerID {
	a := l.apps[id]
	next := a.NextContainer(role)
	if role == scheduler.Task { // A pass names all of its grants before any is applied.
		a.namedSeq = max(a.namedSeq+1, next.Seq)
		next.Seq = a.namedSeq
	}
	return next
}

func (l *Leader) recordGrant(c *scheduler.Container) {
	n := l.state.Node(c.Node)
	l.grant = state.Grant{ID: c.ID, Role: c.Role, Slot: n.Slot, Size: c.Resources, Ask: c.Ask, Priority: c.Priority}
	if err := l.journal.Do(l.now.UnixMilli(), &l.grant); err != nil {
		l.scheduler.Revoke(c.ID)
		l.batch.output.Counts.StalePlans++
		return
	}
	l.batch.output.Counts.Granted++
	if c.Role == scheduler.Task {
		return
	}
	a := l.apps[c.ID.App()]
	a.wanting, a.master, a.cleanupSince = scheduler.Task, master{heard: l.awake}, l.awake
	granted, _ := l.state.Container(c.ID)
	l.sendStart(granted)
}
