//go:build servers

package storage_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// wordCount is a real job on a real cluster, whose storage is behind tripwires.
type wordCount struct {
	*site
	*tripwires
	cluster    *e2e.Cluster
	clientVars []string
	input      string
	// The requests with which a task finishes its files, and with which a master commits the job's second.
	taskCommit, jobCommit string
}

func newWordCount(s *site) *wordCount {
	j := &wordCount{site: s, cluster: e2e.Shared(s.T), tripwires: &tripwires{t: s.T, armed: map[*regexp.Regexp]func(int){}}}
	var text strings.Builder
	for i := range 400_000 {
		fmt.Fprintf(&text, "w%d\n", i*i%1009)
	}
	j.input = text.String()
	s.write("in/words", j.input)
	if s.s3 != nil {
		j.clientVars = append(slices.Clone(s.vars), "AWS_ENDPOINT_URL=http://"+j.before(strings.TrimPrefix(s.s3.endpoint, "http://")))
		j.taskCommit, j.jobCommit = `^GET \S*prefix=\S*attempts`, `^POST \S*part-r-00001\?uploadId=`
		return j
	}
	conf := fileSite(s.T)
	nameNode := regexp.MustCompile(`(rpc-address[^<]*</name><value>)([^<]*)`)
	conf.write("core-site.xml", nameNode.ReplaceAllStringFunc(string(must(os.ReadFile(setting(s.T, "HDFS_CONF")+"/core-site.xml"))), func(property string) string {
		parts := nameNode.FindStringSubmatch(property)
		return parts[1] + j.before(parts[2])
	}))
	j.clientVars = append(slices.Clone(s.vars), "HADOOP_CONF_DIR="+conf.root.Path)
	j.taskCommit, j.jobCommit = `(?s)getListing.*/attempts/`, `(?s)rename2.*/output/part-r-00001`
	return j
}

func (j *wordCount) bobbin(args ...string) e2e.Result {
	command := j.cluster.Command(j.T, e2e.Program(j.T), args...)
	command.Env = append(command.Env, j.clientVars...)
	return e2e.Run(j.T, command)
}

func (j *wordCount) run() e2e.Result {
	defer j.allTripped()
	return j.bobbin("run", "wordcount", "--input", j.root.String()+"/in/w*", "--output", j.root.String()+"/out", "--reduces", "3", "--split-size", "600KiB")
}

// kill ends a container of the test's cluster, and nothing else.
func (j *wordCount) kill(pid int) {
	if dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)); !strings.HasPrefix(dir, j.cluster.Dir) {
		j.Errorf("process %d, in %q, is no container of this cluster", pid, dir)
	} else if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		j.Error(err)
	}
}

func (j *wordCount) newest() *pb.Application {
	return must(j.cluster.Client(j.T).ListApplications(j.Context(), &pb.ListApplicationsRequest{Limit: 1})).GetApplications()[0]
}

// checkOutput checks the counts, and that nothing else is left in the storage.
func (j *wordCount) checkOutput() {
	j.Helper()
	counts := map[string]int{}
	for word := range strings.FieldsSeq(j.input) {
		counts[word]++
	}
	var want []string
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		want = append(want, fmt.Sprintf("%s\t%d\n", word, counts[word]))
	}
	out, files, joined := j.tree("out"), map[string]string{"in/words": j.input, "out/_SUCCESS": ""}, ""
	for _, part := range []string{"part-r-00000", "part-r-00001", "part-r-00002"} {
		files["out/"+part], joined = out[part], joined+out[part]
	}
	j.holdsOnly(files)
	if got := slices.Sorted(strings.Lines(joined)); !slices.Equal(got, want) {
		j.Errorf("the output has %d lines, which are not the %d counts", len(got), len(want))
	}
}

func TestAJobSurvivesATaskAndAMasterKilledAsTheyCommit(t *testing.T) {
	eachBackend(t, func(s *site) {
		j := newWordCount(s)
		j.on(j.taskCommit, j.kill)
		j.on(j.jobCommit, j.kill)
		result := j.run().Expect(s.T, 0)
		j.checkOutput()
		app := j.newest()
		if app = must(j.cluster.Client(s.T).GetApplication(s.Context(), &pb.GetApplicationRequest{Id: app.GetId()})).GetApplication(); len(app.GetAttempts()) != 2 {
			s.Errorf("the masters were %v", app.GetAttempts())
		}
		j.bobbin("run", "wordcount", "--input", j.root.String()+"/in", "--output", j.root.String()+"/out").Expect(s.T, 1, "already exists")
		if s.s3 != nil {
			j.checkSecretKept(result.String() + j.cluster.Bobbin(s.T, "app", "logs", app.GetId()).String() + j.cluster.Output(s.T, "app", "status", app.GetId(), "--json"))
		}
	})
}

// checkSecretKept looks for the S3 key in what was printed, and in every file of the cluster.
func (j *wordCount) checkSecretKept(printed string) {
	if strings.Contains(printed, j.s3.secret) {
		j.Error("the S3 key was printed")
	}
	j.ok(filepath.WalkDir(j.cluster.Dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(j.s3.secret)) {
				j.Errorf("the S3 key is in %s", name)
			}
		}
		return nil // the nodes may be removing the job's files
	}))
}

func TestAKilledJobLeavesNothingAndCanRunAgain(t *testing.T) {
	eachBackend(t, func(s *site) {
		j := newWordCount(s)
		j.on(j.taskCommit, func(int) {
			if _, err := j.cluster.Client(s.T).KillApplication(s.Context(), &pb.KillApplicationRequest{Id: j.newest().GetId()}); err != nil {
				s.Error(err)
			}
		})
		j.run().Expect(s.T, 1)
		j.holdsOnly(map[string]string{"in/words": j.input})
		j.run().Expect(s.T, 0)
		j.checkOutput()
	})
}

func TestAJobCommitsAcrossANameNodeFailover(t *testing.T) {
	j := newWordCount(hdfsSite(t))
	var failover sync.WaitGroup
	failover.Add(1)
	j.on(j.jobCommit, func(int) {
		defer failover.Done()
		failOver(t)()
	})
	j.run().Expect(t, 0)
	if !t.Failed() {
		failover.Wait()
	}
	j.checkOutput()
}

func TestStreamingShipsItsScriptFromStorage(t *testing.T) {
	eachBackend(t, func(s *site) {
		j := newWordCount(s)
		script := s.write("count.sh", "wc -l\n")
		j.bobbin("streaming", "-files", script.URL.String(), "-input", j.root.String()+"/in", "-output", j.root.String()+"/out",
			"-mapper", "cat", "-reducer", "sh count.sh").Expect(s.T, 0)
		j.holdsOnly(map[string]string{"in/words": j.input, "count.sh": "wc -l\n", "out/part-00000": "400000\t\n", "out/_SUCCESS": ""})
	})
}
