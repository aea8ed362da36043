package jobstate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

func TestSmallJobAsksForEverythingAtOnce(t *testing.T) {
	job := New(config(1, 1))
	if effects := job.Start(time.Unix(0, 0)); len(effects) != 2 {
		t.Fatalf("want an ask for the map and one for the reducer, got %v", effects)
	}
}

func TestEmptyJobs(t *testing.T) {
	if w := start(t, New(config(0, 0)), 1); w.committed == nil {
		t.Error("a job with no tasks did not commit")
	}
	w := start(t, New(config(0, 2)), 1)
	if w.drain(); len(w.committed.Attempts) != 2 {
		t.Errorf("committed %v, want both reducers", w.committed.Attempts)
	}
}

func TestReducersTakeOnlyWhatMapsLeave(t *testing.T) {
	w := start(t, New(config(3, 10)), 2)
	w.expect("m-000000.1.0@n0 m-000001.1.0@n0")
	w.finish("m-000000.1.0")
	w.expect("m-000001.1.0@n0 m-000002.1.0@n0")
	w.finish("m-000001.1.0")
	w.expect("m-000002.1.0@n0 r-000000.1.0@n0")
	w.drain()
	w.expectCounters(map[string]int64{"TOTAL_LAUNCHED_MAPS": 3, "TOTAL_LAUNCHED_REDUCES": 10, "map": 3, "reduce": 10})
}

func TestOneLongMapDoesNotFillTheClusterWithReducers(t *testing.T) {
	start(t, New(config(1, 100)), 50).expect("m-000000.1.0@n0 r-000000.1.0@n0")
}

func TestMapsRunWhereTheirInputIs(t *testing.T) {
	cfg := config(2, 0)
	cfg.Splits[0].Hosts, cfg.Splits[1].Hosts = []string{"n2"}, []string{"n1"}
	w := start(t, New(cfg), 1, 1, 1)
	w.expect("m-000000.1.0@n2 m-000001.1.0@n1")
	w.expectCounters(map[string]int64{"DATA_LOCAL_MAPS": 2})
}

func TestRetriedMapIsNotStarvedByReducers(t *testing.T) {
	w := start(t, New(config(3, 10)), 1, 1, 1)
	w.finish("m-000000.1.0", "m-000001.1.0")
	w.crash(w.find("m-000002.1.0"))
	w.expect("r-000000.1.0@n0 r-000001.1.0@n1") // The free slot is on the node where the map failed.
	w.pass(time.Second, w.busy)
	if node := w.find("m-000002.1.1").Grant.GetNode(); node == "n2" {
		t.Errorf("the map ran again on %s", node)
	}
	w.drain()
	w.expectCounters(map[string]int64{"NUM_FAILED_MAPS": 1, "NUM_FAILED_REDUCES": 0, "NUM_KILLED_REDUCES": 1, "map": 3, "reduce": 10})
}

func TestExitsThatCostNoAttempt(t *testing.T) {
	for _, reason := range []pb.ExitReason{
		pb.ExitReason_EXIT_REASON_PREEMPTED, pb.ExitReason_EXIT_REASON_NODE_LOST,
		pb.ExitReason_EXIT_REASON_NODE_DRAINED, pb.ExitReason_EXIT_REASON_NODE_FAULT,
	} {
		w := start(t, New(config(1, 0)), 1)
		for range 8 {
			w.send(Failed{w.running()[0].Attempt, Failure{Message: "no space left on device"}})
			w.exit(w.running()[0], reason, 1)
		}
		w.drain()
		w.expectCounters(map[string]int64{"NUM_FAILED_MAPS": 0, "NUM_KILLED_MAPS": 8})
	}
}

func TestTaskThatBreaksEveryNodeEndsTheJob(t *testing.T) {
	w := start(t, New(config(1, 0)), 1, 1)
	for range maxMishaps {
		w.exit(w.running()[0], pb.ExitReason_EXIT_REASON_NODE_FAULT, 1)
	}
	if !strings.Contains(w.failed, "node fault") {
		t.Errorf("failed with %q", w.failed)
	}
}

