package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

func dump(s *State) string {
	text, _ := json.Marshal(s.Snapshot())
	return fmt.Sprint(string(text), s.Used)
}

// Restarts and compactions change nothing, and a grant that was spent stays so for its whole epoch.
func TestJournalRebuildsState(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(base, "")
		path := filepath.Join(dir, "journal")
		j, _ := Open(path, "boot")
		defer func() { _ = j.Close() }()
		spent := map[string]bool{}
		commit := func(r Record) {
			if err := j.Commit(r); err != nil {
				t.Fatal(err)
			}
		}
		application := rapid.SampledFrom([]string{"app-1-1", "app-1-2", "app-1-3"})
		container := func(t *rapid.T) string {
			return fmt.Sprintf("%s.1.%d", application.Draw(t, "application"), rapid.IntRange(1, 5).Draw(t, "container"))
		}
		t.Repeat(map[string]func(*rapid.T){
			"admit": func(t *rapid.T) {
				if id := container(t); !j.Spent(id) {
					resources := &pb.Resources{MilliCpu: 5, Named: map[string]int64{"gpu": 2}}
					commit(Record{
						Opened:   &Application{ID: ApplicationOf(id), User: "ann"},
						Admitted: &Container{ID: id, Resources: resources, Indexes: j.FreeIndexes(resources.GetNamed())},
					})
					spent[id] = true
				}
			},
			"exit": func(t *rapid.T) {
				id := container(t)
				commit(Record{Exited: &pb.Exit{Container: id, Code: 3}})
				spent[id] = true
			},
			"acknowledge": func(*rapid.T) { commit(Record{Acknowledged: 2}) },
			"close":       func(t *rapid.T) { commit(Record{Closed: []string{application.Draw(t, "application")}}) },
			"register": func(t *rapid.T) {
				epoch := rapid.Uint64Range(0, 1).Draw(t, "step") + j.Registration.Epoch
				if epoch != j.Registration.Epoch {
					clear(spent)
				}
				commit(Record{Registered: &Registration{Epoch: epoch}})
			},
			"restart": func(t *rapid.T) {
				before := dump(j.State)
				_ = j.Close()
				var err error
				if j, err = Open(path, "boot"); err != nil || dump(j.State) != before {
					t.Fatalf("%v\nbefore %s\nafter  %s", err, before, dump(j.State))
				}
			},
			"": func(t *rapid.T) {
				for id := range spent {
					if !j.Spent(id) {
						t.Fatalf("%s could start again", id)
					}
				}
				held := map[int]bool{}
				for _, c := range j.Containers {
					for _, index := range c.Indexes["gpu"] {
						held[index] = true
					}
				}
				if len(held) != 2*len(j.Containers) || j.Used.MilliCPU != int64(5*len(j.Containers)) {
					t.Fatalf("%d containers hold %v and %s", len(j.Containers), held, j.Used)
				}
			},
		})
	})
}

func TestJournalStaysBounded(t *testing.T) {
	j, _ := Open(filepath.Join(t.TempDir(), "journal"), "boot")
	defer j.Close()
	for range 1000 {
		if err := j.Commit(Record{Exited: &pb.Exit{Container: "app-1-1.1.1", StderrTail: strings.Repeat("x", 4000)}, Acknowledged: 1}); err != nil {
			t.Fatal(err)
		}
	}
	if info, err := os.Stat(j.path); err != nil || info.Size() > 2*slackBytes {
		t.Errorf("%d bytes, %v", info.Size(), err)
	}
	for i := range maxClosed + 10 {
		j.Apply(Record{Closed: []string{fmt.Sprint("app-1-", i)}})
	}
	if len(j.closed) != maxClosed {
		t.Errorf("%d closed applications are remembered", len(j.closed))
	}
}

func TestFailedWriteIsRepaired(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	j, _ := Open(filepath.Join(dir, "journal"), "boot")
	defer j.Close()
	if j.Commit(Record{Exited: &pb.Exit{Container: "app-1-1.1.1"}}) == nil || j.Repair() == nil {
		t.Fatal("writing to nowhere succeeded")
	}
	if err := errors.Join(os.Mkdir(dir, 0o700), j.Repair()); err != nil {
		t.Fatal(err)
	}
	if again, err := Open(j.path, "boot"); err != nil || !again.Reporting("app-1-1.1.1") {
		t.Errorf("the exit was lost: %v", err)
	}
}

func fixture(t testing.TB) string {
	data, err := os.ReadFile("testdata/v1.journal")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFormats(t *testing.T) {
	text := fixture(t)
	for _, readable := range []string{text, text + `1234 {"admitted":{"id":"cut off`} {
		s, err := replay([]byte(readable), "boot")
		if err != nil {
			t.Fatal(err)
		}
		want := api.Resources{MilliCPU: 1000, MemoryMiB: 512, Named: map[string]int64{"gpu": 1}}
		if s.Registration.Epoch != 7 || !s.Used.Equal(want) || len(s.Exits) != 1 || s.Exits[0].GetCode() != 3 || !s.Closed("app-1-1") ||
			!reflect.DeepEqual(s.FreeIndexes(map[string]int64{"gpu": 2}), map[string][]int{"gpu": {0, 2}}) {
			t.Errorf("got %s", dump(s))
		}
	}
	for _, unusable := range []string{"", strings.Replace(text, "boot", "earlier", 1), strings.Replace(text, "512", "513", 1)} {
		if _, err := replay([]byte(unusable), "boot"); !errors.Is(err, ErrUnusable) {
			t.Errorf("got %v", err)
		}
	}
	_, err := replay([]byte("bobbin node journal 2\n"), "boot")
	if err == nil || errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
}

func FuzzJournal(f *testing.F) {
	f.Add([]byte(fixture(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := replay(data, "boot")
		if err != nil {
			return
		}
		rebuilt := NewState()
		for _, record := range s.Snapshot() {
			rebuilt.Apply(record)
		}
		if dump(rebuilt) != dump(s) {
			t.Errorf("%s became %s", dump(s), dump(rebuilt))
		}
	})
}
