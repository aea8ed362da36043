//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// jobNames are those of slowjobs. Each has a client that runs it again and again.
var jobNames = []string{"index", "total", "scatter"}

// jobFlags make every task spill, and let a job outlast more kills than a real one should.
var jobFlags = strings.Fields(`--detach --split-size 64KiB -D bobbin.task.sort.size=64KiB
	-D mapreduce.am.max-attempts=20 -D mapreduce.map.maxattempts=50 -D mapreduce.reduce.maxattempts=50`)

// A result is what must not change from run to run.
type result struct {
	files    [sha256.Size]byte
	counters string // the job's own
}

type workload struct {
	*cluster
	calls         *history
	input, output string
	want          map[string]result // by job, from a run without faults

	mu              sync.Mutex
	succeeded       map[string]string // the job of each output
	killed, retried int
	masters, redone int
}

func newWorkload(c *cluster, calls *history) (*workload, error) {
	w := &workload{
		cluster: c, calls: calls, input: filepath.Join(c.dir, "input"), output: filepath.Join(c.dir, "output"),
		want: map[string]result{}, succeeded: map[string]string{},
	}
	var text []byte
	for rng := rand.New(rand.NewPCG(*seed, 1)); len(text) < 6*64<<10; {
		text = fmt.Appendf(text, "w%d w%d w%d w%d w%d\n", rng.IntN(9), rng.IntN(99), rng.IntN(999), rng.IntN(6000), rng.IntN(6000))
	}
	if err := errors.Join(os.WriteFile(w.input, text, 0o644), os.Mkdir(w.output, 0o755)); err != nil {
		return nil, err
	}
	defer time.AfterFunc(patience, c.giveUp).Stop()
	var first sync.WaitGroup
	for _, job := range jobNames {
		first.Go(func() { w.runJob(job, 0, 0) })
	}
	first.Wait()
	return w, c.verdict()
}

func (w *workload) start(busy context.Context, clients *sync.WaitGroup) {
	for i, job := range jobNames {
		clients.Go(func() {
			rng := rand.New(rand.NewPCG(*seed, uint64(100+i)))
			for n := 1; busy.Err() == nil; n++ {
				var killAfter time.Duration
				if rng.IntN(5) == 0 {
					killAfter = time.Duration(1 + rng.Int64N(int64(4*time.Second)))
				}
				w.runJob(job, n, killAfter)
			}
		})
	}
}

