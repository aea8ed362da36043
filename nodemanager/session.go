package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/nodemanager/internal/ledger"
)

const (
	welcomePatience = 30 * time.Second // the client's pings find a paused manager much sooner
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

type stream = connect.BidiStreamForClientSimple[pb.NodeMessage, pb.ManagerMessage]

// session counts exits. Server.mu guards it.
type session struct {
	sent         int    // how many of the ledger's exits
	acknowledged uint64 // since the session began
}

// attend runs one session, and says why it ended.
func (s *Server) attend(node *client.Client) error {
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	silence := time.AfterFunc(welcomePatience, func() { cancel(errors.New("the leader fell silent")) })
	defer silence.Stop()
	stream, err := node.Tracker().Attend(ctx)
	if err != nil {
		return err
	}
	defer func() {
		cancel(nil)
		_, _ = stream.CloseRequest(), stream.CloseResponse() // The session's own error is the one to report.
	}()
	// Closing the request is what ends a Send, or a Receive whose request is still being written.
	defer context.AfterFunc(ctx, func() { _ = stream.CloseRequest() })()

	first := &pb.NodeMessage{Hello: s.hello(), Status: s.status()}
	if err := stream.Send(first); err != nil && !errors.Is(err, io.EOF) { // After EOF, Receive has the cause.
		return err
	}
	message, err := stream.Receive()
	if err == nil {
		err = s.welcome(message.GetWelcome(), node.Leader())
	}
	if err != nil {
		return err
	}
	heartbeat := time.Duration(cmp.Or(max(message.GetWelcome().GetHeartbeatMs(), 0), 1000)) * time.Millisecond
	var current session
	var sender sync.WaitGroup
	sender.Go(func() { s.report(ctx, stream, &current, first.GetStatus(), heartbeat) })
	for ; err == nil; message, err = stream.Receive() {
		silence.Reset(heartbeat * 4) // After the client's pings, which also steer the next try away from this leader.
		s.obey(message, &current)
	}
	cancel(err)
	sender.Wait()
	s.mu.Lock()
	s.attending = false
	s.mu.Unlock()
	return sessionLost{context.Cause(ctx)}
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
		return errors.New("the leader's first message had no welcome")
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

// report sends exits and changes of status at once, and heartbeats in between.
func (s *Server) report(ctx context.Context, stream *stream, current *session, told *pb.NodeStatus, heartbeat time.Duration) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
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
			if stream.Send(message) != nil {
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
		case <-ticker.C:
			if stream.Send(&pb.NodeMessage{}) != nil {
				return
			}
		}
	}
}
