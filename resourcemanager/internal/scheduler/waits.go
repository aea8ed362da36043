package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// maxExplainedGroups bounds the work of one call of Waits.
const maxExplainedGroups = 32

// Waits says why an application's requests wait, the most urgent first.
// Requests that the next pass will grant are left out. It changes no plan.
func (s *Scheduler) Waits(id api.AppID) []*pb.Wait {
	a := s.apps[id]
	if a == nil {
		return nil
	}
	groups := slices.SortedFunc(slices.Values(a.groups.items), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.turn.tier, b.turn.tier), cmp.Compare(a.turn.age, b.turn.age))
	})
	var waits []*pb.Wait
	for _, g := range groups[:min(len(groups), maxExplainedGroups)] {
		w := s.explain(g)
		if w == nil {
			continue
		}
		w.Containers, w.Resources, w.Master = uint32(min(g.count, unlimited)), g.size().Proto(), g.role == Master
		same := slices.IndexFunc(waits, func(other *pb.Wait) bool {
			return other.GetCause() == w.GetCause() && api.ResourcesOf(other.GetResources()).Equal(g.size())
		})
		if same < 0 {
			waits = append(waits, w)
		} else {
			waits[same].Containers += w.GetContainers()
		}
	}
	return waits
}

func wait(reason pb.WaitReason, remedy, format string, args ...any) *pb.Wait {
	return &pb.Wait{Reason: reason, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

// explain names the most lasting of the things that hold a group.
func (s *Scheduler) explain(g *group) *pb.Wait {
	if w := s.explainNodes(g); w != nil {
		return w
	}
	if g.preempting {
		return wait(pb.WaitReason_WAIT_REASON_PREEMPTING, "none is needed: the room is free when their grace period ends",
			"containers of other queues are being stopped to make room for %s, within the guarantee of its queue", plural(g.held, "container"))
	}
	own := g.size().Times(g.held)
	if account := g.app.overLimit(g.batchSize(), func(u *usage) api.Resources { return u.charged().Sub(own) }); account != nil {
		return explainLimit(g, account)
	}
	allowed := g.allowed()
	if g.role == Master {
		switch _, result := s.nodeForMaster(g, allowed); result {
		case placed:
			if g.behind {
				return s.explain(g.app.class.line[0])
			}
			return nil
		case notAdmitted:
			return s.explainAdmission(g)
		default:
			return s.explainRoom(g, allowed, 0)
		}
	}
	if room := g.ready + s.roomNow(g.shape, g.batch(), allowed); room < g.batch() {
		return s.explainRoom(g, allowed, room)
	}
	if g.locality != nil && g.parkedOn == &g.shape.waiters {
		return wait(pb.WaitReason_WAIT_REASON_LOCALITY, fmt.Sprintf("none is needed: any node will do within %s", levels*s.options.LocalityDelay),
			"the nodes near its data are busy")
	}
	return nil
}

// explainNodes covers the cases in which the open nodes could not hold the group even if they were empty.
func (s *Scheduler) explainNodes(g *group) *pb.Wait {
	const mend = `bring a node back or add one; "bobbin node list" shows the state of each`
	switch {
	case s.allNodes.len() == 0:
		return wait(pb.WaitReason_WAIT_REASON_NO_NODES, `start one with "bobbin nodemanager"`, "the cluster has no nodes")
	case s.openNodes == 0:
		return wait(pb.WaitReason_WAIT_REASON_NO_NODES, mend, "every node is lost, draining, unhealthy or out of touch")
	}
	check := func(what string, sh *shape, batch int64) *pb.Wait {
		switch {
		case sh.roomIn(batch, wholeIfOpen) >= batch:
			return nil
		case sh.roomIn(batch, wholeNode) >= batch:
			return wait(pb.WaitReason_WAIT_REASON_NO_MATCHING_NODE, mend,
				"%s fits only with nodes that are lost, draining, unhealthy or out of touch", describeBatch(sh.size, batch))
		}
		cause, remedy := s.mismatch(what, g.app.User, sh, batch)
		return wait(pb.WaitReason_WAIT_REASON_NO_MATCHING_NODE, remedy, "%s", cause)
	}
	if g.role != Master {
		return check("a container", g.shape, g.batch())
	}
	if w := check("the master", g.shape, 1); w != nil {
		return w
	}
	return check("a container", g.app.class.task, g.app.class.gang)
}

const raiseLimit = `, or raise the limit with "bobbin queue apply"`

func explainLimit(g *group, account *account) *pb.Wait {
	reason, remedy := pb.WaitReason_WAIT_REASON_QUEUE_MAXIMUM, "wait for the queue's containers to end"+raiseLimit
	if account.user != "" {
		reason, remedy = pb.WaitReason_WAIT_REASON_USER_LIMIT, "wait for the user's containers to end"+raiseLimit
	}
	if allows(account.limit, account.used, g.batchSize()) {
		return wait(pb.WaitReason_WAIT_REASON_RESERVED, "wait for that request to be granted"+raiseLimit,
			"what is left under %s is reserved for a request that was due first", account.describe())
	}
	return wait(reason, remedy, "%s would pass %s, of which %s is in use",
		describeBatch(g.size(), g.batch()), account.describe(), account.used.Within(account.limit))
}

func (a *account) describe() string {
	if a.user != "" {
		return fmt.Sprintf("the limit of %s for user %s in queue %q", describeLimit(a.limit), a.user, a.queue.path())
	}
	return fmt.Sprintf("the maximum of %s of queue %q", describeLimit(a.limit), a.queue.path())
}

func (s *Scheduler) explainAdmission(g *group) *pb.Wait {
	const reason = pb.WaitReason_WAIT_REASON_MASTER_ROOM
	c := g.app.class
	if account := c.crowdedAccount(); account != nil {
		return wait(reason, "wait for an application to end"+raiseLimit, "beside %s, one more would leave tasks too little of %s",
			plural(account.masterCount, "running master"), account.describe())
	}
	if s.masterNodes.len() == 0 {
		return wait(reason, "add a node, or ask for less", "the nodes have no room for %s beside the master's %s",
			describeBatch(c.task.size, c.gang), g.size())
	}
	var masters int64
	for _, other := range s.classes.items {
		masters += other.running
	}
	return wait(reason, "wait for an application to end, or add a node",
		"beside %s, one more would leave the nodes too little room for tasks", plural(masters, "running master"))
}

// explainRoom covers a group that lacks only room on the nodes, which now fit that many of its containers.
func (s *Scheduler) explainRoom(g *group, allowed func(*node) bool, room int64) *pb.Wait {
	const remedy = "wait for containers to end, or add a node"
	if g.role != Master && g.shape.roomBesideMasters(g.batch(), anyNode) < g.batch() {
		return wait(pb.WaitReason_WAIT_REASON_MASTER_ROOM, "wait for an application to end, or add a node",
			"masters leave no room for %s", describeBatch(g.size(), g.batch()))
	}
	if g.batch() > 1 {
		return wait(pb.WaitReason_WAIT_REASON_GANG, remedy,
			"its %d containers of %s start together, and there is room for %d", g.batch(), g.size(), room)
	}
	for _, other := range s.holders.items {
		kept := func(n *node) bool { return n.isIn(g.shape.pool) && allowed(n) && g.size().FitsIn(n.free()) }
		if other != g && slices.ContainsFunc(other.nodes.items, kept) {
			return wait(pb.WaitReason_WAIT_REASON_RESERVED, remedy,
				"the free room is reserved for %s, which was due first", describeBatch(other.size(), other.batch()))
		}
	}
	nodes := "no node"
	if len(g.shape.pool.labels) > 0 {
		nodes += " with " + describeLabels(g.shape.pool.labels)
	}
	if len(g.avoid) > 0 {
		nodes += ", besides those that it avoids,"
	}
	return wait(pb.WaitReason_WAIT_REASON_CLUSTER_FULL, remedy, "%s has %s free", nodes, g.size())
}
