package mrtest_test

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/jobs"
	"github.com/bobbin/bobbin/mrapp/mrtest"
)

func TestWordCount(t *testing.T) {
	result, err := mrtest.Run(t, jobs.WordCount(), mrapp.Options{
		Inputs: []string{mrtest.Input(t, "b a b\nc\n", "a c b\n")},
		Config: conf.Config{"mapreduce.job.reduces": "5", "mapreduce.input.fileinputformat.split.maxsize": "3"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := slices.Sorted(slices.Values(result.Lines())), []string{"a\t2", "b\t3", "c\t2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := result.Counters.Task("MAP_INPUT_RECORDS"); got != 3 || len(result.Files()) != 5 {
		t.Errorf("read %d lines and wrote %d files, want 3 and 5", got, len(result.Files()))
	}
}

func mapJob(name string, mapper mrapp.Mapper[string, string, mrapp.None]) *mrapp.Job {
	return mrapp.NewMapJob(name, mrapp.Lines, mapper, mrapp.Text)
}

func expectEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q: %v", dir, got, want, err)
	}
}

func TestOnlyTheWinnerLeavesOutputAndCounters(t *testing.T) {
	var attempts atomic.Int32
	job := mapJob("flaky", func(task *mrapp.Task, lines iter.Seq[string], emit func(string, mrapp.None)) error {
		task.Counter("test", "attempts").Add(1)
		if err := mrapp.Keys(task, lines, emit); err != nil || attempts.Add(1) > 2 {
			return err
		}
		return errors.New("not yet")
	})
	result, err := mrtest.Run(t, job, mrapp.Options{Inputs: []string{mrtest.Input(t, "a\n")}})
	if err != nil || !slices.Equal(result.Lines(), []string{"a"}) || result.Counters["test"]["attempts"] != 1 {
		t.Fatalf("got %v, %v", result.Counters, err)
	}
	if failures := result.Report.GetFailures(); len(failures) != 1 || failures[0].GetCount() != 2 {
		t.Errorf("the failures are %v", failures)
	}
}

func TestFailureSaysWhatAndWhereAndLeavesNothing(t *testing.T) {
	job := mapJob("panics", func(_ *mrapp.Task, lines iter.Seq[string], _ func(string, mrapp.None)) error {
		for line := range lines {
			if line == "c" {
				panic("no c")
			}
		}
		return nil
	})
	parent := t.TempDir()
	_, err := mrtest.Run(t, job, mrapp.Options{Inputs: []string{mrtest.Input(t, "a\nb\nc\n")}, Output: filepath.Join(parent, "out")})
	for _, want := range []string{"failed 4 times", "node mrtest", "input-00000", "panic: no c", "mrtest_test.go"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
	expectEntries(t, parent)
}

func TestTasksGetFilesEnvironmentAndSecretSettings(t *testing.T) {
	shipped := mrtest.Input(t, "from a file")
	job := mapJob("ships", func(task *mrapp.Task, _ iter.Seq[string], emit func(string, mrapp.None)) error {
		for _, name := range []string{"renamed", "tree/input-00000"} {
			content, err := os.ReadFile(filepath.Join(task.Dir(), name))
			if err != nil {
				return err
			}
			emit(string(content), mrapp.None{})
		}
		for _, variable := range task.Env() {
			if strings.HasPrefix(variable, "GREETING=") || strings.Contains(variable, "LINK=") || strings.Contains(variable, "SECRETS=") {
				emit(variable, mrapp.None{})
			}
		}
		emit(task.Config()["db.password"], mrapp.None{})
		return nil
	})
	result, err := mrtest.Run(t, job, mrapp.Options{
		Inputs: []string{shipped}, Files: []string{shipped + "/input-00000#renamed", shipped + "#tree"},
		Env: []string{"GREETING=a=b"}, Config: conf.Config{"db.password": "hunter2"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := result.Lines(), []string{"from a file", "from a file", "GREETING=a=b", "hunter2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDriverChainsJobsAndRemovesWhatIsBetween(t *testing.T) {
	count, sort := jobs.WordCount(), jobs.Sort()
	driver := &mrapp.Driver{Run: func(ctx context.Context, s *mrapp.Session, options mrapp.Options) error {
		first := options
		first.Output = s.TempOutput(options, "counts")
		if _, err := s.Run(ctx, count, first); err != nil {
			return err
		}
		options.Inputs = []string{first.Output}
		_, err := s.Run(ctx, sort, options)
		return err
	}}
	parent := t.TempDir()
	result, err := mrtest.Drive(t, driver, mrapp.Options{Inputs: []string{mrtest.Input(t, "b a b\n")}, Output: filepath.Join(parent, "out")})
	if err != nil || !slices.Equal(result.Lines(), []string{"a\t1", "b\t2"}) {
		t.Fatalf("got %v, %v", result, err)
	}
	expectEntries(t, parent, "out")
}

func TestFailedDriverKillsItsJobs(t *testing.T) {
	started := make(chan struct{})
	job := mapJob("waits", func(task *mrapp.Task, _ iter.Seq[string], _ func(string, mrapp.None)) error {
		close(started)
		<-task.Context().Done()
		return nil
	})
	gaveUp, parent := errors.New("the driver gave up"), t.TempDir()
	driver := &mrapp.Driver{Run: func(ctx context.Context, s *mrapp.Session, options mrapp.Options) error {
		if _, err := s.Submit(ctx, job, options); err != nil {
			return err
		}
		<-started
		return gaveUp
	}}
	if _, err := mrtest.Drive(t, driver, mrapp.Options{Inputs: []string{mrtest.Input(t, "a\n")}, Output: filepath.Join(parent, "out")}); !errors.Is(err, gaveUp) {
		t.Errorf("got %v", err)
	}
	expectEntries(t, parent)
}
