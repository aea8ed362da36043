package localcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/nodemanager"
)

const (
	readyPatience  = time.Minute
	statusPatience = 3 * time.Second
)

var errNotLinux = errors.New("daemons run on Linux only; name a cluster with --cluster or " + client.EnvCluster)

// Status is what `bobbin cluster status` prints. A pid of 0 means that the daemon is down.
type Status struct {
	Managers []ManagerStatus `json:"managers"`
	Nodes    []NodeStatus    `json:"nodes"`
}

// ManagerStatus is one manager in a Status.
type ManagerStatus struct {
	ID     string `json:"id"`
	PID    int    `json:"pid"`
	URL    string `json:"url"`
	Leader bool   `json:"leader"`
}

// NodeStatus is one node in a Status.
type NodeStatus struct {
	ID  string `json:"id"`
	PID int    `json:"pid"`
	URL string `json:"url"`
}

// Up makes a cluster in dir if there is none, starts those of its daemons that are
// not running, and returns when it can run jobs. Executable is the bobbin program.
func Up(ctx context.Context, dir string, shape Shape, executable string) error {
	if runtime.GOOS != "linux" {
		return errNotLinux
	}
	fresh := !exists(dir)
	if fresh {
		if err := claim(dir, shape); err != nil {
			return err
		}
	}
	dir, unlock, err := lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	if !exists(dir) {
		if err := create(dir, shape); err != nil {
			return err
		}
	}
	all, err := daemons(dir)
	if err != nil {
		return err
	}
	if err := sameShape(dir, all, shape); err != nil {
		return err
	}
	if err = startAll(ctx, dir, all, executable); err != nil && fresh {
		return errors.Join(err, stopAll(context.WithoutCancel(ctx), all))
	}
	return err
}

// claim makes the directory of a new cluster, unless the shape is bad or the directory holds something else.
func claim(dir string, shape Shape) error {
	if err := shape.complete(); err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir) // MkdirAll reports what matters.
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == lockFile }) {
		return fmt.Errorf("%s is not empty and holds no local cluster; choose a new directory", dir)
	}
	return os.MkdirAll(dir, 0o755)
}

const lockFile = "cluster.lock"

// lock keeps two commands from starting or stopping one cluster at once. It returns the directory's real path.
func lock(dir string) (string, func(), error) {
	dir, err := realPath(dir)
	if err != nil {
		return "", nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return "", nil, err
	}
	unlock := func() { _ = file.Close() } // Nothing was written.
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		unlock()
		return "", nil, err
	}
	return dir, unlock, nil
}

// realPath is the one spelling by which daemons' command lines are recognised.
func realPath(dir string) (string, error) {
	dir, err := localpath.Abs(dir)
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved, nil
	}
	return dir, nil
}

func sameShape(dir string, all []daemon, shape Shape) error {
	managers := slices.IndexFunc(all, func(d daemon) bool { return d.role == nodeRole })
	if managers < 0 {
		managers = len(all)
	}
	if nodes := len(all) - managers; shape.Managers != 0 && shape.Managers != managers || shape.Nodes != 0 && shape.Nodes != nodes {
		return fmt.Errorf("the cluster in %s has %d managers and %d nodes; choose a new directory for another shape", dir, managers, nodes)
	}
	return nil
}

func startAll(ctx context.Context, dir string, all []daemon, executable string) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for _, d := range all {
		if d.pid() == 0 {
			if err := d.start(executable, fail); err != nil {
				return err
			}
		}
	}
	config, err := client.Load(dir)
	if err != nil {
		return err
	}
	for _, d := range all {
		if err := d.awaitReady(ctx, config, readyPatience); err != nil {
			return err
		}
	}
	return nil
}

// Down stops every daemon and container of the cluster in dir. Its state stays, for the next Up.
func Down(ctx context.Context, dir string) error {
	if _, err := daemons(dir); err != nil {
		return err
	}
	dir, unlock, err := lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	all, err := daemons(dir)
	if err != nil {
		return err
	}
	return stopAll(ctx, all)
}

func stopAll(ctx context.Context, all []daemon) error {
	var group errgroup.Group
	for _, d := range all {
		group.Go(func() error {
			if err := d.stop(ctx); err != nil || d.role != nodeRole {
				return err
			}
			return nodemanager.StopContainers(d.stateDir)
		})
	}
	return group.Wait()
}

// Inspect returns the state of the cluster in dir. It works without a quorum; then no manager is the leader.
func Inspect(ctx context.Context, dir string) (Status, error) {
	dir, err := realPath(dir)
	if err != nil {
		return Status{}, err
	}
	all, err := daemons(dir)
	if err != nil {
		return Status{}, err
	}
	var status Status
	alive := 0
	for _, d := range all {
		if pid := d.pid(); d.role == nodeRole {
			status.Nodes = append(status.Nodes, NodeStatus{ID: d.id, PID: pid, URL: d.url})
		} else {
			status.Managers = append(status.Managers, ManagerStatus{ID: d.id, PID: pid, URL: d.url})
			alive += min(pid, 1)
		}
	}
	if alive <= len(status.Managers)/2 {
		return status, nil
	}
	c, err := client.Dial(dir)
	if err != nil {
		return Status{}, err
	}
	defer c.Close()
	c.Patience = statusPatience
	answer, err := c.GetCluster(ctx, &pb.GetClusterRequest{})
	if err != nil && !errors.Is(err, client.ErrUnreachable) {
		return Status{}, err
	}
	for i := range status.Managers {
		status.Managers[i].Leader = status.Managers[i].ID == answer.GetCluster().GetLeader()
	}
	return status, nil
}
