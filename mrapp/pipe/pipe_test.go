package pipe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/mrtest"
	"github.com/bobbin/bobbin/mrapp/pipe"
)

func shell(script string) pipe.Command { return pipe.Command{Args: []string{"sh", "-c", script}} }

func runMap(t *testing.T, command pipe.Command, input string, files ...string) (*mrtest.Result, error) {
	job := mrapp.NewMapJob("pipe", mrapp.BorrowedLines, command.Map, mrapp.Text)
	return mrtest.Run(t, job, mrapp.Options{
		Inputs: []string{mrtest.Input(t, input)}, Files: files,
		Config: conf.Config{"mapreduce.map.maxattempts": "1", "mapreduce.map.memory.mb": "64"},
	})
}

func TestMapperCombinerAndReducer(t *testing.T) {
	split := shell(`awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'`)
	total := shell(`awk '{ n[$1] += $2 } END { for (word in n) print word "\t" n[word] }' | sort`)
	shuffle := pipe.Shuffle()
	shuffle.Combiner = total.Reduce
	job := mrapp.NewJob("wordcount", mrapp.BorrowedLines, split.Map, shuffle, total.Reduce, mrapp.Text)
	result, err := mrtest.Run(t, job, mrapp.Options{Inputs: []string{mrtest.Input(t, "b a b\n", "a c b\n")}})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := result.Lines(), []string{"a\t2", "b\t3", "c\t1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRepeatsReachTheChildOneByOneAndInOrder(t *testing.T) {
	var input strings.Builder
	var want []string
	for i, count := range []int{1, 2, 3, 100_000, 1, 65_536, 7} {
		fmt.Fprint(&input, strings.Repeat(fmt.Sprintf("key\t%d\n", i%3), count))
		want = append(want, fmt.Sprintf("%d\t%d", count, i%3))
	}
	count := shell(`uniq -c | awk '{ print $1 "\t" $3 }'`)
	job := mrapp.NewJob("repeats", mrapp.BorrowedLines, shell("cat").Map, pipe.Shuffle(), count.Reduce, mrapp.Text)
	result, err := mrtest.Run(t, job, mrapp.Options{Inputs: []string{mrtest.Input(t, input.String())}})
	if err != nil {
		t.Fatal(err)
	}
	if got := result.Lines(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := result.Counters.Task("REDUCE_INPUT_RECORDS"), int64(strings.Count(input.String(), "\n")); got != want {
		t.Errorf("the reducer counted %d records, want %d", got, want)
	}
}

func TestRepeatsArePartitionedByKeyAndValue(t *testing.T) {
	const long = "a value that no table holds"
	shuffle := pipe.Shuffle()
	shuffle.Partition = func(key, value []byte, n int) int { return (int(key[0]-'a') + len(value)) % n }
	label := shell(`uniq -c | awk '{ all = all $1 $2 $3 " " } END { print all "\t." }'`)
	job := mrapp.NewJob("partitions", mrapp.BorrowedLines, shell("cat").Map, shuffle, label.Reduce, mrapp.Text)
	result, err := mrtest.Run(t, job, mrapp.Options{
		Inputs: []string{mrtest.Input(t, strings.Repeat("a\tx\nb\tx\nc\t"+long+"\n", 200)+"a\txy\nd\n")},
		Config: conf.Config{"mapreduce.job.reduces": "3"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := result.Lines(), []string{"1d \t.", "200ax \t.", "1axy 200bx 200ca \t."}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The input is several times what the pipes hold.
func TestNoOrderOfReadsAndWritesHangs(t *testing.T) {
	const lines = 40_000
	input := strings.Repeat("a line of about forty bytes, or near it\n", lines)
	for script, want := range map[string]int{
		`cat`:                                   lines,
		`tac`:                                   lines,
		`yes | head -n 400000; wc -l`:           400_001,
		`head -n 3`:                             3,
		`exec <&-; yes | head -n 400000`:        400_000,
		`exec >&-; cat >/dev/null`:              0,
		`head -c 3000000 /dev/zero >&2; cat`:    lines,
		`yes noise | head -n 300000 >&2; cat`:   lines,
		`exec 3<&0; cat <&3 | tail -n 1 & wait`: 1,
		`cat >copy; (cat copy; echo last) &`:    lines + 1,
		`cat; while echo >&2; do sleep 1; done >/dev/null &`: lines,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			result, err := runMap(t, shell(script), input)
			if err != nil {
				t.Fatal(err)
			}
			if got := len(result.Lines()); got != want {
				t.Errorf("%d lines, want %d", got, want)
			}
			stopped := script == `head -n 3` || strings.HasPrefix(script, "exec <&-")
			if got := result.Counters[pipe.CounterGroup][pipe.StoppedReading]; (got == 1) != stopped {
				t.Errorf("%s is %d", pipe.StoppedReading, got)
			}
		})
	}
}

func TestFailuresExplainThemselves(t *testing.T) {
	for _, c := range []struct {
		command, script string
		want            []string
	}{
		{"./script", "#!/bin/sh\nread line; echo \"cannot take $line\" >&2; exit 3\n", []string{"`./script` exited with status 3", "cannot take first"}},
		{"absent", "", []string{`"absent" was not found`, "must be shipped"}},
		{"script", "#!/no/such/python\n", []string{`interpreter "/no/such/python" is not installed`}},
		{"script", "#!/usr/bin/env nopython\n", []string{`interpreter "nopython" is not installed`}},
		{"script", "#!/bin/sh\r\ncat\r\n", []string{"CRLF"}},
		{"script", "#!/usr/bin/env sh\r\ncat\r\n", []string{"CRLF"}},
		{"sh script", "cat\r\n", []string{"CRLF"}},
		{"script", "\ufeff#!/bin/sh\ncat\n", []string{"byte order mark"}},
		{"script", "kill -TERM $$\n", []string{"killed by signal 15"}},
		{"script", "exec cat /dev/zero\n", []string{"a record of more than 8.0 MiB"}},
		{"script", "mkfifo idle; exec 3<>idle 2>&-; timeout 5 cat <&3 &\n", []string{"left behind has held its output open"}},
	} {
		t.Run(c.want[0], func(t *testing.T) {
			t.Parallel()
			script := filepath.Join(t.TempDir(), "script")
			if err := os.WriteFile(script, []byte(c.script), 0o644); err != nil {
				t.Fatal(err)
			}
			_, err := runMap(t, pipe.Command{Args: strings.Fields(c.command), Linger: time.Millisecond}, "first\nsecond\n", script)
			for _, want := range c.want {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("the error lacks %q: %v", want, err)
				}
			}
		})
	}
}

func TestTheTimeoutEndsASilentChild(t *testing.T) {
	job := mrapp.NewMapJob("pipe", mrapp.BorrowedLines, shell("exec sleep 600").Map, mrapp.Text)
	_, err := mrtest.Run(t, job, mrapp.Options{
		Inputs: []string{mrtest.Input(t, "line\n")},
		Config: conf.Config{"mapreduce.map.maxattempts": "1", "mapreduce.task.timeout": "200"},
	})
	if err == nil || !strings.Contains(err.Error(), "progress") {
		t.Errorf("error: %v", err)
	}
}
