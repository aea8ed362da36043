//go:build linux

package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fs2"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/container"
)

// daemonsLeaf holds the daemons, because a group with controllers for its children may hold no process.
// A systemd unit should name it in DelegateSubgroup=.
const daemonsLeaf = "daemons"

type v2 struct {
	controllers []string
	undo        func() // puts the caller's own group back as it was
}

func openV2(name string, companion int) (*Tree, error) {
	if err := checkCloneInto(); err != nil {
		return nil, err
	}
	paths, err := cgroups.ParseCgroupFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	base := filepath.Join(mountPoint, paths[""])
	if filepath.Base(base) == daemonsLeaf {
		base = filepath.Dir(base)
	}
	available, err := cgroups.ReadFile(base, "cgroup.controllers")
	if err != nil {
		return nil, err
	}
	h := &v2{undo: func() {}, controllers: slices.DeleteFunc(strings.Fields(available), func(c string) bool {
		return c != "memory" && c != "cpu" && c != "pids"
	})}
	if !slices.Contains(h.controllers, "memory") {
		return nil, fmt.Errorf("the memory controller is not delegated to %s", base)
	}
	dir := filepath.Join(base, name)
	tree := &Tree{Isolation: container.Cgroup2, Dirs: []string{dir}, hierarchy: h, memory: memoryFiles{
		usage: "memory.current", peak: "memory.peak", events: "memory.events", anonymous: "anon",
	}}
	if err = h.delegate(base, "+"); errors.Is(err, syscall.EBUSY) {
		err = h.vacate(base, companion)
	}
	if err == nil {
		err = errors.Join(mkdir(dir), h.delegate(dir, "+"))
	}
	if err != nil {
		return nil, errors.Join(err, tree.Close())
	}
	return tree, nil
}

// checkCloneInto asks for a child in a group that cannot exist. Only a kernel that knows the flag minds the descriptor.
func checkCloneInto() error {
	attr := &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: 1 << 30}
	if _, err := syscall.ForkExec("/", nil, &syscall.ProcAttr{Sys: attr}); !errors.Is(err, syscall.EBADF) {
		return fmt.Errorf("starting a process in a cgroup needs clone3 of Linux 5.7 or later: %w", err)
	}
	return nil
}

func (h *v2) delegate(dir, sign string) error {
	return cgroups.WriteFile(dir, "cgroup.subtree_control", sign+strings.Join(h.controllers, " "+sign))
}

// vacate moves the daemons into a leaf, if the group is theirs alone.
func (h *v2) vacate(base string, companion int) error {
	pids, err := cgroups.GetPids(base)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(pids, func(pid int) bool { return pid != os.Getpid() && pid != companion }) {
		return fmt.Errorf("%s also holds other processes; run the daemon in a systemd unit with Delegate=yes", base)
	}
	leaf := filepath.Join(base, daemonsLeaf)
	h.undo = func() {
		// At worst an empty leaf stays, which the next keeper uses.
		_ = errors.Join(h.delegate(base, "-"), moveAll(leaf, base), unix.Rmdir(leaf))
	}
	if err := errors.Join(mkdir(leaf), moveAll(base, leaf)); err != nil {
		return err
	}
	return h.delegate(base, "+")
}

func moveAll(from, to string) error {
	pids, err := cgroups.GetPids(from)
	for _, pid := range pids {
		err = errors.Join(err, cgroups.WriteCgroupProc(to, pid))
	}
	return err
}

func (h *v2) setLimits(dirs []string, limits container.Limits) error {
	// As in v1, the figure for swap includes the memory, so none is allowed.
	resources := &cgroups.Resources{Memory: limits.MemoryMiB << 20, MemorySwap: limits.MemoryMiB << 20, SkipDevices: true}
	if limits.MilliCPU > 0 && slices.Contains(h.controllers, "cpu") {
		resources.CpuWeight = uint64(min(max(limits.MilliCPU/10, 1), 10000))
	}
	if limits.Processes > 0 && slices.Contains(h.controllers, "pids") {
		resources.PidsLimit = &limits.Processes
	}
	manager, err := fs2.NewManager(&cgroups.Cgroup{Resources: resources}, dirs[0])
	if err != nil {
		return err
	}
	return manager.Set(resources)
}

func (h *v2) entrances(dirs []string) ([]*os.File, error) {
	dir, err := os.Open(dirs[0])
	if err != nil {
		return nil, err
	}
	return []*os.File{dir}, nil
}

func (h *v2) spawn(group *Group, attr *syscall.SysProcAttr, start func() error) error {
	attr.UseCgroupFD, attr.CgroupFD = true, int(group.entrances[0].Fd())
	return start()
}

func (h *v2) close() { h.undo() }
