package jobstate

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api/pb"
)

// maxBlames is how many nodes one reducer may find down before its own node is the likelier fault.
const maxBlames = 3

// shuffleState tracks map outputs and who needs them.
type shuffleState struct {
	byNode    map[string][]*task // may name maps whose output has since moved
	lost      []*task            // maps to run again as soon as a reducer needs them
	losses    uint64             // a clock that orders the starts of reducers against lost outputs
	digest    uint64             // of every map's latest output
	fetching  int                // running reducers that lack some of their input
	completed time.Time          // when the last map finished
	starving  time.Time          // since when maps have waited while reducers fetch
}

// published records a map's new output. If its bytes differ from the earlier
// one's, reducers that mixed the two could lose records or count them twice.
func (j *Job) published(t *task, earlier *outcome) {
	j.shuffle.byNode[t.won.node] = append(j.shuffle.byNode[t.won.node], t)
	j.shuffle.completed = j.now
	j.shuffle.digest += t.won.digest()
	if earlier == nil {
		return
	}
	j.shuffle.digest -= earlier.digest()
	if earlier.result.Checksum == t.won.result.Checksum {
		return
	}
	why := fmt.Sprintf("%s gave different output when it ran again", t.id)
	for i := range j.phases[Reduce].tasks {
		reader := &j.phases[Reduce].tasks[i]
		if reader.done && reader.won.since < earlier.lostAt {
			j.discard(reader)
		}
		for _, a := range slices.Clone(reader.live) {
			if a.since < earlier.lostAt {
				j.kill(a, why)
			}
		}
		if !reader.done && (reader.queued == nil || reader.queued.purpose == backup) {
			j.enqueue(reader)
		}
	}
	j.history.unstable = t.id.String()
}

func (o *outcome) digest() uint64 {
	sum := sha256.Sum256(fmt.Append(nil, o.attempt.Task.Index, o.result.Checksum))
	return binary.LittleEndian.Uint64(sum[:])
}

// withdraw notes that a finished map's output cannot be read.
func (j *Job) withdraw(t *task) {
	j.shuffle.losses++
	t.done, t.won.lostAt = false, j.shuffle.losses
	j.phases[Map].done--
	j.shuffle.lost = append(j.shuffle.lost, t)
	j.emit(OutputLost{t.id.Index})
}

// rerunLostMaps leaves lost outputs alone while every reducer has its input.
func (j *Job) rerunLostMaps() {
	if j.shuffle.fetching == 0 && j.phases[Reduce].waiting == 0 {
		return
	}
	for _, t := range j.shuffle.lost {
		if !t.done {
			j.enqueue(t)
		}
	}
	j.shuffle.lost = nil
}

func (j *Job) fetchFailed(reducer *attempt, fault FetchFault) {
	t := j.task(TaskID{Map, fault.Map})
	if t == nil || !t.done || t.won.result.File != fault.File {
		return
	}
	node := t.won.node
	why := fmt.Sprintf("cannot fetch map output from node %s: %s", node, fault.Message)
	if !fault.NodeDown {
		j.loseOutput(t, why, true)
		return
	}
	if !slices.Contains(reducer.blames, node) {
		reducer.blames = append(reducer.blames, node)
	}
	if len(reducer.blames) < maxBlames {
		j.loseNode(node, why, true)
		return
	}
	j.emit(Release{reducer.grant.GetContainer()})
	j.fail(reducer, Failure{Message: why, NodeFault: true}, "")
}

func (j *Job) loseNode(node, why string, mishap bool) {
	for _, t := range j.shuffle.byNode[node] {
		if t.done && t.won.node == node && !j.over {
			j.loseOutput(t, why, mishap)
		}
	}
	delete(j.shuffle.byNode, node)
}

func (j *Job) loseOutput(t *task, why string, mishap bool) {
	j.withdraw(t)
	t.shun(t.won.node)
	if mishap {
		t.mishaps++
	}
	fatal := t.mishaps >= maxMishaps
	j.history.lostOutputs++
	j.history.addFailure(Map, &pb.Failure{Name: t.won.attempt.String(), Node: t.won.node, Input: j.inputOf(t), Message: why}, fatal)
	if fatal {
		j.finish(Fail{fmt.Sprintf("the output of map %s was lost %d times: %s", t.id, t.mishaps, why)})
	}
}

// starvationGrace is how long maps wait before reducers make room. The container of a failed map is free again well within it.
const starvationGrace = 500 * time.Millisecond

// makeRoomForMaps gives up reducers that can only wait, until maps hold most of the job's containers.
func (j *Job) makeRoomForMaps() {
	s, maps := &j.shuffle, &j.phases[Map]
	if maps.waiting == 0 || s.fetching == 0 || maps.running > s.fetching {
		s.starving = time.Time{}
		return
	}
	if s.starving.IsZero() {
		s.starving = j.now
	}
	if j.now.Sub(s.starving) < starvationGrace {
		return
	}
	s.starving = j.now
	idle := slices.DeleteFunc(slices.Clone(j.running), func(a *attempt) bool { return !a.fetching() })
	// The youngest have fetched the least.
	slices.SortStableFunc(idle, func(a, b *attempt) int { return b.started.Compare(a.started) })
	for _, a := range idle[:min(maps.waiting, (s.fetching-maps.running)/2+1)] {
		j.kill(a, "given up to make room for a map")
		j.enqueue(a.task)
	}
}
