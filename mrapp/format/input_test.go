package format_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

type pair = mrapp.Pair[string, string]

func randomText(rng *rand.Rand, alphabet string, most int) string {
	b := make([]byte, rng.IntN(most+1))
	for i := range b {
		b[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return string(b)
}

// forms calls test with seeded sources, each with a way in which people save lines.
func forms(t *testing.T, test func(rng *rand.Rand, saveLines func([]string) string)) {
	for seed := range uint64(10) {
		test(rand.New(rand.NewPCG(seed, 0)), func(lines []string) string {
			end := []string{"\n", "\r\n", "\r"}[seed%3]
			text := strings.Join(lines, end) + end
			switch seed % 5 {
			case 1:
				return save(t, "in", "\ufeff"+text)
			case 2:
				return save(t, "in.gz", text)
			case 3:
				return save(t, "in", inUTF16(text))
			}
			return save(t, "in", text)
		})
	}
}

func TestKeyValueLines(t *testing.T) {
	forms(t, func(rng *rand.Rand, saveLines func([]string) string) {
		want, lines := []pair{{First: "alone"}}, []string{"alone"}
		for range 5 {
			p := pair{First: randomText(rng, "ab", 3), Second: randomText(rng, "c\t", 3)}
			want, lines = append(want, p), append(lines, p.First+"\t"+p.Second)
		}
		exactlyOnce(t, format.KeyValueLines, saveLines(lines), itself, want)
	})
	got, err := read(t, format.KeyValueLines, save(t, "in", "a:b::\xff::d"), conf.Config{"mapreduce.input.keyvaluelinerecordreader.key.value.separator": "::"})
	if want := []pair{{First: "a:b", Second: "\xff::d"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNLinesGivesEachMapItsLines(t *testing.T) {
	check := func(path string, lines []string, config conf.Config) {
		t.Helper()
		for n := 1; n <= len(lines)+1; n += 1 + n/8*50 {
			var got [][]string
			err := walk(t, format.NLines(mrapp.Lines, n), path, config, func(split int, line string) {
				if split == len(got) {
					got = append(got, nil)
				}
				got[split] = append(got[split], line)
			})
			if want := slices.Collect(slices.Chunk(lines, n)); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%d lines a map: got %q, %v; want %q", n, got, err, want)
			}
		}
	}
	forms(t, func(rng *rand.Rand, saveLines func([]string) string) {
		lines := []string{""} // Hadoop delivers an empty first line twice.
		for range 12 {
			lines = append(lines, randomText(rng, "ab", rng.IntN(2)*600))
		}
		check(saveLines(lines), lines, nil)
	})
	paragraphs := slices.Repeat([]string{"a\nb", "", strings.Repeat("c", 700)}, 3)
	check(save(t, "in", strings.Join(paragraphs, "\n\n")), paragraphs, conf.Config{"textinputformat.record.delimiter": "\n\n"})
	check(save(t, "in", ""), nil, nil)
}

func TestFixedLength(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for size := 1; size < 8; size++ {
		var want []string
		for range size - 1 {
			want = append(want, (randomText(rng, "a\n\x00\xff", size) + "0123456")[:size])
		}
		for _, name := range []string{"in", "in.zst"} {
			exactlyOnce(t, format.FixedLength(size), save(t, name, strings.Join(want, "")), func(b []byte) string { return string(b) }, want)
		}
	}
	large := randomText(rng, "abcdefg", 1<<20)
	large = large[:len(large)/7*7]
	if got, err := read(t, format.FixedLength(7), save(t, "in", large), nil); err != nil || string(slices.Concat(got...)) != large {
		t.Errorf("records that were kept have changed, or: %v", err)
	}
	for size := 1; size < 12; size++ {
		_, err := read(t, format.FixedLength(4), save(t, "in", "aaaabbbbcc"), splitSize(size))
		wantError(t, err, "offset 8", "2 of its 4 bytes")
	}
	_, err := read(t, format.FixedLength(0), save(t, "in", "a"), nil)
	wantError(t, err, "fixedlengthinputformat.record.length")
}

func TestWholeFile(t *testing.T) {
	for name, content := range map[string]string{"a.zip": "PK\x03\x04\x00", "b.bz2": "two\nlines\n", "empty": ""} {
		path := save(t, name, content)
		exactlyOnce(t, format.WholeFile, path, func(f format.File) pair { return pair{First: f.Path, Second: string(f.Content)} },
			[]pair{{First: path, Second: content}})
	}
	for _, name := range []string{"in", "in.gz"} {
		_, err := read(t, format.WholeFile, save(t, name, strings.Repeat("a", 101)), conf.Config{"mapreduce.input.linerecordreader.line.maxlength": "100"})
		wantError(t, err, "limit of 100 bytes")
	}
}

type event struct {
	Name string   `json:"name"`
	Tags []string `json:"tags,omitempty"`
}

func TestJSONLines(t *testing.T) {
	forms(t, func(rng *rand.Rand, saveLines func([]string) string) {
		var want []event
		lines := []string{" "}
		for range 3 {
			e := event{Name: randomText(rng, "a\"\n", 3)}
			if rng.IntN(2) == 0 {
				e.Tags = []string{"é"}
			}
			line, _ := json.Marshal(e)
			want, lines = append(want, e), append(lines, string(line), "")
		}
		exactlyOnce(t, format.JSONLines[event](), saveLines(lines), itself, want)
	})
	for _, bad := range []string{`{"name":`, `{"name":1}`, `{} {}`, "{\"name\":\"\xe9\"}", "name"} {
		_, err := read(t, format.JSONLines[event](), save(t, "in", "{}\n"+bad+"\n{}\n"), nil)
		if wantError(t, err, "offset 3", "JSON"); !errors.Is(err, engine.ErrBadInput) {
			t.Errorf("%q would be retried", bad)
		}
	}
}

func TestJSONLinesTakesTheTypesOfEncodingJSON(t *testing.T) {
	type record struct {
		ID   json.Number
		Rest json.RawMessage
	}
	got, err := read(t, format.JSONLines[record](), save(t, "in", `{"id":12345678901234567890,"rest":[1, 2],"other":0}`), nil)
	if want := []record{{"12345678901234567890", json.RawMessage("[1, 2]")}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s, %v", got, err)
	}
}

func fields(r format.Row) []string { return r.Fields }

func TestCSV(t *testing.T) {
	forms(t, func(rng *rand.Rand, saveLines func([]string) string) {
		comma := string(",;\t"[rng.IntN(3)])
		all, lines := [][]string{{"Id", "note "}}, []string{comma, "Id" + comma + "note ", ""}
		var swapped [][]string
		for range 3 {
			id, note := randomText(rng, "12", 2), randomText(rng, "a\n\","+comma, 4)
			all, swapped = append(all, []string{id, note}), append(swapped, []string{note, id})
			lines = append(lines, id+comma+`"`+strings.ReplaceAll(note, `"`, `""`)+`"`)
		}
		path := saveLines(append(lines, comma))
		exactlyOnce(t, format.CSV(format.CSVOptions{}), path, fields, all)
		exactlyOnce(t, format.CSV(format.CSVOptions{Columns: []string{"note", "id"}}), path, fields, swapped)
		exactlyOnce(t, format.CSV(format.CSVOptions{Header: true}), path, func(r format.Row) []string {
			return []string{r.Get("NOTE"), r.Get("Id")}
		}, swapped)
	})
	for _, empty := range []string{"", "\n", "a,b", "a,b\n"} {
		exactlyOnce(t, format.CSV(format.CSVOptions{Header: true}), save(t, "in", empty), fields, nil)
	}
	exactlyOnce(t, format.CSV(format.CSVOptions{Header: true}), save(t, "in", "a, b\n1, 2\n  \n3,\" 4\"\n"), fields,
		[][]string{{"1", "2"}, {"3", " 4"}})
	exactlyOnce(t, format.CSV(format.CSVOptions{SkipLines: 1, Ragged: true, Separator: ':'}), save(t, "in", "Title\na:b\n\xff\n"), fields,
		[][]string{{"a", "b"}, {"\xff"}})
}

func TestCSVFaultsAtEverySplitSize(t *testing.T) {
	for file, want := range map[string][]string{
		"a,b\n1,2\n3\n4,5\n":         {"offset 8", "has 1 fields", "first has 2"},
		"\ufeffa,b\n1,2\n3,\"4\n5,6": {"offset 11", "never closed"},
		"Sales\na,b\n1,2\n":          {`no column "a"`, "bobbin.csv.skip.lines"},
		"a,a\n1,2\n":                 {`more than one column "a"`},
		"PAR1\x15\x04\x15":           {"Parquet"},
	} {
		path := save(t, "in", file)
		for size := range len(file) {
			_, err := read(t, format.CSV(format.CSVOptions{Columns: []string{"a"}}), path, splitSize(size+1))
			wantError(t, err, want...)
		}
	}
}

func TestTruncatedCompressedInputFails(t *testing.T) {
	path := save(t, "in.gz", strings.Repeat("[1,2]\n", 100))
	if info, err := os.Stat(path); err != nil || os.Truncate(path, info.Size()-3) != nil {
		t.Fatal("cannot truncate the file")
	}
	_, csvErr := read(t, format.CSV(format.CSVOptions{}), path, nil)
	_, jsonErr := read(t, format.JSONLines[[]int](), path, nil)
	_, fixedErr := read(t, format.FixedLength(6), path, nil)
	_, wholeErr := read(t, format.WholeFile, path, nil)
	_, linesErr := read(t, format.NLines(mrapp.Lines, 7), path, nil)
	for _, err := range []error{csvErr, jsonErr, fixedErr, wholeErr, linesErr} {
		wantError(t, err, "truncated")
	}
}
