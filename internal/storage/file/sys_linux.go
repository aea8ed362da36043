package file

import (
	"os"

	"golang.org/x/sys/unix"
)

func renameNoReplace(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}

// startWriteback is advice. It never waits: waiting would consume an error that the final sync must report.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// uncache is advice too. It drops the file's first length bytes from the page cache, but for those that are not yet on disk.
func uncache(f *os.File, length int64) {
	_ = unix.Fadvise(int(f.Fd()), 0, length, unix.FADV_DONTNEED)
}
