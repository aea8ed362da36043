// Package engine is the contract between the typed job API above it and the
// machinery that plans, schedules and runs tasks below it. It knows records
// only as bytes.
package engine

import (
	"context"

	"github.com/bobbin/bobbin/mrapp/conf"
)

// Job is a job with its types erased.
type Job struct {
	Name string
	// Plan runs in the client. It checks the configuration and the input, and creates nothing.
	Plan func(context.Context, Request) (*Plan, error)
	// Bind runs once in each task attempt.
	Bind func(*Task) (*Program, error)
}

// Request is what the user asks a job to do.
type Request struct {
	Config conf.Config
	Inputs []string          // paths, URLs or globs; relative ones are resolved against the process's directory
	Args   []string          // the command line's words that are not flags
	Env    []string          // the client's environment, in which storage finds its credentials
	Files  map[string]string // the local paths of the files to be shipped, by their names in a task's directory
}

// Plan is the work of one run. It depends on the request and the input alone.
type Plan struct {
	Config   conf.Config       // what tasks get: the request's, with the job's defaults and changes
	Splits   []Split           // one map each, in input order
	Reducers int               // 0 for a map-only job
	Files    map[string][]byte // made while planning, and to be shipped under these names
}

// Split is the input of one map.
type Split struct {
	Data  []byte   // opaque: comes back in Assignment.Split
	Size  int64    // bytes of input, if known
	Hosts []string // where the input is cheapest to read
	Label string   // for people, such as "file:///in/a.txt:0+1024"
}

// Program is a job bound to one task attempt. Its functions run the user's code, and may panic.
type Program struct {
	// Map reads the assignment's split. Out is nil in a map-only job, which writes the job's output.
	Map func(out Collector) error
	// Reduce reads sorted records and writes the job's output.
	Reduce func(in Records) error
	// NewCompare, if set, makes a function that orders keys, for one goroutine. The default is byte order.
	NewCompare func() Compare
	// NewFold, if set, makes a pairwise combiner for one goroutine.
	NewFold func() Fold
	// Combine, if set, is a reducer-style combiner. What it emits is partitioned and sorted again.
	Combine func(in Records, out Collector) error
	// ChildMemory is the share of the container's memory that the engine leaves to child processes.
	ChildMemory float64
}

// Compare orders two encoded keys.
type Compare func(a, b []byte) int

// Fold combines the encoded values of one key after another.
type Fold interface {
	// Add takes the key's next value, and does not keep the bytes.
	Add(value []byte)
	// Finish appends the combination of at least one value to dst, and forgets them.
	Finish(dst []byte) []byte
}

// Collector takes a map's output, from one goroutine at a time.
type Collector interface {
	// Add copies a record. A failure goes to Task.Fail, and later records are dropped.
	Add(partition int, key, value []byte)
	// Reserve takes memory out of the collector's budget for a table in front
	// of it, and returns how many bytes. It must precede the first Add.
	Reserve() int
}

// Records is a sorted stream.
type Records interface {
	// Next returns the next record, which is valid until the following call.
	Next() (key, value []byte, ok bool)
	// Err says why the stream ended early.
	Err() error
}
