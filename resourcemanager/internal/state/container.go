package state

import (
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
)

const maxCleanups = 3

// Container is a grant that has not ended. It holds its room whether or not a process runs in it.
// It is a copy, which later commands do not change.
type Container struct {
	App      *App
	Node     *Node
	Attempt  uint32
	Seq      uint32
	Ask      uint64
	Size     api.Resources
	Stop     *Stop // nil unless it is to be stopped
	Priority int32
	Role     scheduler.Role
}

// Stop is the decision to end a container.
type Stop struct {
	Reason  pb.ExitReason
	Message string
	DueMs   int64 // when to tell the node; 0 means at once
	GraceMs int64
}

// Exit is how a container ended.
type Exit struct {
	Reason          pb.ExitReason
	Code, Signal    int32
	Message         string
	StderrTail      string
	PeakMemoryBytes int64
	CPUMs           int64
}

// ExitOf converts from the wire form, and cuts its texts to their limits.
func ExitOf(e *pb.Exit) Exit {
	exit := Exit{Reason: e.GetReason(), Code: e.GetCode(), Signal: e.GetSignal(), PeakMemoryBytes: e.GetPeakMemoryBytes(), CPUMs: e.GetCpuMs()}
	if e.GetMessage() != "" || e.GetStderrTail() != "" {
		exit.Message = api.Head(e.GetMessage(), api.MaxStderrTailBytes)
		exit.StderrTail = api.Tail(e.GetStderrTail(), api.MaxStderrTailBytes)
	}
	return exit
}

// Proto converts to the wire form.
func (e *Exit) Proto(container string) *pb.Exit {
	return &pb.Exit{
		Container: container, Reason: e.Reason, Code: e.Code, Signal: e.Signal, Message: e.Message,
		StderrTail: e.StderrTail, PeakMemoryBytes: e.PeakMemoryBytes, CpuMs: e.CPUMs,
	}
}

func (c *codec) exit(e *Exit) {
	number(c, &e.Reason)
	number(c, &e.Code)
	number(c, &e.Signal)
	c.text(&e.Message)
	c.text(&e.StderrTail)
	number(c, &e.PeakMemoryBytes)
	number(c, &e.CPUMs)
}

func (c *codec) stop(stop *Stop) {
	number(c, &stop.Reason)
	c.text(&stop.Message)
	number(c, &stop.DueMs)
	number(c, &stop.GraceMs)
}

// ID returns the container's id.
func (c *Container) ID() api.ContainerID {
	return api.ContainerID{Attempt: api.AttemptID{App: c.App.ID, Number: c.Attempt}, Seq: c.Seq}
}

// current reports whether the container belongs to an attempt that is not over.
func (c *Container) current() bool { return c.App.Attempt.Live && c.App.Attempt.Number == c.Attempt }

func (s *State) endContainer(c *Container, exit *Exit) {
	a := c.App
	s.removeContainer(c)
	s.observer.ContainerEnded(*c, exit)

	switch {
	case c.Role == scheduler.Cleanup:
		s.endCleanup(c, exit)
	case c.Role == scheduler.Master && c.current():
		s.failAttempt(a, "the master "+describe(c, exit), api.Blameless(exit.Proto("")))
	case c.current():
		a.Attempt.Events = append(a.Attempt.Events, Event{Kind: Exited, Seq: c.Seq, Exit: *exit})
	}
	s.settle(a)
}

func (s *State) endCleanup(c *Container, exit *Exit) {
	a, wire := c.App, exit.Proto("")
	switch {
	case api.Succeeded(wire):
		a.CleanedUp = true
	case a.Cleanups >= MaxAttempts || a.Cleanups >= maxCleanups && !api.Blameless(wire):
		a.CleanedUp = true
		note := "\nTemporary files may be left: the clean-up command " + api.Head(describe(c, exit), 1<<10)
		a.Diagnostics = api.Head(a.Diagnostics, api.MaxDiagnosticsBytes-len(note)) + note
	}
}

// describe continues a sentence about a master or a clean-up command that has ended.
func describe(c *Container, exit *Exit) string {
	wire := exit.Proto("")
	how := api.DescribeExit(wire)
	if api.Succeeded(wire) {
		how = "exited with status 0 without calling Finish"
	}
	text := fmt.Sprintf("on node %s ended: %s", c.Node.Name, how)
	if tail := strings.TrimSpace(exit.StderrTail); tail != "" {
		text += "\nIts stderr ended with:\n" + tail
	}
	return text
}

