package format_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format"
	"github.com/bobbin/bobbin/mrapp/mrtest"
	"github.com/bobbin/bobbin/mrapp/totalorder"
)

// tryWrite runs a job of one map.
func tryWrite[K, V any](t *testing.T, out func() mrapp.OutputFormat[K, V], config conf.Config, body func(*mrapp.Task, func(K, V))) (*mrtest.Result, error) {
	mapper := func(task *mrapp.Task, _ iter.Seq[string], emit func(K, V)) error { body(task, emit); return nil }
	return mrtest.Run(t, mrapp.NewMapJob("write", mrapp.Lines, mapper, out), mrapp.Options{Inputs: []string{save(t, "in", "")}, Config: config})
}

func write[K, V any](t *testing.T, out func() mrapp.OutputFormat[K, V], config conf.Config, body func(*mrapp.Task, func(K, V))) *mrtest.Result {
	t.Helper()
	result, err := tryWrite(t, out, config, body)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func one[K, V any](key K, value V) func(*mrapp.Task, func(K, V)) {
	return func(_ *mrapp.Task, emit func(K, V)) { emit(key, value) }
}

func each[K, V any](pairs []mrapp.Pair[K, V]) func(*mrapp.Task, func(K, V)) {
	return func(_ *mrapp.Task, emit func(K, V)) {
		for _, p := range pairs {
			emit(p.First, p.Second)
		}
	}
}

const part = "part-m-00000"

func wantPart(t *testing.T, result *mrtest.Result, want string) {
	t.Helper()
	if got := result.Files()[part]; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCSVOutput(t *testing.T) {
	type sale struct {
		Item  string
		Price float64
		Where pair
	}
	withHeader := mrapp.To(format.CSVFormat[int, sale]{Header: []string{"id", "item", "price", "town", "a;b"}, Separator: ';'})
	wantPart(t, write(t, withHeader, nil, one(7, sale{`5" disk`, 1.5, pair{First: "two\nlines"}})),
		"id;item;price;town;\"a;b\"\n7;\"5\"\" disk\";1.5;\"two\nlines\";\n")
	_, err := tryWrite(t, mrapp.To(format.CSVFormat[int, int]{Header: []string{"a"}}), nil, one(1, 2))
	wantError(t, err, "2 fields", "header has 1")
}

func TestCSVOutputReadsBack(t *testing.T) {
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var want [][]string
		result := write(t, format.CSVOutput[mrapp.None, []string], nil, func(_ *mrapp.Task, emit func(mrapp.None, []string)) {
			for range 12 {
				row := make([]string, 1+seed%3)
				for i := range row {
					row[i] = randomText(rng, "a,;\t\"\n ", 2)
				}
				emit(mrapp.None{}, row)
				want = append(want, row)
			}
		})
		exactlyOnce(t, format.CSV(format.CSVOptions{}), filepath.Join(result.Output, part), fields, want)
	}
}

func TestJSONLinesOutput(t *testing.T) {
	wantPart(t, write(t, format.JSONLinesOutput, nil, each([]mrapp.Pair[string, map[string]int]{{First: "<é>\n", Second: map[string]int{"b": 1, "a": 2}}, {}})),
		`{"key":"<é>\n","value":{"a":2,"b":1}}`+"\n"+`{"key":"","value":null}`+"\n")
	wantPart(t, write(t, format.JSONLinesOutput, nil, one(mrapp.None{}, event{Name: "a"})), `{"name":"a"}`+"\n")
	wantPart(t, write(t, format.JSONLinesOutput, nil, one(1, mrapp.None{})), "1\n")
	_, err := tryWrite(t, format.JSONLinesOutput, nil, one("\xff", 1))
	wantError(t, err, "UTF-8")
	_, err = tryWrite(t, format.JSONLinesOutput, nil, one("a", math.NaN()))
	wantError(t, err, "NaN")
}

// point stands for a Java class that writes two shorts.
type point struct{ x, y uint16 }

func (*point) JavaClass() string { return "example.Point" }

func (p *point) AppendBinary(dst []byte) ([]byte, error) {
	return binary.BigEndian.AppendUint32(dst, uint32(p.x)<<16|uint32(p.y)), nil
}

func (p *point) UnmarshalBinary(src []byte) error {
	if len(src) != 4 {
		return errors.New("a point has 4 bytes")
	}
	*p = point{binary.BigEndian.Uint16(src), binary.BigEndian.Uint16(src[2:])}
	return nil
}

func TestSequenceFileReadsBackInEveryLayout(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var want []mrapp.Pair[string, point]
	for range 12 {
		want = append(want, mrapp.Pair[string, point]{First: randomText(rng, "a\xff", 9), Second: point{uint16(rng.Uint32()), 0xffff}})
	}
	for _, layout := range []string{"NONE", "RECORD", "BLOCK"} {
		config := conf.Config{
			"mapreduce.output.fileoutputformat.compress.codec": "snappy", "mapreduce.output.fileoutputformat.compress.type": layout,
			"io.seqfile.compress.blocksize": "30",
		}
		result := write(t, format.SequenceFileOutput, config, each(want))
		wantPart(t, write(t, format.SequenceFileOutput, config, each(want)), result.Files()[part])
		exactlyOnce(t, format.SequenceFile[string, point](), filepath.Join(result.Output, part), itself, want)
	}
}

func TestSequenceFileTypes(t *testing.T) {
	result := write(t, format.SequenceFileOutput, nil, one(format.VLong(-300), float32(0.5)))
	got, err := read(t, format.SequenceFile[int16, float64](), result.Output, nil)
	if want := []mrapp.Pair[int16, float64]{{First: -300, Second: 0.5}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = read(t, format.SequenceFile[int8, mrapp.None](), result.Output, nil)
	wantError(t, err, "-300 does not fit")
	_, err = read(t, format.SequenceFile[int, string](), result.Output, nil)
	wantError(t, err, "FloatWritable", "Go type string")
	_, err = read(t, format.SequenceFile[int, []int](), result.Output, nil)
	wantError(t, err, "[]int", "format.Writable")
	_, err = read(t, mrapp.Lines, result.Output, nil)
	wantError(t, err, "SequenceFile, not text")
	exactlyOnce(t, format.SequenceFileAsText, save(t, "empty", ""), itself, nil)
}

// Hadoop 3.4.2 wrote the files, from the lines "0" to "9" and their offsets.
func TestHadoopsSequenceFiles(t *testing.T) {
	var want []pair
	for i := range 10 {
		want = append(want, pair{First: fmt.Sprint(2 * i), Second: fmt.Sprint(i)})
	}
	for _, name := range []string{"plain.seq", "record-deflate.seq", "block-lz4.seq"} {
		if got, err := read(t, format.SequenceFileAsText, filepath.Join("testdata", name), nil); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestNamedOutputs(t *testing.T) {
	result := write(t, mrapp.Text[string, int], nil, func(task *mrapp.Task, emit func(string, int)) {
		format.Named(task, "unused", mrapp.Text[int, int])
		reject := format.Named(task, "bad/rejects", format.JSONLinesOutput[mrapp.None, string])
		emit("a", 1)
		reject(mrapp.None{}, "b")
		reject(mrapp.None{}, "c")
	})
	if got, want := result.Files(), map[string]string{part: "a\t1\n", "bad/rejects-m-00000": "\"b\"\n\"c\"\n"}; !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	_, err := tryWrite(t, mrapp.Text[int, int], nil, func(task *mrapp.Task, emit func(int, int)) {
		format.Named(task, "part", mrapp.Text[int, int])(1, 2)
	})
	wantError(t, err, part)
}

func TestNamedOutputOfAMapperThatIsAlsoSampled(t *testing.T) {
	mapper := func(task *mrapp.Task, lines iter.Seq[string], emit func(string, mrapp.None)) error {
		seen := format.Named(task, "seen", mrapp.Text[string, mrapp.None])
		return mrapp.Keys(task, lines, func(line string, none mrapp.None) { emit(line, none); seen(line, none) })
	}
	job := mrapp.NewJob("sort", mrapp.Lines, mapper, totalorder.Sampled(mrapp.Shuffle[string, mrapp.None]{}), mrapp.Identity, mrapp.Text)
	result, err := mrtest.Run(t, job, mrapp.Options{Inputs: []string{save(t, "in", "b\na\n")}, Config: conf.Config{"mapreduce.job.reduces": "2"}})
	if want := map[string]string{"part-r-00000": "a\n", "part-r-00001": "b\n", "seen-m-00000": "b\na\n"}; err != nil || !maps.Equal(result.Files(), want) {
		t.Errorf("got %q, %v", result.Files(), err)
	}
}

func TestPartitionedOutput(t *testing.T) {
	byKey := format.Partitioned(mrapp.Text, func(key string, _ int) string { return format.Partition("k", key) })
	result := write(t, byKey, nil, each([]mrapp.Pair[string, int]{{First: "../é"}, {Second: 1}, {First: "../é", Second: 2}}))
	want := map[string]string{"k=..%2Fé/" + part: "../é\t0\n../é\t2\n", "k=__HIVE_DEFAULT_PARTITION__/" + part: "\t1\n"}
	if got := result.Files(); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	for _, name := range []string{"..", "/tmp", "a/_b", ""} {
		_, err := tryWrite(t, format.Partitioned(mrapp.Text, func(key string, _ int) string { return key }), nil, one(name, 1))
		wantError(t, err, fmt.Sprintf("%q", name))
	}
}

func TestPartitionedOutputLosesNothingWhenFilesMustClose(t *testing.T) {
	config := conf.Config{"mapreduce.map.memory.mb": "128", "mapreduce.output.fileoutputformat.compress.codec": "lz4"}
	var want []string
	result := write(t, format.Partitioned(mrapp.Text, func(key, _ int) string { return fmt.Sprint("d", key) }), config, func(_ *mrapp.Task, emit func(int, int)) {
		for i := range 40 {
			emit(i%20, i)
			want = append(want, fmt.Sprintf("%d\t%d", i%20, i))
		}
	})
	got, err := read(t, mrapp.Lines, result.Output+"/*", nil)
	byKey := func(a, b string) int { return strings.Compare(strings.Fields(a)[0], strings.Fields(b)[0]) }
	slices.SortStableFunc(got, byKey)
	slices.SortStableFunc(want, byKey)
	if files := len(result.Files()); err != nil || files <= 20 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q in %d files, %v", got, files, err)
	}
}
