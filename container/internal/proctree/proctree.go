//go:build linux

// Package proctree finds the descendants of this process, their memory and their marks, through /proc.
//
// A mark tells whose a process is after it has detached. It is the soft limit
// on file locks, which Linux has not enforced since 2.4, and which survives
// fork, exec, setsid and a cleared environment.
package proctree

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// SetMark marks this process, and so the children that it starts from now on.
func SetMark(mark uint64) error {
	return unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: mark, Max: unix.RLIM_INFINITY})
}

// Mark returns a process's mark, or 0.
func Mark(pid int) uint64 { return uint64(field(read(pid, "limits"), "Max file locks")) }

// UID returns a process's real user id.
func UID(pid int) uint32 { return uint32(field(read(pid, "status"), "Uid:")) }

// Resident returns the bytes of a process's anonymous and shared memory. A page that several processes map counts in each.
func Resident(pid int) int64 {
	status := read(pid, "status")
	return (field(status, "RssAnon:") + field(status, "RssShmem:")) << 10
}

// Proportional is like Resident, but divides each page among its users, and is much slower.
func Proportional(pid int) int64 {
	rollup := read(pid, "smaps_rollup")
	if !bytes.Contains(rollup, []byte("Pss_Anon:")) {
		return Resident(pid)
	}
	return (field(rollup, "Pss_Anon:") + field(rollup, "Pss_Shmem:")) << 10
}

// read returns the start of a process's file, or nothing if the process is gone.
func read(pid int, name string) []byte {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	data := make([]byte, 2048)
	n, _ := unix.Read(fd, data)
	_ = unix.Close(fd)
	return data[:max(n, 0)]
}

// field returns the number after the label that starts a line, or 0.
func field(text []byte, label string) int64 {
	_, rest, _ := bytes.Cut(text, []byte("\n"+label))
	for word := range bytes.FieldsSeq(rest) {
		value, _ := strconv.ParseInt(string(word), 10, 64)
		return value
	}
	return 0
}

// All lists every process that this one can see.
func All() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // A short list is made good by the next scan.
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if '0' <= name[0] && name[0] <= '9' {
			pid, _ := strconv.Atoi(name)
			pids = append(pids, pid)
		}
	}
	return pids
}

// Process is what /proc says of a process's family.
type Process struct {
	Parent, Group int
	Zombie        bool
}

// Stat describes a process, unless it is gone.
func Stat(pid int) (Process, bool) {
	stat := read(pid, "stat")
	// The name in parentheses may hold anything.
	words := strings.SplitN(string(stat[bytes.LastIndexByte(stat, ')')+1:]), " ", 5)
	if len(words) < 5 {
		return Process{}, false
	}
	parent, _ := strconv.Atoi(words[2])
	group, _ := strconv.Atoi(words[3])
	return Process{Parent: parent, Group: group, Zombie: words[1] == "Z"}, true
}

// Branch is a child of this process, and all that descends from it.
type Branch struct {
	Group int   // the child's process group
	PIDs  []int // the child first
}

// Scanner finds branches. It remembers which processes are strangers, so that a scan reads only the others.
type Scanner struct {
	strangers map[int]bool
	scanned   time.Time
}

// Scan returns a branch for each child of this process.
func (s *Scanner) Scan() []Branch {
	if time.Since(s.scanned) > time.Second {
		s.strangers = nil // Their ids may have been reused since.
	}
	s.scanned = time.Now()
	self := os.Getpid()
	strangers := map[int]bool{0: true}
	children, groups := map[int][]int{}, map[int]int{}
	for _, pid := range All() {
		if s.strangers[pid] {
			strangers[pid] = true
		} else if process, ok := Stat(pid); ok && pid != self {
			children[process.Parent] = append(children[process.Parent], pid)
			groups[pid] = process.Group
		}
	}
	var branches []Branch
	for _, child := range children[self] {
		branches = append(branches, Branch{Group: groups[child], PIDs: descend(children, child)})
	}
	s.strangers = make(map[int]bool, len(strangers))
	for stranger := range strangers {
		for _, pid := range descend(children, stranger) {
			s.strangers[pid] = true
		}
	}
	return branches
}

// descend consumes the part of children that it visits, so that an id reused during the scan cannot make it loop.
func descend(children map[int][]int, root int) []int {
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
		delete(children, pids[i])
	}
	return pids
}
