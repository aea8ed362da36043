package engine

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/bobbin/bobbin/mrapp/conf"
)

// Kind tells maps from reduces. Its value is the letter in their ids and file names.
type Kind byte

// The kinds of task.
const (
	Map    Kind = 'm'
	Reduce Kind = 'r'
)

// Assignment is everything that one task attempt needs. A task takes nothing
// from its process, which it may share with others.
type Assignment struct {
	JobID, AttemptID string // as people and Streaming scripts see them
	Kind             Kind
	Index            int // the map's split or the reducer's partition
	Attempt          int // from 0
	Maps, Reducers   int
	Split            []byte // a map's Split.Data
	Config           conf.Config

	Dir         string        // holds the shipped files and unpacked archives
	ScratchDir  string        // for spills, which are unlinked as they are made; Dir if empty
	MapOutput   string        // the path at which a map publishes its segment file
	Env         []string      // for storage's credentials and for child processes
	Stderr      io.Writer     // the attempt's log
	MemoryBytes int64         // the container's limit
	OwnsProcess bool          // the task may tune the garbage collector, and count the process's CPU and memory as its own
	ReportEvery time.Duration // between calls of Link.Progress; a second if zero
	OnPhase     func(Phase)   // if set, is told of each phase as it starts

	Output Output // where a reducer, or the map of a map-only job, writes
	// OutputDir, if set, returns the path or URL of a directory whose files are committed with Output's.
	OutputDir func() (string, error)
}

// Output is an attempt's share of the job's output, which the caller of the task commits or aborts.
type Output interface {
	// Create makes a file. Its name is relative, and may hold slashes. Close makes it durable.
	Create(ctx context.Context, name string) (io.WriteCloser, error)
}

// Link is a running task's view of its master and of the nodes. It is used from several goroutines.
type Link interface {
	// Progress is called every Assignment.ReportEvery.
	Progress(Progress)
	// MapEvents waits until there are events that it has not returned yet.
	MapEvents(ctx context.Context) ([]MapEvent, error)
	// Fetch asks one node for a partition of several map outputs, and calls
	// each with the index, size and content of one segment after another. It
	// stops at the first failure, and returns an error of each unchanged.
	// The task watches for stalls, and cancels ctx.
	Fetch(ctx context.Context, node string, files []string, partition int, each func(i int, size int64, segment io.Reader) error) error
	// FetchFailed reports an output that was missing, corrupt or stalled. The task
	// keeps trying, with pauses, and reporting, until an event replaces the output.
	FetchFailed(output MapEvent, cause error)
}

// MapEvent tells reducers where a map's output is, or that it is there no longer.
type MapEvent struct {
	Map      int
	Attempt  int
	Obsolete bool   // stop fetching this attempt's output: another event will follow
	Node     string // passed to Link.Fetch
	File     string // passed to Link.Fetch
	Checksum uint32 // the map's Result.Checksum
	Empty    bool   // this reducer's partition is known to be empty, and need not be fetched
}

// ErrStaleInput ends a reducer that holds a map's output, and learns while it still fetches that
// a rerun of the map gave other bytes. It is not the reducer's fault.
var ErrStaleInput = errors.New("a map ran again and gave different output")

// ErrBadInput marks a failure that every attempt would meet, such as a line over the limit.
var ErrBadInput = errors.New("bad input")

// Phase is the stage that a task is in.
type Phase string

// The phases of a map, and then of a reducer.
const (
	PhaseMap     Phase = "map"
	PhaseSort    Phase = "sort"
	PhaseShuffle Phase = "shuffle"
	PhaseMerge   Phase = "merge"
	PhaseReduce  Phase = "reduce"
)

// Progress is a running task's state.
type Progress struct {
	Phase    Phase
	Fraction float64 // of the whole task, from 0 to 1
	Advanced bool    // since the last report the task worked, or waited for maps; a time-out counts from the last true
	Status   string  // the user's
	Counters Counters
}

// Result is what a successful attempt leaves.
type Result struct {
	Counters       Counters
	Status         string
	PartitionBytes []int64  // a map's segment sizes; 0 for an empty partition
	Checksum       uint32   // of a map's whole output
	HotKeys        []HotKey // a reducer's largest groups, largest first
}

// HotKey is a key with many records.
type HotKey struct {
	Key     string // printable and short
	Records int64
}

// Failure is the error of a failed attempt.
type Failure struct {
	Err   error
	Input string // the file and offset, or the key, being read; may be empty
	Stack string // of a panic
}

func (f *Failure) Error() string {
	if f.Input == "" {
		return f.Err.Error()
	}
	return f.Input + ": " + f.Err.Error()
}

func (f *Failure) Unwrap() error { return f.Err }

// MapShare is the part of a map's progress that reading its input makes up.
const MapShare = 0.9
