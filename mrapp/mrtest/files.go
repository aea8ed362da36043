package mrtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/unpack"
	"github.com/bobbin/bobbin/mrapp/internal/submit"
)

// localize puts a run's shipped files into dir, as a node would.
func localize(ctx context.Context, run *submit.Run, dir string) error {
	for name, content := range run.Made {
		if err := place(filepath.Join(dir, name), bytes.NewReader(content)); err != nil {
			return err
		}
	}
	return run.Shipped.Each(func(name string, file storage.File, archive pb.ArchiveFormat) error {
		path := filepath.Join(dir, name)
		if file.IsDir {
			return os.CopyFS(path, os.DirFS(file.URL.Path))
		}
		content, err := run.Store.Open(ctx, file)
		if err != nil {
			return err
		}
		defer content.Close()
		if archive == pb.ArchiveFormat_ARCHIVE_FORMAT_UNSPECIFIED {
			return place(path, content)
		}
		if err = os.MkdirAll(path, 0o700); err == nil {
			_, err = unpack.Into(ctx, path, content.SectionReader, archive, api.MaxArtifactBytes)
		}
		if err != nil {
			return fmt.Errorf("unpack %s: %w", file.URL, err)
		}
		return nil
	})
}

func place(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A child that another test forks while the file is open would make it "busy" for exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
