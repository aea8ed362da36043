package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// buildUserJob builds testdata/userjob as a module of its own, outside the repository.
var buildUserJob = sync.OnceValues(func() (string, error) {
	const module = "github.com/bobbin/bobbin"
	dir := filepath.Join(scratch, "userjob")
	if err := os.CopyFS(dir, os.DirFS("testdata/userjob")); err != nil {
		return "", err
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(Root(), name))
		if name == "go.mod" {
			content = bytes.Replace(content, []byte("module "+module), []byte("module example.com/userjob"), 1)
			content = fmt.Appendf(content, "require %s v0.0.0\nreplace %[1]s => %q\n", module, Root())
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), content, 0o600)
		}
		if err != nil {
			return "", err
		}
	}
	program := filepath.Join(dir, "userjob")
	return program, build(dir, ".", program)
})

// steeredJob is a run of the user's job on three splits.
type steeredJob struct {
	*testing.T
	cluster                 *Cluster
	controls, input, output string
	client                  *Process
	id                      string
}

var steeredCounts = []string{"all\t3", "one\t1", "six\t1", "two\t1"}

func newSteeredJob(t *testing.T, c *Cluster, orders ...string) *steeredJob {
	j := &steeredJob{T: t, cluster: c, controls: t.TempDir(), input: t.TempDir(), output: filepath.Join(t.TempDir(), "out")}
	for i, word := range []string{"one", "two", "six"} {
		writeFile(t, filepath.Join(j.input, strconv.Itoa(i)), word+" all\n")
	}
	for _, order := range orders {
		j.order(order)
	}
	return j
}

// begin starts a client. Held attempts would be stragglers, so speculation is off unless args say otherwise.
func (j *steeredJob) begin(args ...string) *steeredJob {
	j.Helper()
	program, err := buildUserJob()
	if err != nil {
		j.Fatal(err)
	}
	j.client = Begin(j.T, j.cluster.Command(j.T, program, append([]string{
		"--input", j.input, "--output", j.output, "--split-size", "8", "-D", "test.controls=" + j.controls,
		"-D", "mapreduce.map.speculative=false", "-D", "mapreduce.reduce.speculative=false",
	}, args...)...))
	id := regexp.MustCompile(`app-\d+-\d+`)
	Eventually(j.T, "the client names the job, or fails", func() bool {
		said := j.client.SoFar().Stderr
		return id.MatchString(said) || strings.Contains(said, "userjob: ")
	})
	if j.id = id.FindString(j.client.SoFar().Stderr); j.id == "" {
		j.Fatal(j.client.End(j.T))
	}
	return j
}

func (j *steeredJob) order(order string) { writeFile(j.T, filepath.Join(j.controls, order), "") }

func (j *steeredJob) lift(order string) {
	j.Helper()
	if err := os.Remove(filepath.Join(j.controls, order)); err != nil {
		j.Fatal(err)
	}
}

type signedIn struct {
	pid          int
	node, served string
}

// await waits until an attempt has done its work, and is following its orders.
func (j *steeredJob) await(attempt string) (who signedIn) {
	j.Helper()
	Eventually(j.T, attempt+" signs in", func() bool {
		text, _ := os.Readlink(filepath.Join(j.controls, attempt)) // It is not there yet.
		_, err := fmt.Sscan(text, &who.pid, &who.node, &who.served)
		if err != nil && api.Ended(j.application().GetState()) && !slices.Contains(j.attempts(), attempt) {
			j.Fatalf("%s never ran: %s", attempt, j.client.End(j.T))
		}
		return err == nil
	})
	return who
}

func (j *steeredJob) attempts() (names []string) {
	paths, _ := filepath.Glob(filepath.Join(j.controls, "[mr]-*")) // The pattern is well formed.
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

func (j *steeredJob) status() *pb.GetApplicationResponse {
	j.Helper()
	c := j.cluster.Client(j.T)
	defer c.Close()
	answer, err := c.GetApplication(j.Context(), &pb.GetApplicationRequest{Id: j.id, Report: pb.ReportDetail_REPORT_DETAIL_FULL})
	if err != nil {
		j.Fatal(err)
	}
	return answer
}

func (j *steeredJob) application() *pb.Application { return j.status().GetApplication() }

// awaitDone waits until the master reports a number of maps as done.
func (j *steeredJob) awaitDone(maps uint32) {
	Eventually(j.T, fmt.Sprint(maps, " maps are done"), func() bool {
		phases := j.application().GetPhases()
		return len(phases) > 0 && phases[0].GetDone() >= maps
	})
}

// masterPID finds the process of the job's running master, by the command and environment that only it has.
func (j *steeredJob) masterPID() int {
	j.Helper()
	attempts := j.application().GetAttempts()
	master := attempts[len(attempts)-1]
	marks := []string{api.EnvContainer + "=" + master.GetContainer() + "\x00", j.cluster.Dir + "/"}
	dirs, _ := filepath.Glob("/proc/[0-9]*") // The pattern is well formed.
	for _, dir := range dirs {
		if command, _ := os.ReadFile(dir + "/cmdline"); bytes.HasSuffix(command, []byte("__mr-master\x00")) {
			env, _ := os.ReadFile(dir + "/environ") // It may have ended.
			if pid, err := strconv.Atoi(filepath.Base(dir)); err == nil && bytes.Contains(env, []byte(marks[0])) && bytes.Contains(env, []byte(marks[1])) {
				return pid
			}
		}
	}
	j.Fatalf("no process runs %v", master)
	return 0
}

// succeeds waits for the job, and checks its output and the counters given. The user's counter never sees a fault.
func (j *steeredJob) succeeds(want map[string]int64) {
	j.Helper()
	j.client.End(j.T).Expect(j.T, 0)
	if got := sortedLines(readParts(j.T, j.output)); !slices.Equal(got, steeredCounts) {
		j.Errorf("the output is %q", got)
	}
	expectEntries(j.T, filepath.Dir(j.output), "out")
	report := j.status().GetReport()
	if len(report.GetPhases()) != 2 {
		j.Fatalf("the status is %v", j.status())
	}
	counters := map[string]int64{}
	for _, counter := range report.GetCounters() {
		counters[counter.GetName()] = counter.GetValue()
	}
	if tasks := 3 + int64(report.GetPhases()[1].GetTotal()); counters["attempts"] != tasks || counters["MAP_INPUT_RECORDS"] != 3 {
		j.Errorf("the counters are %v", counters)
	}
	for name, value := range want {
		if counters[name] != value {
			j.Errorf("%s is %d, want %d; attempts %v, failures %v", name, counters[name], value, j.attempts(), report.GetFailures())
		}
	}
}

// readParts joins the part files of a committed output.
func readParts(t *testing.T, dir string) string {
	t.Helper()
	parts, _ := filepath.Glob(filepath.Join(dir, "part-*")) // The pattern is well formed.
	var text strings.Builder
	for _, path := range append(parts, filepath.Join(dir, "_SUCCESS")) {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text.Write(content)
	}
	return text.String()
}

func expectEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q: %v", dir, got, want, err)
	}
}
