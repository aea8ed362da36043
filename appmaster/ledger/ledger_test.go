package ledger

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/api/pb"
)

// manager forgets asks and releases at a failover, and keeps grants and events, as the real one does.
type manager struct {
	session, sequence uint64
	total, granted    uint32
	events            []*pb.Event
	live              []string
}

func (m *manager) update(request *pb.UpdateAsksRequest) {
	if request.GetSequence() <= m.sequence {
		return
	}
	m.sequence = request.GetSequence()
	for _, ask := range request.GetAsks() {
		m.total = ask.GetTotal()
	}
	for _, id := range request.GetRelease() {
		if at := slices.Index(m.live, id); at >= 0 {
			m.live = slices.Delete(m.live, at, at+1)
			exit := &pb.Exit{Container: id, Reason: pb.ExitReason_EXIT_REASON_RELEASED}
			m.events = append(m.events, &pb.Event{Number: uint64(len(m.events) + 1), What: &pb.Event_Exited{Exited: exit}})
		}
	}
}

func (m *manager) grant() {
	if m.granted < m.total {
		m.granted++
		grant := &pb.Grant{Container: fmt.Sprint("c", m.granted), Ask: 1}
		m.live = append(m.live, grant.GetContainer())
		m.events = append(m.events, &pb.Event{Number: uint64(len(m.events) + 1), What: &pb.Event_Granted{Granted: grant}})
	}
}

func TestExactlyWhatWasWantedThroughFailovers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, l := &manager{session: 1}, New(0)
		wanted := rapid.IntRange(1, 8).Draw(t, "wanted")
		grants, exits := 0, 0
		send := func() {
			if request := l.Update(); request != nil {
				m.update(request)
				m.update(request)
			}
		}
		poll := func(from uint64) { l.Receive(&pb.PollResponse{Session: m.session, Events: m.events[from:]}) }
		take := func() {
			event := l.Take()
			if grant := event.GetGranted(); grant != nil {
				grants++
				l.Abandon(grant.GetContainer(), pb.ExitReason_EXIT_REASON_NODE_FAULT, "unreachable")
			} else if event != nil {
				if exits++; event.GetExited().GetMessage() != "unreachable" {
					t.Fatalf("got %v", event)
				}
			}
			l.Want(&pb.Ask{Id: 1}, wanted-grants)
		}
		t.Repeat(map[string]func(*rapid.T){
			"send":     func(*rapid.T) { send() },
			"grant":    func(*rapid.T) { m.grant() },
			"take":     func(*rapid.T) { take() },
			"poll":     func(t *rapid.T) { poll(rapid.Uint64Range(0, l.Poll().GetAcknowledged()).Draw(t, "repeat from")) },
			"failover": func(*rapid.T) { m.session, m.sequence, m.total = m.session+1, 0, 0 },
			"lose": func(*rapid.T) { // The leader accepts an update, and dies before acting on it.
				l.Update()
				m.session, m.sequence, m.total = m.session+1, 0, 0
			},
		})
		for range 10 * wanted {
			take()
			send()
			m.grant()
			poll(l.Poll().GetAcknowledged())
		}
		if grants != wanted || exits != wanted || len(m.live) > 0 {
			t.Fatalf("wanted %d: saw %d grants and %d exits, with %v still live", wanted, grants, exits, m.live)
		}
	})
}
