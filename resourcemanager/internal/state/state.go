// Package state is the managers' replicated state machine.
//
// A State changes only by commands. Applying one uses no clock, randomness,
// map order or I/O, so every replica that applies the same entries holds the
// same State. A command checks everything before it changes anything: a plan
// that has gone stale is an ordinary refusal, and leaves no trace.
//
// The leader applies each command to a copy of its own through a Journal,
// which collects the accepted ones into log entries. Replicas call Apply.
//
// Exported fields are for reading. The protobuf messages, byte slices, Records
// and Addresses in a State are never changed in place, so a reader may keep them.
package state

import (
	"maps"
	"slices"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
)

// State is everything that the managers replicate. It is not safe for concurrent use.
type State struct {
	Entries       uint64    // how many entries have been applied
	NowMs         int64     // the latest time that a leader has stated
	Epoch         uint64    // of new application ids; 0 until the cluster is founded
	ReservedSeq   uint64    // application ids up to this one may have been issued
	Forgotten     api.AppID // the highest id that has been dropped from History
	LastNodeEpoch uint64

	QueueConfigs []*pb.QueueConfig
	Nodes        []*Node            // by slot; nil where one was removed
	Apps         map[api.AppID]*App // all that have not retired
	History      []*Record          // in order of retirement
	Artifacts    map[blob.Key]Artifact
	Unfiled      map[blob.Key][]byte // reports that are not yet on a majority's disks as files
	Tokens       map[string]*pb.Token
	Managers     map[string]Manager

	// These follow from the fields above.
	Queues     *scheduler.Queues
	Containers int
	Outcomes   map[pb.ApplicationState]int // of the applications in History
	nodeByName map[string]*Node
	records    map[api.AppID]*Record
	runs       map[run]api.AppID // live and succeeded applications
	references map[blob.Key]int

	observer Observer
}

// Observer hears of changes while a command is applied, in a deterministic
// order. It must not apply commands itself.
type Observer interface {
	// AppChanged follows any change to an application, its containers or its events.
	AppChanged(*App)
	AttemptEnded(*App)
	ContainerStopping(Container)
	ContainerEnded(Container, *Exit)
}

type unobserved struct{}

func (unobserved) AppChanged(*App)                 {}
func (unobserved) AttemptEnded(*App)               {}
func (unobserved) ContainerStopping(Container)     {}
func (unobserved) ContainerEnded(Container, *Exit) {}

// New returns the state of a cluster that has not been founded.
func New() *State {
	queues, err := scheduler.NewQueues(nil)
	if err != nil {
		panic(err)
	}
	return &State{
		Apps:       map[api.AppID]*App{},
		Artifacts:  map[blob.Key]Artifact{},
		Unfiled:    map[blob.Key][]byte{},
		Tokens:     map[string]*pb.Token{},
		Managers:   map[string]Manager{},
		Queues:     queues,
		Outcomes:   map[pb.ApplicationState]int{},
		nodeByName: map[string]*Node{},
		records:    map[api.AppID]*Record{},
		runs:       map[run]api.AppID{},
		references: map[blob.Key]int{},
		observer:   unobserved{},
	}
}

// Node returns the node with a name, or nil.
func (s *State) Node(name string) *Node { return s.nodeByName[name] }

// Record returns what History holds of an application, or nil.
func (s *State) Record(id api.AppID) *Record { return s.records[id] }

// Run returns the live or succeeded application that has a user's run id.
func (s *State) Run(user, runID string) (api.AppID, bool) {
	id, ok := s.runs[run{user, runID}]
	return id, ok
}

// SortedApps returns the applications that have not retired, oldest first.
func (s *State) SortedApps() []*App {
	return slices.SortedFunc(maps.Values(s.Apps), func(a, b *App) int { return a.ID.Compare(b.ID) })
}

type run struct{ user, id string }
