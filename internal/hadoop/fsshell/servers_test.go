//go:build servers

package fsshell_test

// scripts/storage-suite.sh starts the servers that these tests need.

import (
	"crypto/rand"
	"flag"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "record Hadoop's answers in "+sessionFile)

func setting(t *testing.T, name string) string {
	value := os.Getenv("BOBBIN_TEST_" + name)
	if value == "" {
		t.Fatalf("BOBBIN_TEST_%s is not set; run scripts/storage-suite.sh", name)
	}
	return value
}

func hadoop(t *testing.T, user string) runner {
	return func(args ...string) result {
		response, err := http.Post(setting(t, "HDFS_CONTROL")+"/fs", "", strings.NewReader(user+"\x00"+strings.Join(args, "\x00")))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		fields := strings.Split(string(body), "\x00")
		if err != nil || len(fields) != 3 {
			t.Fatalf("got %q, %v", body, err)
		}
		status, _ := strconv.Atoi(fields[0])
		return result{status, fields[1], fields[2]}
	}
}

func onHDFS(t *testing.T, user string) runner {
	run := bobbin(t, "", "HADOOP_CONF_DIR="+setting(t, "HDFS_CONF"), "HADOOP_USER_NAME="+user)
	run("-mkdir", "/user")
	run("-chmod", "777", "/user") // fails for all but the first user, who owns it
	return run
}

func newUser() string { return "u" + strings.ToLower(rand.Text()) }

func TestTheSessionIsHadoops(t *testing.T) {
	user := newUser()
	onHDFS(t, user)
	got := play(t, user, hadoop(t, user))
	if *update {
		if err := os.WriteFile(sessionFile, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got != recorded(t) {
		t.Errorf("Hadoop answers differently; see the difference with -update")
	}
}

func TestHDFSAnswersAsItDoesToHadoop(t *testing.T) {
	user := newUser()
	checkSession(t, play(t, user, onHDFS(t, user)))
}

func TestRemovedFilesGoToTheTrashWhereThereIsOne(t *testing.T) {
	user := newUser()
	run := onHDFS(t, user)
	expect(t, run("-mkdir", "-p", "."), 0, "", "")
	for range 2 {
		expect(t, run("-touchz", "f"), 0, "", "")
		expect(t, run("-Dfs.trash.interval=60", "-rm", "f"), 0, "", "to trash at: hdfs://mini/user/"+user+"/.Trash/Current/user/"+user+"/f")
	}
	if got := hadoop(t, user)("-ls", "-C", ".Trash/Current/user/"+user); strings.Count(got.stdout, "\n") != 2 {
		t.Errorf("the trash holds %v", got)
	}
	expect(t, run("-Dfs.trash.interval=60", "-rm", "-r", "."), 1, "", "contains the trash")
}

func TestABucketCanStandInForHDFS(t *testing.T) {
	run := bobbin(t, "piped\n", "BOBBIN_HDFS_ROOT=s3://bobbin-test/"+newUser(), "AWS_ENDPOINT_URL="+setting(t, "S3_ENDPOINT"),
		"AWS_ACCESS_KEY_ID="+setting(t, "S3_KEY"), "AWS_SECRET_ACCESS_KEY="+setting(t, "S3_SECRET"))
	expect(t, run("-mkdir", "-p", "hdfs:///a/b"), 0, "", "")
	expect(t, run("-put", "-", "hdfs:///a/b/f"), 0, "", "")
	expect(t, run("-put", "-f", "-", "hdfs:///a/b/f"), 0, "", "")
	expect(t, run("-touchz", "hdfs:///a/_SUCCESS"), 0, "", "")
	expect(t, run("-mv", "hdfs:///a", "hdfs:///c"), 0, "", "")
	expect(t, run("-stat", "hdfs:///a"), 1, "", "No such file or directory")
	expect(t, run("-ls", "-C", "-R", "hdfs:///c"), 0, "hdfs:///c/_SUCCESS\nhdfs:///c/b\nhdfs:///c/b/f\n", "")
	expect(t, run("-cat", "hdfs:///c/*/f"), 0, "piped\n", "")
	expect(t, run("-rm", "-r", "hdfs:///c"), 0, "Deleted hdfs:///c\n", "")
	expect(t, run("-test", "-e", "hdfs:///c"), 1, "", "")
}
