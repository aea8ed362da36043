package state

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// MaxNodes bounds the nodes that the cluster knows, lost ones included.
const MaxNodes = 50_000

// Address is a node in one epoch: what a grant says of it.
type Address struct {
	Name, URL, Rack string
	Epoch           uint64
}

// Drain is how far a node is from being taken out of service.
type Drain uint8

// The stages of a drain.
const (
	InService Drain = iota
	Draining
	Drained
)

// Node is a machine that has joined.
type Node struct {
	*Address
	Slot     uint32
	Identity string    // a digest of the secret that it joined with
	Hello    *pb.Hello // what it says of itself, without what it holds; nil until it first attends
	Live     bool      // its epoch has not ended
	LostMs   int64

	Drain           Drain
	DrainDeadlineMs int64          // 0 means none
	Resized         *api.Resources // replaces the capacity in Hello

	Used    api.Resources
	tenants []tenant // oldest first
}

// Capacity returns what the node may be granted in all.
func (n *Node) Capacity() api.Resources {
	if n.Resized != nil {
		return *n.Resized
	}
	return api.ResourcesOf(n.Hello.GetCapacity())
}

// Open reports whether the node may be given containers.
func (n *Node) Open() bool { return n.Live && n.Drain == InService }

// ContainerCount returns how many containers are live.
func (n *Node) ContainerCount() int { return len(n.tenants) }

// NodeSet is a set of slots, one bit each.
type NodeSet []byte

// Has reports whether slot is in the set.
func (set NodeSet) Has(slot uint32) bool {
	return int(slot/8) < len(set) && set[slot/8]&(1<<(slot%8)) != 0
}

func (set *NodeSet) add(slot uint32) {
	if missing := int(slot/8) + 1 - len(*set); missing > 0 {
		*set = append(*set, make([]byte, missing)...)
	}
	(*set)[slot/8] |= 1 << (slot % 8)
}

// NodesIn yields the nodes of a set that have not been removed.
func (s *State) NodesIn(set NodeSet) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for i, octet := range set {
			for ; octet != 0; octet &= octet - 1 {
				if n := s.slot(uint32(8*i + bits.TrailingZeros8(octet))); n != nil && !yield(n) {
					return
				}
			}
		}
	}
}

func (s *State) slot(slot uint32) *Node {
	if int(slot) >= len(s.Nodes) {
		return nil
	}
	return s.Nodes[slot]
}

// KnownNode returns the node with a name, or not_found.
func (s *State) KnownNode(name string) (*Node, error) {
	if n := s.nodeByName[name]; n != nil {
		return n, nil
	}
	return nil, api.Errorf(connect.CodeNotFound, "there is no node %.200q", name)
}

// JoinedNode refuses a node's token once the node has been removed or replaced.
func (s *State) JoinedNode(name, identity string) (*Node, error) {
	if n := s.nodeByName[name]; n != nil && n.Identity == identity {
		return n, nil
	}
	return nil, api.Errorf(connect.CodeUnauthenticated, "node %s was removed from the cluster or replaced, and must join again", name)
}

// announceGone tells the masters that may have files on a node that these are gone.
func (s *State) announceGone(n *Node) {
	var holders []*App
	for _, a := range s.Apps {
		if a.Holding.Has(n.Slot) {
			holders = append(holders, a)
		}
	}
	slices.SortFunc(holders, func(a, b *App) int { return a.ID.Compare(b.ID) })
	for _, a := range holders {
		a.Holding[n.Slot/8] &^= 1 << (n.Slot % 8)
		if a.Attempt.Live {
			a.Attempt.Events = append(a.Attempt.Events, Event{Kind: NodeGone, Node: n.Address})
			s.observer.AppChanged(a)
		}
	}
}

// endEpoch voids everything that a node was granted.
func (s *State) endEpoch(n *Node, why string) {
	if !n.Live {
		return
	}
	n.Live, n.LostMs = false, s.NowMs
	s.announceGone(n)
	exit := Exit{Reason: pb.ExitReason_EXIT_REASON_NODE_LOST, Message: fmt.Sprintf("node %s was lost: %s", n.Name, why)}
	for _, c := range s.ContainersOn(n) {
		s.endContainer(&c, &exit)
	}
}

// JoinNode gives a name to an identity.
type JoinNode struct{ Name, Identity, URL string }

func (*JoinNode) op() op { return opJoinNode }

func (m *JoinNode) code(c *codec) {
	c.text(&m.Name)
	c.text(&m.Identity)
	c.text(&m.URL)
}