// submit does as cron would: it repeats the command, with one run id, while the outcome is unknown.
func (w *workload) submit(job, name string) (id string, err error) {
	const outcomeUnknown = 3
	args := append([]string{job, "--cluster", w.dir, "--run-id", name, "--input", w.input, "--output", filepath.Join(w.output, name)}, jobFlags...)
	if job != "scatter" {
		args = append(args, "--reduces", "3")
	}
	for began := time.Now(); ; {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(w.ctx, filepath.Join(w.dir, "slowjobs"), args...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err == nil {
			id = strings.TrimSpace(string(out))
			w.calls.submitted(id, began)
			return id, nil
		}
		if cmd.ProcessState.ExitCode() != outcomeUnknown {
			return "", fmt.Errorf("%w: %s", err, &stderr)
		}
		w.mu.Lock()
		w.retried++
		w.mu.Unlock()
	}
}

func (w *workload) runJob(job string, n int, killAfter time.Duration) {
	name := fmt.Sprint(job, "-", n)
	id, err := w.submit(job, name)
	if err != nil {
		w.failf("submit %s: %v", name, err)
		time.Sleep(time.Second)
		return
	}
	if killAfter > 0 {
		time.Sleep(killAfter)
		w.calls.kill(id)
	}
	app, report, err := w.client.Wait(w.ctx, id, nil)
	if err != nil {
		w.failf("%s (%s) did not end: %v\n%s", name, id, err, w.describe(id))
		return
	}
	log.Printf("    %s (%s) %s after %d ms and %d masters", name, id, api.Word(app.GetState()), app.GetFinishedMs()-app.GetSubmittedMs(), len(app.GetAttempts()))
	runs, err := w.client.ListApplications(w.ctx, &pb.ListApplicationsRequest{RunId: name})
	if err != nil || len(runs.GetApplications()) != 1 {
		w.failf("%s ran as %d applications (%v)", name, len(runs.GetApplications()), err)
	}
	w.judge(job, name, app, report, killAfter > 0)
}

func (w *workload) describe(id string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	response, err := w.client.GetApplication(ctx, &pb.GetApplicationRequest{Id: id, Report: pb.ReportDetail_REPORT_DETAIL_FULL})
	if err == nil {
		err = os.WriteFile(filepath.Join(w.dir, id+".txt"), []byte(prototext.Format(response)), 0o644)
	}
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("it is %s: %q; see %s.txt", api.Word(response.GetApplication().GetState()), response.GetApplication().GetDiagnostics(), id)
}

func (w *workload) judge(job, name string, app *pb.Application, report *pb.Report, mayBeKilled bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	files, err := hashFiles(filepath.Join(w.output, name))
	switch state := app.GetState(); {
	case state == pb.ApplicationState_APPLICATION_STATE_KILLED && mayBeKilled:
		if w.killed++; !errors.Is(err, fs.ErrNotExist) {
			w.failf("%s was killed, but its output exists", name)
		}
		return
	case state != pb.ApplicationState_APPLICATION_STATE_SUCCEEDED:
		w.failf("%s did not succeed: %s", name, w.describe(app.GetId()))
		return
	}
	got := result{files: files}
	for _, c := range report.GetCounters() {
		switch {
		case c.GetGroup() == "Faults":
			got.counters += fmt.Sprintf("%s=%d ", c.GetName(), c.GetValue())
		case strings.HasPrefix(c.GetName(), "NUM_FAILED_"), strings.HasPrefix(c.GetName(), "NUM_KILLED_"):
			w.redone += int(c.GetValue())
		}
	}
	if _, known := w.want[job]; !known {
		w.want[job] = got
	}
	if want := w.want[job]; err != nil || got != want || got.counters == "" {
		w.failf("%s differs from the run without faults: files %x, not %x (%v); counters %q, not %q; %s",
			name, got.files[:4], want.files[:4], err, got.counters, want.counters, w.describe(app.GetId()))
	}
	w.succeeded[name], w.masters = job, w.masters+len(app.GetAttempts())-1
}

// hashFiles covers the name of everything in dir, and the bytes of each file.
func hashFiles(dir string) (sum [sha256.Size]byte, err error) {
	hash, root := sha256.New(), os.DirFS(dir)
	err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = fs.ReadFile(root, name)
		}
		fmt.Fprintf(hash, "%q %x\n", name, sha256.Sum256(content))
		return err
	})
	return [sha256.Size]byte(hash.Sum(nil)), err
}

// checkOutputs looks again at the end, since a process that was paused could have written late.
func (w *workload) checkOutputs() {
	for name, job := range w.succeeded {
		if files, err := hashFiles(filepath.Join(w.output, name)); err != nil || files != w.want[job].files {
			w.failf("at the end, the output of %s is not that of the run without faults (%v)", name, err)
		}
	}
	entries, err := os.ReadDir(w.output)
	if err != nil {
		w.failf("%v", err)
	}
	for _, entry := range entries {
		if w.succeeded[entry.Name()] == "" {
			w.failf("%s is left beside the outputs", entry.Name())
		}
	}
}

func (w *workload) summary() string {
	return fmt.Sprintf("%d jobs succeeded under faults, with %d masters and %d task attempts replaced; %d were killed on request; %d submissions were repeated\n",
		len(w.succeeded)-len(jobNames), w.masters, w.redone, w.killed, w.retried)
}
