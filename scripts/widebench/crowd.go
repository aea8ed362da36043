package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

const crowdSize = 10_000

// crowd times commands and pages while the cluster is quiet, while it holds a crowd of waiting applications, and once those have ended.
func crowd(ctx context.Context, cluster rig.Cluster) error {
	c, err := client.Dial(cluster.Dir)
	if err != nil {
		return err
	}
	defer c.Close()
	ids := make([]string, crowdSize)
	submit := func(ctx context.Context, i int) error {
		app, _, err := c.Submit(ctx, &pb.ApplicationSpec{ // Each is too large to run beside the first ones.
			Name: fmt.Sprint("report-", i), Master: &pb.LaunchSpec{Command: []string{"sleep", "3600"}},
			MasterResources: &pb.Resources{MilliCpu: 1000, MemoryMib: 64},
		})
		ids[i] = app.GetId()
		return err
	}
	kill := func(ctx context.Context, i int) error {
		_, err := c.KillApplication(ctx, &pb.KillApplicationRequest{Id: ids[len(ids)-1-i]})
		return err
	}
	requests := []string{
		"app list", "app list --limit 0 --json", "app list --search report-5", "app status", "app why", "queue list", "node list",
		"/ui/", "/ui/apps", "/ui/queues", "/ws/v1/cluster/apps", "/metrics",
	}
	rows := slices.Clone(requests)
	for _, change := range []func() error{
		func() error { return submit(ctx, 0) },
		func() error { return each(ctx, 1, submit) },
		func() error { return each(ctx, 0, kill) },
	} {
		if err := change(); err != nil {
			return err
		}
		for i, request := range requests {
			took, err := medianOfFive(func() error { return ask(ctx, cluster, c, request) })
			if err != nil {
				return fmt.Errorf("%s: %w", request, err)
			}
			rows[i] += " | " + rig.Seconds(took)
		}
	}
	fmt.Printf("\n| Command or page | One application | 10,000 waiting | 10,000 ended |\n|---|---|---|---|\n")
	for _, row := range rows {
		fmt.Printf("| `%s |\n", strings.Replace(row, " |", "` |", 1))
	}
	return nil
}

func each(ctx context.Context, from int, call func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i := from; i < crowdSize; i++ {
		group.Go(func() error { return call(ctx, i) })
	}
	return group.Wait()
}

func ask(ctx context.Context, cluster rig.Cluster, c *client.Client, request string) error {
	if strings.HasPrefix(request, "/") {
		return c.Get(ctx, request, func(body io.Reader) error {
			_, err := io.Copy(io.Discard, body)
			return err
		})
	}
	_, err := cluster.Run(ctx, strings.Fields(request)...)
	return err
}

func medianOfFive(work func() error) (_ time.Duration, err error) {
	var times [5]time.Duration
	for i := range times {
		if times[i], err = rig.Time(work); err != nil {
			return 0, err
		}
	}
	return rig.Median(times[:]), nil
}
