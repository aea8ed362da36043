package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Task is the live state of one attempt, shared by the user's code and the
// record path. Its methods are safe for concurrent use.
type Task struct {
	Assignment

	ctx    context.Context
	cancel context.CancelCauseFunc

	// polls counts reports and failures. See Meter.
	polls    atomic.Uint32
	advanced atomic.Bool

	mu       sync.Mutex
	counters map[counterName]*atomic.Int64
	status   string
	phase    Phase
	fraction func() float64
	hotKeys  []HotKey
}

type counterName struct{ group, name string }

// NewTask starts an attempt's state. The caller ends it with Close.
func NewTask(ctx context.Context, a Assignment) *Task {
	t := &Task{Assignment: a, counters: map[counterName]*atomic.Int64{}}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(t.ctx, func() { t.polls.Add(1) })
	return t
}

// Close cancels the task's context.
func (t *Task) Close() { t.cancel(nil) }

// Context ends when the task fails or is killed.
func (t *Task) Context() context.Context { return t.ctx }

// Fail ends the task, unless err is nil. The first cause is the one reported.
func (t *Task) Fail(err error) {
	if err == nil {
		return
	}
	t.cancel(err)
	t.polls.Add(1)
}

// Err returns the task's first failure, or why it was cancelled.
func (t *Task) Err() error { return context.Cause(t.ctx) }

// Protect calls f, and turns a panic into a *Failure.
func Protect(f func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case Abort:
			err = cause.Err
		default:
			err = &Failure{Err: fmt.Errorf("panic: %v", cause), Stack: string(debug.Stack())}
		}
	}()
	return f()
}

// Abort is a panic that Protect turns into a plain error, for code that has no error to return.
type Abort struct{ Err error }

// At adds to err the input that was being read, unless it names one already.
func At(input string, err error) error {
	if err == nil {
		return nil
	}
	failure := Failure{Err: err}
	if f, ok := err.(*Failure); ok { //nolint:errorlint // A wrapped Failure keeps its wrapper's words.
		failure = *f
	} else if f, ok := errors.AsType[*Failure](err); ok {
		if f.Input != "" {
			return err
		}
		failure.Stack = f.Stack
	}
	if failure.Input == "" {
		failure.Input = input
	}
	return &failure
}

// BadInput marks err as ErrBadInput, without changing its text.
func BadInput(err error) error { return badInput{err} }

type badInput struct{ error }

func (b badInput) Unwrap() []error { return []error{b.error, ErrBadInput} }

// Counter finds or makes a counter. One too many fails the task.
func (t *Task) Counter(group, name string) *atomic.Int64 {
	key := counterName{group, name}
	t.mu.Lock()
	c, ok := t.counters[key]
	full := len(t.counters) >= MaxCounters
	if !ok {
		c = new(atomic.Int64)
		if !full {
			t.counters[key] = c
		}
	}
	t.mu.Unlock()
	if !ok && full {
		t.Fail(BadInput(fmt.Errorf("counter %q of group %q is one too many: a task may have %d", name, group, MaxCounters)))
	}
	return c
}

// Count adds to one of Hadoop's task counters.
func (t *Task) Count(name string, n int64) { t.Counter(TaskGroup, name).Add(n) }

// Advance notes that the task is not stuck.
func (t *Task) Advance() {
	if !t.advanced.Load() {
		t.advanced.Store(true)
	}
}

// SetStatus records the user's line of status.
func (t *Task) SetStatus(status string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status = status
	t.Advance()
}

// Enter starts a phase. Fraction, which any goroutine may call, gives the whole task's progress.
func (t *Task) Enter(phase Phase, fraction func() float64) {
	t.mu.Lock()
	t.phase, t.fraction = phase, fraction
	t.mu.Unlock()
	t.Advance()
	if t.OnPhase != nil {
		t.OnPhase(phase)
	}
}

// SetHotKeys records a reducer's largest groups.
func (t *Task) SetHotKeys(keys []HotKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hotKeys = keys
}

// Poll returns the task's progress since the last call.
func (t *Task) Poll() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := Progress{Phase: t.phase, Advanced: t.advanced.Swap(false), Status: t.status, Counters: Counters{}}
	if t.fraction != nil {
		p.Fraction = min(max(t.fraction(), 0), 1)
	}
	for key, c := range t.counters {
		p.Counters.Add(key.group, key.name, c.Load())
	}
	t.polls.Add(1)
	return p
}

// Result returns what the task has counted and noted.
func (t *Task) Result() *Result {
	p := t.Poll()
	t.mu.Lock()
	defer t.mu.Unlock()
	return &Result{Counters: p.Counters, Status: p.Status, HotKeys: t.hotKeys}
}

// Meter counts records on one goroutine at a time, with no atomic write for
// each. It publishes its count, and notices the task's end, at the first record after a poll.
type Meter struct {
	polls   *atomic.Uint32
	seen    uint32
	pending int64
	closed  bool
	task    *Task
	counter *atomic.Int64
}

// Meter returns a meter for one of Hadoop's task counters.
func (t *Task) Meter(name string) Meter {
	return Meter{polls: &t.polls, seen: t.polls.Load() - 1, task: t, counter: t.Counter(TaskGroup, name)}
}

// Tick counts a record, and reports whether the task should go on.
func (m *Meter) Tick() bool {
	m.pending++
	return m.polls.Load() == m.seen || m.Flush()
}

// Live reports whether the task should go on, and counts nothing.
func (m *Meter) Live() bool { return m.polls.Load() == m.seen || m.Flush() }

// Add counts records.
func (m *Meter) Add(records int) { m.pending += int64(records) }

// Flush publishes the count, and reports whether the task should go on.
func (m *Meter) Flush() bool {
	polls := m.polls.Load()
	m.counter.Add(m.pending)
	m.pending = 0
	m.task.Advance()
	if m.closed {
		m.task.Fail(errors.New("a record was emitted after its mapper or reducer had returned"))
	}
	if m.task.ctx.Err() != nil {
		return false
	}
	m.seen = polls
	return true
}

// Close publishes the count. A later Tick fails the task, and reports false.
func (m *Meter) Close() {
	m.Flush()
	m.closed = true
	m.seen--
}
