// Package localize puts a container's files into its work directory, through a cache on the same disk.
//
// Files are hard links to the cache, so a program finds its siblings beside its
// real path. Archives are unpacked once, and reached by a symbolic link. Users
// share nothing, not even equal content.
package localize

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/nodemanager/internal/disks"
)

// BadLaunch marks a failure that is the launch's own, and would be the same on any node.
type BadLaunch struct{ error }

func (b BadLaunch) Unwrap() error { return b.error }

// Bad marks err as a BadLaunch.
func Bad(err error) error { return BadLaunch{err} }

// blame marks err as a BadLaunch, unless it is the machine's doing.
func blame(err error) error {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN:
		return err
	}
	return Bad(err)
}

// Request names a container's files, and whose they are.
type Request struct {
	Application string
	User        string
	Files       []*pb.LocalFile
	// These need be set only for Populate.
	Dir     string
	Account *container.Account
	Env     []string // for reading remote files
}

// Pins names the entries of the cache that the request uses.
func (r Request) Pins() (pins []string) {
	for _, file := range r.Files {
		if _, inline := file.GetSource().(*pb.LocalFile_Content); !inline {
			pins = append(pins, r.fileKey(file))
		}
		if file.GetArchive() != pb.ArchiveFormat_ARCHIVE_FORMAT_UNSPECIFIED {
			pins = append(pins, r.treeKey(file))
		}
	}
	return pins
}

func artifactKey(key blob.Key) string { return key.Owner + "/" + key.SHA256 }

func (r Request) fileKey(file *pb.LocalFile) string {
	remote := file.GetRemote()
	if remote == nil {
		return artifactKey(blob.Key{Owner: r.User, SHA256: file.GetArtifact()})
	}
	// Without a version, nothing says that the file is still the same for the next application.
	identity := fmt.Appendf(nil, "%q %d %q", remote.GetUrl(), remote.GetSize(), remote.GetVersion())
	if remote.GetVersion() == "" {
		identity = append(identity, r.Application...)
	}
	return fmt.Sprintf("%s/remote-%x", r.User, sha256.Sum256(identity))
}

func (r Request) treeKey(file *pb.LocalFile) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %d %s", r.fileKey(file), file.GetArchive(), file.GetContent())))
}

// check refuses names that leave the work directory or lie inside one another, since a name may become a link.
func (r Request) check() error {
	names := make(map[string]bool, len(r.Files))
	for _, file := range r.Files {
		name := filepath.Clean(file.GetName())
		switch {
		case !filepath.IsLocal(file.GetName()) || name == "." || strings.ContainsRune(name, 0):
			return fmt.Errorf("the file name %q is not a path inside the work directory", file.GetName())
		case names[name]:
			return fmt.Errorf("two files are named %q", name)
		case file.GetSource() == nil:
			return fmt.Errorf("the file %q has no source", name)
		case len(file.GetContent()) > api.MaxInlineFileBytes:
			return fmt.Errorf("the inline file %q is larger than %d bytes; upload it as an artifact", name, api.MaxInlineFileBytes)
		}
		names[name] = true
	}
	for name := range names {
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			if names[dir] {
				return fmt.Errorf("the file %q lies inside the file %q", name, dir)
			}
		}
	}
	return nil
}

// Populate fills r.Dir, which must be empty and the node's alone, and then hands it to the account.
// The caller keeps r.Pins pinned from before the call until the container has ended.
func (c *Cache) Populate(ctx context.Context, r Request) error {
	if err := r.check(); err != nil {
		return Bad(err)
	}
	for _, file := range r.Files {
		if err := c.place(ctx, r, file); errors.Is(err, syscall.ENAMETOOLONG) {
			return Bad(fmt.Errorf("the file name %.100q... is too long", file.GetName()))
		} else if err != nil {
			return fmt.Errorf("localize %s: %w", file.GetName(), err)
		}
	}
	return disks.HandOver(r.Dir, r.Account)
}

func (c *Cache) place(ctx context.Context, r Request, file *pb.LocalFile) error {
	path := filepath.Join(r.Dir, file.GetName())
	if err := r.makeParents(path); err != nil {
		return err
	}
	if file.GetArchive() != pb.ArchiveFormat_ARCHIVE_FORMAT_UNSPECIFIED {
		tree, err := c.tree(ctx, r, file)
		if err != nil {
			return err
		}
		return os.Symlink(tree, path)
	}
	if _, inline := file.GetSource().(*pb.LocalFile_Content); inline {
		mode := fs.FileMode(0o600)
		if file.GetExecutable() {
			mode = 0o700
		}
		if err := os.WriteFile(path, file.GetContent(), mode); err != nil {
			return err
		}
		return disks.HandOver(path, r.Account)
	}
	cached, err := c.file(ctx, r, file)
	if err != nil {
		return err
	}
	return os.Link(cached, path)
}

func (r Request) makeParents(path string) error {
	dir := filepath.Dir(path)
	if len(dir) <= len(r.Dir) {
		return nil
	}
	if err := r.makeParents(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disks.HandOver(dir, r.Account)
}
