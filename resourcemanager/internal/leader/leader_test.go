package leader_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

func TestNothingIsToldBeforeItCommits(t *testing.T) {
	w := newWorld(t, leader.Options{})
	n := w.addNode("n1", 2)
	id := w.submit(spec())
	w.ask(id, 2)
	w.commit()
	w.wantEvents(id, 0, state.Granted)

	w.exit(n, id, 2, 0)
	w.wantState(id.App, state.Running, "") // A view plans, so the next grant is made now.
	w.wantEvents(id, 1)
	if n.take(w.Heard(n.session, &pb.NodeMessage{})); n.acked != 0 {
		t.Fatal("an exit was acknowledged before it committed")
	}
	if batch := w.commit(); len(batch.Entries) != 1 {
		t.Fatalf("the exit and the grant that it made room for took %d entries", len(batch.Entries))
	}
	w.wantEvents(id, 1, state.Exited, state.Granted)
	if w.pass(time.Second); n.acked != 1 {
		t.Fatalf("%d exits are acknowledged, want 1", n.acked)
	}
}

func TestFailoverRepeatsEventsAndGrantsNothingTwice(t *testing.T) {
	w := newWorld(t, leader.Options{})
	n := w.addNode("n1", 8)
	id := w.submit(spec())
	w.ask(id, 2)
	w.commit()
	w.ask(id, 3)
	lost := w.Flush()
	epoch := n.epoch

	w.failOver()
	if _, err := state.NewApplier().Apply(w.follower, w.options.Term, lost.Entries[0]); !errors.Is(err, state.ErrOutOfTurn) {
		t.Fatalf("the old leader's entry gave %v", err)
	}
	w.wantEvents(id, 0, state.Granted, state.Granted)
	w.ask(id, 3)
	w.commit()
	w.wantEvents(id, 2, state.Granted)
	if n.epoch != epoch || len(n.starts) != 2 || n.starts[1].ID != n.starts[0].ID {
		t.Fatalf("the node should keep its epoch and be sent the master that it did not list again, but got %+v", n)
	}
}

func TestLostNodeCostsNoAttempt(t *testing.T) {
	w := newWorld(t, leader.Options{})
	first := w.addNode("n1", 2)
	once := spec()
	once.MaxAttempts = 1
	id := w.submit(once)
	w.check(w.SaveCheckpoint(id, &pb.SaveCheckpointRequest{Checkpoint: []byte("new"), Sequence: 2}))
	w.check(w.SaveCheckpoint(id, &pb.SaveCheckpointRequest{Checkpoint: []byte("late"), Sequence: 1}))
	w.addNode("n2", 2)
	first.silent = true
	w.pass(11*time.Second, id)

	_, err := w.Register(id)
	w.refused(err, connect.CodeAborted, "is over")
	registered, err := w.Register(attempt(id, 2))
	if w.check(err); string(registered.GetCheckpoint()) != "new" {
		t.Fatalf("the successor got the checkpoint %q", registered.GetCheckpoint())
	}
	old := first.epoch
	w.attend(first)
	if w.commit(); first.epoch == old {
		t.Fatal("a lost node kept its epoch")
	}
}

func TestPausedLeaderLosesNoNode(t *testing.T) {
	w := newWorld(t, leader.Options{})
	w.addNode("n1", 2)
	w.SetTime(w.now.Add(time.Hour))
	if w.commit(); !w.State().Node("n1").Live {
		t.Fatal("the node was blamed for the leader's pause")
	}
}

func TestFailingMasterUsesItsAttemptsThenCleansUp(t *testing.T) {
	w := newWorld(t, leader.Options{})
	n := w.addNode("n1", 2)
	tidy := spec()
	tidy.Cleanup = &pb.LaunchSpec{Command: []string{"tidy"}}
	id := w.submit(tidy)
	for number := range uint32(3) {
		w.exit(n, attempt(id, number+1), 1, 7)
		w.commit()
	}
	w.wantState(id.App, state.Stopping, "started 3 times")
	if last := n.starts[len(n.starts)-1]; last.Spec.GetCommand()[0] != "tidy" {
		t.Fatalf("the last start is %+v", last)
	}
	w.exit(n, attempt(id, 3), 2, 0)
	w.commit()
	w.wantState(id.App, state.Failed, "status 7\nIts stderr ended with:\nlast words")
	if !slices.Contains(n.ended, id.App.String()) {
		t.Fatal("the node was not told of the end")
	}
}

