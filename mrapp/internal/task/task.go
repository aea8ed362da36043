// Package task runs one attempt of a map or a reducer.
//
// A map's records go to a sort buffer, which spills while the mapper goes on,
// and end as one file with a sorted run for each reducer. A reducer fetches its
// run from every map, and merges them into the job's reduce function. Both work
// within one budget, which is a share of the container's memory.
package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/fetch"
	"github.com/bobbin/bobbin/mrapp/internal/merge"
)

// Run runs an attempt. It leaves a map's output at a.MapOutput, and the job's in a.Output, for
// the caller to commit. Its error is an *engine.Failure.
func Run(ctx context.Context, job *engine.Job, a engine.Assignment, link engine.Link) (*engine.Result, error) {
	a.MemoryBytes = cmp.Or(a.MemoryBytes, 1<<30)
	t := engine.NewTask(ctx, a)
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer t.Close()
	reporter.Go(func() { report(t, link) })

	var output published
	err := engine.Protect(func() error {
		program, err := job.Bind(t)
		if err != nil {
			return err
		}
		memory := planMemory(t, program)
		switch {
		case a.Kind == engine.Reduce:
			return reduce(t, program, link, memory)
		case a.Reducers == 0:
			return program.Map(nil)
		}
		output, err = runMap(t, program, memory)
		return err
	})
	if err = cmp.Or(err, t.Err()); err != nil {
		if _, ok := errors.AsType[*engine.Failure](err); !ok {
			err = &engine.Failure{Err: err}
		}
		return nil, err
	}
	if a.Kind == engine.Map {
		t.Count(engine.SplitRawBytes, int64(len(a.Split)))
	}
	if a.OwnsProcess {
		countProcess(t)
	}
	result := t.Result()
	result.PartitionBytes, result.Checksum = output.sizes, output.checksum
	return result, nil
}

func report(t *engine.Task, link engine.Link) {
	ticker := time.NewTicker(cmp.Or(t.ReportEvery, time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-t.Context().Done():
			return
		case <-ticker.C:
			progress := t.Poll()
			// Waiting for maps is no fault of a reducer, and a stalled fetch is reported by itself.
			progress.Advanced = progress.Advanced || progress.Phase == engine.PhaseShuffle
			link.Progress(progress)
		}
	}
}

// shuffleShare is the part of a reducer's progress that fetching makes up.
const shuffleShare = 1.0 / 3

func reduce(t *engine.Task, program *engine.Program, link engine.Link, memory int) error {
	merger := merge.New(t, program, memory)
	defer merger.Scratch.Close()
	store, err := fetch.NewStore(merger, t.Maps, memory)
	if err != nil {
		return err
	}
	defer store.Close()

	fetcher := fetch.New(t, link, store)
	t.Enter(engine.PhaseShuffle, func() float64 { return shuffleShare * fetcher.Fraction() })
	if err := fetcher.Run(); err != nil {
		return err
	}
	t.Enter(engine.PhaseMerge, func() float64 { return shuffleShare })
	runs, err := store.Runs()
	if err != nil {
		return fmt.Errorf("merge the maps' outputs: %w", err)
	}
	t.Count(engine.MergedMapOutputs, int64(t.Maps))
	records := merger.Open(runs)
	t.Enter(engine.PhaseReduce, func() float64 { return shuffleShare + (1-shuffleShare)*records.Fraction() })
	return program.Reduce(records)
}
