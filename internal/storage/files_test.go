package storage_test

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
)

func randomText(size int) string {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{1}).Read(data))
	return string(data)
}

func TestFilesAreMadeMovedAndRemoved(t *testing.T) {
	eachBackend(t, func(s *site) {
		ctx, at := s.Context(), s.root.Join
		s.write("a/one", "1")
		s.write("a/deep/empty", "")
		s.write("ab", "2")
		s.ok(s.MkdirAll(ctx, at("x/y")))
		s.ok(s.MkdirAll(ctx, at("x/y")))
		if !must(s.Stat(ctx, at("x/y"))).IsDir || !must(s.Stat(ctx, at("a"))).IsDir || len(must(s.List(ctx, at("x/y")))) != 0 {
			s.Error("a directory is not seen as one")
		}
		_, err := s.Create(ctx, at("ab"))
		s.fails(err, fs.ErrExist)
		s.fails(s.MkdirAll(ctx, at("ab")), fs.ErrExist)
		s.fails(s.Rename(ctx, at("a/one"), at("ab")), fs.ErrExist)
		s.fails(s.Rename(ctx, at("a"), at("x/y")), fs.ErrExist)
		s.fails(s.Rename(ctx, at("none"), at("other")), fs.ErrNotExist)
		s.failsWith(s.Rename(ctx, at("a"), at("a/deep/a")), "inside")
		_, err = s.Stat(ctx, at("none"))
		s.fails(err, fs.ErrNotExist)
		_, err = s.List(ctx, at("none"))
		s.fails(err, fs.ErrNotExist)

		s.ok(s.Rename(ctx, at("a"), at("b")))
		s.holdsOnly(map[string]string{"b/one": "1", "b/deep/empty": "", "ab": "2"})
		s.ok(s.Remove(ctx, at("a")))
		s.ok(s.Remove(ctx, at("b")))
		s.ok(s.Remove(ctx, at("x")))
		s.holdsOnly(map[string]string{"ab": "2"})
		_, err = s.Stat(ctx, at("x"))
		s.fails(err, fs.ErrNotExist)
	})
}

func TestAnyRangeOfALargeFileReadsBack(t *testing.T) {
	content := randomText(17<<20 + 5) // three parts on S3, many blocks on the test's HDFS
	eachBackend(t, func(s *site) {
		file := s.write("large", content)
		if must(s.read(file)) != content {
			s.Fatal("the file reads back differently")
		}
		r := must(s.Open(s.Context(), file))
		defer r.Close()
		for _, offset := range []int{9 << 20, 0, 1<<20 - 1, 1<<20 + 5000, len(content) - 1, len(content)} {
			must(r.Seek(int64(offset), io.SeekStart))
			if got := must(io.ReadAll(io.LimitReader(r, 3000))); string(got) != content[offset:min(offset+3000, len(content))] {
				s.Errorf("wrong bytes at %d", offset)
			}
		}
	})
}

func TestAReplacedInputIsNotRead(t *testing.T) {
	eachBackend(t, func(s *site) {
		listed := s.write("in", "as listed")
		for _, content := range []string{"a longer content", "short"} {
			s.ok(s.Remove(s.Context(), listed.URL))
			s.write("in", content)
			_, err := s.read(listed)
			s.fails(err, storage.ErrChanged)
		}
		s.ok(s.Remove(s.Context(), listed.URL))
		_, err := s.read(listed)
		s.fails(err, fs.ErrNotExist)
	})
}

