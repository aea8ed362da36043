package file

import (
	"os"

	"golang.org/x/sys/unix"
)

func renameNoReplace(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

func startWriteback(*os.File, int64, int64) {}

func uncache(*os.File, int64) {}
