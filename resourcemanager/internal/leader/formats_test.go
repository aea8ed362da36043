package leader_test

import (
	"bytes"
	"encoding/hex"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the log and the snapshot in testdata; only for a new format")

const (
	logFixture      = "testdata/log-1.hex" // an entry of term 1 on each line
	snapshotFixture = "testdata/snapshot-1"
)

// eventful returns a world with some of everything in its log and its state.
func eventful(t *testing.T) *world {
	w := newWorld(t, leader.Options{HistoryCount: 1})
	w.check(w.ApplyQueues([]*pb.QueueConfig{{Path: "default"}, {Path: "etl", Weight: 2}}))
	w.check(w.AddToken(&pb.Token{Id: "t1", User: "ann"}))
	w.check(w.RevokeToken("t1"))
	w.SetManager("m1", state.Manager{URL: "https://m1:7070", Instance: "i1"})
	w.Pin(blob.Key{Owner: "ann", SHA256: strings.Repeat("a", 64)}, 9)
	n := w.addNode("n1", 4)
	_, err := w.ResizeNode("n1", &pb.Resources{MilliCpu: 5000, MemoryMib: 4096, Named: map[string]int64{"gpu": 2}})
	w.check(err)
	for range 2 {
		id := w.submit(spec())
		w.check(w.BeginCommit(id))
		w.check(w.Finish(id, true, "", &leader.Report{Content: []byte("report"), Progress: 1, Phases: []*pb.Phase{{Name: "map", Total: 1}}}))
		w.exit(n, id, 1, 0)
	}
	live := w.submit(spec())
	w.ask(live, 3)
	w.check(w.SaveCheckpoint(live, &pb.SaveCheckpointRequest{Checkpoint: []byte("checkpoint")}))
	w.commit()
	w.wantEvents(live, 1, state.Granted, state.Granted)
	w.exit(n, live, 2, 1)
	w.check(w.UpdateAsks(live, &pb.UpdateAsksRequest{Release: []string{live.String() + ".3"}}))
	w.addNode("n2", 1).silent = true
	_, err = w.DrainNode("n2", 0)
	w.check(err)
	w.pass(12*time.Second, live)
	return w
}

func readFixtures(t testing.TB) (entries [][]byte, snapshot []byte) {
	text, err := os.ReadFile(logFixture)
	if err == nil {
		snapshot, err = os.ReadFile(snapshotFixture)
	}
	for line := range strings.FieldsSeq(string(text)) {
		entry, _ := hex.DecodeString(line) // What is cut short fails to apply.
		entries = append(entries, entry)
	}
	if err != nil {
		t.Fatal(err)
	}
	return entries, snapshot
}

func TestStoredLogAndSnapshotStillAgree(t *testing.T) {
	if *writeFixtures {
		w := eventful(t)
		var text []byte
		for _, entry := range w.log {
			text = append(hex.AppendEncode(text, entry), '\n')
		}
		w.check(os.WriteFile(logFixture, text, 0o644))
		w.check(os.WriteFile(snapshotFixture, w.follower.Snapshot().Bytes(), 0o644))
	}
	entries, snapshot := readFixtures(t)
	replayed := state.New()
	for i, entry := range entries {
		if refused, err := state.NewApplier().Apply(replayed, 1, entry); refused != 0 || err != nil {
			t.Fatalf("entry %d: %d commands refused, %v", i, refused, err)
		}
	}
	stored, err := state.Decode(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(stored.Snapshot().Bytes(), replayed.Snapshot().Bytes()) || stored.Containers != 3 || len(stored.History) != 1 {
		t.Fatalf("the log and the snapshot differ, or have changed their meaning: %+v", stored)
	}
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	entries, snapshot := readFixtures(t)
	entries[0][0]++
	snapshot[bytes.IndexByte(snapshot, '\n')+1]++
	_, entryErr := state.NewApplier().Apply(state.New(), 1, entries[0])
	_, snapshotErr := state.Decode(snapshot)
	for _, err := range []error{entryErr, snapshotErr} {
		if !strings.Contains(errorText(err), "has format 2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestRestoreFailsWhatWasLiveAndRenewsTheEpoch(t *testing.T) {
	old := eventful(t)
	backup := old.follower.Snapshot().Bytes()
	old.refused(old.Restore(backup), connect.CodeFailedPrecondition, "would erase")

	w := newWorld(t, leader.Options{})
	w.refused(w.Restore(backup[:len(backup)-1]), connect.CodeInvalidArgument, "corrupt")
	w.check(w.Restore(backup))
	w.commit()
	w.wantState(old.follower.History[0].ID, state.Succeeded, "")
	w.wantState(old.follower.SortedApps()[0].ID, state.Failed, "restored from a backup")
	w.refused(w.AdmitToken(&pb.Token{Id: "t1"}), connect.CodeUnauthenticated, "revoked")
	if id, _ := w.NewApplication(); id.Epoch <= old.follower.Epoch || w.State().Containers != 0 {
		t.Fatalf("the next id is %s, and %d containers are left", id, w.State().Containers)
	}
}

func FuzzSnapshot(f *testing.F) {
	_, snapshot := readFixtures(f)
	f.Add(snapshot)
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := state.Decode(data)
		if err != nil {
			return
		}
		if _, err := state.Decode(decoded.Snapshot().Bytes()); err != nil {
			t.Fatalf("what was read cannot be written and read again: %v", err)
		}
	})
}

func FuzzEntry(f *testing.F) {
	entries, _ := readFixtures(f)
	for i, entry := range entries {
		f.Add(uint8(i), entry)
	}
	f.Fuzz(func(t *testing.T, before uint8, entry []byte) {
		s, applier := state.New(), state.NewApplier()
		for _, earlier := range entries[:min(int(before), len(entries))] {
			_, _ = applier.Apply(s, 1, earlier)
		}
		if _, err := applier.Apply(s, 1, entry); err != nil {
			return
		}
		if _, err := state.Decode(s.Snapshot().Bytes()); err != nil {
			t.Fatalf("the entry left a state that cannot be stored: %v", err)
		}
	})
}
