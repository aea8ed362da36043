package task

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/repeat"
)

const (
	// processMemory is set aside for the executable, the runtime and connections.
	processMemory = 32 << 20
	// sortShare of the rest is the record path's. The remainder, less a table of repeats, is the heap's: the job's own data, and blocks in transit.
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
			heap -= budget + repeat.TableBytes(t.MemoryBytes)
		}
		tuneCollector(t.Context(), max(heap, 16<<20), int64(own))
	}
	return int(budget)
}

// tuneCollector collects seldom, since the live heap is usually tiny, but harder near the limit.
// What the user set in the environment stands.
func tuneCollector(ctx context.Context, heapLimit, most int64) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(heapLimit)
		go followHeap(ctx, heapLimit, most)
	}
}

// followHeap raises the limit for a job whose own data outgrows its share, such as a join that
// holds a table and emits little. Under a limit below the live heap, the collector would never rest.
func followHeap(ctx context.Context, limit, most int64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(500 * time.Millisecond); limit < most; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		metrics.Read(live)
		if need := min(int64(live[0].Value.Uint64())*5/4, most); need > limit {
			limit = need
			debug.SetMemoryLimit(limit)
		}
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

	peak := peakMemory()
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

// peakMemory returns the most bytes that have been resident, or 0 if the system does not say.
// Getrusage will not do: its peak starts from that of the process that started this one.
func peakMemory() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	number, _, _ := strings.Cut(rest, "kB")
	kib, _ := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	return kib << 10
}
