package leader

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// statusDelay is how long a draining node is given to say whether it serves files.
const statusDelay = time.Second

// node is what is not replicated of a node.
type node struct {
	session   *Session
	heard     time.Duration
	heardMs   int64
	unhealthy string
	serving   bool
	stirred   time.Duration // when serving last had cause to change
}

// describeNode brings the scheduler's picture of a node up to date.
func (l *Leader) describeNode(n *state.Node) {
	if n.Hello == nil {
		return
	}
	described := scheduler.Node{
		Name: n.Name, Rack: n.Rack, Labels: n.Hello.GetLabels(), Capacity: n.Capacity(), OwnerOnly: n.Hello.GetUsers().GetOwnerOnly(),
		Closed: !n.Open() || l.nodes[n.Slot].session == nil || l.nodes[n.Slot].unhealthy != "",
	}
	if address, err := url.Parse(n.URL); err == nil {
		described.Host = address.Hostname()
	}
	l.scheduler.SetNode(described)
	l.busy = true
}

// Join gives a name to the node that has the secret behind identity.
func (l *Leader) Join(name, identity, address string) error {
	if err := checkJoin(name, address); err != nil {
		return api.Invalid(err)
	}
	if err := l.do(&state.JoinNode{Name: name, Identity: identity, URL: address}); err != nil {
		return err
	}
	l.nodes = append(l.nodes, make([]node, len(l.state.Nodes)-len(l.nodes))...)
	return nil
}

// SetManagers sets the URLs that nodes are given.
func (l *Leader) SetManagers(urls []string) {
	if slices.Equal(urls, l.managers) {
		return
	}
	l.managers = urls
	for _, n := range l.state.Nodes {
		if n != nil {
			l.sendOrders(n)
		}
	}
}

// DrainNode stops granting on a node. With a deadline other than 0, it then stops what is left.
func (l *Leader) DrainNode(name string, deadlineInMs int64) (*pb.Node, error) {
	n, err := l.state.KnownNode(name)
	if err != nil {
		return nil, err
	}
	if deadlineInMs < 0 || deadlineInMs > maxDurationMs {
		return nil, api.Errorf(connect.CodeInvalidArgument, "a deadline in %d ms is out of range", deadlineInMs)
	}
	command := &state.SetDrain{Name: name, Drain: max(n.Drain, state.Draining)}
	if deadlineInMs > 0 && command.Drain == state.Draining {
		command.DeadlineMs = l.now.UnixMilli() + deadlineInMs
	}
	l.must(command)
	l.nodes[n.Slot].stirred = l.awake
	l.continueDrain(n)
	return l.changeNode(n), nil
}

// continueDrain ends a drain that has nothing left to wait for, or no time.
func (l *Leader) continueDrain(n *state.Node) {
	if n.Drain != state.Draining {
		return
	}
	overdue := n.DrainDeadlineMs != 0 && l.now.UnixMilli() >= n.DrainDeadlineMs
	switch {
	case n.ContainerCount() > 0 && overdue:
		stop := state.Stop{Reason: pb.ExitReason_EXIT_REASON_NODE_DRAINED, Message: fmt.Sprintf("node %s was drained", n.Name)}
		for _, c := range l.state.ContainersOn(n) {
			_ = l.do(&state.StopContainer{ID: c.ID(), Stop: stop}) // If refused, it is stopping already.
		}
	case n.ContainerCount() == 0 && (overdue || !l.mayServe(n)):
		l.must(&state.SetDrain{Name: n.Name, Drain: state.Drained})
	}
}

func (l *Leader) mayServe(n *state.Node) bool {
	if soft := &l.nodes[n.Slot]; soft.session != nil && soft.heard >= soft.stirred+statusDelay {
		return soft.serving
	}
	for _, a := range l.state.Apps {
		if a.Holding.Has(n.Slot) {
			return true
		}
	}
	return false
}

// UndrainNode returns a node to service.
func (l *Leader) UndrainNode(name string) (*pb.Node, error) {
	if err := l.do(&state.SetDrain{Name: name, Drain: state.InService}); err != nil {
		return nil, err
	}
	return l.changeNode(l.state.Node(name)), nil
}

// ResizeNode overrides a node's capacity, or with nil returns to the node's own.
func (l *Leader) ResizeNode(name string, capacity *pb.Resources) (*pb.Node, error) {
	command := &state.ResizeNode{Name: name}
	if capacity != nil {
		command.Capacity = new(api.ResourcesOf(capacity))
		if err := checkSize("a node's capacity", capacity); err != nil {
			return nil, api.Invalid(err)
		}
	}
	if err := l.do(command); err != nil {
		return nil, err
	}
	return l.changeNode(l.state.Node(name)), nil
}

func (l *Leader) changeNode(n *state.Node) *pb.Node {
	l.describeNode(n)
	l.sendOrders(n)
	return l.viewNode(n)
}

// RemoveNode forgets a drained or lost node, which voids its token.
func (l *Leader) RemoveNode(name string) error {
	n := l.state.Node(name)
	if err := l.do(&state.RemoveNode{Name: name}); err != nil {
		return err
	}
	l.closeSession(n, "the node was removed")
	l.nodes[n.Slot] = node{}
	l.scheduler.RemoveNode(name)
	return nil
}

func (l *Leader) loseNode(n *state.Node) {
	l.closeSession(n, "the node was given up for lost")
	l.must(&state.LoseNode{Name: n.Name, Why: fmt.Sprintf("it was silent for %s", l.options.NodeTimeout)})
	l.describeNode(n)
	l.batch.output.Counts.NodesLost++
}

func (l *Leader) nodeState(n *state.Node) pb.NodeState {
	switch {
	case !n.Live:
		return pb.NodeState_NODE_STATE_LOST
	case n.Drain == state.Drained:
		return pb.NodeState_NODE_STATE_DRAINED
	case n.Drain == state.Draining:
		return pb.NodeState_NODE_STATE_DRAINING
	case l.health(n) != "":
		return pb.NodeState_NODE_STATE_UNHEALTHY
	}
	return pb.NodeState_NODE_STATE_READY
}

func (l *Leader) health(n *state.Node) string {
	if n.Live && l.nodes[n.Slot].session == nil {
		return "it is not connected to the leading manager"
	}
	return l.nodes[n.Slot].unhealthy
}

func (l *Leader) viewNode(n *state.Node) *pb.Node {
	return &pb.Node{
		Name: n.Name, Url: n.URL, State: l.nodeState(n), Health: l.health(n), Rack: n.Rack, Labels: n.Hello.GetLabels(),
		Capacity: n.Capacity().Proto(), Used: n.Used.Proto(), Containers: uint32(n.ContainerCount()),
		Version: n.Hello.GetVersion(), Platform: n.Hello.GetPlatform(), Isolation: n.Hello.GetIsolation(),
		LastHeardMs: l.nodes[n.Slot].heardMs, DrainDeadlineMs: n.DrainDeadlineMs,
	}
}

// ListNodes describes every node that has ever attended, in no particular order.
func (l *Leader) ListNodes() []*pb.Node {
	nodes := make([]*pb.Node, 0, len(l.state.Nodes))
	for _, n := range l.state.Nodes {
		if n != nil && n.Hello != nil {
			nodes = append(nodes, l.viewNode(n))
		}
	}
	return nodes
}
