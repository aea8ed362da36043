package scheduler

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// usage is what an application, or everything under an account, has and wants.
type usage struct {
	used     api.Resources
	held     api.Resources // reserved for it, and not granted yet
	masters  api.Resources // the part of used that masters have
	stopping api.Resources // the part of used that is on its way out
	pending  api.Resources

	containers, masterCount, pendingCount, pendingMasters int64
}

// charged is what counts towards shares and limits.
func (u *usage) charged() api.Resources { return u.used.Add(u.held) }

func (u *usage) add(other *usage) {
	u.used = u.used.Add(other.used)
	u.held = u.held.Add(other.held)
	u.masters = u.masters.Add(other.masters)
	u.stopping = u.stopping.Add(other.stopping)
	u.pending = u.pending.Add(other.pending)
	u.containers += other.containers
	u.masterCount += other.masterCount
	u.pendingCount += other.pendingCount
	u.pendingMasters += other.pendingMasters
}

// account is the usage of a queue, or of one user in a queue, against its limit.
type account struct {
	usage
	limit   api.Resources
	limited bool
	queue   *queue
	user    string // empty for the queue's own account
	classes int    // that refer to a user's account
	waiters set[*group]
}

// queue is the live counterpart of a policy.
type queue struct {
	*policy
	account account
	turn    turn
	above   *queue
	users   map[string]*account
}

// The tiers of queues.
const (
	belowGuarantee = iota
	beyondGuarantee
)

func (q *queue) rerank(capacity api.Resources) {
	charged := q.account.charged()
	if filled := dominantShare(charged, q.guaranteed); filled < 1 && overlaps(q.account.pending, q.guaranteed) {
		q.turn.tier, q.turn.share = belowGuarantee, filled
	} else {
		q.turn.tier, q.turn.share = beyondGuarantee, q.excess(charged, capacity)
	}
	q.turn.reranked()
}

// excess is the weighted share of the cluster that the queue would have beyond its guarantee.
func (q *queue) excess(used, capacity api.Resources) float64 {
	return dominantShare(used.Sub(q.guaranteed), capacity) / q.weight
}

func (q *queue) contains(other *queue) bool {
	for other != nil && other != q {
		other = other.above
	}
	return other != nil
}

func (s *Scheduler) addQueue(p *policy, above *queue) *queue {
	q := &queue{policy: p, above: above}
	q.account = account{limit: p.max, limited: !p.max.IsZero(), queue: q}
	if above != nil {
		q.turn.parent, q.turn.age = &above.turn, uint64(len(s.queues))
		s.queues[p.path()] = q
	}
	return q
}

// SetQueues replaces the tree. Running containers are left alone, even past a new limit.
func (s *Scheduler) SetQueues(queues *Queues) {
	for _, g := range s.groups.items {
		s.release(g, g.held)
		s.park(g, nil)
	}
	s.tree, s.queues = queues, map[string]*queue{}
	s.root = s.addQueue(queues.root, nil)
	for _, p := range queues.all {
		s.addQueue(p, cmp.Or(s.queues[p.parent.path()], s.root))
	}
	for _, c := range s.classes.items {
		s.openAccounts(c)
	}
	for _, a := range s.apps {
		a.turn.parent = &a.class.queue.turn
		for _, account := range a.class.accounts {
			account.add(&a.usage)
		}
	}
	for _, g := range s.groups.items {
		s.wake(g)
	}
	s.ranksStale, s.changed = true, true
}

// openAccounts finds the accounts that a class's applications draw on.
func (s *Scheduler) openAccounts(c *class) {
	c.queue = s.queues[c.queuePath]
	if c.queue == nil {
		// The tree changed while the submission was on its way. The application still runs.
		c.queue = s.addQueue(inherit(&pb.QueueConfig{Path: c.queuePath}, s.tree.root), s.root)
	}
	c.accounts = nil
	for q := c.queue; q != s.root; q = q.above {
		if !q.userMax.IsZero() {
			if q.users == nil {
				q.users = map[string]*account{}
			}
			if q.users[c.user] == nil {
				q.users[c.user] = &account{limit: q.userMax, limited: true, queue: q, user: c.user}
			}
			q.users[c.user].classes++
			c.accounts = append(c.accounts, q.users[c.user])
		}
		c.accounts = append(c.accounts, &q.account)
	}
}

func (c *class) closeAccounts() {
	for _, account := range c.accounts {
		if account.user == "" {
			continue
		}
		if account.classes--; account.classes == 0 {
			delete(account.queue.users, account.user)
		}
	}
}

// book applies a change of usage to an application and its accounts.
func (s *Scheduler) book(a *app, change *usage) {
	a.add(change)
	for _, account := range a.class.accounts {
		account.add(change)
	}
	a.rerank(s.capacity)
	for q := a.class.queue; q != s.root; q = q.above {
		q.rerank(s.capacity)
	}
}

// wakeLimited lets the groups that an application's limits held try again.
func (s *Scheduler) wakeLimited(a *app) {
	for _, account := range a.class.accounts {
		s.wakeAll(&account.waiters)
	}
}

// rerankAll follows a change of the cluster's capacity, which every share depends on.
func (s *Scheduler) rerankAll() {
	for _, a := range s.apps {
		a.rerank(s.capacity)
	}
	for _, q := range s.queues {
		q.rerank(s.capacity)
	}
	s.ranksStale = false
}

// overLimit returns the first of an application's accounts that has no room
// for more, if it is taken to have spent that much already.
func (a *app) overLimit(more api.Resources, spent func(*usage) api.Resources) *account {
	i := slices.IndexFunc(a.class.accounts, func(account *account) bool {
		return account.limited && !allows(account.limit, spent(&account.usage), more)
	})
	if i < 0 {
		return nil
	}
	return a.class.accounts[i]
}

func granted(u *usage) api.Resources { return u.used }

// ListQueues describes every queue and its use, parents first.
func (s *Scheduler) ListQueues() []*pb.Queue {
	list := make([]*pb.Queue, len(s.tree.all))
	for i, p := range s.tree.all {
		u := &s.queues[p.path()].account.usage
		list[i] = &pb.Queue{
			Config:              p.config,
			Leaf:                len(p.children) == 0,
			Used:                u.used.Proto(),
			Pending:             u.pending.Proto(),
			RunningContainers:   uint32(u.containers),
			PendingContainers:   uint32(min(u.pendingCount, unlimited)),
			RunningApplications: uint32(u.masterCount),
			PendingApplications: uint32(u.pendingMasters),
		}
	}
	return list
}
