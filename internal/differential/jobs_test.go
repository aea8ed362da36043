//go:build hadoop

package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/jobs"
	"github.com/bobbin/bobbin/mrapp/mrtest"
)

func proseFiles(t *testing.T) string {
	return writeFiles(t, map[string]string{"a": seededProse(2000), "b": seededProse(3), "empty": ""})
}

// joinedParts returns the part files as one text, in the order of their names.
func joinedParts(t *testing.T, dir string) (text string) {
	files := readOutput(t, dir)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text += files[name]
	}
	return text
}

// sortedLines hides the order of a key's values, which Hadoop does not keep.
func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

func TestWordCount(t *testing.T) {
	t.Parallel()
	sum := examplesPackage + "WordCount$IntSumReducer"
	compareJob(t, jobs.WordCount(), conf.Config{
		reduces: "5", maxSplit: "50000", keyClass: ioPackage + "Text", valueClass: ioPackage + "IntWritable",
		mapperClass: examplesPackage + "WordCount$TokenizerMapper", reducerClass: sum, "mapreduce.job.combine.class": sum,
	}, proseFiles(t))
}

func TestSort(t *testing.T) {
	t.Parallel()
	input := proseFiles(t)
	want, _ := onHadoop(t, conf.Config{mapperClass: "AnyJob$ValueAsKey", keyClass: ioPackage + "Text", valueClass: ioPackage + "NullWritable"}, input)
	got := onBobbin(t, jobs.Sort(), conf.Config{reduces: "7", maxSplit: "50000"}, input)
	sameText(t, "the joined parts", joinedParts(t, got.Output), joinedParts(t, want))
}

func TestSessions(t *testing.T) {
	t.Parallel()
	clicks := seededLines(5000, func(rng *rand.Rand, _ int) string {
		return fmt.Sprintf("usér%d\t%d\t/page\n", rng.IntN(1+rng.IntN(300)), 1_700_000_000+600*rng.IntN(200))
	})
	compareJob(t, jobs.Sessions(), conf.Config{
		reduces: "3", maxSplit: "50000", keyClass: ioPackage + "Text", valueClass: ioPackage + "LongWritable",
		mapperClass: "AnyJob$Clicks", reducerClass: "AnyJob$Visits",
		"mapreduce.job.partitioner.class": "AnyJob$ByUser", "mapreduce.job.output.group.comparator.class": "AnyJob$SameUser",
	}, writeFiles(t, map[string]string{"in": clicks}))
}

func TestGrep(t *testing.T) {
	t.Parallel()
	input := proseFiles(t)
	for _, args := range [][]string{{`été[0-9]+`}, {`(the|x)([1-3])\b`, "2"}} {
		output := newOutput(t)
		hadoop(t, examplesPackage+"Grep", append([]string{input, output}, args...)...)
		result, err := mrtest.Drive(t, jobs.Grep(), mrapp.Options{Inputs: []string{input}, Args: args})
		if err != nil {
			t.Fatal(err)
		}
		got, want := joinedParts(t, result.Output), joinedParts(t, output)
		sameText(t, "the matches", sortedLines(got), sortedLines(want))
		sameText(t, "the order of counts", firstColumn(got), firstColumn(want))
	}
}

func firstColumn(text string) (column string) {
	for line := range strings.Lines(text) {
		first, _, _ := strings.Cut(line, "\t")
		column += first + "\n"
	}
	return column
}

func TestJoin(t *testing.T) {
	t.Parallel()
	var tables []string
	for n := range 3 { // sorted, as Hadoop's join needs
		table := seededLines(30+n, func(rng *rand.Rand, i int) string { return fmt.Sprintf("k%02d\tv%d.%d\n", rng.IntN(25), n, i) })
		tables = append(tables, writeFiles(t, map[string]string{"in": sortedLines(table)}))
	}
	for op, value := range map[string]string{"inner": libPackage + "join.TupleWritable", "outer": libPackage + "join.TupleWritable", "override": ioPackage + "Text"} {
		output := newOutput(t)
		hadoop(t, examplesPackage+"Join", slices.Concat([]string{
			"-r", "0", "-joinOp", op, "-inFormat", keyValueInput[inputClass], "-outFormat", libPackage + "output.TextOutputFormat",
			"-outKey", ioPackage + "Text", "-outValue", value,
		}, tables, []string{output})...)
		got := onBobbin(t, jobs.Join(), conf.Config{"join.op": op, reduces: "2"}, tables...)
		sameText(t, op, sortedLines(joinedParts(t, got.Output)), sortedLines(joinedParts(t, output)))
	}
}

func TestTeraSuite(t *testing.T) {
	t.Parallel()
	const tera = examplesPackage + "terasort.Tera"
	config := conf.Config{"mapreduce.job.maps": "3", "mapreduce.terasort.num-rows": "10001"}
	rows, generated := newOutput(t), onBobbin(t, jobs.TeraGen(), config)
	log := hadoop(t, tera+"Gen", withOptions(config, "10001", rows)...)
	sameText(t, "the rows", joinedParts(t, generated.Output), joinedParts(t, rows)) // The local runner makes one file.
	if sum := generated.Counters["TeraGen"]["CHECKSUM"]; !strings.Contains(log, fmt.Sprintf("CHECKSUM=%d\n", sum)) {
		t.Errorf("Hadoop's checksum is not %d:\n%s", sum, log)
	}

	theirs, ours := newOutput(t), onBobbin(t, jobs.TeraSort(), conf.Config{reduces: "4"}, rows).Output
	hadoop(t, tera+"Sort", rows, theirs)
	sorted := readOutput(t, theirs)["part-r-00000"]
	sameText(t, "the sorted rows", joinedParts(t, ours), sorted)

	// Each validates the other's output.
	report := newOutput(t)
	hadoop(t, tera+"Validate", ours, report)
	sameOutput(t, onBobbin(t, jobs.TeraValidate(), nil, theirs).Output, report)
}
