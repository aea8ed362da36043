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

func (b *bench) python(ctx context.Context) error {
	// A cluster's first job also ships the program.
	if _, err := b.bobbin.Run(ctx, "shell", "--count", "2", "true"); err != nil {
		return err
	}
	return errors.Join(b.pythonShare(ctx, "plain"), b.pythonShare(ctx, "tuned"))
}

// pythonShare runs a Python word count, and prints how much of the whole machine's CPU time went to Python.
func (b *bench) pythonShare(ctx context.Context, style string) error {
	in, err := b.generate(dataset.Input{Kind: dataset.Text, Files: 2, FileBytes: 50_000_000})
	if err != nil {
		return err
	}
	python, err := rig.Output(exec.CommandContext(ctx, "python3", "-c", "import sys; print(sys.executable)"))
	if err != nil {
		return err
	}
	before, err := busySeconds()
	if err != nil {
		return err
	}
	_, err = b.bobbin.Run(ctx, "streaming", "-files", filepath.Join(peersDir, "wordcount.py"), "-input", in,
		"-output", filepath.Join(b.scratch, style), "-mapper", python+" wordcount.py map "+style, "-reducer", python+" wordcount.py reduce "+style)
	if err != nil {
		return err
	}
	after, err := busySeconds()
	if err != nil {
		return err
	}
	inPython, err := b.bobbin.counter(ctx, "CPU_MS")
	if err == nil {
		fmt.Printf("\nA %s Python word count of 100 MB spends %.0f%% of %.1f CPU-seconds in Python.\n",
			style, float64(inPython)/10/(after-before), after-before)
	}
	return err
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