func TestSilentMasterIsFenced(t *testing.T) {
	w := newWorld(t, leader.Options{})
	n := w.addNode("n1", 4)
	id := w.submit(spec())
	w.pass(2 * leader.MasterTimeout)
	_, err := w.Register(id) // Its files took long.
	w.check(err)
	w.pass(leader.MasterTimeout + 2*time.Second)
	w.refused(w.BeginCommit(id), connect.CodeAborted, "is over")
	if len(n.stops) != 1 || len(n.starts) != 2 {
		t.Fatalf("the node got %d stops and %d starts", len(n.stops), len(n.starts))
	}
}

func TestPointOfNoReturn(t *testing.T) {
	w := newWorld(t, leader.Options{})
	n := w.addNode("n1", 4)
	killed := w.submit(spec())
	_, err := w.Kill(leader.Caller{User: "bob"}, killed.App, "")
	w.refused(err, connect.CodePermissionDenied, "another user")
	_, err = w.Kill(ann, killed.App, "wrong input")
	w.check(err)
	w.refused(w.BeginCommit(killed), connect.CodeAborted, "killed by ann: wrong input")

	limited := spec()
	limited.MaxAttempts, limited.TimeLimitMs = 1, 3000
	id := w.submit(limited)
	w.check(w.BeginCommit(id))
	_, err = w.Kill(ann, id.App, "")
	w.refused(err, connect.CodeFailedPrecondition, "no longer be killed")
	w.exit(n, id, 1, 137)
	w.pass(5 * time.Second)
	if registered, err := w.Register(attempt(id, 2)); err != nil || !registered.GetCommitting() {
		t.Fatalf("the successor got %v, %v", registered, err)
	}
	w.check(w.Finish(attempt(id, 2), true, "", nil))
	w.exit(n, attempt(id, 2), 1, 0)
	w.commit()
	w.check(w.Finish(attempt(id, 2), true, "", nil))
	w.refused(w.Finish(id, false, "", nil), connect.CodeAborted, "has ended")
	w.wantState(id.App, state.Succeeded, "")
}

func TestTimeLimit(t *testing.T) {
	w := newWorld(t, leader.Options{})
	w.addNode("n1", 2)
	limited := spec()
	limited.TimeLimitMs = 3000
	id := w.submit(limited)
	w.pass(2 * time.Second)
	w.wantState(id.App, state.Running, "")
	w.pass(time.Second)
	w.wantState(id.App, state.Stopping, "time limit of 3s")
}

func TestKillWithoutNodesEndsAtOnce(t *testing.T) {
	w := newWorld(t, leader.Options{})
	tidy := spec()
	tidy.Cleanup = &pb.LaunchSpec{Command: []string{"tidy"}}
	id := w.submit(tidy)
	if waits := w.wantState(id.App, state.Pending, "").Application.GetWaits(); len(waits) != 1 || waits[0].GetReason() != pb.WaitReason_WAIT_REASON_NO_NODES {
		t.Fatalf("it waits for %v", waits)
	}
	_, err := w.Kill(ann, id.App, "")
	w.check(err)
	w.wantState(id.App, state.Killed, "killed by ann")
}