func TestDoomedJobEndsEarlyWithOneError(t *testing.T) {
	w := start(t, New(config(1, 200)), 1, 1)
	w.finish("m-000000.1.0")
	for w.failed == "" {
		w.crash(w.running()[0])
	}
	failures := w.job.Report().GetFailures()
	if launched := w.counter("TOTAL_LAUNCHED_REDUCES"); launched > 20 || len(failures) != 1 || len(w.held) != 0 {
		t.Fatalf("%d reducers ran, %d containers are left, and the failures are %v", launched, len(w.held), failures)
	}
	if f := failures[0]; !strings.Contains(w.failed, "failed 4 times") || !strings.Contains(w.failed, f.GetMessage()) ||
		f.GetStderrTail() != "stderr of "+f.GetName() || int64(f.GetCount()) != w.counter("NUM_FAILED_REDUCES") {
		t.Errorf("failed with %q and %v", w.failed, f)
	}
}

func TestOneCauseOnManyInputsIsOneFailure(t *testing.T) {
	w := start(t, New(config(3, 0)), 3)
	for w.failed == "" {
		launch := w.running()[0]
		input := fmt.Sprintf("%c.txt", 'a'+launch.Attempt.Task.Index)
		w.send(Failed{launch.Attempt, Failure{Message: input + ": no interpreter", Input: input}})
		w.exit(launch, pb.ExitReason_EXIT_REASON_EXITED, 1)
	}
	if failures := w.job.Report().GetFailures(); len(failures) != 1 || failures[0].GetCount() <= 4 {
		t.Errorf("the failures are %v", failures)
	}
}

func TestMemoryKillNamesTheSetting(t *testing.T) {
	w := start(t, New(config(1, 1)), 1)
	w.finish("m-000000.1.0")
	for w.failed == "" {
		w.exit(w.running()[0], pb.ExitReason_EXIT_REASON_OUT_OF_MEMORY, 137)
	}
	if !strings.Contains(w.failed, "-D mapreduce.reduce.memory.mb") {
		t.Errorf("failed with %q", w.failed)
	}
}

func TestBadInputIsNotRetried(t *testing.T) {
	w := start(t, New(config(2, 1)), 2)
	launch := w.find("m-000001.1.0")
	w.send(Failed{launch.Attempt, Failure{Message: "truncated", Input: "a.gz:77", Permanent: true}})
	w.exit(launch, pb.ExitReason_EXIT_REASON_EXITED, 1)
	if want := "map m-000001 failed once, on node n0: truncated"; w.failed != want || w.job.Report().GetFailures()[0].GetInput() != "a.gz:77" {
		t.Errorf("failed with %q, want %q", w.failed, want)
	}
}

func TestJobAvoidsANodeOnWhichOnlyItFails(t *testing.T) {
	w := start(t, New(config(100, 0)), 1, 1)
	for w.committed == nil {
		if launch := w.running()[0]; launch.Grant.GetNode() == "n0" {
			w.crash(launch)
		} else {
			w.finishWith(launch, Result{})
		}
	}
	if failed := w.counter("NUM_FAILED_MAPS"); failed > 3*maxStrikes {
		t.Errorf("%d attempts failed on the bad node", failed)
	}
}

func TestTimeoutCountsFromTheLastProgress(t *testing.T) {
	cfg := config(1, 1)
	cfg.Timeout = 2 * time.Second
	w := start(t, New(cfg), 2)
	w.pass(time.Minute, w.busy)
	w.now = w.now.Add(time.Hour) // The master was paused.
	w.send(Tick{})
	w.expect("m-000000.1.0@n0 r-000000.1.0@n0")
	w.pass(3*time.Second, func(*Launch) (Progress, bool) { return Progress{}, true })
	w.expect("m-000000.1.1@n0 r-000000.1.0@n0") // A reducer that waits is not stuck.
	if message := w.job.Report().GetFailures()[0].GetMessage(); !strings.Contains(message, "no progress for 2s") {
		t.Errorf("the failure is %q", message)
	}
}

func TestStragglerGetsABackupAndOnlyOneCounts(t *testing.T) {
	w := start(t, New(config(2, 1)), 1, 1)
	w.pass(time.Second, w.busy)
	w.finish("m-000000.1.0")
	w.pass(5*time.Second, func(*Launch) (Progress, bool) { return Progress{Fraction: 0.1}, true })
	w.expect("m-000001.1.0@n1 m-000001.1.1@n0") // The idle reducer made room.
	slow := w.find("m-000001.1.0")
	w.finish("m-000001.1.1")
	w.send(Succeeded{slow.Attempt, Result{Counters: []Counter{{"test", "map", 1}}}})
	w.drain()
	w.expectCounters(map[string]int64{"SPECULATIVE_MAPS": 1, "NUM_KILLED_MAPS": 1, "NUM_FAILED_MAPS": 0, "map": 2})
}

