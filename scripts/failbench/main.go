// Command failbench measures how a local cluster of real processes comes
// through faults and long use. Run it on Linux, from the module's root:
//
//	go run ./scripts/failbench [-rounds 11] [-load 10m] [-apps 20000]
//
// A count or a time of 0 skips its part. It fails if a figure misses its target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/localcluster"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "failbench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	program := flag.String("bobbin", "", "the bobbin program; by default it is built")
	rounds := flag.Int("rounds", 11, "how often the leader is killed, and paused")
	nodeRounds := flag.Int("node-rounds", 3, "how often a node is killed")
	load := flag.Duration("load", 10*time.Minute, "how long sort jobs saturate the machine")
	apps := flag.Int("apps", 20_000, "how many applications to run; the managers remember 10,000")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	scratch, err := os.MkdirTemp("", "bobbin-failbench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	c := &cluster{program: *program, scratch: scratch, dir: filepath.Join(scratch, "cluster")}
	if c.program == "" {
		c.program = filepath.Join(scratch, "bobbin")
		if output, err := exec.CommandContext(ctx, "go", "build", "-o", c.program, "./cmd/bobbin").CombinedOutput(); err != nil {
			return fmt.Errorf("build bobbin: %w\n%s", err, output)
		}
	}
	defer func() { err = errors.Join(err, localcluster.Down(context.Background(), c.dir)) }()
	if err := c.up(ctx); err != nil {
		return err
	}
	if c.client, err = client.Dial(c.dir); err != nil {
		return err
	}
	c.client.Patience = patience
	return errors.Join(
		repeat(ctx, "leader killed, to the next grant", *rounds, time.Second, c.failOver(syscall.SIGKILL)),
		repeat(ctx, "leader paused, to the next grant", *rounds, 5*time.Second, c.failOver(syscall.SIGSTOP)),
		repeat(ctx, "node killed, to its task's next start", *nodeRounds, 15*time.Second, c.loseNode),
		c.countElections(ctx, *load),
		c.age(ctx, *apps),
	)
}

// repeat prints the times of some rounds, and holds their median to a target.
func repeat(ctx context.Context, what string, rounds int, target time.Duration, round func(context.Context) (time.Duration, error)) error {
	if rounds <= 0 {
		return nil
	}
	times := make([]time.Duration, rounds)
	for i := range times {
		took, err := round(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		times[i] = took.Round(time.Millisecond)
	}
	slices.Sort(times)
	median := times[rounds/2]
	fmt.Printf("%s: median %s (%s to %s, %d rounds; target %s)\n", what, median, times[0], times[rounds-1], rounds, target)
	if median > target {
		return fmt.Errorf("%s: the median misses its target", what)
	}
	return nil
}
