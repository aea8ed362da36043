// Command bench times Bobbin and its peers on the same inputs, checks that their
// answers agree, and prints medians and ratios. Run it from the repository's top:
//
//	go run ./scripts/bench [--only wordcount,tiny] [--peers duckdb,spark] [--runs 3]
//
// It installs the peers, for which it needs a JDK, Maven, and micromamba or conda.
// With --peers "" it needs only Go.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/console"
)

// bench is one run of the command.
type bench struct {
	cache   string // inputs, kept between runs
	scratch string
	runs    int
	scale   float64
	bobbin  *bobbin
	peers   []engine
}

func main() {
	ctx, stop := console.Interruptible(context.Background())
	status := console.Finish(os.Stderr, "bench", run(ctx))
	stop()
	os.Exit(status)
}

func run(ctx context.Context) (err error) {
	b := new(bench)
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	extras := []extra{{"python", b.python}, {"scheduler", b.scheduler}}
	for _, e := range extras {
		names = append(names, e.name)
	}
	peerNames := []string{duckdbName, sparkName, hadoopName, yarnName}
	only := pflag.StringSlice("only", names, "the workloads to run")
	peers := pflag.StringSlice("peers", peerNames, "the peers to run")
	pflag.IntVar(&b.runs, "runs", 3, "runs of each large workload; small ones get five times as many, and Hadoop and YARN a third")
	pflag.Float64Var(&b.scale, "scale", 1, "shrink or grow the large inputs")
	pflag.Parse()
	if err := errors.Join(known("--only", *only, names), known("--peers", *peers, peerNames)); err != nil {
		return err
	}

	if b.cache, err = os.UserCacheDir(); err != nil {
		return err
	}
	b.cache = filepath.Join(b.cache, "bobbin", "bench")
	if err := os.MkdirAll(b.cache, 0o755); err != nil {
		return err
	}
	// Beside the inputs, so that outputs go to a disk even where /tmp is in memory.
	if b.scratch, err = os.MkdirTemp(b.cache, "run-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	b.bobbin = &bobbin{scratch: b.scratch}
	defer func() { err = errors.Join(err, b.bobbin.stop()) }()
	if err := b.bobbin.start(ctx); err != nil {
		return err
	}
	all := []engine{&duckdb{}, &spark{scratch: b.scratch}, &hadoop{scratch: b.scratch}, &yarn{hadoop: hadoop{scratch: b.scratch}}}
	b.peers = slices.DeleteFunc(all, func(e engine) bool { return !slices.Contains(*peers, e.name()) })

	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !slices.Contains(*only, w.name) })
	if err := b.compare(ctx, chosen); err != nil {
		return err
	}
	for _, e := range extras {
		if slices.Contains(*only, e.name) {
			if err := e.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	return nil
}

// extra is a measurement of Bobbin alone, which prints its own result.
type extra struct {
	name string
	run  func(context.Context) error
}

func known(flag string, given, names []string) error {
	for _, name := range given {
		if !slices.Contains(names, name) {
			return console.Usagef("%s: %q is not one of %s", flag, name, strings.Join(names, ", "))
		}
	}
	return nil
}

// output runs a command, and returns its stdout. An error holds the end of its stderr.
func output(command *exec.Cmd) (string, error) {
	stdout, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%.300s: %w\n%s", command, err, api.Tail(string(exit.Stderr), 4000))
	}
	return strings.TrimSpace(string(stdout)), err
}
