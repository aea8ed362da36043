package resourcemanager

import (
	"context"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// masterService is what applications' masters call.
type masterService struct{ *Server }

// attemptOf returns the attempt that a master's token names, and the term that serves it.
func attemptOf(ctx context.Context) (api.AttemptID, *term) {
	c := callOf(ctx)
	id, _ := api.ParseAttemptID(c.claims.Subject) // The managers signed it; anything else names no live attempt.
	return id, c.term
}

func (s masterService) Register(ctx context.Context, _ *pb.RegisterRequest) (*pb.RegisterResponse, error) {
	id, t := attemptOf(ctx)
	var response *pb.RegisterResponse
	err := t.tell(ctx, func(l *leader.Leader) (err error) {
		response, err = l.Register(id)
		return err
	})
	if err != nil {
		return nil, err
	}
	response.TaskToken = s.keys.taskToken(id.App)
	return response, nil
}

func (masterService) UpdateAsks(ctx context.Context, request *pb.UpdateAsksRequest) (*pb.UpdateAsksResponse, error) {
	id, t := attemptOf(ctx)
	return &pb.UpdateAsksResponse{}, t.tell(ctx, func(l *leader.Leader) error { return l.UpdateAsks(id, request) })
}

var eventBuffers = sync.Pool{New: func() any { return new(leader.Events) }}

func (s masterService) Poll(ctx context.Context, request *pb.PollRequest) (*pb.PollResponse, error) {
	id, t := attemptOf(ctx)
	deadline := waitUntil(request.GetWaitMs())
	events := eventBuffers.Get().(*leader.Events)
	defer eventBuffers.Put(events)
	for {
		var changed <-chan struct{}
		err := t.tell(ctx, func(l *leader.Leader) (err error) {
			if *events, err = l.Poll(id, request.GetAcknowledged(), events.Events); err == nil && len(events.Events) == 0 {
				changed = t.watch(id.App)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if changed == nil || request.GetSession() != t.number || !time.Now().Before(deadline) {
			return &pb.PollResponse{Session: t.number, Events: s.renderEvents(id, events)}, nil
		}
		if err := t.sleep(ctx, changed, deadline); err != nil {
			return nil, err
		}
	}
}

// ticketBytes is room for a typical signed ticket.
const ticketBytes = 176

// renderEvents signs the grants. It runs outside the term's lock, and allocates by the batch.
func (s *Server) renderEvents(attempt api.AttemptID, run *leader.Events) []*pb.Event {
	type grant struct {
		what  pb.Event_Granted
		grant pb.Grant
	}
	count := 0
	for i := range run.Events {
		if run.Events[i].Kind == state.Granted {
			count++
		}
	}
	var (
		rendered = make([]*pb.Event, len(run.Events))
		events   = make([]pb.Event, len(run.Events))
		grants   = make([]grant, count)
		tickets  = make([]byte, 0, count*ticketBytes)
		ticket   = s.keys.ticketFor(attempt, run.User)
		size     *pb.Resources
	)
	for i := range run.Events {
		from, to := &run.Events[i], &events[i]
		rendered[i], to.Number = to, run.First+uint64(i)
		container := api.ContainerID{Attempt: attempt, Seq: from.Seq}.String()
		switch from.Kind {
		case state.Granted:
			if size == nil || !from.Size.Equal(api.ResourcesOf(size)) {
				size = from.Size.Proto()
			}
			start := len(tickets)
			tickets = s.keys.sign(tickets, ticket, container, from.Node, size)
			g := &grants[0]
			g.grant = pb.Grant{
				Container: container, Ask: from.Ask, Node: from.Node.Name, NodeUrl: from.Node.URL, Rack: from.Node.Rack,
				Resources: size, Ticket: tickets[start:],
			}
			g.what.Granted, to.What, grants = &g.grant, &g.what, grants[1:]
		case state.Exited:
			to.What = &pb.Event_Exited{Exited: from.Exit.Proto(container)}
		case state.NodeGone:
			to.What = &pb.Event_NodeGone{NodeGone: from.Node.Name}
		case state.Preempting:
			to.What = &pb.Event_Preempting{Preempting: &pb.Preemption{Container: container, DeadlineMs: from.DeadlineMs}}
		}
	}
	return rendered
}

func (masterService) SaveCheckpoint(ctx context.Context, request *pb.SaveCheckpointRequest) (*pb.SaveCheckpointResponse, error) {
	id, t := attemptOf(ctx)
	return &pb.SaveCheckpointResponse{}, t.do(ctx, func(l *leader.Leader) error { return l.SaveCheckpoint(id, request) })
}

func (masterService) BeginCommit(ctx context.Context, _ *pb.BeginCommitRequest) (*pb.BeginCommitResponse, error) {
	id, t := attemptOf(ctx)
	return &pb.BeginCommitResponse{}, t.do(ctx, func(l *leader.Leader) error { return l.BeginCommit(id) })
}

func (masterService) PublishReport(ctx context.Context, request *pb.PublishReportRequest) (*pb.PublishReportResponse, error) {
	id, t := attemptOf(ctx)
	report, err := packReport(request.GetReport())
	if err != nil {
		return nil, api.Invalid(err)
	}
	return &pb.PublishReportResponse{}, t.tell(ctx, func(l *leader.Leader) error { return l.PublishReport(id, report) })
}

func (masterService) Finish(ctx context.Context, request *pb.FinishRequest) (*pb.FinishResponse, error) {
	id, t := attemptOf(ctx)
	report, err := packReport(request.GetReport())
	if err != nil { // The outcome matters more than its report.
		report, _ = packReport(&pb.Report{Notes: []string{"The final report was dropped: " + err.Error()}})
	}
	return &pb.FinishResponse{}, t.do(ctx, func(l *leader.Leader) error {
		return l.Finish(id, request.GetSucceeded(), request.GetDiagnostics(), report)
	})
}
