package leader

import (
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

const (
	// heartbeatsPerSecond is as many as the leader wants to hear. A larger cluster beats more slowly.
	heartbeatsPerSecond = 3000
	// lazyExits is how many exits a node may hold before it is sent a message only to acknowledge them.
	lazyExits = 256
)

// Session is one stream from a node.
type Session struct {
	Node string

	node      *state.Node
	closed    bool
	welcomed  bool
	heartbeat time.Duration
	told      time.Duration // when it was last sent anything
	ended     []string      // applications that it has yet to be told of

	exits, committedExits, acknowledgedExits uint64

	// Its places in the batches with these numbers.
	deliveryBatch, exitBatch uint64
	delivery, exitMark       int
}

// Delivery is a message for a node. The caller adds the key to a Welcome, and signs Starts into the message.
type Delivery struct {
	Session *Session
	Message *pb.ManagerMessage
	Starts  []Start
	Close   error // if set, the stream is ended with it instead
}

// Start is a container that the managers start themselves.
type Start struct {
	ID     api.ContainerID
	Role   scheduler.Role
	Node   *state.Address
	User   string
	Size   api.Resources
	Spec   *pb.LaunchSpec
	Sealed []byte
}

type exitMark struct {
	session *Session
	exits   uint64
}

type endMark struct {
	app      string
	sessions []*Session
}

// Attend opens a node's session with its first message, and closes any earlier one.
// The Welcome follows as a Delivery.
func (l *Leader) Attend(name, identity string, first *pb.NodeMessage) (*Session, error) {
	n, err := l.state.JoinedNode(name, identity)
	if err != nil {
		return nil, err
	}
	hello := first.GetHello()
	if err := checkHello(hello); err != nil {
		return nil, api.Invalid(err)
	}
	l.closeSession(n, "the node has opened another session")
	resumed := n.Live && hello.GetEpoch() == n.Epoch
	l.openNode(n, hello, resumed)

	heartbeat := max(time.Second, time.Duration(len(l.nodes))*time.Second/heartbeatsPerSecond)
	s := &Session{Node: name, node: n, heartbeat: min(heartbeat, l.options.NodeTimeout/4)}
	l.nodes[n.Slot] = node{session: s, stirred: l.awake}
	l.Heard(s, first)
	l.describeNode(n)

	message := l.stage(s).Message
	message.Welcome = &pb.Welcome{
		Epoch: n.Epoch, Term: l.options.Term, ClusterEpoch: l.state.Epoch,
		HeartbeatMs: s.heartbeat.Milliseconds(), Owner: l.options.Owner,
	}
	l.sendOrders(n)
	for _, text := range hello.GetApplications() {
		if id, err := api.ParseAppID(text); err != nil || l.state.Apps[id] == nil {
			message.EndedApplications = append(message.EndedApplications, text)
		}
	}
	if resumed {
		l.reconcile(n, hello.GetContainers())
	}
	return s, nil
}

// openNode writes nothing for a node that comes back as it was, which is every node after a failover.
func (l *Leader) openNode(n *state.Node, hello *pb.Hello, resumed bool) {
	described := &pb.Hello{
		Url: hello.GetUrl(), Capacity: hello.GetCapacity(), Rack: hello.GetRack(), Labels: hello.GetLabels(), Version: hello.GetVersion(),
		Platform: hello.GetPlatform(), Isolation: hello.GetIsolation(), Users: hello.GetUsers(),
	}
	epoch := n.Epoch
	if !resumed {
		// The clock keeps epochs, and so keys, from repeating after a restore or in a new cluster.
		if epoch = max(l.state.LastNodeEpoch+1, uint64(l.now.UnixMicro())); epoch == hello.GetEpoch() {
			epoch++
		}
	}
	if !resumed || !proto.Equal(described, n.Hello) {
		l.must(&state.OpenNode{Name: n.Name, Epoch: epoch, Hello: described})
	}
}

// reconcile repeats whatever an earlier stream may have lost.
func (l *Leader) reconcile(n *state.Node, started []string) {
	running := make(map[api.ContainerID]bool, len(started))
	for _, text := range started {
		id, _ := api.ParseContainerID(text) // What does not parse is unknown too.
		if c, live := l.state.Container(id); live && c.Node == n {
			running[id] = true
		} else {
			l.sendStop(n, text, &state.Stop{Reason: pb.ExitReason_EXIT_REASON_RELEASED, Message: "the managers do not know it"})
		}
	}
	for _, c := range l.state.ContainersOn(n) {
		switch {
		case c.Stop != nil && c.Stop.DueMs <= l.now.UnixMilli():
			l.sendStop(n, c.ID().String(), c.Stop)
		case c.Role != scheduler.Task && !running[c.ID()]:
			l.sendStart(c)
		}
	}
}

// Heard takes a node's message, and may return an answer, which reveals only committed state.
// Answers do not wait for the log, so that a slow disk does not look like a dead leader.
func (l *Leader) Heard(s *Session, message *pb.NodeMessage) *pb.ManagerMessage {
	if s.closed {
		return nil
	}
	soft := &l.nodes[s.node.Slot]
	soft.heard, soft.heardMs = l.awake, l.now.UnixMilli()
	if status := message.GetStatus(); status != nil {
		soft.unhealthy, soft.serving = api.Head(status.GetUnhealthy(), 1<<10), status.GetServing()
		l.describeNode(s.node)
	}
	if exits := message.GetExits(); len(exits) > 0 {
		l.takeExits(s, exits)
		if l.awake-s.told < s.heartbeat {
			return nil
		}
	}
	answer := &pb.ManagerMessage{}
	if s.welcomed {
		l.complete(s, answer)
	}
	return answer
}

func (l *Leader) takeExits(s *Session, exits []*pb.Exit) {
	for _, exit := range exits {
		if id, err := api.ParseContainerID(exit.GetContainer()); err == nil {
			l.exit = state.EndContainer{ID: id, Slot: s.node.Slot, Exit: state.ExitOf(exit)}
			_ = l.do(&l.exit) // A repeated or void exit is refused, and acknowledged like any other.
		}
	}
	if s.exitBatch != l.batch.Number {
		s.exitBatch, s.exitMark = l.batch.Number, len(l.batch.exits)
		l.batch.exits = append(l.batch.exits, exitMark{session: s})
	}
	s.exits += uint64(len(exits))
	l.batch.exits[s.exitMark].exits = s.exits
	if l.busy = true; s.exits-s.acknowledgedExits >= lazyExits {
		l.stage(s)
	}
}

// Leave takes note that a stream has ended. The node keeps its containers until it times out, but gets no more.
func (l *Leader) Leave(s *Session) {
	if !s.closed {
		s.closed, l.nodes[s.node.Slot].session = true, nil
		l.describeNode(s.node)
	}
}

func (l *Leader) closeSession(n *state.Node, why string) {
	if s := l.nodes[n.Slot].session; s != nil {
		l.stage(s).Close = api.Errorf(connect.CodeUnavailable, "%s", why)
		l.Leave(s)
	}
}

// stage returns the session's delivery in the current batch. It is valid until the next call.
func (l *Leader) stage(s *Session) *Delivery {
	deliveries := &l.batch.output.Deliveries
	if s.deliveryBatch != l.batch.Number {
		s.deliveryBatch, s.delivery = l.batch.Number, len(*deliveries)
		*deliveries = append(*deliveries, Delivery{Session: s, Message: &pb.ManagerMessage{}})
	}
	l.busy = true
	return &(*deliveries)[s.delivery]
}

func (l *Leader) releaseOrders(batch *Batch) {
	for _, mark := range batch.exits {
		mark.session.committedExits = mark.exits
	}
	for _, mark := range batch.ended {
		for _, s := range mark.sessions {
			s.ended = append(s.ended, mark.app)
		}
	}
	for _, delivery := range batch.output.Deliveries {
		delivery.Session.welcomed = true
		l.complete(delivery.Session, delivery.Message)
	}
}

// complete adds what rides along with any message.
func (l *Leader) complete(s *Session, message *pb.ManagerMessage) {
	s.told, s.acknowledgedExits = l.awake, s.committedExits
	message.AcknowledgedExits = s.committedExits
	message.EndedApplications, s.ended = append(message.EndedApplications, s.ended...), nil
}

// The send methods do nothing for a node without a session: its next Hello makes up for it.

func (l *Leader) sendOrders(n *state.Node) {
	if s := l.nodes[n.Slot].session; s != nil {
		l.stage(s).Message.Orders = &pb.NodeOrders{Capacity: n.Capacity().Proto(), Draining: n.Drain != state.InService, Managers: l.managers}
	}
}

func (l *Leader) sendStart(c state.Container) {
	s := l.nodes[c.Node.Slot].session
	if s == nil {
		return
	}
	start := Start{ID: c.ID(), Role: c.Role, Node: c.Node.Address, User: c.App.User, Size: c.Size, Spec: c.App.Spec.GetMaster(), Sealed: c.App.Sealed}
	if c.Role == scheduler.Cleanup {
		start.Spec = c.App.Spec.GetCleanup()
	}
	delivery := l.stage(s)
	delivery.Starts = append(delivery.Starts, start)
}

func (l *Leader) sendStop(n *state.Node, container string, stop *state.Stop) {
	if s := l.nodes[n.Slot].session; s != nil {
		message := l.stage(s).Message
		message.Stop = append(message.Stop, &pb.Stop{Container: container, Reason: stop.Reason, Message: stop.Message, GraceMs: stop.GraceMs})
	}
}

// stopContainer acts on a container's replicated Stop, now or when it is due.
func (l *Leader) stopContainer(c state.Container) {
	l.scheduler.Stopping(c.ID())
	if c.Stop.DueMs > l.now.UnixMilli() {
		l.delayed = append(l.delayed, c.ID())
	} else {
		l.sendStop(c.Node, c.ID().String(), c.Stop)
	}
}
