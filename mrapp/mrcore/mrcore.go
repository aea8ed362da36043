// Package mrcore lets Bobbin's simulation reach the MapReduce master's pure logic,
// which Go's rule for internal packages would hide from it. It is not for other use.
package mrcore

import "github.com/bobbin/bobbin/mrapp/internal/jobstate"

// Job and the other types are documented where they are declared.
type (
	Job        = jobstate.Job
	Config     = jobstate.Config
	Policy     = jobstate.Policy
	Split      = jobstate.Split
	TaskID     = jobstate.TaskID
	AttemptID  = jobstate.AttemptID
	Winner     = jobstate.Winner
	Result     = jobstate.Result
	Counter    = jobstate.Counter
	Progress   = jobstate.Progress
	Failure    = jobstate.Failure
	FetchFault = jobstate.FetchFault

	Event       = jobstate.Event
	Granted     = jobstate.Granted
	Exited      = jobstate.Exited
	NodeGone    = jobstate.NodeGone
	Progressed  = jobstate.Progressed
	Succeeded   = jobstate.Succeeded
	Failed      = jobstate.Failed
	FetchFailed = jobstate.FetchFailed
	Tick        = jobstate.Tick

	Effect     = jobstate.Effect
	Ask        = jobstate.Ask
	Launch     = jobstate.Launch
	Release    = jobstate.Release
	Won        = jobstate.Won
	OutputLost = jobstate.OutputLost
	Commit     = jobstate.Commit
	Fail       = jobstate.Fail
)

// These are documented where they are declared.
const (
	Map          = jobstate.Map
	Reduce       = jobstate.Reduce
	TickInterval = jobstate.TickInterval
)

// NewJob is jobstate.New.
var NewJob = jobstate.New
