package leader

import (
	"slices"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// idBlock is how many ids are reserved at a time. A new leader skips what is left of a block.
const idBlock = 100

// Caller is the user behind a request.
type Caller struct {
	User          string
	Administrator bool
}

func (c Caller) mayOpen(id api.AppID, owner string) error {
	if c.User != owner && !c.Administrator {
		return api.Errorf(connect.CodePermissionDenied, "%s belongs to another user", id)
	}
	return nil
}

func (l *Leader) reserveIDs() {
	if l.issuedSeq+idBlock/2 >= l.state.ReservedSeq {
		l.must(&state.ReserveIDs{UpTo: l.state.ReservedSeq + idBlock})
		l.reservedIn = l.batch.Number
	}
}

// NewApplication issues an id. If it is safe, no other leader can issue it, and it need not be held back.
func (l *Leader) NewApplication() (id api.AppID, safe bool) {
	l.issuedSeq++
	l.reserveIDs()
	return api.AppID{Epoch: l.state.Epoch, Seq: l.issuedSeq}, l.reservedIn <= l.committed
}

// Submit accepts an application, or finds the one that the id or the run id
// stands for. The spec has passed CheckSpec, and its secrets are in sealed.
func (l *Leader) Submit(caller Caller, id api.AppID, spec *pb.ApplicationSpec, sealed []byte) (*pb.Application, error) {
	if owner, _, known := l.identify(id); known {
		if owner != caller.User {
			return nil, api.Errorf(connect.CodeAlreadyExists, "%s was used by another user; ask for a new id", id)
		}
		return l.view(id), nil
	}
	if earlier, ok := l.state.Run(caller.User, spec.GetRunId()); ok {
		if _, fingerprint, _ := l.identify(earlier); fingerprint != spec.GetFingerprint() {
			return nil, api.Errorf(connect.CodeAlreadyExists,
				"run id %q belongs to %s, which does something else; choose another run id", spec.GetRunId(), earlier)
		}
		return l.view(earlier), nil
	}
	if path := l.state.Queues.Expand(spec.GetQueue()); path != spec.GetQueue() {
		spec = proto.CloneOf(spec)
		spec.Queue = path
	}
	described := scheduler.AppOf(id, caller.User, spec)
	if err := l.state.Queues.CheckSubmit(described.Queue, caller.User, caller.Administrator); err != nil {
		return nil, err
	}
	if err := l.scheduler.CheckApp(described); err != nil {
		return nil, err
	}
	if err := l.do(&state.Submit{ID: id, User: caller.User, Spec: spec, Sealed: sealed}); err != nil {
		return nil, err
	}
	l.batch.output.Counts.Submitted++
	return l.view(id), nil
}

func (l *Leader) identify(id api.AppID) (user, fingerprint string, known bool) {
	if a := l.state.Apps[id]; a != nil {
		return a.User, a.Spec.GetFingerprint(), true
	}
	if record := l.state.Record(id); record != nil {
		return record.View.GetUser(), record.Fingerprint, true
	}
	return "", "", false
}

// open refuses an application that is unknown, or none of the caller's business.
func (l *Leader) open(caller Caller, id api.AppID) error {
	owner, _, known := l.identify(id)
	switch {
	case known:
		return caller.mayOpen(id, owner)
	case id.Compare(l.state.Forgotten) <= 0:
		return api.Errorf(connect.CodeNotFound, "there is no application %s, or it is older than the cluster remembers", id)
	}
	return api.Errorf(connect.CodeNotFound, "there is no application %s", id)
}

// view describes a known application, as it stands once whatever can be granted has been.
func (l *Leader) view(id api.AppID) *pb.Application {
	if l.busy {
		l.plan()
	}
	a := l.apps[id]
	if a == nil {
		return l.state.Record(id).View
	}
	view := l.summary(a)
	if view.GetPendingContainers() > 0 {
		view.Waits = l.scheduler.Waits(id)
	}
	return view
}

func (l *Leader) summary(a *app) *pb.Application {
	view := a.View()
	view.PendingContainers = l.scheduler.Pending(a.ID)
	if a.report != nil {
		view.Progress, view.Phases = a.report.Progress, a.report.Phases
	}
	return view
}

// Status is an application and where its report is. The caller must not change the Application.
type Status struct {
	Application *pb.Application
	Final       bool     // it has ended, and that is committed, so it need not be held back
	Reports     uint64   // rises with each published report
	Report      []byte   // the report's content, if it is in memory
	ReportKey   blob.Key // otherwise its file, if the digest is set
	ReportSize  int64
}

// GetApplication describes an application to its user or an administrator.
func (l *Leader) GetApplication(caller Caller, id api.AppID) (Status, error) {
	if err := l.open(caller, id); err != nil {
		return Status{}, err
	}
	status := Status{Application: l.view(id)}
	status.ReportKey.Owner = status.Application.GetUser()
	a := l.apps[id]
	if a == nil {
		status.ReportKey.SHA256, status.Final = l.state.Record(id).Report, l.lastRetiredEnd <= l.committed
	} else {
		status.ReportKey.SHA256, status.Reports = a.Report.SHA256, a.reports
		status.Final = a.endedIn != 0 && a.endedIn <= l.committed
	}
	status.ReportSize = l.state.Artifacts[status.ReportKey].Size
	if status.Report = l.state.Unfiled[status.ReportKey]; a != nil && a.report != nil {
		status.Report = a.report.Content
	}
	return status, nil
}

// Kill stops an application, unless it has ended or is past its point of no return.
func (l *Leader) Kill(caller Caller, id api.AppID, reason string) (*pb.Application, error) {
	if err := l.open(caller, id); err != nil {
		return nil, err
	}
	if a := l.apps[id]; a != nil && a.State < state.Stopping {
		diagnostics := "killed by " + caller.User
		if reason != "" {
			diagnostics += ": " + api.Head(reason, maxTextBytes)
		}
		if err := l.do(&state.Abort{App: id, Killed: true, Diagnostics: diagnostics}); err != nil {
			return nil, err
		}
	}
	return l.view(id), nil
}

// LogNodes returns the nodes that may have logs of an application: those that are live, and the names of those that are not.
func (l *Leader) LogNodes(caller Caller, id api.AppID) (live []*state.Address, lost []string, err error) {
	if err := l.open(caller, id); err != nil {
		return nil, nil, err
	}
	var ran state.NodeSet
	if a := l.apps[id]; a != nil {
		ran = a.Ran
	} else {
		ran = l.state.Record(id).Ran
	}
	for n := range l.state.NodesIn(ran) {
		if n.Live {
			live = append(live, n.Address)
		} else {
			lost = append(lost, n.Name)
		}
	}
	return live, lost, nil
}

// ListQueues describes every queue, parents first.
func (l *Leader) ListQueues() []*pb.Queue { return l.scheduler.ListQueues() }

// Cluster sums up the cluster, in time proportional to its nodes and applications.
func (l *Leader) Cluster() *pb.Cluster {
	cluster := &pb.Cluster{
		Epoch: l.state.Epoch, RunningContainers: uint32(l.state.Containers),
		Nodes: map[string]uint32{}, Applications: map[string]uint32{},
	}
	var capacity, used api.Resources
	nodes, apps := map[pb.NodeState]uint32{}, map[pb.ApplicationState]uint32{}
	for _, n := range l.state.Nodes {
		if n == nil || n.Hello == nil {
			continue
		}
		nodes[l.nodeState(n)]++
		if platform := n.Hello.GetPlatform(); n.Live && !slices.Contains(cluster.Platforms, platform) {
			cluster.Platforms = append(cluster.Platforms, platform)
		}
		if used = used.Add(n.Used); n.Live && n.Drain != state.Drained {
			capacity = capacity.Add(n.Capacity())
		}
	}
	for id, a := range l.apps {
		apps[a.State]++
		cluster.PendingContainers += l.scheduler.Pending(id)
	}
	for outcome, count := range l.state.Outcomes {
		if count > 0 {
			apps[outcome] += uint32(count)
		}
	}
	for nodeState, count := range nodes {
		cluster.Nodes[api.Word(nodeState)] = count
	}
	for appState, count := range apps {
		cluster.Applications[api.Word(appState)] = count
	}
	slices.Sort(cluster.Platforms)
	cluster.Capacity, cluster.Used = capacity.Proto(), used.Proto()
	return cluster
}
