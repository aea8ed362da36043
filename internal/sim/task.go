package sim

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/mrapp/mrcore"
)

const taskBeat = 700 * time.Millisecond

// task models the process of one attempt.
type task struct {
	*container
	w       *world
	master  *mapReduce
	attempt mrcore.AttemptID

	toMaster, fromMaster pipe

	progress mrcore.Progress
	left     time.Duration    // of its own work
	offers   []*mrcore.Winner // by map, where a reducer may fetch its output
	fetched  []uint64         // by map, the checksum of what it has; 0 for nothing
}

func startTask(mr *mapReduce, c *container, attempt mrcore.AttemptID) {
	w := mr.w
	t := &task{container: c, w: w, master: mr, attempt: attempt, left: w.upTo(mr.job.taskTime)}
	if c.task = t; w.unlucky(0.05) {
		t.left *= 10 // a straggler
	}
	w.on(&t.process, w.upTo(20*time.Millisecond), func() {
		if attempt.Task.Kind == mrcore.Reduce {
			t.offers, t.fetched, mr.reducers = slices.Clone(mr.outputs), make([]uint64, len(mr.outputs)), append(mr.reducers, t)
		}
		t.work()
	})
}

// blame notes a fault that may rightly cost the task an attempt.
func (t *task) blame() { t.master.job.blamed[t.attempt.Task]++ }

func (t *task) tell(event mrcore.Event) {
	t.w.send(&t.toMaster, &t.master.process, func() { t.master.step(event) })
}

// leave exits once the master has heard the task's last words, or is gone.
func (t *task) leave(event mrcore.Event, code int32) {
	t.w.send(&t.toMaster, &t.master.process, func() {
		t.master.step(event)
		t.w.on(&t.process, t.w.latency(), func() { t.exit(code) })
	})
	t.w.on(&t.process, time.Second, t.watchMaster)
}

func (t *task) watchMaster() {
	if t.master.dead {
		t.exit(1)
	} else {
		t.w.on(&t.process, time.Second, t.watchMaster)
	}
}

func (t *task) work() {
	j := t.master.job
	switch {
	case t.master.dead:
		t.exit(1)
	case t.offers != nil && !t.fetch():
		t.tell(mrcore.Progressed{Attempt: t.attempt, Progress: t.progress})
		t.w.on(&t.process, taskBeat, t.work)
	case t.left > 0:
		t.progress.Ticks++
		t.progress.Shuffled = t.offers != nil
		t.tell(mrcore.Progressed{Attempt: t.attempt, Progress: t.progress})
		step := min(t.left, taskBeat)
		t.left -= step
		t.w.on(&t.process, step, t.work)
	case j.doomed && t.attempt.Task.Index == 0:
		t.leave(mrcore.Failed{Attempt: t.attempt, Failure: mrcore.Failure{Message: doom}}, 1)
	default:
		t.leave(mrcore.Succeeded{Attempt: t.attempt, Result: t.result()}, 0)
	}
}

// fetch reports whether the reducer has every map's output.
func (t *task) fetch() bool {
	for i, offer := range t.offers {
		if offer == nil || t.fetched[i] != 0 {
			continue
		}
		n := t.w.nodeNamed(offer.Node)
		if n.answers() {
			t.fetched[i] = n.files[t.id.App().String()][offer.Result.File]
		}
		if t.fetched[i] == 0 {
			t.offers[i] = nil
			t.w.note("fetch failed", t.id, offer.Attempt)
			t.tell(mrcore.FetchFailed{Attempt: t.attempt, Fault: mrcore.FetchFault{Map: i, File: offer.Result.File, NodeDown: !n.answers()}})
		}
	}
	return !slices.Contains(t.fetched, 0)
}

func (t *task) result() mrcore.Result {
	j := t.master.job
	result := mrcore.Result{Counters: []mrcore.Counter{{Group: counterGroup, Name: t.attempt.Task.Kind.String(), Value: 1}}}
	if t.attempt.Task.Kind == mrcore.Reduce || j.config.Reduces == 0 {
		result.Manifest, j.read[t.attempt] = []byte("part"), t.fetched
		return result
	}
	result.File, result.Checksum = t.attempt.String(), 1
	if j.unstable {
		result.Checksum += t.w.Uint64N(2)
	}
	if files := t.node.files[t.id.App().String()]; files != nil {
		files[result.File] = result.Checksum
	}
	return result
}