func TestRunIDsHistoryAndReports(t *testing.T) {
	w := newWorld(t, leader.Options{HistoryCount: 1})
	n := w.addNode("n1", 4)
	nightly := spec()
	nightly.RunId, nightly.Fingerprint = "nightly", "a"
	finish := func(id api.AttemptID, succeeded bool) {
		w.check(w.Finish(id, succeeded, "", &leader.Report{Content: []byte("report of " + id.String())}))
		w.exit(n, id, 1, 0)
		w.commit()
	}
	failed := w.submit(nightly)
	finish(failed, false)
	succeeded := w.submit(nightly)
	finish(succeeded, true)
	w.failOver()

	status := w.wantState(succeeded.App, state.Succeeded, "")
	if string(status.Report) != "report of "+succeeded.String() {
		t.Fatalf("the report of a retired application is %q", status.Report)
	}
	w.FileReport(status.ReportKey, 1)
	fresh, _ := w.NewApplication()
	if joined, err := w.Submit(ann, fresh, nightly, nil); err != nil || joined.GetId() != succeeded.App.String() {
		t.Fatalf("the retry gave %v, %v", joined, err)
	}
	other := spec()
	other.RunId = "nightly"
	_, err := w.Submit(ann, fresh, other, nil)
	w.refused(err, connect.CodeAlreadyExists, "does something else")
	_, err = w.Submit(ann, failed.App, spec(), nil)
	w.refused(err, connect.CodeFailedPrecondition, "older than this cluster remembers")

	finish(w.submit(spec()), true)
	w.pass(2 * time.Minute)
	if s := w.State(); len(s.History) != 1 || len(s.Artifacts) != 0 || len(s.Unfiled) != 1 {
		t.Fatalf("left are %d records, %d artifacts and %d unfiled reports", len(s.History), len(s.Artifacts), len(s.Unfiled))
	}
}

func TestArtifactsLastWhileNamedOrPinned(t *testing.T) {
	w := newWorld(t, leader.Options{})
	named, unnamed := blob.Key{Owner: "ann", SHA256: strings.Repeat("a", 64)}, blob.Key{Owner: "bob", SHA256: strings.Repeat("b", 64)}
	w.Pin(named, 1)
	w.Pin(unnamed, 1)
	shipping := spec()
	shipping.Artifacts = []string{unnamed.SHA256}
	id, _ := w.NewApplication()
	_, err := w.Submit(ann, id, shipping, nil)
	w.refused(err, connect.CodeFailedPrecondition, "ann has no artifact")
	shipping.Artifacts = []string{named.SHA256}
	w.submit(shipping)

	w.now = w.now.Add(leader.PinTime)
	if w.pass(2 * time.Minute); len(w.State().Artifacts) != 2 {
		t.Fatal("a pinned artifact was collected")
	}
	w.now = w.now.Add(leader.PinTime)
	w.pass(2 * time.Minute)
	if _, kept := w.State().Artifacts[named]; !kept || len(w.State().Artifacts) != 1 {
		t.Fatalf("the artifacts are %v", w.State().Artifacts)
	}
}

func TestDrainWaitsForFilesUntilItsDeadline(t *testing.T) {
	w := newWorld(t, leader.Options{})
	w.addNode("n1", 2)
	id := w.submit(spec())
	second := w.addNode("n2", 1)
	w.ask(id, 2)
	w.commit()
	grants := w.wantEvents(id, 0, state.Granted, state.Granted)
	onSecond := grants[slices.IndexFunc(grants, func(e state.Event) bool { return e.Node.Name == "n2" })]

	_, err := w.DrainNode("n2", 8000)
	w.check(err)
	w.refused(w.RemoveNode("n2"), connect.CodeFailedPrecondition, "drain it first")
	w.exit(second, id, onSecond.Seq, 0)
	w.ask(id, 3)
	w.pass(7*time.Second, id)
	w.wantEvents(id, 2, state.Exited)
	w.pass(time.Second, id)
	w.wantEvents(id, 3, state.NodeGone)
	w.check(w.RemoveNode("n2"))
	_, err = w.Attend("n2", "identity of n2", nil)
	w.refused(err, connect.CodeUnauthenticated, "must join again")
	w.refused(w.Join("n1", "another identity", "https://other:1"), connect.CodeAlreadyExists, "belongs to a live node")
}

func TestPreemptionWarnsThenStopsAcrossAFailover(t *testing.T) {
	w := newWorld(t, leader.Options{})
	w.check(w.ApplyQueues([]*pb.QueueConfig{{Path: "default", PreemptionGraceMs: 20_000}, {Path: "vip", Guaranteed: api.ResourcesOf(core).Times(2).Proto()}}))
	n := w.addNode("n1", 4)
	hog := w.submit(spec())
	w.ask(hog, 3)
	w.commit()
	urgent := spec()
	urgent.Queue = "vip"
	w.submit(urgent)
	w.refused(w.ApplyQueues(nil), connect.CodeFailedPrecondition, "queue vip must stay")
	w.pass(10*time.Second, hog)
	run, err := w.Poll(hog, 3, nil)
	if err != nil || len(run.Events) == 0 || run.Events[0].Kind != state.Preempting || len(n.stops) != 0 {
		t.Fatalf("within the grace period: events %+v, %v, stops %v", run.Events, err, n.stops)
	}
	w.failOver()
	if w.pass(20*time.Second, hog); len(n.stops) == 0 || n.stops[0].GetReason() != pb.ExitReason_EXIT_REASON_PREEMPTED {
		t.Fatalf("after the grace period the stops are %v", n.stops)
	}
}

