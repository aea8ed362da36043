package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/localcluster"
)

// detachedTask notes the ids of its keeper, itself and a detached child in $0/pids, and then waits for $0/go.
const detachedTask = `child=$(setsid env -i sleep 600 >/dev/null 2>&1 & echo $!)
echo $PPID $$ $child >>"$0/pids"
echo started
until [ -e "$0/go" ]; do sleep 0.02; done
echo finished`

type taskProcesses struct{ keeper, task, child int }

// awaitDetachedTask waits until detachedTask has started count times, and returns the processes of the last.
func awaitDetachedTask(t *testing.T, dir string, count int) taskProcesses {
	t.Helper()
	var words []string
	Eventually(t, "the task has started", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pids"))
		words = strings.Fields(string(text))
		return strings.Count(string(text), "\n") >= count
	})
	if len(words) != 3*count {
		t.Fatalf("want %d starts, got the ids %v", count, words)
	}
	id := func(i int) int {
		pid, _ := strconv.Atoi(words[3*(count-1)+i])
		return pid
	}
	return taskProcesses{keeper: id(0), task: id(1), child: id(2)}
}

func (p taskProcesses) gone() bool {
	return !localcluster.Alive(p.task) && !localcluster.Alive(p.child)
}

func letTaskFinish(t *testing.T, dir string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestContainerOutlivesItsNodeManager(t *testing.T) {
	t.Parallel()
	c, dir := Start(t, "--managers", "1", "--nodes", "1"), t.TempDir()
	shell := c.Begin(t, "shell", "--", "sh", "-c", detachedTask, dir)
	processes := awaitDetachedTask(t, dir, 1)
	firstLine(t, shell)
	Signal(t, c.Status(t).Nodes[0].PID, syscall.SIGKILL)
	letTaskFinish(t, dir)
	Eventually(t, "the task has ended with no NodeManager", processes.gone)
	c.Up(t)
	if result := shell.End(t).Expect(t, 0); result.Stdout != "started\nfinished\n" {
		t.Errorf("got %s", result)
	}
	awaitDetachedTask(t, dir, 1)
}

func TestWorkRunsAgainWhenItsKeeperIsKilled(t *testing.T) {
	t.Parallel()
	c, dir := Start(t, "--managers", "1", "--nodes", "1"), t.TempDir()
	shell := c.Begin(t, "shell", "--", "sh", "-c", detachedTask, dir)
	first := awaitDetachedTask(t, dir, 1)
	Signal(t, first.keeper, syscall.SIGKILL)
	if awaitDetachedTask(t, dir, 2); !first.gone() {
		t.Error("the first run overlaps the second")
	}
	letTaskFinish(t, dir)
	shell.End(t).Expect(t, 0)
}

func TestNodeFailuresReachTheClient(t *testing.T) {
	t.Parallel()
	c := Shared(t)
	c.Bobbin(t, "shell", "--", "no-such-program").Expect(t, 127, `"no-such-program" was not found`)
	c.Bobbin(t, "shell", "--memory", "32MiB", "--", "sh", "-c", "head -c 60000000 /dev/zero | (tail -c 60000000 | sleep 600)").
		Expect(t, 137, "limit of 32 MiB", "--memory")
}
