package task

import (
	"cmp"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

const (
	// processMemory is set aside for the executable, the runtime and connections.
	processMemory = 32 << 20
	// sortShare of the rest is the record path's. The remainder is the heap's: the job's own data, and blocks in transit.
	sortShare = 0.55

	leastDefaultMemory = 1 << 20
	leastMemory        = 1 << 10
)

// planMemory returns the record path's budget in bytes, and gives the garbage collector its own.
func planMemory(t *engine.Task, program *engine.Program) int {
	own := float64(t.MemoryBytes)*(1-program.ChildMemory) - processMemory
	budget := max(int64(own*sortShare), leastDefaultMemory)
	if asked := cmp.Or(engine.SortSize.Get(t.Config), int64(engine.SortMiB.Get(t.Config))<<20); asked > 0 {
		budget = min(budget, max(asked, leastMemory))
	}
	if t.OwnsProcess {
		heap := int64(own)
		if t.Reducers > 0 {
			heap -= budget
		}
		tuneCollector(max(heap, 16<<20))
	}
	return int(budget)
}

// tuneCollector collects seldom, since the live heap is usually tiny, but harder near the limit.
// What the user set in the environment stands.
func tuneCollector(heapLimit int64) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(heapLimit)
	}
}

// countProcess records what the process and its children have used.
func countProcess(t *engine.Task) {
	var self, children syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &self) != nil || syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children) != nil {
		return
	}
	cpu := self.Utime.Nano() + self.Stime.Nano() + children.Utime.Nano() + children.Stime.Nano()
	t.Count(engine.CPUMilliseconds, time.Duration(cpu).Milliseconds())

	peak := self.Maxrss
	if runtime.GOOS == "linux" {
		peak <<= 10
	}
	t.Count(engine.PhysicalMemoryBytes, peak)
	if t.Kind == engine.Map {
		t.Count(engine.MapPeakMemory, peak)
	} else {
		t.Count(engine.ReducePeakMemory, peak)
	}
	var collector debug.GCStats
	debug.ReadGCStats(&collector)
	t.Count(engine.GCTimeMillis, collector.PauseTotal.Milliseconds())
}
