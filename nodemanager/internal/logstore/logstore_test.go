package logstore

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container/logs"
)

func TestRetention(t *testing.T) {
	store, start := New(t.TempDir(), 280<<10, 24*time.Hour), time.Now()
	containers := []string{"app-1-1.1.1", "app-1-2.1.9", "app-1-2.1.10", "app-1-2.1.2", "app-1-3.1.1"}
	for i, id := range containers {
		w := logs.NewWriter(store.Dir(id), logs.Stdout, 8<<20)
		w.Append(make([]byte, 80<<10))
		w.Close()
		if err := store.Add(&pb.ContainerLog{Container: id, StdoutBytes: w.Written()}); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(filepath.Join(store.Dir(id), "..", indexName), start, start.Add(time.Duration(i)*time.Minute)); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(now time.Time, live []string, want ...string) {
		t.Helper()
		if _, err := store.Collect(now, func(id string) bool { return slices.Contains(live, id) }); err != nil {
			t.Fatal(err)
		}
		left := slices.DeleteFunc(slices.Clone(containers), func(id string) bool { _, err := os.Stat(store.Dir(id)); return err != nil })
		if !slices.Equal(left, want) {
			t.Errorf("left %v, want %v", left, want)
		}
	}
	if !store.Due() {
		t.Error("a burst of logs does not hasten the collection")
	}
	expect(start, []string{"app-1-2", "app-1-2.1.2"}, "app-1-2.1.10", "app-1-2.1.2", "app-1-3.1.1")
	if !store.Has("app-1-2.1.9") || store.Has("app-1-2.1.1") || store.Has("app-1-1.1.1") {
		t.Error("the wrong indexes were kept")
	}
	expect(start.Add(25*time.Hour), []string{"app-1-3"}, "app-1-3.1.1")
}

func TestIndexOfAnEarlierRelease(t *testing.T) {
	listed, err := New("testdata/v1", 0, 0).List("app-1-1")
	if err != nil || len(listed) != 2 || listed["app-1-1.1.3"].GetExit().GetCode() != 3 {
		t.Errorf("got %v, %v", listed, err)
	}
}
