//go:build linux

package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A fault has begun. Heal ends it, and may be nil.
type fault struct {
	target string
	heal   func()
}

// A kind begins a fault, or returns nil if it has no target just now.
type kind func(c *cluster, rng *rand.Rand) *fault

var kinds = map[string]kind{
	"kill-leader":       onHost(leader, killDaemon),
	"kill-manager":      onHost(anyManager, killDaemon),
	"kill-all-managers": killAllManagers,
	"pause-leader":      onHost(leader, pauseDaemon),
	"isolate-leader":    isolate(leader, (*cluster).hosts),
	"split-managers":    isolate(anyManager, func(c *cluster) []*host { return c.managers }),
	"fill-manager-disk": onHost(anyManager, fillDisk),

	"kill-nodemanager":  onHost(anyNode, killDaemon),
	"pause-nodemanager": onHost(anyNode, pauseDaemon),
	"kill-keeper":       onHost(anyNode, killKeeper),
	"crash-node":        onHost(anyNode, crashHost),
	"freeze-node":       onHost(anyNode, func(_ *cluster, h *host, _ *rand.Rand) func() { return pause(h.processes()...) }),
	"isolate-node":      isolate(anyNode, (*cluster).hosts),
	"orphan-node":       isolate(anyNode, func(c *cluster) []*host { return c.managers }),
	"fill-node-disk":    onHost(anyNode, fillDisk),
	"cut-one-way":       cutOneWay,

	"kill-master":  onContainer(true, killProcess),
	"pause-master": onContainer(true, pause),
	"kill-task":    onContainer(false, killProcess),
	"pause-task":   onContainer(false, pause),
	"flip-shuffle": flipShuffle,
}

func chooseKinds(list string) ([]string, error) {
	all := slices.Sorted(maps.Keys(kinds))
	if list == "" {
		return all, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if kinds[name] == nil {
			return nil, fmt.Errorf("no fault is named %q; there are %s", name, strings.Join(all, ", "))
		}
	}
	return names, nil
}

// inject deals the kinds like cards until count faults have hit something. They
// overlap. It returns a summary when all are healed.
func inject(c *cluster, names []string, count int) (summary string) {
	var healing sync.WaitGroup
	var deck []string
	rng, hits, last := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}, time.Now()
	for n := 0; n < count; deck = deck[1:] {
		if len(deck) == 0 {
			deck = slices.Clone(names)
			rng.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		// A third outlast the node time-out.
		length, gap := time.Duration(rng.Int64N(int64(nodeTimeout/2))), time.Duration(rng.Int64N(2*int64(*interval)+1))
		if rng.IntN(3) == 0 {
			length += nodeTimeout + time.Second
		}
		name := deck[0]
		f := begin(c, kinds[name], rand.New(rand.NewPCG(rng.Uint64(), 0)))
		if f == nil && time.Since(last) > patience {
			c.failf("no fault has found a target for %s", patience)
			break
		} else if f == nil {
			continue
		}
		n, hits[name], last = n+1, hits[name]+1, time.Now()
		if f.heal == nil {
			log.Printf("%3d %s %s", n, name, f.target)
		} else {
			log.Printf("%3d %s %s for %s", n, name, f.target, length.Round(time.Millisecond))
			healing.Go(func() { time.Sleep(length); f.heal() })
		}
		time.Sleep(gap)
	}
	healing.Wait()
	for _, h := range c.hosts() {
		c.revive(h)
	}
	log.Print("all faults are healed")
	total := 0
	for _, name := range slices.Sorted(maps.Keys(hits)) {
		total, summary = total+hits[name], summary+fmt.Sprintf(", %d %s", hits[name], name)
	}
	return fmt.Sprintf("%d faults%s\n", total, summary)
}

