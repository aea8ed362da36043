package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/mrapp/mrcore"
)

// staging models a job's staging area. The client makes it, and each master takes it over, which fences the earlier ones.
type staging struct {
	owner   uint32
	notes   []mrcore.Winner                 // of maps that feed reducers
	writers map[mrcore.TaskID]mrcore.Winner // of tasks with files for the output
}

// mapReduce is the shell around the MapReduce master's core.
type mapReduce struct {
	*master
	core       *mrcore.Job
	committing bool
	unrecorded []mrcore.Winner
	outputs    []*mrcore.Winner // by map; nil where there is none to offer
	reducers   []*task
}

func runMapReduce(m *master, registered *pb.RegisterResponse) {
	j := m.job
	if len(registered.GetCheckpoint()) > 0 {
		m.w.note("commit finished by a successor")
		j.staging = nil
		m.finish(true, "")
		return
	}
	if j.staging != nil {
		j.staging.owner = max(j.staging.owner, m.attempt.Number)
	}
	config := j.config
	config.Master = m.attempt.Number
	mr := &mapReduce{master: m, core: mrcore.NewJob(config), committing: registered.GetCommitting(), outputs: make([]*mrcore.Winner, len(config.Splits))}
	if !mr.ownsStaging() {
		return
	}
	winners := slices.AppendSeq(slices.Clone(j.staging.notes), maps.Values(j.staging.writers))
	slices.SortFunc(winners, func(a, b mrcore.Winner) int {
		x, y := a.Attempt, b.Attempt
		return cmp.Or(cmp.Compare(x.Master, y.Master), cmp.Compare(x.Number, y.Number), cmp.Compare(x.Task.Kind, y.Task.Kind), cmp.Compare(x.Task.Index, y.Task.Index))
	})
	if len(winners) > 0 {
		m.w.note("winners recovered", len(winners))
	}
	mr.core.Recover(winners, func(winner mrcore.Winner) bool {
		n := m.w.nodeNamed(winner.Node)
		_, served := n.files[m.attempt.App.String()][winner.Result.File]
		known := slices.ContainsFunc(registered.GetNodes(), func(a *pb.NodeAddress) bool { return a.GetName() == n.name })
		return mr.committing || known && (served || !n.answers())
	})
	m.handle = mr.fromCluster
	mr.perform(mr.core.Start(m.w.clock()))
	mr.tick()
}

// ownsStaging exits if a later master has taken over, or the application has been cleaned up.
func (mr *mapReduce) ownsStaging() bool {
	if s := mr.job.staging; s == nil || s.owner != mr.attempt.Number {
		mr.w.note("master fenced by storage", mr.attempt)
		mr.exit(1)
	}
	return !mr.dead
}

func (mr *mapReduce) fromCluster(event *pb.Event) {
	switch what := event.GetWhat().(type) {
	case *pb.Event_Granted:
		mr.step(mrcore.Granted{Grant: what.Granted})
	case *pb.Event_Exited:
		mr.step(mrcore.Exited{Exit: what.Exited})
	case *pb.Event_NodeGone:
		mr.step(mrcore.NodeGone{Node: what.NodeGone})
	}
}

func (mr *mapReduce) tick() {
	if mr.handle == nil {
		return
	}
	if mr.record() {
		mr.step(mrcore.Tick{})
		mr.w.on(&mr.process, mrcore.TickInterval, mr.tick)
	}
}

func (mr *mapReduce) step(event mrcore.Event) { mr.perform(mr.core.Step(mr.w.clock(), event)) }

func (mr *mapReduce) perform(effects []mrcore.Effect) {
	for _, effect := range effects {
		switch e := effect.(type) {
		case mrcore.Ask:
			if mr.committing {
				mr.w.failf("%s asks for containers past its point of no return", mr.attempt)
			}
			mr.ask(e.Ask)
		case mrcore.Release:
			mr.ledger.Release(e.Container)
		case mrcore.Launch:
			mr.launch(e.Grant, func(c *container) { startTask(mr, c, e.Attempt) })
		case mrcore.Won:
			mr.won(e.Winner)
		case mrcore.OutputLost:
			mr.w.note("map output lost", mr.attempt, e.Map)
			mr.outputs[e.Map] = nil
		case mrcore.Commit:
			mr.commit(e.Attempts)
		case mrcore.Fail:
			mr.w.note("job failed", mr.attempt, e.Diagnostics)
			mr.finish(false, e.Diagnostics)
		}
	}
	if len(effects) > 0 {
		mr.update()
	}
}

func (mr *mapReduce) won(winner mrcore.Winner) {
	mr.w.note("attempt won", mr.attempt, winner.Attempt, winner.Node)
	if winner.Attempt.Master == mr.attempt.Number {
		mr.unrecorded = append(mr.unrecorded, winner)
	}
	if winner.Result.File == "" {
		return
	}
	mr.outputs[winner.Attempt.Task.Index] = &winner
	mr.reducers = slices.DeleteFunc(mr.reducers, func(t *task) bool { return t.dead })
	for _, t := range mr.reducers {
		mr.w.send(&t.fromMaster, &t.process, func() { t.offers[winner.Attempt.Task.Index] = &winner })
	}
}

// record writes winners to the staging area. Records are written side by side, so a crash may keep any of them.
func (mr *mapReduce) record() bool {
	if len(mr.unrecorded) == 0 || !mr.ownsStaging() {
		return !mr.dead
	}
	crashes, s := mr.w.unlucky(0.02), mr.job.staging
	for _, winner := range mr.unrecorded {
		switch {
		case crashes && mr.w.chance(0.5):
		case len(winner.Result.Manifest) > 0:
			s.writers[winner.Attempt.Task] = winner
		default:
			s.notes = append(s.notes, winner)
		}
	}
	if mr.unrecorded = nil; crashes {
		mr.exit(137)
	}
	return !crashes
}

// commit takes the steps that package commit describes, with a chance of a fault before each.
func (mr *mapReduce) commit(attempts []mrcore.AttemptID) {
	mr.handle = nil
	mr.checkCounters()
	saved := &pb.SaveCheckpointRequest{Checkpoint: []byte("published"), Sequence: 1}
	mr.riskily(func() {
		if !mr.record() || !mr.ownsStaging() {
			return
		}
		mr.then(func(rm *manager) error { return rm.BeginCommit(mr.attempt) }, func() {
			mr.riskily(func() {
				if !mr.ownsStaging() {
					return
				}
				mr.publish(attempts)
				mr.riskily(func() {
					mr.then(func(rm *manager) error { return rm.SaveCheckpoint(mr.attempt, saved) }, func() {
						mr.job.staging = nil
						mr.riskily(func() { mr.finish(true, "") })
					})
				})
			})
		})
	})
}

func (mr *mapReduce) riskily(next func()) {
	w := mr.w
	switch {
	case w.unlucky(0.06):
		w.note("master crashed in its commit", mr.attempt)
		w.on(&mr.process, 0, func() { mr.exit(137) })
	case w.unlucky(0.03):
		w.freeze(mr.node, 2*nodeTimeout)
	case w.unlucky(0.04):
		w.kill(mr.job)
	}
	w.on(&mr.process, w.upTo(10*time.Millisecond), next)
}
