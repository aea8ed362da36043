// Package scheduler decides which container goes to which node.
package scheduler

import (
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// Queues is a valid, immutable queue tree.
type Queues struct{}

// NewQueues validates a list of queues. An empty list means the one queue "default".
func NewQueues(configs []*pb.QueueConfig) (*Queues, error) { panic("unimplemented") }

// IsLeaf reports whether path names a queue that takes applications.
func (q *Queues) IsLeaf(path string) bool { panic("unimplemented") }

// CheckSubmit refuses a queue that is no leaf (invalid_argument) or that user may not use (permission_denied).
func (q *Queues) CheckSubmit(path, user string, administrator bool) error { panic("unimplemented") }

// Options tune a Scheduler. Zero values are the defaults.
type Options struct {
	Owner string // the only user whom an OwnerOnly node runs
}

// Node is what the scheduler knows of a node.
type Node struct {
	Name, Host, Rack string
	Labels           map[string]string
	Capacity         api.Resources
	OwnerOnly        bool
	Closed           bool // lost, draining, unhealthy or out of touch: known, but given nothing
}

// App is what the scheduler knows of an application.
type App struct {
	ID          api.AppID
	User, Queue string
	Priority    int32
	Labels      map[string]string
	Master      api.Resources
	Largest     api.Resources
	LargestGang uint32
}

// AppOf describes a submission.
func AppOf(id api.AppID, user string, spec *pb.ApplicationSpec) App { panic("unimplemented") }

// Role says what a container is for.
type Role uint8

// The roles.
const (
	Task Role = iota
	Master
	Cleanup
)

// Container is one grant.
type Container struct {
	ID        api.ContainerID
	Role      Role
	Node      string
	Resources api.Resources
	Ask       uint64 // 0 unless it is a Task
	Priority  int32  // its ask's
}

// Preemption asks for a container to be stopped after a grace period.
type Preemption struct {
	Container api.ContainerID
	Grace     time.Duration
	Message   string
}

// Plan is the result of one pass. Its slices are valid until the next pass.
type Plan struct {
	Grants  []Container
	Preempt []Preemption
	More    bool      // the limit cut the pass short
	Wake    time.Time // when to schedule again if nothing else changes; zero for never
}

// Namer gives the id of an application's next container.
type Namer func(app api.AppID, role Role) api.ContainerID

// Scheduler is not safe for concurrent use. Ids that it does not know are ignored.
type Scheduler struct{}

// New returns an empty scheduler.
func New(queues *Queues, options Options) *Scheduler { panic("unimplemented") }

// SetQueues replaces the tree.
func (s *Scheduler) SetQueues(queues *Queues) { panic("unimplemented") }

// SetNode adds or changes a node.
func (s *Scheduler) SetNode(n Node) { panic("unimplemented") }

// RemoveNode forgets a node and its containers.
func (s *Scheduler) RemoveNode(name string) { panic("unimplemented") }

// CheckApp refuses (invalid_argument) a submission that nothing could ever hold.
func (s *Scheduler) CheckApp(a App) error { panic("unimplemented") }

// AddApp adds an application that wants nothing yet.
func (s *Scheduler) AddApp(a App) { panic("unimplemented") }

// RemoveApp forgets an application, its asks and its containers.
func (s *Scheduler) RemoveApp(id api.AppID) { panic("unimplemented") }

// Want asks for one Master or Cleanup container, in place of any earlier such wish.
func (s *Scheduler) Want(id api.AppID, role Role, avoidNodes []string) { panic("unimplemented") }

// CheckAsk refuses (invalid_argument) an ask that is malformed or that nothing could ever hold.
func (s *Scheduler) CheckAsk(id api.AppID, ask *pb.Ask, granted uint32) error { panic("unimplemented") }

// SetAsk adds or replaces an ask. Granted is the replicated count of grants under its id;
// the scheduler takes the larger of that and its own count, which includes grants in flight.
func (s *Scheduler) SetAsk(id api.AppID, ask *pb.Ask, granted uint32) { panic("unimplemented") }

// DropAsks forgets an application's asks, their counts, and its Want. Call it when an attempt ends.
func (s *Scheduler) DropAsks(id api.AppID) { panic("unimplemented") }

// AddContainer records a container that an earlier leader granted.
func (s *Scheduler) AddContainer(c Container) { panic("unimplemented") }

// Stopping notes that a container is on its way out, so that nothing is preempted in its place.
func (s *Scheduler) Stopping(id api.ContainerID) { panic("unimplemented") }

// RemoveContainer frees an ended container's room.
func (s *Scheduler) RemoveContainer(id api.ContainerID) { panic("unimplemented") }

// Revoke undoes a grant that the state machine refused: its room is free, and its ask or Want waits again.
func (s *Scheduler) Revoke(id api.ContainerID) { panic("unimplemented") }

// Schedule makes about limit grants at most (a gang is never split), and counts them as held at once.
// A pass with nothing to do costs next to nothing, so call it after every batch of changes.
func (s *Scheduler) Schedule(now time.Time, limit int, name Namer) Plan { panic("unimplemented") }

// Waits says why an application's requests wait.
func (s *Scheduler) Waits(id api.AppID) []*pb.Wait { panic("unimplemented") }

// Pending counts the containers that an application waits for.
func (s *Scheduler) Pending(id api.AppID) uint32 { panic("unimplemented") }

// ListQueues describes every queue and its use, parents first.
func (s *Scheduler) ListQueues() []*pb.Queue { panic("unimplemented") }
