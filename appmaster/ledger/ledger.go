// Package ledger is the pure half of an application master's session: what it
// has asked for, what it has been told, and what it must say again after a failover.
package ledger

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api/pb"
)

// maxPerUpdate keeps a request well inside the API's size limit.
const maxPerUpdate = 5000

// Ledger is one attempt's account with the managers. It is not safe for concurrent use.
type Ledger struct {
	asks       map[uint64]*ask
	containers map[string]*container // granted, and not yet known to have ended
	inbox      []*pb.Event           // received, and not yet taken

	unsentAsks     []uint64
	unsentReleases []string

	session, received, sequence uint64
}

type ask struct {
	wire   *pb.Ask
	taken  uint32 // grants that the master has seen
	unsent bool
}

type container struct {
	released bool
	verdict  *pb.Exit // replaces the exit that the release causes
}

// New returns the ledger of a fresh attempt. Session is the one that it registered in, or 0.
func New(session uint64) *Ledger {
	return &Ledger{asks: map[uint64]*ask{}, containers: map[string]*container{}, session: session}
}

// Want sets how many containers of shape's id are wanted beyond the grants taken
// so far; shape's total is ignored. Grants already on their way count toward it,
// so only lowering the number can bring a surplus.
func (l *Ledger) Want(shape *pb.Ask, n int) {
	wire := proto.CloneOf(shape)
	wire.Total = uint32(max(n, 0))
	if entry := l.asks[shape.GetId()]; entry != nil {
		wire.Total += entry.taken
	}
	l.Ask(wire)
}

// Ask replaces the ask with wire's id, whose total counts the attempt's whole life. It takes wire over.
func (l *Ledger) Ask(wire *pb.Ask) {
	entry := l.asks[wire.GetId()]
	if entry == nil {
		if wire.GetTotal() == 0 {
			return
		}
		entry = new(ask)
		l.asks[wire.GetId()] = entry
	}
	if !proto.Equal(wire, entry.wire) {
		entry.wire = wire
		l.markUnsent(entry)
	}
}

func (l *Ledger) markUnsent(entry *ask) {
	if !entry.unsent {
		entry.unsent = true
		l.unsentAsks = append(l.unsentAsks, entry.wire.GetId())
	}
}

// Release asks for a container to be stopped, or a grant to be taken back.
func (l *Ledger) Release(id string) {
	if held := l.containers[id]; held != nil && !held.released {
		held.released = true
		l.unsentReleases = append(l.unsentReleases, id)
	}
}

// Abandon releases a container that could not be launched, and has its exit say why.
func (l *Ledger) Abandon(id string, reason pb.ExitReason, message string) {
	if l.Holds(id) {
		l.containers[id].verdict = &pb.Exit{Container: id, Reason: reason, Message: message}
		l.Release(id)
	}
}

// Holds reports whether a container is granted, and has neither ended nor been released.
func (l *Ledger) Holds(id string) bool {
	held := l.containers[id]
	return held != nil && !held.released
}

// Update returns what the managers have not been told, or nil. The caller
// must repeat the request until it is accepted before asking for the next.
func (l *Ledger) Update() *pb.UpdateAsksRequest {
	asks, releases := min(len(l.unsentAsks), maxPerUpdate), min(len(l.unsentReleases), maxPerUpdate)
	if asks+releases == 0 {
		return nil
	}
	l.sequence++
	request := &pb.UpdateAsksRequest{Sequence: l.sequence, Session: l.session, Release: l.unsentReleases[:releases:releases]}
	for _, id := range l.unsentAsks[:asks] {
		l.asks[id].unsent = false
		request.Asks = append(request.Asks, l.asks[id].wire)
	}
	l.unsentAsks, l.unsentReleases = l.unsentAsks[asks:], l.unsentReleases[releases:]
	return request
}

// Poll returns the request for the events that have not been received.
func (l *Ledger) Poll() *pb.PollRequest {
	return &pb.PollRequest{Acknowledged: l.received, Session: l.session}
}

// Receive takes in the answer to a Poll. Repeated events are dropped.
func (l *Ledger) Receive(response *pb.PollResponse) {
	for _, event := range response.GetEvents() {
		if event.GetNumber() != l.received+1 {
			continue
		}
		l.received++
		if grant := event.GetGranted(); grant != nil {
			l.containers[grant.GetContainer()] = new(container)
		} else if exit := event.GetExited(); exit != nil {
			held := l.containers[exit.GetContainer()]
			delete(l.containers, exit.GetContainer())
			if held != nil && held.verdict != nil && exit.GetReason() == pb.ExitReason_EXIT_REASON_RELEASED {
				event = &pb.Event{Number: event.GetNumber(), What: &pb.Event_Exited{Exited: held.verdict}}
			}
		}
		l.inbox = append(l.inbox, event)
	}
	if response.GetSession() != l.session {
		l.session = response.GetSession()
		l.sayAgain()
	}
}

// sayAgain queues what a new leader does not know, in a fixed order.
func (l *Ledger) sayAgain() {
	for _, id := range slices.Sorted(maps.Keys(l.asks)) {
		if entry := l.asks[id]; entry.wire.GetTotal() > entry.taken {
			l.markUnsent(entry)
		}
	}
	l.unsentReleases = nil
	for id, held := range l.containers {
		if held.released {
			l.unsentReleases = append(l.unsentReleases, id)
		}
	}
	slices.Sort(l.unsentReleases)
}

// Take returns the next event, or nil.
func (l *Ledger) Take() *pb.Event {
	if len(l.inbox) == 0 {
		return nil
	}
	event := l.inbox[0]
	l.inbox[0], l.inbox = nil, l.inbox[1:]
	if entry := l.asks[event.GetGranted().GetAsk()]; entry != nil {
		entry.taken++
	}
	return event
}
