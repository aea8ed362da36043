// Package rig builds Bobbin and runs a local cluster of it, for the benchmarks.
package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/localcluster"
)

// Main runs a benchmark with a scratch directory, and exits.
func Main(name string, run func(ctx context.Context, scratch string) error) {
	ctx, stop := console.Interruptible(context.Background())
	// Beside the inputs, so that logs and outputs go to a disk even where /tmp is in memory.
	cache, err := Cache()
	var scratch string
	if err == nil {
		scratch, err = os.MkdirTemp(cache, "run-")
	}
	if err == nil {
		err = run(ctx, scratch)
		err = errors.Join(err, os.RemoveAll(scratch))
	}
	stop()
	os.Exit(console.Finish(os.Stderr, name, err))
}

// Cache returns the directory that is kept between runs.
func Cache() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "bobbin", "bench")
	return dir, os.MkdirAll(dir, 0o755)
}

// Build compiles a main package, such as ./cmd/bobbin, into dir, and returns the program's path.
func Build(ctx context.Context, pkg, dir string) (string, error) {
	program := filepath.Join(dir, filepath.Base(pkg))
	build := exec.CommandContext(ctx, "go", "build", "-o", program, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := Output(build)
	return program, err
}

// Output runs a command, and returns its stdout. An error holds the end of its stderr.
func Output(command *exec.Cmd) (string, error) {
	stdout, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%.300s: %w\n%s", command, err, api.Tail(string(exit.Stderr), 4000))
	}
	return strings.TrimSpace(string(stdout)), err
}

// Time returns how long work takes, once earlier writes have reached the disk.
func Time(work func() error) (time.Duration, error) {
	syscall.Sync()
	began := time.Now()
	err := work()
	return time.Since(began).Round(100 * time.Microsecond), err
}

// Median returns the middle value, or the upper of the two middle ones.
func Median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// Seconds formats a time for a table.
func Seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.0f ms", 1000*d.Seconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// Cluster is a local cluster, used through the command line.
type Cluster struct{ Program, Dir string }

// Up starts the cluster, or whatever of it is down, with more flags for `bobbin cluster up`.
func (c Cluster) Up(ctx context.Context, flags ...string) error {
	_, err := c.Run(ctx, append([]string{"cluster", "up"}, flags...)...)
	return err
}

// Down stops the cluster, if it was ever started.
func (c Cluster) Down() error {
	if _, err := os.Stat(c.Dir); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return localcluster.Down(context.Background(), c.Dir)
}

// Run runs the program against the cluster, and returns its stdout.
func (c Cluster) Run(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, c.Program, args...)
	command.Env = append(os.Environ(), client.EnvCluster+"="+c.Dir)
	return Output(command)
}
