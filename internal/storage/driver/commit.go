package driver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strings"
)

// SuccessFile marks a complete output.
const SuccessFile = "_SUCCESS"

// Output is the commit protocol for one job's output. Every method is safe to
// repeat after a failure or a crash.
type Output interface {
	// Claim makes the job's staging area.
	Claim(ctx context.Context) error
	// TakeOver fences all earlier masters, and returns the task commits that they recorded.
	TakeOver(ctx context.Context, master int) (Session, []TaskRecord, error)
	// NewAttempt starts the files of one attempt of a task.
	NewAttempt(ctx context.Context, master int, attempt string) (Attempt, error)
	// Cleanup fences every master, and removes all that the job wrote but a complete output.
	Cleanup(ctx context.Context) error
}

// Session is one master's hold on an output.
type Session interface {
	// Record durably notes a task's commit.
	Record(ctx context.Context, task TaskRecord) error
	// Forget undoes Record.
	Forget(ctx context.Context, task string) error
	// Publish makes the files of these tasks the output.
	Publish(ctx context.Context, tasks []TaskRecord, successFile bool) error
}

// Attempt holds the files of one attempt of a task.
type Attempt interface {
	// Dir is where other programs may put files, which Prepare then includes.
	Dir() string
	// Create starts the file that will have this path relative to the output.
	Create(ctx context.Context, name string) (Writer, error)
	// Prepare describes the attempt's files, all of them closed, once they are durable.
	Prepare(ctx context.Context) ([]StagedFile, error)
	// Abort removes the attempt's files.
	Abort(ctx context.Context) error
}

// StagedFile is a file that waits for the job's commit.
type StagedFile struct {
	Name   []byte   `json:"name"` // relative to the output; bytes, as it need not be UTF-8
	Size   int64    `json:"size"`
	Upload string   `json:"upload,omitempty"` // an object store's open upload
	Parts  []string `json:"parts,omitempty"`  // and the ETags of its parts
}

// TaskRecord is the stored form of an attempt's files and, once it has a Task, of a task's commit.
type TaskRecord struct {
	Version int          `json:"version"`
	Task    string       `json:"task,omitempty"`
	Attempt string       `json:"attempt"`
	Files   []StagedFile `json:"files"`
	Payload []byte       `json:"payload,omitempty"`
}

const recordVersion = 1

// Encode returns the record in the current version of its format.
func (r TaskRecord) Encode() []byte {
	r.Version = recordVersion
	data, err := json.Marshal(r)
	if err != nil {
		panic(err) // strings, bytes and integers always encode
	}
	return data
}

// DecodeTaskRecord is the inverse of [TaskRecord.Encode].
func DecodeTaskRecord(data []byte) (TaskRecord, error) {
	var r TaskRecord
	err := json.Unmarshal(data, &r)
	switch {
	case r.Version > recordVersion:
		return r, fmt.Errorf("task manifest has version %d, and this Bobbin reads up to %d", r.Version, recordVersion)
	case err != nil:
		return r, fmt.Errorf("damaged task manifest: %w", err)
	case r.Version < 1:
		return r, fmt.Errorf("damaged task manifest: it has no version")
	}
	return r, nil
}

const stagingMark = ".bobbin-staging-"

// StagingPrefix returns how the names of output's staging areas start. They are
// its siblings, and end in their job's id. A hash stands for the output's own
// name, which may be as long as a name can be.
func StagingPrefix(output string) string {
	sum := sha256.Sum256([]byte(path.Base(output)))
	return fmt.Sprintf("%s%x-", stagingMark, sum[:8])
}

// Staging returns the path of a job's staging area.
func Staging(output, job string) string {
	return path.Join(path.Dir(output), StagingPrefix(output)+job)
}

// IsStaging reports whether name is that of a staging area.
func IsStaging(name string) bool { return strings.HasPrefix(name, stagingMark) }