// stop records the decision to end a container, unless one that is due no later stands.
func (s *State) stop(c *Container, stop *Stop) bool {
	if c.Stop != nil && c.Stop.DueMs <= stop.DueMs {
		return false
	}
	c.Stop = stop
	put(&c.App.containers.stops, c.key(), stop)
	s.observer.ContainerStopping(*c)
	return true
}

// Grant gives a container its room. A master's grant begins an attempt.
type Grant struct {
	ID       api.ContainerID
	Role     scheduler.Role
	Slot     uint32 // of the node
	Size     api.Resources
	Ask      uint64
	Priority int32
}

func (*Grant) op() op { return opGrant }

func (m *Grant) code(c *codec) {
	c.container(&m.ID)
	number(c, &m.Role)
	number(c, &m.Slot)
	c.resources(&m.Size)
	number(c, &m.Ask)
	number(c, &m.Priority)
}

func (m *Grant) apply(s *State) error {
	a, n := s.Apps[m.ID.App()], s.slot(m.Slot)
	if a == nil || n == nil || !m.wanted(a) || !n.Open() || !m.Size.FitsIn(n.Capacity().Sub(n.Used)) {
		return fmt.Errorf("grant %s: %w", m.ID, ErrStale)
	}
	c := &Container{App: a, Node: n, Attempt: m.ID.Attempt.Number, Seq: m.ID.Seq, Ask: m.Ask, Size: m.Size, Priority: m.Priority, Role: m.Role}
	s.addContainer(c)
	a.Ran.add(n.Slot)
	a.Holding.add(n.Slot)
	switch m.Role {
	case scheduler.Master:
		s.startAttempt(a, c)
	case scheduler.Cleanup:
		a.Cleanups++
	default:
		if a.Attempt.Granted == nil {
			a.Attempt.Granted = map[uint64]uint32{}
		}
		a.Attempt.Granted[m.Ask]++
		a.Attempt.Events = append(a.Attempt.Events, Event{Kind: Granted, Seq: c.Seq, Ask: m.Ask, Size: m.Size, Node: n.Address})
	}
	a.Attempt.LastSeq = c.Seq
	s.observer.AppChanged(a)
	return nil
}

func (m *Grant) wanted(a *App) bool {
	if m.Role == scheduler.Task {
		return a.Attempt.Live && m.ID.Attempt.Number == a.Attempt.Number && m.ID.Seq > a.Attempt.LastSeq
	}
	role, wants := a.Wants()
	return wants && role == m.Role && m.ID == a.NextContainer(role)
}

// EndContainer frees a container's room, on the word of its node.
type EndContainer struct {
	ID   api.ContainerID
	Slot uint32 // of the node that says so
	Exit Exit
}

func (*EndContainer) op() op { return opEndContainer }

func (m *EndContainer) code(c *codec) {
	c.container(&m.ID)
	number(c, &m.Slot)
	c.exit(&m.Exit)
}

func (m *EndContainer) apply(s *State) error {
	c, live := s.Container(m.ID)
	if !live || c.Node.Slot != m.Slot {
		return ErrStale
	}
	s.endContainer(&c, &m.Exit)
	return nil
}

// StopContainer decides that a container must end. Its master is warned of a preemption.
type StopContainer struct {
	ID   api.ContainerID
	Stop Stop
}

func (*StopContainer) op() op { return opStopContainer }

func (m *StopContainer) code(c *codec) {
	c.container(&m.ID)
	c.stop(&m.Stop)
}

func (m *StopContainer) apply(s *State) error {
	stop := m.Stop
	c, live := s.Container(m.ID)
	if !live || !s.stop(&c, &stop) {
		return ErrStale
	}
	if a := c.App; stop.Reason == pb.ExitReason_EXIT_REASON_PREEMPTED && c.current() {
		a.Attempt.Events = append(a.Attempt.Events, Event{Kind: Preempting, Seq: c.Seq, DeadlineMs: max(stop.DueMs, s.NowMs)})
		s.observer.AppChanged(a)
	}
	return nil
}
