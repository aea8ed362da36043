package mrtest_test

import (
	"slices"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/jobs"
	"github.com/bobbin/bobbin/mrapp/mrtest"
)

func TestWordCount(t *testing.T) {
	result, err := mrtest.Run(t, jobs.WordCount(), mrapp.Options{
		Inputs: []string{mrtest.Input(t, "b a b\nc\n", "a c b\n")},
		Config: conf.Config{"mapreduce.job.reduces": "5", "mapreduce.input.fileinputformat.split.maxsize": "3"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := slices.Sorted(slices.Values(result.Lines())), []string{"a\t2", "b\t3", "c\t2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := result.Counters.Task("MAP_INPUT_RECORDS"); got != 3 || len(result.Files()) != 5 {
		t.Errorf("read %d lines and wrote %d files, want 3 and 5", got, len(result.Files()))
	}
}
