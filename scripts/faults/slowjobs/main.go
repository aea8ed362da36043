// Command slowjobs holds the jobs of the fault run. They pause as they work, so
// that faults find them in every phase, and little CPU is needed.
package main

import (
	"fmt"
	"hash/crc64"
	"iter"
	"strings"
	"time"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/format"
	"github.com/bobbin/bobbin/mrapp/totalorder"
)

// paced returns a function to call for each item, which pauses now and then, and counts the items.
func paced(t *mrapp.Task, items string) func() {
	count := t.Counter("Faults", items)
	return func() {
		if count.Add(1); count.Value()%50 == 0 {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func words(t *mrapp.Task, lines iter.Seq[string], emit func(string, int64)) error {
	step := paced(t, "LINES")
	for line := range lines {
		step()
		for word := range strings.FieldsSeq(line) {
			emit(word, t.InputOffset())
		}
	}
	return nil
}

// digest writes a hash that changes if a value is lost, repeated or out of order.
func digest(t *mrapp.Task, groups iter.Seq2[string, *mrapp.Values[int64]], emit func(string, uint64)) error {
	step, hash := paced(t, "WORDS"), crc64.New(crc64.MakeTable(crc64.ISO))
	for word, offsets := range groups {
		step()
		hash.Reset()
		for offset := range offsets.All() {
			fmt.Fprintln(hash, offset)
		}
		emit(word, hash.Sum64())
	}
	return nil
}

func main() {
	byLength := format.Partitioned(format.SequenceFileOutput, func(word string, _ int64) string {
		return format.Partition("length", fmt.Sprint(len(word)))
	})
	mrapp.Main(
		mrapp.NewJob("index", mrapp.Lines, words, mrapp.Shuffle[string, int64]{}, digest, mrapp.Text),
		mrapp.NewJob("total", mrapp.Lines, words, totalorder.Sampled(mrapp.Shuffle[string, int64]{Combine: mrapp.Sum[int64]}), digest, mrapp.Text),
		mrapp.NewMapJob("scatter", mrapp.Lines, words, byLength),
	)
}
