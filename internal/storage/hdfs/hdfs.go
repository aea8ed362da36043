// Package hdfs is the storage backend for Hadoop's file system, with simple authentication.
package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// FS implements [driver.FS].
type FS struct {
	config       Config
	reached      atomic.Bool
	web          atomic.Int32 // the first of config.Web that has not failed
	webTransport http.Transport

	mu       sync.Mutex
	client   *hdfs.Client // nil until the first call
	defaults hdfs.ServerDefaults
}

// Open returns a file system without calling its servers.
func Open(cfg Config) *FS {
	f := &FS{config: cfg}
	f.reached.Store(cfg.Reached)
	return f
}

// Config returns what opens the file system elsewhere.
func (f *FS) Config() Config {
	cfg := f.config
	cfg.Reached = f.reached.Load()
	return cfg
}

func describe(info fs.FileInfo) driver.Info {
	status := info.Sys().(*hdfs.FileStatus)
	return driver.Info{
		Name: info.Name(), Size: info.Size(), ModTime: info.ModTime(), Mode: info.Mode(),
		Version: fmt.Sprintf("%d-%d", status.GetFileId(), status.GetModificationTime()),
		Owner:   status.GetOwner(), Group: status.GetGroup(),
		Replication: int(status.GetBlockReplication()), BlockSize: int64(status.GetBlocksize()),
	}
}

func (f *FS) Stat(ctx context.Context, name string) (described driver.Info, err error) {
	err = f.call(ctx, func(c *hdfs.Client, _ bool) error {
		info, err := c.Stat(name)
		if err == nil {
			described = describe(info)
		}
		return err
	})
	return described, err
}

func (f *FS) List(ctx context.Context, dir, prefix string) (children []driver.Info, err error) {
	var all []fs.FileInfo
	err = f.call(ctx, func(c *hdfs.Client, _ bool) error {
		d, err := c.Open(dir)
		if err != nil {
			return err
		}
		defer d.Close()
		if !d.Stat().IsDir() {
			return syscall.ENOTDIR
		}
		all, err = d.Readdir(0)
		return err
	})
	for _, info := range all {
		if strings.HasPrefix(info.Name(), prefix) {
			children = append(children, describe(info))
		}
	}
	return children, err
}

func (f *FS) Open(ctx context.Context, name string, size int64, version string) (driver.ReaderAt, error) {
	return driver.Resuming(ctx, func(offset int64) (io.ReadCloser, error) {
		var r *hdfs.FileReader
		err := f.call(ctx, func(c *hdfs.Client, _ bool) (err error) {
			r, err = c.Open(name)
			return err
		})
		if err != nil {
			return nil, err
		}
		if info := describe(r.Stat()); info.Size != size || info.Version != version {
			return nil, driver.ErrChanged
		}
		if err := checkReplicated(r.Stat()); err != nil {
			return nil, err
		}
		_, err = r.Seek(offset, io.SeekStart)
		return reader{r}, err
	}), nil
}

// checkReplicated refuses a striped file, whose blocks the library would take for whole ones.
func checkReplicated(info fs.FileInfo) error {
	if info.Sys().(*hdfs.FileStatus).GetEcPolicy() != nil {
		return errors.New("it is erasure-coded, and Bobbin reads and writes only replicated files")
	}
	return nil
}

type reader struct{ *hdfs.FileReader }

func (r reader) Read(p []byte) (int, error) {
	n, err := r.FileReader.Read(p)
	return n, translate(err)
}

func (f *FS) Create(ctx context.Context, name string) (driver.Writer, error) {
	w := &writer{ctx: ctx, fs: f}
	err := f.call(ctx, func(c *hdfs.Client, _ bool) (err error) {
		// A new file takes its directory's policy.
		if dir, err := c.Stat(path.Dir(name)); err != nil {
			return err
		} else if err := checkReplicated(dir); err != nil {
			return err
		}
		w.blockSize = cmp.Or(f.config.BlockSize, f.defaults.BlockSize)
		w.file, err = c.CreateFile(name, cmp.Or(f.config.Replication, f.defaults.Replication), w.blockSize, 0o666&^f.config.Umask)
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (f *FS) Mkdir(ctx context.Context, name string) error {
	return f.call(ctx, func(c *hdfs.Client, repeated bool) error {
		err := c.Mkdir(name, 0o777&^f.config.Umask)
		if repeated && errors.Is(err, fs.ErrExist) {
			return c.MkdirAll(name, 0) // the lost call made it, unless a file is there
		}
		return err
	})
}

// Rename checks the target first, as the library always asks to replace it. HDFS
// still refuses to put a directory over a file or over a directory with anything
// in it, so a job's commit can lose no data to the gap after the check.
func (f *FS) Rename(ctx context.Context, from, to string) error {
	asked := false
	return f.call(ctx, func(c *hdfs.Client, _ bool) error {
		if _, err := c.Stat(to); errors.Is(err, fs.ErrNotExist) {
			asked = true
			return c.Rename(from, to)
		} else if err != nil {
			return err
		}
		_, err := c.Stat(from)
		switch {
		case err == nil:
			return fs.ErrExist
		case asked && errors.Is(err, fs.ErrNotExist): // only the answer was lost
			return nil
		}
		return err
	})
}

func (f *FS) RemoveAll(ctx context.Context, name string) error {
	return f.call(ctx, func(c *hdfs.Client, _ bool) error { return c.RemoveAll(name) })
}

func (f *FS) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	bits := mode.Perm()
	if mode&fs.ModeSticky != 0 {
		bits |= 0o1000
	}
	return f.call(ctx, func(c *hdfs.Client, _ bool) error { return c.Chmod(name, bits) })
}

func (f *FS) Chown(ctx context.Context, name, owner, group string) error {
	return f.call(ctx, func(c *hdfs.Client, _ bool) error { return c.Chown(name, owner, group) })
}

func (f *FS) Chtime(ctx context.Context, name string, modified time.Time) error {
	return f.call(ctx, func(c *hdfs.Client, _ bool) error { return c.Chtimes(name, modified, modified) })
}

func (f *FS) KeepsTrash(ctx context.Context) (keeps bool, err error) {
	err = f.call(ctx, func(*hdfs.Client, bool) error {
		keeps = f.defaults.TrashInterval > 0
		return nil
	})
	return keeps, err
}

func (f *FS) Close() error {
	f.webTransport.CloseIdleConnections()
	f.mu.Lock()
	defer f.mu.Unlock()
	client := f.client
	if f.client = nil; client == nil {
		return nil
	}
	return client.Close()
}
