package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/nodemanager/internal/ledger"
)

const (
	// joinPatience outlasts the time-out of a dead node that still holds this one's name.
	joinPatience    = 30 * time.Second
	refusedPause    = time.Second
	exitsPerMessage = 256
)

// attendAlways keeps a session with the leader. It returns only if the server closes or cannot join.
func (s *Server) attendAlways() error {
	for refused := false; ; {
		if refused || s.member.node.Load() == nil {
			if err := s.join(); err != nil {
				return fmt.Errorf("join the cluster as %s: %w", s.cfg.Name, err)
			}
		}
		if refused { // It was removed, or this is another cluster, whose epochs mean something else.
			s.mu.Lock()
			s.void()
			s.commit(ledger.Record{Registered: &ledger.Registration{}})
			s.mu.Unlock()
		}
		node, began := s.member.node.Load(), time.Now()
		err := node.Retry(s.ctx, func() error { return s.attend(node) })
		if s.ctx.Err() != nil {
			return nil
		}
		s.log.Warn("the session with the leader ended", "cause", err)
		refused = api.Code(err) == connect.CodeUnauthenticated
		spacing := refusedPause
		if _, wasWelcome := errors.AsType[sessionLost](err); wasWelcome {
			spacing /= 10
		}
		if !s.pause(spacing - time.Since(began)) {
			return nil
		}
	}
}

// sessionLost hides its cause's code from Client.Retry, so that each outage starts with the shortest pauses.
type sessionLost struct{ cause error }

func (l sessionLost) Error() string { return l.cause.Error() }

func (s *Server) join() error {
	for began := time.Now(); ; {
		err := s.member.join(s.ctx)
		if err == nil {
			s.log.Info("joined the cluster", "node", s.cfg.Name, "url", s.cfg.URL)
			return nil
		}
		s.mu.Lock()
		busy := len(s.runs) > 0
		s.mu.Unlock()
		code := api.Code(err)
		hopeless := code == connect.CodeUnauthenticated || code == connect.CodePermissionDenied || code == connect.CodeInvalidArgument
		if !busy && (hopeless || time.Since(began) > joinPatience) || s.ctx.Err() != nil {
			return err
		}
		s.log.Warn("cannot join the cluster yet", "cause", err)
		if !s.pause(2 * refusedPause) {
			return err
		}
	}
}

// session counts exits. Server.mu guards it.
type session struct {
	sent         int    // how many of the ledger's exits
	acknowledged uint64 // since the session began
}

// attend runs one session, and says why it ended.
func (s *Server) attend(node *client.Client) error {
	var senders sync.WaitGroup
	defer senders.Wait()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	link, err := node.Attend(ctx)
	if err != nil {
		return err
	}
	defer link.Close()
	first := &pb.NodeMessage{Hello: s.hello(), Status: s.status()}
	heartbeats := time.NewTicker(link.Heartbeat())
	defer heartbeats.Stop()
	senders.Go(func() { s.beat(ctx, link, first, heartbeats.C) })

	var message *pb.ManagerMessage
	for err == nil && message.GetWelcome() == nil {
		message, err = link.Receive()
	}
	if err == nil {
		err = s.welcome(message.GetWelcome(), node.Leader())
	}
	if err != nil {
		return err
	}
	heartbeats.Reset(link.Heartbeat())
	var current session
	senders.Go(func() { s.report(ctx, link, &current, first.GetStatus()) })
	for ; err == nil; message, err = link.Receive() {
		s.obey(message, &current)
	}
	s.mu.Lock()
	s.attending = false
	s.mu.Unlock()
	return sessionLost{err}
}

// beat sends the session's first message, and then heartbeats. Receive has the cause of a failure.
func (s *Server) beat(ctx context.Context, link *client.Session, first *pb.NodeMessage, due <-chan time.Time) {
	for message := first; link.Send(message) == nil; message = new(pb.NodeMessage) {
		select {
		case <-ctx.Done():
			return
		case <-due:
			s.announce() // The status may have changed.
		}
	}
}

