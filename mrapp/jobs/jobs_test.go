package jobs

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/mrtest"
)

const reduces = "mapreduce.job.reduces"

func run(t *testing.T, job *mrapp.Job, config conf.Config, inputs ...string) *mrtest.Result {
	t.Helper()
	result, err := mrtest.Run(t, job, mrapp.Options{Inputs: inputs, Config: config})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantLines(t *testing.T, result *mrtest.Result, want ...string) {
	t.Helper()
	if got := result.Lines(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestWordCount(t *testing.T) {
	wantLines(t, run(t, WordCount(), nil, mrtest.Input(t, "b a\tb\r\n\n", " \xff a\u00a0b b")), "a\t1", "a\u00a0b\t1", "b\t3", "\xff\t1")
}

func FuzzSplitWords(f *testing.F) {
	rng := rand.New(rand.NewPCG(1, 0))
	for size := range 140 {
		line := make([]byte, size)
		for i := range line {
			line[i] = "ab!\x00\x08\t\v\r\x0e\x1f \x80\x89\xa0\xff"[rng.IntN(15)]
		}
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var got [][]byte
		_ = splitWords(nil, slices.Values([][]byte{line}), func(word []byte, _ int64) { got = append(got, word) })
		want := bytes.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n\v\f\r", r) })
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("%q: got %q, want %q", line, got, want)
		}
	})
}

func TestMappersDoNotAllocatePerRecord(t *testing.T) {
	lines := slices.Values(slices.Repeat([][]byte{[]byte("customer-0000000001\t1700000000\t/shop item")}, 1000))
	if n := testing.AllocsPerRun(1, func() {
		for _, mapper := range []mrapp.Mapper[[]byte, []byte, int64]{splitWords} { // as the engine calls it: not inlined
			_ = mapper(nil, lines, func([]byte, int64) {})
		}
		_ = parseClicks(nil, lines, func([]byte, int) {})
	}); n > 20 {
		t.Errorf("%v allocations for 1,000 lines", n)
	}
}

func TestSort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for name, line := range map[string]func(i int) string{
		"random":     func(int) string { return fmt.Sprintf("%x", rng.Uint64()) },
		"sorted":     func(i int) string { return fmt.Sprintf("a long shared prefix %06d", i) },
		"descending": func(i int) string { return fmt.Sprintf("%020d", 99999-i) },
		"equal":      func(int) string { return "the same" },
		"skewed":     func(i int) string { return fmt.Sprint(i % 10 / 9 * i) },
	} {
		t.Run(name, func(t *testing.T) {
			lines := make([]string, 20_000)
			for i := range lines {
				lines[i] = line(i)
			}
			config := conf.Config{reduces: "4", "mapreduce.input.fileinputformat.split.maxsize": "150000"}
			result := run(t, Sort(), config, mrtest.Input(t, strings.Join(lines, "\n")))
			if slices.Sort(lines); !slices.Equal(result.Lines(), lines) {
				t.Fatal("the joined parts are not the sorted input")
			}
			first, _ := os.ReadFile(filepath.Join(result.Output, "part-r-00000"))
			if n := bytes.Count(first, []byte("\n")); len(slices.Compact(lines)) == 20_000 && (n < 4000 || n > 6000) {
				t.Errorf("the first of 4 parts has %d of 20,000 lines", n)
			}
		})
	}
	wantLines(t, run(t, Sort(), conf.Config{reduces: "3"}, mrtest.Input(t, "")))
	wantLines(t, run(t, Sort(), conf.Config{reduces: "3"}, mrtest.Input(t, "b\n\n", "a")), "", "a", "b")
}

func TestSessions(t *testing.T) {
	input := mrtest.Input(t, "ann\t3601\t/b\nbob\t5\n\nann\t0\t/a\n", "ann\t1800\t/c\nbob\t-1796\n")
	wantLines(t, run(t, Sessions(), nil, input), "ann\t2", "bob\t2")
	wantLines(t, run(t, Sessions(), conf.Config{"sessions.gap": "1801"}, input), "ann\t1", "bob\t1")
	_, err := mrtest.Run(t, Sessions(), mrapp.Options{Inputs: []string{mrtest.Input(t, "a\t1\nb\tnoon\n")}})
	wantError(t, err, "offset 4")
}

func TestGrep(t *testing.T) {
	input := []string{mrtest.Input(t, "id=c id=b x id=a\nid=c\n")}
	result, err := mrtest.Drive(t, Grep(), mrapp.Options{Inputs: input, Args: []string{`id=(\w)|x`, "1"}, Config: conf.Config{reduces: "2"}})
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, result, "2\tc", "1\ta", "1\tb")
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(result.Output), ".*")); len(left) > 0 {
		t.Errorf("beside the output are %v", left)
	}
	for want, args := range map[string][]string{"needs a pattern": nil, "missing closing )": {"("}, "no group 1": {"a", "1"}} {
		_, err := mrtest.Drive(t, Grep(), mrapp.Options{Inputs: input, Args: args})
		wantError(t, err, want)
	}
}

func TestJoin(t *testing.T) {
	left, right := mrtest.Input(t, "b\t1\na\t2\n\nb\t3\n"), mrtest.Input(t, "c\tx\nb\ty\nb\tz\n")
	both := []string{"b\t[1,y]", "b\t[3,y]", "b\t[1,z]", "b\t[3,z]"}
	for op, want := range map[string][]string{
		"inner": both, "outer": slices.Concat([]string{"a\t[2,]"}, both, []string{"c\t[,x]"}), "override": {"a\t2", "b\ty", "b\tz", "c\tx"},
	} {
		wantLines(t, run(t, Join(), conf.Config{"join.op": op}, left, right), want...)
	}
	_, err := mrtest.Run(t, Join(), mrapp.Options{Inputs: []string{left}})
	wantError(t, err, "two or more")
}

func TestTeraSuite(t *testing.T) {
	rows := run(t, TeraGen(), conf.Config{"mapreduce.terasort.num-rows": "1k", "mapreduce.job.maps": "3"})
	checksum := fmt.Sprintf("checksum\t%x", rows.Counters["TeraGen"]["CHECKSUM"])
	sorted := run(t, TeraSort(), conf.Config{reduces: "3"}, rows.Output).Output
	wantLines(t, run(t, TeraValidate(), nil, sorted), checksum)

	for _, pack := range []string{"true", "false"} {
		report := run(t, TeraValidate(), conf.Config{"bobbin.input.pack": pack}, sorted+"/*1", sorted+"/*2", sorted+"/*0").Lines()
		if len(report) != 2 || report[0] != checksum || !strings.HasSuffix(report[1], "in part-r-00000") {
			t.Errorf("with the first part last: %q", report)
		}
	}
	_, err := mrtest.Run(t, TeraGen(), mrapp.Options{Args: []string{"many"}})
	wantError(t, err, "number of rows")
}
