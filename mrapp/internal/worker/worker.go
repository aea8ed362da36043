// Package worker is one task attempt as a container sees it: it calls the
// master, runs the task, prepares its files for the commit, and reports.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
	"github.com/bobbin/bobbin/mrapp/internal/link"
	"github.com/bobbin/bobbin/mrapp/internal/task"
)

// ErrReported is the error of an attempt that has told its master why it failed.
var ErrReported = errors.New("the task failed")

// Container is where an attempt runs.
type Container struct {
	Dir    string
	Env    []string
	Stderr io.Writer
	// OwnsProcess is set unless the attempt is a goroutine of a test. The process then
	// exits as soon as the master is gone, whatever the user's code is doing.
	OwnsProcess bool
}

type worker struct {
	Container
	link.Assignment
	*reporter
	*fetcher
}

// Run runs the attempt that the container's environment invites. Find returns nil for an unknown job.
func Run(ctx context.Context, c Container, find func(name string) *engine.Job) error {
	started := time.Now()
	master, assignment, err := link.Dial(ctx, jobfile.Getenv(c.Env, link.EnvInvitation))
	if err != nil {
		return err
	}
	w := &worker{c, assignment, &reporter{master: master, started: started}, newFetcher(master, assignment.ShuffleToken, c.Env)}
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, func() { _ = master.Close() }) // It ends the listening.
	var background sync.WaitGroup
	defer background.Wait()
	defer w.closeConnections()
	defer cancel(nil)

	working, done := context.WithCancel(ctx)
	defer done()
	background.Go(func() { w.beat(working, w.Heartbeat) })
	background.Go(func() {
		gone := fmt.Errorf("the master is gone: %w", w.listen())
		if working.Err() == nil && w.OwnsProcess {
			fmt.Fprintln(w.Stderr, gone)
			os.Exit(1)
		}
		cancel(gone)
	})

	var last link.Update
	last.Result, err = w.work(ctx, find)
	done()
	if err != nil {
		last.Failure, err = w.describe(err), ErrReported
	}
	if sendErr := master.Send(last); sendErr != nil {
		return fmt.Errorf("the master is gone: %w", sendErr)
	}
	<-ctx.Done() // The master closes the link once it has the update, which the exit must not overtake.
	return err
}

func (w *worker) work(ctx context.Context, find func(string) *engine.Job) (*jobstate.Result, error) {
	job := find(w.Program)
	if job == nil {
		return nil, engine.BadInput(fmt.Errorf("the executable has no job %q: pass every job to mrapp.Main, or list it in its Driver", w.Program))
	}
	a, err := w.assign()
	if err != nil {
		return nil, err
	}
	store := storage.New(storage.Env{Vars: w.Env})
	defer store.Close()
	files := &output{reporter: w.reporter, begin: func() (*storage.Attempt, error) {
		return store.NewAttempt(ctx, w.Output.StagedAs(w.Application), int(w.Attempt.Master), strings.ReplaceAll(a.AttemptID, ".", "_"))
	}}
	if a.MapOutput == "" { // It will write, so it should fail before its work if it cannot.
		if _, err := files.open(); err != nil {
			return nil, err
		}
	}
	a.Output, a.OutputDir = files, files.dir

	done, err := task.Run(ctx, job, a, w)
	var manifest storage.Manifest
	if err == nil {
		w.enter("commit")
		err = w.whileBusy(func() (err error) { manifest, err = files.prepare(ctx); return err })
	}
	if err != nil || manifest == nil || manifest.Empty() {
		manifest = nil
		files.abort(ctx)
	}
	if err != nil {
		return nil, err
	}
	return w.result(done, a.MapOutput, manifest), nil
}

func (w *worker) assign() (engine.Assignment, error) {
	secrets, err := jobfile.ParseSecrets(jobfile.Getenv(w.Env, jobfile.EnvSecrets))
	id := w.Attempt
	a := engine.Assignment{
		JobID: w.Application, AttemptID: id.String(), Kind: engine.Reduce, Index: id.Task.Index, Attempt: id.Serial(),
		Maps: w.Maps, Reducers: w.Reducers, Split: w.Split, Config: w.Config.Clone(),
		Dir: w.Dir, Stderr: w.Stderr, MemoryBytes: w.MemoryBytes, OwnsProcess: w.OwnsProcess, ReportEvery: w.Heartbeat / 2,
		OnPhase: func(phase engine.Phase) { w.enter(string(phase)) },
	}
	if id.Task.Kind == jobstate.Map {
		a.Kind = engine.Map
		if w.Reducers > 0 {
			a.MapOutput = filepath.Join(jobfile.Getenv(w.Env, api.EnvServedDir), a.AttemptID)
		}
	}
	maps.Copy(a.Config, secrets.Config)
	a.Env = slices.DeleteFunc(slices.Concat(w.Env, secrets.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == link.EnvInvitation || name == jobfile.EnvSecrets
	})
	if w.OwnsProcess {
		err = errors.Join(err, os.Unsetenv(link.EnvInvitation), os.Unsetenv(jobfile.EnvSecrets))
		for _, variable := range secrets.Env {
			name, value, _ := strings.Cut(variable, "=")
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return a, err
}

func (w *worker) result(done *engine.Result, mapOutput string, manifest storage.Manifest) *jobstate.Result {
	standard := done.Counters[engine.TaskGroup]
	r := &jobstate.Result{
		Steps: w.snapshot().Steps, Checksum: uint64(done.Checksum), Manifest: manifest,
		Bytes: standard[engine.ReduceShuffleBytes], Records: standard[engine.ReduceInputRecords],
	}
	if mapOutput != "" {
		r.File = filepath.Base(mapOutput)
	}
	if slices.Contains(done.PartitionBytes, 0) {
		r.Empty = make([]byte, (len(done.PartitionBytes)+7)/8)
		for partition, size := range done.PartitionBytes {
			if size == 0 {
				r.Empty[partition/8] |= 1 << (partition % 8)
			}
		}
	}
	for group, counters := range done.Counters {
		for name, value := range counters {
			r.Counters = append(r.Counters, jobstate.Counter{Group: group, Name: name, Value: value})
		}
	}
	for _, key := range done.HotKeys {
		r.HotKeys = append(r.HotKeys, jobstate.HotKey(key))
	}
	return r
}

// describe also logs the failure, briefly, so that the tail of stderr stays mostly the task's own.
func (w *worker) describe(err error) *jobstate.Failure {
	described := &jobstate.Failure{
		Message:   jobfile.ExplainNotShared(err, w.Env).Error(),
		Permanent: errors.Is(err, engine.ErrBadInput) || errors.Is(err, storage.ErrChanged) || errors.Is(err, storage.ErrExists),
	}
	if failure, ok := errors.AsType[*engine.Failure](err); ok {
		described.Input = failure.Input
		if failure.Stack != "" {
			fmt.Fprintf(w.Stderr, "%v\n%s", failure.Err, failure.Stack)
		}
	}
	described.Message = api.Head(described.Message, api.MaxDiagnosticsBytes)
	described.Logged = "the task failed: " + api.Head(described.Message, 400) + "\n"
	fmt.Fprint(w.Stderr, described.Logged)
	return described
}
