package state

import (
	"cmp"
	"fmt"
	"slices"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
)

const (
	masterSeq = 1 // a master is the first container of its attempt

	defaultAttempts = 3
	// commitAttempts are added past the point of no return, where giving up costs the most.
	commitAttempts = 3
	// MaxAttempts also ends an application whose masters the cluster keeps losing.
	MaxAttempts = 100

	keptAttempts            = 10
	attemptDiagnosticsBytes = 512

	lingerMs    = 5000 // for a master that has finished to exit by itself
	stopGraceMs = 2000 // between SIGTERM and SIGKILL when an attempt ends
)

// Attempt is one run of an application's master.
type Attempt struct {
	Number        uint32
	Live          bool
	Registered    bool
	Finished      bool // its master called Finish
	LastSeq       uint32
	CheckpointSeq uint64
	Granted       map[uint64]uint32 // by ask

	Acknowledged uint64  // the number of the last event that the master has handled
	Events       []Event // those after it
}

// LastEvent returns the number of the latest event.
func (t *Attempt) LastEvent() uint64 { return t.Acknowledged + uint64(len(t.Events)) }

// EventKind says which fields of an Event count.
type EventKind uint8

// The kinds of event.
const (
	Granted    EventKind = iota // Seq, Ask, Size, Node
	Exited                      // Seq, Exit
	NodeGone                    // Node
	Preempting                  // Seq, DeadlineMs
)

// Event is news for a master about one of its attempt's containers, or a node.
type Event struct {
	Kind       EventKind
	Seq        uint32
	Ask        uint64
	Size       api.Resources
	Node       *Address
	DeadlineMs int64
	Exit       Exit
}

// LiveAttempt returns the application of an attempt that is not over, and otherwise the error that fences its master.
func (s *State) LiveAttempt(id api.AttemptID) (*App, error) {
	a := s.Apps[id.App]
	switch {
	case a == nil || api.Ended(a.State):
		return nil, api.Errorf(connect.CodeAborted, "%s has ended", id.App)
	case a.State == Stopping:
		return nil, api.Errorf(connect.CodeAborted, "%s is stopping: %s", id.App, a.Diagnostics)
	case a.Attempt.Number != id.Number || !a.Attempt.Live:
		return nil, api.Errorf(connect.CodeAborted, "attempt %s is over, and another master takes its place", id)
	}
	return a, nil
}

// FinishedBy reports whether an attempt's own Finish ended its application.
func (s *State) FinishedBy(id api.AttemptID) bool {
	if a := s.Apps[id.App]; a != nil {
		return a.Attempt.Finished && a.Attempt.Number == id.Number
	}
	record := s.records[id.App]
	return record != nil && record.FinishedBy == id.Number
}

func (s *State) startAttempt(a *App, master *Container) {
	a.Attempt = Attempt{Number: master.Attempt, Live: true}
	a.Attempts = append(a.Attempts[max(len(a.Attempts)+1-keptAttempts, 0):], &pb.Attempt{
		Number: master.Attempt, Container: master.ID().String(), Node: master.Node.Name, StartedMs: s.NowMs,
	})
	a.StartedMs = cmp.Or(a.StartedMs, s.NowMs)
	a.State = max(a.State, Running)
}

// endAttempt fences the live attempt, if there is one, and stops its containers.
func (s *State) endAttempt(a *App, diagnostics string) {
	if !a.Attempt.Live {
		return
	}
	a.Attempt.Live, a.Attempt.Granted, a.Attempt.Events = false, nil, nil
	ended := proto.CloneOf(a.Attempts[len(a.Attempts)-1])
	ended.FinishedMs, ended.Diagnostics = s.NowMs, api.Head(diagnostics, attemptDiagnosticsBytes)
	a.Attempts[len(a.Attempts)-1] = ended

	now := Stop{Reason: pb.ExitReason_EXIT_REASON_RELEASED, Message: "its application's master has ended", GraceMs: stopGraceMs}
	if a.State == Stopping && !a.Attempt.Finished {
		now.Message = "its application was stopped: " + ended.GetDiagnostics()
	}
	soon := now
	soon.DueMs = s.NowMs + lingerMs
	for _, c := range s.ContainersOf(a) {
		if c.Role == scheduler.Master && c.Attempt == a.Attempt.Number && a.Attempt.Finished {
			s.stop(&c, &soon)
		} else {
			s.stop(&c, &now)
		}
	}
	s.observer.AttemptEnded(a)
}

