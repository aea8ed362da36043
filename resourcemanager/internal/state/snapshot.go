package state

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
)

// A snapshot is
//
//	| magic | format | cluster | nodes | applications, with their containers | history |
//
// Equal states give equal bytes. Whoever stores one adds the checksum.
const snapshotMagic = "bobbin state\n"

// Snapshot is a State at one moment. It shares nothing that changes.
type Snapshot struct {
	frame   []byte // the live part, less the containers
	gaps    []gap
	history []*Record
}

// gap is where an application's containers belong. Copying them takes a small part of the
// time that coding them does, and no entry can be applied while the state is being captured.
type gap struct {
	at         int
	containers holdings
}

// Snapshot captures the state, in time proportional to its live part.
func (s *State) Snapshot() Snapshot {
	p := Snapshot{history: s.History}
	out := &codec{buf: append(make([]byte, 0, 4096+128*len(s.Nodes)), snapshotMagic...)}
	out.fail(codeFormat(out, "snapshot"))
	out.live(s, func(a *App) { p.gaps = append(p.gaps, gap{len(out.buf), a.containers.clone()}) })
	p.frame = out.buf
	return p
}

func (p Snapshot) live() *codec {
	out, from := new(codec), 0
	for _, g := range p.gaps {
		out.buf, from = append(out.buf, p.frame[from:g.at]...), g.at
		out.length(len(g.containers.byKey))
		for _, key := range g.containers.keys() {
			k, slot, _ := g.containers.get(key)
			out.holding(&k, &slot)
		}
	}
	out.buf = append(out.buf, p.frame[from:]...)
	return out
}

// Bytes returns the form that Decode reads.
func (p Snapshot) Bytes() []byte {
	out := p.live()
	list(out, &p.history, (*codec).record)
	return out.buf
}

// State returns a new copy of the state.
func (p Snapshot) State() *State {
	s, in := decodeLive(p.live().buf)
	if in.err != nil {
		panic(in.err)
	}
	for _, r := range p.history {
		s.addRecord(r)
	}
	return s
}

// Decode reads a snapshot.
func Decode(data []byte) (*State, error) {
	s, in := decodeLive(data)
	var history []*Record
	if list(in, &history, (*codec).record); len(in.buf) > 0 {
		in.fail(ErrCorrupt)
	}
	if in.err != nil {
		return nil, in.err
	}
	for _, r := range history {
		s.addRecord(r)
	}
	return s, nil
}

func decodeLive(data []byte) (*State, *codec) {
	s := New()
	rest, marked := bytes.CutPrefix(data, []byte(snapshotMagic))
	in := &codec{buf: rest, reading: true}
	if !marked {
		in.fail(fmt.Errorf("%w: this is not a snapshot", ErrCorrupt))
	}
	if err := codeFormat(in, "snapshot"); err != nil {
		in.fail(err)
	}
	in.live(s, func(a *App) { in.readContainers(s, a) })
	if queues, err := scheduler.NewQueues(s.QueueConfigs); err != nil {
		in.fail(err)
	} else {
		s.Queues = queues
	}
	return s, in
}

func (c *codec) live(s *State, containers func(*App)) {
	number(c, &s.Entries)
	number(c, &s.NowMs)
	number(c, &s.Epoch)
	number(c, &s.ReservedSeq)
	c.app(&s.Forgotten)
	number(c, &s.LastNodeEpoch)
	list(c, &s.QueueConfigs, message[pb.QueueConfig])
	table(c, &s.Artifacts, CompareKeys, (*codec).key, (*codec).artifact)
	table(c, &s.Unfiled, CompareKeys, (*codec).key, (*codec).bytes)
	table(c, &s.Tokens, strings.Compare, (*codec).text, message[pb.Token])
	table(c, &s.Managers, strings.Compare, (*codec).text, (*codec).manager)

	list(c, &s.Nodes, (*codec).node)
	for slot, n := range s.Nodes {
		if c.reading && n != nil {
			n.Slot, s.nodeByName[n.Name] = uint32(slot), n
		}
	}
	apps := s.SortedApps()
	list(c, &apps, func(c *codec, a **App) {
		if c.application(a); c.reading {
			s.addApp(*a)
		}
		containers(*a)
	})
}

