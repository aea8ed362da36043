package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// MaxGang is the largest gang. Its grants are committed in one log entry.
const MaxGang = 10_000

// CheckApp refuses (invalid_argument) a submission that nothing could ever
// hold. While no node is known, only the limits of its queue can refuse it.
func (s *Scheduler) CheckApp(a App) error { return api.Invalid(s.checkApp(&a)) }

func (s *Scheduler) checkApp(a *App) error {
	if err := checkSize("the master", a.Master, 1); err != nil {
		return err
	}
	if err := s.checkLimits(a, "the master needs "+a.Master.String(), a.Master); err != nil {
		return err
	}
	master := s.useShape(a.User, a.Labels, a.Master, Master)
	defer s.dropShape(master)
	if err := s.checkNodes("the master", a.User, master, 1); err != nil || a.Largest.IsZero() {
		return err
	}

	gang := int64(max(a.LargestGang, 1))
	if err := checkSize("the largest container", a.Largest, gang); err != nil {
		return err
	}
	task := s.useShape(a.User, a.Labels, a.Largest, Task)
	defer s.dropShape(task)
	if err := s.checkBesideMaster(a, task, gang); err != nil || s.allNodes.len() == 0 {
		return err
	}
	c := class{master: master}
	for _, n := range master.pool.nodes {
		if !master.size.FitsIn(n.Capacity) {
			continue
		}
		need := gang + c.slotsLost(&node{Node: n.Node, pools: n.pools}, task)
		if task.roomIn(need, wholeNode) >= need {
			return nil
		}
	}
	return noRoomBesideMaster(a, task, gang)
}

// CheckAsk refuses (invalid_argument) an ask that is malformed or that nothing could ever hold.
func (s *Scheduler) CheckAsk(id api.AppID, spec *pb.Ask, granted uint32) error {
	a := s.apps[id]
	if a == nil {
		return nil
	}
	if err := s.checkAsk(a, spec, granted); err != nil {
		return api.Invalid(fmt.Errorf("ask %d: %w", spec.GetId(), err))
	}
	return nil
}

func (s *Scheduler) checkAsk(a *app, spec *pb.Ask, granted uint32) error {
	known := a.asks[spec.GetId()]
	switch {
	case spec.GetId() == 0:
		return errors.New("its id must not be 0")
	case known != nil:
		granted = max(granted, known.granted)
	case len(a.asks) > api.MaxAsksPerAttempt:
		return fmt.Errorf("an attempt may use %d ask ids; raise an ask's total instead", api.MaxAsksPerAttempt)
	}
	if spec.GetTotal() <= granted {
		return nil
	}
	size, batch := api.ResourcesOf(spec.GetResources()), int64(1)
	if spec.GetGang() {
		batch = int64(spec.GetTotal() - granted)
	}
	if err := checkSize("a container", size, batch); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(spec.GetNodeLabels())) {
		if value, ok := a.Labels[key]; ok && value != spec.GetNodeLabels()[key] {
			return fmt.Errorf("it wants the label %.200q to be %.200q, but its application wants %.200q", key, spec.GetNodeLabels()[key], value)
		}
	}
	task := s.useShape(a.User, a.labelsFor(spec), size, Task)
	defer s.dropShape(task)
	if err := s.checkBesideMaster(&a.App, task, batch); err != nil || s.allNodes.len() == 0 {
		return err
	}
	if task.roomIn(batch, func(n *node) api.Resources { return a.besideOwnMaster(n, n.Capacity) }) < batch {
		return noRoomBesideMaster(&a.App, task, batch)
	}
	return nil
}

func checkSize(what string, size api.Resources, gang int64) error {
	if err := size.Check(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if size.MilliCPU == 0 || size.MemoryMiB == 0 {
		return fmt.Errorf("%s must have some CPU and some memory, not %s", what, size)
	}
	if gang > MaxGang {
		return fmt.Errorf("a gang of %d is larger than the limit of %d", gang, MaxGang)
	}
	return nil
}

func (s *Scheduler) checkBesideMaster(a *App, task *shape, gang int64) error {
	if err := s.checkNodes("a container", a.User, task, gang); err != nil {
		return err
	}
	total := task.size.Times(gang).Add(a.Master)
	if s.checkLimits(a, "", total) == nil {
		return nil // without the cost of the sentence
	}
	return s.checkLimits(a, fmt.Sprintf("%s and the master need %s together", describeBatch(task.size, gang), total), total)
}

func noRoomBesideMaster(a *App, task *shape, gang int64) error {
	return fmt.Errorf("the nodes have no room for %s beside the master's %s, even when they run nothing else",
		describeBatch(task.size, gang), a.Master)
}

func (s *Scheduler) checkLimits(a *App, needs string, total api.Resources) error {
	for p := s.tree.byPath[a.Queue]; p != nil; p = p.parent {
		if !allows(p.max, api.Resources{}, total) {
			return fmt.Errorf("%s, but the maximum of queue %q is %s", needs, p.path(), describeLimit(p.max))
		}
		if !allows(p.userMax, api.Resources{}, total) {
			return fmt.Errorf("%s, but queue %q allows each user %s", needs, p.path(), describeLimit(p.userMax))
		}
	}
	return nil
}

func (s *Scheduler) checkNodes(what, user string, sh *shape, gang int64) error {
	if s.allNodes.len() == 0 || sh.roomIn(gang, wholeNode) >= gang {
		return nil
	}
	cause, remedy := s.mismatch(what, user, sh, gang)
	return fmt.Errorf("%s; %s", cause, remedy)
}

// mismatch says why the known nodes, even empty, cannot hold a batch.
func (s *Scheduler) mismatch(what, user string, sh *shape, gang int64) (cause, remedy string) {
	var labelled bool
	var largest *node
	for _, n := range s.allNodes.items {
		if !sh.pool.hasLabels(n) {
			continue
		}
		labelled = true
		if sh.pool.mayRunOn(n) && (largest == nil || nearness(n, sh.size) > nearness(largest, sh.size)) {
			largest = n
		}
	}
	among := ""
	if len(sh.pool.labels) > 0 {
		among = " with " + describeLabels(sh.pool.labels)
	}
	switch {
	case !labelled:
		return "no node has " + describeLabels(sh.pool.labels), "drop the label, or add a node that has it"
	case largest == nil:
		return fmt.Sprintf("every node%s runs only the applications of the cluster's owner, and not those of %s", among, user),
			"run a NodeManager as root, or declare its users one trust domain"
	case !sh.size.FitsIn(largest.Capacity):
		return fmt.Sprintf("%s needs %s, which is more than any node%s has: the nearest is %s, with %s",
			what, sh.size, among, largest.Name, largest.Capacity), "ask for less, or add a larger node"
	}
	return fmt.Sprintf("%s does not fit: the nodes%s hold %d of that size in all", describeBatch(sh.size, gang), among, sh.roomIn(gang, wholeNode)),
		"ask for fewer or smaller containers, or add nodes"
}

// nearness is the fraction of a size that a node has, in the dimension where it has least.
func nearness(n *node, size api.Resources) float64 {
	near := min(fraction(n.Capacity.MilliCPU, size.MilliCPU), fraction(n.Capacity.MemoryMiB, size.MemoryMiB))
	for name, count := range size.Named {
		near = min(near, fraction(n.Capacity.Named[name], count))
	}
	return near
}
