package fsshell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/bits"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
)

// lister prints directories. As in Hadoop, a column never gets narrower during a command.
type lister struct {
	*shell
	owners                             ownerNames
	replication, owner, group, sizeCol int
}

func (sh *shell) ls(patterns []string) {
	sh.deprecated("lsr", "ls", "R")
	l := &lister{shell: sh, owners: ownerNames{}, replication: 3, sizeCol: 10}
	sh.each(patterns, func(it item) error {
		if it.IsDir && !sh.options["d"] {
			return l.directory(it)
		}
		l.widen(it)
		l.line(it)
		return nil
	})
}

func (l *lister) directory(dir item) error {
	children, err := l.children(dir)
	if err != nil {
		return err
	}
	if len(children) > 0 && !l.options["R"] && !l.options["C"] {
		fmt.Fprintf(l.out, "Found %d items\n", len(children))
	}
	slices.SortStableFunc(children, l.compare)
	for _, child := range children {
		l.widen(child)
	}
	for _, child := range children {
		l.line(child)
		if child.IsDir && l.options["R"] {
			l.report(l.directory(child))
		}
	}
	return nil
}

func (l *lister) compare(a, b item) int {
	if l.options["r"] {
		a, b = b, a
	}
	switch {
	case l.options["t"]:
		return b.ModTime.Compare(a.ModTime)
	case l.options["S"]:
		return cmp.Compare(b.Size, a.Size)
	}
	return strings.Compare(a.URL.Path, b.URL.Path)
}

func (l *lister) widen(it item) {
	owner, group := l.owners.of(it, l.conf.User)
	l.owner, l.group = max(l.owner, len(owner)), max(l.group, len(group))
	l.replication, l.sizeCol = max(l.replication, len(strconv.Itoa(it.Replication))), max(l.sizeCol, len(strconv.FormatInt(it.Size, 10)))
}

func (l *lister) line(it item) {
	if l.options["C"] {
		fmt.Fprintln(l.out, it.shown)
		return
	}
	kind, replication := "-", strconv.Itoa(it.Replication)
	if it.IsDir {
		kind, replication = "d", "-"
	}
	owner, group := l.owners.of(it, l.conf.User)
	fmt.Fprintf(l.out, "%s%s %*s %-*s %-*s %*s %s %s\n", kind, symbolic(it.Mode), l.replication, replication,
		l.owner, owner, l.group, group, l.sizeCol, l.size(it.Size), modified(it).Local().Format("2006-01-02 15:04"), it.shown)
}

// modified gives a directory in a bucket, which has no time, the start of 1970.
func modified(it item) time.Time { return cmp.Or(it.ModTime, time.Unix(0, 0)) }

func symbolic(mode fs.FileMode) string {
	text := mode.Perm().String()[1:]
	switch {
	case mode&fs.ModeSticky == 0:
		return text
	case mode&1 != 0:
		return text[:8] + "t"
	}
	return text[:8] + "T"
}

// ownerNames remembers the names of local users and groups, by "uid:gid".
type ownerNames map[string][2]string

// of returns an item's owner and group. Objects have none, and are shown as the caller's.
func (names ownerNames) of(it item, caller func() string) (owner, group string) {
	if it.URL.Scheme == storage.SchemeHDFS {
		return it.Owner, it.Group
	}
	key := it.Owner + ":" + it.Group
	found, known := names[key]
	if !known {
		found = [2]string{cmp.Or(it.Owner, caller()), cmp.Or(it.Group, caller())}
		if u, err := user.LookupId(it.Owner); err == nil {
			found[0] = u.Username
		}
		if g, err := user.LookupGroupId(it.Group); err == nil {
			found[1] = g.Name
		}
		names[key] = found
	}
	return found[0], found[1]
}

// size prints a number of bytes, with -h as "1.5 K".
func (sh *shell) size(n int64) string {
	if !sh.options["h"] || n < 1024 {
		return strconv.FormatInt(n, 10)
	}
	const prefixes = " KMGTPE"
	power := (bits.Len64(uint64(n)) - 1) / 10
	unit := int64(1) << (10 * power)
	if n%unit == 0 {
		return fmt.Sprintf("%d %c", n/unit, prefixes[power])
	}
	scaled := math.Round(float64(n)/float64(unit)*10) / 10
	if scaled == 1024 {
		scaled, power = 1, power+1
	}
	return fmt.Sprintf("%.1f %c", scaled, prefixes[power])
}

type usage struct{ dirs, files, bytes, replicated int64 }

func (sh *shell) measure(top item) (u usage, err error) {
	err = sh.walk(top, func(it item) error {
		if it.IsDir {
			u.dirs++
		} else {
			u.files, u.bytes, u.replicated = u.files+1, u.bytes+it.Size, u.replicated+it.Size*int64(it.Replication)
		}
		return nil
	})
	return u, err
}

func (sh *shell) du(patterns []string) {
	sh.deprecated("dus", "du", "s")
	var rows [][3]string
	var sizeWidth, replicatedWidth int
	sh.each(patterns, func(top item) (err error) {
		items := []item{top}
		if top.IsDir && !sh.options["s"] {
			items, err = sh.children(top)
		}
		for _, it := range items {
			u, err := sh.measure(it)
			if sh.report(err); err == nil {
				row := [3]string{sh.size(u.bytes), sh.size(u.replicated), it.shown}
				rows, sizeWidth, replicatedWidth = append(rows, row), max(sizeWidth, len(row[0])), max(replicatedWidth, len(row[1]))
			}
		}
		return err
	})
	for _, row := range rows {
		fmt.Fprintf(sh.out, "%-*s  %-*s  %s\n", sizeWidth, row[0], replicatedWidth, row[1], row[2])
	}
}

func (sh *shell) count(patterns []string) {
	sh.each(patterns, func(it item) error {
		u, err := sh.measure(it)
		if err == nil {
			fmt.Fprintf(sh.out, "%12s %12s %18s %s\n", sh.size(u.dirs), sh.size(u.files), sh.size(u.bytes), it.shown)
		}
		return err
	})
}

func (sh *shell) stat(operands []string) {
	format, owners := "%y", ownerNames{}
	if strings.Contains(operands[0], "%") && len(operands) > 1 {
		format, operands = operands[0], operands[1:]
	}
	sh.each(operands, func(it item) error {
		kind := "regular file"
		if it.IsDir {
			kind = "directory"
		}
		owner, group := owners.of(it, sh.conf.User)
		fmt.Fprintln(sh.out, strings.NewReplacer(
			"%%", "%", "%n", it.URL.Base(), "%F", kind, "%u", owner, "%g", group,
			"%a", strconv.FormatUint(octal(it.Mode), 8), "%A", symbolic(it.Mode),
			"%b", strconv.FormatInt(it.Size, 10), "%o", strconv.FormatInt(it.BlockSize, 10), "%r", strconv.Itoa(it.Replication),
			"%y", modified(it).UTC().Format(time.DateTime), "%Y", strconv.FormatInt(modified(it).UnixMilli(), 10),
		).Replace(format))
		return nil
	})
}

func (sh *shell) test(operands []string) {
	if len(sh.options) != 1 {
		sh.misuse(hadoopError("Exactly one test flag is needed"))
		return
	}
	items, err := sh.matches(sh.store, operands[0])
	if errors.Is(err, errMissing) {
		sh.status = statusFailed
		return
	}
	sh.report(err)
	for _, it := range items {
		if sh.options["d"] && !it.IsDir || sh.options["f"] && it.IsDir || sh.options["s"] && it.Size == 0 || sh.options["z"] && it.Size > 0 {
			sh.status = statusFailed
		}
	}
}
