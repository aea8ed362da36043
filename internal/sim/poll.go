package sim

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/rmcore"
)

const pollWait = 10 * time.Second

// poll is a master's open call for events.
type poll struct {
	attempt api.AttemptID
	request *pb.PollRequest
	reply   answer[*pb.PollResponse]
}

func (m *manager) servePoll(p *poll) {
	if m.answerPoll(p, false) {
		return
	}
	m.polls = append(m.polls, p)
	m.w.on(&m.process, pollWait, func() {
		if i := slices.Index(m.polls, p); i >= 0 {
			m.polls = slices.Delete(m.polls, i, i+1)
			m.input(func() { m.answerPoll(p, true) })
		}
	})
}

// answerPoll reports false if the call should go on waiting.
func (m *manager) answerPoll(p *poll, timeIsUp bool) bool {
	events, err := m.Poll(p.attempt, p.request.GetAcknowledged(), nil)
	switch {
	case err != nil:
		hold(m, p.reply, nil, err)
	case len(events.Events) > 0 || p.request.GetSession() != m.Session() || timeIsUp:
		p.reply(&pb.PollResponse{Session: m.Session(), Events: m.w.wireEvents(p.attempt, events)}, nil)
	default:
		return false
	}
	return true
}

// wireEvents stands a node's epoch in for the signed ticket.
func (w *world) wireEvents(attempt api.AttemptID, events rmcore.Events) []*pb.Event {
	wire := make([]*pb.Event, len(events.Events))
	for i, e := range events.Events {
		id := api.ContainerID{Attempt: attempt, Seq: e.Seq}
		wire[i] = &pb.Event{Number: events.First + uint64(i)}
		switch e.Kind {
		case rmcore.Granted:
			w.checkGrantIsLogged(id, e.Node.Name)
			wire[i].What = &pb.Event_Granted{Granted: &pb.Grant{
				Container: id.String(), Ask: e.Ask, Node: e.Node.Name, NodeUrl: e.Node.URL, Resources: e.Size.Proto(),
				Ticket: binary.BigEndian.AppendUint64(nil, e.Node.Epoch),
			}}
		case rmcore.Exited:
			wire[i].What = &pb.Event_Exited{Exited: e.Exit.Proto(id.String())}
		case rmcore.NodeGone:
			wire[i].What = &pb.Event_NodeGone{NodeGone: e.Node.Name}
		case rmcore.Preempting:
			wire[i].What = &pb.Event_Preempting{Preempting: &pb.Preemption{Container: id.String(), DeadlineMs: e.DeadlineMs}}
		}
	}
	return wire
}
