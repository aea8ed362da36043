package jobstate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// world is a job on a small cluster that grants by priority. Tests say what the tasks do.
type world struct {
	*testing.T
	job     *Job
	now     time.Time
	nodes   []string
	free    map[string]int
	asks    map[uint64]*pb.Ask
	granted map[uint64]uint32
	grants  int
	held    map[string]*Launch // by container; Attempt.Master is 0 until it is launched
	pending []Event

	ticks     uint64
	winners   []Winner
	outputs   map[int]Winner
	committed *Commit
	failed    string
}

func config(maps, reduces int) Config {
	policy := Policy{Resources: api.Resources{MilliCPU: 1000, MemoryMiB: 1024}, MaxAttempts: 4, Speculate: true}
	cfg := Config{Master: 1, Reduces: reduces, Policy: [2]Policy{policy, policy}, Timeout: 10 * time.Minute, SlowStart: 0.05}
	for i := range maps {
		cfg.Splits = append(cfg.Splits, Split{Name: fmt.Sprint("split ", i), Bytes: 100})
	}
	return cfg
}

// start runs a job on nodes n0, n1, ... with the given slots.
func start(t *testing.T, job *Job, slots ...int) *world {
	w := &world{
		T: t, job: job, now: time.Unix(1e9, 0), free: map[string]int{},
		asks: map[uint64]*pb.Ask{}, granted: map[uint64]uint32{}, held: map[string]*Launch{}, outputs: map[int]Winner{},
	}
	for i, n := range slots {
		w.nodes = append(w.nodes, fmt.Sprint("n", i))
		w.free[w.nodes[i]] = n
	}
	w.perform(job.Start(w.now))
	w.send()
	return w
}

// send delivers events, and all that follows from them at once.
func (w *world) send(events ...Event) {
	w.pending = append(w.pending, events...)
	for w.schedule(); len(w.pending) > 0; w.schedule() {
		event := w.pending[0]
		w.pending = w.pending[1:]
		w.perform(w.job.Step(w.now, event))
	}
}

func (w *world) perform(effects []Effect) {
	for _, effect := range effects {
		switch e := effect.(type) {
		case Ask:
			w.asks[e.Ask.GetId()] = e.Ask
		case Launch:
			w.held[e.Grant.GetContainer()] = &e
		case Release:
			w.vacate(&pb.Exit{Container: e.Container, Reason: pb.ExitReason_EXIT_REASON_RELEASED})
		case Won:
			w.winners = append(w.winners, e.Winner)
			if e.Winner.Attempt.Task.Kind == Map {
				w.outputs[e.Winner.Attempt.Task.Index] = e.Winner
			}
		case OutputLost:
			delete(w.outputs, e.Map)
		case Commit:
			w.committed = &e
		case Fail:
			w.failed = e.Diagnostics
		}
	}
}

func (w *world) vacate(exit *pb.Exit) {
	if launch := w.held[exit.GetContainer()]; launch != nil {
		delete(w.held, exit.GetContainer())
		w.free[launch.Grant.GetNode()]++
		w.pending = append(w.pending, Exited{exit})
	}
}

func (w *world) schedule() {
	byPriority := func(a, b *pb.Ask) int {
		return cmp.Or(cmp.Compare(b.GetPriority(), a.GetPriority()), cmp.Compare(a.GetId(), b.GetId()))
	}
	for _, ask := range slices.SortedFunc(maps.Values(w.asks), byPriority) {
		usable := slices.DeleteFunc(slices.Clone(w.nodes), func(node string) bool { return slices.Contains(ask.GetAvoidNodes(), node) })
		if len(usable) == 0 {
			usable = w.nodes
		}
		for _, node := range slices.Concat(ask.GetPreferNodes(), usable) {
			for ; w.free[node] > 0 && w.granted[ask.GetId()] < ask.GetTotal(); w.granted[ask.GetId()]++ {
				w.free[node]--
				w.grants++
				grant := &pb.Grant{Container: fmt.Sprintf("c%06d", w.grants), Ask: ask.GetId(), Node: node}
				w.held[grant.GetContainer()] = &Launch{Grant: grant}
				w.pending = append(w.pending, Granted{grant})
			}
		}
	}
}

