package keyfield

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func mustParse(t rapid.TB, options, separator string) Selector {
	selector, _, err := Parse(options, separator)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

func TestHashesAreHadoops(t *testing.T) {
	for _, c := range []struct {
		options, key string
		want         int32
	}{
		{"-k1,1", "hello\tx", 99162322},
		{"-k1,1", "é\tx", 2147481670},
		{"", "é", 233},
		{"", "😀", 0xD83D*31 + 0xDE00},
		{"", "\xe2\x82a", 0xFFFD*31 + 'a'},
		{"-k1,2", "a\tb\tc", 93594},
		{"-k1,1 -k 2,2", "a\tb\tc", 3105},
		{"-k2", "a\tb\tc", 94556},
		{"-k1.2,1.3", "hello", 3239},
		{"-k3,3", "a\tb", 0},
		{"-k1,1", "", 0},
	} {
		if got := mustParse(t, c.options, "\t").Hash([]byte(c.key)) & math.MaxInt32; got != c.want {
			t.Errorf("%q on %q: hash %d, want %d", c.options, c.key, got, c.want)
		}
	}
}

func TestOrder(t *testing.T) {
	for options, sorted := range map[string][]string{
		"-n":            {"-10", "-9.5", "-9", "-.5", "0", "abc", ".5", "1", "1e3", "1.25", "5a", "5b", "007", "10", strings.Repeat("9", 249), "1" + strings.Repeat("0", 600)},
		"-rn":           {"10", "9", "-1"},
		"-r":            {"b", "ab", "a\x01", "a\x00", "a", ""},
		"-k2,2nr -k1,1": {"z::10", "a::9", "b::9.0", "a"},
		"-k2,2":         {"b", "a::::x", "c::a", "a::b"},
		"-r -k2n -k1,1": {"b::1", "a::1", "c::2"},
	} {
		selector := mustParse(t, options, "::")
		got := slices.Clone(sorted)
		slices.Reverse(got)
		slices.SortFunc(got, func(a, b string) int {
			return bytes.Compare(selector.AppendSortKey(nil, []byte(a)), selector.AppendSortKey(nil, []byte(b)))
		})
		if !slices.Equal(got, sorted) {
			t.Errorf("%s gives %.20q, want %.20q", options, got, sorted)
		}
	}
}

func TestSortKeysOrderNumbersThenText(t *testing.T) {
	number := rapid.StringMatching(`-?[0-9]{1,3}(\.[019]{1,3})?`)
	text := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 2, 'a', 0xfe, 0xff}), 1, 4)
	selector := mustParse(t, "-k1,1n -k2,2r", "\t")
	rapid.Check(t, func(t *rapid.T) {
		draw := func() (value *big.Rat, field, key, sortKey []byte) {
			digits, field := number.Draw(t, "number"), text.Draw(t, "text")
			value, _ = new(big.Rat).SetString(digits + "e0")
			key = append([]byte(digits+"\t"), field...)
			sortKey = selector.AppendSortKey(nil, key)
			if got := selector.Key(sortKey); !bytes.Equal(got, key) {
				t.Fatalf("key %q came back as %q", key, got)
			}
			return value, field, key, sortKey
		}
		valueA, fieldA, keyA, a := draw()
		valueB, fieldB, keyB, b := draw()
		want := cmp.Or(valueA.Cmp(valueB), -bytes.Compare(fieldA, fieldB), bytes.Compare(keyA, keyB))
		if got := bytes.Compare(a, b); got != want {
			t.Fatalf("%q against %q: %d, want %d", keyA, keyB, got, want)
		}
	})
}

func TestMalformedOptionsAreRefused(t *testing.T) {
	for _, options := range []string{"-k", "-k0", "-k1.0", "-k1,", "-kx", "-k1,2g", "-k-1", "-k1,2,3"} {
		if _, _, err := Parse(options, "\t"); err == nil || !strings.Contains(err.Error(), options) {
			t.Errorf("%s: error %v", options, err)
		}
	}
	if _, ignored, _ := Parse("-k1 -t, -n", "\t"); !slices.Equal(ignored, []string{"-t,"}) {
		t.Errorf("ignored words: %q", ignored)
	}
}
