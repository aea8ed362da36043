package scheduler

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

var seeds = flag.Int("seeds", 150, "how many random histories to run")

// TestRandomHistories makes random calls, and checks every plan against a plain
// model. In the end all the work must get done, and leave nothing behind.
func TestRandomHistories(t *testing.T) {
	var preemptions int
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			first := runHistory(t, seed)
			if seed%5 == 0 && !reflect.DeepEqual(first, runHistory(t, seed)) {
				t.Fatal("the same calls gave other plans")
			}
			for _, plan := range first {
				preemptions += len(plan.Preempt)
			}
		})
	}
	t.Logf("%d preemptions", preemptions)
}

var leaves = []string{"a.x", "a.y", "b", "c"}

type history struct {
	*cluster
	*rand.Rand
	t       *testing.T
	configs map[string]*pb.QueueConfig
	specs   map[string]Node
	running map[api.AppID]*modelApp
	plans   []Plan
}

type modelApp struct {
	App
	asks    map[uint64]*pb.Ask
	granted map[uint64]uint32
}

func runHistory(t *testing.T, seed uint64) []Plan {
	h := &history{cluster: newCluster(t), Rand: rand.New(rand.NewPCG(seed, 0)), t: t, specs: map[string]Node{}, running: map[api.AppID]*modelApp{}}
	h.changeQueues()
	for range 3 {
		h.changeNode()
	}
	for step := range 150 {
		switch roll := h.IntN(100); {
		case roll < 1:
			h.changeQueues()
		case roll < 7:
			h.changeNode()
		case roll < 19:
			h.submit(appID(step))
		case roll < 55:
			h.ask()
		case roll < 80:
			h.endOne()
		case roll < 84:
			if a := h.someApp(); a != nil {
				h.finish(a.ID)
			}
		default:
			h.now = h.now.Add([]time.Duration{300 * time.Millisecond, 3 * time.Second, 40 * time.Second}[h.IntN(3)])
		}
		if h.IntN(3) > 0 {
			h.schedule()
		}
	}
	h.drain()
	return h.plans
}

func (h *history) amount(most int64) api.Resources {
	r := api.Resources{MilliCPU: 500 * (1 + h.Int64N(most)), MemoryMiB: 512 * (1 + h.Int64N(most))}
	if h.IntN(8) == 0 {
		r.Named = map[string]int64{"gpu": 1 + h.Int64N(1+most/4)}
	}
	return r
}

func (h *history) maybe(most int64) *pb.Resources {
	if h.IntN(3) > 0 {
		return nil
	}
	return h.amount(most).Proto()
}

func (h *history) changeQueues() {
	for {
		h.configs = map[string]*pb.QueueConfig{}
		for _, path := range append([]string{"a"}, leaves...) {
			h.configs[path] = &pb.QueueConfig{Path: path, Weight: float64(h.IntN(4)), Guaranteed: h.maybe(12), Max: h.maybe(40), UserMax: h.maybe(40)}
		}
		if queues, err := NewQueues(slices.Collect(maps.Values(h.configs))); err == nil {
			h.SetQueues(queues)
			return
		}
	}
}

func (h *history) nodeName() string { return fmt.Sprint("n", h.IntN(6)) }

func (h *history) label() map[string]string {
	if h.IntN(6) > 0 {
		return nil
	}
	return map[string]string{"disk": fmt.Sprint(h.IntN(2))}
}

func (h *history) changeNode() {
	n := Node{
		Name: h.nodeName(), Rack: fmt.Sprint("r", h.IntN(2)), Labels: h.label(), Capacity: h.amount(8).Add(core.Times(2)),
		Closed: h.IntN(6) == 0, OwnerOnly: h.IntN(8) == 0,
	}
	if h.IntN(6) == 0 {
		h.RemoveNode(n.Name)
		h.end(-1, func(c Container) bool { return c.Node == n.Name })
		delete(h.specs, n.Name)
		return
	}
	h.specs[n.Name] = n
	h.SetNode(n)
}

func (h *history) submit(id api.AppID) {
	a := App{
		ID: id, User: []string{owner, "ann"}[h.IntN(2)], Queue: leaves[h.IntN(len(leaves))], Priority: h.Int32N(2),
		Master: []api.Resources{tinyMaster, core}[h.IntN(2)], Largest: api.ResourcesOf(h.maybe(4)), LargestGang: h.Uint32N(4),
	}
	if h.CheckApp(a) == nil {
		h.running[id] = &modelApp{App: a, asks: map[uint64]*pb.Ask{}, granted: map[uint64]uint32{}}
		h.AddApp(a)
		h.Want(id, Master, []string{h.nodeName()}[:h.IntN(2)])
	}
}

func (h *history) ids() []api.AppID {
	return slices.SortedFunc(maps.Keys(h.running), api.AppID.Compare)
}

func (h *history) someApp() *modelApp {
	if len(h.running) == 0 {
		return nil
	}
	return h.running[h.ids()[h.IntN(len(h.running))]]
}

func (h *history) ask() {
	a := h.someApp()
	if a == nil || h.apps[a.ID].master == nil {
		return
	}
	id := 1 + h.Uint64N(4)
	spec := &pb.Ask{
		Id: id, Total: a.granted[id] + h.Uint32N(6), Resources: []api.Resources{core, h.amount(6)}[h.IntN(2)].Proto(),
		Priority: h.Int32N(2), Gang: h.IntN(5) == 0, NodeLabels: h.label(),
		PreferNodes: []string{h.nodeName()}[:h.IntN(2)], AvoidNodes: []string{h.nodeName()}[:h.IntN(5)/4],
	}
	if h.CheckAsk(a.ID, spec, 0) == nil {
		a.asks[id] = spec
		h.SetAsk(a.ID, spec, 0)
	}
}

