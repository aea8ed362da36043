package localize

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/internal/unpack"
	"github.com/bobbin/bobbin/nodemanager/internal/disks"
)

// Options configure a Cache.
type Options struct {
	Dir      string
	MaxBytes int64 // of what is not pinned
	// Download calls save with an artifact's content, again if a transfer breaks.
	Download func(ctx context.Context, key blob.Key, save func(io.Reader) error) error
	// Pinned returns the pins of the containers that use this cache.
	Pinned func() map[string]bool
	// Looked counts a use of the cache.
	Looked func(hit bool)
}

// Cache holds files and unpacked archives. It is safe for concurrent use.
//
//	DIR/files/         a blob store, closed to users
//	DIR/trees/KEY/     an archive, open to its user alone
//	DIR/scratch/       trees being unpacked or removed
type Cache struct {
	options Options

	mu      sync.Mutex
	store   *blob.Store // nil until the first use, since the disk may be broken at the start
	entries map[string]*entry
}

type entry struct {
	turn chan struct{} // held while the entry is checked or filled
	used time.Time     // guarded, like size, by Cache.mu
	size int64

	path     string // empty until it is filled
	key      blob.Key
	verified time.Time // the file's modification time when its content was last known to be right
}

// New returns the cache in options.Dir. It touches nothing yet.
func New(options Options) *Cache { return &Cache{options: options, entries: map[string]*entry{}} }

func (c *Cache) treePath(key string) string { return filepath.Join(c.options.Dir, "trees", key) }

func (c *Cache) scratchDir() string { return filepath.Join(c.options.Dir, "scratch") }

func (c *Cache) makeDirs() error {
	return errors.Join(disks.MakePassable(c.options.Dir), disks.MakePassable(c.treePath("")), os.MkdirAll(c.scratchDir(), 0o700))
}

// load adopts what an earlier run left. Nothing was synced, so files are verified
// at their first use, and trees kept only for containers that still run.
func (c *Cache) load() error {
	if c.store != nil {
		return nil
	}
	if err := errors.Join(container.RemoveAll(c.scratchDir()), c.makeDirs()); err != nil {
		return err
	}
	store, err := blob.Open(filepath.Join(c.options.Dir, "files"), blob.Options{Mode: 0o555, MaxBytes: c.maxEntryBytes()})
	if err != nil {
		return err
	}
	files, err := store.List()
	if err != nil {
		return err
	}
	trees, err := os.ReadDir(c.treePath(""))
	if err != nil {
		return err
	}
	for _, file := range files {
		e := c.entry(artifactKey(file.Key), file.Modified)
		e.key, e.size = file.Key, file.Size
		e.path, _ = store.Path(file.Key)
	}
	pinned := c.options.Pinned()
	for _, tree := range trees {
		e := c.entry(tree.Name(), time.Time{})
		if e.path = c.treePath(tree.Name()); pinned[tree.Name()] {
			e.size = disks.TreeBytes(e.path)
		} else {
			c.evict(tree.Name())
		}
	}
	c.store = store
	return nil
}

func (c *Cache) maxEntryBytes() int64 { return max(c.options.MaxBytes, api.MaxArtifactBytes) }

func (c *Cache) entry(key string, used time.Time) *entry {
	e := c.entries[key]
	if e == nil {
		e = &entry{turn: make(chan struct{}, 1)}
		c.entries[key] = e
	}
	e.used = used
	return e
}

