package main

import (
	"cmp"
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
	case !w.large() && !w.taskPerFile:
		runs, warmUps = 5*runs, 5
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

	if want, known := answers[w.name]; known {
		err = want.Check(out, w.job == "sort")
	} else {
		answers[w.name], err = firstAnswer(w, in, out)
	}
	if err == nil && w.taskPerFile && e == b.bobbin {
		err = b.bobbin.checkMaps(ctx, w.input.Files)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", w.name, err)
	}
	return rig.Median(times), os.RemoveAll(out)
}

// firstAnswer returns Bobbin's answer, for the peers to match. A small word count, which may have no peer, is checked here.
func firstAnswer(w workload, in, out string) (dataset.Answer, error) {
	if w.large() {
		return dataset.ReadAnswer(out, w.job == "sort")
	}
	want, err := dataset.CountWords(in)
	return want, cmp.Or(err, want.Check(out, false))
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
		ours := medians[cell{w.name, b.bobbin.name()}]
		row := []string{w.title, w.format(ours)}
		for _, peer := range b.peers {
			text := ""
			if theirs, ran := medians[cell{w.name, peer.name()}]; ran {
				text = fmt.Sprintf("%s (%.1fx)", w.format(theirs), theirs.Seconds()/ours.Seconds())
			}
			row = append(row, text)
		}
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}