func (h *history) endOne() {
	if len(h.live) == 0 {
		return
	}
	c := h.live[h.IntN(len(h.live))]
	if c.Role == Master && !h.container(c.ID).stopping {
		return
	}
	h.endContainer(c)
}

func (h *history) endContainer(c Container) {
	h.end(1, func(other Container) bool { return other.ID == c.ID })
	if a := h.running[c.ID.App()]; c.Role == Master {
		clear(a.asks)
		clear(a.granted)
		h.DropAsks(a.ID)
		h.Want(a.ID, Master, nil)
	}
}

func (h *history) finish(id api.AppID) {
	h.RemoveApp(id)
	h.end(-1, func(c Container) bool { return c.ID.App() == id })
	delete(h.running, id)
}

func (h *history) usedBy(matches func(Container, *modelApp) bool) (used api.Resources) {
	for _, c := range h.live {
		if matches(c, h.running[c.ID.App()]) {
			used = used.Add(c.Resources)
		}
	}
	return used
}

func (h *history) schedule() {
	plan := h.settle()
	h.plans = append(h.plans, plan)
	audit(h.t, h.Scheduler)
	if !plan.Wake.IsZero() && !plan.Wake.After(h.now) {
		h.t.Fatal("the scheduler wants to be woken in the past")
	}
	for _, c := range plan.Grants {
		h.running[c.ID.App()].granted[c.Ask]++
	}
	for _, c := range plan.Grants {
		h.checkGrant(c)
	}
	// Whatever still waits must say why, which also shows that nothing that fits was overlooked.
	for id := range h.running {
		var explained uint32
		for _, w := range h.Waits(id) {
			explained += w.GetContainers()
		}
		if explained != h.Pending(id) {
			h.t.Fatalf("%s waits for %d containers, and explains %d: %v", id, h.Pending(id), explained, h.Waits(id))
		}
	}
}

func (h *history) checkGrant(c Container) {
	a, n := h.running[c.ID.App()], h.specs[c.Node]
	onNode := h.usedBy(func(other Container, _ *modelApp) bool { return other.Node == c.Node })
	if n.Closed || n.OwnerOnly && a.User != owner || !c.Resources.FitsIn(n.Capacity.Sub(onNode.Sub(c.Resources))) {
		h.t.Fatalf("%+v went to %+v, which then has %s", c, n, onNode)
	}
	for path := a.Queue; path != ""; path = parentPath(path) {
		inQueue := func(_ Container, other *modelApp) bool { return other.Queue == path || parentPath(other.Queue) == path }
		ofUser := func(c Container, other *modelApp) bool { return inQueue(c, other) && other.User == a.User }
		if !allows(api.ResourcesOf(h.configs[path].GetMax()), h.usedBy(inQueue).Sub(c.Resources), c.Resources) ||
			!allows(api.ResourcesOf(h.configs[path].GetUserMax()), h.usedBy(ofUser).Sub(c.Resources), c.Resources) {
			h.t.Fatalf("%+v passes a limit of %v", c, h.configs[path])
		}
	}
	if c.Role == Master {
		h.checkRoomForTasks(a)
		return
	}
	spec, granted := a.asks[c.Ask], a.granted[c.Ask]
	if granted > spec.GetTotal() || spec.GetGang() && granted != spec.GetTotal() {
		h.t.Fatalf("%d were granted for %v", granted, spec)
	}
	if want, ok := spec.GetNodeLabels()["disk"]; ok && n.Labels["disk"] != want {
		h.t.Fatalf("%v went to %+v", spec, n)
	}
}

func (h *history) checkRoomForTasks(a *modelApp) {
	var room int64
	for _, n := range h.specs {
		if !n.Closed && (!n.OwnerOnly || a.User == owner) {
			masters := h.usedBy(func(c Container, _ *modelApp) bool { return c.Node == n.Name && c.Role == Master })
			room += slots(n.Capacity.Sub(masters), a.Largest)
		}
	}
	if !a.Largest.IsZero() && room < int64(max(a.LargestGang, 1)) {
		h.t.Fatalf("%+v was admitted with room for %d tasks", a.App, room)
	}
}

// drain lifts every limit, adds nodes that can hold anything, and lets all the work end.
func (h *history) drain() {
	for _, config := range h.configs {
		h.configs[config.GetPath()] = &pb.QueueConfig{Path: config.GetPath(), Guaranteed: config.GetGuaranteed()}
	}
	queues, err := NewQueues(slices.Collect(maps.Values(h.configs)))
	if err != nil {
		h.t.Fatal(err)
	}
	h.SetQueues(queues)
	for _, disk := range []string{"0", "1"} {
		n := Node{Name: "big" + disk, Labels: map[string]string{"disk": disk}, Capacity: core.Times(17)}
		n.Capacity.Named = map[string]int64{"gpu": 10}
		h.specs[n.Name] = n
		h.SetNode(n)
	}
	for round := 0; len(h.running) > 0; round++ {
		if round > 200 {
			h.t.Fatalf("%s never ends: %v", h.ids()[0], h.Waits(h.ids()[0]))
		}
		h.schedule()
		for _, c := range slices.Clone(h.live) {
			if c.Role == Task || h.container(c.ID).stopping {
				h.endContainer(c)
			}
		}
		for _, id := range h.ids() {
			if h.Pending(id) == 0 {
				h.finish(id)
			}
		}
		h.now = h.now.Add(2 * time.Second)
	}
	if left := h.groups.len() + h.shapes.len() + h.classes.len() + h.holders.len() + h.masterNodes.len() + int(h.heldNodes); left > 0 {
		h.t.Fatalf("%d things are left in an idle scheduler", left)
	}
}
