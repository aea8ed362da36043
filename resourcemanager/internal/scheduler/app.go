package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// App is what the scheduler knows of an application.
type App struct {
	ID          api.AppID
	User, Queue string
	Priority    int32
	Labels      map[string]string
	Master      api.Resources
	Largest     api.Resources // zero if it did not say
	LargestGang uint32
}

// AppOf describes a submission.
func AppOf(id api.AppID, user string, spec *pb.ApplicationSpec) App {
	return App{
		ID: id, User: user, Queue: cmp.Or(spec.GetQueue(), api.DefaultQueue), Priority: spec.GetPriority(),
		Labels: spec.GetNodeLabels(), Master: api.ResourcesOf(spec.GetMasterResources()),
		Largest: api.ResourcesOf(spec.GetLargestContainer()), LargestGang: spec.GetLargestGang(),
	}
}

type app struct {
	App
	usage
	class   *class
	turn    turn
	asks    map[uint64]*ask // the master or clean-up container is ask 0
	groups  set[*group]
	byKey   map[groupKey]*group
	running map[uint64]*container // by containerKey
	master  *container
}

// rerank leaves the master out, so that its size does not decide between equals for ever.
func (a *app) rerank(capacity api.Resources) {
	a.turn.share = dominantShare(a.charged().Sub(a.masters), capacity)
	a.turn.reranked()
}

// labelsFor joins an application's labels and an ask's.
func (a *App) labelsFor(ask *pb.Ask) map[string]string {
	if len(ask.GetNodeLabels()) == 0 {
		return a.Labels
	}
	labels := maps.Clone(ask.GetNodeLabels())
	maps.Copy(labels, a.Labels)
	return labels
}

// AddApp adds an application that wants nothing yet. Adding it again changes nothing.
func (s *Scheduler) AddApp(spec App) {
	if s.apps[spec.ID] != nil {
		return
	}
	a := &app{App: spec, asks: map[uint64]*ask{}, byKey: map[groupKey]*group{}, running: map[uint64]*container{}}
	a.class = s.useClass(&spec, spec.Labels)
	a.turn = turn{parent: &a.class.queue.turn, tier: -int64(spec.Priority), age: spec.ID.Seq}
	s.apps[spec.ID] = a
}

// RemoveApp forgets an application, its asks and its containers.
func (s *Scheduler) RemoveApp(id api.AppID) {
	a := s.apps[id]
	if a == nil {
		return
	}
	s.DropAsks(id)
	for _, key := range slices.Sorted(maps.Keys(a.running)) {
		s.remove(a.running[key])
	}
	s.dropClass(a.class)
	delete(s.apps, id)
}

// Pending counts the containers that an application waits for.
func (s *Scheduler) Pending(id api.AppID) uint32 {
	if a := s.apps[id]; a != nil {
		return uint32(min(a.pendingCount, unlimited))
	}
	return 0
}
