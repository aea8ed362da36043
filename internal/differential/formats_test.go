//go:build hadoop

package differential

import (
	"fmt"
	"iter"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/compress"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/format"
	"github.com/bobbin/bobbin/mrapp/totalorder"
)

var (
	textPairs     = conf.Config{keyClass: ioPackage + "Text", valueClass: ioPackage + "Text"}
	keyValueInput = merged(textPairs, conf.Config{inputClass: libPackage + "input.KeyValueTextInputFormat"})
	sequenceInput = conf.Config{inputClass: libPackage + "input.SequenceFileInputFormat"}
	mapOnly       = conf.Config{reduces: "0"}
)

func offsetJob[R any](in mrapp.InputFormat[R], mapper mrapp.Mapper[R, int64, string]) *mrapp.Job {
	return mrapp.NewJob("offsets", in, mapper, mrapp.Shuffle[int64, string]{}, mrapp.Identity, mrapp.Text)
}

func pairJob[K, V any](in mrapp.InputFormat[mrapp.Pair[K, V]], out func() mrapp.OutputFormat[K, V]) *mrapp.Job {
	return mrapp.NewJob("pairs", in, mrapp.Pairs, mrapp.Shuffle[K, V]{}, mrapp.Identity, out)
}

func TestTextInput(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		text   string
		config conf.Config
	}{
		"line ends and a mark": {"\ufeff" + seededProse(300) + "\xff\xfe no end", conf.Config{maxSplit: "5000", reduces: "3"}},
		"delimiter":            {"a||b\nc||||d|e||", conf.Config{maxSplit: "4", "textinputformat.record.delimiter": "||"}},
		"separator":            {"a\n\nb\n", conf.Config{"mapreduce.output.textoutputformat.separator": ", "}},
		"empty file":           {"", conf.Config{reduces: "2"}},
		"only a mark":          {"\ufeff", nil},
		"map only":             {"b\na\n", mapOnly},
		"base name":            {"a\n", conf.Config{"mapreduce.output.basename": "result"}},
		"lazy output": {"a\nb\n", conf.Config{
			reduces: "4", "bobbin.output.lazy": "true", outputClass: libPackage + "output.LazyOutputFormat",
			"mapreduce.output.lazyoutputformat.outputformat": libPackage + "output.TextOutputFormat",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			compareJob(t, offsetJob(mrapp.Lines, withOffset), c.config, writeFiles(t, map[string]string{"in": c.text}))
		})
	}
}

func TestListing(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, map[string]string{"a/1": "a1\n", "a/_x": "hidden\n", "a/.y": "hidden\n", "b/2": "b2\n", "c/d/3": "cd3\n"})
	config := merged(keyValueInput, conf.Config{"mapreduce.input.fileinputformat.input.dir.recursive": "true"})
	for _, input := range []string{"@", "@/{a,b}", "@/[^c]/?", "@/b,@/b/2,@/*/d"} {
		compareJob(t, pairJob(format.KeyValueLines, mrapp.Text), config, strings.ReplaceAll(input, "@", dir))
	}
}

func TestKeyValueInput(t *testing.T) {
	t.Parallel()
	input := writeFiles(t, map[string]string{"in": seededTable(200) + "no separator\n\tno key\n"})
	for _, separator := range []string{"\t", "v"} {
		config := merged(keyValueInput, conf.Config{reduces: "3", maxSplit: "9000", "mapreduce.input.keyvaluelinerecordreader.key.value.separator": separator})
		compareJob(t, pairJob(format.KeyValueLines, mrapp.Text), config, input)
	}
}

func TestNLineInput(t *testing.T) {
	t.Parallel()
	// Hadoop numbers its maps by falling size.
	input := writeFiles(t, map[string]string{"in": "the longest\nlines\r\nshorter\n\nend"})
	config := merged(mapOnly, conf.Config{inputClass: libPackage + "input.NLineInputFormat", "mapreduce.input.lineinputformat.linespermap": "2"})
	compareJob(t, offsetJob(format.NLines(mrapp.Lines, 0), withOffset), config, input)
}

