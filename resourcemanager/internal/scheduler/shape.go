package scheduler

import (
	"fmt"

	"github.com/bobbin/bobbin/api"
)

// shape is a size of container in a pool. All who want it share one, and so
// share the knowledge that it fits nowhere.
type shape struct {
	shapeKey
	size    api.Resources
	users   int
	active  int    // groups that are not parked
	fullAt  uint64 // no node that last gained room by then fits it
	wokeAt  uint64
	waiters set[*group]
}

type shapeKey struct {
	pool        *pool
	cpu, memory int64
	named       string
	master      bool
}

// useShape returns a shape, which the caller must hand to dropShape in the end.
func (s *Scheduler) useShape(user string, labels map[string]string, size api.Resources, role Role) *shape {
	size = trimmed(size)
	key := shapeKey{pool: s.poolFor(user, labels, size), cpu: size.MilliCPU, memory: size.MemoryMiB, master: role == Master}
	if len(size.Named) > 0 {
		key.named = fmt.Sprint(size.Named)
	}
	sh := s.shapeByKey[key]
	if sh == nil {
		sh = &shape{shapeKey: key, size: size}
		s.shapeByKey[key] = sh
		s.shapes.add(sh)
		sh.pool.shapes++
	}
	sh.users++
	return sh
}

func (s *Scheduler) dropShape(sh *shape) {
	if sh.users--; sh.users == 0 {
		delete(s.shapeByKey, sh.shapeKey)
		s.shapes.remove(sh)
		sh.pool.shapes--
		s.rivals = [2]int{}
	}
}

func anyNode(*node) bool { return true }

// find returns a node that has room for the shape now, and that accept takes.
func (s *Scheduler) find(sh *shape, accept func(*node) bool) *node {
	fitted := false
	n := sh.searchGained(sh.fullAt, func(n *node) bool {
		fitted = true
		return accept(n)
	})
	if !fitted {
		sh.fullAt = s.clock
	}
	return n
}

// searchGained is find among the nodes that have gained room after a time.
func (sh *shape) searchGained(after uint64, accept func(*node) bool) *node {
	least := summary{
		cpu: sh.cpu, memory: sh.memory, named: sh.pool.scarcest(sh.size), both: min(sh.cpu, sh.memory),
		taskCPU: anything, taskMemory: anything, gained: after + 1,
	}
	return sh.pool.search(&least, func(n *node) bool { return sh.size.FitsIn(n.available) && accept(n) })
}

// searchBesideMasters is find as if no task ran anywhere.
func (sh *shape) searchBesideMasters(accept func(*node) bool) *node {
	least := summary{cpu: anything, memory: anything, named: anything, both: anything, taskCPU: sh.cpu, taskMemory: sh.memory}
	return sh.pool.search(&least, func(n *node) bool { return sh.size.FitsIn(n.besideMasters()) && accept(n) })
}

// roomNow counts the containers that fit on the allowed nodes. It stops counting at enough.
func (s *Scheduler) roomNow(sh *shape, enough int64, allowed func(*node) bool) (count int64) {
	s.find(sh, func(n *node) bool {
		if allowed(n) {
			count += slots(n.available, sh.size)
		}
		return count >= enough
	})
	return count
}

// roomBesideMasters is roomNow as if no task ran anywhere.
func (sh *shape) roomBesideMasters(enough int64, allowed func(*node) bool) (count int64) {
	sh.searchBesideMasters(func(n *node) bool {
		if allowed(n) {
			count += slots(n.besideMasters(), sh.size)
		}
		return count >= enough
	})
	return count
}

// roomIn counts the containers that would fit if each node of the pool, open
// or closed, had the given room. It stops counting at enough.
func (sh *shape) roomIn(enough int64, room func(*node) api.Resources) (count int64) {
	for _, n := range sh.pool.nodes {
		if count += slots(room(n), sh.size); count >= enough {
			break
		}
	}
	return count
}

func wholeNode(n *node) api.Resources { return n.Capacity }

func wholeIfOpen(n *node) api.Resources {
	if n.Closed {
		return api.Resources{}
	}
	return n.Capacity
}
