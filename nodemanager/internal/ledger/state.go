// Package ledger is what a node must remember over a restart: its
// registration, the grants that it has spent, its containers, and the exits
// that the managers have not acknowledged.
//
// State is pure and changes only by Records. A Journal stores the Records.
package ledger

import (
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// maxClosed bounds the memory of ended applications, whose grants must stay void. An older
// application's grant could start a process, until the managers report its end again.
const maxClosed = 20_000

// Registration is what the last Welcome said.
type Registration struct {
	Epoch        uint64 `json:"epoch"`
	Key          []byte `json:"key"`
	ClusterEpoch uint64 `json:"cluster_epoch"`
	Term         uint64 `json:"term"`
	Owner        string `json:"owner"`
}

// Application is one that has had a grant on the node, and has not ended.
type Application struct {
	ID              string `json:"id"`
	User            string `json:"user,omitempty"` // empty until it starts a container
	TaskTokenDigest []byte `json:"task_token_digest,omitempty"`
}

// Container is one that has been admitted, and has not ended.
type Container struct {
	ID        string           `json:"id"`
	Name      string           `json:"name,omitempty"`
	Resources *pb.Resources    `json:"resources"`
	Indexes   map[string][]int `json:"indexes,omitempty"` // its units of each named resource
	Disk      string           `json:"disk"`
	Pins      []string         `json:"pins,omitempty"` // what it needs of the disk's cache
}

// ApplicationOf returns the application of a well-formed container id.
func ApplicationOf(container string) string {
	application, _, _ := strings.Cut(container, ".")
	return application
}

// Record is one change. Its fields apply in their order.
type Record struct {
	Registered   *Registration  `json:"registered,omitempty"` // a new epoch voids all else
	Orders       *pb.NodeOrders `json:"orders,omitempty"`
	Opened       *Application   `json:"opened,omitempty"`
	Spent        []string       `json:"spent,omitempty"` // in snapshots only
	Admitted     *Container     `json:"admitted,omitempty"`
	Exited       *pb.Exit       `json:"exited,omitempty"`
	Acknowledged int            `json:"acknowledged,omitempty"` // how many of the oldest exits
	Closed       []string       `json:"closed,omitempty"`       // applications
}

// State is the sum of the records so far. Only Apply changes it.
type State struct {
	Registration Registration
	Orders       *pb.NodeOrders
	Applications map[string]Application
	Containers   map[string]*Container
	Used         api.Resources
	Exits        []*pb.Exit // not acknowledged, oldest first

	spent       map[string]map[string]bool // by application
	closed      map[string]bool
	closedOrder []string
}

// NewState returns the state of a node that holds nothing.
func NewState() *State {
	return &State{
		Applications: map[string]Application{}, Containers: map[string]*Container{},
		spent: map[string]map[string]bool{}, closed: map[string]bool{},
	}
}

// Apply makes a change.
func (s *State) Apply(r Record) {
	if r.Registered != nil {
		if r.Registered.Epoch != s.Registration.Epoch {
			*s = *NewState()
		}
		s.Registration = *r.Registered
	}
	if r.Orders != nil {
		s.Orders = r.Orders
	}
	if r.Opened != nil && !s.closed[r.Opened.ID] {
		s.Applications[r.Opened.ID] = *r.Opened
	}
	for _, id := range r.Spent {
		s.spend(id)
	}
	if c := r.Admitted; c != nil && s.Containers[c.ID] == nil {
		s.spend(c.ID)
		s.Containers[c.ID] = c
		s.Used = s.Used.Add(api.ResourcesOf(c.Resources))
	}
	if r.Exited != nil {
		id := r.Exited.GetContainer()
		if c := s.Containers[id]; c != nil {
			delete(s.Containers, id)
			s.Used = s.Used.Sub(api.ResourcesOf(c.Resources))
		}
		s.spend(id)
		s.Exits = append(s.Exits, r.Exited)
	}
	if r.Acknowledged > 0 {
		s.Exits = slices.Delete(s.Exits, 0, min(r.Acknowledged, len(s.Exits)))
	}
	for _, application := range r.Closed {
		s.close(application)
	}
}

func (s *State) spend(container string) {
	application := ApplicationOf(container)
	if s.closed[application] {
		return
	}
	if _, known := s.Applications[application]; !known {
		s.Applications[application] = Application{ID: application}
	}
	if s.spent[application] == nil {
		s.spent[application] = map[string]bool{}
	}
	s.spent[application][container] = true
}

func (s *State) close(application string) {
	if s.closed[application] {
		return
	}
	delete(s.Applications, application)
	delete(s.spent, application)
	s.closed[application] = true
	if s.closedOrder = append(s.closedOrder, application); len(s.closedOrder) > maxClosed {
		delete(s.closed, s.closedOrder[0])
		s.closedOrder = s.closedOrder[1:]
	}
}

// Spent reports whether a container's grant can no longer start a process.
func (s *State) Spent(container string) bool {
	application := ApplicationOf(container)
	return s.closed[application] || s.spent[application][container]
}

// Closed reports whether the node has been told that an application has ended.
func (s *State) Closed(application string) bool { return s.closed[application] }

// Reporting reports whether a container's exit is on its way to the managers.
func (s *State) Reporting(container string) bool {
	return slices.ContainsFunc(s.Exits, func(exit *pb.Exit) bool { return exit.GetContainer() == container })
}

// maxIndexed keeps a resource that counts, say, licences or bytes from filling an environment.
const maxIndexed = 1024

// FreeIndexes picks the lowest units of each named resource that no container holds.
func (s *State) FreeIndexes(named map[string]int64) map[string][]int {
	if len(named) == 0 {
		return nil
	}
	indexes := map[string][]int{}
	for name, count := range named {
		if count == 0 || count > maxIndexed {
			continue
		}
		held := map[int]bool{}
		for _, c := range s.Containers {
			for _, index := range c.Indexes[name] {
				held[index] = true
			}
		}
		for index := 0; int64(len(indexes[name])) < count; index++ {
			if !held[index] {
				indexes[name] = append(indexes[name], index)
			}
		}
	}
	return indexes
}

// Snapshot returns the records that rebuild the state from nothing.
func (s *State) Snapshot() []Record {
	registration := s.Registration
	records := []Record{{Registered: &registration, Orders: s.Orders, Closed: s.closedOrder}}
	for _, id := range slices.Sorted(maps.Keys(s.Applications)) {
		application := s.Applications[id]
		records = append(records, Record{Opened: &application, Spent: slices.Sorted(maps.Keys(s.spent[id]))})
	}
	for _, exit := range s.Exits {
		records = append(records, Record{Exited: exit})
	}
	for _, id := range slices.Sorted(maps.Keys(s.Containers)) {
		records = append(records, Record{Admitted: s.Containers[id]})
	}
	return records
}
