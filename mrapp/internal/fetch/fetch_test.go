package fetch

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/merge"
	"github.com/bobbin/bobbin/mrapp/internal/runfile"
)

// script is a link whose files hold one record each, their name, and fail as that name says.
type script struct {
	events chan []engine.MapEvent
	failed chan string
}

func (script) Progress(engine.Progress) {}

func (s script) FetchFailed(e engine.MapEvent, _ error) { s.failed <- e.File }

func (s script) MapEvents(ctx context.Context) ([]engine.MapEvent, error) {
	select {
	case events := <-s.events:
		return events, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (script) Fetch(ctx context.Context, _ string, files []string, _ int, each func(int, int64, io.Reader) error) error {
	for i, file := range files {
		var run bytes.Buffer
		w := runfile.NewWriter(&run, 100, false)
		if err := errors.Join(w.Add(nil, []byte(file)), w.End()); err != nil {
			return err
		}
		size, segment := int64(run.Len()), io.Reader(&run)
		switch file {
		case "missing":
			return segfile.ErrMissing
		case "stalled":
			<-ctx.Done()
			return ctx.Err()
		case "corrupt":
			segment = io.MultiReader(io.LimitReader(&run, 5), iotest.ErrReader(segfile.ErrCorrupt))
		}
		if err := each(i, size, segment); err != nil {
			return err
		}
	}
	return nil
}

// shuffle runs a reducer's fetches while master plays its part, and returns the values in merged order.
func shuffle(t *testing.T, maps int, master func(script)) (values []string, err error) {
	task := engine.NewTask(t.Context(), engine.Assignment{Maps: maps, Dir: t.TempDir()})
	defer task.Close()
	merger := merge.New(task, new(engine.Program), 1<<16)
	store, err := NewStore(merger, maps, 1<<16)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	link := script{make(chan []engine.MapEvent, 10), make(chan string, 100)}
	go master(link)
	if err := New(task, link, store).Run(); err != nil {
		return nil, err
	}
	runs, err := store.Runs()
	records := merger.Open(runs)
	for _, value, ok := records.Next(); ok; _, value, ok = records.Next() {
		values = append(values, string(value))
	}
	return values, err
}

func TestABadOutputIsReportedUntilItIsReplaced(t *testing.T) {
	for _, fault := range []string{"missing", "corrupt", "stalled"} {
		synctest.Test(t, func(t *testing.T) {
			got, err := shuffle(t, 4, func(s script) {
				s.events <- []engine.MapEvent{{Map: 2, File: "c"}, {Map: 1, File: fault}, {Map: 3, Empty: true}, {Map: 0, File: "a", Node: "other"}}
				for range 2 {
					if file := <-s.failed; file != fault {
						t.Errorf("%s: %s was blamed", fault, file)
					}
				}
				s.events <- []engine.MapEvent{{Map: 1, Obsolete: true}}
				s.events <- []engine.MapEvent{{Map: 1, Attempt: 1, File: "b", Checksum: 7}}
			})
			if err != nil || strings.Join(got, "") != "abc" {
				t.Errorf("%s: got %q, %v", fault, got, err)
			}
		})
	}
}

func TestAReplacementDoesNotWaitForAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got, err := shuffle(t, 2, func(s script) {
			s.events <- []engine.MapEvent{{Map: 0, File: "stalled"}, {Map: 1, File: "b"}}
			synctest.Wait()
			s.events <- []engine.MapEvent{{Map: 0, Attempt: 1, File: "a", Node: "other"}}
		})
		if err != nil || !slices.Equal(got, []string{"a", "b"}) || time.Since(start) > 0 {
			t.Errorf("got %q, %v after %s", got, err, time.Since(start))
		}
	})
}

func TestARerunMattersOnlyIfItsOutputDiffers(t *testing.T) {
	for checksum, want := range []error{nil, engine.ErrStaleInput} {
		synctest.Test(t, func(t *testing.T) {
			_, err := shuffle(t, 2, func(s script) {
				s.events <- []engine.MapEvent{{Map: 0, File: "a"}}
				synctest.Wait()
				s.events <- []engine.MapEvent{{Map: 0, Attempt: 1, File: "missing", Checksum: uint32(checksum)}, {Map: 1, File: "b"}}
			})
			if !errors.Is(err, want) {
				t.Errorf("checksum %d: got %v, want %v", checksum, err, want)
			}
		})
	}
}
