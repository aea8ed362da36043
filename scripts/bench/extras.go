package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/prometheus/procfs"
)

// pythonShare runs a Python word count, and prints how much of the whole machine's CPU time went to Python.
func (b *bench) pythonShare(ctx context.Context) error {
	in, err := b.generate(input{"text", 2, 50_000_000})
	if err != nil {
		return err
	}
	python, err := output(exec.CommandContext(ctx, "python3", "-c", "import sys; print(sys.executable)"))
	if err != nil {
		return err
	}
	before, err := busySeconds()
	if err != nil {
		return err
	}
	_, err = b.bobbin.command(ctx, "streaming", "-files", filepath.Join(peersDir, "wordcount.py"), "-input", in,
		"-output", filepath.Join(b.scratch, "python"), "-mapper", python+" wordcount.py map", "-reducer", python+" wordcount.py reduce")
	if err != nil {
		return err
	}
	after, err := busySeconds()
	if err != nil {
		return err
	}
	inPython, err := b.bobbin.counter(ctx, "CPU_MS")
	if err == nil {
		fmt.Printf("\nA Python word count of 100 MB spends %.0f%% of %.1f CPU-seconds in Python.\n", float64(inPython)/10/(after-before), after-before)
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

// scheduler runs the benchmark of grants, which has a cluster of its own.
func (*bench) scheduler(ctx context.Context) error {
	fmt.Println()
	command := exec.CommandContext(ctx, "go", "run", "./scripts/schedbench")
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}
