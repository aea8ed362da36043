package fsshell_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/fsshell"
)

// expect checks a status, all of stdout, and some words of stderr.
func expect(t *testing.T, got result, status int, stdout, words string) {
	t.Helper()
	if got.status != status || got.stdout != stdout || !strings.Contains(got.stderr, words) || (words == "" && got.stderr != "") {
		t.Errorf("got %+v, want status %d, %q and %q", got, status, stdout, words)
	}
}

func TestWrongUsageIsNamed(t *testing.T) {
	run := bobbin(t, "")
	for args, words := range map[string]string{
		"":                "Usage: hadoop fs",
		"-setrep 2 x":     "-setrep: Unknown command",
		"-ls -z":          "-ls: Illegal option -z\nUsage: hadoop fs [generic options] -ls",
		"-mv x":           "Not enough arguments: expected 2 but got 1",
		"-tail x y":       "Too many arguments",
		"-test x":         "test flag",
		"-chmod 999 x":    "mode '999'",
		"-chown : x":      "does not specify owner or group",
		"-D novalue -ls":  "-D novalue has no =value",
		"-conf x.xml -ls": "x.xml: no such file",
	} {
		expect(t, run(strings.Fields(args)...), 255, "", words)
	}
	expect(t, run("-ls", "hdfs:///x"), 1, "", "BOBBIN_HDFS_ROOT")
}

func TestNothingLeavesOrRemovesTheStandInRoot(t *testing.T) {
	outside := t.TempDir()
	writeFiles(t, outside, map[string]string{"private": "x", "root/f": "f"})
	run := bobbin(t, "", "BOBBIN_HDFS_ROOT="+filepath.Join(outside, "root"))
	expect(t, run("-cat", "hdfs:///../private"), 1, "", "No such file")
	expect(t, run("-cat", "hdfs:///{..,x}/private"), 1, "", "No such file")
	expect(t, run("-rm", "-r", "hdfs:///"), 1, "", "The root cannot be removed")
	expect(t, run("-cat", "hdfs:///f"), 0, "f", "")
}

func TestAFailedPutKeepsTheOldFile(t *testing.T) {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"f": "old"})
	broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("broken input")))
	env := fsshell.Env{Dir: dir, Vars: []string{"HADOOP_CONF_DIR=" + dir}, Stdin: broken, Stdout: io.Discard, Stderr: io.Discard}
	if status := fsshell.Run(t.Context(), env, []string{"-put", "-f", "-", "f"}); status != 1 {
		t.Errorf("the status is %d", status)
	}
	run := bobbin(t, "new")
	expect(t, run("-cat", dir+"/*"), 0, "old", "")
	expect(t, run("-put", "-f", "-", dir+"/f"), 0, "", "")
	expect(t, run("-getmerge", dir, "/dev/stdout"), 0, "new", "")
	expect(t, run("-getmerge", dir+"/none", dir+"/f"), 1, "", "No such file")
	expect(t, run("-cp", "-f", dir+"/f", dir), 1, "", "are identical")
	expect(t, run("-mv", dir+"/f", dir+"/none/"), 1, "", "No such file")
	expect(t, run("-cat", dir+"/*"), 0, "new", "")
}

func TestAPipeIsNotTakenForAnEmptyFile(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, bobbin(t, "")("-put", pipe, "copy"), 1, "", "not a regular file")
}

func TestTextUnpacks(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := io.WriteString(w, "words\n"); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"whole.gz": packed.String(), "cut.gz": packed.String()[:5]})
	expect(t, bobbin(t, "")("-text", dir+"/whole.gz", dir+"/cut.gz"), 1, "words\n", "cut.gz")
}

func TestAttributesAreCopiedAndChangedButNotThroughLinks(t *testing.T) {
	dir, run := t.TempDir(), bobbin(t, "")
	writeFiles(t, dir, map[string]string{"tree/f": "", "outside": ""})
	err := errors.Join(os.Symlink(dir+"/outside", dir+"/tree/link"), os.Chmod(dir+"/outside", 0o640), os.Chtimes(dir+"/outside", time.Time{}, time.Unix(1e9, 0)))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, run("-chmod", "-R", "700", dir+"/tree"), 0, "", "")
	expect(t, run("-cp", "-p", dir+"/outside", dir+"/copy"), 0, "", "")
	expect(t, run("-stat", "%a", dir+"/tree/f"), 0, "700\n", "")
	expect(t, run("-stat", "%a %y", dir+"/copy"), 0, "640 2001-09-09 01:46:40\n", "")
	expect(t, run("-chgrp", strings.TrimSpace(run("-stat", "%g", dir).stdout), dir+"/copy"), 0, "", "")
	expect(t, run("-chown", "no-such-user", dir+"/copy"), 1, "", "unknown user no-such-user")
}