func TestFixedLengthInput(t *testing.T) {
	t.Parallel()
	inHex := func(task *mrapp.Task, records iter.Seq[[]byte], emit func(int64, string)) error {
		return withOffset(task, records, func(offset int64, record []byte) { emit(offset, fmt.Sprintf("% x", record)) })
	}
	compareJob(t, offsetJob(format.FixedLength(0), inHex), conf.Config{
		inputClass: libPackage + "input.FixedLengthInputFormat", valueClass: ioPackage + "BytesWritable",
		"fixedlengthinputformat.record.length": "7", maxSplit: "200", reduces: "2",
	}, writeFiles(t, map[string]string{"in": seededProse(50)[:700]}))
}

func TestNamedAndPartitionedOutputs(t *testing.T) {
	t.Parallel()
	scatter := func(task *mrapp.Task, groups iter.Seq2[int64, *mrapp.Values[string]], even func(int64, string)) error {
		odd := format.Named(task, "odd", mrapp.Text[int64, string])
		for offset, line := range mrapp.Flatten(groups) {
			[]func(int64, string){even, odd}[offset%2](offset, line)
		}
		return nil
	}
	byDigit := format.Partitioned(mrapp.Text, func(offset int64, _ string) string { return format.Partition("digit", fmt.Sprint(offset%10)) })
	compareJob(t, mrapp.NewJob("scatter", mrapp.Lines, withOffset, mrapp.Shuffle[int64, string]{}, scatter, byDigit), conf.Config{
		reduces: "3", reducerClass: "AnyJob$Scatter", outputClass: libPackage + "output.LazyOutputFormat",
		"mapreduce.output.lazyoutputformat.outputformat": libPackage + "output.TextOutputFormat",
	}, writeFiles(t, map[string]string{"in": seededProse(40)}))
}

func TestHadoopsPartitionFile(t *testing.T) {
	t.Parallel()
	input := writeFiles(t, map[string]string{"in": seededTable(500)})
	config := merged(keyValueInput, conf.Config{
		reduces: "4", "mapreduce.job.partitioner.class": libPackage + "partition.TotalOrderPartitioner",
		"mapreduce.totalorderpartitioner.path": filepath.Join(t.TempDir(), "_partition.lst"),
	})
	hadoop(t, "WritePartitionFile", withOptions(config, input)...)
	shuffle := totalorder.Sampled(mrapp.Shuffle[string, string]{})
	compareJob(t, mrapp.NewJob("ranges", format.KeyValueLines, mrapp.Pairs, shuffle, mrapp.Identity, mrapp.Text), config, input)
}

// javaCodecs leaves out zstd, for which Hadoop needs a native library that its jars lack.
var javaCodecs = []compress.Codec{compress.Gzip, compress.Bzip2, compress.Deflate, compress.Snappy, compress.LZ4}

func compressedWith(codec compress.Codec) conf.Config {
	if codec == compress.None {
		return nil
	}
	return conf.Config{"mapreduce.output.fileoutputformat.compress": "true", "mapreduce.output.fileoutputformat.compress.codec": codec.HadoopClass()}
}

// crossRead has each system write the table and the other read it back. Bobbin's
// jobs are store and load; Hadoop's are described by the same two configurations.
func crossRead(t *testing.T, table string, store, load *mrapp.Job, storing, loading conf.Config) {
	input, want := writeFiles(t, map[string]string{"in": table, "empty": ""}), map[string]string{"_SUCCESS": ""}
	storing, loading = merged(storing, mapOnly, conf.Config{"bobbin.input.pack": "false"}), merged(loading, textPairs, conf.Config{maxSplit: "300000"})
	maps.Copy(want, readOutput(t, onBobbin(t, pairJob(format.KeyValueLines, mrapp.Text), nil, input).Output))

	theirs, _ := onHadoop(t, merged(keyValueInput, storing), input)
	sameFiles(t, readOutput(t, onBobbin(t, load, loading, theirs).Output), want)
	loaded, _ := onHadoop(t, loading, onBobbin(t, store, storing, input).Output)
	sameFiles(t, want, readOutput(t, loaded))
}

