package shell

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster"
)

// bench drives a run, and records what it asks of the cluster.
type bench struct {
	*run
	wanted   int
	launched []string
	released []string
	grants   int
}

func newBench(plan Plan, earlier progress) *bench {
	b := new(bench)
	b.run = newRun(plan, b, nil, earlier)
	return b
}

func (b *bench) Want(_ *pb.Ask, n int)    { b.wanted = n }
func (b *bench) Release(container string) { b.released = append(b.released, container) }

func (b *bench) Launch(grant *pb.Grant, process appmaster.Process) {
	env := process.Spec.GetEnv()
	b.launched = append(b.launched, strings.TrimSpace(fmt.Sprintln(grant.GetContainer(), process.Name, "try", env[EnvTry], env[EnvHosts])))
}

func (b *bench) grantAll() {
	for ; b.wanted > 0; b.wanted-- {
		b.grants++
		b.granted(&pb.Grant{Container: fmt.Sprint("c", b.grants), Node: "n", NodeUrl: fmt.Sprintf("https://h%d:1", b.grants)}, time.Now())
	}
}

func (b *bench) exit(container string, reason pb.ExitReason, code int32) error {
	return b.exited(&pb.Exit{Container: container, Reason: reason, Code: code}, time.Now())
}

func (b *bench) survive(t *testing.T, container string, reason pb.ExitReason, code int32) {
	t.Helper()
	if err := b.exit(container, reason, code); err != nil {
		t.Fatal(err)
	}
	b.grantAll()
}

const (
	exited    = pb.ExitReason_EXIT_REASON_EXITED
	released  = pb.ExitReason_EXIT_REASON_RELEASED
	preempted = pb.ExitReason_EXIT_REASON_PREEMPTED
)

func TestOnlyItsOwnFailuresCostACommandRetries(t *testing.T) {
	b := newBench(Plan{Count: 2, Retries: 1}, progress{Done: []byte{1, 0}})
	b.grantAll()
	b.survive(t, "c1", preempted, 137)
	b.survive(t, "c2", exited, 7)
	err := b.exit("c3", exited, 9)
	if want := []string{"c1 rank 1 try 1", "c2 rank 1 try 2", "c3 rank 1 try 3"}; !slices.Equal(b.launched, want) {
		t.Errorf("launched %q", b.launched)
	}
	if err == nil || err.Error() != "rank 1 on node n: exited with status 9" || ExitStatus(b.report(time.Now())) != 9 {
		t.Errorf("got %v and %v", err, b.report(time.Now()))
	}
}

func TestAGangRestartsWhole(t *testing.T) {
	b := newBench(Plan{Count: 3, Gang: true, Retries: 1}, progress{})
	b.grantAll()
	b.survive(t, "c1", exited, 0)
	b.survive(t, "c2", exited, 1)
	if len(b.launched) != 3 || !slices.Equal(b.released, []string{"c3"}) {
		t.Fatalf("launched %q and released %q before the gang had stopped", b.launched, b.released)
	}
	b.survive(t, "c3", released, 137)
	if want := []string{"c4 rank 0 try 2 h4,h5,h6", "c5 rank 1 try 2 h4,h5,h6", "c6 rank 2 try 2 h4,h5,h6"}; !slices.Equal(b.launched[3:], want) {
		t.Fatalf("launched %q", b.launched)
	}
	for _, container := range []string{"c4", "c5", "c6"} {
		if b.finished() {
			t.Fatalf("finished before %s", container)
		}
		b.survive(t, container, exited, 0)
	}
	if !b.finished() {
		t.Error("not finished")
	}
}

func TestACommandThatBreaksEveryNodeFailsInTheEnd(t *testing.T) {
	b := newBench(Plan{Count: 1}, progress{})
	b.grantAll()
	for range maxFaults {
		b.survive(t, fmt.Sprint("c", b.grants), pb.ExitReason_EXIT_REASON_NODE_FAULT, 0)
	}
	if b.exit(fmt.Sprint("c", b.grants), pb.ExitReason_EXIT_REASON_NODE_FAULT, 0) == nil {
		t.Error("it is retried for ever")
	}
}
