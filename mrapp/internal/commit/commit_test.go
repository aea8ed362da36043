package commit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnotherAccountsStagingIsExplained(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	t.Setenv("USER", "etl")
	dir, store := t.TempDir(), storage.New(storage.Env{})
	defer store.Close()
	output := storage.Output{URL: storage.Local(filepath.Join(dir, "out")), Job: "job"}
	must(t, store.Claim(t.Context(), output))
	staging, err := filepath.Glob(filepath.Join(dir, ".*"))
	must(t, err)
	must(t, os.Chmod(staging[0], 0o500))
	defer func() { must(t, os.Chmod(staging[0], 0o700)) }()
	if _, _, err := Open(t.Context(), store, output, 1); !strings.Contains(fmt.Sprint(err), "the job runs as etl") {
		t.Errorf("the error is %v", err)
	}
}

func TestOnlyTheLastWinnersArePublished(t *testing.T) {
	ctx, store := t.Context(), storage.New(storage.Env{})
	defer store.Close()
	output := storage.Output{URL: storage.Local(filepath.Join(t.TempDir(), "out")), Job: "job"}
	must(t, store.Claim(ctx, output))
	win := func(l *Ledger, kind jobstate.Kind, index, number int, file string) jobstate.AttemptID {
		w := jobstate.Winner{Attempt: jobstate.AttemptID{Task: jobstate.TaskID{Kind: kind, Index: index}, Master: l.master, Number: number}}
		if file != "" {
			attempt, err := store.NewAttempt(ctx, output, int(l.master), fmt.Sprintf("%s-%d-%d", w.Attempt.Task, l.master, number))
			must(t, err)
			writer, err := attempt.Create(ctx, file)
			must(t, err)
			_, err = io.WriteString(writer, w.Attempt.String())
			must(t, err)
			w.Result.Manifest, err = attempt.Prepare(ctx)
			must(t, err)
		}
		l.Add(w)
		return w.Attempt
	}

	first, _, err := Open(ctx, store, output, 1)
	must(t, err)
	win(first, jobstate.Map, 0, 0, "")
	win(first, jobstate.Reduce, 0, 0, "kept")
	kept := win(first, jobstate.Reduce, 0, 1, "kept")
	side := win(first, jobstate.Map, 1, 0, "side")
	must(t, first.Seal(ctx, []jobstate.AttemptID{kept, side, win(first, jobstate.Reduce, 1, 0, "redone"), win(first, jobstate.Reduce, 2, 0, "dropped")}))

	second, recovered, err := Open(ctx, store, output, 2)
	must(t, err)
	if len(recovered) != 5 {
		t.Errorf("recovered %v", recovered)
	}
	if err := first.Publish(ctx, true); !errors.Is(err, storage.ErrFenced) {
		t.Errorf("the first master published: %v", err)
	}
	win(second, jobstate.Map, 1, 0, "")
	redone := win(second, jobstate.Reduce, 1, 0, "redone")
	if err := second.Seal(ctx, []jobstate.AttemptID{side}); err == nil {
		t.Error("an attempt that was replaced could still be committed")
	}
	must(t, second.Seal(ctx, []jobstate.AttemptID{kept, redone}))
	must(t, second.Publish(ctx, false))
	must(t, Cleanup(ctx, store, output))

	got := map[string]string{}
	paths, _ := filepath.Glob(filepath.Join(filepath.Dir(output.URL.Path), "*", "*")) // The pattern is well formed.
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		got[filepath.Base(path)] = string(content)
	}
	if want := "map[kept:r-000000.1.1 redone:r-000001.2.0]"; fmt.Sprint(got) != want {
		t.Errorf("published %v, want %s", got, want)
	}
}
