package runfile

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the fixture")

func sample() (records []string) {
	for i := range 40 {
		records = append(records, fmt.Sprintf("key-%03d=%s", i/2, strings.Repeat("v", i*i%200)))
	}
	return records
}

func write(tb testing.TB, records []string, blockSize int, compress bool) []byte {
	var out bytes.Buffer
	w := NewWriter(&out, blockSize, compress)
	for _, record := range records {
		key, value, _ := strings.Cut(record, "=")
		if err := w.Add([]byte(key), []byte(value)); err != nil {
			tb.Fatal(err)
		}
	}
	if err := w.End(); err != nil {
		tb.Fatal(err)
	}
	return out.Bytes()
}

func read(run Run, err error) (records []string, _ error) {
	if err != nil {
		return nil, err
	}
	var r Reader
	for r.Reset(run); r.Next(); {
		records = append(records, string(r.Key)+"="+string(r.Value))
	}
	return records, r.Err()
}

func readFile(b []byte) ([]string, error) { return read(InFile(bytes.NewReader(b), 0, int64(len(b)))) }

func TestFixture(t *testing.T) {
	const path = "testdata/v1.run"
	if *update {
		if err := os.WriteFile(path, write(t, sample(), 200, true), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := readFile(stored); err != nil || !slices.Equal(got, sample()) {
		t.Fatalf("got %q, %v", got, err)
	}
	stored[len(stored)-5]++
	if _, err := readFile(stored); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Fatalf("a newer version gave %v", err)
	}
}

func TestEveryFlippedByteAndEveryCutIsNoticed(t *testing.T) {
	for _, compress := range []bool{false, true} {
		stored := write(t, sample(), 300, compress)
		for i := range stored {
			stored[i] ^= 0x10
			if _, err := readFile(stored); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("byte %d flipped: %v", i, err)
			}
			stored[i] ^= 0x10
			if _, err := readFile(stored[:i]); i > 0 && !errors.Is(err, ErrCorrupt) {
				t.Fatalf("cut at %d: %v", i, err)
			}
		}
	}
}

func TestSharedPrefix(t *testing.T) {
	for n := range 150 {
		a := make([]byte, n)
		for i := range a {
			a[i] = byte(37 * i)
		}
		for want := range n + 1 {
			b := slices.Concat(a[:want], []byte{byte(37*want) ^ 1<<((n+want)%8)}, a[min(want+1, n):])
			if got, cut := SharedPrefix(a, b), SharedPrefix(a, a[:want]); got != want || cut != want {
				t.Fatalf("length %d: got %d and %d, want %d", n, got, cut, want)
			}
		}
	}
}

// FuzzReader reads any bytes as a run in memory, where no checksum shields the parser.
func FuzzReader(f *testing.F) {
	f.Add(write(f, sample()[:8], 50, false))
	f.Add(write(f, sample()[:20], 300, true))
	f.Fuzz(func(t *testing.T, stored []byte) {
		run, err := InMemory(stored)
		if run.ReaderMemory() > 1<<20 {
			return
		}
		if _, err := read(run, err); err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("=,a=1,a=2,ab=,b="+strings.Repeat("long", 100), uint8(20), true)
	f.Fuzz(func(t *testing.T, text string, blockSize uint8, compress bool) {
		records := strings.Split(text, ",")
		for i := range records {
			records[i] += "="
		}
		stored := write(t, records, int(blockSize), compress)
		fromFile, fileErr := readFile(stored)
		fromMemory, memoryErr := read(InMemory(stored))
		if err := errors.Join(fileErr, memoryErr); err != nil || !slices.Equal(fromFile, records) || !slices.Equal(fromMemory, records) {
			t.Fatalf("got %q and %q, %v", fromFile, fromMemory, err)
		}
	})
}
