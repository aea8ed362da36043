package scheduler

import (
	"slices"

	"github.com/bobbin/bobbin/api"
)

// Role says what a container is for.
type Role uint8

// The roles.
const (
	Task Role = iota
	Master
	Cleanup
)

// Container is one grant.
type Container struct {
	ID        api.ContainerID
	Role      Role
	Node      string
	Resources api.Resources
	Ask       uint64 // 0 unless it is a Task
	Priority  int32  // its ask's
}

type container struct {
	app      *app
	node     *node
	ask      *ask // nil if an earlier leader granted it
	size     api.Resources
	key      uint64
	priority int32
	role     Role
	stopping bool
}

// containerKey orders an application's containers by age.
func containerKey(id api.ContainerID) uint64 { return uint64(id.Attempt.Number)<<32 | uint64(id.Seq) }

func (c *container) id() api.ContainerID {
	return api.ContainerID{Attempt: api.AttemptID{App: c.app.ID, Number: uint32(c.key >> 32)}, Seq: uint32(c.key)}
}

func (s *Scheduler) container(id api.ContainerID) *container {
	if a := s.apps[id.App()]; a != nil {
		return a.running[containerKey(id)]
	}
	return nil
}

// containersWhere visits every container, and returns some in the order of their ids.
func (s *Scheduler) containersWhere(keep func(*container) bool) []*container {
	var kept []*container
	for _, a := range s.apps {
		for _, c := range a.running {
			if keep(c) {
				kept = append(kept, c)
			}
		}
	}
	slices.SortFunc(kept, func(a, b *container) int { return a.id().Compare(b.id()) })
	return kept
}

// AddContainer records a container that an earlier leader granted. Its
// application and node must be known. Adding it again changes nothing.
func (s *Scheduler) AddContainer(spec Container) {
	a, n, key := s.apps[spec.ID.App()], s.nodes[spec.Node], containerKey(spec.ID)
	if a != nil && n != nil && a.running[key] == nil {
		s.add(&container{app: a, node: n, size: trimmed(spec.Resources), key: key, priority: spec.Priority, role: spec.Role}, usage{})
	}
}

// Stopping notes that a container is on its way out, so that nothing is preempted in its place.
func (s *Scheduler) Stopping(id api.ContainerID) {
	if c := s.container(id); c != nil {
		s.setStopping(c, true)
	}
}

// RemoveContainer frees an ended container's room.
func (s *Scheduler) RemoveContainer(id api.ContainerID) {
	if c := s.container(id); c != nil {
		s.remove(c)
	}
}

// Revoke undoes a grant that the state machine refused: its room is free, and its ask or Want waits again.
func (s *Scheduler) Revoke(id api.ContainerID) {
	c := s.container(id)
	if c == nil {
		return
	}
	s.remove(c)
	if c.ask != nil && c.app.asks[c.ask.spec.GetId()] == c.ask {
		c.ask.granted--
		s.syncAsk(c.app, c.ask)
	}
}

// add books a container, together with another change to its application's usage.
func (s *Scheduler) add(c *container, change usage) {
	c.app.running[c.key] = c
	s.count(c, 1, &change)
	s.refresh(c.node)
}

func (s *Scheduler) remove(c *container) {
	s.setStopping(c, false)
	delete(c.app.running, c.key)
	s.count(c, -1, &usage{})
	s.gain(c.node)
	s.wakeLimited(c.app)
}

func (s *Scheduler) count(c *container, sign int64, change *usage) {
	n := c.node
	change.used, change.containers = c.size.Times(sign), sign
	n.used = n.used.Add(change.used)
	n.containers += sign
	if c.role == Master {
		change.masters, change.masterCount = change.used, sign
		s.countMaster(c, sign)
	}
	s.book(c.app, change)
}

func (s *Scheduler) setStopping(c *container, stopping bool) {
	if c.stopping == stopping {
		return
	}
	c.stopping = stopping
	change := usage{stopping: c.size}
	if !stopping {
		change.stopping = c.size.Times(-1)
	}
	c.node.stopping = c.node.stopping.Add(change.stopping)
	s.book(c.app, &change)
}
