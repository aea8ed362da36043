package jobstate

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// maxMishaps ends a job in which one task keeps meeting faults that cost it no attempt,
// such as a map that fills every disk. Preemptions and drains are not limited.
const maxMishaps = 10

type attempt struct {
	id       AttemptID
	task     *task
	grant    *pb.Grant
	position int // in Job.running; -1 once it is over
	since    uint64

	started  time.Time
	working  time.Time // when it had its input: a map's start, the end of a reducer's shuffle
	heard    time.Time // zero until its first heartbeat
	advanced time.Time // when it last made progress, or said that it is ending
	progress Progress
	failure  *Failure
	blames   []string // the nodes that a reducer has found down
}

func (a *attempt) fetching() bool { return a.id.Task.Kind == Reduce && !a.progress.Shuffled }

func (j *Job) launch(t *task, grant *pb.Grant, isBackup bool) {
	a := &attempt{
		id: AttemptID{t.id, j.cfg.Master, t.started}, task: t, grant: grant, position: len(j.running),
		since: j.shuffle.losses, started: j.now, working: j.now, advanced: j.now,
	}
	t.started++
	t.live, j.running = append(t.live, a), append(j.running, a)
	j.byContainer[grant.GetContainer()] = a
	p := &j.phases[t.id.Kind]
	p.running++
	p.launched++
	if isBackup {
		p.backup++
		t.backups++
	}
	if a.fetching() {
		j.shuffle.fetching++
	}
	if t.id.Kind == Map && isLocal(grant, j.cfg.Splits[t.id.Index].Hosts) {
		j.history.localMaps++
	}
	j.emit(Launch{a.id, grant})
}

func isLocal(grant *pb.Grant, hosts []string) bool {
	if len(hosts) == 0 {
		return false
	}
	address, err := url.Parse(grant.GetNodeUrl())
	return slices.Contains(hosts, grant.GetNode()) || err == nil && slices.Contains(hosts, address.Hostname())
}

func (j *Job) progressed(a *attempt, p Progress) {
	if a.failure != nil {
		return
	}
	if math.IsNaN(p.Fraction) { // from a reader that divided by an empty split
		p.Fraction = 0
	}
	// A reducer that waits for maps is not stuck, and one whose fetch stalls says so itself.
	if a.heard.IsZero() || p.Ticks != a.progress.Ticks || p.Fraction != a.progress.Fraction || a.fetching() {
		a.advanced = j.now
	}
	if a.fetching() && p.Shuffled {
		j.shuffle.fetching--
		a.working = j.now
	}
	p.Shuffled = p.Shuffled || a.progress.Shuffled
	a.heard, a.progress = j.now, p
}

// end takes an attempt off the books. Its container may still be running.
func (j *Job) end(a *attempt, state pb.SpanState, detail string) {
	j.history.addSpan(a.span(state, j.now, detail))
	last := j.running[len(j.running)-1]
	j.running[a.position], last.position = last, a.position
	j.running, a.position = j.running[:len(j.running)-1], -1
	if a.task.live = slices.DeleteFunc(a.task.live, func(other *attempt) bool { return other == a }); len(a.task.live) == 0 {
		a.task.live = nil
	}
	delete(j.byContainer, a.grant.GetContainer())
	if a.fetching() {
		j.shuffle.fetching--
	}
	p := &j.phases[a.id.Task.Kind]
	p.running--
	p.busy += j.now.Sub(a.started)
	switch state {
	case pb.SpanState_SPAN_STATE_FAILED:
		p.failed++
	case pb.SpanState_SPAN_STATE_KILLED:
		p.killed++
	}
}

// kill stops an attempt at no cost to its task.
func (j *Job) kill(a *attempt, why string) {
	j.emit(Release{a.grant.GetContainer()})
	j.end(a, pb.SpanState_SPAN_STATE_KILLED, why)
}

func (j *Job) succeeded(a *attempt, result Result) {
	t, p := a.task, &j.phases[a.id.Task.Kind]
	a.progress.Steps = result.Steps
	j.end(a, pb.SpanState_SPAN_STATE_SUCCEEDED, j.inputOf(t))
	a.advanced = j.now
	j.byContainer[a.grant.GetContainer()], j.leaving = a, append(j.leaving, a)
	for len(t.live) > 0 {
		j.kill(t.live[0], fmt.Sprintf("%s finished first", a.id))
	}
	j.dequeue(t)
	for _, node := range t.avoid {
		if node != a.grant.GetNode() {
			j.strike(node)
		}
	}
	t.avoid = nil

	if a.fetching() && a.working.Before(j.shuffle.completed) {
		a.working = j.shuffle.completed // It finished between two heartbeats.
	}
	p.timed++
	p.timedFor += j.now.Sub(a.working)
	p.timedBytes += j.inputBytes(t, result.Bytes)

	winner := Winner{
		Attempt: a.id, Container: a.grant.GetContainer(), Node: a.grant.GetNode(), NodeURL: a.grant.GetNodeUrl(),
		Started: a.started, Finished: j.now, Result: result, Inputs: j.shuffle.digest,
	}
	j.adopt(t, winner, a.since)
	j.emit(Won{winner})
}

