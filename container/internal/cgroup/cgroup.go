//go:build linux

// Package cgroup gives each container a control group beneath the caller's own, with cgroup v2 or v1.
//
// A process is born in its group and never moved. Moving one takes a lock over
// the whole kernel that waits for an RCU grace period, often for longer than a
// small task runs. Groups that end nearly empty are reused, since making and
// removing one costs more than all the rest of a launch.
package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fscommon"

	"github.com/bobbin/bobbin/container"
)

const (
	maxIdleGroups = 32
	// What an ended container leaves charged to its group, as file cache or in tmpfs, would crowd the next one.
	maxLeftoverShare = 16
)

// hierarchy is what differs between the versions. A group has a directory in
// each mounted hierarchy, of which the first has the memory controller.
type hierarchy interface {
	setLimits(dirs []string, limits container.Limits) error
	// spawn calls start, whose child must be born in the group.
	spawn(group *Group, attr *syscall.SysProcAttr, start func() error) error
	// entrances opens what spawn needs of a group.
	entrances(dirs []string) ([]*os.File, error)
	close()
}

// memoryFiles names a version's files and keys.
type memoryFiles struct{ usage, peak, events, anonymous string }

// Tree is a parent group with the groups of containers beneath it. It is safe for concurrent use.
type Tree struct {
	Isolation container.Isolation
	Dirs      []string // the parent's
	hierarchy hierarchy
	memory    memoryFiles

	mu   sync.Mutex
	made int
	idle []*Group
}

// Open makes a parent of this name beneath the process's own group, or says why limits cannot be
// enforced there. With cgroup v2 it may move this process, and its companion, into a leaf.
func Open(name string, companion int) (*Tree, error) {
	if _, err := os.Stat(mountPoint); err != nil {
		return nil, err
	}
	open := openV1
	if cgroups.IsCgroup2UnifiedMode() {
		open = func(name string) (*Tree, error) { return openV2(name, companion) }
	}
	tree, err := open(name)
	if err != nil {
		return nil, err
	}
	// The first group proves that limits can be set.
	probe, err := tree.Acquire(container.Limits{MemoryMiB: 64, MilliCPU: 1000, Processes: 64})
	if err != nil {
		return nil, errors.Join(err, tree.Close())
	}
	probe.remove()
	return tree, nil
}

const mountPoint = "/sys/fs/cgroup"

// Close removes the tree, whose processes must have ended.
func (t *Tree) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, group := range t.idle {
		group.remove()
	}
	t.idle = nil
	defer t.hierarchy.close()
	return Remove(t.Dirs)
}

// Remove removes the groups in dirs and beneath them.
func Remove(dirs []string) (err error) {
	for _, dir := range dirs {
		err = errors.Join(err, cgroups.RemovePath(dir))
	}
	return err
}

// Processes lists what runs in dirs and beneath them.
func Processes(dirs []string) []int {
	if len(dirs) == 0 {
		return nil
	}
	pids, _ := cgroups.GetAllPids(dirs[0]) // A group that is gone holds nothing.
	return pids
}

// Group holds one container at a time.
type Group struct {
	tree      *Tree
	limits    container.Limits
	dirs      []string
	entrances []*os.File
}

// Acquire returns an empty group with these limits.
func (t *Tree) Acquire(limits container.Limits) (*Group, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, group := range slices.Backward(t.idle) {
		if group.limits == limits {
			t.idle = slices.Delete(t.idle, i, i+1)
			return group, nil
		}
	}
	t.made++
	group := &Group{tree: t, limits: limits}
	err := group.make(strconv.Itoa(t.made))
	if err != nil {
		group.remove()
		return nil, err
	}
	return group, nil
}

func (g *Group) make(name string) (err error) {
	for _, parent := range g.tree.Dirs {
		g.dirs = append(g.dirs, filepath.Join(parent, name))
		if err := mkdir(filepath.Join(parent, name)); err != nil {
			return err
		}
	}
	if err := g.tree.hierarchy.setLimits(g.dirs, g.limits); err != nil {
		return err
	}
	g.entrances, err = g.tree.hierarchy.entrances(g.dirs)
	return err
}

// mkdir accepts a directory that exists, since v1 controllers may share a hierarchy.
func mkdir(dir string) error {
	if err := os.Mkdir(dir, 0o755); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Spawn calls start, which must start a process with attr. It must not be called on the main thread.
func (g *Group) Spawn(attr *syscall.SysProcAttr, start func() error) error {
	return g.tree.hierarchy.spawn(g, attr, start)
}

// Processes lists what runs in the group.
func (g *Group) Processes() []int {
	pids, _ := cgroups.GetPids(g.dirs[0]) // A group that is gone holds nothing.
	return pids
}

// OutOfMemory reports whether the kernel has killed one of the group's processes for want of memory.
func (g *Group) OutOfMemory() bool { return g.value(g.tree.memory.events, "oom_kill") > 0 }

// Memory returns the bytes of anonymous and shared memory in use.
func (g *Group) Memory() int64 {
	return g.value("memory.stat", g.tree.memory.anonymous) + g.value("memory.stat", "shmem")
}

// Peak returns the most that was ever charged to the group, file cache included, or 0 if the kernel does not say.
func (g *Group) Peak() int64 {
	peak, _ := fscommon.GetCgroupParamInt(g.dirs[0], g.tree.memory.peak)
	return peak
}

// value returns 0 for what an old kernel does not count.
func (g *Group) value(file, key string) int64 {
	value, _ := fscommon.GetValueByKey(g.dirs[0], file, key)
	return int64(value)
}

// Release ends the use of a group. One that still has processes, or ran out of memory, is not reusable.
func (g *Group) Release(reusable bool) {
	t := g.tree
	leftover, err := fscommon.GetCgroupParamInt(g.dirs[0], t.memory.usage)
	if !reusable || err != nil || leftover > g.limits.MemoryMiB<<20/maxLeftoverShare {
		g.remove()
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.idle = append(t.idle, g); len(t.idle) > maxIdleGroups {
		t.idle[0].remove()
		t.idle = slices.Delete(t.idle, 0, 1)
	}
}

func (g *Group) remove() {
	closeAll(g.entrances)
	_ = Remove(g.dirs) // One that is still busy goes with the tree.
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // Nothing is buffered.
	}
}

// shares converts to cgroup v1's unit, in which a core weighs as much as an ordinary process.
func shares(milliCPU int64) uint64 {
	if milliCPU == 0 {
		return 0
	}
	return uint64(min(max(milliCPU*1024/1000, 2), 262144))
}
