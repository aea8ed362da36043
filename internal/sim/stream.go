package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/rmcore"
)

// stream is a node's session with a manager. It keeps order, and loses messages only by breaking.
type stream struct {
	node     *node
	manager  *manager
	session  *rmcore.Session
	up, down pipe
	welcomed bool
	heardAt  time.Duration

	sentExits    int // how many of the node's
	acknowledged uint64
}

func (n *node) attend() {
	w := n.w
	m := w.reach()
	if n.stream != nil {
		return
	}
	if m == nil || w.now < n.awayUntil {
		w.on(n.machine, max(retryPause, n.awayUntil-w.now), n.attend)
		return
	}
	s := &stream{node: n, manager: m, heardAt: w.now}
	n.stream, m.streams = s, append(m.streams, s)
	hello := &pb.Hello{Epoch: n.epoch, Url: n.url, Capacity: n.capacity.Proto(), Rack: n.rack, Applications: slices.Sorted(maps.Keys(n.files))}
	for _, c := range n.containers {
		hello.Containers = append(hello.Containers, c.id.String())
	}
	s.toManager(func() {
		var err error
		if s.session, err = m.Attend(n.name, n.name, &pb.NodeMessage{Hello: hello, Status: &pb.NodeStatus{}}); err != nil {
			s.reset()
		}
	})
	w.on(n.machine, time.Second, s.beat)
}

func (s *stream) toManager(do func()) {
	s.node.w.send(&s.up, &s.manager.process, func() { s.manager.input(do) })
}

// reset breaks the stream. What the node has sent may still arrive, and the manager may never notice.
func (s *stream) reset() {
	n, w := s.node, s.node.w
	if n.stream != s {
		return
	}
	n.stream = nil
	w.on(n.machine, w.upTo(retryPause), n.attend)
	if w.chance(0.7) {
		s.toManager(func() {
			if s.session != nil {
				s.manager.Leave(s.session)
			}
		})
	}
}

func (s *stream) beat() {
	n, w := s.node, s.node.w
	switch {
	case n.stream != s:
	case w.now-s.heardAt > giveUpAfter:
		s.reset()
	default:
		s.report(&pb.NodeMessage{})
		w.on(n.machine, time.Second, s.beat)
	}
}

// report sends a message, with the exits that this stream has not carried yet.
func (s *stream) report(message *pb.NodeMessage) {
	n, w := s.node, s.node.w
	if !s.welcomed {
		return
	}
	if w.unlucky(w.lossiness / 2) {
		w.note("stream broken")
		s.reset()
		return
	}
	message.Exits, s.sentExits = slices.Clone(n.exits[s.sentExits:]), len(n.exits)
	if n.draining {
		message.Status = &pb.NodeStatus{Serving: n.serving()}
	}
	s.toManager(func() {
		if answer := s.manager.Heard(s.session, message); answer != nil {
			s.toNode(rmcore.Delivery{Message: answer})
		}
	})
}

func (m *manager) deliver(delivery rmcore.Delivery) {
	for _, start := range delivery.Starts {
		m.w.checkGrantIsLogged(start.ID, start.Node.Name)
	}
	m.streams[slices.IndexFunc(m.streams, func(s *stream) bool { return s.session == delivery.Session })].toNode(delivery)
}

func (s *stream) toNode(delivery rmcore.Delivery) {
	n, w := s.node, s.node.w
	w.send(&s.down, n.machine, func() {
		welcome := delivery.Message.GetWelcome()
		switch {
		case n.stream != s:
		case delivery.Close != nil || welcome != nil && welcome.GetTerm() < n.term || w.unlucky(w.lossiness/2):
			s.reset()
		case s.welcomed == (welcome != nil):
			w.failf("node %s must be welcomed first, and once, but got %v", n.name, delivery.Message)
		default:
			s.receive(delivery)
		}
	})
}

func (s *stream) receive(delivery rmcore.Delivery) {
	n, w, message := s.node, s.node.w, delivery.Message
	s.heardAt = w.now
	if welcome := message.GetWelcome(); welcome != nil {
		if s.welcomed, n.term = true, welcome.GetTerm(); welcome.GetEpoch() != n.epoch {
			n.void()
			n.epoch = welcome.GetEpoch()
		}
	}
	done := int(message.GetAcknowledgedExits() - s.acknowledged)
	if done < 0 || done > s.sentExits {
		w.failf("node %s has %d exits on their way, and was told of %d", n.name, s.sentExits, done)
	}
	for _, exit := range n.exits[:done] {
		id, _ := api.ParseContainerID(exit.GetContainer())
		if _, live := w.truth.Container(id); live {
			w.failf("the exit of %s was acknowledged before it was committed", id)
		}
	}
	n.exits, s.sentExits, s.acknowledged = n.exits[done:], s.sentExits-done, message.GetAcknowledgedExits()
	if orders := message.GetOrders(); orders != nil {
		n.draining = orders.GetDraining()
	}
	for _, start := range delivery.Starts {
		n.startOwn(start)
	}
	for _, stop := range message.GetStop() {
		n.stop(stop)
	}
	for _, app := range message.GetEndedApplications() {
		delete(n.files, app)
	}
	if n.stream == s && s.sentExits < len(n.exits) {
		s.report(&pb.NodeMessage{})
	}
}