// longLine is larger than a codec's buffer, which makes Hadoop cut a block into chunks.
var longLine = "long\t" + strings.Repeat("0123456789", 30_000) + "\n"

func TestCodecsInBothDirections(t *testing.T) {
	t.Parallel()
	job := pairJob(format.KeyValueLines, mrapp.Text)
	for _, codec := range javaCodecs {
		t.Run(codec.String(), func(t *testing.T) {
			crossRead(t, seededTable(3000)+longLine, job, job, compressedWith(codec), keyValueInput)
		})
	}
}

// Hadoop's zstd codec wraps the library of the zstd program, which stands in for it.
func TestZstdInBothDirections(t *testing.T) {
	t.Parallel()
	table := seededTable(3000) + longLine
	input := filepath.Join(writeFiles(t, map[string]string{"in": table}), "in")
	if out, err := exec.Command("zstd", "-q", "--no-check", input).CombinedOutput(); err != nil {
		t.Fatalf("zstd: %v\n%s", err, out)
	}
	result := onBobbin(t, pairJob(format.KeyValueLines, mrapp.Text), merged(mapOnly, compressedWith(compress.Zstd)), input+".zst")
	got, err := exec.Command("zstd", "-dc", filepath.Join(result.Output, "part-m-00000.zst")).Output()
	if err != nil {
		t.Fatal(err)
	}
	sameText(t, "the table", string(got), table)
}

func TestSequenceFilesInBothDirections(t *testing.T) {
	t.Parallel()
	store, load := pairJob(format.KeyValueLines, format.SequenceFileOutput), pairJob(format.SequenceFile[string, string](), mrapp.Text)
	test := func(layout string, codec compress.Codec, rows int) {
		t.Run(layout+" "+codec.String(), func(t *testing.T) {
			crossRead(t, seededTable(rows)+longLine, store, load, merged(compressedWith(codec), conf.Config{
				outputClass: libPackage + "output.SequenceFileOutputFormat", "io.seqfile.compress.blocksize": "50000",
				"mapreduce.output.fileoutputformat.compress.type": layout,
			}), sequenceInput)
		})
	}
	test("NONE", compress.None, 3000)
	for _, codec := range javaCodecs {
		test("RECORD", codec, 30)
		test("BLOCK", codec, 3000)
	}
}

func TestWritablesInBothDirections(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	hadoop(t, "WriteWritables", dir)
	// Bobbin prints each file, and copies it through its Go type. Hadoop prints originals and copies.
	var originals, copies []string
	for class, job := range map[string]*mrapp.Job{
		"Text": copyAs[string](), "BytesWritable": copyAs[[]byte](), "NullWritable": copyAs[mrapp.None](), "BooleanWritable": copyAs[bool](),
		"ByteWritable": copyAs[int8](), "ShortWritable": copyAs[int16](), "IntWritable": copyAs[int32](), "LongWritable": copyAs[int](),
		"VIntWritable": copyAs[format.VInt](), "VLongWritable": copyAs[format.VLong](), "FloatWritable": copyAs[float32](), "DoubleWritable": copyAs[float64](),
	} {
		original := filepath.Join(dir, class)
		originals, copies = append(originals, original), append(copies, onBobbin(t, job, mapOnly, original).Output)
	}
	config := merged(mapOnly, conf.Config{inputClass: libPackage + "input.SequenceFileAsTextInputFormat", "bobbin.input.pack": "false"})
	// Hadoop numbers its parts by size.
	parts := func(dir string) string { return strings.Join(slices.Sorted(maps.Values(readOutput(t, dir))), "\n") }
	printed := parts(onBobbin(t, pairJob(format.SequenceFileAsText, mrapp.Text), config, originals...).Output)
	for name, inputs := range map[string][]string{"originals": originals, "copies": copies} {
		want, _ := onHadoop(t, config, strings.Join(inputs, ","))
		sameText(t, name, printed, parts(want))
	}
}

func copyAs[V any]() *mrapp.Job {
	return pairJob(format.SequenceFile[int32, V](), format.SequenceFileOutput)
}
