package storage

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// TaskCommit makes one attempt's files those of its task.
type TaskCommit struct {
	Task     string // letters, digits, "_" and "-"
	Manifest Manifest
	Payload  []byte // the master's own, such as counters; a successor gets it back
}

// CommitOptions shape a job's commit.
type CommitOptions struct {
	// Tasks is how many tasks must have committed.
	Tasks int
	// NoSuccessFile leaves out _SUCCESS, except on an object store, where it is the commit.
	NoSuccessFile bool
}

// Committer is one master's hold on its job's output. Calls for different tasks may run at once.
type Committer struct {
	out       Output
	session   driver.Session
	recovered []TaskCommit

	mu    sync.Mutex
	tasks map[string]driver.TaskRecord
}

// TakeOver gives the output to the master with this attempt number, from 1 up.
// From then on, earlier masters fail with [ErrFenced].
func (s *Store) TakeOver(ctx context.Context, out Output, master int) (*Committer, error) {
	c := &Committer{out: out, tasks: map[string]driver.TaskRecord{}}
	var records []driver.TaskRecord
	err := s.onOutput(ctx, "take over", out, func(o driver.Output) (err error) {
		if master < 1 {
			return fmt.Errorf("masters are numbered from 1, not %d", master)
		}
		c.session, records, err = o.TakeOver(ctx, master)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(records, byTask)
	for _, record := range records {
		c.tasks[record.Task] = record
		manifest := driver.TaskRecord{Attempt: record.Attempt, Files: record.Files}.Encode()
		c.recovered = append(c.recovered, TaskCommit{Task: record.Task, Manifest: manifest, Payload: record.Payload})
	}
	return c, nil
}

func byTask(a, b driver.TaskRecord) int { return strings.Compare(a.Task, b.Task) }

// Recovered returns the tasks that earlier masters committed. They need not run again.
func (c *Committer) Recovered() []TaskCommit { return c.recovered }

// CommitTask records a task's commit for this master and its successors.
// It fails with [ErrCommitted] if the task has committed with another attempt.
func (c *Committer) CommitTask(ctx context.Context, commit TaskCommit) error {
	return c.out.failure("commit task "+commit.Task+" to", c.commitTask(ctx, commit))
}

func (c *Committer) commitTask(ctx context.Context, commit TaskCommit) error {
	record, err := decodeCommit(commit)
	if err != nil {
		return err
	}
	c.mu.Lock()
	earlier, committed := c.tasks[commit.Task]
	c.mu.Unlock()
	switch {
	case committed && earlier.Attempt != record.Attempt:
		return ErrCommitted
	case committed:
		return nil
	}
	if err := c.session.Record(ctx, record); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tasks[commit.Task] = record
	return nil
}

// decodeCommit checks every part of a commit that will end up in a path.
func decodeCommit(commit TaskCommit) (driver.TaskRecord, error) {
	record, err := driver.DecodeTaskRecord(commit.Manifest)
	if err != nil {
		return record, err
	}
	record.Task, record.Payload = commit.Task, commit.Payload
	for _, file := range record.Files {
		if err := checkName(string(file.Name)); err != nil {
			return record, err
		}
	}
	if err := checkID(record.Task); err != nil {
		return record, err
	}
	return record, checkID(record.Attempt)
}

// RevokeTask undoes a task's commit, so that it can run again. It must not follow a call of Commit.
func (c *Committer) RevokeTask(ctx context.Context, task string) error {
	err := checkID(task)
	if err == nil {
		err = c.session.Forget(ctx, task)
	}
	if err != nil {
		return c.out.failure("revoke task "+task+" from", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tasks, task)
	return nil
}

// Commit makes the committed tasks' files the output, all or none. It never
// replaces anything, but fails with [ErrExists]. Until [Store.Cleanup], this
// master or a successor may call it again, whatever became of the first call.
func (c *Committer) Commit(ctx context.Context, opts CommitOptions) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	tasks := slices.SortedFunc(maps.Values(c.tasks), byTask)
	err := checkDistinct(tasks)
	if len(tasks) != opts.Tasks {
		err = fmt.Errorf("%d tasks have committed, but the job has %d", len(tasks), opts.Tasks)
	}
	if err == nil {
		err = c.session.Publish(ctx, tasks, !opts.NoSuccessFile)
	}
	return c.out.failure("commit", err)
}

// checkDistinct refuses files that would take each other's place.
func checkDistinct(tasks []driver.TaskRecord) error {
	writers := map[string]string{}
	for _, task := range tasks {
		for _, file := range task.Files {
			if other, taken := writers[string(file.Name)]; taken {
				return fmt.Errorf("tasks %s and %s both wrote %s", other, task.Task, file.Name)
			}
			writers[string(file.Name)] = task.Task
		}
	}
	for name, task := range writers {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if other, taken := writers[dir]; taken {
				return fmt.Errorf("task %s wrote the file %s, which task %s used as a directory", other, dir, task)
			}
		}
	}
	return nil
}
