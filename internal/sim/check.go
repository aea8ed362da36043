package sim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/mrapp/mrcore"
	"github.com/bobbin/bobbin/resourcemanager/rmcore"
)

// checkCommitted looks at the state after each entry of the log.
func (w *world) checkCommitted() {
	for _, n := range w.truth.Nodes {
		if n != nil && !n.Used.FitsIn(n.Capacity()) {
			w.failf("node %s has %s, and was granted %s", n.Name, n.Capacity(), n.Used)
		}
	}
	for _, j := range w.jobs {
		a := w.truth.Apps[j.id]
		if a == nil {
			if j.id != (api.AppID{}) && w.truth.Record(j.id) == nil {
				w.failf("%s was acknowledged, and is not in the log", j.id)
			}
			continue
		}
		for ask, count := range a.Attempt.Granted {
			if j.gang > 0 && count != j.gang {
				w.failf("%s has %d containers of its gang %d of %d", j.id, count, ask, j.gang)
			}
		}
	}
}

func (w *world) checkReplica(whose string, s *rmcore.State) {
	if !bytes.Equal(s.Snapshot().Bytes(), w.truth.Snapshot().Bytes()) {
		w.failf("the state of %s is not what the log gives", whose)
	}
}

// checkGrantIsLogged runs when a grant is about to leave a manager.
func (w *world) checkGrantIsLogged(id api.ContainerID, node string) {
	logged := w.truth.Record(id.App()) != nil
	if a := w.truth.Apps[id.App()]; a != nil {
		logged = a.Attempt.Number > id.Attempt.Number || a.Attempt.Number == id.Attempt.Number && a.Attempt.LastSeq >= id.Seq
	}
	if c, live := w.truth.Container(id); !logged || live && c.Node.Name != node {
		w.failf("the grant of %s on %s was sent before it was in the log", id, node)
	}
	if earlier, ok := w.grantedOn[id]; ok && earlier != node {
		w.failf("%s was granted on %s and on %s", id, earlier, node)
	}
	w.grantedOn[id] = node
}

func (w *world) checkStart(c *container) {
	if w.started[c.id] {
		w.failf("%s started a second process", c.id)
	}
	w.started[c.id] = true
	var used api.Resources
	for _, other := range c.node.containers {
		used = used.Add(other.size)
	}
	if !used.FitsIn(c.node.capacity) {
		w.failf("node %s has %s, and runs %s", c.node.name, c.node.capacity, used)
	}
}

// checkEvent holds the managers to what a master is promised: no more than it asked for, and one exit after each grant.
func (m *master) checkEvent(event *pb.Event) {
	if grant := event.GetGranted(); grant != nil {
		if m.granted[grant.GetAsk()]++; m.granted[grant.GetAsk()] > m.mostAsked[grant.GetAsk()] || m.holding[grant.GetContainer()] {
			m.w.failf("%s was granted, and not asked for", grant.GetContainer())
		}
		m.holding[grant.GetContainer()] = true
	}
	if exit := event.GetExited(); exit != nil {
		if !m.holding[exit.GetContainer()] {
			m.w.failf("%s ended twice, or was never granted", exit.GetContainer())
		}
		delete(m.holding, exit.GetContainer())
	}
}

func (mr *mapReduce) checkCounters() {
	config := mr.job.config
	want := map[string]int64{mrcore.Map.String(): int64(len(config.Splits)), mrcore.Reduce.String(): int64(config.Reduces)}
	for _, counter := range mr.core.Report().GetCounters() {
		if counter.GetGroup() == counterGroup {
			want[counter.GetName()] -= counter.GetValue()
		}
	}
	for kind, missing := range want {
		if missing != 0 {
			mr.w.failf("the counters of %s are off by %d %s tasks", mr.attempt, missing, kind)
		}
	}
}

