package appmaster

import (
	"context"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
)

// Want sets how many more containers of a shape the master wants, beyond the
// grants that it has taken. The shape's Id, which must not be 0, comes back in
// each grant; its Total is ignored. After lowering the number, release any surplus.
func (m *Master) Want(shape *pb.Ask, n int) { m.update(func() { m.ledger.Want(shape, n) }) }

// Ask is Want for a master that keeps the protocol's lifetime totals itself. It takes ask over.
func (m *Master) Ask(ask *pb.Ask) { m.update(func() { m.ledger.Ask(ask) }) }

// Release stops a container, or gives back an unused grant. Its exit still arrives.
func (m *Master) Release(container string) { m.update(func() { m.ledger.Release(container) }) }

func (m *Master) update(change func()) {
	m.mu.Lock()
	change()
	m.mu.Unlock()
	m.updateReady.raise()
}

// Next waits for the next event. Each arrives exactly once, in order, and every grant is followed by one exit.
func (m *Master) Next(ctx context.Context) (*pb.Event, error) {
	for {
		if event := m.Take(); event != nil {
			return event, nil
		}
		if !m.eventsReady.wait(ctx) {
			return nil, context.Cause(ctx)
		}
	}
}

// Ready is for a master with a select loop of its own: when it fires, call Take until that returns nil.
func (m *Master) Ready() <-chan struct{} { return m.eventsReady }

// Take is Next without the wait; it returns nil if there is no event.
func (m *Master) Take() *pb.Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ledger.Take()
}

func (m *Master) pollEvents() {
	line := m.managers.PollLine(m.ctx)
	for {
		m.mu.Lock()
		request := m.ledger.Poll()
		m.mu.Unlock()
		request.WaitMs = client.LinePollWait.Milliseconds()
		response := new(pb.PollResponse)
		if err := line.Call(request, response); err != nil {
			m.stop(fenced(err))
			return
		}
		m.mu.Lock()
		m.ledger.Receive(response)
		m.mu.Unlock()
		m.eventsReady.raise()
		if response.GetSession() != request.GetSession() {
			m.updateReady.raise()
			m.reportReady.raise()
		}
	}
}

func (m *Master) sendUpdates() {
	line := m.managers.AskLine(m.ctx)
	for {
		m.mu.Lock()
		request := m.ledger.Update()
		m.mu.Unlock()
		if request == nil {
			if !m.updateReady.wait(m.ctx) {
				return
			}
		} else if err := line.Call(request, new(pb.UpdateAsksResponse)); err != nil {
			m.stop(fenced(err))
			return
		}
	}
}
