package seqfile

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/compress"
)

type record struct{ key, value string }

var layouts = map[string]Header{
	"plain":  {KeyClass: "k", ValueClass: "v"},
	"record": {KeyClass: "k", ValueClass: "v", Codec: compress.Snappy},
	"block":  {KeyClass: "k", ValueClass: "v", Codec: compress.Snappy, Block: true},
}

func randomRecords(seed uint64, n int) (records []record) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for range n {
		records = append(records, record{strings.Repeat("k", rng.IntN(4)), strings.Repeat("\xff", rng.IntN(24))})
	}
	return records
}

func write(t testing.TB, h Header, records []record) []byte {
	var file bytes.Buffer
	w := NewWriter(&file, h)
	w.Interval = 30
	for _, r := range records {
		if err := w.Write([]byte(r.key), []byte(r.value)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(file []byte, size int) (records []record, err error) {
	for start := 0; start < len(file); start += size {
		r, err := NewReader(bytes.NewReader(file), int64(start+size), 1000)
		if err == nil && start > 0 {
			err = r.Restart(bytes.NewReader(file[start:]), int64(start))
		}
		for err == nil {
			var key, value []byte
			if key, value, err = r.Next(); err == nil {
				records = append(records, record{string(key), string(value)})
			}
		}
		if !errors.Is(err, io.EOF) {
			return records, err
		}
	}
	return records, nil
}

func TestEveryRangeSizeGivesEachRecordOnce(t *testing.T) {
	for name, h := range layouts {
		for seed := range 3 {
			want := randomRecords(uint64(seed), seed*5)
			file := write(t, h, want)
			for size := 1; size <= len(file); size++ {
				if got, err := read(file, size); err != nil || !slices.Equal(got, want) {
					t.Fatalf("%s, seed %d, ranges of %d: %d records, %v; want %d", name, seed, size, len(got), err, len(want))
				}
			}
		}
	}
}

// The format has no trailer, so only a cut between records can go unnoticed.
func TestTruncationInsideARecordIsAnError(t *testing.T) {
	for name, h := range layouts {
		want := randomRecords(1, 8)
		file := write(t, h, want)
		unnoticed := 0
		for n := 1; n < len(file); n++ {
			got, err := read(file[:n], n)
			if !slices.Equal(got, want[:len(got)]) || err != nil && !errors.Is(err, errTruncated) {
				t.Fatalf("%s cut at %d: %q, %v", name, n, got, err)
			}
			if err == nil {
				unnoticed++
			}
		}
		if unnoticed > 2*len(want) { // after each record, and after each sync
			t.Errorf("%s: %d cuts went unnoticed", name, unnoticed)
		}
	}
}

func TestDamagedSyncIsAnErrorAtEveryRangeSize(t *testing.T) {
	for name, h := range layouts {
		file := write(t, h, randomRecords(1, 6))
		r, _ := NewReader(bytes.NewReader(file), 0, 0)
		file[bytes.LastIndex(file, r.marker[:])]++
		for size := 1; size <= len(file); size++ {
			if _, err := read(file, size); err == nil {
				t.Fatalf("%s in ranges of %d: no error", name, size)
			}
		}
	}
}

func TestOtherFilesAreRefusedByName(t *testing.T) {
	for file, want := range map[string]string{
		"plain text": "not a SequenceFile", "SEQ\x07": "version 7",
		"SEQ\x06\x01k\x01v\x01\x00\x08LzoCodec": "LZO",
	} {
		if _, err := read([]byte(file), 99); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestAFileCannotHoldItsOwnMarker(t *testing.T) {
	first := record{"a", "b"}
	earlier := write(t, layouts["plain"], []record{first})
	w := NewWriter(io.Discard, layouts["plain"])
	if err := w.Write([]byte(first.key), []byte(first.value)); err != nil {
		t.Fatal(err)
	}
	if err := w.Write(nil, earlier); err == nil {
		t.Fatal("a false sync was written")
	}
}

func FuzzReader(f *testing.F) {
	for _, h := range layouts {
		f.Add(write(f, h, randomRecords(1, 4)), uint8(50))
	}
	f.Fuzz(func(t *testing.T, file []byte, size uint8) {
		_, _ = read(file, 20+int(size)) // must not panic
		records, err := read(file, len(file))
		if err != nil {
			return
		}
		again := write(t, Header{Codec: compress.LZ4, Block: true}, records)
		if got, err := read(again, len(again)); err == nil && !slices.Equal(got, records) {
			t.Fatalf("got %q, want %q", got, records)
		}
	})
}
