package aggregate

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestResultsAreTheSameWithACombiner(t *testing.T) {
	for _, c := range []struct{ key, values, want string }{
		{"LongValueSum:a:b", "1,+2,-7", "a:b=-4"},
		{"longvaluemax:a", "-3,-2,-9", "a=-2"},
		{"LongValueMin:", "3,2,9", "=2"},
		{"DoubleValueSum:a", "9999999, 0.5,5e-1", "a=1.0E7"},
		{"StringValueMax:a", "b,,ab", "a=b"},
		{"StringValueMin:a", "b,,ab", "a="},
		{"UniqValueCount:a", "x,y,x", "a=2"},
		{"ValueHistogram:a", "x,y\t3,y", "a=2\t1\t4\t4\t2.5\t1.5"},
	} {
		values := bytes.Split([]byte(c.values), []byte(","))
		aggregators := New()
		combined := [][]byte{values[0]}
		keep := func(_, value []byte) { combined = append(combined, bytes.Clone(value)) }
		if err := aggregators.Combine([]byte(c.key), slices.Values(values[1:]), keep); err != nil {
			t.Fatal(err)
		}
		for _, input := range [][][]byte{values, combined} {
			var got string
			err := aggregators.Reduce([]byte(c.key), slices.Values(input), func(key, value []byte) { got = string(key) + "=" + string(value) })
			if err != nil || got != c.want {
				t.Errorf("%s of %q: %q, %v; want %q", c.key, input, got, err, c.want)
			}
		}
	}
}

func TestBadRecordsAreNamed(t *testing.T) {
	for key, want := range map[string]string{"word": "LongValueSum", "Sum:word": `"Sum:word"`, "LongValueSum:a": `"1 "`} {
		err := New().Reduce([]byte(key), slices.Values([][]byte{[]byte("1 ")}), nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("key %s: error %v, want it to hold %s", key, err, want)
		}
	}
}
