package mrapp

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// Task is a running task's view of its job, like Hadoop's Context. Its methods are
// safe for concurrent use, except InputFile and InputOffset, which belong to the goroutine that reads.
//
// Tasks may share a process, as they do under mrtest, so take the directory
// and the environment from here and not from package os.
type Task struct {
	*attempt
	reading position // nil outside a mapper
}

// attempt is what the goroutines of a parallel mapper share.
type attempt struct {
	state      *engine.Task
	job        *Job
	store      *storage.Store
	split      Split
	localFiles map[string]string // in the client, where shipped files still are

	mu       sync.Mutex
	deferred []func() error
}

type position interface {
	File() string
	Offset() int64
}

// HadoopPaths is the setting that makes input paths without a scheme follow fs.defaultFS.
var HadoopPaths = conf.Bool("bobbin.hadoop.paths", false, "Paths without a scheme follow fs.defaultFS, as they do on Hadoop.")

func newTask(state *engine.Task, job *Job) *Task {
	store := storage.New(storage.Env{Dir: state.Dir, Vars: state.Env, Properties: state.Config, Hadoop: HadoopPaths.Get(state.Config)})
	return &Task{attempt: &attempt{state: state, job: job, store: store}}
}

// Context ends when the task fails or is killed.
func (t *Task) Context() context.Context { return t.state.Context() }

// Config returns the job's configuration, which a task must not change.
func (t *Task) Config() conf.Config { return t.state.Config }

// JobID returns the id of the job's run.
func (t *Task) JobID() string { return t.state.JobID }

// AttemptID returns the id of this attempt of the task.
func (t *Task) AttemptID() string { return t.state.AttemptID }

// IsMap tells a map from a reducer.
func (t *Task) IsMap() bool { return t.state.Kind == engine.Map }

// Index returns the number of a map's split or of a reducer's partition, from 0.
func (t *Task) Index() int { return t.state.Index }

// Attempt returns how many attempts of this task came before.
func (t *Task) Attempt() int { return t.state.Attempt }

// Maps returns the job's number of maps.
func (t *Task) Maps() int { return t.state.Maps }

// Reducers returns the job's number of reducers.
func (t *Task) Reducers() int { return t.state.Reducers }

// Dir returns the task's directory, which holds the shipped files.
func (t *Task) Dir() string { return t.state.Dir }

// File returns the path of a shipped file, or of the directory of a shipped archive.
func (t *Task) File(name string) string {
	if path, ok := t.localFiles[name]; ok {
		return path
	}
	return filepath.Join(t.state.Dir, name)
}

// Env returns the environment for a child process, as KEY=value. It lacks the
// job's storage credentials, which a script that prints its environment would log.
func (t *Task) Env() []string {
	return slices.DeleteFunc(slices.Clone(t.state.Env), func(entry string) bool { return strings.HasPrefix(entry, storage.EnvAccess+"=") })
}

// Stderr returns the task's log, whose tail is shown if the task fails.
func (t *Task) Stderr() io.Writer {
	if t.state.Stderr == nil {
		return io.Discard
	}
	return t.state.Stderr
}

// Memory returns the limit of the task's container, in bytes.
func (t *Task) Memory() int64 { return t.state.MemoryBytes }

// MaxRecordSize returns the size in bytes past which a reader must refuse a record.
func (t *Task) MaxRecordSize() int {
	limit := min(t.Memory()/8, 1<<30)
	if set := maxRecordSize.Get(t.Config()); set > 0 {
		limit = min(limit, set)
	}
	return int(limit)
}

// Split returns a map's split.
func (t *Task) Split() Split { return t.split }

// InputFile returns the path of the file that the current record came from.
func (t *Task) InputFile() string {
	if t.reading == nil {
		return ""
	}
	return t.reading.File()
}

// InputOffset returns where the current record starts in its file, after any decompression.
func (t *Task) InputOffset() int64 {
	if t.reading == nil {
		return 0
	}
	return t.reading.Offset()
}

// Progress tells the master that the task is not stuck. Reading, emitting and counting do so too.
func (t *Task) Progress() { t.state.Advance() }

// SetStatus sets the line that is shown beside the task.
func (t *Task) SetStatus(status string) { t.state.SetStatus(status) }

// Fail fails the task, from code that has no error to return. It does not stop the caller.
func (t *Task) Fail(err error) { t.state.Fail(err) }

// BadInput marks an error as one that every attempt would meet, so that the job fails without retries.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return engine.BadInput(err)
}

// At names the input that err is about, for a mapper that has read ahead of its work.
func At(input string, err error) error { return engine.At(input, err) }

// Counter is a total over the job. Only the attempt that commits adds to it.
type Counter struct {
	value *atomic.Int64
	state *engine.Task
}

// Counter finds or makes a counter. Keep the result: looking it up costs more than adding to it.
func (t *Task) Counter(group, name string) Counter {
	return Counter{t.state.Counter(group, name), t.state}
}

// Add adds n to the counter.
func (c Counter) Add(n int64) {
	c.value.Add(n)
	c.state.Advance()
}

// Value returns what this task has counted so far.
func (c Counter) Value() int64 { return c.value.Load() }

// Defer has f called after the mapper or reducer ends, however it ends, and before
// the task commits. Calls run in reverse order, and an error fails the task.
func (t *Task) Defer(f func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deferred = append(t.deferred, f)
}

// run calls the task's body, and then what was deferred.
func (t *Task) run(body func() error) error {
	defer t.store.Close()
	err := engine.Protect(body)
	for {
		t.mu.Lock()
		deferred := t.deferred
		t.deferred = nil
		t.mu.Unlock()
		if len(deferred) == 0 {
			return t.cause(err)
		}
		for _, f := range slices.Backward(deferred) {
			if late := engine.Protect(f); err == nil {
				err = late
			}
		}
	}
}

// cause prefers the failure that ended the task to err, which may only be its effect.
func (t *Task) cause(err error) error {
	if first := t.state.Err(); first != nil && !errors.Is(err, first) {
		return first
	}
	return err
}

// begin starts a map on its split.
func (t *Task) begin(split Split) {
	t.split = split
	read, size := t.state.Counter(engine.InputGroup, engine.BytesRead), float64(max(split.size(), 1))
	t.state.Enter(engine.PhaseMap, func() float64 { return engine.MapShare * min(float64(read.Load())/size, 1) })
}

// abort fails the task from code that has neither a Task nor an error to return.
func abort(err error) { panic(engine.Abort{Err: err}) }
