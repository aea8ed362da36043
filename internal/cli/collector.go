package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// roomyHeap is the size up to which a manager spends memory on fewer collections.
const roomyHeap = 320 << 20

// paceCollector makes a small heap's collections half as frequent, since the asks that
// arrive during one are the slowest. A large heap keeps Go's pace, and a GOGC that is set stands.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick, percent := time.Tick(time.Second), 100; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		metrics.Read(live)
		// Each change stops the world, so it moves in steps.
		next := min(max(int(100*roomyHeap/max(live[0].Value.Uint64(), 1))/25*25-100, 100), 200)
		if next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
