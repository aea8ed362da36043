// Package submit is the client's side of a job: it checks and plans a run, ships it, and records it with a cluster.
package submit

import (
	"time"

	"github.com/bobbin/bobbin/mrapp/conf"
)

// Options describe one run of a job. Only Output is needed, and Inputs if the job reads any.
type Options struct {
	Name   string   // in listings; the job's own by default
	Inputs []string // paths, URLs and globs
	Output string   // a directory that does not exist yet
	Args   []string // for the job's Check
	// Config holds the -D settings. Those whose names suggest a credential travel as secrets.
	Config conf.Config
	// Files are put, and Archives unpacked, into every task's directory. Each is PATH or PATH#NAME; PATH may be a URL.
	Files, Archives []string
	// Env is added to the tasks' environment, as NAME=VALUE. It travels as a secret.
	Env []string

	Queue      string
	Priority   int32
	Tags       []string
	NodeLabels map[string]string
	TimeLimit  time.Duration
	// RunID makes a second submission join the live or succeeded run with the same id.
	RunID string
	// Executable is a build of this program for the nodes, if this one cannot run there.
	Executable string
	// HadoopPaths makes paths without a scheme follow fs.defaultFS.
	HadoopPaths bool
}
