package scheduler

import (
	"cmp"
	"time"

	"github.com/bobbin/bobbin/api"
)

// Options tune a Scheduler. Zero values are the defaults.
type Options struct {
	// Owner is the only user whom an OwnerOnly node runs.
	Owner string
	// LocalityDelay is how long a request waits for a preferred node, and then again for its rack.
	LocalityDelay time.Duration
	// Patience is how long a request waits before room is reserved or preempted for it.
	Patience time.Duration
	// HoldTime is how long a first reservation lasts, and how long masters may block each other.
	HoldTime time.Duration
}

const (
	defaultLocalityDelay = 500 * time.Millisecond
	defaultPatience      = 2 * time.Second
	defaultHoldTime      = 30 * time.Second
	// reviewInterval paces the work that visits every waiting group.
	reviewInterval = time.Second
)

// Preemption asks for a container, which may be a master's, to be stopped after a grace period.
type Preemption struct {
	Container api.ContainerID
	Grace     time.Duration
	Message   string
}

// Plan is the result of one pass. Its slices are valid until the next pass.
type Plan struct {
	Grants  []Container
	Preempt []Preemption
	More    bool      // another pass has work to do at once
	Wake    time.Time // when to schedule again if nothing else changes; zero for never
}

// Namer gives the id of an application's next container. It must not call the scheduler.
type Namer func(app api.AppID, role Role) api.ContainerID

// Scheduler is not safe for concurrent use. It ignores ids that it does not know.
type Scheduler struct {
	options Options
	clock   uint64 // orders events; it is not a time

	nodes       map[string]*node
	allNodes    set[*node]
	masterNodes set[*node]
	places      [levels]places
	openNodes   int64
	heldNodes   int64
	capacity    api.Resources // of the open nodes
	pools       map[poolKey]*pool
	shapeByKey  map[shapeKey]*shape
	shapes      set[*shape]

	tree       *Queues
	root       *queue
	queues     map[string]*queue
	classByKey map[classKey]*class
	classes    set[*class]
	apps       map[api.AppID]*app

	groups     set[*group]
	holders    set[*group]
	unadmitted set[*group] // masters that wait for other masters to end
	choosy     set[*group] // parked groups whose choice of nodes depends on where masters are
	fresh      []*request  // made since the last pass

	changed    bool // since the last pass, in a way that may allow a grant
	ranksStale bool
	nextReview time.Time
	nextRelax  time.Time

	pass
}

// New returns a scheduler with no nodes and no applications.
func New(queues *Queues, options Options) *Scheduler {
	options.LocalityDelay = cmp.Or(options.LocalityDelay, defaultLocalityDelay)
	options.Patience = cmp.Or(options.Patience, defaultPatience)
	options.HoldTime = cmp.Or(options.HoldTime, defaultHoldTime)
	s := &Scheduler{
		options:    options,
		nodes:      map[string]*node{},
		places:     [levels]places{{}, {}},
		pools:      map[poolKey]*pool{},
		shapeByKey: map[shapeKey]*shape{},
		classByKey: map[classKey]*class{},
		apps:       map[api.AppID]*app{},
	}
	s.SetQueues(queues)
	return s
}
