package container

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll removes a tree that a container could write, read-only directories included. It follows no link.
func RemoveAll(path string) error {
	err := os.RemoveAll(path)
	// Modes never stop root, which must not chmod through paths that another user can change.
	if !errors.Is(err, fs.ErrPermission) || os.Geteuid() == 0 {
		return err
	}
	// What the walk cannot mend, the second removal reports.
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
