package fsshell

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
)

// eachTarget runs do on paths that need not exist.
func (sh *shell) eachTarget(operands []string, do func(item) error) {
	for _, operand := range operands {
		it, err := sh.target(sh.store, operand)
		if err == nil {
			err = do(it)
		}
		sh.report(err)
	}
}

func (sh *shell) mkdir(operands []string) {
	sh.eachTarget(operands, func(it item) error {
		switch {
		case it.exists && !it.IsDir:
			return about(it.shown, errNotDir)
		case it.exists && !sh.options["p"]:
			return about(it.shown, errExists)
		case !sh.options["p"]:
			if err := sh.needParent(it); err != nil {
				return err
			}
		}
		return it.store.MkdirAll(sh.ctx, it.URL)
	})
}

func (sh *shell) touchz(operands []string) {
	sh.eachTarget(operands, func(it item) error {
		switch {
		case it.IsDir:
			return about(it.shown, errIsDir)
		case it.Size > 0:
			return about(it.shown, hadoopError("Not a zero-length file"))
		case it.exists:
			return it.store.Chtime(sh.ctx, it.URL, time.Now())
		}
		return about(it.shown, sh.create(it.store, it.URL, func(io.Writer) error { return nil }))
	})
}

func (sh *shell) mv(operands []string) {
	sh.transfer(sh.store, sh.store, operands, func(source, target item) error {
		switch {
		case !source.URL.SameStorage(target.URL):
			return about(source.shown, hadoopError("Does not match target filesystem"))
		case target.exists:
			return about(target.shown, errExists)
		}
		if err := checkApart(source, target); err != nil {
			return err
		}
		return about(target.shown, sh.store.Rename(sh.ctx, source.URL, target.URL))
	})
}

func (sh *shell) rm(patterns []string) {
	sh.deprecated("rmr", "-rm", "r")
	sh.each(patterns, func(it item) error {
		switch {
		case it.IsDir && !sh.options["r"] && !sh.options["R"]:
			return about(it.shown, errIsDir)
		case it.isRoot():
			return about(it.shown, errRoot)
		}
		if trashed, err := sh.trash(it); trashed || err != nil {
			return err
		}
		if err := sh.store.Remove(sh.ctx, it.URL); err != nil {
			return err
		}
		fmt.Fprintln(sh.out, "Deleted", it.shown)
		return nil
	})
}

const errRoot hadoopError = "The root cannot be removed"

// trash moves an item to the user's trash, if it is on an HDFS that keeps one.
func (sh *shell) trash(it item) (trashed bool, err error) {
	if it.URL.Scheme != storage.SchemeHDFS || sh.options["skipTrash"] {
		return false, nil
	}
	keeps, err := sh.store.KeepsTrash(sh.ctx, it.URL)
	minutes, _ := strconv.ParseFloat(sh.conf.Trimmed("fs.trash.interval"), 64)
	can := it.URL
	can.Path = "/user/" + sh.conf.User() + "/.Trash"
	if err != nil || (!keeps && minutes <= 0) || inside(it.URL, can) {
		return false, err
	}
	if inside(can, it.URL) {
		return false, about(it.shown, hadoopError("Cannot be moved to the trash, as it contains the trash. Consider using -skipTrash option"))
	}
	to := can.Join("Current" + it.URL.Path)
	if err = sh.store.MkdirAll(sh.ctx, to.Dir()); err == nil {
		err = sh.store.Chmod(sh.ctx, can, 0o700)
	}
	if err == nil {
		if err = sh.store.Rename(sh.ctx, it.URL, to); errors.Is(err, fs.ErrExist) {
			to.Path += strconv.FormatInt(time.Now().UnixMilli(), 10)
			err = sh.store.Rename(sh.ctx, it.URL, to)
		}
	}
	if err != nil {
		return false, fmt.Errorf("failed to move to trash: %w. Consider using -skipTrash option", err)
	}
	fmt.Fprintf(sh.env.Stderr, "%s INFO fs.TrashPolicyDefault: Moved: '%s' to trash at: %s\n", time.Now().Format("2006-01-02 15:04:05,000"), it.URL, to)
	return true, nil
}

func (sh *shell) rmdir(patterns []string) {
	sh.each(patterns, func(it item) error {
		switch {
		case !it.IsDir:
			return about(it.shown, errNotDir)
		case it.isRoot():
			return about(it.shown, errRoot)
		}
		children, err := sh.children(it)
		switch {
		case err != nil:
			return err
		case len(children) == 0:
			return sh.store.Remove(sh.ctx, it.URL)
		case sh.options["-ignore-fail-on-non-empty"]:
			return nil
		}
		return about(it.shown, errNotEmpty)
	})
}
