// Package localpath makes paths absolute without changing which file they name.
//
// The kernel takes ".." after a symbolic link to the parent of the link's target, while
// filepath.Abs drops both elements. That matters whenever a shell has entered its working
// directory through a link. Other links stay in the path, since they may be what machines share.
package localpath

import (
	"os"
	"path/filepath"
	"strings"
)

// Abs is filepath.Abs, but for ".." after a link.
func Abs(path string) (string, error) {
	dir := "/"
	if !filepath.IsAbs(path) {
		var err error
		if dir, err = os.Getwd(); err != nil {
			return "", err
		}
	}
	base, rest := Anchor(dir, path)
	return filepath.Join(base, rest), nil
}

// Anchor returns a directory and a path that are safe to join, and name what path does in the
// absolute directory dir. The path returned is a tail of the one given, so it may be a pattern.
func Anchor(dir, path string) (base, rest string) {
	base, rest = dir, path
	elements := strings.Split(path, "/")
	for i, element := range elements {
		if element == ".." {
			if target, ok := linkTarget(dir); ok {
				dir = target
				base, rest = filepath.Dir(target), strings.Join(elements[i+1:], "/")
			}
		}
		dir = filepath.Join(dir, element)
	}
	return base, rest
}

func linkTarget(path string) (target string, ok bool) {
	if _, err := os.Readlink(path); err != nil {
		return "", false
	}
	target, err := filepath.EvalSymlinks(path)
	return target, err == nil
}
