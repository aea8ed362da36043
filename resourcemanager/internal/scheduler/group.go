package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
)

// group is the requests of an application that differ at most in where they
// would like to run. It is either active, and so in the tree of turns, or parked.
type group struct {
	groupKey
	app   *app
	turn  turn
	avoid []string
	born  time.Time

	count    int64 // containers
	requests int
	dead     int        // requests that may still be in the lists below
	anywhere []*request // those that take any node, oldest first
	locality *locality  // nil until a request has a preference

	parkedOn *set[*group]
	behind   bool // a master that is not the first in its class's line

	holds
}

type groupKey struct {
	shape    *shape
	role     Role
	priority int32
	gang     bool
	gangAsk  uint64
	avoidKey string
}

func (g *group) size() api.Resources { return g.shape.size }

// batch is how many containers are granted at a time.
func (g *group) batch() int64 {
	if g.gang {
		return g.count
	}
	return 1
}

func (g *group) batchSize() api.Resources { return g.size().Times(g.batch()) }

func (g *group) pendingChange(more int64) usage {
	change := usage{pending: g.size().Times(more), pendingCount: more}
	if g.role == Master {
		change.pendingMasters = more
	}
	return change
}

// allowed tells the nodes that the group may use from those that it avoids.
func (g *group) allowed() func(*node) bool {
	if len(g.avoid) == 0 {
		return anyNode
	}
	other := func(n *node) bool { return !slices.Contains(g.avoid, n.Name) && !slices.Contains(g.avoid, n.Host) }
	if g.role == Master {
		if g.shape.searchBesideMasters(func(n *node) bool { return other(n) && g.app.class.admits(n) }) == nil {
			return anyNode
		}
	} else if g.shape.roomBesideMasters(g.batch(), other) < g.batch() {
		return anyNode
	}
	return other
}

// outranked reports whether the application wants something else more.
func (g *group) outranked() bool {
	return slices.ContainsFunc(g.app.groups.items, func(other *group) bool { return other.priority > g.priority })
}

func (s *Scheduler) groupFor(a *app, k *ask) *group {
	key := groupKey{role: k.role, priority: k.spec.GetPriority(), gang: k.spec.GetGang()}
	key.shape = s.useShape(a.User, a.labelsFor(k.spec), api.ResourcesOf(k.spec.GetResources()), k.role)
	if key.gang {
		key.gangAsk = k.spec.GetId()
	}
	if avoid := k.spec.GetAvoidNodes(); len(avoid) > 0 {
		key.avoidKey = fmt.Sprintf("%q", avoid)
	}
	if g := a.byKey[key]; g != nil {
		s.dropShape(key.shape)
		return g
	}
	s.clock++
	g := &group{groupKey: key, app: a, avoid: k.spec.GetAvoidNodes()}
	g.turn = turn{parent: &a.turn, group: g, tier: -int64(key.priority), age: s.clock}
	if !a.held.IsZero() {
		for _, other := range a.groups.items {
			if other.priority < g.priority {
				s.release(other, other.held)
			}
		}
	}
	a.byKey[key] = g
	a.groups.add(g)
	s.groups.add(g)
	if g.role == Master {
		s.joinLine(g)
	}
	return g
}

func (s *Scheduler) dropGroup(g *group) {
	s.park(g, nil)
	if g.role == Master {
		s.leaveLine(g)
	}
	delete(g.app.byKey, g.groupKey)
	g.app.groups.remove(g)
	s.groups.remove(g)
	s.dropShape(g.shape)
}

// park takes a group out of the running, until the list, if any, is woken.
func (s *Scheduler) park(g *group, on *set[*group]) {
	if g.turn.position != 0 {
		g.turn.leave()
		g.shape.active--
	}
	if g.parkedOn != nil {
		g.parkedOn.remove(g)
		s.choosy.remove(g)
	}
	if g.parkedOn = on; on != nil {
		on.add(g)
		if g.role == Master || len(g.avoid) > 0 {
			s.choosy.add(g)
		}
	}
}

func (s *Scheduler) wake(g *group) {
	s.changed = true
	if g.turn.position != 0 || g.behind {
		return
	}
	s.park(g, nil)
	g.turn.enter()
	g.shape.active++
	s.rivals = [2]int{}
}

func (s *Scheduler) wakeAll(list *set[*group]) {
	for list.len() > 0 {
		s.wake(list.last())
	}
}

func isDead(r *request) bool { return r.count == 0 }

// live drops the dead requests from the front of a list.
func live(list []*request) []*request {
	for len(list) > 0 && isDead(list[0]) {
		list[0] = nil
		list = list[1:]
	}
	return list
}

// buryRequest sweeps the group's lists once the dead outnumber the living.
func (g *group) buryRequest() {
	if g.dead++; g.dead < g.requests+64 {
		return
	}
	g.dead = 0
	g.anywhere = slices.DeleteFunc(g.anywhere, isDead)
	if g.locality != nil {
		g.locality.sweep()
	}
}
