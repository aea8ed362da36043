//go:build servers

package storage_test

// scripts/storage-suite.sh starts the servers that these tests need.

import (
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"net/http"
	"os"

	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
)

func init() { backends = map[string]func(*testing.T) *site{"seaweedfs": seaweedSite, "hdfs": hdfsSite} }

func setting(t *testing.T, name string) string {
	value := os.Getenv("BOBBIN_TEST_" + name)
	if value == "" {
		t.Fatalf("BOBBIN_TEST_%s is not set; run scripts/storage-suite.sh", name)
	}
	return value
}

func seaweedSite(t *testing.T) *site {
	return s3Site(t, s3Server{setting(t, "S3_ENDPOINT"), setting(t, "S3_KEY"), setting(t, "S3_SECRET")})
}

func hdfsSite(t *testing.T) *site {
	root := storage.URL{Scheme: storage.SchemeHDFS, Host: "mini", Path: "/" + rand.Text()}
	s := newSite(t, root, "HADOOP_CONF_DIR="+setting(t, "HDFS_CONF"), "HADOOP_USER_NAME=alice")
	t.Cleanup(func() { _ = s.Remove(context.Background(), root) })
	return s
}

// failOver starts a NameNode failover, and returns a function that waits for its end.
func failOver(t *testing.T) (wait func()) {
	control, done := setting(t, "HDFS_CONTROL"), make(chan struct{})
	go func() {
		defer close(done)
		response, err := http.Post(control+"/failover", "", nil)
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusNoContent {
			t.Errorf("failover: %s", response.Status)
		}
	}()
	return func() { <-done }
}

func TestS3NamesWhatIsWrong(t *testing.T) {
	s := seaweedSite(t)
	_, err := s.Stat(s.Context(), must(s.Resolve("s3://no-such-bucket/x")))
	s.failsWith(err, "NoSuchBucket")
	wrong := newSite(t, s.root, append(s.vars, "AWS_SECRET_ACCESS_KEY=mistyped")...)
	err = wrong.CheckOutput(s.Context(), s.root)
	s.fails(err, fs.ErrPermission)
	s.failsWith(err, "SignatureDoesNotMatch")
}

func TestHDFSIsWrittenAsTheSubmitter(t *testing.T) {
	s := hdfsSite(t)
	j := s.claim("job")
	node := newSite(t, s.root, storage.EnvAccess+"="+must(s.Export(s.Context())), "HADOOP_USER_NAME=node")
	s.ok(j.run(s.Context(), node.Store, 1, map[string]bool{}))
	if file := must(s.Stat(s.Context(), j.URL.Join("part-0"))); file.Owner != "alice" || file.Mode != 0o644 {
		t.Errorf("the output is %s's, with mode %v", file.Owner, file.Mode)
	}
	bob := newSite(t, s.root, append(s.vars, "HADOOP_USER_NAME=bob")...)
	s.fails(bob.Claim(s.Context(), storage.Output{URL: s.root.Join("bobs"), Job: "job"}), fs.ErrPermission)
	s.ok(s.Chmod(s.Context(), s.root, 0o777))
	s.ok(bob.Claim(s.Context(), storage.Output{URL: s.root.Join("bobs"), Job: "job"}))
}

func TestErasureCodingIsRefusedByName(t *testing.T) {
	s := hdfsSite(t)
	_, err := s.read(must(s.Stat(s.Context(), must(s.Resolve("hdfs:///striped/file")))))
	s.failsWith(err, "erasure-coded")
	_, err = s.Create(s.Context(), must(s.Resolve("hdfs:///striped/new")))
	s.failsWith(err, "erasure-coded")
}

func TestHDFSLocatesBlocks(t *testing.T) {
	s := hdfsSite(t)
	blocks := must(s.Blocks(s.Context(), s.write("a %+ b", randomText(2<<20+7))))
	if len(blocks) != 3 || blocks[2].Offset != 2<<20 || blocks[2].Length != 7 || len(blocks[2].Hosts) != 2 || blocks[2].Hosts[0] != "127.0.0.1" {
		t.Errorf("the blocks are %v", blocks)
	}
}

func TestHDFSWorkGoesOnAcrossAFailover(t *testing.T) {
	s := hdfsSite(t)
	ctx, content := s.Context(), randomText(3<<20)
	r := must(s.Open(ctx, s.write("in", content)))
	defer r.Close()
	w := must(s.Create(ctx, s.root.Join("copy")))
	must(io.CopyN(w, r, 1<<19))
	j := s.claim("job")
	committer := s.ready(j, 1)

	// Calls go on throughout, so that some are made while no NameNode is active.
	wait, over := failOver(t), make(chan struct{})
	go func() { wait(); close(over) }()
	for running := true; running; {
		select {
		case <-over:
			running = false
		case <-time.After(20 * time.Millisecond):
		}
		s.ok(s.MkdirAll(ctx, s.root.Join("here")))
		s.ok(s.Rename(ctx, s.root.Join("here"), s.root.Join("there")))
		s.ok(s.Remove(ctx, s.root.Join("there")))
	}

	must(io.Copy(w, r))
	s.ok(w.Close())
	s.ok(committer.Commit(ctx, allTasks))
	s.ok(s.Cleanup(ctx, j.Output))
	want := j.whole()
	want["in"], want["copy"] = content, content
	s.holdsOnly(want)
	fresh := newSite(t, s.root, s.vars...)
	if blocks := must(fresh.Blocks(ctx, must(fresh.Stat(ctx, s.root.Join("copy"))))); len(blocks) != 3 {
		t.Errorf("after the failover, the blocks are %v", blocks)
	}
}