// running returns the attempts in the order of their grants.
func (w *world) running() (all []*Launch) {
	for _, container := range slices.Sorted(maps.Keys(w.held)) {
		if launch := w.held[container]; launch.Attempt.Master != 0 {
			all = append(all, launch)
		}
	}
	return all
}

func (w *world) find(attempt string) *Launch {
	w.Helper()
	for _, launch := range w.running() {
		if launch.Attempt.String() == attempt {
			return launch
		}
	}
	w.Fatalf("%s is not among %s", attempt, w.describe())
	return nil
}

func (w *world) describe() string {
	var parts []string
	for _, launch := range w.running() {
		parts = append(parts, fmt.Sprintf("%s@%s", launch.Attempt, launch.Grant.GetNode()))
	}
	slices.Sort(parts)
	return fmt.Sprint(parts)
}

func (w *world) expect(running string) {
	w.Helper()
	if got := w.describe(); got != "["+running+"]" {
		w.Fatalf("running: %s, want [%s]", got, running)
	}
}

func (w *world) exit(launch *Launch, reason pb.ExitReason, code int32) {
	w.vacate(&pb.Exit{Container: launch.Grant.GetContainer(), Reason: reason, Code: code, StderrTail: "stderr of " + launch.Attempt.String()})
	w.send()
}

func (w *world) finishWith(launch *Launch, result Result) {
	result.Counters = append(result.Counters, Counter{"test", launch.Attempt.Task.Kind.String(), 1})
	if w.job.shuffles(w.job.task(launch.Attempt.Task)) {
		result.File = launch.Attempt.String()
	} else {
		result.Manifest = []byte("files")
	}
	w.send(Succeeded{launch.Attempt, result})
	w.exit(launch, pb.ExitReason_EXIT_REASON_EXITED, 0)
}

func (w *world) finish(attempts ...string) {
	w.Helper()
	for _, attempt := range attempts {
		w.finishWith(w.find(attempt), Result{})
	}
}

func (w *world) crash(launch *Launch) {
	w.send(Failed{launch.Attempt, Failure{Message: fmt.Sprint("bad record ", w.grants)}})
	w.exit(launch, pb.ExitReason_EXIT_REASON_EXITED, 1)
}

// pass lets time go by. Attempts send what progress gives them, or nothing if it returns false.
func (w *world) pass(d time.Duration, progress func(*Launch) (Progress, bool)) {
	for end := w.now.Add(d); w.now.Before(end); {
		w.now = w.now.Add(TickInterval)
		for _, launch := range w.running() {
			if p, ok := progress(launch); ok {
				w.send(Progressed{launch.Attempt, p})
			}
		}
		w.send(Tick{})
	}
}

// busy is the progress of attempts that are about to finish.
func (w *world) busy(*Launch) (Progress, bool) {
	w.ticks++
	return Progress{Fraction: 0.99, Ticks: w.ticks}, true
}

// ready reports whether an attempt has its input.
func (w *world) ready(launch *Launch) bool {
	return launch.Attempt.Task.Kind == Map || len(w.outputs) == len(w.job.cfg.Splits)
}

// drain lets every attempt succeed, and checks that the job then commits.
func (w *world) drain() {
	w.Helper()
	for waited := 0; w.committed == nil; {
		if at := slices.IndexFunc(w.running(), w.ready); at >= 0 {
			w.finishWith(w.running()[at], Result{})
		} else if waited++; waited > 1000 || w.failed != "" {
			w.Fatalf("the job does not commit: %q, running %s", w.failed, w.describe())
		} else {
			w.pass(TickInterval, w.busy)
		}
	}
}

func (w *world) counter(name string) int64 {
	for _, counter := range w.job.Report().GetCounters() {
		if counter.GetName() == name {
			return counter.GetValue()
		}
	}
	return 0
}

func (w *world) expectCounters(want map[string]int64) {
	w.Helper()
	for name, value := range want {
		if got := w.counter(name); got != value {
			w.Errorf("%s is %d, want %d", name, got, value)
		}
	}
}