func (j *Job) inputBytes(t *task, shuffled int64) int64 {
	if t.id.Kind == Map {
		return j.cfg.Splits[t.id.Index].Bytes
	}
	return shuffled
}

// adopt makes w the task's winner, in place of any earlier one.
func (j *Job) adopt(t *task, w Winner, since uint64) {
	earlier := t.won
	j.discard(t)
	t.won = &outcome{attempt: w.Attempt, node: w.Node, result: w.Result, counters: j.counters.add(w.Result.Counters), since: since}
	t.won.wrote = len(w.Result.Manifest) > 0
	t.won.result.Counters, t.won.result.Steps, t.won.result.Empty, t.won.result.Manifest = nil, nil, nil, nil
	t.done = true
	j.phases[t.id.Kind].done++
	if j.shuffles(t) {
		j.published(t, earlier)
	}
}

// discard forgets a task's winner.
func (j *Job) discard(t *task) {
	if t.won != nil {
		j.counters.subtract(t.won.counters)
	}
	if t.done {
		j.phases[t.id.Kind].done--
	}
	t.won, t.done = nil, false
}

func (j *Job) exited(exit *pb.Exit) {
	a := j.byContainer[exit.GetContainer()]
	if a == nil {
		return
	}
	if a.position < 0 {
		delete(j.byContainer, exit.GetContainer())
		return
	}
	failure := Failure{Message: api.DescribeExit(exit)}
	switch reason := exit.GetReason(); {
	case reason == pb.ExitReason_EXIT_REASON_NODE_FAULT, reason == pb.ExitReason_EXIT_REASON_NODE_LOST:
		failure.NodeFault = true
	case api.Blameless(exit), reason == pb.ExitReason_EXIT_REASON_RELEASED:
		j.end(a, pb.SpanState_SPAN_STATE_KILLED, failure.Message)
		j.enqueue(a.task)
		return
	case reason == pb.ExitReason_EXIT_REASON_OUT_OF_MEMORY:
		// The node names a flag, which a Streaming job does not have.
		failure.Message += fmt.Sprintf(" (-D mapreduce.%s.memory.mb)", a.task.id.Kind)
	case a.failure != nil:
		failure = *a.failure
	case api.Succeeded(exit):
		failure.Message = "the process exited with status 0 before its task was done"
	}
	j.fail(a, failure, strings.TrimSuffix(exit.GetStderrTail(), failure.Logged))
}

// fail ends an attempt, and retries its task elsewhere or ends the job.
func (j *Job) fail(a *attempt, f Failure, stderr string) {
	t := a.task
	example := &pb.Failure{
		Name: a.id.String(), Node: a.grant.GetNode(), Container: a.grant.GetContainer(),
		Input: cmp.Or(f.Input, a.progress.Input, j.inputOf(t)), Message: f.Message, StderrTail: stderr,
	}
	state, count, limit := pb.SpanState_SPAN_STATE_FAILED, &t.failures, j.cfg.Policy[t.id.Kind].MaxAttempts
	if f.NodeFault {
		state, count, limit = pb.SpanState_SPAN_STATE_KILLED, &t.mishaps, maxMishaps
	}
	j.end(a, state, f.Message)
	t.shun(a.grant.GetNode())
	*count++
	fatal := *count >= limit && len(t.live) == 0 || f.Permanent
	alike := j.history.addFailure(t.id.Kind, example, fatal)
	if !fatal {
		j.enqueue(t)
		return
	}
	summary := fmt.Sprintf("%s %s failed %s on node %s", t.id.Kind, t.id, times(*count), a.grant.GetNode())
	if alike > *count {
		summary += fmt.Sprintf(" (%d attempts in all failed alike)", alike)
	}
	j.finish(Fail{summary + ": " + example.GetMessage()})
}

func times(n int) string {
	if n == 1 {
		return "once,"
	}
	return fmt.Sprintf("%d times, last", n)
}

// shun makes the task's next attempts go to another node, if there is one.
func (t *task) shun(node string) {
	if !slices.Contains(t.avoid, node) {
		t.avoid = append(t.avoid, node)
	}
}
