package submit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestWordsAreInputsOnlyRightAfterTheFlag(t *testing.T) {
	for line, want := range map[string]string{
		"--input a b --output o x":               "[a b] [x] map[]",
		"x --input a --input b c":                "[a b c] [x] map[]",
		"--input a b -- c --d":                   "[a b] [c --d] map[]",
		"--input a -Dk=v=w x":                    "[a] [x] map[k:v=w]",
		"--reduces 2 -D mapreduce.job.reduces=3": "[] [] map[mapreduce.job.reduces:2]",
		"-D mapred.reduce.tasks=3":               "[] [] map[mapreduce.job.reduces:3]",
		"--cpu 0.5":                              "[] [] map[mapreduce.map.cpu.vcores:0.5 mapreduce.reduce.cpu.vcores:0.5]",
		"--task-timeout 0":                       "[] [] map[mapreduce.task.timeout:0s]",
	} {
		var given Flags
		flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
		given.Register(flags)
		if err := given.Parse(flags, strings.Fields(line)); err != nil {
			t.Fatal(err)
		}
		o, err := given.Options(flags)
		if got := fmt.Sprint(o.Inputs, o.Args, o.Config); err != nil || got != want {
			t.Errorf("%s: got %s, want %s: %v", line, got, want, err)
		}
	}
}
