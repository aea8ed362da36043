package scheduler

import (
	"cmp"
	"slices"
	"time"
)

// maxHoldTime is where the doubling of a reservation's time stops.
const maxHoldTime = 24 * time.Hour

// holds is the room that is kept for a group. It counts as the group's in
// shares and limits. A node holds room for one group at a time.
type holds struct {
	held  int64      // containers; more than nodes have if only a limit's headroom is held
	ready int64      // those of them that have room already
	nodes set[*node] // where

	// What a reservation waits for may itself wait for the reserved room. So it
	// lapses, pauses for as long as it lasted, and comes back for twice as long.
	holdTime            time.Duration
	heldUntil, pausedTo time.Time

	preempting  bool
	claimDelay  time.Duration // grows while preemption finds no victims
	nextClaimAt time.Time
}

// hold changes by how many containers room is kept for a group, on a node or only in its limits.
func (s *Scheduler) hold(g *group, n *node, more int64) {
	if g.held == 0 {
		s.holders.add(g)
		s.renewHold(g)
	}
	if g.held += more; g.held == 0 {
		s.holders.remove(g)
		g.preempting = false
	}
	s.book(g.app, &usage{held: g.size().Times(more)})
	if n == nil {
		return
	}
	if n.holder == nil {
		n.holder = g
		g.nodes.add(n)
		s.heldNodes++
	}
	if n.held += more; n.held == 0 {
		g.ready -= n.ready
		n.holder, n.ready = nil, 0
		g.nodes.remove(n)
		s.heldNodes--
	}
	if more < 0 {
		s.gain(n)
	} else {
		s.refresh(n)
	}
}

func (s *Scheduler) renewHold(g *group) {
	g.holdTime = cmp.Or(g.holdTime, s.options.HoldTime)
	if until := s.now.Add(g.holdTime); until.After(g.heldUntil) {
		g.heldUntil = until
	}
}

// release gives up some of a group's held room, that which is ready first.
func (s *Scheduler) release(g *group, count int64) {
	if count <= 0 {
		return
	}
	for count > 0 && g.nodes.len() > 0 {
		n, most := g.nodes.last(), count
		if count < g.held && g.ready > 0 {
			n = g.nodes.items[slices.IndexFunc(g.nodes.items, func(n *node) bool { return n.ready > 0 })]
			most = min(count, n.ready)
		}
		some := min(most, n.held)
		s.hold(g, n, -some)
		count -= some
	}
	if count > 0 {
		s.hold(g, nil, -count)
	}
	s.wake(g)
	s.wakeLimited(g.app)
}

func (s *Scheduler) mayReserve(g *group) bool {
	return s.now.Sub(g.born) >= s.options.Patience && !s.now.Before(g.pausedTo) && !g.outranked()
}

// reserve holds room for one batch of a group that smaller requests are about
// to pass, on the nodes that are nearest to having it.
func (s *Scheduler) reserve(g *group) bool {
	if g.held > 0 && (g.nodes.len() == 0 || 2*s.heldNodes >= s.openNodes) {
		return false
	}
	type share struct {
		node  *node
		count int64
	}
	var shares []share
	missing, allowed := g.batch(), g.allowed()
	g.shape.searchBesideMasters(func(n *node) bool {
		if n.holder == nil && allowed(n) && (g.role != Master || g.app.class.admits(n)) {
			count := min(missing, slots(n.besideMasters(), g.size()))
			shares = append(shares, share{n, count})
			missing -= count
		}
		return missing == 0
	})
	if missing > 0 {
		return false
	}
	for _, share := range shares {
		s.hold(g, share.node, share.count)
	}
	return true
}

// reserveHeadroom keeps smaller requests from taking, again and again, what a limit has left.
func (s *Scheduler) reserveHeadroom(g *group, account *account) {
	if g.held == 0 && g.role != Master && dominantShare(account.charged(), account.limit) < 1 && account.held.IsZero() &&
		allows(account.limit, account.masters, g.batchSize()) && s.mayReserve(g) {
		s.hold(g, nil, g.batch())
	}
}

// redeemHolds serves the groups that hold room before all others, there or wherever they fit.
func (s *Scheduler) redeemHolds() {
	for _, g := range slices.Clone(s.holders.items) {
		for g.held > 0 && !s.full() && s.canRedeem(g) {
			s.release(g, g.batch())
			if s.place(g) != placed {
				break
			}
			s.renewHold(g)
		}
	}
}

func (s *Scheduler) canRedeem(g *group) bool {
	if g.app.overLimit(g.batchSize(), granted) != nil {
		return false
	}
	missing := g.batch() - g.ready
	if missing <= 0 || g.nodes.len() == 0 {
		return true
	}
	if g.role == Master {
		n, _ := s.nodeForMaster(g, g.allowed())
		return n != nil
	}
	return s.roomNow(g.shape, missing, g.allowed()) >= missing
}

func (s *Scheduler) expireHolds() {
	for _, g := range slices.Clone(s.holders.items) {
		if !s.now.Before(g.heldUntil) {
			s.release(g, g.held)
			g.pausedTo = s.now.Add(g.holdTime)
			g.holdTime = min(2*g.holdTime, maxHoldTime)
		}
	}
}
