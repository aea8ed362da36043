package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
)

// maxClaimDelay bounds the pause after a search for victims that found none.
const maxClaimDelay = 16 * time.Second

// restoreGuarantees preempts containers for the groups whose queues are below their guarantees.
func (s *Scheduler) restoreGuarantees() {
	var claimants []*group
	for _, g := range s.groups.items {
		if s.now.Sub(g.born) >= s.options.Patience && !s.now.Before(g.nextClaimAt) && !g.behind && s.isOwed(g) {
			claimants = append(claimants, g)
		}
	}
	if len(claimants) == 0 {
		return
	}
	slices.SortStableFunc(claimants, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.app.class.queue.turn.share, b.app.class.queue.turn.share),
			cmp.Compare(b.app.Priority, a.app.Priority), a.app.ID.Compare(b.app.ID), cmp.Compare(b.priority, a.priority))
	})
	victims := s.victims()
	for _, g := range claimants {
		if !g.preempting {
			s.release(g, g.held) // a reservation only waits
		}
		c := claim{Scheduler: s, group: g, allowed: g.allowed(), victims: victims, chosen: map[*node][]*container{}}
		for g.held < g.count && g.entitled(g.held) != nil {
			if !c.makeRoom() {
				g.claimDelay = min(max(2*g.claimDelay, reviewInterval), maxClaimDelay)
				g.nextClaimAt = s.now.Add(g.claimDelay)
				break
			}
			g.claimDelay = 0
		}
	}
}

// isOwed reports whether a group lacks room that a guarantee promises it.
func (s *Scheduler) isOwed(g *group) bool {
	kept := int64(0)
	if g.preempting {
		kept = g.held
	}
	if kept == g.count || g.entitled(kept) == nil || g.parkedOn == &s.unadmitted {
		return false
	}
	// With room and no limit in its way, it waits for a near node.
	return g.app.overLimit(g.batchSize(), (*usage).charged) != nil || g.role == Master ||
		s.roomNow(g.shape, g.batch(), g.allowed()) < g.batch()
}

// entitled returns the lowest queue whose guarantee covers one more batch of
// the group, if the group is taken to hold room for that many containers.
func (g *group) entitled(held int64) *queue {
	for q := g.app.class.queue; q.above != nil; q = q.above {
		if q.covers(g, held) {
			return q
		}
	}
	return nil
}

// covers leaves masters out of the sum, so that they do not cost a queue its last guaranteed task.
func (q *queue) covers(g *group, held int64) bool {
	if !overlaps(g.size(), q.guaranteed) {
		return false
	}
	has := q.account.charged().Sub(g.size().Times(g.held - held))
	return dominantShare(has, q.guaranteed) < 1 && allows(q.guaranteed, has.Sub(q.account.masters), g.batchSize())
}

// spares reports whether a queue keeps its guarantee without a container.
func (q *queue) spares(c *container) bool {
	left := q.account.used.Sub(q.account.stopping).Sub(c.size)
	return !overlaps(c.size, q.guaranteed) || dominantShare(left, q.guaranteed) >= 1
}

// victims lists the containers that might make room, in the order in which to
// take them: those that are stopping anyway, then tasks, then masters. Tasks go
// from the queue that is furthest beyond its share; within it, from the lowest
// priority and the largest application; and within that, the youngest first.
func (s *Scheduler) victims() []*container {
	type victim struct {
		*container
		excess float64
	}
	containers := s.containersWhere(func(c *container) bool {
		return c.stopping || c.role != Cleanup && c.app.class.queue.spares(c)
	})
	slices.Reverse(containers)
	slices.SortStableFunc(containers, func(a, b *container) int { return cmp.Compare(a.priority, b.priority) })

	list := make([]victim, len(containers))
	appLeft := map[*app]api.Resources{}
	for i, c := range containers {
		list[i] = victim{c, dominantShare(c.app.used.Sub(appLeft[c.app]), s.capacity)}
		appLeft[c.app] = appLeft[c.app].Add(c.size)
	}
	slices.SortStableFunc(list, func(a, b victim) int {
		return cmp.Or(cmp.Compare(a.kind(), b.kind()), cmp.Compare(a.app.Priority, b.app.Priority), cmp.Compare(b.excess, a.excess))
	})
	taken := map[*queue]api.Resources{}
	for i, v := range list {
		q := v.app.class.queue
		list[i].excess = q.excess(q.account.used.Sub(taken[q]), s.capacity)
		taken[q] = taken[q].Add(v.size)
	}
	slices.SortStableFunc(list, func(a, b victim) int {
		return cmp.Or(cmp.Compare(a.kind(), b.kind()), cmp.Compare(b.excess, a.excess))
	})
	for i, v := range list {
		containers[i] = v.container
	}
	return containers
}

func (c *container) kind() int {
	switch {
	case c.stopping:
		return 0
	case c.role == Task:
		return 1
	}
	return 2
}

// claim is one group's search for room.
type claim struct {
	*Scheduler
	group   *group
	allowed func(*node) bool
	victims []*container
	next    int                    // the first victim that findNode has not looked at
	chosen  map[*node][]*container // looked at, and not enough yet
	last    *node                  // it may have room for more
	stopped []*container           // for the present batch
}

