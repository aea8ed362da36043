package scheduler

import (
	"fmt"

	"github.com/bobbin/bobbin/api"
)

// breakDeadlock handles what admission cannot prevent: after a node is lost or
// a limit lowered, or when applications ask for more than they declared, masters
// may hold the room that all of them wait for. It preempts the youngest idle
// master for the sake of the oldest such application, one at a time.
func (s *Scheduler) breakDeadlock() {
	var stuck *group
	var blocks func(*container) bool
	for _, g := range s.groups.items {
		if g.role != Task || g.app.master == nil || g.app.master.stopping || s.now.Sub(g.born) < s.options.HoldTime ||
			stuck != nil && stuck.app.ID.Compare(g.app.ID) <= 0 {
			continue
		}
		if inTheWay := g.mastersInTheWay(); inTheWay != nil {
			stuck, blocks = g, inTheWay
		}
	}
	if stuck == nil {
		return
	}
	var victim *container
	for _, a := range s.apps {
		switch m := a.master; {
		case m == nil || a == stuck.app || !blocks(m):
		case m.stopping:
			return
		case a.containers == 1 && a.pendingCount > 0 && (victim == nil || a.ID.Compare(victim.app.ID) > 0):
			victim = m
		}
	}
	if victim != nil {
		s.declare(stuck)
		s.preempt(victim, fmt.Sprintf("preempted because masters left no room for the tasks of %s", stuck.app.ID))
	}
}

// mastersInTheWay returns nil unless other applications' masters are what keeps
// a group from ever running. It then returns a test for those that do.
func (g *group) mastersInTheWay() func(*container) bool {
	a, batch := g.app, g.batch()
	if a.overLimit(g.batchSize(), func(*usage) api.Resources { return a.masters }) != nil {
		return nil
	}
	if account := a.overLimit(g.batchSize(), func(u *usage) api.Resources { return u.masters }); account != nil {
		return func(m *container) bool {
			return account.queue.contains(m.app.class.queue) && (account.user == "" || account.user == m.app.User)
		}
	}
	if g.shape.roomBesideMasters(batch, anyNode) >= batch {
		return nil
	}
	alone := func(n *node) api.Resources { return a.besideOwnMaster(n, wholeIfOpen(n)) }
	if g.shape.roomIn(batch, alone) < batch {
		return nil
	}
	return func(m *container) bool {
		return m.node.isIn(g.shape.pool) && slots(alone(m.node), g.size()) > slots(m.node.besideMasters(), g.size())
	}
}

func (a *app) besideOwnMaster(n *node, room api.Resources) api.Resources {
	if a.master != nil && a.master.node == n {
		return room.Sub(a.master.size)
	}
	return room
}

// declare makes a group what its application is known to need, so that the
// master that was preempted for it is not admitted again at once.
func (s *Scheduler) declare(g *group) {
	a, old := g.app, g.app.class
	if k := a.asks[0]; k != nil && k.request != nil {
		return // its next master is in the old class's line
	}
	a.Largest, a.LargestGang = g.size(), uint32(g.batch())
	a.class = s.useClass(&a.App, g.shape.pool.labels)
	a.class.running += a.masterCount
	old.running -= a.masterCount
	s.dropClass(old)
	s.wakeAll(&s.choosy)
	s.changed = true
}
