// Package storage reads a job's input and commits its output, on a mounted file
// system, S3 or HDFS.
//
// A [Store] takes all its settings from an [Env], never from the process. The
// client exports what it found there as one secret, and masters and tasks open
// the same storage from that secret alone. [Output] describes the commit protocol.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// Errors that callers branch on, besides those of package fs.
var (
	// ErrChanged says that an input is no longer what was listed. A retry cannot help.
	ErrChanged = driver.ErrChanged
	// ErrNotShared says that this machine lacks a local path that the client saw.
	ErrNotShared = errors.New("it has been removed, or is not shared with this node")
	// ErrExists says that the output's path is taken, by anything but this job's own commit.
	ErrExists = driver.ErrExists
	// ErrFenced says that the caller works for a master that has been replaced.
	ErrFenced = driver.ErrFenced
	// ErrCommitted says that the task has committed with another attempt.
	ErrCommitted = driver.ErrCommitted
)

// File describes a file or a directory. Its JSON form holds all that
// [Store.Open] and the planning of splits need.
type File struct {
	URL       URL    `json:"url"`
	Size      int64  `json:"size"`
	Version   string `json:"version"`              // a modification time or an ETag
	BlockSize int64  `json:"block_size,omitempty"` // zero where files have no blocks
	IsDir     bool   `json:"is_dir,omitempty"`

	ModTime     time.Time   `json:"-"`
	Mode        fs.FileMode `json:"-"`
	Owner       string      `json:"-"` // a number, for a local file
	Group       string      `json:"-"`
	Replication int         `json:"-"`
}

// Block is a range of a file, and the machines that hold it.
type Block = driver.Block

// Writer is a file being written, without a buffer. Close makes it durable.
type Writer = driver.Writer

func fileAt(u URL, info driver.Info) File {
	return File{
		URL: u, Size: info.Size, Version: info.Version, BlockSize: info.BlockSize, IsDir: info.Mode.IsDir(),
		ModTime: info.ModTime, Mode: info.Mode, Owner: info.Owner, Group: info.Group, Replication: info.Replication,
	}
}

// failure names the operation and the URL in err, once.
func failure(op string, u URL, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := err.(*fs.PathError); ok && pathErr.Path == u.Path { //nolint:errorlint // only a bare one can go without losing words
		err = pathErr.Err
	}
	return &fs.PathError{Op: op, Path: u.String(), Err: err}
}

// on runs one operation on u's backend.
func (s *Store) on(ctx context.Context, op string, u URL, do func(driver.FS) error) error {
	fsys, err := s.backend(ctx, u)
	if err == nil {
		err = do(fsys)
	}
	return failure(op, u, err)
}

// Missing reports whether err says that a path leads nowhere.
func Missing(err error) bool { return driver.Missing(err) }

// Stat describes what is at u.
func (s *Store) Stat(ctx context.Context, u URL) (file File, err error) {
	err = s.on(ctx, "stat", u, func(fsys driver.FS) error {
		info, err := fsys.Stat(ctx, u.Path)
		file = fileAt(u, info)
		return err
	})
	return file, err
}

// List returns a directory's children by name, hidden ones too.
func (s *Store) List(ctx context.Context, dir URL) ([]File, error) { return s.list(ctx, dir, "") }

func (s *Store) list(ctx context.Context, dir URL, prefix string) (files []File, err error) {
	err = s.on(ctx, "list", dir, func(fsys driver.FS) error {
		children, err := fsys.List(ctx, dir.Path, prefix)
		slices.SortFunc(children, func(a, b driver.Info) int { return strings.Compare(a.Name, b.Name) })
		files = make([]File, len(children))
		for i, child := range children {
			files[i] = fileAt(dir.Join(child.Name), child)
		}
		return err
	})
	return files, err
}

// Reader reads one version of a file, without a buffer. It ends at the size
// that the file had when it was listed.
type Reader struct {
	*io.SectionReader
	io.Closer
}

type namedReader struct {
	driver.ReaderAt
	url URL
}

func (r namedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	switch {
	case n == len(p):
		return n, nil
	case errors.Is(err, io.EOF): // the section never asks for more than the file had
		err = ErrChanged
	}
	return n, failure("read", r.url, err)
}

// Open reads file as it was when it was listed, or fails with [ErrChanged].
// ctx governs the reads too.
func (s *Store) Open(ctx context.Context, file File) (reader *Reader, err error) {
	err = s.on(ctx, "open", file.URL, func(fsys driver.FS) error {
		r, err := fsys.Open(ctx, file.URL.Path, file.Size, file.Version)
		if Missing(err) && file.URL.Scheme == SchemeFile {
			return fmt.Errorf("%w: %w", fs.ErrNotExist, ErrNotShared)
		}
		reader = &Reader{io.NewSectionReader(namedReader{r, file.URL}, 0, file.Size), r}
		return err
	})
	if err != nil {
		return nil, err
	}
	return reader, nil
}

// Blocks says which machines hold file. It returns nothing for storage that is equally far from all.
func (s *Store) Blocks(ctx context.Context, file File) (blocks []Block, err error) {
	err = s.on(ctx, "locate", file.URL, func(fsys driver.FS) (err error) {
		if locator, ok := fsys.(driver.Locator); ok {
			blocks, err = locator.Blocks(ctx, file.URL.Path)
		}
		return err
	})
	return blocks, err
}

// Create makes a new file in an existing directory. ctx governs the writes too.
func (s *Store) Create(ctx context.Context, u URL) (w Writer, err error) {
	err = s.on(ctx, "create", u, func(fsys driver.FS) (err error) {
		w, err = fsys.Create(ctx, u.Path)
		return err
	})
	return w, err
}

// MkdirAll makes a directory and its parents, unless they exist.
func (s *Store) MkdirAll(ctx context.Context, u URL) error {
	return s.on(ctx, "mkdir", u, func(fsys driver.FS) error { return driver.MkdirBelow(ctx, fsys, "/", u.Path) })
}

// Rename moves a file or a directory to a free name in the same storage.
// On S3 it copies, and is not atomic.
func (s *Store) Rename(ctx context.Context, from, to URL) error {
	return s.on(ctx, "rename", from, func(fsys driver.FS) error {
		switch {
		case !from.SameStorage(to):
			return fmt.Errorf("%s is in other storage", to)
		case strings.HasPrefix(to.Path, strings.TrimSuffix(from.Path, "/")+"/"):
			return fmt.Errorf("%s is inside it", to)
		}
		return fsys.Rename(ctx, from.Path, to.Path)
	})
}

// Remove removes u and all that is below it. A missing path is no error.
func (s *Store) Remove(ctx context.Context, u URL) error {
	return s.on(ctx, "remove", u, func(fsys driver.FS) error {
		if u.Path == "/" {
			return errors.New("the root cannot be removed")
		}
		return fsys.RemoveAll(ctx, u.Path)
	})
}
