//go:build linux

package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fs"

	"github.com/bobbin/bobbin/container"
)

type controller interface {
	Name() string
	Set(dir string, resources *cgroups.Resources) error
}

type v1 struct {
	controllers []controller // in the order of a group's directories
	home        []*os.File   // the way back into the process's own groups
}

// openV1 needs the memory controller, and uses the others where it may.
func openV1(name string) (*Tree, error) {
	h := &v1{}
	tree := &Tree{Isolation: container.Cgroup1, hierarchy: h, memory: memoryFiles{
		usage: "memory.usage_in_bytes", peak: "memory.max_usage_in_bytes", events: "memory.oom_control", anonymous: "rss",
	}}
	for i, c := range []controller{&fs.MemoryGroup{}, &fs.CpuGroup{}, &fs.PidsGroup{}} {
		dir, err := h.add(c, name)
		if err == nil {
			tree.Dirs = append(tree.Dirs, dir)
		} else if i == 0 {
			return nil, err
		}
	}
	return tree, nil
}

func (h *v1) add(c controller, name string) (string, error) {
	own, err := cgroups.GetOwnCgroupPath(c.Name())
	if err != nil {
		return "", err
	}
	home, err := h.entrances([]string{own})
	if err != nil {
		return "", err
	}
	dir := filepath.Join(own, name)
	if err := mkdir(dir); err != nil {
		closeAll(home)
		return "", err
	}
	h.controllers, h.home = append(h.controllers, c), append(h.home, home...)
	return dir, nil
}

func (h *v1) setLimits(dirs []string, limits container.Limits) error {
	resources := &cgroups.Resources{Memory: limits.MemoryMiB << 20, CpuShares: shares(limits.MilliCPU)}
	if limits.Processes > 0 {
		resources.PidsLimit = &limits.Processes
	}
	// Swap would turn a clear failure into a crawl.
	if cgroups.PathExists(filepath.Join(dirs[0], "memory.memsw.limit_in_bytes")) {
		resources.MemorySwap = resources.Memory
	} else {
		resources.MemorySwappiness = new(uint64)
	}
	for i, c := range h.controllers {
		if err := c.Set(dirs[i], resources); err != nil {
			return err
		}
	}
	return nil
}

func (h *v1) entrances(dirs []string) (files []*os.File, err error) {
	for _, dir := range dirs {
		file, err := cgroups.OpenFile(dir, "tasks", os.O_WRONLY)
		if err != nil {
			closeAll(files)
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// spawn lets the child inherit the group from this thread, which steps into it for the fork. Since
// Linux 6.0 a thread that moves itself takes no global lock. Memory is charged to the group of a
// process's main thread, so none of the caller's lands in the container's.
func (h *v1) spawn(group *Group, _ *syscall.SysProcAttr, start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Should the way back fail, the next spawn on this thread moves it on.
	defer func() { _ = enter(h.home) }()
	if err := enter(group.entrances); err != nil {
		return err
	}
	return start()
}

func enter(tasks []*os.File) (err error) {
	for _, file := range tasks {
		_, writeErr := file.WriteString("0")
		err = errors.Join(err, writeErr)
	}
	return err
}

func (h *v1) close() { closeAll(h.home) }
