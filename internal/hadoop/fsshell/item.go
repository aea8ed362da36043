package fsshell

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

// item is a path that a command works on.
type item struct {
	storage.File // only its URL, unless it exists
	store        *storage.Store
	shown        string // in the form that the user typed: relative, absolute or a URL
	exists       bool
}

func (it item) child(name string) item {
	child := item{URL: it.URL.Join(name), store: it.store, shown: strings.TrimSuffix(it.shown, "/") + "/" + name}
	child.shown = strings.TrimPrefix(child.shown, "./")
	return child
}

// isRoot reports whether the item is the top of its storage, or of the directory that stands in for HDFS.
func (it item) isRoot() bool {
	root, err := it.store.Resolve(storage.Root(it.shown) + "/")
	return it.URL.Path == "/" || (err == nil && root == it.URL)
}

// showAs returns how to print the URLs that an operand leads to.
func showAs(store *storage.Store, operand string) (func(storage.URL) string, error) {
	start := "."
	if root := storage.Root(operand); root != "" || path.IsAbs(operand) {
		start = root + "/"
	}
	base, err := store.Resolve(start)
	return func(u storage.URL) string {
		relative, _ := filepath.Rel(base.Path, u.Path) // both are absolute
		switch {
		case start == ".":
			return relative
		case relative == ".":
			return start
		}
		return start + relative
	}, err
}

// matches returns what a pattern names, which is at least one item.
func (sh *shell) matches(store *storage.Store, pattern string) ([]item, error) {
	show, err := showAs(store, pattern)
	if err != nil {
		return nil, err
	}
	files, err := store.Glob(sh.ctx, pattern)
	if err == nil && len(files) == 0 {
		err = errMissing
	}
	items := make([]item, len(files))
	for i, file := range files {
		items[i] = item{File: file, store: store, shown: show(file.URL), exists: true}
	}
	return items, about(pattern, err)
}

// expand returns what the patterns name, and reports those that name nothing.
func (sh *shell) expand(store *storage.Store, patterns []string) []item {
	var all []item
	for _, pattern := range patterns {
		items, err := sh.matches(store, pattern)
		if errors.Is(err, errMissing) && sh.options["f"] && strings.HasPrefix(sh.name, "rm") {
			continue
		}
		sh.report(err)
		all = append(all, items...)
	}
	return all
}

// each runs do on what the patterns name, or on the working directory if there are none.
func (sh *shell) each(patterns []string, do func(item) error) {
	if len(patterns) == 0 {
		patterns = []string{"."}
	}
	for _, it := range sh.expand(sh.store, patterns) {
		sh.report(do(it))
	}
}

// target returns the item at a path that need not exist, and is no pattern.
func (sh *shell) target(store *storage.Store, operand string) (item, error) {
	u, err := store.Resolve(operand)
	if err != nil {
		return item{}, err
	}
	show, err := showAs(store, operand)
	if err != nil {
		return item{}, err
	}
	return sh.look(item{URL: u, store: store, shown: show(u)})
}

// look finds out whether an item exists.
func (sh *shell) look(it item) (item, error) {
	file, err := it.store.Stat(sh.ctx, it.URL)
	if storage.Missing(err) {
		return it, nil
	}
	it.File, it.exists = file, err == nil
	return it, err
}

func (sh *shell) children(dir item) ([]item, error) {
	files, err := dir.store.List(sh.ctx, dir.URL)
	items := make([]item, len(files))
	for i, file := range files {
		items[i] = dir.child(file.URL.Base())
		items[i].File, items[i].exists = file, true
	}
	return items, about(dir.shown, err)
}

// walk visits an item and all that is below it, parents first.
func (sh *shell) walk(it item, visit func(item) error) error {
	if err := visit(it); err != nil || !it.IsDir {
		return err
	}
	children, err := sh.children(it)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := sh.walk(child, visit); err != nil {
			return err
		}
	}
	return nil
}

// needParent fails unless the directory that would hold an item is there. A bucket has all directories.
func (sh *shell) needParent(it item) error {
	if onS3(it.URL) {
		return nil
	}
	parent, err := it.store.Stat(sh.ctx, it.URL.Dir())
	if err == nil && !parent.IsDir {
		err = errNotDir
	}
	dir, _ := path.Split(it.shown)
	return about(cmp.Or(strings.TrimSuffix(dir, "/"), it.URL.Dir().String()), err)
}

func onS3(u storage.URL) bool { return u.Scheme == storage.SchemeS3 || u.Scheme == storage.SchemeS3A }

// inside reports whether u is dir, or lies below it.
func inside(u, dir storage.URL) bool {
	return u.SameStorage(dir) && strings.HasPrefix(u.Path+"/", strings.TrimSuffix(dir.Path, "/")+"/")
}
