package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// hadoopHome writes the stand-ins, and returns a function that runs one in an empty directory with no cluster named.
func hadoopHome(t *testing.T, flags ...string) (dir string, run func(tool string, args ...string) Result) {
	dir = t.TempDir()
	home := filepath.Join(dir, "it's home")
	Bobbin(t, append([]string{"hadoop-home", home}, flags...)...).Expect(t, 0, "HADOOP_HOME")
	return dir, func(tool string, args ...string) Result {
		command := Command(t, filepath.Join(home, "bin", tool), args...)
		command.Dir, command.Stdin = dir, strings.NewReader("b\na\nb\n")
		return Run(t, command)
	}
}

func stdoutHas(t *testing.T, result Result, phrases ...string) {
	t.Helper()
	result.Expect(t, 0)
	for _, phrase := range phrases {
		if !strings.Contains(result.Stdout, phrase) {
			t.Errorf("stdout lacks %q: %s", phrase, result)
		}
	}
}

func yarnIDs(t *testing.T, submitted Result) (app, job string) {
	t.Helper()
	match := regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} INFO \S+: Submitted application application(_\d+_\d{4})$`).FindStringSubmatch(submitted.Stderr)
	if match == nil {
		t.Fatalf("no application id: %s", submitted)
	}
	return "application" + match[1], "job" + match[1]
}

func TestHadoopStandIns(t *testing.T) {
	t.Parallel()
	_, run := hadoopHome(t, "--cluster", Shared(t).Dir)
	stdoutHas(t, run("hadoop", "version"), "Hadoop 3.4.2\n")
	run("hadoop", "fs", "-mkdir", "-p", "hdfs:///data").Expect(t, 0)
	run("hdfs", "dfs", "-put", "-", "hdfs:///data/in").Expect(t, 0)

	count := []string{"jar", "/any/hadoop-streaming.jar", "-input", "hdfs:///data/in", "-output", "hdfs:///data/out",
		"-mapper", "cat", "-reducer", `sh -c "echo noted >&2; echo reporter:counter:mine,reducers,1 >&2; uniq -c | tr -d ' '"`}
	done := run("hadoop", count...).Expect(t, 0, "The url to track the job: http", " map 100% reduce 100%\n", "completed successfully",
		"\n\tMap-Reduce Framework\n", "\n\t\tMap input records=3\n", "\n\tmine\n\t\treducers=1\n", "Output directory: hdfs:///data/out\n")
	stdoutHas(t, run("hadoop", "fs", "-cat", "hdfs:///data/out/part-00000"), "1a\t\n2b\t\n")
	run("hadoop", count...).Expect(t, 5, "Error Launching job", "already exists", "Streaming Command Failed!")

	_, tracking, _ := strings.Cut(done.Stderr, "The url to track the job: ")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Fields(tracking)[0], nil)
	if err != nil {
		t.Fatal(err)
	}
	page, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer page.Body.Close()
	if !strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") || page.StatusCode == http.StatusNotFound {
		t.Errorf("%s is not a page: %s", request.URL, page.Status)
	}

	app, job := yarnIDs(t, done)
	stdoutHas(t, run("yarn", "application", "-list", "-appStates", "FINISHED", "-appTypes", "mapreduce"), app)
	stdoutHas(t, run("yarn", "application", "-status", app), "\tState : FINISHED\n", "\tFinal-State : SUCCEEDED\n")
	stdoutHas(t, run("yarn", "application", "-kill", app), "has already finished")
	stdoutHas(t, run("yarn", "logs", "-applicationId", app, "-log_files", "stderr"), "LogType:stderr", "noted\n")
	stdoutHas(t, run("yarn", "node", "-list"), "Total Nodes:2\n", "RUNNING")
	stdoutHas(t, run("mapred", "job", "-status", job), "Number of maps: 2\n", "Job state: SUCCEEDED\n")
	stdoutHas(t, run("mapred", "job", "-counter", job, "mine", "reducers"), "1\n")
	run("yarn", "application", "-status", "application_1000_0001").Expect(t, 255)
	run("yarn", "application", "-movetoqueue", app).Expect(t, 1, "-movetoqueue is not provided")
	run("hadoop", "jar", "wordcount.jar").Expect(t, 1, "wordcount.jar", "runs no Java")

	run("mapred", "streaming", "-input", "hdfs:///data/in", "-output", "failed", "-mapper", `sh -c "echo it broke >&2; exit 4"`).Expect(t, 1,
		"_m_00000", ", Status : FAILED\n", "exited with status 4", "it broke", "data/in:", "on node", "failed with state FAILED", "Job not successful!")

	app, job = yarnIDs(t, run("mapred", "streaming", "-input", "hdfs:///data/in", "-output", "killed", "-mapper", "sleep 600", "-background"))
	stdoutHas(t, run("mapred", "job", "-list"), job)
	stdoutHas(t, run("hadoop", "job", "-kill", job), "Killed job "+job)
	stdoutHas(t, run("yarn", "application", "-status", app), "\tState : KILLED\n")
}

func TestStandInsPlainPathsFollowTheDefaultFileSystem(t *testing.T) {
	t.Parallel()
	dir, run := hadoopHome(t)
	writeFile(t, filepath.Join(dir, "data"), "on the local disk")
	stdoutHas(t, run("hdfs", "getconf", "-confKey", "fs.defaultFS"), "file:///")
	stdoutHas(t, run("hadoop", "fs", "-cat", "data"), "on the local disk")
	run("hadoop", "fs", "-Dfs.defaultFS=hdfs:///", "-rm", "-r", "-f", "data").Expect(t, 0)
	run("hadoop", "fs", "-Dfs.defaultFS=hdfs:///", "-put", "data", "data").Expect(t, 0)
	stdoutHas(t, run("hadoop", "fs", "-cat", "hdfs:///user/*/data"), "on the local disk")
}

func TestStandInsStartNoClusterAndReplaceNoHadoop(t *testing.T) {
	t.Parallel()
	dir, run := hadoopHome(t)
	run("mapred", "streaming", "-input", ".", "-output", "out", "-mapper", "cat").Expect(t, 5, "no cluster is configured")

	foreign := filepath.Join(dir, "it's home", "bin", "yarn")
	if err := os.WriteFile(foreign, []byte("#!/bin/sh\necho real\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	Bobbin(t, "hadoop-home", filepath.Join(dir, "it's home")).Expect(t, 1, foreign, "is not Bobbin's")
	stdoutHas(t, run("yarn"), "real")
}

func TestStreamingCommand(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, content := range map[string]string{"in": "b a\nb\n", "split.sh": "#!/bin/sh\ntr ' ' '\\n'\n", "dos.sh": "#!/bin/sh\r\ncat\r\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	run := func(args ...string) Result {
		command := Shared(t).Command(t, Program(t), append([]string{"streaming", "-input", "in", "-output", "out"}, args...)...)
		command.Dir = dir
		return Run(t, command)
	}
	run("-mapper", "org.example.Split").Expect(t, 2, "class not found: org.example.Split")
	run("-files", "absent.sh", "-mapper", "absent.sh").Expect(t, 1, "absent.sh")
	run("-file", "dos.sh", "-mapper", "dos.sh").Expect(t, 1, "`dos.sh`", "CRLF", "on node", dir+"/in:")
	run("-D", "mapreduce.job.ubertask.enable=true", "-file", "split.sh", "-mapper", "split.sh", "-reducer", "uniq").
		Expect(t, 0, "ignored", "mapreduce.job.ubertask.enable", "MAP_INPUT_RECORDS")
	if got, err := os.ReadFile(filepath.Join(dir, "out", "part-00000")); string(got) != "a\t\nb\t\n" {
		t.Errorf("output %q, error %v", got, err)
	}
}