// publish makes the job's output appear. It must be whole, consistent, final and wanted.
func (mr *mapReduce) publish(attempts []mrcore.AttemptID) {
	w, j := mr.w, mr.job
	w.note("output published", mr.attempt, attempts)
	if a := w.truth.Apps[mr.attempt.App]; a == nil || a.State != rmcore.Committing {
		w.failf("%s publishes, and is not past its point of no return", mr.attempt)
	}
	if j.output != nil && !slices.Equal(j.output, attempts) {
		w.failf("%s publishes %v over %v", mr.attempt, attempts, j.output)
	}
	j.output = attempts
	last, parts := mrcore.Reduce, j.config.Reduces
	if parts == 0 {
		last, parts = mrcore.Map, len(j.config.Splits)
	}
	if len(attempts) != parts {
		w.failf("%s publishes %v as its %d parts", mr.attempt, attempts, parts)
	}
	for i, attempt := range attempts {
		read, finished := j.read[attempt]
		if attempt.Task != (mrcore.TaskID{Kind: last, Index: i}) || !finished || j.staging.writers[attempt.Task].Attempt != attempt {
			w.failf("%s publishes %s as part %d", mr.attempt, attempt, i)
		}
		if !slices.Equal(read, j.read[attempts[0]]) {
			w.failf("%s and %s of %s read different map outputs: %v and %v", attempts[0], attempt, mr.attempt, j.read[attempts[0]], read)
		}
	}
}

// awaitEnd runs once the faults have stopped. It returns drained nodes to service, and ends the run when all is quiet.
func (w *world) awaitEnd() {
	for _, n := range w.truth.Nodes {
		if n.Drain != rmcore.InService {
			command(w, new(process), func(m *manager) (*pb.Node, error) { return m.UndrainNode(n.Name) }, func(_ *pb.Node, err error) { w.must(err) })
		}
	}
	left := w.leftOver()
	switch {
	case left == "":
		w.checkReplica("the leader", w.leader.State())
		w.checkReplica("a follower", w.replica)
		for _, j := range w.jobs {
			j.checkOutcome()
		}
		w.over = true
	case w.now > w.calmAt+settleTime:
		w.failf("long after the last fault, %s%s", left, w.describeWaits())
	default:
		w.after(time.Second+w.upTo(time.Second), w.awaitEnd)
	}
}

// leftOver names something that has yet to end.
func (w *world) leftOver() string {
	for _, j := range w.jobs {
		if w.truth.Record(j.id) == nil {
			return j.spec.GetName() + " has not ended"
		}
	}
	for _, n := range w.nodes {
		if len(n.containers)+len(n.files)+len(n.exits) > 0 {
			return fmt.Sprintf("node %s has %d processes, %d directories and %d exits", n.name, len(n.containers), len(n.files), len(n.exits))
		}
	}
	if m := w.leader; m == nil || len(m.proposed) > 0 || m.Busy() {
		return "the leader is not at rest"
	}
	return ""
}

func (w *world) describeWaits() (text string) {
	for _, a := range w.truth.SortedApps() {
		if w.leader != nil {
			status, _ := w.leader.GetApplication(caller, a.ID) // It only adds to a failure's text.
			text += fmt.Sprintf("\n%v", status.Application)
		}
	}
	return text
}

func (j *job) checkOutcome() {
	w, app := j.w, j.w.truth.Record(j.id).View
	state, why := app.GetState(), app.GetDiagnostics()
	w.note("job ended "+api.Word(state), j.id, why)
	switch {
	case j.gang == 0 && (state == rmcore.Succeeded) != (j.output != nil):
		w.failf("%s has %s, and its output is %v", j.id, api.Word(state), j.output)
	case state == rmcore.Succeeded && (j.doomed || j.killed):
		w.failf("%s succeeded, although it was killed or cannot work", j.id)
	case state == rmcore.Killed && !j.killSent:
		w.failf("%s was killed by nobody", j.id)
	case state == rmcore.Failed && !j.mayFail(why):
		w.failf("%s failed for faults that should cost it nothing: %s", j.id, why)
	case state != rmcore.Succeeded && len(app.GetAttempts()) > 0 && !j.cleanedUp:
		w.failf("%s was not cleaned up: %s", j.id, why)
	}
}

func (j *job) mayFail(why string) bool {
	for task, faults := range j.blamed {
		if faults >= taskAttempts && strings.Contains(why, task.String()) {
			return true
		}
	}
	return j.doomed && strings.Contains(why, "-000000 failed")
}
