package mrapp_test

import (
	"iter"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
)

func TestGrowingValuesAreCombinedInOrderAndCopiedFewTimes(t *testing.T) {
	var text strings.Builder
	for i := range 20_000 {
		text.WriteString(strconv.Itoa(i) + ",\n")
	}
	joined := strings.ReplaceAll(text.String(), "\n", "")
	underOneKey := func(_ *mrapp.Task, lines iter.Seq[[]byte], emit func(string, []byte)) error {
		for line := range lines {
			emit("all", line)
		}
		return nil
	}
	for name, codec := range map[string]mrapp.Codec[[]byte]{"owned": mrapp.Bytes, "borrowed": mrapp.BorrowedBytes} {
		var handled atomic.Int64
		shuffle := mrapp.Shuffle[string, []byte]{Value: codec, Combine: func(earlier, later []byte) []byte {
			handled.Add(int64(len(earlier) + len(later)))
			return append(earlier, later...)
		}}
		b := newBare(t)
		if err := b.run(mrapp.NewJob("join", mrapp.BorrowedLines, underOneKey, shuffle, mrapp.Identity, mrapp.Text), b.inputs(t, text.String())); err != nil {
			t.Fatal(err)
		}
		if got := b.files["part-r-00000"].String(); got != "all\t"+joined+"\n" {
			t.Errorf("%s: the output is %d bytes, and starts %.60q", name, len(got), got)
		}
		if copies := handled.Load() / int64(len(joined)); copies > 20 {
			t.Errorf("%s: Combine saw each byte %d times", name, copies)
		}
	}
}
