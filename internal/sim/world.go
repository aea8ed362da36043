package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/bobbin/bobbin/api"
)

// settleTime is how long the jobs get to end, once the faults have stopped.
const settleTime = 15 * time.Minute

var epoch = time.Unix(1_800_000_000, 0)

// Stats counts what happened in a run, by name. It shows that the faults still reach what they are aimed at.
type Stats map[string]int

// Run simulates one seed, and returns the first broken guarantee. Trace, if not nil, gets a line for each notable event.
func Run(seed uint64, trace io.Writer) (stats Stats, err error) {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), trace: trace, stats: Stats{},
		jobOf: map[api.AppID]*job{}, grantedOn: map[api.ContainerID]string{}, started: map[api.ContainerID]bool{},
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("seed %d, at %s: %s", seed, w.now, cause)
		default:
			err = fmt.Errorf("seed %d, at %s: panic: %v\n%s", seed, w.now, cause, debug.Stack())
		}
	}()
	w.setUp()
	for !w.over {
		next := heap.Pop(&w.events).(*event)
		w.now = next.at
		next.do()
	}
	return w.stats, nil
}

type world struct {
	*rand.Rand
	trace io.Writer
	stats Stats

	now       time.Duration
	events    eventHeap
	scheduled uint64
	over      bool

	calmAt    time.Duration // when the faults stop
	lossiness float64       // the chance that a message is lost, and again that it is late, or repeated

	raft
	nodes []*node
	jobs  []*job
	jobOf map[api.AppID]*job

	grantedOn map[api.ContainerID]string
	started   map[api.ContainerID]bool
}

type violation string

func (w *world) failf(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// note counts an event, and traces it.
func (w *world) note(what string, details ...any) {
	if w.stats[what]++; w.trace != nil {
		fmt.Fprintln(w.trace, append([]any{w.now, what}, details...)...)
	}
}

func (w *world) clock() time.Time { return epoch.Add(w.now) }

func (w *world) chance(p float64) bool { return w.Float64() < p }

// unlucky is chance while the faults last, and false after.
func (w *world) unlucky(p float64) bool { return w.now < w.calmAt && w.chance(p) }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.Int64N(int64(d))).Truncate(time.Microsecond)
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) after(delay time.Duration, do func()) {
	w.scheduled++
	heap.Push(&w.events, &event{w.now + max(delay, 0), w.scheduled, do})
}

// process is something that can crash or be paused.
type process struct {
	dead        bool
	pausedUntil time.Duration
}

// on is after for a process: it waits out a pause, and is dropped by a crash.
func (w *world) on(p *process, delay time.Duration, do func()) {
	w.after(delay, func() {
		switch {
		case p.dead:
		case w.now < p.pausedUntil:
			w.on(p, p.pausedUntil-w.now, do)
		default:
			do()
		}
	})
}

type event struct {
	at    time.Duration
	order uint64
	do    func()
}

type eventHeap []*event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(x any)   { *h = append(*h, x.(*event)) }

func (h eventHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h *eventHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
