package keeper

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/container/internal/proctree"
)

func (k *keeper) stop(t *tree, stop *pb.Stop) {
	if k.running[t.mark] != t {
		return
	}
	if t.stopped == nil && !t.reaped {
		t.stopped = stop
	}
	grace := time.Duration(stop.GetGraceMs()) * time.Millisecond
	if !t.killAt.IsZero() && time.Until(t.killAt) <= grace {
		return
	}
	if grace > 0 && t.killAt.IsZero() {
		signalAll(k.scan()[t], unix.SIGTERM)
	}
	t.killAt = time.Now().Add(grace)
	time.AfterFunc(grace, k.nudge)
}

func (t *tree) doomed(now time.Time) bool { return !t.killAt.IsZero() && !now.Before(t.killAt) }

// reap collects ended processes, kills what is doomed, and finishes the containers that have nothing left.
func (k *keeper) reap() {
	k.collect()
	now := time.Now()
	var ending []*tree
	for _, t := range k.running {
		if t.doomed(now) && !t.reaped {
			// An id cannot be reused before it is reaped. What these two miss turns up as an orphan.
			_, _ = unix.Kill(-t.pid, unix.SIGKILL), unix.Kill(t.pid, unix.SIGKILL)
		}
		if t.reaped || t.doomed(now.Add(-killPatience)) {
			ending = append(ending, t)
		}
	}
	if len(ending) == 0 {
		return
	}
	var left map[*tree][]int
	if hasOrphans() {
		left = k.scan()
		signalAll(left[nil], unix.SIGKILL)
	}
	for _, t := range ending {
		if t.doomed(now) {
			signalAll(left[t], unix.SIGKILL)
		}
		if empty := t.reaped && len(left[t]) == 0; empty || t.doomed(now.Add(-killPatience)) {
			delete(k.running, t.mark)
			if !t.reaped {
				delete(k.firsts, t.pid)
			}
			k.finishes.Go(func() { k.finish(t, empty) })
		}
	}
}

func (k *keeper) collect() {
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, &usage)
		if pid <= 0 {
			return
		}
		t := k.firsts[pid]
		if t != nil {
			t.reaped, t.status = true, status
			if t.killAt.IsZero() {
				t.killAt = time.Now()
			}
		} else {
			t = k.orphans[pid]
		}
		delete(k.firsts, pid)
		delete(k.orphans, pid)
		if t != nil && k.running[t.mark] == t {
			t.cpu += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
			t.peak = max(t.peak, usage.Maxrss<<10)
		}
	}
}

// hasOrphans spares the usual exit a scan of /proc. The kernel gives orphans to the
// main thread, which starts no process itself, so any child of that thread is one. Only that thread may ask.
func hasOrphans() bool {
	err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WNOTHREAD, nil)
	return !errors.Is(err, unix.ECHILD)
}

// scan returns each running container's processes, and under nil those that belong to none.
func (k *keeper) scan() map[*tree][]int {
	processes := map[*tree][]int{}
	k.orphans = map[int]*tree{}
	var members map[int]*tree
	for _, branch := range k.scanner.Scan() {
		child := branch.PIDs[0]
		t := k.firsts[child]
		if t == nil {
			if members == nil {
				members = k.cgroupMembers()
			}
			if t = members[child]; t == nil {
				t = k.ownerOf(child, branch.Group)
			}
			k.orphans[child] = t
		}
		processes[t] = append(processes[t], branch.PIDs...)
	}
	return processes
}

func (k *keeper) cgroupMembers() map[int]*tree {
	members := map[int]*tree{}
	for _, t := range k.running {
		if t.group != nil {
			for _, pid := range t.group.Processes() {
				members[pid] = t
			}
		}
	}
	return members
}

// ownerOf places an orphan by its mark or its process group. It can forge both, but not its user.
func (k *keeper) ownerOf(pid, group int) *tree {
	t := k.running[proctree.Mark(pid)]
	for _, other := range k.running {
		if t == nil && other.pid == group {
			t = other
		}
	}
	if t == nil || proctree.UID(pid) != t.uid() {
		return nil
	}
	return t
}

func (t *tree) uid() uint32 {
	if t.spec.Account != nil {
		return t.spec.Account.UID
	}
	return uint32(os.Getuid())
}

// finish reports a container's exit once its logs are complete, and only then tidies up.
func (k *keeper) finish(t *tree, empty bool) {
	exit := Exit{StdoutBytes: t.stdout.drain(), StderrBytes: t.stderr.drain()}
	outOfMemory := t.group != nil && t.group.OutOfMemory()
	if outOfMemory && t.stopped == nil {
		t.stopped = t.kernelKill()
	}
	exit.Exit = t.describeExit()
	k.mu.Lock()
	k.report(t, exit)
	k.mu.Unlock()
	if t.group != nil {
		t.group.Release(empty && !outOfMemory)
	}
}

func (t *tree) describeExit() *pb.Exit {
	exit := &pb.Exit{
		Container: t.spec.ID, Reason: pb.ExitReason_EXIT_REASON_EXITED, Code: int32(t.status.ExitStatus()),
		PeakMemoryBytes: t.peak, CpuMs: t.cpu.Milliseconds(),
	}
	if !t.reaped {
		t.status = unix.WaitStatus(unix.SIGKILL) // As it will be, when the kernel lets go of it.
	}
	if t.status.Signaled() {
		exit.Signal = int32(t.status.Signal())
		exit.Code = 128 + exit.GetSignal()
		exit.Message = fmt.Sprintf("killed by signal %d (%s)", exit.GetSignal(), t.status.Signal())
	}
	if t.stopped != nil {
		exit.Reason, exit.Message = t.stopped.GetReason(), t.stopped.GetMessage()
	} else if (exit.GetCode() == 126 || exit.GetCode() == 127) && t.mayRead(t.program) {
		if err := container.ExplainStatus127(t.spec.Dir, t.program, t.searchPath); err != nil {
			exit.Reason, exit.Message = pb.ExitReason_EXIT_REASON_LAUNCH_FAILED, err.Error()
		}
	}
	if !api.Succeeded(exit) {
		exit.StderrTail = api.Tail(string(t.stderr.tail), api.MaxStderrTailBytes)
	}
	return exit
}

// mayRead keeps a container that replaced its program with a link from having root quote another file.
func (t *tree) mayRead(path string) bool {
	var stat unix.Stat_t
	return t.spec.Account == nil || unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG &&
		(stat.Uid == t.spec.Account.UID || stat.Mode&0o004 != 0)
}
