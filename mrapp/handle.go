package mrapp

import (
	"context"
	"sync"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/submit"
)

// Counters holds a job's counters by group and then by name. They count only the attempts that committed.
type Counters map[string]map[string]int64

// Task returns one of Hadoop's task counters, such as MAP_INPUT_RECORDS.
func (c Counters) Task(name string) int64 { return c[engine.TaskGroup][name] }

// Handle is a job that has been submitted. It is safe for concurrent use.
type Handle struct {
	session *Session
	run     *submit.Run
	remote  submit.Remote

	mu     sync.Mutex
	app    *pb.Application // once it has ended
	report *pb.Report
}

// ID returns the id of the job's application.
func (h *Handle) ID() string { return h.remote.ID() }

// Wait shows the job's progress, and its counters once it has succeeded. Otherwise the
// error says what failed, where and on which input. If ctx ends first, the job is killed.
func (h *Handle) Wait(ctx context.Context) error {
	out := h.session.options.Stderr
	app, report, err := h.follow(ctx, console.Watch{Out: out, Kill: true})
	if err == nil {
		console.Summary(out, app, report)
	}
	return err
}

// Watch is like Wait, but shows nothing. It calls onChange, unless that is nil, with each state before the last.
func (h *Handle) Watch(ctx context.Context, onChange func(*pb.Application)) error {
	_, _, err := h.follow(ctx, console.Watch{Kill: true, OnChange: onChange})
	return err
}

func (h *Handle) follow(ctx context.Context, watch console.Watch) (*pb.Application, *pb.Report, error) {
	app, report, err := h.remote.Follow(ctx, watch)
	if app != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.app, h.report = app, report
	}
	return app, report, err
}

// Kill ends the job without output, and does not wait for that. It fails if the job is already being committed.
func (h *Handle) Kill(ctx context.Context) error { return h.remote.Kill(ctx, "its driver killed it") }

// Report returns the job's final report, or nil until Wait or Watch has seen it end.
func (h *Handle) Report() *pb.Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.report
}

// Counters returns the counters of Report.
func (h *Handle) Counters() Counters { return CountersOf(h.Report()) }

// CountersOf returns the counters of any application's report.
func CountersOf(report *pb.Report) Counters {
	counters := engine.Counters{}
	for _, counter := range report.GetCounters() {
		counters.Add(counter.GetGroup(), counter.GetName(), counter.GetValue())
	}
	return Counters(counters)
}

func (h *Handle) ended() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.app != nil
}

func (h *Handle) failed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.app != nil && h.app.GetState() != pb.ApplicationState_APPLICATION_STATE_SUCCEEDED
}
