package driver

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// Missing reports whether err says that a path leads nowhere.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Exists reports whether there is a file or a directory at name.
func Exists(ctx context.Context, fsys FS, name string) (bool, error) {
	_, err := fsys.Stat(ctx, name)
	if Missing(err) {
		return false, nil
	}
	return err == nil, err
}

// MkdirBelow makes dir and its parents up to, but never including, root.
func MkdirBelow(ctx context.Context, fsys FS, root, dir string) error {
	if dir == root {
		return nil
	}
	err := fsys.Mkdir(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) && path.Dir(dir) != root {
		if err = MkdirBelow(ctx, fsys, root, path.Dir(dir)); err == nil {
			err = fsys.Mkdir(ctx, dir)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		info, statErr := fsys.Stat(ctx, dir)
		if statErr != nil || info.Mode.IsDir() {
			return statErr
		}
	}
	return err
}

// ReadFile returns the content of a small file that info describes.
func ReadFile(ctx context.Context, fsys FS, name string, info Info) ([]byte, error) {
	r, err := fsys.Open(ctx, name, info.Size, info.Version)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, info.Size)
	_, err = io.ReadFull(io.NewSectionReader(r, 0, info.Size), data)
	return data, err
}

// WriteFile makes a new file with this content.
func WriteFile(ctx context.Context, fsys FS, name string, data []byte) error {
	w, err := fsys.Create(ctx, name)
	if err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		w.Discard()
		return err
	}
	return w.Close()
}

// Walk calls visit for all that is below dir, with its path relative to dir, parents first.
func Walk(ctx context.Context, fsys FS, dir string, visit func(name string, info Info) error) error {
	children, err := fsys.List(ctx, dir, "")
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := visit(child.Name, child); err != nil {
			return err
		}
		if !child.Mode.IsDir() {
			continue
		}
		below := func(name string, info Info) error { return visit(child.Name+"/"+name, info) }
		if err := Walk(ctx, fsys, path.Join(dir, child.Name), below); err != nil {
			return err
		}
	}
	return nil
}

// parallelCalls hides a remote store's latency without flooding it.
const parallelCalls = 16

// Each calls do for every item, several at a time, and returns the first error.
func Each[T any](ctx context.Context, items []T, do func(ctx context.Context, i int, item T) error) error {
	if len(items) == 1 {
		return do(ctx, 0, items[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i, item)
		})
	}
	return group.Wait()
}
