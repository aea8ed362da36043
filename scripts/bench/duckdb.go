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
	prefix, err := rig.Output(exec.CommandContext(ctx, "scripts/lib/conda.sh", "duckdb-cli=1.5.1"))
	d.program = filepath.Join(prefix, "bin", "duckdb")
	return err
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
