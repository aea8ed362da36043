package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/localcluster"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

const patience = time.Minute

// cluster is a default local cluster.
type cluster struct {
	rig.Cluster
	scratch string
	client  *client.Client
}

func (c *cluster) bobbin(ctx context.Context, args ...string) error {
	_, err := c.Run(ctx, args...)
	return err
}

// manager returns the leader, or a follower.
func (c *cluster) manager(ctx context.Context, leader bool) (found localcluster.ManagerStatus, err error) {
	err = await(ctx, "the managers are up", func() bool {
		status, _ := localcluster.Inspect(ctx, c.Dir) // It is asked again.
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
