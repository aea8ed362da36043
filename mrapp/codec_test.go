package mrapp_test

import (
	"bytes"
	"cmp"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/mrapp"
)

func checkCodec[T any](t *testing.T, codec mrapp.Codec[T], values *rapid.Generator[T], compare func(a, b T) int) {
	t.Helper()
	// Inside a pair, an encoding must also end by itself.
	pairs := mrapp.PairOf(codec, mrapp.Int)
	rapid.Check(t, func(t *rapid.T) {
		a, b := values.Draw(t, "a"), values.Draw(t, "b")
		x, y := codec.Encoder()(nil, a), codec.Encoder()(nil, b)
		if back, err := codec.Decoder()(x); err != nil || compare(a, back) != 0 || bytes.Compare(x, y) != compare(a, b) {
			t.Fatalf("%x and %x; the first decodes to %v, %v", x, y, back, err)
		}
		x, y = pairs.Encoder()(nil, mrapp.Pair[T, int]{a, 900}), pairs.Encoder()(nil, mrapp.Pair[T, int]{b, -900})
		back, err := pairs.Decoder()(x)
		if err != nil || compare(a, back.First) != 0 || back.Second != 900 || bytes.Compare(x, y) != cmp.Or(compare(a, b), 1) {
			t.Fatalf("pairs %x and %x; the first decodes to %v, %v", x, y, back, err)
		}
	})
}

func TestCodecsKeepValuesAndTheirOrder(t *testing.T) {
	texts := rapid.StringOf(rapid.RuneFrom([]rune("\x00\x01\x02aaaaaaÿ")))
	checkCodec(t, mrapp.String, texts, strings.Compare)
	checkCodec(t, mrapp.Bytes, rapid.SliceOf(rapid.Byte()), bytes.Compare)
	checkCodec(t, mrapp.Int64, rapid.Int64(), cmp.Compare)
	checkCodec(t, mrapp.Uint64, rapid.Uint64(), cmp.Compare)
	checkCodec(t, mrapp.CodecFor[int8](), rapid.Int8(), cmp.Compare)
	checkCodec(t, mrapp.Float64, rapid.Float64().Filter(func(f float64) bool { return f != 0 }), cmp.Compare)
	checkCodec(t, mrapp.Time, rapid.Map(rapid.Int64(), func(n int64) time.Time { return time.Unix(0, n) }), time.Time.Compare)
	checkCodec(t, mrapp.CodecFor[[]string](), rapid.SliceOf(texts), slices.Compare)
	checkCodec(t, mrapp.Descending(mrapp.String), texts, func(a, b string) int { return strings.Compare(b, a) })
	checkCodec(t, mrapp.NewCodec(
		func(dst []byte, s string) []byte { return append(dst, s...) },
		func(src []byte) (string, error) { return string(src), nil }), texts, strings.Compare)

	type triple = mrapp.Triple[string, bool, int32]
	triples := rapid.Custom(func(t *rapid.T) triple { return triple{texts.Draw(t, "text"), true, rapid.Int32().Draw(t, "n")} })
	byFields := func(a, b triple) int { return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Third, b.Third)) }
	checkCodec(t, mrapp.CodecFor[triple](), triples, byFields)
	checkCodec(t, mrapp.TripleOf(mrapp.String, mrapp.Bool, mrapp.Int32), triples, byFields)
}

func TestNestedValuesSurvive(t *testing.T) {
	type nested struct {
		hidden   [2]uint16
		Set, Nil *string
		Counts   map[string][]float32
	}
	want := nested{[2]uint16{1, 65535}, new("x"), nil, map[string][]float32{"a": {1.5, -2}, "b": {3}, "": nil}}
	codec := mrapp.CodecFor[nested]()
	if got, err := codec.Decoder()(codec.Encoder()(nil, want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestKeysLandWhereHadoopPutsThem(t *testing.T) {
	const n = math.MaxInt32
	for key, hash := range map[string]int32{"": 1, "a": 128, "hello": 127791473, "hello world": 1923188771, "é": -1017, "😀": 350296} {
		if got, want := mrapp.String.Partitioner()(key, n), int(hash&n); got != want {
			t.Errorf("%q: got %d, want %d", key, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		key, hash := rapid.SliceOfN(rapid.Byte(), 8, 40).Draw(t, "key"), int32(1)
		for _, b := range key {
			hash = 31*hash + int32(int8(b))
		}
		if got := mrapp.Bytes.Partitioner()(key, n); got != int(hash&n)%n {
			t.Fatalf("got %d for hash %d", got, hash)
		}
	})
	got := []int{mrapp.Int64.Partitioner()(4294967298, n), mrapp.Int32.Partitioner()(-5, 7), mrapp.CodecFor[int16]().Partitioner()(-5, 7)}
	if !slices.Equal(got, []int{2, 4, 4}) {
		t.Errorf("integers went to %v", got)
	}
}

func TestFormatter(t *testing.T) {
	type row struct {
		name    string
		Skipped mrapp.None
		Address netip.Addr
		Wait    time.Duration
		Count   *int
		Floats  mrapp.Triple[float64, float64, float32]
	}
	got := mrapp.Formatter[row]("|")(nil, row{"x", mrapp.None{}, netip.IPv6Loopback(), time.Second, new(3), mrapp.Triple[float64, float64, float32]{1e7, -1.5e-4, 2}})
	if want := "x|::1|1s|3|1.0E7|-1.5E-4|2.0"; string(got) != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func FuzzWords(f *testing.F) {
	for n := range 140 {
		f.Add(strings.Repeat("w", n) + " \t\x08\x0e\x1f!\xa0\x89\v\f\r\nend")
		f.Add(strings.Repeat("ab ", 50)[:n])
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\v\f\r", r) })
		if got := slices.Collect(mrapp.Words(text)); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
