package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/scripts/internal/dataset"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// engine is Bobbin or a peer.
type engine interface {
	name() string
	// start installs and starts what the engine needs. Stop must work whether or not it succeeded.
	start(ctx context.Context) error
	// run is what is timed. It makes the directory out.
	run(ctx context.Context, w workload, in, out string) error
	stop() error
}

// yarnTasks stands in for the 1,000 splits on YARN, which would take a quarter of an hour.
const yarnTasks = 40

type cell struct{ workload, engine string }

// compare runs one engine at a time, so that none competes with another's idle JVM, and prints the table.
func (b *bench) compare(ctx context.Context, chosen []workload) error {
	medians, answers := map[cell]time.Duration{}, map[string]dataset.Answer{}
	for _, e := range append([]engine{b.bobbin}, b.peers...) {
		own := slices.DeleteFunc(slices.Clone(chosen), func(w workload) bool { return e != b.bobbin && !slices.Contains(w.peers, e.name()) })
		if len(own) == 0 {
			continue
		}
		var err error
		if e != b.bobbin {
			err = e.start(ctx)
		}
		for _, w := range own {
			if err == nil {
				medians[cell{w.name, e.name()}], err = b.measure(ctx, e, w, answers)
			}
		}
		if e != b.bobbin {
			err = errors.Join(err, e.stop())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", e.name(), err)
		}
	}
	b.printTable(chosen, medians)
	return nil
}

// measure returns the median time of a workload, having checked its answer against any earlier engine's.
func (b *bench) measure(ctx context.Context, e engine, w workload, answers map[string]dataset.Answer) (time.Duration, error) {
	runs, warmUps := b.runs, 1
	switch slow := e.name() == hadoopName || e.name() == yarnName; {
	case slow:
		runs, warmUps = (runs+2)/3, 0 // Each run is a fresh JVM.
	case !w.large() && w.tasks == 0:
		runs, warmUps = 5*runs, 5
	}
	if w.tasks > 0 && e.name() == yarnName {
		w.input.Files = yarnTasks
	}
	in, err := b.generate(w.input)
	if err != nil {
		return 0, err
	}
	out := filepath.Join(b.scratch, "out")
	var times []time.Duration
	for i := range warmUps + runs {
		if err := os.RemoveAll(out); err != nil {
			return 0, err
		}
		took, err := rig.Time(func() error { return e.run(ctx, w, in, out) })
		if err != nil {
			return 0, fmt.Errorf("%s: %w", w.name, err)
		}
		if i >= warmUps {
			times = append(times, took)
		}
	}
	fmt.Fprintf(os.Stderr, "%-7s %-10s %v\n", e.name(), w.name, times)

	got, err := dataset.ReadAnswer(out, w.job == "sort")
	if err != nil {
		return 0, err
	}
	question := w.job + " " + in
	if want, known := answers[question]; known && got != want || got.Lines == 0 {
		return 0, fmt.Errorf("%s: its %d lines differ from Bobbin's %d", w.name, got.Lines, want.Lines)
	}
	answers[question] = got
	if w.tasks > 0 && e == b.bobbin {
		err = b.bobbin.checkMaps(ctx, w.tasks)
	}
	return rig.Median(times), errors.Join(err, os.RemoveAll(out))
}

func (b *bench) printTable(chosen []workload, medians map[cell]time.Duration) {
	if len(chosen) == 0 {
		return
	}
	header := []string{"Work", "Bobbin"}
	for _, peer := range b.peers {
		header = append(header, peer.name())
	}
	fmt.Printf("| %s |\n%s|\n", strings.Join(header, " | "), strings.Repeat("|---", len(header)))
	for _, w := range chosen {
		ours := medians[cell{w.name, b.bobbin.name()}].Seconds()
		row := []string{w.title, rig.Seconds(medians[cell{w.name, b.bobbin.name()}])}
		if w.tasks > 0 {
			row[1] = fmt.Sprintf("%.0f tasks/s", float64(w.tasks)/ours)
		}
		for _, peer := range b.peers {
			switch theirs := medians[cell{w.name, peer.name()}].Seconds(); {
			case theirs == 0:
				row = append(row, "")
			case w.tasks > 0:
				row = append(row, fmt.Sprintf("%.2f tasks/s (%.0fx)", yarnTasks/theirs, float64(w.tasks)/ours/(yarnTasks/theirs)))
			default:
				row = append(row, fmt.Sprintf("%s (%.1fx)", rig.Seconds(medians[cell{w.name, peer.name()}]), theirs/ours))
			}
		}
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}
