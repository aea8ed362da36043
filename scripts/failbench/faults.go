package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/localcluster"
)

// failOver times, from a signal to the leader, until a client that was talking to it has submitted an application and seen it granted.
func (c *cluster) failOver(signal syscall.Signal) func(context.Context) (time.Duration, error) {
	return func(ctx context.Context) (time.Duration, error) {
		leader, err := c.manager(ctx, true)
		if err = errors.Join(err, c.awaitGrant(ctx)); err != nil {
			return 0, err
		}
		began := time.Now()
		if err := syscall.Kill(leader.PID, signal); err != nil {
			return 0, err
		}
		err = c.awaitGrant(ctx)
		took := time.Since(began)
		if signal == syscall.SIGSTOP {
			err = errors.Join(err, syscall.Kill(leader.PID, syscall.SIGCONT))
		}
		return took, errors.Join(err, c.Up(ctx))
	}
}

func (c *cluster) awaitGrant(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	app, _, err := c.client.Submit(ctx, &pb.ApplicationSpec{
		Name: "probe", Master: &pb.LaunchSpec{Command: []string{"true"}}, MaxAttempts: 1,
		MasterResources: &pb.Resources{MilliCpu: 10, MemoryMib: 32},
	})
	for err == nil && app.GetStartedMs() == 0 {
		var answer *pb.GetApplicationResponse
		answer, err = c.client.GetApplication(ctx, &pb.GetApplicationRequest{Id: app.GetId(), Revision: app.GetRevision(), WaitMs: 1000})
		app = answer.GetApplication()
	}
	return err
}

// loseNode times, from the death of a NodeManager, until the command that ran there starts on the other node.
func (c *cluster) loseNode(ctx context.Context) (time.Duration, error) {
	dir, err := os.MkdirTemp(c.scratch, "")
	if err != nil {
		return 0, err
	}
	path := filepath.Join(dir, "starts")
	var nodes []string
	started := func(count int) error {
		return await(ctx, "the command starts", func() bool {
			text, _ := os.ReadFile(path) // It is missing at first.
			nodes = strings.Fields(string(text))
			return len(nodes) >= count
		})
	}
	script := `echo "$` + api.EnvNode + `" >>"$0"; [ "$(wc -l <"$0")" -gt 1 ] || exec sleep 600`
	if err := errors.Join(c.bobbin(ctx, "shell", "--detach", "--", "sh", "-c", script, path), started(1)); err != nil {
		return 0, err
	}
	status, err := localcluster.Inspect(ctx, c.Dir)
	at := slices.IndexFunc(status.Nodes, func(n localcluster.NodeStatus) bool { return n.ID == nodes[0] && n.PID != 0 })
	if at < 0 {
		return 0, errors.Join(errors.New("the command's node is not running"), err)
	}
	began := time.Now()
	if err := errors.Join(syscall.Kill(status.Nodes[at].PID, syscall.SIGKILL), started(2)); err != nil {
		return 0, err
	}
	return time.Since(began), c.Up(ctx)
}
