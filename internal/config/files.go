package config

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"github.com/bobbin/bobbin/internal/durable"
)

// Files is a set of files to write, by relative path.
type Files map[string]File

// File is one of them.
type File struct {
	content []byte
	mode    fs.FileMode
}

// Public is a file that anyone may read.
func Public(content []byte) File { return File{content, 0o644} }

// Secret is a file that only its owner may read.
func Secret(content []byte) File { return File{content, 0o600} }

// TOML is a public file that holds a configuration.
func TOML[T any](value T) File {
	content, err := toml.Marshal(value)
	if err != nil {
		panic(err) // The types are ours.
	}
	return Public(content)
}

// Add puts other's files under dir.
func (f Files) Add(dir string, other Files) {
	for name, file := range other {
		f[filepath.Join(dir, name)] = file
	}
}

// Write writes the files under dir, durably.
func (f Files) Write(dir string) error { return f.write(dir, durable.WriteFile) }

// WriteScratch is Write without the syncs, for a cluster that dies with its client.
func (f Files) WriteScratch(dir string) error { return f.write(dir, os.WriteFile) }

func (f Files) write(dir string, writeFile func(string, []byte, fs.FileMode) error) error {
	for name, file := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := writeFile(path, file.content, file.mode); err != nil {
			return err
		}
	}
	return nil
}
