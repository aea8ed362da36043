// Package ship turns the files that a user names into the files of a LaunchSpec.
package ship

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/storage"
)

const parallelUploads = 4

// Set is a checked list of files to put into containers' work directories.
type Set struct{ items []item }

type item struct {
	name    string
	file    storage.File
	archive pb.ArchiveFormat
}

// Resolve checks files and archives, each written PATH or PATH#NAME, where PATH may be a storage URL.
// A local directory travels as an archive. Reserved names are the caller's own. It uploads nothing.
func Resolve(ctx context.Context, store *storage.Store, files, archives []string, reserved ...string) (*Set, error) {
	set := new(Set)
	for i, text := range slices.Concat(files, archives) {
		next, err := resolve(ctx, store, text, i >= len(files))
		if err != nil {
			return nil, fmt.Errorf("ship %s: %w", text, err)
		}
		at := slices.IndexFunc(set.items, func(other item) bool { return other.name == next.name })
		switch {
		case slices.Contains(reserved, next.name):
			return nil, fmt.Errorf("ship %s: Bobbin uses the name %q itself; choose another with PATH#NAME", text, next.name)
		case at < 0:
			set.items = append(set.items, next)
		case set.items[at].file.URL != next.file.URL || set.items[at].archive != next.archive:
			return nil, fmt.Errorf("ship %s: %s has the name %q already; choose another with PATH#NAME", text, set.items[at].file.URL, next.name)
		}
	}
	return set, nil
}

func resolve(ctx context.Context, store *storage.Store, text string, unpack bool) (item, error) {
	path, name, _ := strings.CutLast(text, "#")
	url, err := store.Resolve(path)
	if err != nil {
		return item{}, err
	}
	found := item{name: filepath.Clean(cmp.Or(name, url.Base()))}
	if !filepath.IsLocal(found.name) || found.name == "." {
		return item{}, fmt.Errorf("the name %q is not inside the work directory", found.name)
	}
	if found.file, err = store.Stat(ctx, url); err != nil {
		return item{}, err
	}
	switch {
	case found.file.IsDir && url.Scheme != storage.SchemeFile:
		return item{}, errors.New("it is a directory; pack it into an archive")
	case found.file.IsDir:
		found.archive = pb.ArchiveFormat_ARCHIVE_FORMAT_TAR
	case unpack:
		found.archive, err = archiveFormat(url.Base())
	}
	return found, err
}

func archiveFormat(name string) (pb.ArchiveFormat, error) {
	name = strings.ToLower(name)
	switch ext := filepath.Ext(name); {
	case ext == ".zip" || ext == ".jar":
		return pb.ArchiveFormat_ARCHIVE_FORMAT_ZIP, nil
	case ext == ".tar":
		return pb.ArchiveFormat_ARCHIVE_FORMAT_TAR, nil
	case ext == ".tgz" || strings.HasSuffix(name, ".tar.gz"):
		return pb.ArchiveFormat_ARCHIVE_FORMAT_TAR_GZIP, nil
	}
	return 0, errors.New("an archive's name must end in .zip, .jar, .tar, .tar.gz or .tgz")
}

// RemoteURLs returns the files that nodes read from storage themselves, for Store.Export.
func (s *Set) RemoteURLs() []storage.URL {
	var urls []storage.URL
	for _, item := range s.items {
		if item.file.URL.Scheme != storage.SchemeFile {
			urls = append(urls, item.file.URL)
		}
	}
	return urls
}

// Upload sends the local files to the cluster, and returns all the files in order.
func (s *Set) Upload(ctx context.Context, c *client.Client) ([]*pb.LocalFile, error) {
	shipped := make([]*pb.LocalFile, len(s.items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelUploads)
	for i, item := range s.items {
		group.Go(func() (err error) {
			if shipped[i], err = item.upload(ctx, c); err == nil {
				// As in Hadoop, a shipped script runs whatever its mode was.
				shipped[i].Archive, shipped[i].Executable = item.archive, item.archive == 0
			}
			return err
		})
	}
	return shipped, group.Wait()
}

func (i item) upload(ctx context.Context, c *client.Client) (*pb.LocalFile, error) {
	switch {
	case i.file.URL.Scheme != storage.SchemeFile:
		remote := &pb.RemoteFile{Url: i.file.URL.String(), Size: i.file.Size, Version: i.file.Version}
		return &pb.LocalFile{Name: i.name, Source: &pb.LocalFile_Remote{Remote: remote}}, nil
	case i.file.IsDir:
		return uploadDir(ctx, c, i.name, i.file.URL.Path)
	}
	return c.ShipFile(ctx, i.name, i.file.URL.Path)
}

func uploadDir(ctx context.Context, c *client.Client, name, dir string) (*pb.LocalFile, error) {
	packed, err := os.CreateTemp("", "bobbin-ship-*.tar")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(packed.Name()) }() // It is scratch.
	archive := tar.NewWriter(packed)
	if err := errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), packed.Close()); err != nil {
		return nil, fmt.Errorf("pack %s: %w", dir, err)
	}
	return c.ShipFile(ctx, name, packed.Name())
}

// Artifacts lists the artifacts among files, for ApplicationSpec.artifacts.
func Artifacts(files []*pb.LocalFile) []string {
	var sums []string
	for _, file := range files {
		if sum := file.GetArtifact(); sum != "" {
			sums = append(sums, sum)
		}
	}
	return sums
}

// Each visits the files, directories and archives in order, and stops at the first error.
func (s *Set) Each(visit func(name string, file storage.File, archive pb.ArchiveFormat) error) error {
	for _, item := range s.items {
		if err := visit(item.name, item.file, item.archive); err != nil {
			return err
		}
	}
	return nil
}

// Paths returns the path or URL of each file and archive, by its name in the work directory.
func (s *Set) Paths() map[string]string {
	paths := map[string]string{}
	for _, item := range s.items {
		paths[item.name] = item.file.URL.String()
	}
	return paths
}
