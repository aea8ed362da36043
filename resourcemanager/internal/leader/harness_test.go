package leader_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

var (
	ann  = leader.Caller{User: "ann"}
	core = &pb.Resources{MilliCpu: 1000, MemoryMib: 512}
)

// world is a leader, one follower that must always agree with it, and nodes that note what they are told.
type world struct {
	*leader.Leader
	t        *testing.T
	now      time.Time
	options  leader.Options
	follower *state.State
	log      [][]byte
	nodes    []*fakeNode
}

type fakeNode struct {
	name    string
	cores   int64
	epoch   uint64
	session *leader.Session
	silent  bool
	starts  []leader.Start
	stops   []*pb.Stop
	ended   []string
	acked   uint64
}

func newWorld(t *testing.T, options leader.Options) *world {
	w := &world{t: t, now: time.Unix(1_800_000_000, 0), options: options, follower: state.New()}
	w.failOver()
	return w
}

// failOver drops whatever has not committed, and starts a leader from a snapshot.
func (w *world) failOver() {
	restored, err := state.Decode(w.follower.Snapshot().Bytes())
	w.check(err)
	w.options.Term++
	w.Leader = leader.New(restored, w.options, w.now)
	for _, n := range w.nodes {
		w.attend(n)
	}
	w.commit()
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, code connect.Code, cause string) {
	w.t.Helper()
	if err == nil || api.Code(err) != code || !strings.Contains(err.Error(), cause) {
		w.t.Fatalf("got %v, want %s with %q", err, code, cause)
	}
}

func (w *world) commit() *leader.Batch {
	w.t.Helper()
	batch := w.Flush()
	for _, entry := range batch.Entries {
		if refused, err := state.NewApplier().Apply(w.follower, w.options.Term, entry); refused != 0 || err != nil {
			w.t.Fatalf("the follower refused %d commands: %v", refused, err)
		}
		w.log = append(w.log, entry)
	}
	if !bytes.Equal(w.follower.Snapshot().Bytes(), w.State().Snapshot().Bytes()) {
		w.t.Fatal("the follower differs from the leader")
	}
	for _, delivery := range w.Committed(batch).Deliveries {
		for _, n := range w.nodes {
			if n.session == delivery.Session {
				n.starts = append(n.starts, delivery.Starts...)
				n.take(delivery.Message)
			}
		}
	}
	return batch
}

func (n *fakeNode) take(message *pb.ManagerMessage) {
	if welcome := message.GetWelcome(); welcome != nil {
		n.epoch = welcome.GetEpoch()
	}
	n.stops, n.ended = append(n.stops, message.GetStop()...), append(n.ended, message.GetEndedApplications()...)
	n.acked = max(n.acked, message.GetAcknowledgedExits())
}

// pass lets time go by, in which nodes beat and the given masters poll.
func (w *world) pass(d time.Duration, polling ...api.AttemptID) {
	for end := w.now.Add(d); w.now.Before(end); w.commit() {
		w.now = w.now.Add(time.Second)
		w.SetTime(w.now)
		for _, n := range w.nodes {
			if !n.silent {
				n.take(w.Heard(n.session, &pb.NodeMessage{}))
			}
		}
		for _, id := range polling {
			_, _ = w.Poll(id, 0, nil)
		}
	}
}

func (w *world) addNode(name string, cores int64) *fakeNode {
	n := &fakeNode{name: name, cores: cores}
	w.nodes = append(w.nodes, n)
	w.check(w.Join(name, "identity of "+name, "https://"+name+":7072"))
	w.attend(n)
	w.commit()
	return n
}

func (w *world) attend(n *fakeNode) {
	var err error
	n.acked = 0
	n.session, err = w.Attend(n.name, "identity of "+n.name, &pb.NodeMessage{
		Hello:  &pb.Hello{Epoch: n.epoch, Url: "https://" + n.name + ":7072", Capacity: api.ResourcesOf(core).Times(n.cores).Proto()},
		Status: &pb.NodeStatus{Serving: true},
	})
	w.check(err)
}

func spec() *pb.ApplicationSpec {
	return &pb.ApplicationSpec{Name: "job", Master: &pb.LaunchSpec{Command: []string{"master"}}, MasterResources: core, LargestContainer: core}
}

// submit returns the first attempt, which has started if there is room.
func (w *world) submit(spec *pb.ApplicationSpec) api.AttemptID {
	w.t.Helper()
	id, _ := w.NewApplication()
	_, err := w.Submit(ann, id, spec, nil)
	w.check(err)
	w.commit()
	return api.AttemptID{App: id, Number: 1}
}

func (w *world) ask(id api.AttemptID, total uint32) {
	w.t.Helper()
	w.check(w.UpdateAsks(id, &pb.UpdateAsksRequest{Asks: []*pb.Ask{{Id: 1, Total: total, Resources: core}}}))
}

func (w *world) exit(n *fakeNode, attempt api.AttemptID, seq uint32, code int32) {
	n.take(w.Heard(n.session, &pb.NodeMessage{Exits: []*pb.Exit{{
		Container: api.ContainerID{Attempt: attempt, Seq: seq}.String(), Reason: pb.ExitReason_EXIT_REASON_EXITED, Code: code, StderrTail: "last words",
	}}}))
}

func (w *world) wantEvents(id api.AttemptID, acknowledged uint64, want ...state.EventKind) []state.Event {
	w.t.Helper()
	run, err := w.Poll(id, acknowledged, nil)
	w.check(err)
	same := len(run.Events) == len(want) && run.First == acknowledged+1
	for i := 0; same && i < len(want); i++ {
		same = run.Events[i].Kind == want[i]
	}
	if !same {
		w.t.Fatalf("events from %d are %+v, want the kinds %v", run.First, run.Events, want)
	}
	return run.Events
}

func (w *world) wantState(id api.AppID, want pb.ApplicationState, diagnostics string) leader.Status {
	w.t.Helper()
	status, err := w.GetApplication(ann, id)
	w.check(err)
	if app := status.Application; app.GetState() != want || !strings.Contains(app.GetDiagnostics(), diagnostics) {
		w.t.Fatalf("%s is %s (%q), want %s (%q)", id, app.GetState(), app.GetDiagnostics(), want, diagnostics)
	}
	return status
}

func attempt(id api.AttemptID, number uint32) api.AttemptID {
	return api.AttemptID{App: id.App, Number: number}
}
