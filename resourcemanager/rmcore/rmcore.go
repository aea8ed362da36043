// Package rmcore lets Bobbin's simulation reach the managers' pure logic, which
// Go's rule for internal packages would hide from it. It is not for other use.
package rmcore

import (
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// Leader and the other types are documented where they are declared.
type (
	Leader   = leader.Leader
	Options  = leader.Options
	Batch    = leader.Batch
	Caller   = leader.Caller
	Session  = leader.Session
	Delivery = leader.Delivery
	Start    = leader.Start
	Events   = leader.Events
	State    = state.State
	Applier  = state.Applier
)

// These are documented where they are declared.
const (
	Master     = scheduler.Master
	InService  = state.InService
	Granted    = state.Granted
	Exited     = state.Exited
	NodeGone   = state.NodeGone
	Preempting = state.Preempting
	Committing = state.Committing
	Succeeded  = state.Succeeded
	Failed     = state.Failed
	Killed     = state.Killed
)

// These are documented where they are declared.
var (
	NewLeader    = leader.New
	NewState     = state.New
	NewApplier   = state.NewApplier
	DecodeState  = state.Decode
	ErrOutOfTurn = state.ErrOutOfTurn
)
