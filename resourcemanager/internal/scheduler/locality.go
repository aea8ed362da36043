package scheduler

import (
	"slices"
	"time"
)

// The levels of locality. A request waits a while at each, and then runs anywhere.
const (
	onNode = iota
	inRack
	levels
)

// locality indexes a group's requests by where they would like to run. They
// stay in it when their wait is over, and so still take a near node first.
type locality struct {
	levels  [levels]level
	scanned uint64 // nodes that gained room after this are not among the candidates yet
}

type level struct {
	waiting    []*request // for no worse than this level, oldest first
	byPlace    map[string][]*request
	candidates []*node // may have both room and a request that wants them
}

// enqueue puts a request at the best level, from the given one on, at which it could run.
func (s *Scheduler) enqueue(r *request, from int) {
	g := r.group
	if spec := r.ask.spec; len(spec.GetPreferNodes())+len(spec.GetPreferRacks()) > 0 {
		for i := from; i < levels; i++ {
			// A gang takes near nodes if they are free, but waits for none.
			if s.index(r, i) && !g.gang {
				g.locality.levels[i].waiting = append(g.locality.levels[i].waiting, r)
				return
			}
		}
	}
	g.anywhere = append(g.anywhere, r)
}

// index enters a request under its places at one level, and reports whether it has any.
func (s *Scheduler) index(r *request, i int) (found bool) {
	g := r.group
	usable := func(n *node) bool { return !n.Closed && n.isIn(g.shape.pool) && g.size().FitsIn(n.besideMasters()) }
	for _, place := range s.preferred(r, i) {
		nodes := s.places[i].nodes(place)
		if !slices.ContainsFunc(nodes, usable) {
			continue
		}
		if g.locality == nil {
			g.locality = &locality{scanned: s.clock}
		}
		l := &g.locality.levels[i]
		if l.byPlace == nil {
			l.byPlace = map[string][]*request{}
		}
		if l.first(place) == nil {
			l.candidates = append(l.candidates, nodes...)
		}
		l.byPlace[place], found = append(l.byPlace[place], r), true
	}
	return found
}

func (s *Scheduler) preferred(r *request, i int) []string {
	if i == onNode {
		return r.ask.spec.GetPreferNodes()
	}
	racks := slices.Clone(r.ask.spec.GetPreferRacks())
	for _, name := range r.ask.spec.GetPreferNodes() {
		for _, n := range s.places[onNode].nodes(name) {
			racks = append(racks, n.Rack)
		}
	}
	slices.Sort(racks)
	return slices.Compact(racks)
}

// relax moves on the requests that have waited long enough, and returns when the next will have.
func (s *Scheduler) relax(g *group) (next time.Time) {
	for i := range levels {
		l := &g.locality.levels[i]
		for l.waiting = live(l.waiting); len(l.waiting) > 0; l.waiting = live(l.waiting[1:]) {
			r := l.waiting[0]
			due := r.since.Add(s.options.LocalityDelay)
			if due.After(s.now) {
				next = earlier(next, due)
				break
			}
			r.since = due // not now, which may be much later
			s.enqueue(r, i+1)
		}
	}
	return next
}

// matchNear returns a request and a node with room that it prefers, or nils.
func (s *Scheduler) matchNear(g *group, allowed func(*node) bool) (*request, *node) {
	loc := g.locality
	g.shape.searchGained(loc.scanned, func(n *node) bool {
		for i := range levels {
			if loc.wanting(i, n) != nil {
				loc.levels[i].candidates = append(loc.levels[i].candidates, n)
			}
		}
		return false
	})
	loc.scanned = s.clock
	for i := range levels {
		l := &loc.levels[i]
		for len(l.candidates) > 0 {
			n := l.candidates[0]
			l.candidates = l.candidates[1:]
			if n.Closed || !g.size().FitsIn(n.available) || !n.isIn(g.shape.pool) || !allowed(n) {
				continue
			}
			if r := loc.wanting(i, n); r != nil {
				l.candidates = append(l.candidates, n) // at the back, to spread the work
				return r, n
			}
		}
	}
	return nil, nil
}

func (loc *locality) wanting(i int, n *node) *request {
	l := &loc.levels[i]
	if i == inRack {
		return l.first(n.Rack)
	}
	if r := l.first(n.Name); r != nil {
		return r
	}
	return l.first(n.Host)
}

func (l *level) first(place string) *request {
	list := l.byPlace[place]
	if len(list) > 0 && isDead(list[0]) {
		list = live(list)
		l.byPlace[place] = list
	}
	if len(list) == 0 {
		return nil
	}
	return list[0]
}

func (loc *locality) sweep() {
	for i := range levels {
		l := &loc.levels[i]
		l.waiting = slices.DeleteFunc(l.waiting, isDead)
		for place, list := range l.byPlace {
			if l.byPlace[place] = slices.DeleteFunc(list, isDead); len(l.byPlace[place]) == 0 {
				delete(l.byPlace, place)
			}
		}
	}
}

// earlier treats the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