// failAttempt ends an attempt whose master did not finish, and the application too if it may not have another.
func (s *State) failAttempt(a *App, why string, blameless bool) {
	allowed := cmp.Or(a.Spec.GetMaxAttempts(), defaultAttempts)
	if a.State == Committing {
		allowed += commitAttempts
	}
	if !blameless {
		a.Charged++
	}
	s.endAttempt(a, why)
	switch {
	case a.Charged >= allowed || a.Attempt.Number >= MaxAttempts:
		if a.Attempt.Number > 1 {
			why = fmt.Sprintf("its master was started %d times; the last time, %s", a.Attempt.Number, why)
		}
		s.halt(a, Failed, why)
	case a.State == Running:
		a.State = Pending
	}
	s.observer.AppChanged(a)
}

// Register notes that a master has called in.
type Register struct{ Attempt api.AttemptID }

func (*Register) op() op          { return opRegister }
func (m *Register) code(c *codec) { c.attempt(&m.Attempt) }

func (m *Register) apply(s *State) error {
	a, err := s.LiveAttempt(m.Attempt)
	if err == nil {
		a.Attempt.Registered = true
	}
	return err
}

// Acknowledge drops the events that a master has handled.
type Acknowledge struct {
	Attempt api.AttemptID
	Number  uint64
}

func (*Acknowledge) op() op { return opAcknowledge }

func (m *Acknowledge) code(c *codec) {
	c.attempt(&m.Attempt)
	number(c, &m.Number)
}

func (m *Acknowledge) apply(s *State) error {
	a, err := s.LiveAttempt(m.Attempt)
	if err != nil {
		return err
	}
	t := &a.Attempt
	if m.Number <= t.Acknowledged || m.Number > t.LastEvent() {
		return fmt.Errorf("acknowledge event %d of %s: %w", m.Number, m.Attempt, ErrStale)
	}
	t.Events = slices.Delete(t.Events, 0, int(m.Number-t.Acknowledged))
	t.Acknowledged = m.Number
	if cap(t.Events) > 128+4*len(t.Events) { // Do not keep the room of a burst.
		t.Events = slices.Clone(t.Events)
	}
	return nil
}

// SaveCheckpoint replaces an application's checkpoint, unless a later one has arrived first.
type SaveCheckpoint struct {
	Attempt  api.AttemptID
	Sequence uint64 // 0 is never late
	Data     []byte
}

func (*SaveCheckpoint) op() op { return opSaveCheckpoint }

func (m *SaveCheckpoint) code(c *codec) {
	c.attempt(&m.Attempt)
	number(c, &m.Sequence)
	c.bytes(&m.Data)
}

func (m *SaveCheckpoint) apply(s *State) error {
	a, err := s.LiveAttempt(m.Attempt)
	if err == nil && (m.Sequence == 0 || m.Sequence > a.Attempt.CheckpointSeq) {
		a.Checkpoint, a.Attempt.CheckpointSeq = m.Data, max(m.Sequence, a.Attempt.CheckpointSeq)
	}
	return err
}

// BeginCommit takes an application past its point of no return.
type BeginCommit struct{ Attempt api.AttemptID }

func (*BeginCommit) op() op          { return opBeginCommit }
func (m *BeginCommit) code(c *codec) { c.attempt(&m.Attempt) }

func (m *BeginCommit) apply(s *State) error {
	a, err := s.LiveAttempt(m.Attempt)
	if err == nil {
		a.State = Committing
		s.observer.AppChanged(a)
	}
	return err
}

// Finish ends an application on its master's word.
type Finish struct {
	Attempt     api.AttemptID
	Succeeded   bool
	Diagnostics string
}

func (*Finish) op() op { return opFinish }

func (m *Finish) code(c *codec) {
	c.attempt(&m.Attempt)
	c.flag(&m.Succeeded)
	c.text(&m.Diagnostics)
}

func (m *Finish) apply(s *State) error {
	a, err := s.LiveAttempt(m.Attempt)
	if err != nil {
		return err
	}
	a.Attempt.Finished = true
	if !m.Succeeded {
		s.halt(a, Failed, cmp.Or(m.Diagnostics, "its master reported failure, and gave no reason"))
		return nil
	}
	a.State, a.FinishedMs, a.Diagnostics = Succeeded, s.NowMs, api.Head(m.Diagnostics, api.MaxDiagnosticsBytes)
	s.endAttempt(a, "")
	s.observer.AppChanged(a)
	return nil
}

// EndAttempt gives up on a master that has fallen silent.
type EndAttempt struct {
	Attempt api.AttemptID
	Why     string
}

func (*EndAttempt) op() op { return opEndAttempt }

func (m *EndAttempt) code(c *codec) {
	c.attempt(&m.Attempt)
	c.text(&m.Why)
}

func (m *EndAttempt) apply(s *State) error {
	a, err := s.LiveAttempt(m.Attempt)
	if err == nil {
		s.failAttempt(a, m.Why, false)
	}
	return err
}
