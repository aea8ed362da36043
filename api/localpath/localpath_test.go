package localpath

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAbsInADirectoryEnteredThroughALink(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := os.MkdirAll(root+"/real/sub", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("real/sub", root+"/link"); err != nil {
		t.Fatal(err)
	}
	t.Chdir(root + "/link")
	for path, want := range map[string]string{"": "/link", "a/../f": "/link/f", "../f": "/real/f", root + "/link/../..": ""} {
		if got, err := Abs(path); err != nil || got != root+want {
			t.Errorf("%q is %s, %v; want %s", path, got, err, root+want)
		}
	}
}
