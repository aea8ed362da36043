package scheduler

import (
	"slices"

	"github.com/bobbin/bobbin/api"
)

const (
	// maxPackedMasters keeps the loss of one node from restarting very many applications.
	maxPackedMasters = 16
	// masterCandidates bounds the search for a node on which a master costs nothing.
	masterCandidates = 64
)

// class is the applications that admission cannot tell apart. Only the oldest
// of its waiting masters competes, so thousands can wait at no cost.
type class struct {
	classKey
	queue    *queue
	accounts []*account // from the leaf up
	peers    *set[*class]
	apps     int
	running  int64    // masters
	line     []*group // waiting masters, oldest first
}

type classKey struct {
	queuePath, user string
	priority        int32
	master, task    *shape
	gang            int64 // 0 if no task was declared; task is then the master's size
}

// need is the room that must remain for the tasks of one of the class's applications.
func (c *class) need() api.Resources { return c.task.size.Times(c.gang) }

func (s *Scheduler) useClass(a *App, taskLabels map[string]string) *class {
	key := classKey{queuePath: a.Queue, user: a.User, priority: a.Priority, gang: int64(max(a.LargestGang, 1))}
	task := a.Largest
	if task.IsZero() {
		task, key.gang = a.Master, 0
	}
	key.master = s.useShape(a.User, a.Labels, a.Master, Master)
	key.task = s.useShape(a.User, taskLabels, task, Task)
	c := s.classByKey[key]
	if c == nil {
		c = &class{classKey: key, peers: &s.classes}
		s.classByKey[key] = c
		s.classes.add(c)
		s.openAccounts(c)
	}
	c.apps++
	return c
}

func (s *Scheduler) dropClass(c *class) {
	s.dropShape(c.master)
	s.dropShape(c.task)
	if c.apps--; c.apps == 0 {
		c.closeAccounts()
		delete(s.classByKey, c.classKey)
		s.classes.remove(c)
	}
}

func (c *class) placeInLine(g *group) int {
	i, _ := slices.BinarySearchFunc(c.line, g, func(a, b *group) int { return a.app.ID.Compare(b.app.ID) })
	return i
}

func (s *Scheduler) joinLine(g *group) {
	c := g.app.class
	i := c.placeInLine(g)
	if g.behind = i > 0; !g.behind && len(c.line) > 0 {
		overtaken := c.line[0]
		s.release(overtaken, overtaken.held)
		s.park(overtaken, nil)
		overtaken.behind = true
	}
	c.line = slices.Insert(c.line, i, g)
}

func (s *Scheduler) leaveLine(g *group) {
	c := g.app.class
	if i := c.placeInLine(g); i > 0 {
		c.line = slices.Delete(c.line, i, i+1)
		return
	}
	c.line[0] = nil
	if c.line = c.line[1:]; len(c.line) > 0 {
		c.line[0].behind = false
		s.wake(c.line[0])
	}
}

func (s *Scheduler) countMaster(c *container, sign int64) {
	n := c.node
	n.masters = n.masters.Add(c.size.Times(sign))
	n.masterCount += sign
	c.app.class.running += sign
	for _, m := range n.pools {
		m.pool.masters += sign
	}
	if n.masterCount > 0 {
		s.masterNodes.add(n)
	} else {
		s.masterNodes.remove(n)
	}
	if sign > 0 {
		c.app.master = c
	} else if c.app.master == c {
		c.app.master = nil
	}
	// Even a new master can help the next: it leaves a gap that is too small for a task.
	s.wakeAll(&s.choosy)
	s.again = s.holders.len() > 0
}

// slotsLost counts the tasks of a shape that one of the class's masters would displace from a node.
func (c *class) slotsLost(n *node, task *shape) int64 {
	if !n.isIn(task.pool) {
		return 0
	}
	room := n.besideMasters()
	return slots(room, task.size) - slots(room.Sub(c.master.size), task.size)
}

// admits reports whether one of the class's masters may go on a node. It must
// leave room for its own tasks, and for those of every running application.
// If it displaces a task, a task's room must also remain for every master,
// unless its queue has none.
func (c *class) admits(n *node) bool {
	lost, keep := c.slotsLost(n, c.task), c.gang
	if lost > 0 && c.queue.account.masterCount > 0 {
		keep = max(keep, c.task.pool.masters+1)
	}
	if c.task.roomBesideMasters(keep+lost, anyNode) < keep+lost {
		return false
	}
	return !slices.ContainsFunc(c.peers.items, func(other *class) bool {
		if other.running == 0 || other.gang == 0 {
			return false
		}
		lost := c.slotsLost(n, other.task)
		if lost == 0 {
			return false
		}
		// If it has too little room already, as when its nodes are away, this master is not what stops it.
		room := other.task.roomBesideMasters(other.gang+lost, anyNode)
		return room < other.gang+lost && (room >= other.gang || other.task.roomIn(other.gang, wholeIfOpen) >= other.gang)
	})
}

// crowdedAccount is admits for limits. It returns an account in which one more
// master would leave a running application too little, or masters more than half.
func (c *class) crowdedAccount() *account {
	for _, account := range c.accounts {
		if !account.limited {
			continue
		}
		masters := account.masters.Add(c.master.size)
		if !allows(account.limit, masters, c.need()) ||
			c.queue.account.masterCount > 0 && account.masterCount > 0 && dominantShare(masters, account.limit) > 0.5 {
			return account
		}
		for _, other := range c.peers.items {
			if other.running > 0 && slices.Contains(other.accounts, account) && !allows(account.limit, masters, other.need()) {
				return account
			}
		}
	}
	return nil
}

// nodeForMaster prefers a node on which the master takes no task's place, and
// of those one that has masters already, to keep other nodes whole.
func (s *Scheduler) nodeForMaster(g *group, allowed func(*node) bool) (*node, outcome) {
	c := g.app.class
	admitted := func(n *node) bool { return allowed(n) && c.admits(n) }
	if c.crowdedAccount() != nil || c.task.roomBesideMasters(c.gang, anyNode) < c.gang {
		return nil, notAdmitted
	}
	costless := func(n *node) bool { return c.slotsLost(n, c.task) == 0 && admitted(n) }
	hosts := s.masterNodes.items
	for _, n := range hosts[max(len(hosts)-masterCandidates, 0):] {
		if n.masterCount < maxPackedMasters && !n.Closed && n.isIn(g.shape.pool) && g.size().FitsIn(n.available) && costless(n) {
			return n, placed
		}
	}
	tried := 0
	if n := s.find(g.shape, func(n *node) bool { tried++; return tried > masterCandidates || costless(n) }); n != nil && tried <= masterCandidates {
		return n, placed
	}
	if n := s.find(g.shape, admitted); n != nil {
		return n, placed
	}
	if g.shape.searchBesideMasters(admitted) == nil {
		return nil, notAdmitted
	}
	return nil, noRoom
}
