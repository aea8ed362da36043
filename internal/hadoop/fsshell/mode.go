package fsshell

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

const stickyBit = 0o1000

func octal(mode fs.FileMode) uint64 {
	if mode&fs.ModeSticky != 0 {
		return uint64(mode.Perm()) | stickyBit
	}
	return uint64(mode.Perm())
}

// applyMode returns what a mode such as "750" or "go-w,a+X" makes of a file's.
func applyMode(change string, old fs.FileMode) (mode fs.FileMode, ok bool) {
	bits, err := strconv.ParseUint(change, 8, 10)
	if err != nil || len(change) < 3 {
		bits = octal(old)
		for clause := range strings.SplitSeq(change, ",") {
			if bits, ok = applyClause(strings.TrimSpace(clause), bits, old.IsDir()); !ok {
				return 0, false
			}
		}
	}
	if mode = fs.FileMode(bits).Perm(); bits&stickyBit != 0 {
		mode |= fs.ModeSticky
	}
	return mode | old&fs.ModeSetgid, true // Hadoop has no such bit, and a shared local directory depends on it
}

func applyClause(clause string, bits uint64, isDir bool) (uint64, bool) {
	at := strings.IndexAny(clause, "+-=")
	if at < 0 {
		return 0, false
	}
	executable := uint64(0)
	if isDir || bits&0o111 != 0 {
		executable = 0o111
	}
	who, whoOK := union(cmp.Or(clause[:at], "a"), map[rune]uint64{'u': 0o700, 'g': 0o070, 'o': 0o1007, 'a': 0o1777})
	what, whatOK := union(clause[at+1:], map[rune]uint64{'r': 0o444, 'w': 0o222, 'x': 0o111, 'X': executable, 't': stickyBit})
	switch clause[at] {
	case '+':
		bits |= who & what
	case '-':
		bits &^= who & what
	default:
		bits = bits&^who | who&what
	}
	return bits, whoOK && whatOK
}

func union(letters string, meanings map[rune]uint64) (bits uint64, ok bool) {
	for _, letter := range letters {
		meaning, known := meanings[letter]
		if !known {
			return 0, false
		}
		bits |= meaning
	}
	return bits, true
}

// change runs do on what the patterns name and, with -R, on all below but symbolic links, which may lead anywhere.
func (sh *shell) change(patterns []string, do func(item) error) {
	var visit func(item) error
	visit = func(it item) error {
		if err := do(it); err != nil || !it.IsDir || !sh.options["R"] {
			return err
		}
		children, err := sh.children(it)
		for _, child := range children {
			if !isLink(child.URL) {
				sh.report(visit(child))
			}
		}
		return err
	}
	sh.each(patterns, visit)
}

func isLink(u storage.URL) bool {
	if u.Scheme != storage.SchemeFile {
		return false
	}
	_, err := os.Readlink(u.Path)
	return err == nil
}

func (sh *shell) chmod(operands []string) {
	if _, ok := applyMode(operands[0], 0); !ok {
		sh.misuse(fmt.Errorf("chmod : mode '%s' does not match the expected pattern", operands[0]))
		return
	}
	sh.change(operands[1:], func(it item) error {
		mode, _ := applyMode(operands[0], it.Mode)
		return sh.store.Chmod(sh.ctx, it.URL, mode)
	})
}

func (sh *shell) chown(operands []string) {
	owner, group, _ := strings.Cut(operands[0], ":")
	if owner == "" && group == "" {
		sh.misuse(fmt.Errorf("'%s' does not specify owner or group", operands[0]))
		return
	}
	sh.change(operands[1:], func(it item) error { return sh.store.Chown(sh.ctx, it.URL, owner, group) })
}

func (sh *shell) chgrp(operands []string) {
	sh.chown(append([]string{":" + operands[0]}, operands[1:]...))
}
