package pipe

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRecordsDoNotDependOnHowOutputArrives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := []string{"a", "b", ";", "\v", "é", "\x8a\xba", "longer", strings.Repeat("long", 14), ":", ":", "\n", "\n", "key:1\n", "\r"}
		pieces := rapid.SampledFrom(all[:len(all)-rapid.IntRange(0, 1).Draw(t, "without CR")])
		output := strings.Join(rapid.SliceOfN(pieces, rapid.IntRange(0, 100).Draw(t, "length"), -1).Draw(t, "output"), "")
		longestRead := rapid.SampledFrom([]int{5, 1000}).Draw(t, "longest read")
		separator := rapid.SampledFrom([]string{":", ":", "::", "\xba", "\n"}).Draw(t, "separator")
		keyFields := rapid.SampledFrom([]int{1, 1, 0, 2, 3}).Draw(t, "key fields")

		var want, got [][2]string
		for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(output)) {
			line = strings.TrimSuffix(line, "\n")
			record := [2]string{line, ""}
			if fields := strings.Split(line, separator); 0 < keyFields && keyFields < len(fields) {
				record = [2]string{strings.Join(fields[:keyFields], separator), strings.Join(fields[keyFields:], separator)}
			}
			want = append(want, record)
		}
		buffer := outputBuffer{decode: DecodeLines(separator, keyFields), limit: 1 << 20, emit: func(key, value []byte) {
			got = append(got, [2]string{string(key), string(value)})
		}}
		for rest, end := output, false; !end; {
			n := copy(buffer.room(), rest[:min(len(rest), rapid.IntRange(1, longestRead).Draw(t, "read"))])
			rest, end = rest[n:], n == 0
			if err := buffer.grew(n, end); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestStderrLosesOnlyInterceptedLines(t *testing.T) {
	long := strings.Repeat("x", 2*maxStderrLine) + "\n"
	var log bytes.Buffer
	d := diagnostics{log: &log, intercept: func(line []byte) bool { return string(line) == "mine" }}
	for rest, end := "a\r\nmine\n"+long+"mine\r\nb", false; !end; {
		n := copy(d.room(), rest[:min(len(rest), 1001)])
		rest, end = rest[n:], n == 0
		d.grew(n, end)
	}
	if want := "a\r\n" + long + "b"; log.String() != want {
		t.Errorf("the log has %d bytes, want %d", log.Len(), len(want))
	}
}

func roundTrip() (run func(), size int) {
	encode, decode := EncodeLines("\t"), DecodeLines("\t", 1)
	data := bytes.Repeat([]byte("thread\t1\n"), 10_000)
	out := make([]byte, 0, len(data))
	emit := func(key, value []byte) { out = encode(out, key, value) }
	return func() {
		out = out[:0]
		_, _ = decode(data, true, emit)
	}, len(data)
}

func TestLinesAllocateNothing(t *testing.T) {
	run, _ := roundTrip()
	if allocs := testing.AllocsPerRun(3, run); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkLines(b *testing.B) {
	run, size := roundTrip()
	b.SetBytes(int64(size))
	for b.Loop() {
		run()
	}
}
