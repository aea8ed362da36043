package jobstate

import (
	"time"

	"github.com/bobbin/bobbin/api/pb"
)

// Event is something that happened. Events about attempts that are over are ignored, so they may come late or twice.
type Event interface{ event() }

// Granted delivers a container. Each grant must be delivered once.
type Granted struct{ Grant *pb.Grant }

// Exited says that a container has ended.
type Exited struct{ Exit *pb.Exit }

// NodeGone says that a node is lost, and the map outputs on it.
type NodeGone struct{ Node string }

// Progressed is an attempt's heartbeat.
type Progressed struct {
	Attempt  AttemptID
	Progress Progress
}

// Succeeded says that an attempt has done all its work.
type Succeeded struct {
	Attempt AttemptID
	Result  Result
}

// Failed says why an attempt is about to exit. It is retried once its exit has brought the tail of its stderr.
type Failed struct {
	Attempt AttemptID
	Failure Failure
}

// FetchFailed says that a reducer has given up on a map's output, and waits for another.
type FetchFailed struct {
	Attempt AttemptID
	Fault   FetchFault
}

// Tick lets time pass. It is due every TickInterval.
type Tick struct{}

// TickInterval is how often a job expects a Tick.
const TickInterval = 250 * time.Millisecond

func (Granted) event()     {}
func (Exited) event()      {}
func (NodeGone) event()    {}
func (Progressed) event()  {}
func (Succeeded) event()   {}
func (Failed) event()      {}
func (FetchFailed) event() {}
func (Tick) event()        {}

// Progress is how far an attempt has come.
type Progress struct {
	Fraction float64
	Ticks    uint64 // changes whenever the attempt does anything
	Status   string
	Input    string // the file and offset that it is reading
	Steps    []Step
	Shuffled bool  // a reducer has all its input
	Bytes    int64 // of that input
}

// Step is a part of an attempt's work, which lasts until the next one.
type Step struct {
	Name  string
	After time.Duration // since the process started; clocks differ between nodes
}

// Result is what a finished attempt leaves.
type Result struct {
	Counters []Counter
	Steps    []Step
	File     string // a map's served output
	Checksum uint64 // of that output's content
	Empty    []byte // a bit for each partition of that output that is empty
	Manifest []byte // the files that it wrote for the job's output
	Bytes    int64  // a reducer's input
	Records  int64
	HotKeys  []HotKey
}

// Counter is one count of one attempt.
type Counter struct {
	Group, Name string
	Value       int64
}

// HotKey is a key with many records, printable, and quoted if it is text.
type HotKey struct {
	Key     string
	Records int64
}

// Failure is an attempt's own account of why it failed.
type Failure struct {
	Message   string
	Input     string
	Logged    string // the line with which it ended its stderr, which only repeats the message
	NodeFault bool   // the node's disk is to blame
	Permanent bool   // every attempt would meet it
}

// FetchFault names a map output that cannot be read.
type FetchFault struct {
	Map      int
	File     string
	Message  string
	NodeDown bool // the node does not answer at all
}

// Effect is something for the master to do. Effects must be performed in order.
type Effect interface{ effect() }

// Ask replaces the ask with the same id.
type Ask struct{ Ask *pb.Ask }

// Launch starts an attempt in a granted container.
type Launch struct {
	Attempt AttemptID
	Grant   *pb.Grant
}

// Release stops a container, or gives a grant back.
type Release struct{ Container string }

// Won announces a task's winner. Reducers are to be told of a map's output,
// and a successor can carry on from any of these that were recorded.
type Won struct{ Winner Winner }

// OutputLost withdraws a map's output: reducers that start from now on must not hear of it.
type OutputLost struct{ Map int }

// Commit ends the job: every task has won, and the files of these attempts are its output.
type Commit struct{ Attempts []AttemptID }

// Fail ends the job without output.
type Fail struct{ Diagnostics string }

func (Ask) effect()        {}
func (Launch) effect()     {}
func (Release) effect()    {}
func (Won) effect()        {}
func (OutputLost) effect() {}
func (Commit) effect()     {}
func (Fail) effect()       {}

// Winner is the attempt that counts for its task.
type Winner struct {
	Attempt           AttemptID
	Container         string
	Node, NodeURL     string
	Started, Finished time.Time
	Result            Result
	Inputs            uint64 // a reducer's: the digest of the map outputs that it read
}
