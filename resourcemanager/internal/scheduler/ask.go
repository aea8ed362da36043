package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// ask is the running total under one ask id.
type ask struct {
	spec    *pb.Ask
	role    Role
	granted uint32
	request *request // nil while nothing is outstanding
}

// request is the outstanding part of an ask. Once its count is 0 it is dead
// for good, so the lists that it is in can drop it at their leisure.
type request struct {
	ask   *ask
	group *group
	count int64
	since time.Time // when it entered its present level of locality
}

// Want asks for one Master or Cleanup container, in place of any earlier such wish.
func (s *Scheduler) Want(id api.AppID, role Role, avoidNodes []string) {
	a := s.apps[id]
	if a == nil {
		return
	}
	s.withdraw(a.asks[0])
	a.asks[0] = &ask{role: role, spec: &pb.Ask{Total: 1, Resources: a.Master.Proto(), AvoidNodes: avoidNodes}}
	s.syncAsk(a, a.asks[0])
}

// SetAsk adds or replaces an ask that CheckAsk has passed, and keeps spec.
// Granted is the replicated count of grants under its id; the scheduler takes
// the larger of that and its own count, which includes grants in flight.
func (s *Scheduler) SetAsk(id api.AppID, spec *pb.Ask, granted uint32) {
	a := s.apps[id]
	if a == nil {
		return
	}
	k := a.asks[spec.GetId()]
	if k == nil {
		k = &ask{}
		a.asks[spec.GetId()] = k
	} else if !sameButForTotal(k.spec, spec) {
		s.withdraw(k)
	}
	k.spec, k.granted = spec, max(k.granted, granted)
	s.syncAsk(a, k)
}

func sameButForTotal(a, b *pb.Ask) bool {
	return a.GetPriority() == b.GetPriority() && a.GetGang() == b.GetGang() &&
		api.ResourcesOf(a.GetResources()).Equal(api.ResourcesOf(b.GetResources())) &&
		slices.Equal(a.GetPreferNodes(), b.GetPreferNodes()) && slices.Equal(a.GetPreferRacks(), b.GetPreferRacks()) &&
		slices.Equal(a.GetAvoidNodes(), b.GetAvoidNodes()) && maps.Equal(a.GetNodeLabels(), b.GetNodeLabels())
}

// DropAsks forgets an application's asks, their counts, and its Want. Call it when an attempt ends.
func (s *Scheduler) DropAsks(id api.AppID) {
	a := s.apps[id]
	if a == nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(a.asks)) {
		s.withdraw(a.asks[key])
	}
	clear(a.asks)
}

// syncAsk makes an ask's request match its counts.
func (s *Scheduler) syncAsk(a *app, k *ask) {
	outstanding := max(int64(k.spec.GetTotal())-int64(k.granted), 0)
	if k.request == nil && outstanding > 0 {
		k.request = &request{ask: k, group: s.groupFor(a, k)}
		k.request.group.requests++
		s.fresh = append(s.fresh, k.request)
	}
	if k.request != nil {
		s.resize(k.request, outstanding)
	}
}

func (s *Scheduler) withdraw(k *ask) {
	if k != nil && k.request != nil {
		s.resize(k.request, 0)
	}
}

func (s *Scheduler) resize(r *request, count int64) {
	g, more := r.group, count-r.count
	if more == 0 {
		return
	}
	if g.gang {
		s.release(g, g.held)
	} else {
		s.release(g, g.held-(g.count+more))
	}
	if g.gang {
		g.claimDelay, g.nextClaimAt = 0, time.Time{}
	}
	change := g.pendingChange(more)
	s.book(g.app, &change)
	s.wake(g)
	s.adjust(r, more)
}

// adjust changes a request's count, and ends it and its group when they have nothing left.
func (s *Scheduler) adjust(r *request, more int64) {
	g := r.group
	r.count += more
	g.count += more
	if r.count > 0 {
		return
	}
	r.ask.request = nil
	if g.requests--; g.requests == 0 {
		s.dropGroup(g)
	} else {
		g.buryRequest()
	}
}
