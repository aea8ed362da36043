package mrapp_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

type wordShuffle = mrapp.Shuffle[string, int64]

func wordJob(s wordShuffle) *mrapp.Job {
	return mrapp.NewJob("words", mrapp.Lines, splitWords, s, sumValues, mrapp.Text)
}

func TestTextAsPeopleSaveItReadsTheSameAtEverySplitSize(t *testing.T) {
	job := mrapp.NewMapJob("copy", mrapp.Lines, mrapp.Keys, mrapp.Text)
	for _, content := range []string{
		"é\n\nb", "é\r\n\r\nb\r\n", "é\r\rb\r", "\ufeffé\n\nb\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00\n\x00b",
	} {
		for size := range len(content) {
			b := newBare(t, fmt.Sprint("mapreduce.input.fileinputformat.split.maxsize=", size+1))
			if err := b.run(job, b.inputs(t, "", content, "\ufeff", "\xc3\x28")); err != nil || b.text() != "é\n\nb\n\xc3\x28\n" {
				t.Fatalf("%q in splits of %d: got %q, %v", content, size+1, b.text(), err)
			}
		}
	}
}

func TestFailuresNameTheirCauseAndInput(t *testing.T) {
	mapping := func(f func(line string, emit func(string, int64))) *mrapp.Job {
		mapper := mrapp.EachRecord(func(_ *mrapp.Task, line string, emit func(string, int64)) error { f(line, emit); return nil })
		return mrapp.NewJob("map", mrapp.Lines, mapper, wordShuffle{}, mrapp.Total, mrapp.Text)
	}
	panicAtC := mrapp.EachRecord(func(_ *mrapp.Task, line string, _ func(string, int64)) error {
		if line == "c" {
			panic("boom")
		}
		return nil
	})
	walkTwice := mrapp.EachGroup(func(_ *mrapp.Task, key string, values *mrapp.Values[int64], emit func(string, int)) error {
		emit(key, len(slices.Collect(values.All()))+len(slices.Collect(values.All())))
		return nil
	})
	failing := mrapp.EachGroup(func(*mrapp.Task, string, *mrapp.Values[int64], func(string, int64)) error { return errors.New("no") })
	for _, c := range []struct {
		job           *mrapp.Job
		setting, want string
	}{
		{mrapp.NewMapJob("panic", mrapp.Lines, panicAtC, mrapp.Text), "", "in-000 at offset 7: panic: boom"},
		{mrapp.NewMapJob("panic", mrapp.Lines, mrapp.Parallel(4, panicAtC), mrapp.Text), "", "in-000 at offset 7: panic: boom"},
		{wordJob(wordShuffle{}), "mapreduce.input.linerecordreader.line.maxlength=3", "in-000 at offset 2: a line is longer than the limit of 3"},
		{wordJob(wordShuffle{Partition: func(string, int64, int) int { return 2 }}), "mapreduce.job.reduces=2", `offset 0: the partitioner sent key "a" to reducer 2`},
		{wordJob(wordShuffle{Compare: func(string, string) int { panic("compare") }}), "", "panic: compare"},
		{wordJob(wordShuffle{Combine: func(int64, int64) int64 { panic("combine") }}), "", "panic: combine"},
		{wordJob(wordShuffle{Combiner: failing}), "", `combiner: key "a": no`},
		{wordJob(wordShuffle{Group: strings.Compare}), "mapreduce.job.reduces=2", "Group but no Partition"},
		{wordJob(wordShuffle{}), "mapreduce.task.io.sort.factor=1", "want at least 2"},
		{mrapp.NewJob("twice", mrapp.Lines, splitWords, wordShuffle{}, walkTwice, mrapp.Text), "", `key "a": the values of a key were walked twice`},
		{mapping(func(_ string, emit func(string, int64)) { emit(strings.Repeat("k", 1<<20), 1) }), "", "an emitted record has 1048578 bytes"},
		{mrapp.NewJob("type", mrapp.Lines, nil, mrapp.Shuffle[string, any]{}, mrapp.Identity, mrapp.Text), "", "no codec for interface {}"},
	} {
		b := newBare(t, c.setting)
		b.memory = 4 << 20
		if err := b.run(c.job, b.inputs(t, "a\nbb a\nc\nd\n")); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestAGroupShowsEachRecordsKeyAndSkipsWhatIsNotWalked(t *testing.T) {
	firstTwo := mrapp.EachGroup(func(_ *mrapp.Task, key string, values *mrapp.Values[int64], emit func(string, []string)) error {
		var keys []string
		for range values.All() {
			if keys = append(keys, mrapp.CurrentKey(key, values)); len(keys) == 2 {
				break
			}
		}
		emit(key, keys)
		return nil
	})
	shuffle := wordShuffle{Group: func(a, b string) int { return strings.Compare(a[:1], b[:1]) }}
	b := newBare(t)
	if err := b.run(mrapp.NewJob("groups", mrapp.Lines, splitWords, shuffle, firstTwo, mrapp.Text), b.inputs(t, "a3 b1 a1", "a2 c2 c1 a4")); err != nil {
		t.Fatal(err)
	}
	if want := "a1\t[a1 a2]\nb1\t[b1]\nc1\t[c1 c2]\n"; b.text() != want {
		t.Errorf("got %q, want %q", b.text(), want)
	}
	if want := []engine.HotKey{{Key: `"a1"`, Records: 4}, {Key: `"c1"`, Records: 2}, {Key: `"b1"`, Records: 1}}; !slices.Equal(b.hot, want) {
		t.Errorf("the hot keys are %v, want %v", b.hot, want)
	}
}

func TestCounters(t *testing.T) {
	b := newBare(t, "bobbin.input.pack=false", "mapreduce.job.reduces=3")
	if err := b.run(wordJob(wordShuffle{Combine: mrapp.Sum[int64]}), b.inputs(t, "a b a\nc\n", "a a\n")); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]int64{
		engine.MapInputRecords: 3, engine.MapOutputRecords: 6, engine.CombineInputRecords: 6, engine.CombineOutputRecords: 4,
		engine.ReduceInputRecords: 4, engine.ReduceInputGroups: 3, engine.ReduceOutputRecords: 3, engine.ShuffledMaps: 6,
		engine.ReduceShuffleBytes: b.count(engine.MapMaterializedBytes),
	} {
		if got := b.count(name); got != want {
			t.Errorf("%s is %d, want %d", name, got, want)
		}
	}
	if read, written := b.counters[engine.InputGroup][engine.BytesRead], b.counters[engine.OutputGroup][engine.BytesWritten]; read != 12 || written != 12 {
		t.Errorf("read %d bytes and wrote %d, want 12 each", read, written)
	}
}

// lineCounter is a mapper in Hadoop's style.
type lineCounter struct {
	lines   int
	cleaned *int
}

func (*lineCounter) Setup(*mrapp.Task) error { return nil }

func (c *lineCounter) Map(_ *mrapp.Task, line string, _ func(string, int)) error {
	if c.lines++; line == "bad" {
		return errors.New("bad line")
	}
	return nil
}

func (c *lineCounter) Cleanup(_ *mrapp.Task, emit func(string, int)) error {
	*c.cleaned++
	emit("lines", c.lines)
	return nil
}

func TestEachTaskGetsItsOwnMapperAndCleansUpAfterAnError(t *testing.T) {
	cleaned := 0
	job := mrapp.NewMapJob("count", mrapp.Lines, mrapp.MapWith(&lineCounter{cleaned: &cleaned}), mrapp.Text)
	b := newBare(t, "bobbin.input.pack=false")
	if err := b.run(job, b.inputs(t, "a\nb\n", "c\n")); err != nil || b.text() != "lines\t2\nlines\t1\n" {
		t.Fatalf("got %q, %v", b.text(), err)
	}
	if err := b.run(job, b.inputs(t, "bad\n")); err == nil || cleaned != 3 {
		t.Fatalf("%d clean-ups, %v", cleaned, err)
	}
}

func TestEmitFromAnotherGoroutineWithLazyOutput(t *testing.T) {
	relay := func(_ *mrapp.Task, groups iter.Seq2[string, *mrapp.Values[int64]], emit func(string, mrapp.None)) error {
		keys, done := make(chan string), make(chan struct{})
		go func() {
			defer close(done)
			for key := range keys {
				emit(key, mrapp.None{})
			}
		}()
		for key := range mrapp.Flatten(groups) {
			keys <- key
		}
		close(keys)
		<-done
		return nil
	}
	b := newBare(t, "mapreduce.job.reduces=4", "bobbin.output.lazy=true")
	err := b.run(mrapp.NewJob("relay", mrapp.Lines, splitWords, wordShuffle{}, relay, mrapp.Text), b.inputs(t, "b b"))
	if err != nil || len(b.files) != 1 || b.files["part-r-00001"].String() != "b\nb\n" {
		t.Fatalf("got %v, %v", b.files, err)
	}
}

func TestParallelKeepsTheOrderOfManyOutputsAndOfBorrowedRecords(t *testing.T) {
	repeat := mrapp.EachRecord(func(_ *mrapp.Task, line []byte, emit func([]byte, int)) error {
		for i := range len(line) * 64 {
			emit(line, i)
		}
		return nil
	})
	var outputs []string
	for _, mapper := range []mrapp.Mapper[[]byte, []byte, int]{repeat, mrapp.Parallel(3, repeat)} {
		b := newBare(t)
		if err := b.run(mrapp.NewMapJob("repeat", mrapp.BorrowedLines, mapper, mrapp.Text), b.inputs(t, "four\n\nnine more\n", "x\neight ch\n")); err != nil {
			t.Fatal(err)
		}
		outputs = append(outputs, b.text())
	}
	if outputs[0] == "" || outputs[0] != outputs[1] {
		t.Fatalf("%d bytes from one goroutine, and %d others from three", len(outputs[0]), len(outputs[1]))
	}
}

func TestRecordsLargerThanEveryBuffer(t *testing.T) {
	long := func(c string) string { return strings.Repeat("x", 1200<<10) + c + "\n" }
	job := mrapp.NewJob("sort", mrapp.Lines, mrapp.Keys, mrapp.Shuffle[string, mrapp.None]{}, mrapp.Identity, mrapp.Text)
	for _, size := range []string{"64KiB", "64MiB"} {
		b := newBare(t, "bobbin.input.pack=false", "mapreduce.map.output.compress=true", "bobbin.task.sort.size="+size)
		err := b.run(job, b.inputs(t, "z\n"+long("2")+"a\n"+long("1"), long("1"), "y\n"))
		if want := "a\n" + long("1") + long("1") + long("2") + "y\nz\n"; err != nil || b.text() != want {
			t.Errorf("in %s: got %d bytes, want %d: %v", size, len(b.text()), len(want), err)
		}
	}
}

// Such a partitioner runs when a record leaves the table: during later records, or after the last.
func TestAFailingPartitionerOfRepeatsNamesItsKey(t *testing.T) {
	for want, fail := range map[string]func() int{
		`key "7": panic: boom`:                               func() int { panic("boom") },
		`key "7": the partitioner sent key "7" to reducer 2`: func() int { return 2 },
	} {
		shuffle := mrapp.Shuffle[string, string]{Repeats: true, Partition: func(key, _ string, _ int) int {
			if key == "7" {
				return fail()
			}
			return 0
		}}
		for _, others := range []int{0, 50_000} {
			mapper := mrapp.EachRecord(func(_ *mrapp.Task, line string, emit func(string, string)) error {
				emit(line, "")
				for i := range 2 * others {
					emit(line+"-"+strconv.Itoa(i/2), "")
				}
				return nil
			})
			b := newBare(t, "mapreduce.job.reduces=2")
			b.memory = 4 << 20
			err := b.run(mrapp.NewJob("late", mrapp.Lines, mapper, shuffle, mrapp.Identity, mrapp.Text), b.inputs(t, "7\n8\n9\n"))
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "offset") {
				t.Errorf("with %d other keys, got %v, want %s", others, err, want)
			}
		}
	}
}
