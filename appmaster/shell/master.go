package shell

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/bobbin/bobbin/appmaster"
)

// A report and a checkpoint cost time in proportion to the count, so they are made this often at most.
const recordEvery = 100 * time.Millisecond

// RunMaster runs the master and exits, if the process was started as one. Otherwise it returns.
func RunMaster() {
	if len(os.Args) < 2 || os.Args[1] != Role {
		return
	}
	if err := appmaster.Run(context.Background(), work); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func work(ctx context.Context, m *appmaster.Master) error {
	r, err := resume(m)
	if err != nil {
		return err
	}
	defer func() { m.Publish(r.report(time.Now())) }()
	var (
		due    <-chan time.Time
		saved  = make(chan error, 1)
		saving bool // A checkpoint waits for a quorum; the commands must not.
	)
	for !r.finished() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-m.Ready():
			for event := m.Take(); event != nil; event = m.Take() {
				if err := r.handle(event, time.Now()); err != nil {
					return err
				}
				if due == nil {
					due = time.After(recordEvery)
				}
			}
		case err := <-saved:
			if saving = false; err != nil {
				return err
			}
		case <-due:
			m.Publish(r.report(time.Time{}))
			if saving {
				due = time.After(recordEvery)
				continue
			}
			checkpoint, err := json.Marshal(r.progress)
			if err != nil {
				return err
			}
			due, saving = nil, true
			go func() { saved <- m.SaveCheckpoint(ctx, checkpoint) }()
		}
	}
	return nil
}

func resume(m *appmaster.Master) (*run, error) {
	data, err := os.ReadFile(PlanFile)
	if err != nil {
		return nil, err
	}
	plan, err := decodePlan(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", PlanFile, err)
	}
	var earlier progress
	if len(m.Checkpoint) > 0 {
		if err := json.Unmarshal(m.Checkpoint, &earlier); err != nil {
			return nil, fmt.Errorf("read the checkpoint: %w", err)
		}
	}
	secrets := map[string]string{}
	for _, name := range plan.Secrets {
		secrets[name] = os.Getenv(name)
	}
	return newRun(plan, m, secrets, earlier), nil
}
