package scheduler

import (
	"maps"
	"slices"

	"github.com/bobbin/bobbin/api"
)

// Node is what the scheduler knows of a node.
type Node struct {
	Name, Host, Rack string
	Labels           map[string]string
	Capacity         api.Resources
	OwnerOnly        bool
	Closed           bool // lost, draining, unhealthy or out of touch: known, but given nothing
}

func (n *Node) equal(other *Node) bool {
	return n.Host == other.Host && n.Rack == other.Rack && n.OwnerOnly == other.OwnerOnly && n.Closed == other.Closed &&
		n.Capacity.Equal(other.Capacity) && maps.Equal(n.Labels, other.Labels)
}

// names are what an ask may call the node.
func (n *Node) names() []string {
	if n.Host == "" || n.Host == n.Name {
		return []string{n.Name}
	}
	return []string{n.Name, n.Host}
}

type node struct {
	Node
	used, masters, stopping api.Resources
	containers, masterCount int64
	available               api.Resources // neither used nor held; may be negative
	gained                  uint64        // the scheduler's clock when available last grew
	pools                   []membership

	holder *group
	held   int64 // containers for holder
	ready  int64 // those of them that have room already
}

type membership struct {
	pool  *pool
	index int
}

func (n *node) free() api.Resources { return n.Capacity.Sub(n.used) }

// besideMasters is the room that tasks would have if no other task ran.
func (n *node) besideMasters() api.Resources { return n.Capacity.Sub(n.masters) }

func (n *node) isIn(p *pool) bool {
	return slices.ContainsFunc(n.pools, func(m membership) bool { return m.pool == p })
}

// SetNode adds or changes a node.
func (s *Scheduler) SetNode(spec Node) {
	spec.Capacity = trimmed(spec.Capacity)
	n := s.nodes[spec.Name]
	switch {
	case n == nil:
		n = &node{}
		s.nodes[spec.Name] = n
		s.allNodes.add(n)
	case n.equal(&spec):
		return
	default:
		s.unlist(n)
	}
	n.Node = spec
	s.list(n)
}

// RemoveNode forgets a node and its containers.
func (s *Scheduler) RemoveNode(name string) {
	n := s.nodes[name]
	if n == nil {
		return
	}
	if n.containers > 0 {
		for _, c := range s.containersWhere(func(c *container) bool { return c.node == n }) {
			s.remove(c)
		}
	}
	s.unlist(n)
	s.allNodes.remove(n)
	delete(s.nodes, name)
}

// list enters a node in every index.
func (s *Scheduler) list(n *node) {
	s.tally(n, 1)
	for _, p := range s.pools {
		if p.matches(n) {
			p.add(n)
		}
	}
	for _, name := range n.names() {
		s.places[onNode].add(name, n)
	}
	if n.Rack != "" {
		s.places[inRack].add(n.Rack, n)
	}
	s.gain(n)
}

func (s *Scheduler) unlist(n *node) {
	if g := n.holder; g != nil {
		s.release(g, g.held)
	}
	s.tally(n, -1)
	for len(n.pools) > 0 {
		n.pools[0].pool.remove(n)
	}
	for _, name := range n.names() {
		s.places[onNode].remove(name, n)
	}
	s.places[inRack].remove(n.Rack, n)
}

func (s *Scheduler) tally(n *node, sign int64) {
	if !n.Closed {
		s.capacity = s.capacity.Add(n.Capacity.Times(sign))
		s.openNodes += sign
	}
	s.ranksStale, s.changed = true, true
	s.wakeAll(&s.choosy)
}

// refresh brings the indexes up to date after a node has lost room.
func (s *Scheduler) refresh(n *node) {
	n.available = n.free()
	if g := n.holder; g != nil {
		ready := min(n.held, slots(n.available, g.size()))
		g.ready += ready - n.ready
		n.ready = ready
		n.available = n.available.Sub(g.size().Times(n.held))
	}
	for _, m := range n.pools {
		m.pool.update(m.index)
	}
}

// gain is refresh for a node that may have more room than before.
func (s *Scheduler) gain(n *node) {
	s.clock++
	n.gained = s.clock
	s.changed = true
	s.refresh(n)
}

// places finds nodes by a name that several may share.
type places map[string]*set[*node]

func (p places) add(name string, n *node) {
	if p[name] == nil {
		p[name] = &set[*node]{}
	}
	p[name].add(n)
}

func (p places) remove(name string, n *node) {
	if nodes := p[name]; nodes != nil {
		if nodes.remove(n); nodes.len() == 0 {
			delete(p, name)
		}
	}
}

func (p places) nodes(name string) []*node {
	if nodes := p[name]; nodes != nil {
		return nodes.items
	}
	return nil
}
