package writable

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"
)

func unhex(t testing.TB, text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestForms(t *testing.T) {
	for _, c := range []struct {
		class, serialised, text, typed string
		hash                           int32
	}{
		{"Text", "02 c3a9", "é", "07 00000002 c3a9", -1017},
		{"BytesWritable", "00000002 ff01", "ff 01", "00 00000002 ff01", 931},
		{"IntWritable", "fffffffb", "-5", "03 fffffffb", -5},
		{"LongWritable", "0000000100000002", "4294967298", "04 0000000100000002", 2},
		{"VIntWritable", "8770", "-113", "03 ffffff8f", -113},
		{"VLongWritable", "8e0100", "256", "04 0000000000000100", 256},
		{"DoubleWritable", "3fb999999999999a", "0.1", "06 3fb999999999999a", -1717986918},
		{"FloatWritable", "3dcccccd", "0.1", "05 3dcccccd", 0x3dcccccd},
		{"BooleanWritable", "01", "true", "02 01", 0},
	} {
		typ, err := ByClass(io + c.class)
		if err != nil {
			t.Fatal(err)
		}
		serialised := unhex(t, c.serialised)
		payload, err := typ.Payload(serialised)
		if err != nil {
			t.Fatal(err)
		}
		if got := typ.AppendSerialised(nil, payload); string(got) != string(serialised) {
			t.Errorf("%s is serialised as %x", c.class, got)
		}
		if got := typ.AppendText(nil, payload); string(got) != c.text {
			t.Errorf("%s prints as %q, want %q", c.class, got, c.text)
		}
		if got := typ.AppendTyped(nil, payload); string(got) != string(unhex(t, c.typed)) {
			t.Errorf("%s as typed bytes is %x, want %s", c.class, got, c.typed)
		}
		if got := typ.Hash(payload); got != c.hash {
			t.Errorf("%s hashes to %d, want %d", c.class, got, c.hash)
		}
		if _, err := typ.Payload(serialised[:len(serialised)-1]); err == nil {
			t.Errorf("a short %s was accepted", c.class)
		}
	}
}

func TestDoublesPrintAsInJava(t *testing.T) {
	for want, x := range map[string]float64{
		"23.0": 23, "0.0": 0, "1.0E7": 1e7, "9999999.5": 9999999.5, "0.001": 1e-3, "-1.25E-4": -1.25e-4, "-Infinity": math.Inf(-1),
	} {
		if got := AppendDouble(nil, x, 64); string(got) != want {
			t.Errorf("%v prints as %s, want %s", x, got, want)
		}
	}
}

const nested = "08 00000003 0700000001 61 09 0300000001 0201 ff 0a 00000001 0105 0000000002 ff01"

func TestNestedTypedBytes(t *testing.T) {
	value := unhex(t, nested)
	if got, want := TypedBytes.AppendText(nil, value), "[a, [1, true], {5=ff01}]"; string(got) != want {
		t.Errorf("printed as %s, want %s", got, want)
	}
	for n := range value {
		if size, err := TypedSize(value[:n]); size != 0 || err != nil {
			t.Errorf("its first %d bytes have size %d, error %v", n, size, err)
		}
	}
	if size, _ := TypedSize(append(value, 3)); size != len(value) {
		t.Errorf("size %d, want %d", size, len(value))
	}
}

func FuzzTypedBytes(f *testing.F) {
	f.Add(unhex(f, nested))
	f.Fuzz(func(t *testing.T, data []byte) {
		if size, _ := TypedSize(data); size > 0 {
			if _, rest := appendTypedText(nil, data); len(rest) != len(data)-size {
				t.Fatalf("a value of %d bytes was printed from %d", size, len(data)-len(rest))
			}
		}
	})
}
