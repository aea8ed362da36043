package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/localcluster"
)

// Cluster is a local cluster of real daemons.
type Cluster struct {
	Dir string

	// The watchdog takes the cluster down when its input closes, so also if the test's process dies.
	watchdog *exec.Cmd
	leash    io.Closer
}

// LoopbackHost returns an address of its own, so that no other test's cluster can take a port while its daemon is down.
func LoopbackHost() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
}

// Start brings up a cluster for one test, with more arguments for `bobbin cluster up`.
// By default it has three managers, and two nodes that each hold one task of one core.
func Start(t testing.TB, args ...string) *Cluster {
	t.Helper()
	c := newCluster(t)
	t.Cleanup(func() {
		if t.Failed() {
			c.printLogs(t)
		}
		if err := c.stop(); err != nil {
			t.Error(err)
		}
	})
	c.create(t, args...)
	return c
}

var shared struct {
	sync.Mutex
	cluster *Cluster
}

// Shared returns a roomy cluster for the tests that break nothing.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster == nil {
		shared.cluster = newCluster(t)
		shared.cluster.create(t, "--node-cpu", "4.25", "--node-memory", "16GiB")
	}
	return shared.cluster
}

func stopShared() error {
	if shared.cluster == nil {
		return nil
	}
	return shared.cluster.stop()
}

func newCluster(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{Dir: filepath.Join(scratch, fmt.Sprintf("cluster-%08x", rand.Uint32()))}
	c.watchdog = exec.Command("sh", "-c", `read -r _; exec "$0" cluster down --dir "$1"`, Program(t), c.Dir)
	c.watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.watchdog.Stderr = new(lockedBuffer)
	var err error
	if c.leash, err = c.watchdog.StdinPipe(); err == nil {
		err = c.watchdog.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *Cluster) create(t testing.TB, args ...string) {
	t.Helper()
	defaults := []string{"cluster", "up", "--dir", c.Dir, "--host", LoopbackHost(), "--node-cpu", "1.25", "--node-memory", "8GiB"}
	Bobbin(t, append(defaults, args...)...).Expect(t, 0)
}

func (c *Cluster) stop() error {
	if err := errors.Join(c.leash.Close(), c.watchdog.Wait()); err != nil {
		return fmt.Errorf("take the cluster down: %w: %s", err, c.watchdog.Stderr)
	}
	return nil
}

func (c *Cluster) printLogs(t testing.TB) {
	logs, _ := filepath.Glob(filepath.Join(c.Dir, "*", "*", "log")) // The pattern is well formed.
	for _, path := range logs {
		text, err := os.ReadFile(path)
		t.Logf("%s (%v):\n%s", path, err, api.Tail(string(text), 4000))
	}
}

// Up restarts whatever daemons have died.
func (c *Cluster) Up(t testing.TB) {
	t.Helper()
	Bobbin(t, "cluster", "up", "--dir", c.Dir).Expect(t, 0)
}

// Command is the package's Command, configured for this cluster.
func (c *Cluster) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	command := Command(t, program, args...)
	command.Env = append(command.Env, client.EnvCluster+"="+c.Dir)
	return command
}

// Begin starts the bobbin program against this cluster.
func (c *Cluster) Begin(t testing.TB, args ...string) *Process {
	t.Helper()
	return Begin(t, c.Command(t, Program(t), args...))
}

// Bobbin runs the program against this cluster.
func (c *Cluster) Bobbin(t testing.TB, args ...string) Result {
	t.Helper()
	return c.Begin(t, args...).End(t)
}

// Output runs a command that must succeed, and returns its stdout without the last line break.
func (c *Cluster) Output(t testing.TB, args ...string) string {
	t.Helper()
	return strings.TrimSuffix(c.Bobbin(t, args...).Expect(t, 0).Stdout, "\n")
}

// JSON runs a command with --json, and decodes what it prints.
func JSON[T any](t testing.TB, c *Cluster, args ...string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(c.Output(t, append(args, "--json")...)), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// Status returns the daemons' process ids and URLs.
func (c *Cluster) Status(t testing.TB) localcluster.Status {
	t.Helper()
	return JSON[localcluster.Status](t, c, "cluster", "status", "--dir", c.Dir)
}

// Leader waits until a manager leads, and returns it.
func (c *Cluster) Leader(t testing.TB) (leader localcluster.ManagerStatus) {
	t.Helper()
	Eventually(t, "a manager leads", func() bool {
		for _, leader = range c.Status(t).Managers {
			if leader.Leader {
				return true
			}
		}
		return false
	})
	return leader
}

// Client returns the owner's API client.
func (c *Cluster) Client(t testing.TB) *client.Client {
	t.Helper()
	owner, err := client.Dial(c.Dir)
	if err != nil {
		t.Fatal(err)
	}
	owner.Patience = patience
	t.Cleanup(owner.Close)
	return owner
}

// Signal sends a signal to one process. After SIGKILL, it waits until the process is gone.
func Signal(t testing.TB, pid int, signal syscall.Signal) {
	t.Helper()
	if pid <= 1 {
		t.Fatalf("%d is not the id of a process that the test started", pid)
	}
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatalf("signal %d: %v", pid, err)
	}
	if signal == syscall.SIGKILL {
		Eventually(t, fmt.Sprintf("process %d is gone", pid), func() bool { return !localcluster.Alive(pid) })
	}
}
