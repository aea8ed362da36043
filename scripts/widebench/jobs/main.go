// Command jobs holds the benchmark's jobs that are not built in. They are written as a user would write them.
package main

import (
	"bytes"
	"iter"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/format"
	"github.com/bobbin/bobbin/mrapp/totalorder"
)

func main() {
	counts := mrapp.Shuffle[string, int64]{Combine: mrapp.Sum[int64]}
	mrapp.Main(
		mrapp.NewJob("count", mrapp.Lines, words, counts, mrapp.Total, mrapp.Text),
		mrapp.NewJob("count-combiner", mrapp.Lines, words, mrapp.Shuffle[string, int64]{Combiner: mrapp.Total[string, int64]}, mrapp.Total, mrapp.Text),
		mrapp.NewJob("count-comparator", mrapp.Lines, words, mrapp.Shuffle[string, int64]{Combine: mrapp.Sum[int64], Compare: strings.Compare}, mrapp.Total, mrapp.Text),
		mrapp.NewJob("count-uncombined", mrapp.Lines, words, mrapp.Shuffle[string, int64]{}, mrapp.Total, mrapp.Text),

		mrapp.NewJob("sort-strings", mrapp.Lines, mrapp.Keys, totalorder.Sampled(mrapp.Shuffle[string, mrapp.None]{}), mrapp.Identity, mrapp.Text),
		mrapp.NewJob("sort-comparator", mrapp.Lines, mrapp.Keys,
			totalorder.Sampled(mrapp.Shuffle[string, mrapp.None]{Compare: strings.Compare}), mrapp.Identity, mrapp.Text),
		mrapp.NewJob("sort-structs", mrapp.Lines, cutInThree, totalorder.Sampled(mrapp.Shuffle[parts, mrapp.None]{}), joinThree, mrapp.Text),
		mrapp.NewJob("sort-values", mrapp.Lines, keyByStart, totalorder.Sampled(mrapp.Shuffle[string, string]{}), valuesAlone, mrapp.Text),

		mrapp.NewMapJob("copy", mrapp.Lines, mrapp.Keys, mrapp.Text),
		mrapp.NewMapJob("write-text", mrapp.Lines, parseClicks, mrapp.Text),
		mrapp.NewMapJob("write-csv", mrapp.Lines, parseClicks, format.CSVOutput),
		mrapp.NewMapJob("write-json", mrapp.Lines, parseClicks, format.JSONLinesOutput),
		mrapp.NewMapJob("write-sequence", format.KeyValueLines, mrapp.Pairs, format.SequenceFileOutput),

		perPage("read-text", mrapp.Lines, lastField),
		perPage("read-pairs", format.KeyValueLines, func(p mrapp.Pair[string, string]) string { return lastField(p.Second) }),
		perPage("read-nlines", format.NLines(mrapp.Lines, 1_000_000), lastField),
		perPage("read-csv", format.CSV(format.CSVOptions{}), func(row format.Row) string { return row.Fields[2] }),
		perPage("read-json", format.JSONLines[click](), func(c click) string { return c.Page }),
		perPage("read-sequence", format.SequenceFile[string, string](), func(p mrapp.Pair[string, string]) string { return lastField(p.Second) }),
		mrapp.NewJob("read-whole", format.WholeFile, pagesOfFile, counts, mrapp.Total, mrapp.Text),
		mrapp.NewJob("sort-fixed", format.BorrowedFixedLength(100), withoutLineEnd,
			totalorder.Sampled(mrapp.Shuffle[[]byte, mrapp.None]{Key: mrapp.BorrowedBytes}), mrapp.Identity, mrapp.Text),
	)
}

func words(_ *mrapp.Task, lines iter.Seq[string], emit func(string, int64)) error {
	for line := range lines {
		for word := range strings.FieldsSeq(line) {
			emit(word, 1)
		}
	}
	return nil
}

type parts struct {
	First        uint8
	Second, Rest string
}

func cutInThree(_ *mrapp.Task, lines iter.Seq[string], emit func(parts, mrapp.None)) error {
	for line := range lines {
		emit(parts{line[0], line[1:10], line[10:]}, mrapp.None{})
	}
	return nil
}

func joinThree(_ *mrapp.Task, groups iter.Seq2[parts, *mrapp.Values[mrapp.None]], emit func([]byte, mrapp.None)) error {
	var line []byte
	for p := range mrapp.Flatten(groups) {
		line = append(append(append(line[:0], p.First), p.Second...), p.Rest...)
		emit(line, mrapp.None{})
	}
	return nil
}

func keyByStart(_ *mrapp.Task, lines iter.Seq[string], emit func(string, string)) error {
	for line := range lines {
		emit(line[:42], line)
	}
	return nil
}

func valuesAlone(_ *mrapp.Task, groups iter.Seq2[string, *mrapp.Values[string]], emit func(string, mrapp.None)) error {
	for _, line := range mrapp.Flatten(groups) {
		emit(line, mrapp.None{})
	}
	return nil
}

func withoutLineEnd(_ *mrapp.Task, records iter.Seq[[]byte], emit func([]byte, mrapp.None)) error {
	for record := range records {
		emit(bytes.TrimSuffix(record, []byte("\r\n")), mrapp.None{})
	}
	return nil
}

type click struct {
	User string `json:"user"`
	Time int64  `json:"time"`
	Page string `json:"page"`
}

func parseClicks(_ *mrapp.Task, lines iter.Seq[string], emit func(click, mrapp.None)) error {
	for line := range lines {
		user, rest, _ := strings.Cut(line, "\t")
		seconds, page, _ := strings.Cut(rest, "\t")
		time, err := strconv.ParseInt(seconds, 10, 64)
		if err != nil {
			return err
		}
		emit(click{user, time, page}, mrapp.None{})
	}
	return nil
}

func lastField(line string) string { return line[strings.LastIndexByte(line, '\t')+1:] }

// perPage counts the clicks on each page.
func perPage[R any](name string, in mrapp.InputFormat[R], page func(R) string) *mrapp.Job {
	mapper := func(_ *mrapp.Task, records iter.Seq[R], emit func(string, int64)) error {
		for record := range records {
			emit(page(record), 1)
		}
		return nil
	}
	return mrapp.NewJob(name, in, mapper, mrapp.Shuffle[string, int64]{Combine: mrapp.Sum[int64]}, mrapp.Total, mrapp.Text)
}

func pagesOfFile(_ *mrapp.Task, files iter.Seq[format.File], emit func(string, int64)) error {
	for file := range files {
		for line := range bytes.Lines(file.Content) {
			emit(lastField(string(line[:len(line)-1])), 1)
		}
	}
	return nil
}
