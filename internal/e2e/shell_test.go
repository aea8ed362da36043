package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/localcluster"
)

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(text, "\n"), "\n")))
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// gate is a file that commands wait for.
type gate string

func newGate(t *testing.T) gate  { return gate(filepath.Join(t.TempDir(), "open")) }
func (g gate) wait() string      { return fmt.Sprintf("until [ -e '%s' ]; do sleep 0.02; done", string(g)) }
func (g gate) open(t *testing.T) { writeFile(t, string(g), "") }

// firstLine waits for a command's first line of output.
func firstLine(t *testing.T, p *Process) string {
	t.Helper()
	Eventually(t, "the command prints a line", func() bool { return strings.Contains(p.SoFar().Stdout, "\n") })
	line, _, _ := strings.Cut(p.SoFar().Stdout, "\n")
	return line
}

func TestShellBringsBackOutputAndStatus(t *testing.T) {
	t.Parallel()
	c := Shared(t)
	got := c.Output(t, "shell", "-n", "12", "--env", "WORD=a b", "--", "sh", "-c", `printf "$BOBBIN_RANK/$BOBBIN_COUNT $WORD"`)
	var want []string
	for rank := range 12 {
		want = append(want, fmt.Sprintf("%d/12 a b", rank))
	}
	if slices.Sort(want); !slices.Equal(sortedLines(got), want) {
		t.Errorf("got %q", got)
	}
	if got := c.Bobbin(t, "shell", "printf", `\377\0%s`, "$HOME; *").Expect(t, 0).Stdout; got != "\xff\x00$HOME; *" {
		t.Errorf("got %q", got)
	}
	c.Bobbin(t, "shell", "sh", "-c", "echo $((6*7)) >&2; exit 7").Expect(t, 7, "42\n", "rank 0 on node n", "status 7")
	c.Bobbin(t, "shell", "no-such-program").Expect(t, 127, `"no-such-program" was not found`)
	if got := c.Output(t, "shell", "--retries", "2", "sh", "-c", `echo $BOBBIN_TRY; [ $BOBBIN_TRY = 3 ]`); !slices.Equal(sortedLines(got), []string{"1", "2", "3"}) {
		t.Errorf("got %q", got)
	}
}

func TestShellShipsFilesAndSecrets(t *testing.T) {
	t.Parallel()
	c, dir, password := Shared(t), t.TempDir(), rand.Text()
	writeFile(t, filepath.Join(dir, "lib", "deep", "word"), "shipped\n")
	script := writeFile(t, filepath.Join(dir, "script.sh"), "#!/bin/sh\ncat data/deep/word; echo $PASSWORD$UNSHIPPED | tr A-Z a-z\n")
	command := c.Command(t, Program(t), "shell", "--file", script, "--file", dir+"/lib#data", "--secret", "PASSWORD", "script.sh")
	command.Env = append(command.Env, "PASSWORD="+password, "UNSHIPPED=leak")
	if got := Run(t, command).Expect(t, 0).Stdout; got != "shipped\n"+strings.ToLower(password)+"\n" {
		t.Errorf("got %q", got)
	}
	if found := Run(t, exec.Command("grep", "-rlsD", "skip", password, c.Dir)); found.Stdout != "" {
		t.Errorf("the secret is stored in plain text: %s", found)
	}
}

func TestRunIDJoinsTheEarlierRun(t *testing.T) {
	t.Parallel()
	c, g, runs := Shared(t), newGate(t), filepath.Join(t.TempDir(), "runs")
	args := []string{"--run-id", t.Name(), "--cpu", "0.1", "sh", "-c", "echo ran | tee -a " + runs + "; " + g.wait()}
	id := c.Output(t, append([]string{"shell", "--detach"}, args...)...)
	live := c.Begin(t, append([]string{"shell"}, args...)...)
	firstLine(t, live)
	g.open(t)
	live.End(t).Expect(t, 0, id, "joining")
	c.Bobbin(t, append([]string{"shell"}, args...)...).Expect(t, 0, id, "joining")
	c.Bobbin(t, "shell", "--run-id", t.Name(), "true").Expect(t, 1, t.Name())
	if got, err := os.ReadFile(runs); string(got) != "ran\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSignalsKillTheApplication(t *testing.T) {
	t.Parallel()
	c := Shared(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p := c.Begin(t, "shell", "--cpu", "0.1", "sh", "-c", "setsid sleep 1000 & echo $!; wait")
		detached, _ := strconv.Atoi(firstLine(t, p))
		Signal(t, p.Process.Pid, signal)
		if p.End(t).Expect(t, 1, "was killed"); localcluster.Alive(detached) {
			t.Errorf("a detached child outlived %v", signal)
		}
	}
}

