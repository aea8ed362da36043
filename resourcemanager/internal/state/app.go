package state

import (
	"cmp"
	"fmt"
	"slices"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
)

// MaxLiveApps bounds the applications that have not retired.
const MaxLiveApps = 20_000

// Short names for the states of an application.
const (
	Pending    = pb.ApplicationState_APPLICATION_STATE_PENDING
	Running    = pb.ApplicationState_APPLICATION_STATE_RUNNING
	Committing = pb.ApplicationState_APPLICATION_STATE_COMMITTING
	Stopping   = pb.ApplicationState_APPLICATION_STATE_STOPPING
	Succeeded  = pb.ApplicationState_APPLICATION_STATE_SUCCEEDED
	Failed     = pb.ApplicationState_APPLICATION_STATE_FAILED
	Killed     = pb.ApplicationState_APPLICATION_STATE_KILLED
)

// App is an application that has not retired.
//
//	Pending <-> Running -> Committing -> Succeeded
//	   |           |           |
//	   +-----------+-----------+-> Stopping -> Failed or Killed
//
// It retires into History once it has ended and its last container is gone.
type App struct {
	ID     api.AppID
	User   string
	Spec   *pb.ApplicationSpec // without its secrets
	Sealed []byte              // its secrets, encrypted

	State       pb.ApplicationState
	Outcome     pb.ApplicationState // what Stopping leads to
	Diagnostics string
	SubmittedMs int64
	StartedMs   int64
	FinishedMs  int64

	Attempt    Attempt       // the latest
	Attempts   []*pb.Attempt // the last few
	Charged    uint32        // attempts that failed by their own fault
	Cleanups   uint32        // how often the clean-up command has been granted
	CleanedUp  bool          // it succeeded, or was given up
	Checkpoint []byte
	Report     ReportRef

	Ran     NodeSet // where its logs and directories may be
	Holding NodeSet // where its served files may be

	Used       api.Resources
	containers holdings
}

// ReportRef names a report in the artifacts of the application's user, and repeats what listings show of it.
type ReportRef struct {
	SHA256   string
	Progress float64
	Phases   []*pb.Phase
}

// Wants returns the container of its own that the application waits for: a master or a clean-up command.
func (a *App) Wants() (scheduler.Role, bool) {
	if a.State == Stopping {
		return scheduler.Cleanup, a.ContainerCount() == 0
	}
	return scheduler.Master, a.State < Stopping && !a.Attempt.Live
}

// CanRetire reports whether nothing is left of the application but its record.
func (a *App) CanRetire() bool { return api.Ended(a.State) && a.ContainerCount() == 0 }

// AttemptID names the latest attempt.
func (a *App) AttemptID() api.AttemptID { return api.AttemptID{App: a.ID, Number: a.Attempt.Number} }

// NextContainer returns the id that the next grant for role must have.
func (a *App) NextContainer(role scheduler.Role) api.ContainerID {
	if role == scheduler.Master {
		return api.ContainerID{Attempt: api.AttemptID{App: a.ID, Number: a.Attempt.Number + 1}, Seq: masterSeq}
	}
	return api.ContainerID{Attempt: a.AttemptID(), Seq: a.Attempt.LastSeq + 1}
}

// ContainerCount returns how many containers are live.
func (a *App) ContainerCount() int { return len(a.containers.byKey) }

// View returns what the replicated state knows of the application.
func (a *App) View() *pb.Application {
	view := &pb.Application{
		Id: a.ID.String(), Name: a.Spec.GetName(), Kind: a.Spec.GetKind(), User: a.User,
		Queue: a.Queue(), Priority: a.Spec.GetPriority(), RunId: a.Spec.GetRunId(), Tags: a.Spec.GetTags(),
		State: a.State, Diagnostics: a.Diagnostics, Fingerprint: a.Spec.GetFingerprint(),
		SubmittedMs: a.SubmittedMs, StartedMs: a.StartedMs, FinishedMs: a.FinishedMs, Attempts: slices.Clone(a.Attempts),
		Progress: a.Report.Progress, Phases: a.Report.Phases,
	}
	if !api.Ended(a.State) {
		view.Used, view.RunningContainers = a.Used.Proto(), uint32(a.ContainerCount())
	}
	if a.State == Succeeded {
		view.Progress = 1
	}
	return view
}

// Queue returns the path of the application's queue.
func (a *App) Queue() string { return cmp.Or(a.Spec.GetQueue(), api.DefaultQueue) }

// artifacts returns the files that a submission names, some perhaps twice.
func artifacts(user string, spec *pb.ApplicationSpec) []blob.Key {
	var keys []blob.Key
	for _, file := range slices.Concat(spec.GetMaster().GetFiles(), spec.GetCleanup().GetFiles()) {
		if sum := file.GetArtifact(); sum != "" {
			keys = append(keys, blob.Key{Owner: user, SHA256: sum})
		}
	}
	for _, sum := range spec.GetArtifacts() {
		keys = append(keys, blob.Key{Owner: user, SHA256: sum})
	}
	return keys
}

