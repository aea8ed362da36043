package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestWordCountEqualsCoreutils(t *testing.T) {
	t.Parallel()
	c := Shared(t)
	root := Run(t, exec.Command("go", "env", "GOROOT")).Expect(t, 0).Stdout
	sources := filepath.Join(strings.TrimSpace(root), "src", "go", "types", "*.go")
	const script = `export LC_ALL=C; awk 1 "$@" | tr -s ' \t\r\v\f' '\n' | grep -av '^$' | sort | uniq -c | awk '{ print $2 "\t" $1 }'`
	files, _ := filepath.Glob(sources) // The pattern is well formed.
	want := sortedLines(Run(t, exec.Command("sh", append([]string{"-c", script, "sh"}, files...)...)).Expect(t, 0).Stdout)
	if len(want) < 10_000 {
		t.Fatalf("%s has only %d different words", sources, len(want))
	}
	for name, flags := range map[string][]string{
		"defaults": nil,
		"spilling": {"--split-size", "200k", "--reduces", "3", "-D", "bobbin.task.sort.size=32KiB", "-D", "mapreduce.task.io.sort.factor=2"},
	} {
		output := filepath.Join(t.TempDir(), "out")
		c.Bobbin(t, append([]string{"run", "wordcount", "--input", sources, "--output", output}, flags...)...).Expect(t, 0, "MAP_INPUT_RECORDS")
		if got := sortedLines(readParts(t, output)); !slices.Equal(got, want) {
			t.Errorf("%s: got %d words, want %d, or their counts differ", name, len(got), len(want))
		}
	}
}

func TestRunWithoutAClusterTakesWordsThatTheShellExpanded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	a, b := writeFile(t, filepath.Join(dir, "a"), "x y\n"), writeFile(t, filepath.Join(dir, "b"), "y\n")
	Bobbin(t, "run", "wordcount", "--input", a, b, "--output", filepath.Join(dir, "out")).Expect(t, 0, "private")
	if got := readParts(t, filepath.Join(dir, "out")); got != "x\t1\ny\t2\n" {
		t.Errorf("got %q", got)
	}
	expectEntries(t, dir, "a", "b", "out")
}

func TestRunRefusesBadInputAndLeavesNothing(t *testing.T) {
	t.Parallel()
	c, dir := Shared(t), t.TempDir()
	input, output := writeFile(t, filepath.Join(dir, "in"), "x\n"), filepath.Join(dir, "new", "out")
	for _, bad := range []struct {
		status int
		phrase string
		args   []string
	}{
		{1, "missing", []string{"--input", filepath.Join(dir, "missing")}},
		{1, "already exists", []string{"--output", input}},
		{2, "--output", []string{"--output", ""}},
		{2, "--reduces", []string{"--reducers", "2"}},
		{2, "--reduces", []string{"--reduces", "-1"}},
		{2, "NAME=VALUE", []string{"-D", "x"}},
		{2, "mapreduce.map.maxattempts", []string{"-D", "mapreduce.map.maxattempts=many"}},
		{2, "takes no arguments", []string{"extra"}},
		{1, "input.dir.recursive=true", []string{"--input", filepath.Dir(dir)}},
		{1, "1 TiB", []string{"--memory", "1TiB"}},
		{1, "nowhere", []string{"--queue", "nowhere"}},
		{1, "GOOS=linux", []string{"--executable", input}},
		{1, "absent.zip", []string{"--archive", "absent.zip"}},
		{1, "did you mean mapreduce.job.reduces", []string{"-D", "mapreduce.job.reducers=2", "--output", input}},
	} {
		c.Bobbin(t, append([]string{"run", "wordcount", "--input", input, "--output", output}, bad.args...)...).Expect(t, bad.status, bad.phrase)
	}
	c.Bobbin(t, "run", "wordcuont", "--input", input, "--output", output).Expect(t, 2, "wordcount")
	c.Bobbin(t, "run", "wordcount", "--output", output).Expect(t, 2, "--input")
	c.Bobbin(t, "run", "grep", "--input", input, "--output", output).Expect(t, 2, "needs a pattern")
	Bobbin(t, "run", "wordcount", "--input", input, "--output", output, "--detach").Expect(t, 2, "--detach")
	expectEntries(t, dir, "in")
}