func TestLargeInputIsNoStraggler(t *testing.T) {
	cfg := config(2, 0)
	cfg.Splits[1].Bytes *= 100
	w := start(t, New(cfg), 4)
	began := w.now
	w.pass(time.Second, w.busy)
	w.finish("m-000000.1.0")
	w.pass(110*time.Second, func(*Launch) (Progress, bool) { return Progress{Fraction: w.now.Sub(began).Seconds() / 120}, true })
	w.expect("m-000001.1.0@n0")
}

func TestBackupWaitsForFreshTasks(t *testing.T) {
	w := start(t, New(config(40, 0)), 2)
	stuck := w.find("m-000000.1.0")
	for range 38 {
		w.pass(time.Second, func(l *Launch) (Progress, bool) { return Progress{Fraction: 0.9}, l != stuck })
		w.finishWith(w.running()[1], Result{})
	}
	w.expectCounters(map[string]int64{"SPECULATIVE_MAPS": 0})
}

func TestUnreadableOutputRerunsTheMapAtNoCostToTheReducer(t *testing.T) {
	w := start(t, New(config(2, 1)), 2, 2)
	w.finish("m-000000.1.0", "m-000001.1.0")
	fault := FetchFailed{w.find("r-000000.1.0").Attempt, FetchFault{Map: 1, File: "m-000001.1.0", Message: "corrupt"}}
	w.send(fault, fault)
	w.expect("m-000001.1.1@n1 r-000000.1.0@n1")
	w.finish("m-000001.1.1")
	w.send(fault)
	w.drain()
	w.expectCounters(map[string]int64{"TOTAL_LAUNCHED_MAPS": 3, "TOTAL_LAUNCHED_REDUCES": 1, "map": 2})
	if message := w.job.Report().GetFailures()[0].GetMessage(); !strings.Contains(message, "node n0: corrupt") {
		t.Errorf("the failure is %q", message)
	}
}

func TestSilentNodeLosesAllItsOutputs(t *testing.T) {
	w := start(t, New(config(2, 1)), 2, 3)
	w.finish("m-000000.1.0", "m-000001.1.0")
	w.send(FetchFailed{w.find("r-000000.1.0").Attempt, FetchFault{File: "m-000000.1.0", NodeDown: true}})
	w.expect("m-000000.1.1@n1 m-000001.1.1@n1 r-000000.1.0@n1")
}

func TestLostOutputIsRerunOnlyWhenNeeded(t *testing.T) {
	w := start(t, New(config(1, 1)), 1, 2)
	w.finish("m-000000.1.0")
	reducer := w.find("r-000000.1.0")
	w.send(Progressed{reducer.Attempt, Progress{Shuffled: true}}, NodeGone{"n0"})
	w.expect("r-000000.1.0@n1")
	w.crash(reducer)
	w.find("m-000000.1.1")
	w.drain()
}

func TestDifferentRerunRestartsItsReaders(t *testing.T) {
	w := start(t, New(config(1, 3)), 1, 1)
	w.finish("m-000000.1.0", "r-000000.1.0")
	w.send(NodeGone{"n0"})
	w.pass(2*time.Second, w.busy)
	w.finishWith(w.find("m-000000.1.1"), Result{Checksum: 7})
	w.drain()
	if slices.ContainsFunc(w.committed.Attempts, func(id AttemptID) bool { return id.Number == 0 }) {
		t.Errorf("committed %v, of which some read the old output", w.committed.Attempts)
	}
	w.expectCounters(map[string]int64{"NUM_FAILED_REDUCES": 0, "map": 1, "reduce": 3})
}

func TestSuccessorKeepsWhatIsConsistent(t *testing.T) {
	first := start(t, New(config(2, 2)), 4)
	first.finish("m-000000.1.0", "m-000001.1.0", "r-000000.1.0")
	for name, c := range map[string]struct {
		winners []Winner
		served  bool
		want    string
	}{
		"all":               {first.winners, true, "r-000001.2.0@n0"},
		"outputs gone":      {first.winners, false, "m-000000.2.0@n0 m-000001.2.0@n0 r-000001.2.0@n0"},
		"a map not on file": {first.winners[1:], true, "m-000000.2.0@n0 r-000000.2.0@n0 r-000001.2.0@n0"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := config(2, 2)
			cfg.Master = 2
			job := New(cfg)
			job.Recover(c.winners, func(Winner) bool { return c.served })
			w := start(t, job, 4)
			w.expect(c.want)
			w.drain()
			w.expectCounters(map[string]int64{"map": 2, "reduce": 2})
		})
	}
}

