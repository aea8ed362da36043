package jobstate

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// Past these counts of asks, tasks do without their preferences, so that a master never runs out of ask ids.
const (
	maxLocalAsks = api.MaxAsksPerAttempt / 5
	maxAsks      = api.MaxAsksPerAttempt / 2
)

// purpose is why a task wants a container.
type purpose uint8

const (
	fresh purpose = iota
	retry
	backup // beside a straggler
)

// Maps go before reducers, which cannot finish without them, and a backup takes only what its own kind leaves.
var priorities = [2][3]int32{
	Map:    {retry: 6, fresh: 5, backup: 4},
	Reduce: {retry: 3, fresh: 2, backup: 1},
}

// shape is what tasks must have in common to share an ask.
type shape struct {
	kind          Kind
	purpose       purpose
	prefer, avoid []string
}

// demand is one ask, and the tasks that wait on it.
type demand struct {
	shape
	id      uint64
	queue   []*task // entries whose task.queued is elsewhere are stale
	waiting int
	granted uint32
	asked   uint32 // the total that was last sent
	dirty   bool
	resend  bool // although its total is the same
}

type askBook struct {
	all     []*demand // by id, from 1
	reduces []*demand
	byShape map[string]*demand
	plain   [2]*demand // fresh tasks with no preference
	dirty   []*demand
	avoid   []string // nodes that the whole job avoids
	held    bool     // reducers are held back
}

func (j *Job) demandFor(s shape) *demand {
	book := &j.asks
	if len(book.all) >= maxLocalAsks {
		s.prefer = nil
	}
	if len(book.all) >= maxAsks {
		s.avoid = nil
	}
	s.prefer, s.avoid = slices.Sorted(slices.Values(s.prefer)), slices.Sorted(slices.Values(s.avoid))
	key := fmt.Sprint(s.kind, s.purpose, s.prefer, s.avoid)
	d := book.byShape[key]
	if d == nil {
		d = &demand{shape: s, id: uint64(len(book.all) + 1)}
		book.all, book.byShape[key] = append(book.all, d), d
		if s.kind == Reduce {
			book.reduces = append(book.reduces, d)
		}
	}
	return d
}

// enqueue makes a task wait for a container, unless it has an attempt running.
func (j *Job) enqueue(t *task) {
	if len(t.live) > 0 {
		return
	}
	s := shape{kind: t.id.Kind, avoid: t.avoid}
	switch {
	case t.failures > 0 || len(t.avoid) > 0:
		s.purpose = retry
	case t.id.Kind == Map && len(j.cfg.Splits[t.id.Index].Hosts) > 0:
		s.prefer = j.cfg.Splits[t.id.Index].Hosts
	default:
		j.wait(t, j.asks.plain[t.id.Kind])
		return
	}
	j.wait(t, j.demandFor(s))
}

func (j *Job) wait(t *task, d *demand) {
	j.dequeue(t)
	t.queued, d.queue = d, append(d.queue, t)
	d.waiting++
	j.phases[d.kind].waiting++
	j.touch(d)
}

func (j *Job) dequeue(t *task) {
	d := t.queued
	if d == nil {
		return
	}
	t.queued = nil
	j.phases[d.kind].waiting--
	if d.waiting--; d.waiting == 0 {
		d.queue = nil
	}
	j.touch(d)
}

func (j *Job) touch(d *demand) {
	if !d.dirty {
		d.dirty, j.asks.dirty = true, append(j.asks.dirty, d)
	}
}

// interchangeable reports whether a map and a reducer can use each other's container.
func (j *Job) interchangeable() bool {
	return j.cfg.Policy[Map].Resources.Equal(j.cfg.Policy[Reduce].Resources)
}

// holdsReducers reports whether a container for a reducer could come at a map's expense. It cannot if the
// waiting maps would take any such container; asking for both at once then saves a small job a round trip.
func (j *Job) holdsReducers() bool {
	maps := &j.phases[Map]
	if maps.done < int(j.cfg.SlowStart*float64(len(maps.tasks))) {
		return true
	}
	return maps.waiting > 0 && (maps.waiting > j.asks.plain[Map].waiting || !j.interchangeable())
}

// wanted returns how many containers a demand should get now.
func (j *Job) wanted(d *demand) int {
	maps := &j.phases[Map]
	switch {
	case d.kind == Map:
		return d.waiting
	case j.holdsReducers():
		return 0
	case d.purpose == fresh && maps.done < len(maps.tasks):
		// Early reducers mostly wait, so a job with a few long maps must not fill a shared cluster with them.
		return max(0, min(d.waiting, maps.done+1-j.shuffle.fetching))
	}
	return d.waiting
}

func (j *Job) granted(grant *pb.Grant) {
	book := &j.asks
	if grant.GetAsk() == 0 || grant.GetAsk() > uint64(len(book.all)) {
		j.emit(Release{grant.GetContainer()})
		return
	}
	own := book.all[grant.GetAsk()-1]
	own.granted++
	j.touch(own)
	takers := []*demand{own}
	if j.interchangeable() && own.kind == Reduce {
		takers = []*demand{book.plain[Map], own}
	} else if j.interchangeable() {
		takers = []*demand{own, book.plain[Map], book.plain[Reduce]}
	}
	for _, d := range takers {
		if j.wanted(d) > 0 {
			for d.queue[0].queued != d {
				d.queue = d.queue[1:]
			}
			t := d.queue[0]
			d.queue = d.queue[1:]
			j.dequeue(t)
			j.launch(t, grant, d.purpose == backup)
			return
		}
	}
	j.emit(Release{grant.GetContainer()})
}

func (j *Job) updateAsks() {
	book := &j.asks
	j.touch(book.plain[Reduce])
	if held := j.holdsReducers(); held != book.held {
		book.held = held
		for _, d := range book.reduces {
			j.touch(d)
		}
	}
	for _, d := range book.dirty {
		j.ask(d, j.wanted(d))
	}
	book.dirty = book.dirty[:0]
}

func (j *Job) cancelAsks() {
	for _, d := range j.asks.all {
		j.ask(d, 0)
	}
}

func (j *Job) ask(d *demand, more int) {
	total := d.granted + uint32(more)
	unchanged := total == d.asked && !d.resend || more == 0 && d.asked <= total
	d.dirty = false
	if unchanged {
		return
	}
	d.asked, d.resend = total, false
	j.emit(Ask{&pb.Ask{
		Id: d.id, Total: total, Resources: j.cfg.Policy[d.kind].Resources.Proto(),
		Priority: priorities[d.kind][d.purpose], PreferNodes: d.prefer, AvoidNodes: slices.Concat(d.avoid, j.asks.avoid),
	}})
}

// Strikes against a node before the whole job avoids it, and the most nodes that it avoids.
const (
	maxStrikes      = 3
	maxAvoidedNodes = 32
)

// strike notes that a task which could not run on a node has succeeded on another.
func (j *Job) strike(node string) {
	if j.strikes[node]++; j.strikes[node] != maxStrikes || len(j.asks.avoid) == maxAvoidedNodes {
		return
	}
	j.asks.avoid = append(j.asks.avoid, node)
	for _, d := range j.asks.all {
		d.resend = true
		j.touch(d)
	}
}
