// Package driver is the contract between package storage and its backends.
//
// A path here is clean, absolute and separated by slashes. It is literal: no
// character in it is an escape or a pattern. Failures wrap [fs.ErrNotExist],
// [fs.ErrExist] and [fs.ErrPermission] where those apply.
package driver

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// Errors that callers branch on.
var (
	ErrChanged   = errors.New("the file has changed since the job listed it")
	ErrExists    = errors.New("the output already exists")
	ErrFenced    = errors.New("a later master has taken over the output")
	ErrNoStaging = errors.New("the job's staging area is missing")
	ErrCommitted = errors.New("another attempt of the task has committed")
)

// Info describes a file or a directory.
type Info struct {
	Name    string // the last element of its path
	Size    int64
	ModTime time.Time
	// Version changes whenever the content does.
	Version     string
	Mode        fs.FileMode
	Owner       string
	Group       string
	Replication int
	BlockSize   int64 // zero where files have no blocks
}

// ReaderAt is an open file. It is fastest when read from front to back.
type ReaderAt interface {
	io.ReaderAt
	io.Closer
}

// Writer is a file being written.
type Writer interface {
	// Close makes what was written durable.
	io.WriteCloser
	// Discard stops the writing. It may leave a partial file, and does nothing after Close.
	Discard()
}

// FS is one file system or bucket. It is safe for concurrent use.
type FS interface {
	// Stat follows symbolic links.
	Stat(ctx context.Context, path string) (Info, error)
	// List returns the children of dir whose names start with prefix, in any order.
	List(ctx context.Context, dir, prefix string) ([]Info, error)
	// Open reads the file as it was when it had this size and version, or fails with ErrChanged.
	Open(ctx context.Context, path string, size int64, version string) (ReaderAt, error)
	// Create makes a new file in an existing directory.
	Create(ctx context.Context, path string) (Writer, error)
	// Mkdir makes a new directory in an existing one.
	Mkdir(ctx context.Context, path string) error
	// Rename moves a file or a directory to a name that is free.
	Rename(ctx context.Context, from, to string) error
	// RemoveAll removes path and what is below it. A missing path is no error.
	RemoveAll(ctx context.Context, path string) error
	io.Closer
}

// Syncer is an FS on which changes to a directory are not durable by themselves.
type Syncer interface {
	// Sync makes a file's content, or a directory's entries, durable.
	Sync(ctx context.Context, path string) error
}

// Trash is an FS whose server may keep removed files for a while.
type Trash interface {
	KeepsTrash(ctx context.Context) (bool, error)
}

// Attributes is an FS whose files have modes, owners and times that can be set.
type Attributes interface {
	Chtime(ctx context.Context, path string, modified time.Time) error
	Chmod(ctx context.Context, path string, mode fs.FileMode) error
	// Chown leaves an empty owner or group as it is.
	Chown(ctx context.Context, path, owner, group string) error
}

// Block is a range of a file, and the machines that hold it.
type Block struct {
	Offset, Length int64
	Hosts          []string
}

// Locator is an FS that knows where its data lies.
type Locator interface {
	Blocks(ctx context.Context, path string) ([]Block, error)
}
