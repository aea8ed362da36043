package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/localcluster"
)

const afterAllMaps = "mapreduce.job.reduce.slowstart.completedmaps=1"

func TestLeaderDiesInMidJob(t *testing.T) {
	t.Parallel()
	c := Start(t)
	j := newSteeredJob(t, c, "hold-m").begin("--reduces", "2")
	j.await("m-000000.1.0")
	j.await("m-000001.1.0")
	Signal(t, c.Leader(t).PID, syscall.SIGKILL)
	j.lift("hold-m")
	j.succeeds(map[string]int64{"TOTAL_LAUNCHED_MAPS": 3, "TOTAL_LAUNCHED_REDUCES": 2})
	if len(j.attempts()) != 5 {
		t.Errorf("the attempts were %v", j.attempts())
	}
	newSteeredJob(t, c).begin().succeeds(nil)
}

func TestKilledTasksRunAgain(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-m-000001.1.0", "hold-r-000000.1.0").begin("-D", afterAllMaps)
	for _, task := range []string{"m-000001", "r-000000"} {
		first := j.await(task + ".1.0")
		if Signal(t, first.pid, syscall.SIGKILL); j.await(task+".1.1").node == first.node {
			t.Errorf("%s ran again on %s", task, first.node)
		}
	}
	j.succeeds(map[string]int64{"NUM_FAILED_MAPS": 1, "NUM_FAILED_REDUCES": 1})
}

func TestSilentTaskTimesOut(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-m-000001.1.0", "mute-m").begin("--task-timeout", "2s", "-D", "mapreduce.map.maxattempts=20")
	j.succeeds(nil)
	if failures := j.status().GetReport().GetFailures(); len(failures) == 0 || !strings.Contains(failures[0].GetMessage(), "no progress for 2s") {
		t.Errorf("the failures are %v", failures)
	}
}

func TestStragglerIsOvertaken(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-m-000001.1.0", "mute-m").begin("-D", "mapreduce.map.speculative=true")
	j.succeeds(map[string]int64{"NUM_FAILED_MAPS": 0})
	j.await("m-000001.1.1")
}

func TestMissingAndCorruptOutputsAreMadeAgain(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-m-000002").begin("-D", afterAllMaps)
	j.awaitDone(2)
	path := func(attempt string) string { return filepath.Join(j.await(attempt).served, attempt) }
	content, err := os.ReadFile(path("m-000000.1.0"))
	if err != nil {
		t.Fatal(err)
	}
	content[10] ^= 1
	writeFile(t, path("m-000000.1.0"), string(content))
	if err := os.Remove(path("m-000001.1.0")); err != nil {
		t.Fatal(err)
	}
	j.lift("hold-m-000002")
	j.succeeds(map[string]int64{"TOTAL_LAUNCHED_MAPS": 5, "LOST_MAP_OUTPUTS": 2, "NUM_FAILED_REDUCES": 0})
}

func TestNodeDiesOrStallsAfterTheMaps(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "paused": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := Start(t, "--managers", "1")
			j := newSteeredJob(t, c, "hold-m", "hold-r-000000.1.0", "fail-r-000000.1.0").begin("-D", afterAllMaps)
			j.await("m-000000.1.0") // Each node holds one of these.
			j.await("m-000001.1.0")
			j.lift("hold-m")
			j.await("r-000000.1.0")
			victim := c.Status(t).Nodes[0]
			if victim.ID == j.application().GetAttempts()[0].GetNode() {
				victim = c.Status(t).Nodes[1]
			}
			Signal(t, victim.PID, signal)
			if signal == syscall.SIGSTOP {
				defer Signal(t, victim.PID, syscall.SIGCONT)
			}
			j.lift("hold-r-000000.1.0")
			j.succeeds(map[string]int64{"NUM_FAILED_MAPS": 0})
			report := j.status().GetReport()
			if text := report.String(); !strings.Contains(text, "LOST_MAP_OUTPUTS") || !strings.Contains(text, "node "+victim.ID) {
				t.Errorf("the report does not blame %s: %v", victim.ID, report.GetFailures())
			}
		})
	}
}

func TestRetriedMapGetsASlotFromReducers(t *testing.T) {
	t.Parallel()
	c := Start(t, "--managers", "1", "--nodes", "3")
	j := newSteeredJob(t, c, "hold-m-000002.1.0", "fail-m-000002.1.0").begin("--reduces", "10")
	Eventually(t, "two reducers wait", func() bool {
		phases := j.application().GetPhases()
		return len(phases) == 2 && phases[0].GetDone() == 2 && phases[1].GetRunning() == 2
	})
	j.lift("hold-m-000002.1.0")
	j.succeeds(map[string]int64{"NUM_FAILED_MAPS": 1, "NUM_FAILED_REDUCES": 0})
}

func TestNewMasterKeepsFinishedTasks(t *testing.T) {
	t.Parallel()
	j := newSteeredJob(t, Shared(t), "hold-r-000001.1", "hold-r-000002.1").begin("--reduces", "3")
	orphan := j.await("r-000002.1.0")
	awaitRecord := func(task string) {
		Eventually(t, task+" is on record", func() bool {
			records, _ := filepath.Glob(filepath.Join(filepath.Dir(j.output), ".*", "*", "tasks", task)) // The pattern is well formed.
			return len(records) == 1
		})
	}
	// Records are written in batches, so the second shows that the maps, in the first's batch at the latest, are on record too.
	awaitRecord("r-000000")
	j.lift("hold-r-000001.1")
	awaitRecord("r-000001")
	Signal(t, j.masterPID(), syscall.SIGKILL)
	j.succeeds(map[string]int64{"RECOVERED_MAPS": 3, "RECOVERED_REDUCES": 2, "TOTAL_LAUNCHED_MAPS": 0, "TOTAL_LAUNCHED_REDUCES": 1})
	if localcluster.Alive(orphan.pid) {
		t.Error("a task outlived its master")
	}
}

// The node is paused too, so nothing can kill the old master, and it wakes beside its successor.
func TestPausedMasterIsFenced(t *testing.T) {
	t.Parallel()
	c := Start(t, "--managers", "1")
	j := newSteeredJob(t, c, "hold-r").begin()
	j.await("r-000000.1.0")
	old := j.masterPID()
	node := c.Status(t).Nodes[0]
	if node.ID != j.application().GetAttempts()[0].GetNode() {
		node = c.Status(t).Nodes[1]
	}
	Signal(t, old, syscall.SIGSTOP)
	Signal(t, node.PID, syscall.SIGSTOP)
	defer Signal(t, node.PID, syscall.SIGCONT)
	j.await("r-000000.2.0")
	Signal(t, old, syscall.SIGCONT)
	Eventually(t, "the old master has ended", func() bool { return !localcluster.Alive(old) })
	j.lift("hold-r")
	j.succeeds(nil)
}
