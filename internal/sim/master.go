package sim

import (
	"encoding/binary"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster/ledger"
)

const launchPatience = 20 * time.Second

// master is the shell around one attempt's ledger, as package appmaster is.
type master struct {
	*container
	w        *world
	job      *job
	attempt  api.AttemptID
	ledger   *ledger.Ledger
	updating bool
	handle   func(*pb.Event) // nil once it wants no more events

	mostAsked, granted map[uint64]uint32
	holding            map[string]bool
}

func startMaster(j *job, c *container) {
	w := c.node.w
	m := &master{
		container: c, w: w, job: j, attempt: c.id.Attempt,
		mostAsked: map[uint64]uint32{}, granted: map[uint64]uint32{}, holding: map[string]bool{},
	}
	call(w, &m.process, func(rm *manager, reply answer[*pb.RegisterResponse]) {
		if response, err := rm.Register(m.attempt); err != nil {
			hold(rm, reply, nil, err)
		} else {
			reply(response, nil)
		}
	}, func(response *pb.RegisterResponse, err error) {
		if m.fenced(err) {
			return
		}
		m.ledger = ledger.New(response.GetSession())
		if j.gang > 0 {
			runGang(m)
		} else {
			runMapReduce(m, response)
		}
		m.poll()
		m.update()
	})
}

// fenced exits if the attempt is over. No other refusal is expected.
func (m *master) fenced(err error) bool {
	if err == nil {
		return false
	}
	if api.Code(err) != connect.CodeAborted {
		m.w.failf("the master of %s was refused: %v", m.attempt, err)
	}
	m.w.note("master fenced", m.attempt)
	m.exit(1)
	return true
}

// then makes a call that changes the replicated state, and goes on unless it is fenced.
func (m *master) then(method func(*manager) error, next func()) {
	m.w.order(&m.process, method, func(err error) {
		if !m.fenced(err) {
			next()
		}
	})
}

func (m *master) finish(succeeded bool, diagnostics string) {
	m.handle = nil
	m.then(func(rm *manager) error { return rm.Finish(m.attempt, succeeded, diagnostics, nil) }, func() { m.exit(0) })
}

func (m *master) poll() {
	request := m.ledger.Poll()
	call(m.w, &m.process, func(rm *manager, reply answer[*pb.PollResponse]) {
		rm.servePoll(&poll{m.attempt, request, reply})
	}, func(response *pb.PollResponse, err error) {
		if err != nil && m.handle == nil || m.fenced(err) {
			return
		}
		m.ledger.Receive(response)
		for event := m.ledger.Take(); event != nil; event = m.ledger.Take() {
			if m.checkEvent(event); m.handle != nil {
				m.handle(event)
			}
		}
		m.update()
		m.poll()
	})
}

func (m *master) ask(ask *pb.Ask) {
	m.mostAsked[ask.GetId()] = max(m.mostAsked[ask.GetId()], ask.GetTotal())
	m.ledger.Ask(ask)
}

// update must follow every change to the ledger.
func (m *master) update() {
	if m.updating || m.dead {
		return
	}
	request := m.ledger.Update()
	if m.updating = request != nil; !m.updating {
		return
	}
	call(m.w, &m.process, func(rm *manager, reply answer[struct{}]) {
		if err := rm.UpdateAsks(m.attempt, request); err != nil {
			hold(rm, reply, struct{}{}, err)
		} else {
			reply(struct{}{}, nil)
		}
	}, func(_ struct{}, err error) {
		if m.updating = false; (err == nil || m.handle != nil) && !m.fenced(err) {
			m.update()
		}
	})
}

// launch has a node run a process in a grant, and gives the grant up if the node will not.
func (m *master) launch(grant *pb.Grant, run func(*container)) {
	w, n, deadline := m.w, m.w.nodeNamed(grant.GetNode()), m.w.now+launchPatience
	id, _ := api.ParseContainerID(grant.GetContainer())
	valid := func() bool { return binary.BigEndian.Uint64(grant.GetTicket()) == n.epoch }
	arrive := func() bool {
		if !n.answers() || !valid() {
			return false
		}
		if c := n.start(id, api.ResourcesOf(grant.GetResources())); c != nil {
			run(c)
		}
		return true
	}
	var try func()
	try = func() {
		if w.unlucky(w.lossiness) {
			w.after(w.upTo(10*time.Second), func() { arrive() })
		}
		switch {
		case !m.ledger.Holds(grant.GetContainer()) || !w.lost() && arrive() && !w.lost():
		case w.now < deadline && (valid() || !n.answers()):
			w.on(&m.process, time.Second, try)
		default:
			w.note("launch abandoned", id)
			m.ledger.Abandon(grant.GetContainer(), pb.ExitReason_EXIT_REASON_NODE_FAULT, "the node would not start it")
			m.update()
		}
	}
	w.on(&m.process, w.latency(), try)
}
