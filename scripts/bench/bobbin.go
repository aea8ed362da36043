package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// bobbin is a default local cluster, used through the command line.
type bobbin struct{ rig.Cluster }

func (*bobbin) name() string { return "bobbin" }

func (b *bobbin) start(ctx context.Context) (err error) {
	if b.Program, err = rig.Build(ctx, "./cmd/bobbin", filepath.Dir(b.Dir)); err != nil {
		return err
	}
	return b.Up(ctx)
}

func (b *bobbin) stop() error { return b.Down() }

func (b *bobbin) run(ctx context.Context, w workload, in, out string) error {
	args := append([]string{"run", w.job, "--input", in, "--output", out}, w.flags...)
	if w.job == "cat" {
		args = append([]string{"streaming"}, catArguments(in, out)...)
	}
	_, err := b.Run(ctx, args...)
	return err
}

// catArguments are the same for Bobbin and for Hadoop Streaming.
func catArguments(in, out string) []string {
	return []string{"-input", in, "-output", out, "-mapper", "cat", "-reducer", "cat", "-numReduceTasks", fmt.Sprint(runtime.NumCPU())}
}

// counter returns a counter of the latest application, from whichever group has it.
func (b *bobbin) counter(ctx context.Context, name string) (int64, error) {
	text, err := b.Run(ctx, "app", "status", "--json")
	if err != nil {
		return 0, err
	}
	var status struct{ Counters map[string]map[string]int64 }
	if err := json.Unmarshal([]byte(text), &status); err != nil {
		return 0, err
	}
	for _, group := range status.Counters {
		if value, ok := group[name]; ok {
			return value, nil
		}
	}
	return 0, fmt.Errorf("the job has no counter %s", name)
}

// checkMaps makes sure that a rate of tasks is not flattered by packing.
func (b *bobbin) checkMaps(ctx context.Context, want int) error {
	maps, err := b.counter(ctx, "TOTAL_LAUNCHED_MAPS")
	if err == nil && maps < int64(want) {
		return fmt.Errorf("the job had %d maps, not %d", maps, want)
	}
	return err
}
