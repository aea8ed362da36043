package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/localcluster"
)

const patience = time.Minute

// cluster is a default local cluster.
type cluster struct {
	program, scratch, dir string
	client                *client.Client
}

// up starts whatever daemons are down, and returns when all are ready.
func (c *cluster) up(ctx context.Context) error {
	return c.bobbin(ctx, "cluster", "up", "--dir", c.dir)
}

func (c *cluster) bobbin(ctx context.Context, args ...string) error {
	command := exec.CommandContext(ctx, c.program, args...)
	command.Env = append(os.Environ(), client.EnvCluster+"="+c.dir)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("bobbin %s: %w\n%s", args[0], err, output)
	}
	return nil
}

// manager returns the leader, or a follower.
func (c *cluster) manager(ctx context.Context, leader bool) (found localcluster.ManagerStatus, err error) {
	err = await(ctx, "the managers are up", func() bool {
		status, _ := localcluster.Inspect(ctx, c.dir) // It is asked again.
		at := slices.IndexFunc(status.Managers, func(m localcluster.ManagerStatus) bool { return m.Leader == leader && m.PID != 0 })
		if at >= 0 {
			found = status.Managers[at]
		}
		return at >= 0
	})
	return found, err
}

func await(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !holds() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("wait until %s: %w", what, ctx.Err())
		}
	}
	return nil
}
