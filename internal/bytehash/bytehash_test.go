package bytehash

import (
	"testing"

	"pgregory.net/rapid"
)

func TestExtendEqualsAStepForEachByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start, data := rapid.Int32().Draw(t, "start"), rapid.SliceOfN(rapid.Byte(), rapid.IntRange(0, 40).Draw(t, "least"), -1).Draw(t, "data")
		want := start
		for _, b := range data {
			want = 31*want + int32(int8(b))
		}
		if got := Extend(start, data); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}
