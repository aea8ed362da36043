// Package unpack extracts the archives that users ship, and trusts nothing in them.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// blockBytes is the least that a file or a directory is taken to occupy.
const blockBytes = 4096

// member is one entry of an archive of any format.
type member struct {
	name     string
	mode     fs.FileMode
	modified time.Time
	target   string // of a link
	hardLink bool
	content  io.Reader
}

type unpacker struct {
	ctx            context.Context
	root           *os.Root
	size, maxBytes int64
	symlinks       []member
}

// Into fills dir, and returns about how much of the disk that takes. Nothing in dir leads out of it.
// Files become readable by all and writable by none, and lose any set-user-id bit.
func Into(ctx context.Context, dir string, archive *io.SectionReader, format pb.ArchiveFormat, maxBytes int64) (int64, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	u := &unpacker{ctx: ctx, root: root, maxBytes: maxBytes}
	switch format {
	case pb.ArchiveFormat_ARCHIVE_FORMAT_TAR:
		err = u.addTar(bufio.NewReaderSize(archive, 64<<10))
	case pb.ArchiveFormat_ARCHIVE_FORMAT_TAR_GZIP:
		err = u.addTarGzip(archive)
	case pb.ArchiveFormat_ARCHIVE_FORMAT_ZIP:
		err = u.addZip(archive)
	default:
		err = fmt.Errorf("this node does not know archive format %d", format)
	}
	if err != nil {
		return 0, err
	}
	return u.size, u.addSymlinks()
}

func (u *unpacker) addTarGzip(archive io.Reader) error {
	plain, err := gzip.NewReader(bufio.NewReaderSize(archive, 64<<10))
	if err != nil {
		return err
	}
	if err := u.addTar(plain); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, io.LimitReader(plain, 1<<20)) // The checksum follows tar's padding.
	return err
}

func (u *unpacker) addTar(archive io.Reader) error {
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case header.Typeflag == tar.TypeXGlobalHeader: // git archive writes one.
			continue
		}
		if err := u.add(member{
			name: header.Name, mode: header.FileInfo().Mode(), modified: header.ModTime,
			target: header.Linkname, hardLink: header.Typeflag == tar.TypeLink, content: reader,
		}); err != nil {
			return err
		}
	}
}

func (u *unpacker) addZip(archive *io.SectionReader) error {
	reader, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return err
	}
	for _, file := range reader.File {
		if err := u.addZipped(file); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) addZipped(file *zip.File) error {
	file.Name = strings.ReplaceAll(file.Name, `\`, "/") // As Windows PowerShell writes paths.
	content, err := file.Open()
	if err != nil {
		return fmt.Errorf("%q: %w", file.Name, err)
	}
	defer content.Close()
	// Most zip writers record no modes, and Hadoop makes all that it unpacks executable.
	m := member{name: file.Name, mode: file.Mode() | 0o111, modified: file.Modified, content: content}
	if m.mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		if m.target = string(target); err != nil {
			return fmt.Errorf("%q: %w", file.Name, err)
		}
	}
	return u.add(m)
}

func (u *unpacker) add(m member) error {
	if err := u.ctx.Err(); err != nil {
		return err
	}
	name := m.name
	if m.name = filepath.Clean(name); !filepath.IsLocal(m.name) {
		return fmt.Errorf("%q would lie outside the archive's directory", name)
	}
	u.size += blockBytes
	err := u.makeDirs(filepath.Dir(m.name))
	switch {
	case err != nil:
	case m.mode.IsDir():
		err = u.makeDirs(m.name)
	case m.mode&fs.ModeSymlink != 0:
		u.symlinks = append(u.symlinks, m)
	case m.hardLink:
		if filepath.Clean(m.target) != m.name {
			_ = u.root.Remove(m.name) // The last of a name wins, as with tar.
			err = u.root.Link(m.target, m.name)
		}
	case m.mode.IsRegular():
		err = u.addFile(m)
	default:
		err = errors.New("it is a device, a socket or a FIFO")
	}
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	if u.size > u.maxBytes {
		return fmt.Errorf("it holds more than the node's limit of %s", api.FormatMiB(u.maxBytes>>20))
	}
	return nil
}

func (u *unpacker) makeDirs(name string) error {
	if _, err := u.root.Lstat(name); err == nil {
		return nil
	}
	if err := u.makeDirs(filepath.Dir(name)); err != nil {
		return err
	}
	u.size += blockBytes
	if err := u.root.Mkdir(name, 0o755); err != nil {
		return err
	}
	return u.root.Chmod(name, 0o755)
}

func (u *unpacker) addFile(m member) error {
	_ = u.root.Remove(m.name) // The last of a name wins, as with tar.
	file, err := u.root.OpenFile(m.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o444)
	if m.mode&0o111 != 0 {
		mode = 0o555
	}
	n, err := io.Copy(file, io.LimitReader(m.content, u.maxBytes-u.size+1))
	u.size += n
	// Python trusts a shipped .pyc only if its source has kept its time.
	return errors.Join(err, file.Chmod(mode), file.Close(), u.root.Chtimes(m.name, m.modified, m.modified))
}

// addSymlinks runs last, so that nothing is written through a link, and checks them
// only when all are made, because one link can change where another leads.
func (u *unpacker) addSymlinks() error {
	outside := func(m member) error {
		return fmt.Errorf("the link %q to %q does not stay inside the archive's directory; pack the file itself (tar --dereference)", m.name, m.target)
	}
	for _, m := range u.symlinks {
		if filepath.IsAbs(m.target) || !filepath.IsLocal(filepath.Join(filepath.Dir(m.name), m.target)) {
			return outside(m)
		}
		if err := u.root.Symlink(m.target, m.name); err != nil {
			return err
		}
	}
	for _, m := range u.symlinks {
		if _, err := u.root.Stat(m.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return outside(m)
		}
	}
	return nil
}