func (m *JoinNode) apply(s *State) error {
	n := s.nodeByName[m.Name]
	switch {
	case n == nil && len(s.nodeByName) >= MaxNodes:
		return api.Errorf(connect.CodeResourceExhausted, "the cluster has %d nodes, which is its limit; remove lost ones", MaxNodes)
	case n == nil:
		slot := len(s.Nodes)
		if len(s.nodeByName) < slot {
			slot = slices.Index(s.Nodes, nil)
		} else {
			s.Nodes = append(s.Nodes, nil)
		}
		n = &Node{Address: &Address{Name: m.Name}, Slot: uint32(slot)}
		s.Nodes[slot], s.nodeByName[m.Name] = n, n
	case n.Live && n.Identity != m.Identity:
		return api.Errorf(connect.CodeAlreadyExists,
			"the name %s belongs to a live node at %s; choose another, or stop that node and wait until it is lost", m.Name, n.URL)
	}
	if !n.Live {
		n.Address = &Address{Name: n.Name, URL: m.URL, Rack: n.Rack, Epoch: n.Epoch}
		n.Identity, n.LostMs = m.Identity, s.NowMs
	}
	return nil
}

// OpenNode records what a node says of itself. An epoch other than its live one ends that, and begins anew.
type OpenNode struct {
	Name  string
	Epoch uint64
	Hello *pb.Hello
}

func (*OpenNode) op() op { return opOpenNode }

func (m *OpenNode) code(c *codec) {
	c.text(&m.Name)
	number(c, &m.Epoch)
	message(c, &m.Hello)
}

func (m *OpenNode) apply(s *State) error {
	n, err := s.KnownNode(m.Name)
	if err != nil {
		return err
	}
	if !n.Live || m.Epoch != n.Epoch {
		if m.Epoch <= s.LastNodeEpoch {
			return fmt.Errorf("open %s in epoch %d: %w", m.Name, m.Epoch, ErrStale)
		}
		s.endEpoch(n, "it came back without its containers")
		s.LastNodeEpoch = m.Epoch
	}
	n.Address = &Address{Name: n.Name, URL: m.Hello.GetUrl(), Rack: m.Hello.GetRack(), Epoch: m.Epoch}
	n.Hello, n.Live = m.Hello, true
	return nil
}

// LoseNode ends a node's epoch.
type LoseNode struct{ Name, Why string }

func (*LoseNode) op() op { return opLoseNode }

func (m *LoseNode) code(c *codec) {
	c.text(&m.Name)
	c.text(&m.Why)
}

func (m *LoseNode) apply(s *State) error {
	n, err := s.KnownNode(m.Name)
	if err == nil {
		s.endEpoch(n, m.Why)
	}
	return err
}

// SetDrain moves a node to a stage of draining.
type SetDrain struct {
	Name       string
	Drain      Drain
	DeadlineMs int64
}

func (*SetDrain) op() op { return opSetDrain }

func (m *SetDrain) code(c *codec) {
	c.text(&m.Name)
	number(c, &m.Drain)
	number(c, &m.DeadlineMs)
}

func (m *SetDrain) apply(s *State) error {
	n, err := s.KnownNode(m.Name)
	if err != nil {
		return err
	}
	if m.Drain == Drained {
		if len(n.tenants) > 0 {
			return fmt.Errorf("drain %s: %w", m.Name, ErrStale)
		}
		s.announceGone(n)
	}
	n.Drain, n.DrainDeadlineMs = m.Drain, m.DeadlineMs
	return nil
}

// ResizeNode overrides a node's own capacity, or with nil returns to it. Containers that no longer fit run to their end.
type ResizeNode struct {
	Name     string
	Capacity *api.Resources
}

func (*ResizeNode) op() op { return opResizeNode }

func (m *ResizeNode) code(c *codec) {
	if c.text(&m.Name); c.reading {
		m.Capacity = nil
	}
	if optional(c, &m.Capacity) {
		c.resources(m.Capacity)
	}
}

func (m *ResizeNode) apply(s *State) error {
	n, err := s.KnownNode(m.Name)
	if err == nil {
		n.Resized = m.Capacity
	}
	return err
}

// RemoveNode forgets a drained or lost node.
type RemoveNode struct{ Name string }

func (*RemoveNode) op() op          { return opRemoveNode }
func (m *RemoveNode) code(c *codec) { c.text(&m.Name) }

func (m *RemoveNode) apply(s *State) error {
	n, err := s.KnownNode(m.Name)
	if err != nil {
		return err
	}
	if n.Live && n.Drain != Drained {
		return api.Errorf(connect.CodeFailedPrecondition, "node %s is in use; drain it first, or stop it and wait until it is lost", n.Name)
	}
	s.Nodes[n.Slot] = nil
	delete(s.nodeByName, n.Name)
	return nil
}
