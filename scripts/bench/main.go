// Command bench times Bobbin and its peers on the same inputs, checks that their
// answers agree, and prints medians and ratios. Run it from the repository's top:
//
//	go run ./scripts/bench [--only wordcount,tiny] [--peers duckdb,spark] [--runs 3]
//
// It installs the peers, for which it needs a JDK, Maven, Python, and micromamba or conda.
// With --peers "", and without "wide", it needs only Go and Python.
package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// bench is one run of the command.
type bench struct {
	scratch string
	runs    int
	scale   float64
	bobbin  *bobbin
	peers   []engine
}

func main() { rig.Main("bench", run) }

func run(ctx context.Context, scratch string) (err error) {
	b := &bench{scratch: scratch}
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	extras := []extra{
		{"python", b.python},
		{"scheduler", script("go", "run", "./scripts/schedbench")},
		{"wide", script("scripts/storage-suite.sh", "go", "run", "./scripts/widebench")},
	}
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
	if pflag.NArg() > 0 || len(*only) == 0 || b.runs < 1 || b.scale < 0.001 {
		return console.Usagef("it takes no arguments; --only needs a workload, --runs at least 1, and --scale at least 0.001")
	}
	if b.scale != 1 {
		fmt.Printf("The large inputs are %g times the sizes that are named.\n\n", b.scale)
	}

	b.bobbin = &bobbin{rig.Cluster{Dir: filepath.Join(scratch, "cluster")}}
	defer func() { err = errors.Join(err, b.bobbin.stop()) }()
	if err := b.bobbin.start(ctx); err != nil {
		return err
	}
	all := []engine{&duckdb{}, &spark{scratch: b.scratch}, &hadoop{scratch: b.scratch}, &yarn{scratch: b.scratch}}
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
