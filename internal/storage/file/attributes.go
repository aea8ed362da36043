package file

import (
	"context"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"time"
)

func (FS) Chtime(_ context.Context, name string, modified time.Time) error {
	return os.Chtimes(name, time.Time{}, modified)
}

func (FS) Chmod(_ context.Context, name string, mode fs.FileMode) error { return os.Chmod(name, mode) }

func (FS) Chown(_ context.Context, name, owner, group string) error {
	if found, err := user.Lookup(owner); err == nil {
		owner = found.Uid
	}
	if found, err := user.LookupGroup(group); err == nil {
		group = found.Gid
	}
	uid, ok := numericID(owner)
	if !ok {
		return user.UnknownUserError(owner)
	}
	gid, ok := numericID(group)
	if !ok {
		return user.UnknownGroupError(group)
	}
	return os.Chown(name, uid, gid)
}

func numericID(text string) (id int, ok bool) {
	if text == "" {
		return -1, true
	}
	id, err := strconv.Atoi(text)
	return id, err == nil
}
