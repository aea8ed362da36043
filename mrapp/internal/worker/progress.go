package worker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
	"github.com/bobbin/bobbin/mrapp/internal/link"
)

const (
	// maxBusy is how long one call of storage counts as progress. After that it hangs.
	maxBusy        = 10 * time.Minute
	maxStatusBytes = 512
)

// reporter sends heartbeats with the task's latest progress.
type reporter struct {
	master  *link.Master
	started time.Time

	mu        sync.Mutex
	progress  jobstate.Progress
	busy      int // calls of storage under way
	busySince time.Time
}

// Progress implements engine.Link.
func (r *reporter) Progress(p engine.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.Advanced {
		r.progress.Ticks++
	}
	r.progress.Fraction, r.progress.Status = p.Fraction, api.Head(p.Status, maxStatusBytes)
	r.progress.Shuffled = p.Phase == engine.PhaseMerge || p.Phase == engine.PhaseReduce
	r.progress.Bytes = p.Counters[engine.TaskGroup][engine.ReduceShuffleBytes]
}

func (r *reporter) enter(step string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.progress.Steps, func(s jobstate.Step) bool { return s.Name == step }) {
		r.progress.Steps = append(r.progress.Steps, jobstate.Step{Name: step, After: time.Since(r.started)})
	}
}

func (r *reporter) whileBusy(call func() error) error {
	note := func(change int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.busy, r.busySince = r.busy+change, time.Now()
	}
	note(1)
	defer note(-1)
	return call()
}

func (r *reporter) snapshot() jobstate.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.busy > 0 && time.Since(r.busySince) < maxBusy {
		r.progress.Ticks++
	}
	return r.progress
}

func (r *reporter) beat(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			progress := r.snapshot()
			_ = r.master.Send(link.Update{Progress: &progress}) // The listener notices a broken link.
		}
	}
}