func (c *codec) address(v **Address) {
	if c.reading {
		*v = new(Address)
	}
	c.text(&(*v).Name)
	c.text(&(*v).URL)
	c.text(&(*v).Rack)
	number(c, &(*v).Epoch)
}

func (c *codec) node(v **Node) {
	if !optional(c, v) {
		return
	}
	n := *v
	c.address(&n.Address)
	c.text(&n.Identity)
	if optional(c, &n.Hello) {
		message(c, &n.Hello)
	}
	c.flag(&n.Live)
	number(c, &n.LostMs)
	number(c, &n.Drain)
	number(c, &n.DrainDeadlineMs)
	if optional(c, &n.Resized) {
		c.resources(n.Resized)
	}
}

func (c *codec) application(v **App) {
	if c.reading {
		*v = new(App)
	}
	a := *v
	c.app(&a.ID)
	c.text(&a.User)
	message(c, &a.Spec)
	c.bytes(&a.Sealed)
	number(c, &a.State)
	number(c, &a.Outcome)
	c.text(&a.Diagnostics)
	number(c, &a.SubmittedMs)
	number(c, &a.StartedMs)
	number(c, &a.FinishedMs)
	list(c, &a.Attempts, message[pb.Attempt])
	number(c, &a.Charged)
	number(c, &a.Cleanups)
	c.flag(&a.CleanedUp)
	c.bytes(&a.Checkpoint)
	c.text(&a.Report.SHA256)
	c.fraction(&a.Report.Progress)
	list(c, &a.Report.Phases, message[pb.Phase])
	c.bytes((*[]byte)(&a.Ran))
	c.bytes((*[]byte)(&a.Holding))

	t := &a.Attempt
	number(c, &t.Number)
	c.flag(&t.Live)
	c.flag(&t.Registered)
	c.flag(&t.Finished)
	number(c, &t.LastSeq)
	number(c, &t.CheckpointSeq)
	table(c, &t.Granted, cmp.Compare[uint64], number[uint64], number[uint32])
	number(c, &t.Acknowledged)
	list(c, &t.Events, (*codec).event)
	if t.Live && len(a.Attempts) == 0 || api.Ended(a.State) && t.Live {
		c.fail(ErrCorrupt)
	}
}

func (c *codec) event(e *Event) {
	number(c, &e.Kind)
	number(c, &e.Seq)
	switch e.Kind {
	case Granted:
		number(c, &e.Ask)
		c.resources(&e.Size)
		c.address(&e.Node)
	case Exited:
		c.exit(&e.Exit)
	case NodeGone:
		c.address(&e.Node)
	case Preempting:
		number(c, &e.DeadlineMs)
	default:
		c.fail(ErrCorrupt)
	}
}

func (c *codec) holding(k *Container, slot *uint32) {
	number(c, slot)
	number(c, &k.Attempt)
	number(c, &k.Seq)
	number(c, &k.Role)
	number(c, &k.Ask)
	number(c, &k.Priority)
	c.resources(&k.Size)
	if optional(c, &k.Stop) {
		c.stop(k.Stop)
	}
}

func (c *codec) readContainers(s *State, a *App) {
	for range c.length(0) {
		k, slot := Container{App: a}, uint32(0)
		c.holding(&k, &slot)
		_, repeated := a.containers.byKey[k.key()]
		if k.Node = s.slot(slot); k.Node == nil || repeated {
			c.fail(ErrCorrupt)
			return
		}
		s.addContainer(&k)
	}
}

func (c *codec) record(v **Record) {
	if c.reading {
		*v = new(Record)
	}
	r := *v
	c.app(&r.ID)
	message(c, &r.View)
	c.text(&r.Fingerprint)
	c.text(&r.Report)
	number(c, &r.FinishedBy)
	c.bytes((*[]byte)(&r.Ran))
}
