package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

type listedApp struct {
	ID, State string
}

func TestBadUsageNamesTheCause(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	badConfig := writeFile(t, filepath.Join(dir, "node.toml"), "state_dir = 'x'\nmemroy = '1GiB'\n")
	for _, c := range []struct {
		args   string
		status int
		phrase string
	}{
		{"clutser up", 2, `did you mean "cluster"?`},
		{"app lst", 2, `did you mean "list"?`},
		{"shell --memroy 1G true", 2, `did you mean "--memory"?`},
		{"shell --memory lots true", 2, `"lots" is not a size`},
		{"shell --count 0 true", 2, "--count must be from 1"},
		{"shell --file " + dir + "/absent true", 1, "absent"},
		{"shell", 2, "usage: bobbin shell"},
		{"app list", 1, "no cluster is configured"},
		{"app list --cluster " + dir, 1, "client.toml: no such file"},
		{"cluster up --dir " + dir, 1, "is not empty"},
		{"cluster up --dir " + dir + "/new --managers 2", 1, "1, 3 or 5 managers"},
		{"cluster status --dir " + dir, 1, "holds no local cluster"},
		{"init --dir " + dir + "/new --manager a,b", 2, "1, 3 or 5 managers"},
		{"init --dir " + dir + "/new --manager a:1,a:2,a:3", 2, "overlaps"},
		{"init --dir " + dir + " --manager a", 1, "is not empty"},
		{"nodemanager --config " + badConfig, 1, `node.toml:2: unknown key "memroy"; did you mean "memory"?`},
	} {
		Bobbin(t, strings.Fields(c.args)...).Expect(t, c.status, c.phrase)
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Errorf("left behind: %v, %v", entries, err)
	}
}

func TestAppCommands(t *testing.T) {
	t.Parallel()
	c, g := Shared(t), newGate(t)
	id := c.Output(t, "shell", "--detach", "--name", "\x1b[2J"+t.Name(), "--cpu", "0.1", "-n", "2", "sh", "-c",
		"echo out $BOBBIN_RANK; "+g.wait()+`; [ $BOBBIN_RANK = 0 ] || { echo broken >&2; exit 1; }`)
	following := c.Begin(t, "app", "logs", "--follow", id)
	Eventually(t, "both ranks have printed", func() bool { return strings.Count(following.SoFar().Stdout, "\n") == 2 })
	if got := JSON[[]listedApp](t, c, "app", "list", "--search", t.Name(), "--state", "running"); !slices.Equal(got, []listedApp{{id, "running"}}) {
		t.Errorf("listed %v", got)
	}
	if table := c.Output(t, "app", "list"); strings.Contains(table, "\x1b") || !strings.Contains(table, id) {
		t.Errorf("listed %q", table)
	}
	g.open(t)
	c.Bobbin(t, "app", "wait", id).Expect(t, 1, "rank 1 on node n", "stderr: broken")
	want := []string{"[rank 0] out 0", "[rank 1] broken", "[rank 1] out 1"}
	if got := sortedLines(following.End(t).Expect(t, 0).Stdout); !slices.Equal(got, want) {
		t.Errorf("followed %q", got)
	}
	if got := c.Output(t, "app", "logs", id); got != "out 1\nbroken" {
		t.Errorf("the failed container's logs are %q", got)
	}
	c.Bobbin(t, "app", "logs", id).Expect(t, 0, "showing 1 of 3 containers: those that tell why it failed")
	saved := t.TempDir()
	c.Bobbin(t, "app", "logs", id, "--save", saved).Expect(t, 0, "saved 3 logs")
	if got := JSON[listedApp](t, c, "app", "status", id); got.State != "failed" {
		t.Errorf("its status is %v", got)
	}

	id = c.Output(t, "shell", "--detach", "--cpu", "0.1", "sleep", "1000")
	if got := c.Output(t, "app", "kill", id, "--reason", "wrong input"); got != id+" killed" {
		t.Errorf("kill printed %q", got)
	}
	c.Bobbin(t, "app", "wait", id).Expect(t, 1, "wrong input")
	c.Bobbin(t, "app", "status", "app-1-1").Expect(t, 1, "app-1-1")
	c.Bobbin(t, "shell", "--time-limit", "100ms", "--cpu", "0.1", "sleep", "1000").Expect(t, 1, "time limit")
}

func TestClusterUpRestartsWhatDiedAndKeepsState(t *testing.T) {
	t.Parallel()
	c := Start(t, "--tls")
	id := c.Output(t, "shell", "--detach", "true")
	c.Output(t, "app", "wait", id)
	before := c.Status(t)
	Signal(t, before.Managers[0].PID, syscall.SIGKILL)
	Signal(t, before.Nodes[1].PID, syscall.SIGKILL)
	c.Up(t)
	after := c.Status(t)
	if after.Nodes[0] != before.Nodes[0] || after.Nodes[1].URL != before.Nodes[1].URL || after.Nodes[1].PID == 0 || after.Managers[0].PID == 0 {
		t.Errorf("before: %v, after: %v", before, after)
	}
	c.Output(t, "cluster", "down")
	c.Bobbin(t, "app", "status", id).Expect(t, 3, "cannot be reached", "connection refused")
	c.Up(t)
	if got := JSON[listedApp](t, c, "app", "status", id); got.State != "succeeded" {
		t.Errorf("after a restart of everything, %v", got)
	}
	c.Output(t, "shell", "-n", "2", "--gang", "true")
}

func TestDrainedWorkWaitsAndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	c, g := Start(t, "--managers", "1", "--nodes", "1"), newGate(t)
	p := c.Begin(t, "shell", "sh", "-c", "echo started; "+g.wait())
	firstLine(t, p)
	if got := c.Output(t, "node", "drain", "n1", "--deadline", "0"); !strings.HasPrefix(got, "n1 is drained") {
		t.Errorf("drain printed %q", got)
	}
	Eventually(t, "the client says why it waits", func() bool { return strings.Contains(p.SoFar().Stderr, "remedy: ") })
	g.open(t)
	if got := c.Output(t, "node", "resize", "n1", "--cpu", "3", "--resource", "gpu=2"); !strings.HasSuffix(got, "3 CPU, 8 GiB, 2 gpu") {
		t.Errorf("resize printed %q", got)
	}
	c.Output(t, "node", "undrain", "n1")
	p.End(t).Expect(t, 0)
	if got := c.Output(t, "shell", "--resource", "gpu=2", "sh", "-c", "echo $BOBBIN_GPU_INDEXES"); got != "0,1" {
		t.Errorf("the GPU indexes are %q", got)
	}
}
