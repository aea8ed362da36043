package main

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
)

// master is a simulated application master with one ask.
type master struct {
	*load
	exits atomic.Int64

	asking sync.Mutex
	asks   *client.Line[*pb.UpdateAsksRequest, *pb.UpdateAsksResponse]

	mu       sync.Mutex
	sequence uint64
	total    uint32
	received uint32
	due      []time.Time // for each timed container that has not been granted
}

// runMaster returns only with the error that ends the load.
func (l *load) runMaster(token string) error {
	managers := l.client.WithToken(token)
	m, polls := &master{load: l, asks: managers.AskLine(l.ctx)}, managers.PollLine(l.ctx)
	if _, err := managers.Master().Register(l.ctx, &pb.RegisterRequest{}); err != nil {
		return err
	}
	l.mu.Lock()
	l.masters = append(l.masters, m)
	l.mu.Unlock()
	l.notify()
	for request := (&pb.PollRequest{WaitMs: client.LinePollWait.Milliseconds()}); ; {
		response := new(pb.PollResponse)
		if err := polls.Call(request, response); err != nil {
			return err
		}
		if request.GetSession() != 0 && response.GetSession() != request.GetSession() {
			return errors.New("the leader changed")
		}
		request.Session = response.GetSession()
		if events := response.GetEvents(); len(events) > 0 {
			request.Acknowledged = events[len(events)-1].GetNumber()
			if err := m.handle(events); err != nil {
				return err
			}
		}
	}
}

func (m *master) handle(events []*pb.Event) error {
	defer m.notify()
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range events {
		grant := event.GetGranted()
		if grant == nil {
			if event.GetExited().GetReason() != pb.ExitReason_EXIT_REASON_EXITED {
				return fmt.Errorf("a master was told %v", event)
			}
			m.exits.Add(1)
			continue
		}
		select {
		case m.running <- running{grant.GetContainer(), m.nodes[grant.GetNode()]}:
		default:
			return fmt.Errorf("%s was granted in a full cluster", grant.GetContainer())
		}
		m.received++
		m.granted.Add(1)
		if len(m.due) > 0 {
			m.load.mu.Lock()
			m.waits = append(m.waits, now.Sub(m.due[0]))
			m.load.mu.Unlock()
			m.due = m.due[1:]
		}
	}
	return nil
}

// update changes the total under the lock, and returns the call that says so.
func (m *master) update(change func()) func() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.sequence++
	request := &pb.UpdateAsksRequest{Sequence: m.sequence, Asks: []*pb.Ask{{Id: 1, Total: m.total, Resources: taskSize.Proto()}}}
	return func() error {
		m.asking.Lock()
		defer m.asking.Unlock()
		return m.asks.Call(request, new(pb.UpdateAsksResponse))
	}
}

func (m *master) setTotal(total uint32) error { return m.update(func() { m.total = total })() }

func (m *master) wantNoMore() error { return m.update(func() { m.total = m.received })() }

func (m *master) askWave(due time.Time) {
	m.spawn(m.update(func() {
		m.total += uint32(m.wave)
		for range m.wave {
			m.due = append(m.due, due)
		}
	}))
}
