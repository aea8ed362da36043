// Package e2e tests Bobbin as its users run it: the real program, as separate
// processes. Its harness also serves the suites that need Java or Python.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin/container"
)

// patience bounds every wait. It is long because it only matters to a test that fails.
const patience = 3 * time.Minute

// scratch holds the program and the shared cluster for one run of a package's tests.
var scratch string

// Main is the TestMain of a package that uses the harness.
func Main(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "bobbin-e2e-"); err == nil {
		err = os.Chmod(scratch, 0o755) // Containers of other users run the program too.
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	if err := errors.Join(stopShared(), container.RemoveAll(scratch)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// Root returns the repository's top directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

var buildProgram = sync.OnceValues(func() (string, error) {
	program := filepath.Join(scratch, "bin", "bobbin")
	return program, build(Root(), "./cmd/bobbin", program)
})

func build(dir, pkg, output string) error {
	command := exec.Command("go", "build", "-ldflags=-s -w", "-o", output, pkg)
	command.Dir = dir
	if text, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("go build %s: %w\n%s", pkg, err, text)
	}
	return nil
}

// Build compiles a main package, named relative to dir, and returns the program's path.
func Build(t testing.TB, dir, pkg string) string {
	t.Helper()
	output := filepath.Join(t.TempDir(), "program")
	if err := build(dir, pkg, output); err != nil {
		t.Fatal(err)
	}
	return output
}

// Program returns the path of the bobbin program, which is built once.
func Program(t testing.TB) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("daemons run on Linux only")
	}
	program, err := buildProgram()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// Command returns a command that ends with the test, finds bobbin on its PATH, and sees no cluster of the developer's.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	bin := filepath.Dir(Program(t))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.WaitDelay = patience
	command.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "BOBBIN_") })
	command.Env = append(command.Env, "HOME="+scratch, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return command
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (r Result) String() string {
	return fmt.Sprintf("status %d\nstdout:\n%s\nstderr:\n%s", r.Status, r.Stdout, r.Stderr)
}

// Expect fails the test unless the command ended with the status, and stderr holds each phrase.
func (r Result) Expect(t testing.TB, status int, phrases ...string) Result {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want status %d, got %s", status, r)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Stderr, phrase) {
			t.Fatalf("want %q on stderr, got %s", phrase, r)
		}
	}
	return r
}

// Process is a command that has been started.
type Process struct {
	*exec.Cmd
	stdout, stderr lockedBuffer
}

// Begin starts a command, collecting its output.
func Begin(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: command}
	command.Stdout, command.Stderr = &p.stdout, &p.stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

// SoFar returns the output up to now.
func (p *Process) SoFar() Result { return Result{Stdout: p.stdout.String(), Stderr: p.stderr.String()} }

// End waits for the command.
func (p *Process) End(t testing.TB) Result {
	t.Helper()
	if err := p.Wait(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			t.Fatalf("%s: %v\n%s", p.Cmd, err, p.SoFar())
		}
	}
	result := p.SoFar()
	result.Status = p.ProcessState.ExitCode()
	return result
}

// Run runs a command to its end.
func Run(t testing.TB, command *exec.Cmd) Result {
	t.Helper()
	return Begin(t, command).End(t)
}

// Bobbin runs the program with no cluster configured.
func Bobbin(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, Command(t, Program(t), args...))
}

// Eventually waits for a condition, which it names if it gives up.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
