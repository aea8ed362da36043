package format

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
)

var keyValueSeparator = conf.String("mapreduce.input.keyvaluelinerecordreader.key.value.separator", "\t",
	"What parts a line of key-value input.")

// KeyValueLines reads text as mrapp.Lines does, and cuts each line at its first
// tab, or at the configured separator. A line without one is all key.
var KeyValueLines = cutLines(mrapp.Lines, strings.Cut)

// BorrowedKeyValueLines is like KeyValueLines, but each pair is valid only until the next is read.
var BorrowedKeyValueLines = cutLines(mrapp.BorrowedLines, bytes.Cut)

func cutLines[S string | []byte](lines mrapp.FileFormat[S], cut func(S, S) (S, S, bool)) mrapp.FileFormat[mrapp.Pair[S, S]] {
	return derive(lines, func(t *mrapp.Task, next func() (S, error)) func() (mrapp.Pair[S, S], error) {
		separator := S(cmp.Or(keyValueSeparator.Get(t.Config()), "\t"))
		return func() (pair mrapp.Pair[S, S], err error) {
			line, err := next()
			pair.First, pair.Second, _ = cut(line, separator)
			return pair, err
		}
	})
}