func TestOddNamesReachATask(t *testing.T) {
	eachBackend(t, func(s *site) {
		names := []string{"a b", "100%", "%20", "q?x=1&y", "#hash", "plus+", "[1]", "{a,b}", "a,b", "star*", "ünï", `<"'>`, "semi;colon"}
		if s.root.Scheme == storage.SchemeFile {
			names = append(names, "10:30", "line\nbreak", "\xff\xfe", `back\slash`)
		}
		for _, name := range names {
			s.write("odd/"+name, name)
		}
		secret := must(s.Export(s.Context(), s.root))
		task := newSite(s.T, s.root, storage.EnvAccess+"="+secret)
		for _, name := range names {
			var files []storage.File
			listed := must(s.Inputs(s.Context(), []string{s.root.Join("odd/" + name).String()}, storage.InputOptions{}))
			s.ok(json.Unmarshal(must(json.Marshal(listed)), &files))
			if len(files) != 1 || must(task.read(files[0])) != name {
				s.Errorf("%q was listed as %v", name, files)
			}
		}
		if got := s.tree("odd"); len(got) != len(names) {
			s.Errorf("the directory lists as %q", got)
		}
	})
}

func (s *site) inputs(opts storage.InputOptions, patterns ...string) (string, error) {
	for i := range patterns {
		patterns[i] = strings.ReplaceAll(patterns[i], "@", s.root.String())
	}
	files, err := s.Inputs(s.Context(), patterns, opts)
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimPrefix(file.URL.Path, s.root.Path+"/"))
	}
	return strings.Join(names, " "), err
}

func TestInputsFollowHadoopsRules(t *testing.T) {
	eachBackend(t, func(s *site) {
		for name := range strings.FieldsSeq("a/2 a/1 a/_SUCCESS a/.1.crc b/1 b/x.log b/sub/3 b/sub/_tmp/4 c _dir/1") {
			s.write(name, name)
		}
		s.ok(s.MkdirAll(s.Context(), s.root.Join("empty")))
		for pattern, want := range map[string]string{
			"@/a": "a/1 a/2", "@/a/": "a/1 a/2", "@/b/../c": "c", "@/empty": "", "@/c,@/a,@/c": "c a/1 a/2 c",
			"@/a/*": "a/1 a/2", "@/b/*": "b/1 b/sub/3 b/x.log", "@/?/1": "a/1 b/1", "@/*/1": "_dir/1 a/1 b/1",
			"@/[a-b]/[!2].log": "b/x.log", "@/a/[^1]": "a/2", "@/b/**.log": "b/x.log",
			"@/{c,b/{sub/3,1},none,c}": "b/1 b/sub/3 c", "@/{a,b}/1,@/c": "a/1 b/1 c", "@/_dir": "_dir/1", "@/a/_SUCCESS": "a/_SUCCESS",
		} {
			if got, err := s.inputs(storage.InputOptions{}, pattern); got != want || err != nil {
				s.Errorf("%s: got %q, %v; want %q", pattern, got, err, want)
			}
		}
		if got := must(s.inputs(storage.InputOptions{Recursive: true}, "@/b")); got != "b/1 b/sub/3 b/x.log" {
			s.Errorf("recursively: %s", got)
		}
		if got := must(s.inputs(storage.InputOptions{SkipDirs: true}, "@/b")); got != "b/1 b/x.log" {
			s.Errorf("skipping directories: %s", got)
		}
		_, err := s.inputs(storage.InputOptions{}, "@/b", "@/a", "@/none", "@/z*", "@/a/_*", "@/[x")
		s.fails(err, storage.ErrSubdirectory)
		s.fails(err, fs.ErrNotExist)
		for _, words := range []string{"b/sub is a directory", "none does not exist", "z* matches no file", "only hidden", "not a valid pattern"} {
			s.failsWith(err, words)
		}
	})
}

func TestLongListingsAreWhole(t *testing.T) {
	eachBackend(t, func(s *site) {
		var want []string
		for i := range 130 {
			want = append(want, fmt.Sprintf("many/%d", i))
			s.write(want[i], "")
		}
		slices.Sort(want)
		if got := must(s.inputs(storage.InputOptions{}, "@/many")); got != strings.Join(want, " ") {
			s.Errorf("got %s", got)
		}
	})
}
