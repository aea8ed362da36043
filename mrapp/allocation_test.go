package mrapp_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
)

type discard struct{}

func (discard) Create(context.Context, string) (io.WriteCloser, error) {
	return nopCloser{io.Discard}, nil
}

func splitWords(_ *mrapp.Task, lines iter.Seq[string], emit func(string, int64)) error {
	for line := range lines {
		for word := range mrapp.Words(line) {
			emit(word, 1)
		}
	}
	return nil
}

func sumValues(_ *mrapp.Task, groups iter.Seq2[string, *mrapp.Values[int64]], emit func(string, int64)) error {
	for key, values := range groups {
		var sum int64
		for v := range values.All() {
			sum += v
		}
		emit(key, sum)
	}
	return nil
}

type wordKey struct {
	Word   string
	Length int
}

func splitStructs(_ *mrapp.Task, lines iter.Seq[string], emit func(wordKey, float64)) error {
	for line := range lines {
		for word := range mrapp.Words(line) {
			emit(wordKey{word, len(word)}, 0.5)
		}
	}
	return nil
}

// recordPaths are jobs over words, one for each way through the engine.
func recordPaths() map[string]*mrapp.Job {
	type shuffle = mrapp.Shuffle[string, int64]
	words := func(s shuffle) *mrapp.Job {
		return mrapp.NewJob("words", mrapp.Lines, splitWords, s, sumValues, mrapp.Text)
	}
	return map[string]*mrapp.Job{
		"plain":      words(shuffle{}),
		"pairwise":   words(shuffle{Combine: mrapp.Sum[int64]}),
		"combiner":   words(shuffle{Combiner: sumValues}),
		"ordered":    words(shuffle{OrderBy: mrapp.ByValue(mrapp.Int64)}),
		"comparator": words(shuffle{Compare: strings.Compare}),
		"folded":     words(shuffle{Compare: strings.Compare, Combine: mrapp.Sum[int64]}),
		"structs":    mrapp.NewJob("structs", mrapp.Lines, splitStructs, mrapp.Shuffle[wordKey, float64]{}, mrapp.Total, mrapp.Text),
		"borrowed": mrapp.NewJob("sort", mrapp.BorrowedLines, mrapp.Keys,
			mrapp.Shuffle[[]byte, mrapp.None]{Key: mrapp.BorrowedBytes}, mrapp.Identity, mrapp.Text),
	}
}

func wordLines(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "w%d common-word-of-some-length-%d\n", i*7919%lines, i%100)
	}
	return text.String()
}

func TestRecordsAreNotAllocated(t *testing.T) {
	if testing.CoverMode() != "" {
		t.Skip("coverage changes what is inlined")
	}
	const lines = 60_000
	for name, job := range recordPaths() {
		b := newBare(t, "mapreduce.job.reduces=2", "bobbin.task.sort.size=4MiB")
		b.output = discard{}
		input := b.inputs(t, wordLines(lines))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if err := b.run(job, input); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		if n := after.Mallocs - before.Mallocs; n > lines/20 {
			t.Errorf("%s: %d allocations for %d lines", name, n, lines)
		}
	}
}

func BenchmarkRecordPath(b *testing.B) {
	text := wordLines(1 << 20)
	for name, job := range recordPaths() {
		b.Run(name, func(b *testing.B) {
			run := newBare(b, "mapreduce.job.reduces=4")
			run.output = discard{}
			input := run.inputs(b, text)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if err := run.run(job, input); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
