package csvscan

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// scan reads a file in ranges of the given size; 0 reads it as one stream.
func scan(file []byte, o Options, size int) (records [][]string, err error) {
	for start := 0; start < len(file); start += size {
		src := bytes.NewReader(file)
		s, err := New(src, o)
		if err == nil && size > 0 {
			err = s.Restrict(src, int64(start), int64(start+size))
		}
		for err == nil {
			var text []byte
			var spans []Span
			if text, spans, err = s.Next(); err == nil {
				var record []string
				for _, span := range spans {
					record = append(record, string(text[span.Start:span.End]))
				}
				records = append(records, record)
			}
		}
		if !errors.Is(err, io.EOF) {
			return nil, err
		}
		if size == 0 {
			break
		}
	}
	return records, nil
}

// checkRanges requires that ranges give what one stream does: the same records, or a failure.
func checkRanges(t *testing.T, file []byte, o Options, sizes ...int) (records [][]string, ok bool) {
	t.Helper()
	want, wantErr := scan(file, o, 0)
	for _, size := range sizes {
		if got, err := scan(file, o, size); (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q with %+v in ranges of %d:\n got %q, %v\nwant %q, %v", file, o, size, got, err, want, wantErr)
		}
	}
	return want, wantErr == nil
}

func everySize(file []byte) (sizes []int) {
	for size := range file {
		sizes = append(sizes, size+1)
	}
	return sizes
}

func TestEveryRangeSizeGivesEachRecordOnce(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		// Without ordinary bytes no quote is known, which takes the slow way.
		alphabet := []string{"ab,\"\n", ",\"\n", "\n", "abc"}[seed%4]
		var want [][]string
		for range 1 + rng.IntN(6) {
			record := make([]string, 2+rng.IntN(2))
			for i := range record {
				for range rng.IntN(4) {
					record[i] += string(alphabet[rng.IntN(len(alphabet))])
				}
			}
			want = append(want, record)
		}
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.UseCRLF = rng.IntN(2) == 0
		if err := w.WriteAll(want); err != nil {
			t.Fatal(err)
		}
		o := Options{Comma: ',', MaxRecord: 100, MaxQuoted: 6 + rng.IntN(2)*100}
		if got, _ := checkRanges(t, file.Bytes(), o, everySize(file.Bytes())...); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
		damaged := file.Bytes()
		damaged[rng.IntN(len(damaged))] = "\"a,\n"[rng.IntN(4)]
		checkRanges(t, damaged, o, everySize(damaged)...)
	}
}

func TestRangesOfAFileLargerThanTheBuffer(t *testing.T) {
	plain, odd := strings.Repeat("plain,row\n", 3000), strings.Repeat("\"\n\",\"\"\n", 3000)
	file := []byte(plain + odd + "\"" + plain + "\",x\n" + plain)
	records, _ := checkRanges(t, file, Options{MaxRecord: 1 << 20, MaxQuoted: len(plain)}, 4095, 4096, 4097, 9001, 70000)
	if len(records) != 9001 {
		t.Fatalf("got %d records", len(records))
	}
}

func TestFilesAsSpreadsheetsSaveThem(t *testing.T) {
	want := [][]string{{"name", "sum"}, {"a", "1,5"}}
	for _, file := range []string{
		"name,sum\na,\"1,5\"", "\xef\xbb\xbf\"name\",sum\r\n\r\na,\"1,5\"\r\n", "name,sum\ra,\"1,5\"\r",
		"name;sum\na;1,5\n", "\nname\tsum\na\t1,5\n", "name|sum\na|1,5\n", "sep=:\r\nname:sum\r\na:1,5\r\n",
	} {
		if got, _ := checkRanges(t, []byte(file), Options{MaxRecord: 99, MaxQuoted: 99}, everySize([]byte(file))...); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %q", file, got)
		}
	}
	titled := []byte("Report \"Q1\r\n\r\nname,sum\r\na,\"1,5\"\r\n")
	if got, _ := checkRanges(t, titled, Options{SkipLines: 2, MaxRecord: 99, MaxQuoted: 99}, everySize(titled)...); !reflect.DeepEqual(got, want) {
		t.Errorf("under a title: got %q", got)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"a,b\"c\n":                     "field 2: a field that is not quoted",
		"\"a\"b,c\n":                   "field 1: a closing quote",
		"a,\"b\n":                      "field 2: a quoted field is never closed",
		"\"\n\n\n\n\n\n\n\n\n\"\n":     "limit of 8 bytes",
		strings.Repeat("x", 21) + "\n": "limit of 20 bytes",
		"a;1,5\nb;2,5\n":               "name the separator",
	} {
		if _, err := scan([]byte(file), Options{MaxRecord: 20, MaxQuoted: 8}, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add([]byte("a,\"b\n\"\"c\"\r\n\"\n\",\n"), uint8(3), uint8(5))
	f.Fuzz(func(t *testing.T, file []byte, size, maxQuoted uint8) {
		if len(file) > 300 {
			return
		}
		checkRanges(t, file, Options{MaxRecord: 200, MaxQuoted: int(maxQuoted)}, int(size)+1)
		// The standard library has no lone CR, byte order mark or separator hint.
		if bytes.ContainsAny(bytes.ReplaceAll(file, []byte("\r\n"), nil), "\r\ufeff=") {
			return
		}
		r := csv.NewReader(bytes.NewReader(file))
		r.FieldsPerRecord = -1
		want, wantErr := r.ReadAll()
		got, err := scan(file, Options{Comma: ',', MaxRecord: 300, MaxQuoted: 300}, 0)
		if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, %v; encoding/csv has %q, %v", got, err, want, wantErr)
		}
	})
}
