package scheduler

import "time"

// pass is the state of one call of Schedule.
type pass struct {
	now    time.Time
	limit  int
	name   Namer
	plan   Plan
	again  bool   // a grant may have helped a group that holds room, whose turn is over
	rivals [2]int // how many shapes hasRival has ruled out, with masters and without
}

func (p *pass) full() bool { return len(p.plan.Grants) >= p.limit }

// Schedule makes about limit grants at most (a gang is never split), and counts
// them as held at once. A pass with nothing to do costs next to nothing, so
// call it after every batch of changes.
func (s *Scheduler) Schedule(now time.Time, limit int, name Namer) Plan {
	s.pass = pass{now: now, limit: limit, name: name, plan: Plan{Grants: s.plan.Grants[:0], Preempt: s.plan.Preempt[:0]}}
	s.takeFresh()
	review := s.groups.len() > 0 && !now.Before(s.nextReview)
	if review {
		s.nextReview = now.Add(reviewInterval)
		s.expireHolds()
	}
	if review || !s.nextRelax.IsZero() && !now.Before(s.nextRelax) {
		s.nextRelax = time.Time{}
		s.wakeTimed()
	}
	if s.changed {
		if s.ranksStale {
			s.rerankAll()
		}
		s.redeemHolds()
		s.wakeFitting()
		s.grantInTurn()
		s.changed = s.full() || s.again
	}
	if review && !s.full() {
		s.restoreGuarantees()
		s.breakDeadlock()
	}
	s.plan.More = s.changed
	if s.groups.len() > 0 {
		s.plan.Wake = earlier(s.nextReview, s.nextRelax)
	}
	return s.plan
}

// takeFresh starts the clocks of new requests.
func (s *Scheduler) takeFresh() {
	for _, r := range s.fresh {
		if isDead(r) {
			continue
		}
		if r.group.born.IsZero() {
			r.group.born = s.now
		}
		r.since = s.now
		s.enqueue(r, onNode)
	}
	clear(s.fresh)
	s.fresh = s.fresh[:0]
}

// wakeTimed wakes every group that the passing of time may have helped.
func (s *Scheduler) wakeTimed() {
	for _, g := range s.groups.items {
		if g.parkedOn != &s.unadmitted {
			s.wake(g)
		}
	}
}

// wakeFitting wakes the groups that wait for room, if some has come free for them.
func (s *Scheduler) wakeFitting() {
	for _, sh := range s.shapes.items {
		if sh.waiters.len() > 0 && sh.searchGained(max(sh.wokeAt, sh.fullAt), anyNode) != nil {
			s.wakeAll(&sh.waiters)
		}
		sh.wokeAt = s.clock
	}
}

func (s *Scheduler) grantInTurn() {
	for !s.full() {
		g := s.root.turn.first()
		if g == nil {
			return
		}
		if g.held == g.count {
			s.park(g, nil)
			continue
		}
		if account := g.app.overLimit(g.batchSize(), (*usage).charged); account != nil {
			s.reserveHeadroom(g, account)
			s.park(g, &account.waiters)
			continue
		}
		switch s.place(g) {
		case placed:
		case notAdmitted:
			s.park(g, &s.unadmitted)
		case tooFar:
			s.park(g, &g.shape.waiters)
		case noRoom:
			if !s.hasRival(g, false) {
				// The cluster is full. Leaving everyone active saves waking them all for each container that ends.
				return
			}
			if !s.mayReserve(g) || !s.hasRival(g, true) || !s.reserve(g) {
				s.park(g, &g.shape.waiters)
			}
		}
	}
}

// hasRival reports whether an active group other than g may have room. Room
// only shrinks while groups take turns, so no shape is ruled out twice.
func (s *Scheduler) hasRival(g *group, tasksOnly bool) bool {
	ruledOut := &s.rivals[0]
	if tasksOnly {
		ruledOut = &s.rivals[1]
	}
	for i := *ruledOut; i < s.shapes.len(); i++ {
		sh := s.shapes.items[i]
		if sh.active == 0 || tasksOnly && sh.master || s.find(sh, anyNode) == nil {
			if i == *ruledOut {
				*ruledOut++
			}
		} else if sh != g.shape || sh.active > 1 {
			return true
		}
	}
	return false
}

type outcome uint8

const (
	placed outcome = iota
	noRoom
	tooFar      // there is room, but not where it would like to run
	notAdmitted // a master, which would leave too little room for tasks
)

// place grants a group one batch, if nodes allow. The caller has checked its limits.
func (s *Scheduler) place(g *group) outcome {
	allowed := g.allowed()
	if g.role == Master {
		n, result := s.nodeForMaster(g, allowed)
		if n != nil {
			s.grant(g.anywhere[0], n)
		}
		return result
	}
	batch := g.batch()
	if batch > 1 && s.roomNow(g.shape, batch, allowed) < batch {
		return noRoom
	}
	for range batch {
		r, n, result := s.match(g, allowed)
		if result != placed {
			return result
		}
		s.grant(r, n)
	}
	return placed
}

func (s *Scheduler) match(g *group, allowed func(*node) bool) (*request, *node, outcome) {
	var relaxes time.Time
	if g.locality != nil {
		relaxes = s.relax(g)
		if r, n := s.matchNear(g, allowed); r != nil {
			return r, n, placed
		}
	}
	n := s.find(g.shape, allowed)
	if n == nil {
		return nil, nil, noRoom
	}
	if g.anywhere = live(g.anywhere); len(g.anywhere) == 0 {
		s.nextRelax = earlier(s.nextRelax, relaxes)
		return nil, nil, tooFar
	}
	return g.anywhere[0], n, placed
}

func (s *Scheduler) grant(r *request, n *node) {
	g, k := r.group, r.ask
	id := s.name(g.app.ID, g.role)
	s.plan.Grants = append(s.plan.Grants,
		Container{ID: id, Role: g.role, Node: n.Name, Resources: g.size(), Ask: k.spec.GetId(), Priority: g.priority})
	s.clock++
	for t := &g.turn; t != nil; t = t.parent {
		t.served = s.clock
	}
	g.turn.reranked()
	k.granted++
	s.add(&container{app: g.app, node: n, ask: k, size: g.size(), key: containerKey(id), priority: g.priority, role: g.role},
		g.pendingChange(-1))
	s.adjust(r, -1)
}
