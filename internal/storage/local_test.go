package storage_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
)

func TestTheWorkingDirectoryIsNoPattern(t *testing.T) {
	s := fileSite(t)
	s.write("[x]/a*", "")
	s.write("[x]/ab", "")
	store := open(t, storage.Env{Dir: s.root.Join("[x]").Path})
	for pattern, want := range map[string]int{"a?": 2, `\a\*`: 1, "../?x?/*": 2} {
		if files := must(store.Inputs(t.Context(), []string{pattern}, storage.InputOptions{})); len(files) != want {
			t.Errorf("%s matches %v", pattern, files)
		}
	}
	_, err := store.Glob(t.Context(), strings.Repeat("{a,b}", 30))
	s.failsWith(err, "more than 10000 alternatives")
}

func TestLinksAreFollowedAndSpecialFilesRefused(t *testing.T) {
	s := fileSite(t)
	at := func(name string) string { return s.root.Join(name).Path }
	for _, name := range []string{"real/f", "linked/_", "dangling/_", "circle/_", "pipe/_"} {
		s.write(name, "")
	}
	s.ok(errors.Join(
		os.Symlink("../real", at("linked/dir")), os.Symlink("none", at("dangling/f")), os.Symlink(".", at("circle/self")),
		syscall.Mkfifo(at("pipe/f"), 0o600),
	))
	recursive := storage.InputOptions{Recursive: true}
	if got := must(s.inputs(recursive, "@/linked")); got != "linked/dir/f" {
		t.Errorf("got %s", got)
	}
	for dir, words := range map[string]string{"dangling": "leads nowhere", "circle": "in a circle", "pipe": "is a pipe"} {
		_, err := s.inputs(recursive, "@/"+dir)
		s.failsWith(err, words)
	}
	s.fails(s.CheckOutput(t.Context(), s.root.Join("dangling/f")), storage.ErrExists)
}

func TestALocalFileThatChangesWhileItIsReadFailsTheRead(t *testing.T) {
	s := fileSite(t)
	file := s.write("in", "0123456789")
	r := must(s.Open(t.Context(), file))
	defer r.Close()
	must(io.ReadFull(r, make([]byte, 4)))
	s.ok(errors.Join(os.WriteFile(file.URL.Path, []byte("9876543210"), 0o600), os.Chtimes(file.URL.Path, time.Time{}, file.ModTime.Add(time.Second))))
	_, err := io.ReadAll(r)
	s.fails(err, storage.ErrChanged)
}

func TestANodeThatLacksTheClientsFilesSaysSo(t *testing.T) {
	s := fileSite(t)
	out := storage.Output{URL: s.root.Join("elsewhere/out"), Job: "job"}
	_, err := s.Open(t.Context(), storage.File{URL: s.root.Join("in")})
	s.fails(err, storage.ErrNotShared)
	s.fails(err, fs.ErrNotExist)
	_, err = s.TakeOver(t.Context(), out, 1)
	s.fails(err, storage.ErrNotShared)
	_, err = s.NewAttempt(t.Context(), out, 1, "a")
	s.fails(err, storage.ErrNotShared)
	if left := must(s.List(t.Context(), s.root)); len(left) > 0 {
		t.Errorf("%s was made on the wrong machine", left[0].URL)
	}
}

func TestAnOutputMayHaveTheLongestName(t *testing.T) {
	s := fileSite(t)
	j := job{storage.Output{URL: s.root.Join(strings.Repeat("n", 255)), Job: "job"}}
	s.ok(s.Claim(t.Context(), j.Output))
	s.ok(s.ready(j, 1).Commit(t.Context(), storage.CommitOptions{Tasks: 2, NoSuccessFile: true}))
	if got := s.tree(j.URL.Base()); len(got) != len(j.whole())-1 {
		t.Errorf("without _SUCCESS, the output holds %q", got)
	}
}

func TestAStagedFileThatLostDataFailsTheCommit(t *testing.T) {
	s := fileSite(t)
	committer := s.ready(s.claim("job"), 1)
	s.ok(os.Truncate(must(filepath.Glob(s.root.Path + "/.*/*/attempts/*/part-0"))[0], 1))
	s.failsWith(committer.Commit(t.Context(), allTasks), "part-0 of task r0 has 1 bytes")
	s.ok(s.CheckOutput(t.Context(), s.root.Join("out")))
}

func TestStoredManifestsKeepTheirFormat(t *testing.T) {
	s := fileSite(t)
	j := s.claim("job")
	record := must(filepath.Glob(s.root.Path + "/.*/*/tasks"))[0] + "/r0"
	fixture := string(must(os.ReadFile("testdata/task-v1.json")))
	s.ok(os.WriteFile(record, []byte(fixture), 0o600))
	if got := must(s.TakeOver(t.Context(), j.Output, 1)).Recovered(); len(got) != 1 || got[0].Task != "r0" || string(got[0].Payload) != "counters" {
		t.Errorf("recovered %q", got)
	}
	for content, words := range map[string]string{strings.Replace(fixture, `"version":1`, `"version":2`, 1): "has version 2", fixture[:20]: "damaged"} {
		record = must(filepath.Glob(s.root.Path + "/.*/*/tasks/r0"))[0]
		s.ok(os.WriteFile(record, []byte(content), 0o600))
		_, err := s.TakeOver(t.Context(), j.Output, 2)
		s.failsWith(err, words)
	}
}

func BenchmarkInputsOf5000Files(b *testing.B) {
	dir := b.TempDir()
	for i := range 5000 {
		if err := os.WriteFile(fmt.Sprintf("%s/part-%05d", dir, i), nil, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	store := storage.New(storage.Env{})
	for b.Loop() {
		must(store.Inputs(b.Context(), []string{dir}, storage.InputOptions{}))
	}
}