func TestRetryWithARunIDJoinsTheJob(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-r").begin("--run-id", t.Name(), "--detach")
	first := j.client.End(t).Expect(t, 0).Stdout
	if j.begin("--run-id", t.Name()); first != j.id+"\n" {
		t.Fatalf("joined %s, not %q", j.id, first)
	}
	j.lift("hold-r")
	j.succeeds(nil)
	j.begin("--run-id", t.Name(), "--memory", "2GiB").succeeds(map[string]int64{"TOTAL_LAUNCHED_MAPS": 3})
	j.begin("--run-id", t.Name(), "--reduces", "2").client.End(t).Expect(t, 1, "choose a new id")
}

func TestChainWithARunIDMindsItsOutput(t *testing.T) {
	t.Parallel()
	c, dir := Shared(t), t.TempDir()
	input, output := writeFile(t, filepath.Join(dir, "in"), "x\n"), filepath.Join(dir, "out")
	grep := func(runID string) Result {
		return c.Bobbin(t, "run", "grep", "x", "--input", input, "--output", output, "--run-id", t.Name()+runID)
	}
	grep("first").Expect(t, 0)
	if retry := grep("first").Expect(t, 0, "joining"); strings.Contains(retry.Stderr, "warning") {
		t.Errorf("a retry whose output is there said:\n%s", retry.Stderr)
	}
	grep("second").Expect(t, 1, "already exists")
	expectEntries(t, dir, "in", "out")
	if err := os.RemoveAll(output); err != nil {
		t.Fatal(err)
	}
	grep("first").Expect(t, 0, "no longer there")
}

func TestFailureOnAPrivateClusterNamesNoCommandThatNeedsIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	input := writeFile(t, filepath.Join(dir, "in.gz"), "not gzip\n")
	command := Command(t, Program(t), "run", "wordcount", "--input", input, "--output", filepath.Join(dir, "out"))
	command.Env = append(command.Env, "TMPDIR="+t.TempDir())
	result := Begin(t, command).End(t).Expect(t, 1, "corrupt gzip")
	if strings.Contains(result.Stderr, "bobbin app logs") {
		t.Errorf("it names a command that needs the cluster:\n%s", result.Stderr)
	}
}

func TestInterruptedJobLeavesThePathFree(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-r").begin()
	j.await("r-000000.1.0")
	// Two signals that arrive together, as from timeout(1), count as one.
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGCONT} {
		Signal(t, j.client.Process.Pid, signal)
	}
	j.client.End(t).Expect(t, 1, "was killed")
	expectEntries(t, filepath.Dir(j.output))
}

func TestClusterCleansUpAfterADetachedJob(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-r").begin("--detach")
	j.client.End(t).Expect(t, 0)
	j.await("r-000000.1.0")
	j.cluster.Output(t, "app", "kill", j.id)
	j.cluster.Bobbin(t, "app", "wait", j.id).Expect(t, 1)
	expectEntries(t, filepath.Dir(j.output))
}

func TestDoomedJobEndsEarlyAndSaysWhy(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "fail-r").begin("--reduces", "200")
	j.client.End(t).Expect(t, 1, "failed 4 times", "failing as ordered", "last words of r-", "on node", "partition")
	if attempts := len(j.attempts()); attempts > 150 {
		t.Errorf("%d attempts ran", attempts)
	}
	expectEntries(t, filepath.Dir(j.output))
}

func TestInputThatANodeLacksIsNotShared(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-m-000000.1.0", "fail-m-000000.1.0").begin()
	j.await("m-000000.1.0")
	if err := os.Remove(filepath.Join(j.input, "0")); err != nil {
		t.Fatal(err)
	}
	j.lift("hold-m-000000.1.0")
	j.client.End(t).Expect(t, 1, "not shared on node")
}