// makeRoom preempts enough for one batch and holds the room, or changes nothing.
func (c *claim) makeRoom() bool {
	g := c.group
	c.stopped = c.stopped[:0]
	ok := c.clearLimits()
	var nodes []*node
	for ok && int64(len(nodes)) < g.batch() {
		n := c.findNode(int64(len(nodes)))
		if ok = n != nil; ok {
			if other := n.holder; other != nil && other != g {
				c.release(other, other.held)
			}
			c.hold(g, n, 1)
			nodes = append(nodes, n)
		}
	}
	if !ok {
		for _, n := range nodes {
			c.hold(g, n, -1)
		}
		c.unstop(0)
		return false
	}
	g.preempting, c.changed = true, true
	message := fmt.Sprintf("preempted to restore the guarantee of queue %q", g.entitled(g.held-g.batch()).path())
	for _, victim := range c.stopped {
		grace := c.preempt(victim, message)
		if until := c.now.Add(grace + c.options.HoldTime); until.After(g.heldUntil) {
			g.heldUntil = until
		}
	}
	return true
}

func (s *Scheduler) preempt(c *container, message string) (grace time.Duration) {
	s.setStopping(c, true)
	grace = c.app.class.queue.grace
	s.plan.Preempt = append(s.plan.Preempt, Preemption{Container: c.id(), Grace: grace, Message: message})
	return grace
}

// mayTake reports whether the group's guarantee outweighs a victim's. It does
// if, below the queue that they share, the group's side is within its
// guarantee, and the victim's side keeps its own at every level.
// Pending is how much of the present batch is held already.
func (c *claim) mayTake(victim *container, pending int64) bool {
	own := c.group.app.class.queue
	shared := victim.app.class.queue
	for ; !shared.contains(own); shared = shared.above {
		if !shared.spares(victim) {
			return false
		}
	}
	if shared == own || shared == victim.app.class.queue {
		return false
	}
	for own.above != shared {
		own = own.above
	}
	return own.covers(c.group, c.group.held-pending)
}

func (c *claim) stop(victim *container) {
	c.setStopping(victim, true)
	c.stopped = append(c.stopped, victim)
}

// unstop spares all but the first few victims of this batch.
func (c *claim) unstop(keep int) {
	for _, victim := range c.stopped[keep:] {
		c.setStopping(victim, false)
	}
	c.stopped = c.stopped[:keep]
}

// clearLimits preempts under the parents whose maxima leave the group no room.
func (c *claim) clearLimits() bool {
	g := c.group
	for {
		account := g.app.overLimit(g.batchSize(), func(u *usage) api.Resources { return u.charged().Sub(u.stopping) })
		if account == nil {
			return true
		}
		if account.user != "" || account.queue == g.app.class.queue {
			return false
		}
		i := slices.IndexFunc(c.victims, func(v *container) bool {
			return !v.stopping && account.queue.contains(v.app.class.queue) &&
				overlaps(v.size, account.limit) && overlaps(v.size, g.size()) && c.mayTake(v, 0)
		})
		if i < 0 {
			return false
		}
		c.stop(c.victims[i])
	}
}

// findNode returns a node that will have room for one more container, once the victims that it stops there have ended.
func (c *claim) findNode(pending int64) *node {
	g := c.group
	usable := func(n *node) bool {
		return !n.Closed && n.isIn(g.shape.pool) && c.allowed(n) && (n.holder == nil || n.holder == g || !n.holder.preempting) &&
			(g.role != Master || g.app.class.admits(n))
	}
	if n := c.find(g.shape, func(n *node) bool { return (n.holder == nil || n.holder == g) && usable(n) }); n != nil {
		return n
	}
	if c.last != nil && c.clearNode(c.last, pending) {
		return c.last
	}
	for c.next < len(c.victims) {
		victim := c.victims[c.next]
		c.next++
		if n := victim.node; (victim.stopping || c.mayTake(victim, pending)) && usable(n) {
			c.chosen[n] = append(c.chosen[n], victim)
			if c.clearNode(n, pending) {
				c.last = n
				return n
			}
		}
	}
	return nil
}

// clearNode stops as few of a node's chosen victims as make room, or none if all would not.
func (c *claim) clearNode(n *node, pending int64) bool {
	g, before := c.group, len(c.stopped)
	want := g.size()
	if n.holder == g {
		want = want.Times(n.held + 1)
	}
	room := func() api.Resources { return n.free().Add(n.stopping) }
	most := room()
	for _, victim := range c.chosen[n] {
		if !victim.stopping {
			most = most.Add(victim.size)
		}
	}
	if !want.FitsIn(most) {
		return false
	}
	for _, victim := range slices.Backward(c.chosen[n]) {
		if victim.stopping {
			continue
		}
		if without := most.Sub(victim.size); want.FitsIn(without) {
			most = without
		} else if c.mayTake(victim, pending) {
			c.stop(victim)
		} else {
			break
		}
	}
	if !want.FitsIn(room()) {
		c.unstop(before)
		return false
	}
	return true
}
