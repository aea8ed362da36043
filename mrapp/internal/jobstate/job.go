package jobstate

import (
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// Config is a job as its master sees it.
type Config struct {
	Master  uint32 // this master's attempt
	Splits  []Split
	Reduces int
	Policy  [2]Policy // by Kind
	// Timeout fails an attempt that makes no progress for this long. 0 means never.
	Timeout time.Duration
	// SlowStart is the share of maps that must be done before any reducer is asked for.
	SlowStart float64
}

// Policy is how the tasks of one kind run.
type Policy struct {
	Resources   api.Resources
	MaxAttempts int
	Speculate   bool
}

// Split is what matters for scheduling of one map's input.
type Split struct {
	Name  string
	Bytes int64
	Hosts []string
}

// Job is the state of one job under one master. It is not safe for concurrent use.
type Job struct {
	cfg       Config
	now       time.Time
	ticked    time.Time
	effects   []Effect
	over      bool
	committed bool // it is over, and every task has won

	phases      [2]phase
	running     []*attempt
	byContainer map[string]*attempt // running attempts, and winners that have not yet exited
	leaving     []*attempt          // those winners, oldest first

	asks    askBook
	shuffle shuffleState
	strikes map[string]int // by node, the tasks that failed there and succeeded elsewhere

	counters counterTable
	history  history
}

// phase is the tasks of one kind.
type phase struct {
	tasks                            []task
	done, running, waiting           int
	launched, failed, killed, backup int
	busy                             time.Duration // of all attempts that have ended
	// The work of the winners, from which a healthy attempt's time is estimated.
	timed      int
	timedBytes int64
	timedFor   time.Duration
}

type task struct {
	id       TaskID
	started  int
	failures int // that cost an attempt
	mishaps  int // faults of nodes, and lost outputs
	backups  int
	avoid    []string
	live     []*attempt
	queued   *demand // where it waits for a container, if it does
	done     bool
	won      *outcome // stays after a map's output is lost, to be compared with the next
}

// outcome is what is kept of a winner.
type outcome struct {
	attempt  AttemptID
	node     string
	result   Result // only what later decisions and the report need
	wrote    bool   // files for the job's output
	counters packedCounters
	since    uint64 // a reducer's attempt.since
	lostAt   uint64 // when a map's output was withdrawn, by shuffleState.losses
}

// New returns a job in which nothing has run. Call Recover, if there is anything to recover, and then Start.
func New(cfg Config) *Job {
	j := &Job{cfg: cfg, byContainer: map[string]*attempt{}, strikes: map[string]int{}}
	j.shuffle.byNode = map[string][]*task{}
	j.asks.byShape = map[string]*demand{}
	for kind, count := range [...]int{Map: len(cfg.Splits), Reduce: cfg.Reduces} {
		tasks := make([]task, count)
		for i := range tasks {
			tasks[i].id = TaskID{Kind(kind), i}
		}
		j.phases[kind].tasks = tasks
		j.asks.plain[kind] = j.demandFor(shape{kind: Kind(kind)})
	}
	return j
}

// Recover adopts winners of earlier masters. Any of them may be missing; of a task's, the last counts.
// A reducer is kept only if the maps are known to have given what it read.
// Served says whether a map's output is still on its node. Start announces what was kept.
func (j *Job) Recover(winners []Winner, served func(Winner) bool) {
	for _, kind := range []Kind{Map, Reduce} {
		for _, w := range slices.Backward(winners) {
			t := j.task(w.Attempt.Task)
			if t == nil || t.id.Kind != kind || t.won != nil || kind == Reduce && w.Inputs != j.shuffle.digest {
				continue
			}
			j.adopt(t, w, 0)
			j.emit(Won{w})
			j.history.addSpan(newSpan(w, pb.SpanState_SPAN_STATE_SUCCEEDED, j.inputOf(t)))
			if j.shuffles(t) && !served(w) {
				j.withdraw(t)
			} else {
				j.history.recovered[kind]++
			}
		}
	}
}

// Start asks for whatever is left to do.
func (j *Job) Start(now time.Time) []Effect {
	j.now, j.ticked = now, now
	for kind := range j.phases {
		for i := range j.phases[kind].tasks {
			if t := &j.phases[kind].tasks[i]; t.won == nil {
				j.enqueue(t)
			}
		}
	}
	return j.settle()
}

// Step handles one event. After Commit or Fail, it only gives grants back.
func (j *Job) Step(now time.Time, event Event) []Effect {
	if late, ok := event.(Granted); ok && j.over {
		return []Effect{Release{late.Grant.GetContainer()}}
	}
	if j.over {
		return nil
	}
	j.now = now
	switch e := event.(type) {
	case Granted:
		j.granted(e.Grant)
	case Exited:
		j.exited(e.Exit)
	case NodeGone:
		j.loseNode(e.Node, fmt.Sprintf("its output went with node %s, which was drained or lost", e.Node), false)
	case Progressed:
		if a := j.live(e.Attempt); a != nil {
			j.progressed(a, e.Progress)
		}
	case Succeeded:
		if a := j.live(e.Attempt); a != nil {
			j.succeeded(a, e.Result)
		}
	case Failed:
		if a := j.live(e.Attempt); a != nil && a.failure == nil {
			a.failure, a.advanced = &e.Failure, now
		}
	case FetchFailed:
		if a := j.live(e.Attempt); a != nil {
			j.fetchFailed(a, e.Fault)
		}
	case Tick:
		j.tick()
	}
	return j.settle()
}

// Running reports whether an attempt is still wanted.
func (j *Job) Running(id AttemptID) bool { return j.live(id) != nil }

// settle draws the consequences of an event, and hands over its effects.
func (j *Job) settle() []Effect {
	last := &j.phases[Reduce]
	if j.cfg.Reduces == 0 {
		last = &j.phases[Map]
	}
	switch {
	case j.over:
	case j.counters.overflow != "":
		j.finish(Fail{fmt.Sprintf("the job has more than %d different counters, such as %s", maxCounters, j.counters.overflow)})
	case last.done == len(last.tasks):
		j.committed = true
		j.finish(Commit{j.writers()})
	default:
		j.rerunLostMaps()
		j.updateAsks()
	}
	effects := j.effects
	j.effects = nil
	return effects
}

// finish stops everything, so that nothing holds the cluster while the job ends.
func (j *Job) finish(end Effect) {
	for len(j.running) > 0 {
		j.kill(j.running[len(j.running)-1], "the job has ended")
	}
	j.over = true
	j.cancelAsks()
	j.emit(end)
}

func (j *Job) writers() (all []AttemptID) {
	for kind := range j.phases {
		for i := range j.phases[kind].tasks {
			if won := j.phases[kind].tasks[i].won; won != nil && won.wrote {
				all = append(all, won.attempt)
			}
		}
	}
	return all
}

func (j *Job) emit(effect Effect) { j.effects = append(j.effects, effect) }

func (j *Job) task(id TaskID) *task {
	if id.Kind > Reduce || id.Index < 0 || id.Index >= len(j.phases[id.Kind].tasks) {
		return nil
	}
	return &j.phases[id.Kind].tasks[id.Index]
}

func (j *Job) live(id AttemptID) *attempt {
	if t := j.task(id.Task); t != nil {
		for _, a := range t.live {
			if a.id == id {
				return a
			}
		}
	}
	return nil
}

// shuffles reports whether a task's output goes to reducers.
func (j *Job) shuffles(t *task) bool { return t.id.Kind == Map && j.cfg.Reduces > 0 }

func (j *Job) inputOf(t *task) string {
	if t.id.Kind == Map {
		return j.cfg.Splits[t.id.Index].Name
	}
	return fmt.Sprintf("partition %d", t.id.Index)
}