func TestALeafIsFoundByItsLastNameIfThatIsUnique(t *testing.T) {
	w := newWorld(t, leader.Options{})
	w.check(w.ApplyQueues([]*pb.QueueConfig{{Path: "a.etl"}, {Path: "a.ml"}, {Path: "b.ml"}, {Path: "b.own", Submitters: []string{"bob"}}}))
	submit := func(queue string) (*pb.Application, error) {
		named := spec()
		named.Queue = queue
		id, _ := w.NewApplication()
		return w.Submit(ann, id, named, nil)
	}
	_, err := submit("ml")
	w.refused(err, connect.CodeInvalidArgument, "a.ml, b.ml")
	_, err = submit("own")
	w.refused(err, connect.CodePermissionDenied, `"b.own"`)
	if app, err := submit("etl"); app.GetQueue() != "a.etl" {
		t.Errorf("the queue is %q: %v", app.GetQueue(), err)
	}
}

func TestListingPagesNewestFirst(t *testing.T) {
	w := newWorld(t, leader.Options{})
	var want, got []string
	for i := range 7 {
		id := w.submit(spec()).App
		if want = slices.Insert(want, 0, id.String()); i%2 == 0 {
			_, err := w.Kill(ann, id, "")
			w.check(err)
		}
	}
	for request := (&pb.ListApplicationsRequest{Limit: 3, Search: "JOB"}); ; {
		page, err := w.ListApplications(ann).Page(request)
		w.check(err)
		for _, app := range page.GetApplications() {
			got = append(got, app.GetId())
		}
		if request.Page = page.GetNextPage(); request.Page == "" {
			break
		}
	}
	others, err := w.ListApplications(leader.Caller{User: "bob"}).Page(nil)
	if !slices.Equal(got, want) || err != nil || others.GetTotal() != 0 {
		t.Fatalf("listed %v, want %v; another user sees %v, %v", got, want, others, err)
	}
}

func TestMalformedSpecsAreRefused(t *testing.T) {
	file := func(f *pb.LocalFile) func(*pb.ApplicationSpec) {
		return func(s *pb.ApplicationSpec) { s.Master.Files = append(s.Master.Files, f, f) }
	}
	for cause, spoil := range map[string]func(*pb.ApplicationSpec){
		"no master":             func(s *pb.ApplicationSpec) { s.Master = nil },
		"has no command":        func(s *pb.ApplicationSpec) { s.Cleanup = &pb.LaunchSpec{} },
		"needs some CPU":        func(s *pb.ApplicationSpec) { s.MasterResources = nil },
		"the name has":          func(s *pb.ApplicationSpec) { s.Name = strings.Repeat("n", 600) },
		"without =":             func(s *pb.ApplicationSpec) { s.Secrets = map[string]string{"A=B": ""} },
		"is not a SHA-256":      file(&pb.LocalFile{Name: "a", Source: &pb.LocalFile_Artifact{Artifact: "../x"}}),
		"inside the work":       file(&pb.LocalFile{Name: "a/../../b", Source: &pb.LocalFile_Content{}}),
		"two files named":       file(&pb.LocalFile{Name: "a", Source: &pb.LocalFile_Content{}}),
		"ship large files as a": file(&pb.LocalFile{Name: "a", Source: &pb.LocalFile_Content{Content: make([]byte, api.MaxSpecBytes)}}),
	} {
		spoiled := spec()
		if spoil(spoiled); !strings.Contains(errorText(leader.CheckSpec("ann", spoiled)), cause) {
			t.Errorf("got %v, want %q", leader.CheckSpec("ann", spoiled), cause)
		}
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
