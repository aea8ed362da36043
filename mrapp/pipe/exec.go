package pipe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/mrapp"
)

func (c Command) exec(ctx context.Context, task *mrapp.Task, stdio [3]*os.File) (*exec.Cmd, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("it is empty")
	}
	program, err := container.LookPath(task.Dir(), c.Args[0], c.searchPath(task))
	if err != nil {
		return nil, fmt.Errorf("%w; a script must be shipped with the job", err)
	}
	start := func(path string, args ...string) (*exec.Cmd, error) {
		child := exec.CommandContext(ctx, path, args...)
		child.Dir, child.Env = task.Dir(), c.Env
		child.Stdin, child.Stdout, child.Stderr = stdio[0], stdio[1], stdio[2]
		return child, child.Start()
	}
	child, err := start(program, c.Args[1:]...)
	// A script that this process has just written stays busy while a sibling that was forked meanwhile holds it open.
	for pause := time.Millisecond; errors.Is(err, syscall.ETXTBSY) && pause < 3*time.Second; pause *= 2 {
		time.Sleep(pause)
		child, err = start(program, c.Args[1:]...)
	}
	if errors.Is(err, syscall.ENOEXEC) && isPlainScript(head(program)) {
		// As execvp does, take text without a #! line for a shell script.
		child, err = start("/bin/sh", slices.Concat([]string{program}, c.Args[1:])...)
	}
	if err != nil {
		return nil, container.ExplainStart(task.Dir(), program, err)
	}
	return child, nil
}

// searchPath is the child's PATH, and behind it the task's.
func (c Command) searchPath(task *mrapp.Task) string {
	var paths []string
	for _, env := range [][]string{c.Env, task.Env()} {
		for _, entry := range slices.Backward(env) {
			if path, ok := strings.CutPrefix(entry, "PATH="); ok {
				paths = append(paths, path)
				break
			}
		}
	}
	return strings.Join(slices.Compact(paths), string(filepath.ListSeparator))
}

// head returns the start of a regular file, or nothing.
func head(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 256)) // only a hint depends on it
	return data
}

func isPlainScript(head []byte) bool {
	return len(head) > 0 && !bytes.HasPrefix(head, []byte("#!")) && !bytes.HasPrefix(head, []byte("\ufeff")) &&
		!bytes.ContainsAny(head, "\x00\r")
}

// failure describes a child that has been reaped, and has not succeeded.
func (p *Process) failure() error {
	if p.task.Context().Err() != nil {
		return context.Cause(p.task.Context())
	}
	status, _ := p.child.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case p.err != nil && status.ExitStatus() <= 0:
		return fmt.Errorf("command %s: %w", p.command, p.err)
	case status.Signal() == syscall.SIGKILL:
		return fmt.Errorf("command %s was killed by signal 9, which often means that it ran out of memory", p.command)
	case status.Signaled():
		return fmt.Errorf("command %s was killed by signal %d (%v)", p.command, status.Signal(), status.Signal())
	}
	return fmt.Errorf("command %s exited with status %d%s", p.command, status.ExitStatus(), p.hint(status.ExitStatus()))
}

// hint looks for the usual reasons why a script that works for its author fails on a node.
func (p *Process) hint(status int) string {
	dir := p.task.Dir()
	if err := container.ExplainStatus127(dir, p.child.Path, p.command.searchPath(p.task)); status == 127 && err != nil {
		return ": " + err.Error()
	}
	if shells := []string{"sh", "bash", "dash", "ksh", "zsh"}; slices.Contains(shells, filepath.Base(p.child.Path)) {
		for _, arg := range p.command.Args[1:] {
			if bytes.Contains(head(filepath.Join(dir, arg)), []byte("\r\n")) {
				return fmt.Sprintf(": the lines of %s end in CRLF, which a shell does not accept; run dos2unix on it", arg)
			}
		}
	}
	return ""
}
