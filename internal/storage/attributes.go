package storage

import (
	"context"
	"io/fs"
	"time"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// setAttribute does nothing where files have no attributes, like Hadoop.
func (s *Store) setAttribute(ctx context.Context, op string, u URL, set func(driver.Attributes) error) error {
	return s.on(ctx, op, u, func(fsys driver.FS) error {
		if attributes, ok := fsys.(driver.Attributes); ok {
			return set(attributes)
		}
		return nil
	})
}

// Chmod sets a file's mode, if it has one.
func (s *Store) Chmod(ctx context.Context, u URL, mode fs.FileMode) error {
	return s.setAttribute(ctx, "chmod", u, func(a driver.Attributes) error { return a.Chmod(ctx, u.Path, mode) })
}

// Chown sets a file's owner and group, if it has them. An empty one stays as it is.
func (s *Store) Chown(ctx context.Context, u URL, owner, group string) error {
	return s.setAttribute(ctx, "chown", u, func(a driver.Attributes) error { return a.Chown(ctx, u.Path, owner, group) })
}

// Chtime sets a file's modification time, if that can be done.
func (s *Store) Chtime(ctx context.Context, u URL, modified time.Time) error {
	return s.setAttribute(ctx, "chtime", u, func(a driver.Attributes) error { return a.Chtime(ctx, u.Path, modified) })
}

// KeepsTrash reports whether u's server expects users to move files to a trash directory, which it empties.
func (s *Store) KeepsTrash(ctx context.Context, u URL) (keeps bool, err error) {
	err = s.on(ctx, "open", u, func(fsys driver.FS) (err error) {
		if trash, ok := fsys.(driver.Trash); ok {
			keeps, err = trash.KeepsTrash(ctx)
		}
		return err
	})
	return keeps, err
}
