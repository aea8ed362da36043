package storage_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/storage"
)

func TestPathsResolve(t *testing.T) {
	const onHDFS, standIn = "fs.default.name=hdfs://nn:9000", "bobbin.hdfs.root=/mnt/hdfs"
	for _, c := range []struct{ properties, text, native, hadoop string }{
		{"", "in/../a b", "/work/a b", "/work/a b"},
		{"", "10:30.log", "/work/10:30.log", "/work/10:30.log"},
		{"", "file:/a%20b/", "/a%20b", "/a%20b"},
		{"", "FILE://localhost//a", "/a", "/a"},
		{"", "s3://bucket", "s3://bucket/", "s3://bucket/"},
		{"", "s3n://bucket/a?b#c", "s3a://bucket/a?b#c", "s3a://bucket/a?b#c"},
		{onHDFS, "/a", "/a", "hdfs://nn:9000/a"},
		{onHDFS, "a", "/work/a", "hdfs://nn:9000/user/alice/a"},
		{onHDFS, "file:///a", "/a", "/a"},
		{onHDFS + " " + standIn, "hdfs:/a", "hdfs://nn:9000/a", "hdfs://nn:9000/a"},
		{standIn, "hdfs:///../a", "/mnt/hdfs/a", "/mnt/hdfs/a"},
		{standIn, "/a", "/a", "/a"},
		{standIn + " fs.defaultFS=hdfs:///", "a", "/work/a", "/mnt/hdfs/user/alice/a"},
		{"bobbin.hdfs.root=s3://b/root", "hdfs:///a", "s3://b/root/a", "s3://b/root/a"},
		{"fs.defaultFS=s3a://b", "/a", "/a", "s3a://b/a"},
		{"fs.defaultFS=viewfs://v", "/a", "/a", "!no storage for viewfs://"},
		{"bobbin.hdfs.root=relative", "hdfs:///a", "!not an absolute path", "!not an absolute path"},
		{"", "", "!empty", "!empty"},
		{"", "hdfs:///a", "!names no NameNode", "!names no NameNode"},
		{"", "gs://b/a", "!no storage for gs://", "!no storage for gs://"},
		{"", "file://data/a", "!file:///data", "!file:///data"},
		{"", "s3:///a", "!lacks its bucket", "!lacks its bucket"},
		{"", "s3://id:hunter2@b/a", "!credentials belong", "!credentials belong"},
		{"", "s3://id:hunter2/x@b/a", "!credentials belong", "!credentials belong"},
	} {
		env := storage.Env{Dir: "/work", Vars: isolated(t, "HADOOP_USER_NAME=alice"), Properties: map[string]string{}}
		for property := range strings.FieldsSeq(c.properties) {
			key, value, _ := strings.Cut(property, "=")
			env.Properties[key] = value
		}
		for hadoop, want := range map[bool]string{false: c.native, true: c.hadoop} {
			env.Hadoop = hadoop
			u, err := open(t, env).Resolve(c.text)
			words, refused := strings.CutPrefix(want, "!")
			if got := fmt.Sprint(err); refused && (!strings.Contains(got, words) || strings.Contains(got, "hunter2")) || !refused && u.String() != want {
				t.Errorf("%q with %q, Hadoop %v: got %s, %v; want %s", c.text, c.properties, hadoop, u, err, want)
			}
		}
	}
}

func TestAnyURLSurvivesItsTextForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := rapid.SampledFrom([]storage.URL{storage.Local("/"), {Scheme: "hdfs", Host: "[::1]:8020", Path: "/"}}).Draw(t, "root")
		u := root.Join(string(rapid.SliceOf(rapid.Byte()).Draw(t, "name")))
		var back storage.URL
		if err := back.UnmarshalText(must(u.MarshalText())); back != u || err != nil {
			t.Fatalf("%q came back as %q, %v", u, back, err)
		}
	})
}

func TestDotDotAfterALinkLeadsWhereTheKernelGoes(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := os.MkdirAll(root+"/real/sub/deep", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("real/sub", root+"/link"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ dir, text, want string }{
		{"", "link/../f", "/real/f"},
		{"", root + "/link/../f", "/real/f"},
		{"", "file://" + root + "/link/..", "/real"},
		{"", root + "/link/../../f", "/f"},
		{"/link", "../f", "/real/f"},
		{"/link", "..", "/real"},
		{"/link/deep", "../../../f", "/f"},
		{"/link/deep", "../f", "/link/f"},
	} {
		u, err := open(t, storage.Env{Dir: root + c.dir, Vars: isolated(t)}).Resolve(c.text)
		if err != nil || u.Path != root+c.want {
			t.Errorf("%s in %s is %s, %v; want %s", c.text, root+c.dir, u, err, root+c.want)
		}
	}
}
