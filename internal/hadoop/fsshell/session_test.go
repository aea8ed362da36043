package fsshell_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/internal/hadoop/fsshell"
)

// sessionFile is what Hadoop 3.4.2 answers: "$" is a command, "!" its stderr and "?" its status.
const sessionFile = "testdata/session.txt"

type result struct {
	status         int
	stdout, stderr string
}

type runner func(args ...string) result

func bobbin(t *testing.T, stdin string, vars ...string) runner {
	dir := t.TempDir()
	vars = append([]string{"HADOOP_CONF_DIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}, vars...)
	return func(args ...string) result {
		var stdout, stderr strings.Builder
		status := fsshell.Run(t.Context(), fsshell.Env{Dir: dir, Vars: vars, Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr}, args)
		return result{status, stdout.String(), stderr.String()}
	}
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func recorded(t *testing.T) string {
	text, err := os.ReadFile(sessionFile)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// masks hide what differs between runs. The last two hide where Hadoop adds a full URL to a message, and Bobbin does not.
var masks = [][2]string{
	{`(?m)^([-d][-rwxtT]{9} +[-\d]+) \S+ +\S+`, "$1 OWNER GROUP"},
	{`\d{4}-\d\d-\d\d \d\d:\d\d`, "TIME"},
	{`TIME:\d\d`, "TIME:SS"},
	{"directory: `hdfs://mini/.*", "directory"},
	{"`hdfs://mini/user/USER/", "`"},
}

// play runs the session's commands as user, and returns its transcript.
func play(t *testing.T, user string, run runner) string {
	defer syscall.Umask(syscall.Umask(0o022))
	local := t.TempDir()
	writeFiles(t, local, map[string]string{"two": "2\n", "big": strings.Repeat("x", 1500), "dir/one": "1\n", "dir/three": "3\n"})
	run("-mkdir", "-p", "/user/"+user)
	var transcript strings.Builder
	for line := range strings.Lines(recorded(t)) {
		command, ok := strings.CutPrefix(line, "$ ")
		if !ok {
			continue
		}
		args := strings.Fields(strings.NewReplacer("LOCAL", local, "USER", user).Replace(command))
		got := run(append([]string{"-D", "dfs.replication=1"}, args...)...)
		transcript.WriteString(line + got.stdout)
		for line := range strings.Lines(got.stderr) {
			transcript.WriteString("! " + line)
		}
		if got.status != 0 {
			fmt.Fprintln(&transcript, "?", got.status)
		}
	}
	text := strings.NewReplacer(local, "LOCAL", user, "USER").Replace(transcript.String())
	for _, mask := range masks {
		text = regexp.MustCompile(mask[0]).ReplaceAllString(text, mask[1])
	}
	return text
}

func checkSession(t *testing.T, got string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(recorded(t), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("-Hadoop +here:\n%s", diff)
	}
}

func TestADirectoryAnswersAsHDFSDoes(t *testing.T) {
	run := bobbin(t, "", "BOBBIN_HDFS_ROOT="+t.TempDir(), "HADOOP_USER_NAME=alice")
	checkSession(t, play(t, "alice", func(args ...string) result { return run(append([]string{"-fs", "hdfs:///"}, args...)...) }))
}
