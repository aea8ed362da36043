package mrtest

import (
	"context"
	"errors"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/master"
	"github.com/bobbin/bobbin/mrapp/internal/submit"
)

var errCrash = errors.New("the master crashed")

// crashing ends its master just before or just after the managers have recorded a step of the commit.
type crashing struct {
	*application
	at      string
	managed *master.Attempt // what the managers would tell a successor
}

func (c crashing) step(name string, record func()) error {
	if c.at == "before "+name {
		return errCrash
	}
	if record(); c.at == "after "+name {
		return errCrash
	}
	return nil
}

func (c crashing) BeginCommit(context.Context) error {
	return c.step("the point of no return", func() { c.managed.Committing = true })
}

func (c crashing) SaveCheckpoint(_ context.Context, checkpoint []byte) error {
	return c.step("the checkpoint", func() { c.managed.Checkpoint = checkpoint })
}

func TestSuccessorFinishesTheCommitFromAnyPoint(t *testing.T) {
	for at, visible := range map[string]bool{
		"before the point of no return": false, "after the point of no return": false,
		"before the checkpoint": true, "after the checkpoint": true,
	} {
		t.Run(at, func(t *testing.T) {
			var tasks atomic.Int32
			mapper := func(task *mrapp.Task, lines iter.Seq[string], emit func(string, mrapp.None)) error {
				tasks.Add(1)
				return mrapp.Keys(task, lines, emit)
			}
			job := mrapp.NewJob("lines", mrapp.Lines, mapper, mrapp.Shuffle[string, mrapp.None]{Key: mrapp.String}, mrapp.Identity, mrapp.Text)
			ctx, parent := t.Context(), t.TempDir()
			result := &Result{Output: filepath.Join(parent, "out"), t: t}
			run, err := submit.New(job.Engine(), mrapp.Options{
				Inputs: []string{Input(t, "b\na\n")}, Output: result.Output, Config: conf.Config{"mapreduce.job.reduces": "2"},
			})
			if err != nil {
				t.Fatal(err)
			}
			c := &cluster{dir: t.TempDir(), log: t.Output()}
			runMaster := func(a *application, attempt master.Attempt, at string, managed *master.Attempt) error {
				attempt.Cluster, attempt.Committing, attempt.Checkpoint = crashing{a, at, managed}, managed.Committing, managed.Checkpoint
				return master.Run(ctx, &run.Job, attempt)
			}
			app, err := c.start(ctx, run, func(_ context.Context, a *application, attempt master.Attempt) error {
				var managed master.Attempt
				if err := runMaster(a, attempt, at, &managed); !errors.Is(err, errCrash) {
					t.Errorf("the first master ended with %v", err)
				}
				if _, err := os.Stat(result.Output); (err == nil) != visible {
					t.Errorf("after the crash, the output: %v", err)
				}
				a.Publish(nil)
				attempt.Number = 2
				if err := runMaster(a, attempt, "before the checkpoint", &managed); at != "after the checkpoint" {
					attempt.Number = 1
					if stale := runMaster(a, attempt, "", &master.Attempt{}); !errors.Is(err, errCrash) || !errors.Is(stale, appmaster.ErrFenced) {
						t.Errorf("the second master ended with %v, and the first, woken, with %v", err, stale)
					}
				}
				attempt.Number = 3
				return runMaster(a, attempt, "", &managed)
			})
			if err != nil {
				t.Fatal(err)
			}
			<-app.done
			want := map[string]string{"part-r-00000": "a\n", "part-r-00001": "b\n"}
			if got := result.Files(); app.end.GetDiagnostics() != "" || !maps.Equal(got, want) || tasks.Load() != 1 {
				t.Errorf("ended as %v with %q after %d maps", app.end, got, tasks.Load())
			}
			left, _ := filepath.Glob(filepath.Join(parent, "*"))
			if records := mrapp.CountersOf(app.report).Task("MAP_INPUT_RECORDS"); records != 2 || !slices.Equal(left, []string{result.Output}) {
				t.Errorf("counted %d records, and left %q", records, left)
			}
		})
	}
}