func (s *Server) hello() *pb.Hello {
	s.mu.Lock()
	defer s.mu.Unlock()
	hello := &pb.Hello{
		Epoch: s.ledger.Registration.Epoch, Url: s.cfg.URL, Capacity: s.cfg.Capacity().Proto(), Rack: s.cfg.Rack, Labels: s.cfg.Labels,
		Version: api.Version, Platform: runtime.GOOS + "/" + runtime.GOARCH, Isolation: string(s.keeper.Greeting.Isolation),
		Containers:   slices.Collect(maps.Keys(s.ledger.Containers)),
		Applications: slices.Collect(maps.Keys(s.ledger.Applications)),
		Users:        &pb.UserPolicy{OwnerOnly: s.accounts.OwnerOnly()},
	}
	for _, exit := range s.ledger.Exits {
		hello.Containers = append(hello.Containers, exit.GetContainer())
	}
	return hello
}

func (s *Server) welcome(welcome *pb.Welcome, leader string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.ledger.Registration
	switch {
	case welcome.GetEpoch() == 0:
		return errors.New("the leader's welcome had no epoch")
	case welcome.GetClusterEpoch() == old.ClusterEpoch && welcome.GetTerm() < old.Term:
		return fmt.Errorf("%s leads term %d, but the node has seen term %d", leader, welcome.GetTerm(), old.Term)
	case welcome.GetEpoch() != old.Epoch:
		s.void()
	}
	s.commit(ledger.Record{Registered: &ledger.Registration{
		Epoch: welcome.GetEpoch(), Key: welcome.GetKey(), ClusterEpoch: welcome.GetClusterEpoch(), Term: welcome.GetTerm(), Owner: welcome.GetOwner(),
	}})
	s.attending = true
	s.log.Info("attending the leader", "leader", leader, "epoch", welcome.GetEpoch(), "containers", len(s.runs))
	return nil
}

// obey stops before it starts, so that a launch which arrives with its own stop never runs.
func (s *Server) obey(message *pb.ManagerMessage, current *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if total := message.GetAcknowledgedExits(); total > current.acknowledged {
		count := int(min(total-current.acknowledged, uint64(current.sent)))
		current.acknowledged, current.sent = total, current.sent-count
		s.commit(ledger.Record{Acknowledged: count})
	}
	if orders := message.GetOrders(); orders != nil && !proto.Equal(orders, s.ledger.Orders) {
		s.commit(ledger.Record{Orders: orders})
		if err := s.member.managers.SetManagers(s.member.withConfigured(orders.GetManagers())); err != nil {
			s.log.Warn("ignoring the leader's list of managers", "cause", err)
		}
		s.announce()
	}
	for _, stop := range message.GetStop() {
		s.stop(stop)
	}
	for _, launch := range message.GetStart() {
		if ticket, err := s.openTicket(launch); err != nil {
			s.log.Error("refusing a launch of the leader's", "cause", err)
		} else {
			s.admit(ticket, launch, true)
		}
	}
	for _, application := range message.GetEndedApplications() {
		s.closeApplication(application)
	}
}

// announce wakes the session's sender.
func (s *Server) announce() {
	select {
	case s.news <- struct{}{}:
	default:
	}
}

// report sends exits and changes of status.
func (s *Server) report(ctx context.Context, link *client.Session, current *session, told *pb.NodeStatus) {
	for {
		s.mu.Lock()
		unsent := s.ledger.Exits[current.sent:]
		message := &pb.NodeMessage{Exits: slices.Clone(unsent[:min(len(unsent), exitsPerMessage)])}
		current.sent += len(message.GetExits())
		s.mu.Unlock()
		// The status is taken second, so that it covers what those containers published or ran into.
		if status := s.status(); !proto.Equal(status, told) {
			message.Status, told = status, status
		}
		if message.GetStatus() != nil || len(message.GetExits()) > 0 {
			if link.Send(message) != nil {
				return // Receive has the cause.
			}
		}
		if len(unsent) > exitsPerMessage {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-s.news:
		}
	}
}
