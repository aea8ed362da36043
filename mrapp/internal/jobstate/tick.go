package jobstate

import (
	"fmt"
	"slices"
	"time"
)

const (
	// startTimeout is the least that an attempt gets to reach its master, since its node may first fetch large files.
	startTimeout = 10 * time.Minute
	// exitTimeout is how long a process may stay after it has reported its end.
	exitTimeout = 10 * time.Second
	// pauseThreshold is the gap between ticks that shows that the master itself was not running.
	pauseThreshold = 4 * TickInterval

	minStragglerAge = 3 * time.Second
	stragglerFactor = 3                // how many times slower than its finished peers
	silence         = 10 * time.Second // without heartbeats: the process or its machine has stopped
	maxBackups      = 2                // for one task
)

func (j *Job) tick() {
	if gap := j.now.Sub(j.ticked); gap > pauseThreshold {
		j.excuse(gap - TickInterval)
	}
	j.ticked = j.now
	for len(j.leaving) > 0 && j.now.Sub(j.leaving[0].advanced) > exitTimeout {
		if container := j.leaving[0].grant.GetContainer(); j.byContainer[container] != nil {
			delete(j.byContainer, container)
			j.emit(Release{container})
		}
		j.leaving = j.leaving[1:]
	}
	for _, a := range slices.Clone(j.running) {
		if failure, stuck := j.stuck(a); stuck && a.position >= 0 {
			j.emit(Release{a.grant.GetContainer()})
			j.fail(a, failure, "")
		}
	}
	if !j.over {
		j.speculate()
		j.makeRoomForMaps()
	}
}

// excuse holds no attempt to account for a time in which the master could not hear it.
func (j *Job) excuse(pause time.Duration) {
	shift := func(at *time.Time) {
		if !at.IsZero() {
			*at = at.Add(min(pause, j.now.Sub(*at)))
		}
	}
	for _, a := range j.running {
		shift(&a.advanced)
		shift(&a.heard)
		shift(&a.working)
	}
}

func (j *Job) stuck(a *attempt) (Failure, bool) {
	idle, timeout := j.now.Sub(a.advanced), j.cfg.Timeout
	switch {
	case a.failure != nil:
		return *a.failure, idle > exitTimeout
	case timeout == 0 || idle <= timeout:
		return Failure{}, false
	case a.heard.IsZero():
		return Failure{Message: "the process did not call its master in time"}, idle > startTimeout
	}
	return Failure{Message: fmt.Sprintf("no progress for %s; report progress, or raise --task-timeout (-D mapreduce.task.timeout)", timeout)}, true
}

// speculate asks for a second attempt beside each straggler, for at most a tenth of the running tasks.
func (j *Job) speculate() {
	room := 1 + len(j.running)/10
	var stragglers []*attempt
	for _, a := range j.running {
		switch t := a.task; {
		case t.queued != nil && !j.straggles(a):
			j.dequeue(t)
		case t.queued != nil, t.live[0] != a:
			room--
		case len(t.live) == 1 && t.backups < maxBackups && j.phases[t.id.Kind].waiting == 0 && j.straggles(a):
			stragglers = append(stragglers, a)
		}
	}
	for _, a := range stragglers[:max(0, min(room, len(stragglers)))] {
		avoid := slices.Concat(a.task.avoid, []string{a.grant.GetNode()})
		j.wait(a.task, j.demandFor(shape{kind: a.id.Task.Kind, purpose: backup, avoid: avoid}))
	}
}

// straggles reports whether a fresh attempt would probably finish well before this one.
// An attempt that is slow because its input is large is no straggler.
func (j *Job) straggles(a *attempt) bool {
	p := &j.phases[a.id.Task.Kind]
	switch {
	case !j.cfg.Policy[a.id.Task.Kind].Speculate || a.failure != nil:
		return false
	case !a.heard.IsZero() && j.now.Sub(a.heard) > silence:
		return true
	case p.timed == 0 || a.fetching():
		return false
	}
	expected := p.timedFor.Seconds() / float64(p.timed)
	if p.timedBytes > 0 {
		expected *= max(1, float64(j.inputBytes(a.task, a.progress.Bytes))*float64(p.timed)/float64(p.timedBytes))
	}
	elapsed := j.now.Sub(a.working).Seconds()
	if elapsed < max(minStragglerAge.Seconds(), expected) {
		return false
	}
	// An attempt that has stood still for some time is likely to stand as long again, however far it has come.
	fraction := min(max(a.progress.Fraction, 0.01), 1)
	remaining := max(elapsed*(1-fraction)/fraction, j.now.Sub(a.advanced).Seconds())
	return remaining > expected && elapsed+remaining > stragglerFactor*expected
}
