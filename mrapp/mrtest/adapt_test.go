package mrtest_test

import (
	"maps"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/mrtest"
)

// tally emits each key's sum, and in Cleanup how many keys its task saw.
type tally struct{ keys int64 }

func (*tally) Setup(*mrapp.Task) error { return nil }

func (r *tally) Reduce(_ *mrapp.Task, key string, counts *mrapp.Values[int64], emit func(string, int64)) error {
	var sum int64
	for count := range counts.All() {
		sum += count
	}
	r.keys++
	emit(key, sum)
	return nil
}

func (r *tally) Cleanup(_ *mrapp.Task, emit func(string, int64)) error {
	emit("keys", r.keys)
	return nil
}

func TestEachTaskGetsItsOwnReducerAndKeysFollowTheirHash(t *testing.T) {
	once := mrapp.EachRecord(func(_ *mrapp.Task, line string, emit func(string, int64)) error {
		emit(line, 1)
		return nil
	})
	byLength := mrapp.String.WithHash(func(key string) int32 { return int32(len(key)) })
	job := mrapp.NewJob("tally", mrapp.Lines, once, mrapp.Shuffle[string, int64]{Key: byLength}, mrapp.ReduceWith(&tally{}), mrapp.Text)
	result, err := mrtest.Run(t, job, mrapp.Options{
		Inputs: []string{mrtest.Input(t, "a\nb\ncc\na\n")}, Config: map[string]string{"mapreduce.job.reduces": "2"},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := result.Files()
	delete(got, "_SUCCESS")
	if want := map[string]string{"part-r-00000": "cc\t1\nkeys\t1\n", "part-r-00001": "a\t2\nb\t1\nkeys\t2\n"}; !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
