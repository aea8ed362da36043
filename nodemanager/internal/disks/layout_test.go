package disks

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestNextContainerFindsNothingOfTheLast(t *testing.T) {
	outside := t.TempDir()
	kept := filepath.Join(outside, "kept")
	must := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(t, errors.Join(os.WriteFile(kept, nil, 0o600), os.Chmod(outside, 0o700)))
	for name, leave := range map[string]func(dir string) error{
		"files": func(dir string) error {
			return errors.Join(os.MkdirAll(filepath.Join(dir, "a", "b"), 0o700), os.Symlink(outside, filepath.Join(dir, ".link")))
		},
		"another mode":        func(dir string) error { return os.Chmod(dir, 0o777) },
		"a link in its place": func(dir string) error { return errors.Join(os.Remove(dir), os.Symlink(outside, dir)) },
	} {
		t.Run(name, func(t *testing.T) {
			d := &Disk{Dir: t.TempDir()}
			first, second := "app-1-1.1.1", "app-1-1.1.2"
			must(t, d.MakeWorkDir("app-1-1", first, nil))
			must(t, leave(d.WorkDir(first)))
			must(t, RemoveWorkDir(d.WorkDir(first)))
			if _, err := os.Lstat(d.WorkDir(first)); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the first work directory is still there: %v", err)
			}
			must(t, d.MakeWorkDir("app-1-1", second, nil))
			info, err := os.Lstat(d.WorkDir(second))
			must(t, err)
			if entries, err := os.ReadDir(d.WorkDir(second)); err != nil || len(entries) > 0 || info.Mode() != fs.ModeDir|0o700 {
				t.Errorf("the second has mode %v and holds %v (%v)", info.Mode(), entries, err)
			}
			_, err = os.Stat(kept)
			must(t, err)
		})
	}
}
