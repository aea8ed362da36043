// Package mrtest runs jobs inside a plain "go test". The master, the tasks, the
// shuffle and the commit are the real ones, on goroutines in place of a cluster.
//
//	result, err := mrtest.Run(t, job, mrapp.Options{Inputs: []string{mrtest.Input(t, "b a b\n")}})
//	// result.Lines() is {"a\t1", "b\t2"}
//
// All tasks share the test's process, so they must take their directory and environment from their Task.
package mrtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/mrapp"
)

// Result is what a run left. It is never nil, also after a failure.
type Result struct {
	// Output is the output's directory: a temporary one, unless the options named another.
	Output   string
	Counters mrapp.Counters
	// Report has the attempts, failures and notes. After Drive, it and Counters are the last job's.
	Report *pb.Report

	t testing.TB
}

// Run runs a job to its end. The error is what the command line would print.
func Run(t testing.TB, job *mrapp.Job, options mrapp.Options) (*Result, error) {
	t.Helper()
	return inSession(t, options, func(s *mrapp.Session, options mrapp.Options) error {
		_, err := s.Run(t.Context(), job, options)
		return err
	})
}

// Drive runs a driver, and the jobs that it submits. It does not call the driver's Flags.
func Drive(t testing.TB, driver *mrapp.Driver, options mrapp.Options) (*Result, error) {
	t.Helper()
	return inSession(t, options, func(s *mrapp.Session, options mrapp.Options) error { return s.Drive(t.Context(), driver, options) })
}

func inSession(t testing.TB, options mrapp.Options, do func(*mrapp.Session, mrapp.Options) error) (*Result, error) {
	t.Helper()
	c := &cluster{dir: t.TempDir(), log: t.Output()}
	if options.Output == "" {
		options.Output = filepath.Join(c.dir, "output")
	}
	session, err := mrapp.Connect(mrapp.SessionOptions{Runner: c.submit, Stderr: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	err = do(session, options)
	result := &Result{Output: options.Output, Report: c.close(), t: t}
	result.Counters = mrapp.CountersOf(result.Report)
	return result, errors.Join(err, session.Close())
}

// Input returns a temporary directory with one file for each content, in that order.
func Input(t testing.TB, contents ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i, content := range contents {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("input-%05d", i)), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Files returns the content of each output file but _SUCCESS, by its path inside the output.
func (r *Result) Files() map[string]string {
	r.t.Helper()
	files := map[string]string{}
	r.walk(func(name, content string) { files[name] = content })
	return files
}

// Lines returns the lines of the output files, in the order of their names.
func (r *Result) Lines() []string {
	r.t.Helper()
	var lines []string
	r.walk(func(_, content string) {
		for line := range strings.Lines(content) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	})
	return lines
}

func (r *Result) walk(visit func(name, content string)) {
	r.t.Helper()
	dir := os.DirFS(r.Output)
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == "_SUCCESS" {
			return err
		}
		content, err := fs.ReadFile(dir, name)
		visit(name, string(content))
		return err
	})
	if err != nil {
		r.t.Fatalf("read the output %s: %v", r.Output, err)
	}
}