func TestSkewNamesTheHotKey(t *testing.T) {
	w := start(t, New(config(0, 2)), 2)
	w.finishWith(w.find("r-000000.1.0"), Result{Records: 5_000})
	w.finishWith(w.find("r-000001.1.0"), Result{Records: 95_000, Bytes: 1 << 20, HotKeys: []HotKey{{`"the"`, 90_000}}})
	want := `The job is skewed: reducer 1 of 2 had 95.0% of the records (1.0 MiB). Its hottest key, "the", had 90.0%.`
	if report := w.job.Report(); !slices.Equal(report.GetNotes(), []string{want}) || len(report.GetTables()) != 2 {
		t.Errorf("notes %q, tables %v", report.GetNotes(), report.GetTables())
	}
}

func TestReportOfALargeNoisyJobIsBounded(t *testing.T) {
	cfg := config(10_000, 0)
	w := start(t, New(cfg), 1)
	noise := strings.Repeat("\xff noise", 1000)
	for w.committed == nil {
		if launch := w.running()[0]; launch.Attempt.Number > 0 || launch.Attempt.Task.Index%4 > 0 {
			w.finishWith(launch, Result{})
		} else {
			w.send(Failed{launch.Attempt, Failure{Message: fmt.Sprintf("%c", 'A'+launch.Attempt.Task.Index%500) + noise, Input: noise}})
			w.exit(launch, pb.ExitReason_EXIT_REASON_EXITED, 1)
		}
	}
	report := w.job.Report()
	if encoded, err := proto.Marshal(report); err != nil || len(encoded) > api.MaxReportBytes/2 {
		t.Errorf("the report has %d bytes: %v", len(encoded), err)
	}
	if got := len(report.GetSpans()) + int(report.GetOmittedSpans()); got != 12_500 {
		t.Errorf("the report accounts for %d attempts", got)
	}
}

// Maps give one of two outputs at random, and masters die with any part of their winners unrecorded.
func TestCommittedReducersReadTheSameOutputs(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			cfg := config(1+random.IntN(6), 1+random.IntN(4))
			cfg.Policy[Map].MaxAttempts, cfg.Policy[Reduce].MaxAttempts = 100, 100
			cfg.Policy[Reduce].Resources.MemoryMiB += int64(random.IntN(2))
			slots := []int{1 + random.IntN(2), 1 + random.IntN(2)}[:1+random.IntN(2)]
			w := start(t, New(cfg), slots...)
			var recorded []Winner
			read := map[AttemptID]string{}
			outputs := func() string {
				var sums []uint64
				for i := range cfg.Splits {
					sums = append(sums, w.outputs[i].Result.Checksum)
				}
				return fmt.Sprint(sums)
			}
			for step := 0; w.committed == nil; step++ {
				if step > 2000 || w.failed != "" {
					t.Fatalf("no commit: %q, running %s", w.failed, w.describe())
				}
				w.pass(TickInterval, w.busy)
				running, fault := w.running(), -1
				if len(running) == 0 {
					t.Fatal("nothing runs")
				}
				launch := running[random.IntN(len(running))]
				if step < 40 {
					fault = random.IntN(16)
				}
				switch id := launch.Attempt; {
				case fault == 0:
					w.crash(launch)
				case fault == 1:
					w.exit(launch, pb.ExitReason_EXIT_REASON_PREEMPTED, 1)
				case fault == 2:
					w.send(NodeGone{launch.Grant.GetNode()})
				case fault == 3:
					recorded = append(recorded, slices.DeleteFunc(w.winners, func(w Winner) bool {
						return w.Attempt.Master != cfg.Master || random.IntN(4) == 0
					})...)
					cfg.Master++
					job := New(cfg)
					job.Recover(recorded, func(Winner) bool { return random.IntN(4) > 0 })
					w = start(t, job, slots...)
				case id.Task.Kind == Map:
					w.finishWith(launch, Result{Checksum: random.Uint64N(2)})
				case read[id] != "":
					w.finishWith(launch, Result{})
				case w.ready(launch):
					read[id] = outputs()
					w.send(Progressed{id, Progress{Shuffled: true}})
				}
			}
			for _, id := range w.committed.Attempts {
				if first := w.committed.Attempts[0]; read[id] != read[first] {
					t.Errorf("%s read %s, but %s read %s", id, read[id], first, read[first])
				}
			}
			w.expectCounters(map[string]int64{"map": int64(len(cfg.Splits)), "reduce": int64(cfg.Reduces)})
		})
	}
}