// begin gives a kind a second in which to find a target.
func begin(c *cluster, k kind, rng *rand.Rand) *fault {
	for range 10 {
		if f := k(c, rng); f != nil {
			return f
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func leader(c *cluster, _ *rand.Rand) *host       { return c.leader() }
func anyManager(c *cluster, rng *rand.Rand) *host { return pick(rng, c.managers) }
func anyNode(c *cluster, rng *rand.Rand) *host    { return pick(rng, c.nodes) }

// onHost makes a kind of an action that needs a host to itself, and returns how to undo it.
func onHost(choose func(*cluster, *rand.Rand) *host, act func(*cluster, *host, *rand.Rand) func()) kind {
	return func(c *cluster, rng *rand.Rand) *fault {
		h := choose(c, rng)
		if !h.faulty.TryLock() {
			return nil
		}
		c.revive(h)
		undo := act(c, h, rng)
		if undo == nil {
			h.faulty.Unlock()
			return nil
		}
		return &fault{h.name, func() { undo(); c.revive(h); h.faulty.Unlock() }}
	}
}

func killDaemon(_ *cluster, h *host, _ *rand.Rand) func() {
	h.kill()
	return func() {}
}

func pauseDaemon(_ *cluster, h *host, _ *rand.Rand) func() { return pause(h.daemon) }

func killKeeper(_ *cluster, h *host, _ *rand.Rand) func() {
	for _, p := range h.processes() {
		if !p.container && strings.Contains(p.command, "keeper") {
			signal(syscall.SIGKILL, p)
			return func() {}
		}
	}
	return nil
}

func crashHost(_ *cluster, h *host, _ *rand.Rand) func() {
	signal(syscall.SIGSTOP, h.processes()...) // so that none sees another die
	h.kill()
	for left := h.processes(); len(left) > 0; left = h.processes() {
		signal(syscall.SIGKILL, left...)
		time.Sleep(time.Millisecond)
	}
	return func() {}
}

// fillDisk lets a manager end, since one that cannot write its log must not go on. A node has to live.
func fillDisk(c *cluster, h *host, rng *rand.Rand) func() {
	isManager := slices.Contains(c.managers, h)
	h.mayDie.Store(isManager)
	path := filepath.Join(pick(rng, h.disks), "ballast")
	f, err := os.Create(path)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = f.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		log.Fatalf("fill %s: %v", path, err)
	}
	return func() {
		if err := errors.Join(f.Close(), os.Remove(path)); err != nil {
			log.Fatal(err)
		}
		if isManager {
			time.Sleep(time.Second) // for one that is on its way out
			c.revive(h)
			h.mayDie.Store(false)
		}
	}
}

func killAllManagers(c *cluster, rng *rand.Rand) *fault {
	var heals []func()
	var names []string
	for _, m := range c.managers { // One that another fault holds is in trouble already.
		if f := onHost(func(*cluster, *rand.Rand) *host { return m }, killDaemon)(c, rng); f != nil {
			heals, names = append(heals, f.heal), append(names, f.target)
		}
	}
	if len(heals) == 0 {
		return nil
	}
	return &fault{strings.Join(names, " "), func() {
		for _, heal := range heals {
			heal()
		}
	}}
}

func isolate(choose func(*cluster, *rand.Rand) *host, from func(*cluster) []*host) kind {
	return func(c *cluster, rng *rand.Rand) *fault {
		h := choose(c, rng)
		var links [][2]*host
		for _, other := range from(c) {
			links = append(links, [2]*host{h, other}, [2]*host{other, h})
		}
		c.cut(1, links...)
		return &fault{h.name, func() { c.cut(-1, links...) }}
	}
}

func cutOneWay(c *cluster, rng *rand.Rand) *fault {
	link := [2]*host{pick(rng, c.hosts()), pick(rng, c.hosts())}
	if link[0] == link[1] {
		return nil
	}
	c.cut(1, link)
	return &fault{link[0].name + " to " + link[1].name, func() { c.cut(-1, link) }}
}

func onContainer(master bool, act func(...process) func()) kind {
	return func(c *cluster, rng *rand.Rand) *fault {
		n := anyNode(c, rng)
		targets := slices.DeleteFunc(n.processes(), func(p process) bool {
			return !p.container || p.master != master || strings.HasPrefix(p.command, idleCommand[0])
		})
		if len(targets) == 0 {
			return nil
		}
		p := pick(rng, targets)
		dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.pid))
		return &fault{n.name + " " + filepath.Base(dir), act(p)}
	}
}

func killProcess(targets ...process) func() {
	signal(syscall.SIGKILL, targets...)
	return nil
}

func pause(targets ...process) func() {
	signal(syscall.SIGSTOP, targets...)
	return func() { signal(syscall.SIGCONT, targets...) }
}

// flipShuffle damages one bit in each map output of a node.
func flipShuffle(c *cluster, rng *rand.Rand) *fault {
	n, flipped := anyNode(c, rng), 0
	paths, _ := filepath.Glob(filepath.Join(n.disks[0], "app-*", "served", "*"))
	for _, path := range paths {
		if flipBit(path, rng) == nil { // The file may be gone by now.
			flipped++
		}
	}
	if flipped == 0 {
		return nil
	}
	return &fault{target: fmt.Sprintf("%s, %d files", n.name, flipped)}
}

func flipBit(path string, rng *rand.Rand) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	at, b := rng.Int64N(max(info.Size(), 1)), []byte{0}
	if _, err := f.ReadAt(b, at); err != nil {
		return err
	}
	b[0] ^= 1 << rng.IntN(8)
	_, err = f.WriteAt(b, at)
	return err
}
