// Package leader is what the leading manager decides: which requests to accept,
// what to grant, who has fallen silent, and what to tell nodes and masters.
//
// It has no goroutines, clock, randomness or I/O, so that a simulation can
// drive it. A Leader lives for one Raft term, and is used like this:
//
//	l.SetTime(now)           // before every call below
//	l.Submit(...)            // any number of inputs
//	batch := l.Flush()       // at once if l.Busy(), and at batch.Wake at the latest
//	                         // ... append batch.Entries to the log, in order ...
//	out := l.Committed(batch) // deliver out; if an entry fails, drop the Leader
//
// Every command takes effect at once on the Leader's own copy of the state, so
// decisions never race with entries in flight, and an exit shares its entry
// with the grant that it makes room for. In return, nothing may be revealed
// early: the result of a call is held back until batch number Horizon has
// committed. Methods whose results reveal only committed state say so.
package leader

import (
	"cmp"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

const (
	tickEvery = 250 * time.Millisecond
	// longestStep is the most that one jump of the clock counts against nodes
	// and masters. A leader that was paused could not have heard them.
	longestStep = time.Second
)

// Options configure a Leader. Zero durations and counts are the defaults.
type Options struct {
	Term         uint64
	Owner        string
	NodeTimeout  time.Duration
	HistoryAge   time.Duration
	HistoryCount int
}

// Leader is not safe for concurrent use.
type Leader struct {
	options   Options
	state     *state.State
	journal   *state.Journal
	scheduler *scheduler.Scheduler

	now       time.Time
	awake     time.Duration // how long this leader has been listening
	nextTick  time.Duration
	nextSweep time.Duration
	replan    time.Time // when the scheduler wants another pass

	committed      uint64 // the last batch that is
	issuedSeq      uint64
	reservedIn     uint64 // the batch of the last reservation of ids
	lastRetiredEnd uint64 // the latest batch in which an application that has since retired ended
	managers       []string
	apps           map[api.AppID]*app
	nodes          []node // by slot
	changed        []*app // since the last plan
	lazy           []*app // with news that can wait for the next entry
	delayed        []api.ContainerID

	batch *Batch // being filled
	busy  bool

	// The commands of the hot path are reused.
	grant state.Grant
	exit  state.EndContainer
	ack   state.Acknowledge
}

// Batch is the entries that a Flush wants committed, and what waits for them.
type Batch struct {
	Number  uint64 // from 1
	Entries [][]byte
	Wake    time.Time

	output Output
	apps   []appMark
	exits  []exitMark
	ended  []endMark
}

// Output is what may be told once a batch has committed.
type Output struct {
	Deliveries []Delivery
	Apps       []api.AppID // whose masters and watchers may have news
	Counts     Counts
}

// Counts are a batch's share of the metrics.
type Counts struct {
	Submitted, Granted, Preempted, NodesLost, StalePlans int

	Exits [pb.ExitReason_EXIT_REASON_NODE_FAULT + 1]int // by reason
	Ended [state.Killed + 1]int                         // by state
}

type appMark struct {
	app       *app
	attempt   uint32
	lastEvent uint64
}

// New takes over a copy of the state that holds every committed entry. Nodes
// and masters get a fresh period in which to find this leader.
func New(s *state.State, options Options, now time.Time) *Leader {
	options.NodeTimeout = cmp.Or(options.NodeTimeout, 10*time.Second)
	options.HistoryAge = cmp.Or(options.HistoryAge, 14*24*time.Hour)
	options.HistoryCount = cmp.Or(options.HistoryCount, 10_000)
	l := &Leader{options: options, state: s, now: now, batch: &Batch{Number: 1}}
	l.journal = state.NewJournal(s, options.Term, (*observer)(l))
	if s.Epoch == 0 {
		l.must(&state.Found{Epoch: uint64(max(now.Unix(), 1))})
	}
	l.rebuild()
	return l
}

// rebuild derives everything that is not replicated from the state.
func (l *Leader) rebuild() {
	l.scheduler = scheduler.New(l.state.Queues, scheduler.Options{Owner: l.options.Owner})
	l.apps, l.nodes = map[api.AppID]*app{}, make([]node, len(l.state.Nodes))
	l.changed, l.lazy, l.delayed = nil, nil, nil
	for _, n := range l.state.Nodes {
		if n != nil {
			l.nodes[n.Slot].heard = l.awake
			l.describeNode(n)
		}
	}
	for _, a := range l.state.SortedApps() {
		l.changeApp(a).visible = a.Attempt.LastEvent()
		for _, c := range l.state.ContainersOf(a) {
			l.scheduler.AddContainer(scheduler.Container{
				ID: c.ID(), Role: c.Role, Node: c.Node.Name, Resources: c.Size, Ask: c.Ask, Priority: c.Priority,
			})
			if c.Stop != nil {
				l.stopContainer(c)
			}
		}
	}
	l.issuedSeq = l.state.ReservedSeq
	l.reserveIDs()
}

// State returns the Leader's copy of the state, for reading.
func (l *Leader) State() *state.State { return l.state }

// SetTime sets the time of the calls that follow.
func (l *Leader) SetTime(now time.Time) {
	l.awake += min(max(now.Sub(l.now), 0), longestStep)
	l.now = now
}

// Busy reports whether there has been input that Flush should act on.
func (l *Leader) Busy() bool { return l.busy }

// Horizon returns the number of the batch whose commit makes everything done so far safe to reveal.
func (l *Leader) Horizon() uint64 {
	if l.journal.Empty() {
		return l.batch.Number - 1
	}
	return l.batch.Number
}

// Flush does what is due, plans, and returns the batch. It may have no entries.
func (l *Leader) Flush() *Batch {
	ticked := l.awake >= l.nextTick
	if ticked {
		l.nextTick = l.awake + tickEvery
		l.tick()
	}
	l.plan()
	if ticked || !l.journal.Empty() {
		l.recordLazy()
	}
	batch := l.batch
	batch.Entries = l.journal.Take()
	batch.Wake = l.now.Add(l.nextTick - l.awake)
	if !l.replan.IsZero() && l.replan.Before(batch.Wake) {
		batch.Wake = l.replan
	}
	for i := range batch.apps {
		mark := &batch.apps[i]
		mark.attempt, mark.lastEvent = mark.app.Attempt.Number, mark.app.Attempt.LastEvent()
	}
	l.batch = &Batch{Number: batch.Number + 1, apps: make([]appMark, 0, len(batch.apps)), exits: make([]exitMark, 0, len(batch.exits))}
	l.busy = false
	return batch
}

// Committed takes note that a batch, and every one before it, is committed.
func (l *Leader) Committed(batch *Batch) Output {
	l.committed = batch.Number
	batch.output.Apps = make([]api.AppID, len(batch.apps))
	for i, mark := range batch.apps {
		if mark.attempt == mark.app.Attempt.Number {
			mark.app.visible = mark.lastEvent
		}
		batch.output.Apps[i] = mark.app.ID
	}
	l.releaseOrders(batch)
	return batch.output
}

// do applies a command, after which the journal may begin another entry.
func (l *Leader) do(command state.Command) error {
	l.journal.Cut()
	err := l.journal.Do(l.now.UnixMilli(), command)
	l.busy = l.busy || err == nil
	return err
}

// must applies a command that the Leader has just checked against the same state.
func (l *Leader) must(command state.Command) {
	if err := l.do(command); err != nil {
		panic(err)
	}
}

// observer is the Leader as the state machine sees it.
type observer Leader

func (o *observer) AppChanged(a *state.App) { (*Leader)(o).changeApp(a) }

func (o *observer) AttemptEnded(a *state.App) {
	o.scheduler.DropAsks(a.ID)
	o.apps[a.ID].master = master{}
}

func (o *observer) ContainerStopping(c state.Container) { (*Leader)(o).stopContainer(c) }

func (o *observer) ContainerEnded(c state.Container, exit *state.Exit) {
	o.scheduler.RemoveContainer(c.ID())
	if exits := &o.batch.output.Counts.Exits; exit.Reason >= 0 && int(exit.Reason) < len(exits) {
		exits[exit.Reason]++
	}
	if c.Node.Drain == state.Draining {
		o.nodes[c.Node.Slot].stirred = o.awake
	}
}
