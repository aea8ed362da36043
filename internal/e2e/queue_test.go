package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAPreemptedCommandIsSignalledAndRunsAgain(t *testing.T) {
	t.Parallel()
	c, g := Start(t), newGate(t)
	const queues = "[[queue]]\npath = 'prod'\nguaranteed = { cpu = 1 }\n[[queue]]\npath = 'batch'\npreemption_grace = '5s'\n"
	c.Output(t, "queue", "apply", writeFile(t, filepath.Join(t.TempDir(), "queues.toml"), queues))
	batch := c.Begin(t, "shell", "--queue", "batch", "-n", "2", "sh", "-c", "trap 'echo saved; exit 0' TERM; echo started; "+g.wait())
	Eventually(t, "batch fills the cluster", func() bool { return strings.Count(batch.SoFar().Stdout, "started") == 2 })
	c.Output(t, "shell", "--queue", "prod", "true")
	g.open(t)
	if out := batch.End(t).Expect(t, 0).Stdout; strings.Count(out, "saved") != 1 || strings.Count(out, "started") != 3 {
		t.Errorf("batch printed %q", out)
	}
}

func TestAGuaranteeIsRestoredAfterAFailover(t *testing.T) {
	t.Parallel()
	c, g := Start(t), newGate(t)
	file := func(text string) string { return writeFile(t, filepath.Join(t.TempDir(), "queues.toml"), text) }
	const prod = "[[queue]]\npath = 'prod'\nguaranteed = { cpu = 1 }\n"
	c.Output(t, "queue", "apply", file(prod+"[[queue]]\npath = 'batch'\npreemption_grace = '0s'\n"))
	c.Bobbin(t, "shell", "true").Expect(t, 1, `there is no queue "default"`, "batch, prod")

	batch := c.Begin(t, "shell", "--queue", "batch", "-n", "2", "sh", "-c", "echo started; "+g.wait())
	Eventually(t, "batch fills the cluster", func() bool { return strings.Count(batch.SoFar().Stdout, "started") == 2 })
	c.Bobbin(t, "queue", "apply", file(prod)).Expect(t, 1, "batch")
	Signal(t, c.Leader(t).PID, syscall.SIGKILL)
	c.Leader(t)

	// Neither of batch's commands ends by itself, so only a preemption lets this one run.
	if got := c.Output(t, "shell", "--queue", "prod", "echo", "ran"); got != "ran" {
		t.Errorf("prod's command printed %q", got)
	}
	g.open(t)
	batch.End(t).Expect(t, 0)
}
