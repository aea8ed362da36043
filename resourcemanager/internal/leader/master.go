package leader

import (
	"slices"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// eventsPerPoll keeps an answer within api.MaxRequestBytes, as does eventTextBytes.
const (
	eventsPerPoll  = 4096
	eventTextBytes = 2 << 20
)

// master is what is not replicated of a live attempt.
type master struct {
	heard        time.Duration
	registered   bool
	acknowledged uint64
	visible      uint64 // the last committed event
	askSequence  uint64
	asks         map[uint64]struct{}
	namedSeq     uint32
}

// Report is a master's report as it is stored, with what listings show of it.
type Report struct {
	Content  []byte
	Progress float64
	Phases   []*pb.Phase
}

// calling returns the application of a master that may still speak for it, and notes the sign of life.
func (l *Leader) calling(id api.AttemptID) (*app, error) {
	if _, err := l.state.LiveAttempt(id); err != nil {
		return nil, err
	}
	a := l.apps[id.App]
	if a.heard = l.awake; !a.registered {
		a.registered = true
		l.later(a)
	}
	return a, nil
}

func (l *Leader) later(a *app) {
	if !a.inLazy {
		a.inLazy, l.lazy = true, append(l.lazy, a)
	}
}

// recordLazy replicates what a failover could lose without harm, in an entry that is written anyway.
func (l *Leader) recordLazy() {
	for _, a := range l.lazy {
		if a.inLazy = false; !a.Attempt.Live {
			continue
		}
		if a.registered && !a.Attempt.Registered {
			l.must(&state.Register{Attempt: a.AttemptID()})
		}
		if a.acknowledged > a.Attempt.Acknowledged {
			l.ack = state.Acknowledge{Attempt: a.AttemptID(), Number: a.acknowledged}
			l.must(&l.ack)
		}
	}
	clear(l.lazy)
	l.lazy = l.lazy[:0]
}

// Register tells a master where it stands. The caller adds the task token.
// What it returns without an error was committed before that master started.
func (l *Leader) Register(id api.AttemptID) (*pb.RegisterResponse, error) {
	a, err := l.calling(id)
	if err != nil {
		return nil, err
	}
	response := &pb.RegisterResponse{
		Application: id.App.String(), Attempt: id.Number, User: a.User, Session: l.Session(),
		Checkpoint: a.Checkpoint, Committing: a.State == state.Committing,
	}
	if id.Number > 1 {
		for n := range l.state.NodesIn(a.Holding) {
			response.Nodes = append(response.Nodes, &pb.NodeAddress{Name: n.Name, Url: n.URL})
		}
	}
	return response, nil
}

// UpdateAsks takes all of a request or none of it. Success reveals nothing.
func (l *Leader) UpdateAsks(id api.AttemptID, request *pb.UpdateAsksRequest) error {
	a, err := l.calling(id)
	if err != nil {
		return err
	}
	if request.GetSession() > l.Session() {
		return api.Errorf(connect.CodeUnavailable, "the master has heard from a later leader than this one")
	}
	release, err := ownContainers(id, request.GetRelease())
	if err != nil {
		return err
	}
	asks := request.GetAsks()
	if sequence := request.GetSequence(); sequence != 0 && sequence <= a.askSequence {
		asks = nil // They are stale. A release never is.
	}
	if err := l.checkAsks(a, asks); err != nil {
		return err
	}
	a.askSequence = max(a.askSequence, request.GetSequence())
	if a.asks == nil {
		a.asks = map[uint64]struct{}{}
	}
	for _, ask := range asks {
		a.asks[ask.GetId()] = struct{}{}
		l.scheduler.SetAsk(a.ID, ask, a.Attempt.Granted[ask.GetId()])
	}
	for _, container := range release {
		stop := state.Stop{Reason: pb.ExitReason_EXIT_REASON_RELEASED, Message: "its master released it"}
		_ = l.do(&state.StopContainer{ID: container, Stop: stop}) // If refused, it has ended or is stopping.
	}
	l.changeApp(a.App)
	return nil
}

func ownContainers(id api.AttemptID, texts []string) ([]api.ContainerID, error) {
	containers := make([]api.ContainerID, len(texts))
	for i, text := range texts {
		var err error
		if containers[i], err = api.ParseContainerID(text); err != nil {
			return nil, api.Invalid(err)
		}
		if containers[i].Attempt != id {
			return nil, api.Errorf(connect.CodePermissionDenied, "container %s does not belong to attempt %s", text, id)
		}
	}
	return containers, nil
}

func (l *Leader) checkAsks(a *app, asks []*pb.Ask) error {
	ids := max(len(a.asks), len(a.Attempt.Granted))
	for _, ask := range asks {
		_, asked := a.asks[ask.GetId()]
		granted := a.Attempt.Granted[ask.GetId()]
		if !asked && granted == 0 {
			if ids++; ids > api.MaxAsksPerAttempt {
				return api.Errorf(connect.CodeResourceExhausted,
					"an attempt may use %d ask ids; raise the total of an ask instead of adding another", api.MaxAsksPerAttempt)
			}
		}
		if err := l.scheduler.CheckAsk(a.ID, ask, granted); err != nil {
			return err
		}
	}
	return nil
}

// Events is a run of an attempt's events.
type Events struct {
	User   string // the application's
	First  uint64 // the number of Events[0]
	Events []state.Event
}

// Session is the number by which masters notice another leader.
func (l *Leader) Session() uint64 { return l.options.Term }

// Poll returns the committed events after acknowledged, copied into buffer if
// they fit. It is also a master's sign of life: repeat it while the master waits.
func (l *Leader) Poll(id api.AttemptID, acknowledged uint64, buffer []state.Event) (Events, error) {
	a, err := l.calling(id)
	if err != nil {
		return Events{}, err
	}
	if acknowledged > a.visible {
		return Events{}, api.Errorf(connect.CodeInvalidArgument, "event %d was acknowledged, but the last one sent is %d", acknowledged, a.visible)
	}
	if acknowledged > a.acknowledged {
		a.acknowledged = acknowledged
		l.later(a)
	}
	dropped := a.Attempt.Acknowledged
	after := max(acknowledged, dropped)
	events := a.Attempt.Events[after-dropped : min(a.visible, after+eventsPerPoll)-dropped]
	textBytes := 0
	for i := range events {
		if textBytes += len(events[i].Exit.Message) + len(events[i].Exit.StderrTail); textBytes > eventTextBytes {
			events = events[:i]
			break
		}
	}
	return Events{User: a.User, First: after + 1, Events: append(slices.Grow(buffer[:0], len(events)), events...)}, nil
}

// SaveCheckpoint stores what the attempt's successor will be given.
func (l *Leader) SaveCheckpoint(id api.AttemptID, request *pb.SaveCheckpointRequest) error {
	if _, err := l.calling(id); err != nil {
		return err
	}
	if size := len(request.GetCheckpoint()); size > api.MaxCheckpointBytes {
		return api.Errorf(connect.CodeInvalidArgument, "the checkpoint has %d bytes, and the limit is %d", size, api.MaxCheckpointBytes)
	}
	return l.do(&state.SaveCheckpoint{Attempt: id, Sequence: request.GetSequence(), Data: request.GetCheckpoint()})
}

// BeginCommit takes the application past its point of no return.
func (l *Leader) BeginCommit(id api.AttemptID) error {
	if _, err := l.calling(id); err != nil {
		return err
	}
	return l.do(&state.BeginCommit{Attempt: id})
}

// PublishReport replaces the report, which is replicated only when the attempt ends. Success reveals nothing.
func (l *Leader) PublishReport(id api.AttemptID, report *Report) error {
	a, err := l.calling(id)
	if err == nil {
		a.report = report
		a.reports++
		l.changeApp(a.App)
	}
	return err
}

func (l *Leader) keepReport(a *app) {
	if r := a.report; r != nil {
		a.report = nil
		l.must(&state.KeepReport{App: a.ID, Content: r.Content, Progress: r.Progress, Phases: r.Phases})
	}
}

// Finish ends the application. A nil report leaves the last published one.
func (l *Leader) Finish(id api.AttemptID, succeeded bool, diagnostics string, report *Report) error {
	if l.state.FinishedBy(id) {
		return nil
	}
	a, err := l.calling(id)
	if err != nil {
		return err
	}
	if report != nil {
		a.report = report
	}
	l.keepReport(a)
	return l.do(&state.Finish{Attempt: id, Succeeded: succeeded, Diagnostics: api.Head(diagnostics, api.MaxDiagnosticsBytes)})
}
