package jobs

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"iter"
	"math/big"
	"path"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/format"
	"github.com/bobbin/bobbin/mrapp/totalorder"
)

// TeraSort sorts 100-byte rows by their first 10 bytes, across all part files.
func TeraSort() *mrapp.Job {
	shuffle := totalorder.Sampled(mrapp.Shuffle[[]byte, []byte]{Key: mrapp.BorrowedBytes, Value: mrapp.BorrowedBytes})
	job := mrapp.NewJob("terasort", format.BorrowedFixedLength(teraRowSize), cutRows, shuffle, mrapp.Identity, format.BinaryOutput)
	job.Summary = "Sort teragen's rows"
	return job
}

func cutRows(_ *mrapp.Task, rows iter.Seq[[]byte], emit func(key, value []byte)) error {
	for row := range rows {
		emit(row[:teraKeySize], row[teraKeySize:])
	}
	return nil
}

// TeraValidate checks that 100-byte rows ascend, within files and across them. It writes
// checksum<TAB>sum, and error<TAB>... for each key that is below the one before it.
func TeraValidate() *mrapp.Job {
	job := mrapp.NewJob("teravalidate", format.BorrowedFixedLength(teraRowSize), inspectRows, mrapp.Shuffle[string, finding]{}, judgeRows, mrapp.Text)
	job.Summary = "Check terasort's order, and sum its rows' checksums"
	job.Prepare = oneReducer
	return job
}

// A finding is a split's sum, under the key "checksum", or else a row that begins or ends an ascending run.
type finding struct {
	sum  uint64
	key  []byte
	file string
}

func inspectRows(t *mrapp.Task, rows iter.Seq[[]byte], emit func(string, finding)) error {
	var sum uint64
	var last finding
	for row := range rows {
		sum += uint64(crc32.ChecksumIEEE(row))
		key := row[:teraKeySize]
		if last.key == nil {
			emit("order", finding{key: key, file: t.InputFile()})
		} else if bytes.Compare(key, last.key) < 0 {
			emit("order", last)
			emit("order", finding{key: key, file: t.InputFile()})
		}
		last = finding{key: append(last.key[:0], key...), file: t.InputFile()}
	}
	if last.key != nil {
		emit("order", last)
		emit("checksum", finding{sum: sum})
	}
	return nil
}

// judgeRows sees the ends of all runs in input order, so it finds every descent, also between splits.
func judgeRows(t *mrapp.Task, groups iter.Seq2[string, *mrapp.Values[finding]], emit func(string, string)) error {
	for kind, findings := range groups {
		var sum big.Int
		var last finding
		for f := range findings.All() {
			if sum.Add(&sum, new(big.Int).SetUint64(f.sum)); bytes.Compare(f.key, last.key) < 0 {
				emit("error", fmt.Sprintf("misorder between % x in %s and % x in %s", last.key, path.Base(last.file), f.key, path.Base(f.file)))
				t.Counter("TeraValidate", "ERRORS").Add(1)
			}
			last = f
		}
		if kind == "checksum" {
			emit(kind, sum.Text(16))
		}
	}
	return nil
}

func oneReducer(p *mrapp.Plan) error {
	p.SetReducers(1)
	return nil
}
