package localize

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/internal/unpack"
)

type rig struct {
	*Cache
	t         *testing.T
	dir       string
	artifacts map[string][]byte
	pins      map[string]bool
	downloads atomic.Int32
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), artifacts: map[string][]byte{}, pins: map[string]bool{}}
	r.reopen()
	return r
}

func (r *rig) reopen() {
	r.Cache = New(Options{
		Dir: filepath.Join(r.dir, "cache"), MaxBytes: 25, Looked: func(bool) {}, Pinned: func() map[string]bool { return r.pins },
		Download: func(_ context.Context, key blob.Key, save func(io.Reader) error) error {
			r.downloads.Add(1)
			return save(bytes.NewReader(r.artifacts[key.SHA256]))
		},
	})
}

func (r *rig) artifact(name string, content []byte, format pb.ArchiveFormat) *pb.LocalFile {
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	r.artifacts[sum] = content
	return &pb.LocalFile{Name: name, Source: &pb.LocalFile_Artifact{Artifact: sum}, Archive: format}
}

func inline(name string) *pb.LocalFile {
	return &pb.LocalFile{Name: name, Source: &pb.LocalFile_Content{Content: []byte("inline")}}
}

func (r *rig) populate(user string, files ...*pb.LocalFile) (string, error) {
	dir, _ := os.MkdirTemp(r.dir, "work")
	return dir, r.Populate(r.t.Context(), Request{User: user, Files: files, Dir: dir})
}

func (r *rig) expect(user string, file *pb.LocalFile, inside, want string, downloads int32) string {
	r.t.Helper()
	before := r.downloads.Load()
	dir, err := r.populate(user, file)
	path := filepath.Join(dir, file.GetName(), inside)
	if got, _ := os.ReadFile(path); err != nil || string(got) != want || r.downloads.Load()-before != downloads {
		r.t.Errorf("%s: got %q after %d downloads, %v", path, got, r.downloads.Load()-before, err)
	}
	return path
}

func TestCache(t *testing.T) {
	r := newRig(t)
	file := r.artifact("lib/a", []byte("0123456789"), 0)
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if _, err := r.populate("ann", file); err != nil {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); r.downloads.Load() != 1 {
		t.Errorf("%d downloads of one file", r.downloads.Load())
	}
	r.expect("bob", file, "", "0123456789", 1)
	r.reopen()
	link := r.expect("ann", file, "", "0123456789", 0)

	if err := errors.Join(os.Chmod(link, 0o755), os.WriteFile(link, []byte("scribbled!"), 0), os.Chmod(link, 0o555)); err != nil {
		t.Fatal(err)
	}
	r.reopen()
	r.expect("ann", file, "", "0123456789", 1)

	// Of three files, the least recently used is pinned, so the next one goes.
	r.expect("cat", file, "", "0123456789", 1)
	r.pins[Request{User: "bob", Files: []*pb.LocalFile{file}}.Pins()[0]] = true
	if err := r.Trim(false); err != nil || r.Bytes() != 20 {
		t.Errorf("%d bytes, %v", r.Bytes(), err)
	}
	r.expect("bob", file, "", "0123456789", 0)
	r.expect("cat", file, "", "0123456789", 0)
	r.expect("ann", file, "", "0123456789", 1)
	if err := r.Trim(true); err != nil || r.Bytes() != 10 {
		t.Errorf("on a full disk: %d bytes, %v", r.Bytes(), err)
	}

	if err := os.RemoveAll(r.options.Dir); err != nil {
		t.Fatal(err)
	}
	r.expect("bob", file, "", "0123456789", 1)
}

func TestBadNames(t *testing.T) {
	r := newRig(t)
	for _, files := range [][]*pb.LocalFile{
		{inline("../x")}, {inline("/x")}, {inline("")}, {inline(".")}, {inline("a/../..")}, {inline(strings.Repeat("x", 300))},
		{inline("a"), inline("./a")}, {inline("a/b/c"), inline("a")}, {{Name: "sourceless"}},
		{{Name: "a", Source: &pb.LocalFile_Artifact{Artifact: "../../x"}}},
	} {
		if _, err := r.populate("ann", files...); !isBad(err) {
			t.Errorf("%v: got %v", files, err)
		}
	}
}

func isBad(err error) bool {
	_, bad := errors.AsType[BadLaunch](err)
	return bad
}

// tarOf gives each regular file its own name as its content.
func tarOf(headers ...tar.Header) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range headers {
		if header.Typeflag == 0 {
			header.Size = int64(len(header.Name))
		}
		_ = w.WriteHeader(&header)
		_, _ = w.Write([]byte(header.Name)[:header.Size])
	}
	_ = w.Close()
	return archive.Bytes()
}

