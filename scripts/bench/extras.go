package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/prometheus/procfs"
	"github.com/bobbin/bobbin/scripts/internal/dataset"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// python prints how much of the whole machine's CPU time goes to Python during a Python word count.
func (b *bench) python(ctx context.Context) error {
	in, err := b.generate(dataset.Input{Kind: dataset.Text, Files: 2, FileBytes: 50_000_000})
	if err != nil {
		return err
	}
	python, err := rig.Output(exec.CommandContext(ctx, "python3", "-c", "import sys; print(sys.executable)"))
	if err != nil {
		return err
	}
	want, err := dataset.CountWords(in)
	if err != nil {
		return err
	}
	for _, style := range []string{"plain", "tuned"} {
		var shares, totals []float64
		for run := range 1 + b.runs {
			inPython, total, err := b.pythonSeconds(ctx, python, style, in, want)
			if err != nil {
				return err
			}
			if run > 0 { // The first is a warm-up, as for every other workload.
				shares, totals = append(shares, 100*inPython/total), append(totals, total)
			}
		}
		fmt.Fprintf(os.Stderr, "python  %-10s %.1f\n", style, shares)
		fmt.Printf("\nA %s Python word count of 100 MB spends %.1f%% of %.1f CPU-seconds in Python.\n",
			style, rig.Median(shares), rig.Median(totals))
	}
	return nil
}

// pythonSeconds runs the word count once, and returns the CPU time of its scripts and of the whole machine.
func (b *bench) pythonSeconds(ctx context.Context, python, style, in string, want dataset.Answer) (inPython, total float64, err error) {
	out := filepath.Join(b.scratch, "out")
	before, err := busySeconds()
	if err != nil {
		return 0, 0, err
	}
	_, err = b.bobbin.Run(ctx, "streaming", "-files", filepath.Join(peersDir, "wordcount.py"), "-input", in, "-output", out,
		"-mapper", python+" wordcount.py map "+style, "-reducer", python+" wordcount.py reduce "+style)
	if err != nil {
		return 0, 0, err
	}
	after, err := busySeconds()
	if err != nil {
		return 0, 0, err
	}
	milliseconds, err := b.bobbin.counter(ctx, "CPU_MS")
	return float64(milliseconds) / 1000, after - before, errors.Join(err, want.Check(out, false), os.RemoveAll(out))
}

func busySeconds() (float64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	cpu := stat.CPUTotal
	return cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ, err
}

// script runs another benchmark, which has a cluster of its own.
func script(program string, args ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		fmt.Println()
		command := exec.CommandContext(ctx, program, args...)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		command.Cancel = func() error { return nil } // Ctrl-C reaches it too, and it has a cluster to stop.
		return command.Run()
	}
}