func TestTwoGangsOfThreeOnFourSlotsTakeTurns(t *testing.T) {
	t.Parallel()
	c, g := Start(t, "--managers", "1", "--node-cpu", "2.25"), newGate(t)
	args := []string{"shell", "-n", "3", "--gang", "sh", "-c", "echo $BOBBIN_HOSTS; " + g.wait()}
	first := c.Begin(t, args...)
	if hosts := strings.Split(firstLine(t, first), ","); len(hosts) != 3 {
		t.Errorf("the hosts are %q", hosts)
	}
	second := c.Begin(t, args...)
	Eventually(t, "the second gang says why it waits", func() bool { return strings.Contains(second.SoFar().Stderr, "remedy: ") })
	if why := c.Output(t, "app", "why"); !strings.Contains(why, "waiting for") || second.SoFar().Stdout != "" {
		t.Errorf("the second gang should wait whole: %s\n%s", why, second.SoFar())
	}
	g.open(t)
	for _, p := range []*Process{first, second} {
		if result := p.End(t).Expect(t, 0); len(sortedLines(result.Stdout)) != 3 {
			t.Error(result)
		}
	}
	c.Bobbin(t, "shell", "-n", "5", "--gang", "true").Expect(t, 1, "gang")
	c.Bobbin(t, "shell", "--memory", "1TB", "true").Expect(t, 1, "1 TiB")
}

func TestPrivateClusterLeavesNothing(t *testing.T) {
	t.Parallel()
	tmp := t.TempDir()
	private := func(args ...string) *Process {
		command := Command(t, Program(t), args...)
		command.Env = append(command.Env, "TMPDIR="+tmp)
		return Begin(t, command)
	}
	empty := func() bool { entries, err := os.ReadDir(tmp); return err == nil && len(entries) == 0 }
	if result := private("shell", "echo", "hello").End(t).Expect(t, 0, "private"); result.Stdout != "hello\n" || !empty() {
		t.Errorf("left files, or: %s", result)
	}
	private("shell", "--detach", "true").End(t).Expect(t, 1, "no cluster is configured")

	p := private("shell", "sh", "-c", "echo $$; exec sleep 1000")
	task, _ := strconv.Atoi(firstLine(t, p))
	Signal(t, p.Process.Pid, syscall.SIGKILL)
	p.End(t)
	Eventually(t, "the cluster has died with its client", func() bool { return !localcluster.Alive(task) && empty() })

	private("shell", "sh", "-c", "echo evidence; false").End(t).Expect(t, 1, "logs are kept in "+tmp)
	if found := Run(t, exec.Command("grep", "-rl", "evidence", tmp)); len(strings.Fields(found.Stdout)) != 1 {
		t.Error(found)
	}
}

func TestExampleMasters(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, spec string) {
		c := Shared(t)
		id := c.Output(t, "app", "submit", spec, "--detach")
		c.Bobbin(t, "app", "wait", id).Expect(t, 0, "WORKERS")
		if logs := c.Output(t, "app", "logs", id); strings.Count(logs, "hello from") != 4 {
			t.Errorf("the logs are %q", logs)
		}
	}
	t.Run("go", func(t *testing.T) {
		program := Build(t, Root(), "./examples/go-master")
		spec, err := os.ReadFile(filepath.Join(Root(), "examples", "go-master", "app.toml"))
		if err := errors.Join(err, os.Rename(program, filepath.Join(filepath.Dir(program), "go-master"))); err != nil {
			t.Fatal(err)
		}
		check(t, writeFile(t, filepath.Join(filepath.Dir(program), "app.toml"), string(spec)))
	})
	t.Run("python", func(t *testing.T) {
		if Shared(t).Bobbin(t, "shell", "python3", "--version").Status != 0 {
			t.Skip("the nodes have no python3")
		}
		check(t, filepath.Join(Root(), "examples", "python-master", "app.toml"))
	})
}