func symlink(name, target string) tar.Header {
	return tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

func zipOf(name string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	member, _ := w.Create(name)
	_, _ = member.Write([]byte("zipped"))
	_ = w.Close()
	return archive.Bytes()
}

const (
	asTar     = pb.ArchiveFormat_ARCHIVE_FORMAT_TAR
	asTarGzip = pb.ArchiveFormat_ARCHIVE_FORMAT_TAR_GZIP
	asZip     = pb.ArchiveFormat_ARCHIVE_FORMAT_ZIP
)

func TestArchives(t *testing.T) {
	r := newRig(t)
	file := r.artifact("env", gzipped(tarOf(
		tar.Header{Name: "./", Typeflag: tar.TypeDir}, symlink("lib/run", "../bin/run"), symlink("dangling", "later"),
		tar.Header{Name: "./bin/run", Mode: 0o4700}, tar.Header{Name: "again", Linkname: "./bin/run", Typeflag: tar.TypeLink},
	)), asTarGzip)
	path := r.expect("ann", file, "lib/run", "./bin/run", 1)
	r.expect("ann", file, "again", "./bin/run", 0)
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o555 {
		t.Errorf("mode %v, %v", info, err)
	}
	r.expect("ann", r.artifact("z", zipOf(`from\windows.txt`), asZip), "from/windows.txt", "zipped", 1)
	for _, name := range []string{"one", "two"} {
		r.expect("ann", &pb.LocalFile{Name: "i", Source: &pb.LocalFile_Content{Content: tarOf(tar.Header{Name: name})}, Archive: asTar}, name, name, 0)
	}

	for _, pin := range (Request{User: "ann", Files: []*pb.LocalFile{file}}).Pins() {
		r.pins[pin] = true
	}
	r.reopen()
	if err := r.Trim(true); err != nil {
		t.Fatal(err)
	}
	trees, _ := os.ReadDir(r.treePath(""))
	if _, err := os.Stat(path); err != nil || len(trees) != 1 {
		t.Errorf("after a restart, %d trees, and the pinned one: %v", len(trees), err)
	}
}

func TestBadArchives(t *testing.T) {
	r := newRig(t)
	outside := filepath.Join(r.dir, "outside")
	whole := gzipped(tarOf(tar.Header{Name: "a"}))
	flipped := bytes.Clone(whole)
	flipped[len(flipped)-6] ^= 1
	for want, file := range map[string]*pb.LocalFile{
		`"../../../outside" would lie outside`: r.artifact("a", tarOf(tar.Header{Name: "../../../outside"}), asTar),
		`outside" would lie outside`:           r.artifact("a", tarOf(tar.Header{Name: outside}), asTar),
		`"../z" would lie outside`:             r.artifact("a", zipOf(`..\z`), asZip),
		`link "absolute"`:                      r.artifact("a", tarOf(symlink("absolute", r.dir), tar.Header{Name: "absolute/outside"}), asTar),
		`link "up"`:                            r.artifact("a", tarOf(symlink("up", "..")), asTar),
		`link "chained"`:                       r.artifact("a", tarOf(symlink("chained", "here/.."), symlink("here", ".")), asTar),
		`"hard"`:                               r.artifact("a", tarOf(tar.Header{Name: "hard", Linkname: "../../files/.format", Typeflag: tar.TypeLink}), asTar),
		"FIFO":                                 r.artifact("a", tarOf(tar.Header{Name: "p", Typeflag: tar.TypeFifo}), asTar),
		"unexpected EOF":                       r.artifact("a", whole[:len(whole)-20], asTarGzip),
		"checksum":                             r.artifact("a", flipped, asTarGzip),
		"not a valid zip":                      r.artifact("a", whole, asZip),
	} {
		if _, err := r.populate("ann", file); !isBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	trees, _ := os.ReadDir(r.treePath(""))
	scratch, _ := os.ReadDir(r.scratchDir())
	if _, err := os.Lstat(outside); !errors.Is(err, fs.ErrNotExist) || len(trees)+len(scratch) > 0 {
		t.Errorf("left %v and %v; outside: %v", trees, scratch, err)
	}
	archive := tarOf(tar.Header{Name: "a"}, tar.Header{Name: "b"})
	_, err := unpack.Into(t.Context(), t.TempDir(), io.NewSectionReader(bytes.NewReader(archive), 0, int64(len(archive))), asTar, 5000)
	if err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("an archive over the limit gave %v", err)
	}
}
