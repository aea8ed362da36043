package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/rmcore"
)

// setUp makes a cluster, and once that is ready, starts its jobs and their faults.
func (w *world) setUp() {
	w.applier, w.truth, w.replica = rmcore.NewApplier(), rmcore.NewState(), rmcore.NewState()
	w.elect()
	for i := range 2 + w.IntN(3) {
		name := fmt.Sprint("n", i)
		n := &node{w: w, name: name, url: "https://" + name + ".example:1", rack: fmt.Sprint("r", i%2)}
		n.capacity = oneCore.Times(1 + w.Int64N(2)).Add(api.Resources{MilliCPU: 30, MemoryMiB: 1024})
		w.nodes = append(w.nodes, n)
		n.void()
		n.boot()
	}
	w.applyQueues()
	w.after(time.Second, func() {
		storm := w.upTo(20*time.Second) + time.Second
		w.calmAt, w.lossiness = w.now+storm, pick(w, 0, 0.01, 0.05, 0.15)
		for range 1 + w.IntN(3) {
			j := w.newJob()
			w.jobs = append(w.jobs, j)
			w.after(w.upTo(storm/2), j.submit)
		}
		for range w.IntN(10) {
			w.after(w.upTo(storm), w.strike)
		}
		w.after(storm, w.awaitEnd)
	})
}

func (w *world) applyQueues() {
	queues := []*pb.QueueConfig{
		{Path: "prod", Guaranteed: &pb.Resources{MilliCpu: pick[int64](w, 0, 2000, 4000)}},
		{Path: "batch", Weight: pick(w, 1.0, 3), Max: &pb.Resources{MilliCpu: pick[int64](w, 0, 0, 2100)}, PreemptionGraceMs: 300},
	}
	w.order(new(process), func(m *manager) error { return m.ApplyQueues(queues) }, w.must)
}

func (w *world) must(err error) {
	if err != nil {
		w.failf("an administrator was refused: %v", err)
	}
}

// strike injects one fault. Short ones stay within the time-outs, and long ones pass them.
func (w *world) strike() {
	n, length := pick(w, w.nodes...), w.upTo(pick(w, time.Second, 3*nodeTimeout))
	switch w.IntN(13) {
	case 0:
		w.failOver(0, length)
	case 1:
		w.note("leader cut off")
		w.failOver(length, w.upTo(2*time.Second))
	case 2:
		w.crash(n, length)
	case 3:
		w.freeze(n, length)
	case 4:
		w.note("NodeManager away", n.name, length)
		if n.awayUntil = w.now + length; n.stream != nil {
			n.stream.reset()
		}
	case 5:
		w.note("node drained", n.name)
		deadline := pick[int64](w, 0, 1, 2000)
		command(w, new(process), func(m *manager) (*pb.Node, error) { return m.DrainNode(n.name, deadline) }, func(_ *pb.Node, err error) { w.must(err) })
	case 6:
		w.loseFile(n)
	case 7:
		if w.chance(0.5) {
			w.applyQueues()
		} else {
			w.kill(pick(w, w.jobs...))
		}
	default:
		w.strikeContainer()
	}
}

func (w *world) strikeContainer() {
	var all []*container
	for _, n := range w.nodes {
		all = append(all, n.containers...)
	}
	if len(all) == 0 {
		return
	}
	c := pick(w, all...)
	if c.task != nil {
		c.task.blame()
	}
	if w.chance(0.7) {
		w.note("process crashed", c.id)
		w.on(c.node.machine, 0, func() { c.exit(137) })
	} else {
		w.note("process paused", c.id)
		c.pausedUntil = max(c.pausedUntil, w.now+w.upTo(45*time.Second))
	}
}

// blameTasks allows for tasks that time out before their node is known to be gone.
func (n *node) blameTasks() {
	for _, c := range n.containers {
		if c.task != nil {
			c.task.blame()
		}
	}
}

// crash stops a machine. It comes back with its disk, or with an empty one.
func (w *world) crash(n *node, downtime time.Duration) {
	if n.machine.dead {
		return
	}
	w.note("machine crashed", n.name, downtime)
	n.blameTasks()
	n.machine.dead, n.stream = true, nil
	for _, c := range slices.Clone(n.containers) {
		c.end(&pb.Exit{Container: c.id.String(), Reason: pb.ExitReason_EXIT_REASON_NODE_FAULT, Message: "the machine restarted"})
	}
	if w.chance(0.5) {
		n.void()
		n.epoch, n.term = 0, 0
	}
	w.after(downtime, n.boot)
}

// freeze pauses a machine with all that runs on it.
func (w *world) freeze(n *node, length time.Duration) {
	w.note("machine frozen", n.name, length)
	n.blameTasks()
	n.machine.pausedUntil = max(n.machine.pausedUntil, w.now+length)
	for _, c := range n.containers {
		c.pausedUntil = max(c.pausedUntil, w.now+length)
	}
}

func (w *world) loseFile(n *node) {
	for _, app := range slices.Sorted(maps.Keys(n.files)) {
		if names := slices.Sorted(maps.Keys(n.files[app])); len(names) > 0 {
			w.note("served file lost", n.name, app)
			delete(n.files[app], pick(w, names...))
		}
	}
}
