package fsshell

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

const copyingSuffix = "._COPYING_"

// transfer runs do for each source and the place that it goes to, given operands that end in the destination.
func (sh *shell) transfer(from, to *storage.Store, operands []string, do func(source, target item) error) {
	if len(operands) == 1 {
		operands = append(operands, ".")
	}
	last := operands[len(operands)-1]
	destination, err := sh.target(to, last)
	if err != nil {
		sh.report(err)
		return
	}
	sources := sh.expand(from, operands[:len(operands)-1])
	// Without this check, a file meant for a missing directory would take that directory's name.
	wantsDir := len(sources) > 1 || last == "." || (strings.HasSuffix(last, "/") && len(sources) == 1 && !sources[0].IsDir)
	if wantsDir && !destination.exists && onS3(destination.URL) {
		destination.IsDir = true
	}
	switch {
	case wantsDir && destination.exists && !destination.IsDir:
		sh.report(about(destination.shown, errNotDir))
		return
	case wantsDir && !destination.IsDir:
		sh.report(about(last, errMissing))
		return
	}
	for _, source := range sources {
		target, err := destination, error(nil)
		if destination.IsDir {
			target, err = sh.look(destination.child(source.URL.Base()))
		} else {
			err = sh.needParent(target)
		}
		if err == nil {
			err = do(source, target)
		}
		sh.report(err)
	}
}

func (sh *shell) cp(operands []string)  { sh.transfer(sh.store, sh.store, operands, sh.copy) }
func (sh *shell) get(operands []string) { sh.transfer(sh.store, sh.local, operands, sh.copy) }

func (sh *shell) put(operands []string) {
	if len(operands) == 2 && (operands[0] == "-" || operands[0] == "/dev/stdin") {
		sh.report(sh.putStdin(operands[1]))
		return
	}
	sh.transfer(sh.local, sh.store, operands, func(source, target item) error {
		if err := sh.copy(source, target); err != nil || sh.name != "moveFromLocal" {
			return err
		}
		return source.store.Remove(sh.ctx, source.URL)
	})
}

func (sh *shell) putStdin(operand string) error {
	target, err := sh.target(sh.store, operand)
	if err == nil {
		err = sh.needParent(target)
	}
	if err != nil {
		return err
	}
	return sh.write(target, func(w io.Writer) error { return sh.pour(w, sh.env.Stdin) })
}

func checkApart(source, target item) error {
	switch {
	case !inside(target.URL, source.URL):
		return nil
	case target.URL.Path == source.URL.Path:
		return about(source.shown+"' to `"+target.shown, hadoopError("are identical"))
	}
	return about(source.shown+"' to `"+target.shown, hadoopError("is a subdirectory of itself"))
}

func (sh *shell) copy(source, target item) error {
	err := checkApart(source, target)
	switch {
	case err != nil:
	case source.IsDir:
		err = sh.copyDir(source, target)
	default:
		err = sh.content(source, 0, func(r io.Reader) error {
			return sh.write(target, func(w io.Writer) error { return sh.pour(w, r) })
		})
	}
	if err != nil || !sh.options["p"] || onS3(source.URL) {
		return err
	}
	return errors.Join(target.store.Chtime(sh.ctx, target.URL, source.ModTime), target.store.Chmod(sh.ctx, target.URL, source.Mode))
}

func (sh *shell) copyDir(source, target item) error {
	if target.exists && !target.IsDir {
		return about(target.shown, errNotDir)
	}
	children, err := sh.children(source)
	if err != nil {
		return err
	}
	if err := target.store.MkdirAll(sh.ctx, target.URL); err != nil {
		return err
	}
	// _SUCCESS goes last, so that it marks a complete copy too.
	if i := slices.IndexFunc(children, func(it item) bool { return it.URL.Base() == "_SUCCESS" }); i >= 0 {
		children = slices.Concat(children[:i], children[i+1:], children[i:i+1])
	}
	for _, child := range children {
		into, err := sh.look(target.child(child.URL.Base()))
		if err == nil {
			err = sh.copy(child, into)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// write makes a file that appears only when it is whole. With -f it takes the place of an older one.
func (sh *shell) write(target item, fill func(io.Writer) error) error {
	switch {
	case target.exists && !sh.options["f"]:
		return about(target.shown, errExists)
	case target.IsDir:
		return about(target.shown, errIsDir)
	case target.exists && !target.Mode.IsRegular():
		return about(target.shown, hadoopError("Is not a regular file"))
	case onS3(target.URL) && !target.exists: // an object is whole by itself
		return about(target.shown, sh.create(target.store, target.URL, fill))
	}
	// The draft's name is hidden and unique, so that neither a job nor another copy takes it for its own.
	store, draft := target.store, target.URL.Dir().Join("."+rand.Text()+copyingSuffix)
	err := sh.create(store, draft, fill)
	if err == nil && target.exists {
		err = store.Remove(sh.ctx, target.URL)
	}
	if err == nil {
		err = store.Rename(sh.ctx, draft, target.URL)
	}
	if err != nil {
		_ = store.Remove(context.WithoutCancel(sh.ctx), draft) // err is the news
	}
	return about(target.shown, err)
}

func (sh *shell) create(store *storage.Store, u storage.URL, fill func(io.Writer) error) error {
	w, err := store.Create(sh.ctx, u)
	if err != nil {
		return err
	}
	defer w.Discard()
	if err := fill(w); err != nil {
		return err
	}
	return w.Close()
}

func (sh *shell) getmerge(operands []string) {
	last := operands[len(operands)-1]
	var files []item
	sh.each(operands[:len(operands)-1], func(it item) (err error) {
		items := []item{it}
		if it.IsDir {
			items, err = sh.children(it)
		}
		files = append(files, slices.DeleteFunc(items, func(it item) bool { return it.IsDir })...)
		return err
	})
	merge := func(w io.Writer) error {
		for _, file := range files {
			err := sh.content(file, 0, func(r io.Reader) error { return sh.pour(w, r) })
			if err == nil && sh.options["nl"] && (file.Size > 0 || !sh.options["skip-empty-file"]) {
				_, err = io.WriteString(w, "\n")
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	switch {
	case sh.status != 0: // no result is better than one with a part missing
	case last == "/dev/stdout":
		sh.report(merge(sh.out))
	default:
		sh.report(sh.mergeInto(last, merge))
	}
}

func (sh *shell) mergeInto(operand string, merge func(io.Writer) error) error {
	target, err := sh.target(sh.local, operand)
	if err == nil {
		err = sh.local.MkdirAll(sh.ctx, target.URL.Dir())
	}
	if err != nil {
		return err
	}
	sh.options["f"] = true
	return sh.write(target, merge)
}
