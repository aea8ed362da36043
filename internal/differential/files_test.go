//go:build hadoop

package differential

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/compress"
)

// writeFiles makes a directory of the given names and contents.
func writeFiles(t *testing.T, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// newOutput returns a path that does not exist yet.
func newOutput(t *testing.T) string { return filepath.Join(t.TempDir(), "out") }

// readOutput returns a job's files by relative name, decompressed, and without
// Hadoop's hidden checksum files.
func readOutput(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, root := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, ".crc") {
			return err
		}
		codec, err := compress.ForPath(name)
		if err != nil {
			return err
		}
		f, err := root.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		content, err := io.ReadAll(codec.NewReader(f))
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// sameOutput requires two output directories to hold the same names and bytes.
func sameOutput(t *testing.T, bobbinDir, hadoopDir string) {
	t.Helper()
	sameFiles(t, readOutput(t, bobbinDir), readOutput(t, hadoopDir))
}

func sameFiles(t *testing.T, bobbin, hadoop map[string]string) {
	t.Helper()
	names := slices.Sorted(maps.Keys(hadoop))
	if got := slices.Sorted(maps.Keys(bobbin)); !slices.Equal(got, names) {
		t.Fatalf("Bobbin wrote %q, and Hadoop %q", got, names)
	}
	for _, name := range names {
		sameText(t, name, bobbin[name], hadoop[name])
	}
}

// sameText reports the first line that differs.
func sameText(t *testing.T, what, bobbin, hadoop string) {
	t.Helper()
	if bobbin == hadoop {
		return
	}
	got, want := strings.SplitAfter(bobbin, "\n"), strings.SplitAfter(hadoop, "\n")
	i := 0
	for got[i] == want[i] { // only a last element lacks its line end, so neither runs out
		i++
	}
	t.Errorf("%s, line %d:\nBobbin: %.200q\nHadoop: %.200q", what, i+1, got[i], want[i])
}
