package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/bobbin/bobbin/scripts/internal/rig"
)

const (
	duckdbName = "duckdb"
	peersDir   = "scripts/bench/peers"
)

type duckdb struct{ program string }

func (*duckdb) name() string { return duckdbName }
func (*duckdb) stop() error  { return nil }

func (d *duckdb) start(ctx context.Context) error {
	// The program itself: the package's launcher would add Python's start to every run.
	// This version is faster than 2.0.1 on every workload.
	program, err := fromPyPI(ctx, "duckdb-cli==1.5.6", "duckdb_cli/duckdb")
	if err != nil {
		return err
	}
	d.program = program
	return os.Chmod(program, 0o755)
}

func (d *duckdb) run(ctx context.Context, w workload, in, out string) error {
	query, err := os.Open(filepath.Join(peersDir, w.job+".sql"))
	if err != nil {
		return err
	}
	defer query.Close()
	if err := os.Mkdir(out, 0o755); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, d.program, "-bail")
	command.Dir, command.Stdin, command.Env = out, query, append(os.Environ(), "IN="+in)
	_, err = rig.Output(command)
	return err
}
