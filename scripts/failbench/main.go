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
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

func main() { rig.Main("failbench", run) }

func run(ctx context.Context, scratch string) (err error) {
	rounds := flag.Int("rounds", 11, "how often the leader is killed, and paused")
	nodeRounds := flag.Int("node-rounds", 3, "how often a node is killed")
	load := flag.Duration("load", 10*time.Minute, "how long sort jobs saturate the machine")
	apps := flag.Int("apps", 20_000, "how many applications to run; the managers remember 10,000")
	flag.Parse()
	c := &cluster{Dir: filepath.Join(scratch, "cluster"), scratch: scratch}
	if c.Program, err = rig.Build(ctx, "./cmd/bobbin", scratch); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Down()) }()
	if err := c.Up(ctx); err != nil {
		return err
	}
	if c.client, err = client.Dial(c.Dir); err != nil {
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
	median := rig.Median(times)
	fmt.Printf("%s: median %s (%s to %s, %d rounds; target %s)\n", what, median, slices.Min(times), slices.Max(times), rounds, target)
	if median > target {
		return fmt.Errorf("%s: the median misses its target", what)
	}
	return nil
}
