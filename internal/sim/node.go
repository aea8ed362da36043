package sim

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/rmcore"
)

// node models a NodeManager and its machine.
type node struct {
	w               *world
	name, url, rack string
	capacity        api.Resources

	machine   *process      // a new one after each crash
	awayUntil time.Duration // the NodeManager is down or cut off, while its containers run on
	stream    *stream
	draining  bool

	epoch, term uint64
	containers  []*container
	seen        map[api.ContainerID]bool     // started or refused in this epoch
	exits       []*pb.Exit                   // not yet acknowledged
	files       map[string]map[string]uint64 // by application and name, the checksums of served files
}

type container struct {
	process
	id   api.ContainerID
	node *node
	size api.Resources
	task *task // nil unless it runs a MapReduce task
}

func (w *world) nodeNamed(name string) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == name })]
}

func (n *node) boot() {
	n.machine = new(process)
	n.w.order(n.machine, func(m *manager) error { return m.Join(n.name, n.name, n.url) }, func(err error) {
		if err != nil {
			n.w.failf("node %s cannot join: %v", n.name, err)
		}
		n.attend()
	})
}

func (n *node) answers() bool {
	return !n.machine.dead && n.w.now >= max(n.awayUntil, n.machine.pausedUntil)
}

func (n *node) serving() bool {
	for _, files := range n.files {
		if len(files) > 0 {
			return true
		}
	}
	return false
}

// void drops everything of the present epoch.
func (n *node) void() {
	for _, c := range n.containers {
		c.dead = true
	}
	n.containers, n.exits, n.seen, n.files = nil, nil, map[api.ContainerID]bool{}, map[string]map[string]uint64{}
}

// start returns nil for a grant that the node has seen before.
func (n *node) start(id api.ContainerID, size api.Resources) *container {
	if n.seen[id] {
		return nil
	}
	c := &container{id: id, node: n, size: size}
	n.seen[id], n.containers = true, append(n.containers, c)
	if app := id.App().String(); n.files[app] == nil {
		n.files[app] = map[string]uint64{}
	}
	n.w.note("container started", id, n.name)
	n.w.checkStart(c)
	return c
}

func (n *node) startOwn(start rmcore.Start) {
	w := n.w
	if start.Node.Epoch != n.epoch {
		w.failf("node %s, in epoch %d, was told to start %s of epoch %d", n.name, n.epoch, start.ID, start.Node.Epoch)
	}
	c := n.start(start.ID, start.Size)
	switch j := w.jobOf[start.ID.App()]; {
	case c == nil:
	case start.Role == rmcore.Master:
		w.on(&c.process, w.upTo(50*time.Millisecond), func() { startMaster(j, c) })
	default:
		w.on(&c.process, w.upTo(200*time.Millisecond), func() {
			j.cleanUp(start.ID.App())
			c.exit(0)
		})
	}
}

func (n *node) stop(stop *pb.Stop) {
	id, _ := api.ParseContainerID(stop.GetContainer())
	exit := &pb.Exit{Container: stop.GetContainer(), Reason: stop.GetReason(), Message: stop.GetMessage(), Code: 137}
	if i := slices.IndexFunc(n.containers, func(c *container) bool { return c.id == id }); i >= 0 {
		c := n.containers[i]
		n.w.on(n.machine, n.w.upTo(time.Duration(stop.GetGraceMs()+5)*time.Millisecond), func() { c.end(exit) })
	} else if !n.seen[id] {
		n.seen[id] = true
		n.tell(exit)
	}
}

func (n *node) tell(exit *pb.Exit) {
	if n.exits = append(n.exits, exit); n.stream != nil && !n.machine.dead {
		n.stream.report(&pb.NodeMessage{})
	}
}

func (c *container) exit(code int32) {
	c.end(&pb.Exit{Container: c.id.String(), Reason: pb.ExitReason_EXIT_REASON_EXITED, Code: code})
}

func (c *container) end(exit *pb.Exit) {
	if c.dead {
		return
	}
	n := c.node
	c.dead = true
	n.containers = slices.DeleteFunc(n.containers, func(other *container) bool { return other == c })
	n.w.note("container ended", c.id, exit.GetReason(), exit.GetCode())
	n.tell(exit)
}
