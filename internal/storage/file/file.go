// Package file is the storage backend for local and network mounts.
package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// FS is this machine's file system.
type FS struct{}

func describe(info fs.FileInfo) driver.Info {
	described := driver.Info{
		Name: info.Name(), ModTime: info.ModTime(), Version: version(info), Mode: info.Mode(), Replication: 1,
	}
	if !info.IsDir() {
		described.Size = info.Size()
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		described.Owner = strconv.FormatUint(uint64(stat.Uid), 10)
		described.Group = strconv.FormatUint(uint64(stat.Gid), 10)
	}
	return described
}

// version leaves out the inode number, which FUSE and SMB mounts make up on each machine.
func version(info fs.FileInfo) string { return strconv.FormatInt(info.ModTime().UnixNano(), 10) }

// Stat describes a symbolic link that leads nowhere as itself.
func (FS) Stat(_ context.Context, name string) (driver.Info, error) {
	info, err := os.Stat(name)
	if err != nil {
		link, linkErr := os.Lstat(name)
		if linkErr != nil || errors.Is(err, fs.ErrPermission) {
			return driver.Info{}, err
		}
		info = link
	}
	return describe(info), nil
}

func (f FS) List(ctx context.Context, dir, prefix string) ([]driver.Info, error) {
	d, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	names, err := d.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	var children []driver.Info
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		info, err := f.Stat(ctx, path.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since the directory was read
		}
		if err != nil {
			return nil, err
		}
		children = append(children, info)
	}
	return children, ctx.Err()
}

func (FS) Open(_ context.Context, name string, size int64, version string) (driver.ReaderAt, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	r := &reader{File: f, size: size, version: version}
	if err := r.check(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return r, nil
}

type reader struct {
	*os.File
	size    int64
	version string
}

func (r *reader) check() error {
	info, err := r.Stat()
	if err == nil && (info.Size() != r.size || version(info) != r.version) {
		return driver.ErrChanged
	}
	return err
}

// ReadAt checks the file after each read, so that no byte of a later version gets out.
func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.File.ReadAt(p, offset)
	if err == nil || errors.Is(err, io.EOF) {
		if err := r.check(); err != nil {
			return 0, err
		}
	}
	return n, err
}

func (FS) Create(_ context.Context, name string) (driver.Writer, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &writer{file: f}, nil
}

// flushEvery bounds a writer's dirty pages. They count against its container's
// memory, and a flood of them stalls every other sync on the disk, Raft's too.
const flushEvery = 8 << 20

// keepCached is how much of a file's end stays in the page cache. The pages before it are given back
// once they are on disk, so a large output reuses them, and does not push inputs and map outputs out.
const keepCached = 32 << 20

type writer struct {
	file             *os.File
	written, flushed int64
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	if w.written-w.flushed >= flushEvery {
		startWriteback(w.file, w.flushed, w.written-w.flushed)
		w.flushed = w.written
		if w.flushed > keepCached {
			uncache(w.file, w.flushed-keepCached)
		}
	}
	return n, err
}

func (w *writer) Close() error {
	var err error
	if w.written > 0 { // an empty file is durable with its directory
		err = w.file.Sync()
	}
	return errors.Join(err, w.file.Close())
}

func (w *writer) Discard() { _ = w.file.Close() }

func (FS) Mkdir(_ context.Context, name string) error { return os.Mkdir(name, 0o777) }

func (FS) Rename(_ context.Context, from, to string) error {
	err := renameNoReplace(from, to)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = renameChecked(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// renameChecked serves mounts, such as NFS, that cannot be told not to replace.
// rename(2) itself refuses to put a directory over a file or over a directory
// with anything in it, so a job's commit can lose no data to the gap after the check.
func renameChecked(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return syscall.EEXIST
	}
	return syscall.Rename(from, to)
}

func (FS) RemoveAll(_ context.Context, name string) error { return os.RemoveAll(name) }

func (FS) Sync(_ context.Context, name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil // SMB and some FUSE mounts cannot sync a directory
}

func (FS) Close() error { return nil }