func (s *State) addApp(a *App) {
	s.Apps[a.ID] = a
	if runID := a.Spec.GetRunId(); runID != "" && a.State != Failed && a.State != Killed {
		s.runs[run{a.User, runID}] = a.ID
	}
	for _, key := range artifacts(a.User, a.Spec) {
		s.refer(key, 1)
	}
	s.refer(blob.Key{Owner: a.User, SHA256: a.Report.SHA256}, 1)
}

// halt sends an application on its way to an outcome other than success.
func (s *State) halt(a *App, outcome pb.ApplicationState, diagnostics string) {
	a.State, a.Outcome, a.Diagnostics = Stopping, outcome, api.Head(diagnostics, api.MaxDiagnosticsBytes)
	s.endAttempt(a, diagnostics)
	// With no master started and no node to run on, the clean-up could hold the end up for ever.
	if a.Attempt.Number == 0 && !slices.ContainsFunc(s.Nodes, a.roomForCleanup) {
		a.CleanedUp = true
	}
	s.settle(a)
}

func (a *App) roomForCleanup(n *Node) bool {
	if n == nil || !n.Open() || !api.ResourcesOf(a.Spec.GetMasterResources()).FitsIn(n.Capacity().Sub(n.Used)) {
		return false
	}
	for name, value := range a.Spec.GetNodeLabels() {
		if n.Hello.GetLabels()[name] != value {
			return false
		}
	}
	return true
}

// settle ends a stopping application once its containers and its clean-up are done.
func (s *State) settle(a *App) {
	mustClean := a.Spec.GetCleanup() != nil && !a.CleanedUp
	if a.State == Stopping && a.ContainerCount() == 0 && !mustClean {
		a.State, a.FinishedMs = a.Outcome, s.NowMs
		delete(s.runs, run{a.User, a.Spec.GetRunId()})
	}
	s.observer.AppChanged(a)
}

// Submit records an application. Its spec must be well formed, and hold no secrets.
type Submit struct {
	ID     api.AppID
	User   string
	Spec   *pb.ApplicationSpec
	Sealed []byte
}

func (*Submit) op() op { return opSubmit }

func (m *Submit) code(c *codec) {
	c.app(&m.ID)
	c.text(&m.User)
	message(c, &m.Spec)
	c.bytes(&m.Sealed)
}

func (m *Submit) apply(s *State) error {
	a := &App{ID: m.ID, User: m.User, Spec: m.Spec, Sealed: m.Sealed, State: Pending, SubmittedMs: s.NowMs}
	_, runTaken := s.Run(m.User, m.Spec.GetRunId())
	switch {
	case s.Apps[m.ID] != nil || s.records[m.ID] != nil || runTaken || !s.Queues.IsLeaf(a.Queue()):
		return fmt.Errorf("submit %s: %w", m.ID, ErrStale)
	case m.ID.Epoch != s.Epoch || m.ID.Compare(s.Forgotten) <= 0:
		return api.Errorf(connect.CodeFailedPrecondition,
			"%s is older than this cluster remembers, so it may have run already; submit under a new id", m.ID)
	case m.ID.Seq == 0 || m.ID.Seq > s.ReservedSeq:
		return api.Errorf(connect.CodeInvalidArgument, "%s was not issued by NewApplication", m.ID)
	case len(s.Apps) >= MaxLiveApps:
		return api.Errorf(connect.CodeResourceExhausted,
			"the cluster has %d live applications, which is its limit; wait for some to end", len(s.Apps))
	}
	for _, key := range artifacts(m.User, m.Spec) {
		if _, stored := s.Artifacts[key]; !stored {
			return api.Errorf(connect.CodeFailedPrecondition, "user %s has no artifact %.64s; upload it first", m.User, key.SHA256)
		}
	}
	s.addApp(a)
	s.observer.AppChanged(a)
	return nil
}

// Abort fails or kills an application that has not passed its point of no return.
type Abort struct {
	App         api.AppID
	Killed      bool
	Diagnostics string
}

func (*Abort) op() op { return opAbort }

func (m *Abort) code(c *codec) {
	c.app(&m.App)
	c.flag(&m.Killed)
	c.text(&m.Diagnostics)
}

func (m *Abort) apply(s *State) error {
	a := s.Apps[m.App]
	switch {
	case a == nil || a.State >= Stopping:
		return fmt.Errorf("abort %s: %w", m.App, ErrStale)
	case a.State == Committing:
		return api.Errorf(connect.CodeFailedPrecondition, "%s is committing its output, and can no longer be killed", a.ID)
	case m.Killed:
		s.halt(a, Killed, m.Diagnostics)
	default:
		s.halt(a, Failed, m.Diagnostics)
	}
	return nil
}