// use returns the path of a pinned entry, which it fills unless it is intact. Containers that need the same one take turns.
func (c *Cache) use(ctx context.Context, key string, intact func(*entry) bool, fill func(*entry) (int64, error)) (string, error) {
	c.mu.Lock()
	err := c.load()
	e := c.entry(key, time.Now())
	c.mu.Unlock()
	if err != nil {
		return "", err
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	hit := e.path != "" && intact(e)
	if c.options.Looked(hit); hit {
		return e.path, nil
	}
	if err := c.makeDirs(); err != nil {
		return "", err
	}
	size, err := fill(e)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	e.size = size
	c.mu.Unlock()
	return e.path, nil
}

func (c *Cache) file(ctx context.Context, r Request, file *pb.LocalFile) (string, error) {
	// A container that runs under the node's own account can write through its link.
	intact := func(e *entry) bool {
		info, err := os.Stat(e.path)
		if err != nil || info.Mode() != 0o555 || !info.ModTime().Equal(e.verified) && c.store.Verify(e.key) != nil {
			return false
		}
		e.verified = info.ModTime()
		return true
	}
	return c.use(ctx, r.fileKey(file), intact, func(e *entry) (int64, error) {
		info, err := c.fetch(ctx, r, file)
		if err == nil {
			info, err = c.store.Stat(info.Key)
		}
		if err != nil {
			return 0, err
		}
		e.key, e.verified = info.Key, info.Modified
		e.path, err = c.store.Path(info.Key)
		return info.Size, err
	})
}

func (c *Cache) fetch(ctx context.Context, r Request, file *pb.LocalFile) (info blob.Info, err error) {
	if remote := file.GetRemote(); remote != nil {
		err = readRemote(ctx, r, remote, func(content io.Reader) (err error) {
			info, err = c.store.Add(r.User, content)
			return err
		})
		if errors.Is(err, blob.ErrTooLarge) {
			err = Bad(err)
		}
		return info, err
	}
	key := blob.Key{Owner: r.User, SHA256: file.GetArtifact()}
	if err := key.Check(); err != nil {
		return info, Bad(err)
	}
	err = c.options.Download(ctx, key, func(content io.Reader) (err error) {
		info, err = c.store.Put(key, content)
		return err
	})
	return info, err
}

func (c *Cache) tree(ctx context.Context, r Request, file *pb.LocalFile) (string, error) {
	key := r.treeKey(file)
	intact := func(e *entry) bool {
		_, err := os.Lstat(e.path)
		return err == nil
	}
	return c.use(ctx, key, intact, func(e *entry) (int64, error) {
		archive := io.NewSectionReader(bytes.NewReader(file.GetContent()), 0, int64(len(file.GetContent())))
		if _, inline := file.GetSource().(*pb.LocalFile_Content); !inline {
			path, err := c.file(ctx, r, file)
			if err != nil {
				return 0, err
			}
			cached, err := os.Open(path)
			if err != nil {
				return 0, err
			}
			defer cached.Close()
			size, err := cached.Seek(0, io.SeekEnd)
			if err != nil {
				return 0, err
			}
			archive = io.NewSectionReader(cached, 0, size)
		}
		e.path = c.treePath(key)
		return c.unpackTo(ctx, e.path, archive, file.GetArchive(), r.Account)
	})
}

// unpackTo works where no user can reach, and gives the account only the top directory, which closes the tree to all others.
func (c *Cache) unpackTo(ctx context.Context, path string, archive *io.SectionReader, format pb.ArchiveFormat, account *container.Account) (int64, error) {
	scratch, err := os.MkdirTemp(c.scratchDir(), "unpack-")
	if err != nil {
		return 0, err
	}
	size, err := unpack.Into(ctx, scratch, archive, format, c.maxEntryBytes())
	if err != nil {
		err = blame(fmt.Errorf("unpack the %s archive: %w", strings.ReplaceAll(api.Word(format), "_", "+"), err))
	} else if err = disks.HandOver(scratch, account); err == nil {
		err = os.Rename(scratch, path)
	}
	if err != nil {
		return 0, errors.Join(err, container.RemoveAll(scratch))
	}
	return size, nil
}

// Bytes returns the cache's size.
func (c *Cache) Bytes() (total int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		total += e.size
	}
	return total
}

const (
	maxEntries    = 10_000 // bounds the memory that tiny files take
	evictedPrefix = "evicted-"
)

// Trim evicts what was used longest ago, until the cache is within its size or all that is left is pinned.
// When the disk is full it evicts all that it can.
func (c *Cache) Trim(diskFull bool) error {
	excess := c.Bytes() - c.options.MaxBytes
	c.mu.Lock()
	err := c.load()
	if err == nil && (diskFull || excess > 0 || len(c.entries) > maxEntries) {
		pinned := c.options.Pinned()
		for _, key := range slices.SortedFunc(maps.Keys(c.entries), func(a, b string) int { return c.entries[a].used.Compare(c.entries[b].used) }) {
			if !pinned[key] && (diskFull || excess > 0 || len(c.entries) > maxEntries) {
				excess -= c.entries[key].size
				c.evict(key)
			}
		}
	}
	c.mu.Unlock()
	scratch, _ := os.ReadDir(c.scratchDir()) // The next fill makes it again.
	for _, left := range scratch {
		if strings.HasPrefix(left.Name(), evictedPrefix) {
			err = errors.Join(err, container.RemoveAll(filepath.Join(c.scratchDir(), left.Name())))
		}
	}
	return err
}

// evict only moves an entry aside, because launches wait for the lock.
func (c *Cache) evict(key string) {
	e := c.entries[key]
	select {
	case e.turn <- struct{}{}:
	default:
		return // A launch that has been stopped is still filling it.
	}
	if e.path != "" {
		_ = os.Rename(e.path, filepath.Join(c.scratchDir(), evictedPrefix+rand.Text())) // It may be gone already.
	}
	e.path = ""
	<-e.turn
	delete(c.entries, key)
}
