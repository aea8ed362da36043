package keeper

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container/internal/proctree"
)

const (
	sampleInterval = 100 * time.Millisecond
	// With cgroups the kernel enforces the limit, and the keeper only notes peaks and ends what the kernel has wounded.
	cgroupInterval = 500 * time.Millisecond
)

func (k *keeper) checkMemory() {
	if k.cgroups != nil {
		for _, t := range k.running {
			t.peak = max(t.peak, t.group.Memory())
			if t.group.OutOfMemory() {
				k.stop(t, t.kernelKill())
			}
		}
		return
	}
	if len(k.running) == 0 && !hasOrphans() {
		return
	}
	for t, pids := range k.scan() {
		if t == nil {
			signalAll(pids, unix.SIGKILL) // No limit would apply to them.
		} else if t.sample(pids) {
			k.stop(t, t.overLimit("used "+api.FormatMiB((t.peak+1<<20-1)>>20)+" of memory, more than"))
		}
	}
}

// sample measures the processes and reports whether they must be killed.
func (t *tree) sample(pids []int) bool {
	sum := func(measure func(pid int) int64) (total int64) {
		for _, pid := range pids {
			total += measure(pid)
		}
		return total
	}
	limit := t.spec.Limits.MemoryMiB << 20
	used := sum(proctree.Resident)
	if limit > 0 && used > limit && len(pids) > 1 {
		used = sum(proctree.Proportional) // Forked workers share most of their pages.
	}
	wasOver := t.over
	t.over = limit > 0 && used > limit
	// Between vfork and exec a child appears to double its parent, so one sample of several processes proves nothing.
	if t.over && !wasOver && len(pids) > 1 {
		return false
	}
	t.peak = max(t.peak, used)
	return t.over
}

// kernelKill explains a kill by the kernel, which also kills when the whole machine runs out.
func (t *tree) kernelKill() *pb.Stop {
	limit := t.spec.Limits.MemoryMiB << 20
	if charged := t.group.Peak(); charged > 0 && (limit == 0 || charged < limit-limit/8) {
		return &pb.Stop{Reason: pb.ExitReason_EXIT_REASON_NODE_FAULT, Message: "the node ran out of memory, and its kernel killed the container"}
	}
	t.peak = limit
	what := "peaked at " + api.FormatMiB(t.spec.Limits.MemoryMiB) + " of memory"
	if inMemory(t.spec.Dir) {
		what += ", counting the files in its work directory, which is on tmpfs,"
	}
	return t.overLimit(what + " and needed more than")
}

func inMemory(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.TMPFS_MAGIC
}

func (t *tree) overLimit(what string) *pb.Stop {
	return &pb.Stop{
		Reason:  pb.ExitReason_EXIT_REASON_OUT_OF_MEMORY,
		Message: fmt.Sprintf("killed: it %s its limit of %s; raise --memory", what, api.FormatMiB(t.spec.Limits.MemoryMiB)),
	}
}
