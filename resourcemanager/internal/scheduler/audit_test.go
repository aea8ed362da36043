package scheduler

import (
	"reflect"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/api"
)

func sameUsage(a, b *usage) bool {
	counts := func(u *usage) [4]int64 {
		return [4]int64{u.containers, u.masterCount, u.pendingCount, u.pendingMasters}
	}
	return counts(a) == counts(b) && a.used.Equal(b.used) && a.held.Equal(b.held) && a.masters.Equal(b.masters) &&
		a.stopping.Equal(b.stopping) && a.pending.Equal(b.pending)
}

func usageOf(c *container) *usage {
	u := &usage{used: c.size, containers: 1}
	if c.role == Master {
		u.masters, u.masterCount = c.size, 1
	}
	if c.stopping {
		u.stopping = c.size
	}
	return u
}

// audit works out from scratch everything that the scheduler keeps up to date in steps.
func audit(t *testing.T, s *Scheduler) {
	t.Helper()
	byAccount, byNode := map[*account]*usage{}, map[*node]*usage{}
	for _, n := range s.nodes {
		byNode[n] = &usage{}
	}
	for _, q := range s.queues {
		byAccount[&q.account] = &usage{}
		for _, account := range q.users {
			byAccount[account] = &usage{}
		}
	}
	for _, a := range s.apps {
		var sum usage
		for _, c := range a.running {
			sum.add(usageOf(c))
			byNode[c.node].add(usageOf(c))
		}
		for _, g := range a.groups.items {
			auditHolds(t, g)
			change := g.pendingChange(g.count)
			change.held = g.size().Times(g.held)
			sum.add(&change)
		}
		if !sameUsage(&sum, &a.usage) {
			t.Fatalf("%s has booked %+v, and has %+v", a.ID, a.usage, sum)
		}
		for _, account := range a.class.accounts {
			byAccount[account].add(&sum)
		}
	}
	for account, sum := range byAccount {
		if !sameUsage(sum, &account.usage) {
			t.Fatalf("queue %q, user %q has booked %+v, and has %+v", account.queue.path(), account.user, account.usage, *sum)
		}
	}
	var capacity api.Resources
	for n, sum := range byNode {
		if !n.used.Equal(sum.used) || !n.masters.Equal(sum.masters) || !n.stopping.Equal(sum.stopping) {
			t.Fatalf("node %s has booked %+v, and has %+v", n.Name, *n, *sum)
		}
		capacity = capacity.Add(wholeIfOpen(n))
	}
	if !capacity.Equal(s.capacity) {
		t.Fatalf("the capacity is %s, not %s", capacity, s.capacity)
	}
	for _, p := range s.pools {
		auditPool(t, s, p)
	}
}

func auditHolds(t *testing.T, g *group) {
	t.Helper()
	var held, ready int64
	for _, n := range g.nodes.items {
		held, ready = held+n.held, ready+min(n.held, slots(n.free(), g.size()))
	}
	if g.count <= 0 || g.held > g.count || ready != g.ready || held != 0 && held != g.held || g.gang && g.held != 0 && g.held != g.count {
		t.Fatalf("a group of %d holds %d, %d ready; its nodes hold %d, %d ready", g.count, g.held, g.ready, held, ready)
	}
}

func auditPool(t *testing.T, s *Scheduler, p *pool) {
	t.Helper()
	for _, n := range s.nodes {
		if p.matches(n) != slices.Contains(p.nodes, n) {
			t.Fatalf("node %s is in the wrong pools", n.Name)
		}
	}
	fresh := &pool{selector: p.selector, tree: slices.Repeat([]summary{noNode}, len(p.tree))}
	for _, n := range p.nodes {
		fresh.add(&node{Node: n.Node, masters: n.masters, masterCount: n.masterCount, available: n.available, gained: n.gained})
	}
	if !reflect.DeepEqual(fresh.tree, p.tree) || fresh.masters != p.masters {
		t.Fatalf("the index is %v, not %v", p.tree, fresh.tree)
	}
}
