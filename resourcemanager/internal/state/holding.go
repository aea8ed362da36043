package state

import (
	"maps"
	"slices"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
)

// holdings are an application's live containers. A cluster has hundreds of thousands,
// so they are stored without pointers, where the garbage collector need not look.
type holdings struct {
	byKey map[uint64]holding
	// What few containers have.
	named map[uint64]map[string]int64
	stops map[uint64]*Stop
}

type holding struct {
	ask                 uint64
	milliCPU, memoryMiB int64
	slot                uint32
	priority            int32
	role                scheduler.Role
}

// tenant is a node's note of one of its containers.
type tenant struct {
	app api.AppID
	key uint64
}

func containerKey(attempt, seq uint32) uint64 { return uint64(attempt)<<32 | uint64(seq) }

func (c *Container) key() uint64 { return containerKey(c.Attempt, c.Seq) }

func put[V any](m *map[uint64]V, key uint64, value V) {
	if *m == nil {
		*m = map[uint64]V{}
	}
	(*m)[key] = value
}

func (hs *holdings) clone() holdings {
	return holdings{maps.Clone(hs.byKey), maps.Clone(hs.named), maps.Clone(hs.stops)}
}

func (hs *holdings) keys() []uint64 {
	keys := slices.AppendSeq(make([]uint64, 0, len(hs.byKey)), maps.Keys(hs.byKey))
	slices.Sort(keys)
	return keys
}

// get returns a container without its App and Node, and the slot of that node.
func (hs *holdings) get(key uint64) (c Container, slot uint32, live bool) {
	h, live := hs.byKey[key]
	return Container{
		Attempt: uint32(key >> 32), Seq: uint32(key), Ask: h.ask, Priority: h.priority, Role: h.role,
		Size: api.Resources{MilliCPU: h.milliCPU, MemoryMiB: h.memoryMiB, Named: hs.named[key]}, Stop: hs.stops[key],
	}, h.slot, live
}

func (s *State) containerOf(a *App, key uint64) (Container, bool) {
	c, slot, live := a.containers.get(key)
	if live {
		c.App, c.Node = a, s.Nodes[slot]
	}
	return c, live
}

// Container returns a container as it is now, if it is live.
func (s *State) Container(id api.ContainerID) (c Container, live bool) {
	if a := s.Apps[id.App()]; a != nil {
		return s.containerOf(a, containerKey(id.Attempt.Number, id.Seq))
	}
	return c, false
}

// ContainersOf returns an application's live containers, oldest first.
func (s *State) ContainersOf(a *App) []Container {
	all := make([]Container, a.ContainerCount())
	for i, key := range a.containers.keys() {
		all[i], _ = s.containerOf(a, key)
	}
	return all
}

// ContainersOn returns a node's live containers in the order of their ids.
func (s *State) ContainersOn(n *Node) []Container {
	all := make([]Container, len(n.tenants))
	for i, t := range n.tenants {
		all[i], _ = s.containerOf(s.Apps[t.app], t.key)
	}
	slices.SortFunc(all, func(a, b Container) int { return a.ID().Compare(b.ID()) })
	return all
}

func (s *State) addContainer(c *Container) {
	a, n, key := c.App, c.Node, c.key()
	put(&a.containers.byKey, key, holding{c.Ask, c.Size.MilliCPU, c.Size.MemoryMiB, n.Slot, c.Priority, c.Role})
	if len(c.Size.Named) > 0 {
		put(&a.containers.named, key, c.Size.Named)
	}
	if c.Stop != nil {
		put(&a.containers.stops, key, c.Stop)
	}
	n.tenants = append(n.tenants, tenant{a.ID, key})
	a.Used, n.Used = a.Used.Add(c.Size), n.Used.Add(c.Size)
	s.Containers++
}

func (s *State) removeContainer(c *Container) {
	a, n, key := c.App, c.Node, c.key()
	delete(a.containers.byKey, key)
	delete(a.containers.named, key)
	delete(a.containers.stops, key)
	at := slices.Index(n.tenants, tenant{a.ID, key})
	n.tenants = slices.Delete(n.tenants, at, at+1)
	a.Used, n.Used = a.Used.Sub(c.Size), n.Used.Sub(c.Size)
	s.Containers--
}
