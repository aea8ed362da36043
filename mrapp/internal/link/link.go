// Package link is the connection between a task attempt and its master. Both
// are the same executable, so it is private to them: gob over one TCP
// connection, which costs a task less to set up than HTTP would, and whose end
// tells the task at once that its master is gone.
//
//	task:   | its secret |                            | Update | Update | ... | last Update |
//	master:              | its secret | Assignment | Outputs | Outputs | ...                | close |
//
// The master makes both secrets for each attempt, and they open one connection.
// Off loopback the link is TLS, with a certificate that the master makes and its tasks pin.
package link

import (
	"time"

	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

// EnvInvitation is the variable that gives a task what Server.Invite returned.
const EnvInvitation = "BOBBIN_MASTER_LINK"

const (
	secretBytes = 26 // of rand.Text
	// handshakeTimeout is long because a busy master is no reason to fail a task.
	handshakeTimeout = time.Minute
)

// Assignment is an attempt's work.
type Assignment struct {
	Application    string
	Attempt        jobstate.AttemptID
	Program        string
	Maps, Reducers int
	Split          []byte
	Config         conf.Config
	Output         jobfile.Location
	MemoryBytes    int64
	Heartbeat      time.Duration
	ShuffleToken   string // for reducers
}

// Update is a message from a task. One field is set. Result or Failure is the last.
type Update struct {
	Progress *jobstate.Progress
	Fault    *jobstate.FetchFault
	Result   *jobstate.Result
	Failure  *jobstate.Failure
}

// Outputs tells a reducer of map outputs.
type Outputs []engine.MapEvent
