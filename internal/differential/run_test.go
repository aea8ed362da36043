//go:build hadoop

package differential

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/mrtest"
)

// Both systems get the same configuration. Bobbin ignores the Java classes in it.
const (
	reduces      = "mapreduce.job.reduces"
	maxSplit     = "mapreduce.input.fileinputformat.split.maxsize"
	inputClass   = "mapreduce.job.inputformat.class"
	outputClass  = "mapreduce.job.outputformat.class"
	mapperClass  = "mapreduce.job.map.class"
	reducerClass = "mapreduce.job.reduce.class"
	keyClass     = "mapreduce.job.output.key.class"
	valueClass   = "mapreduce.job.output.value.class"

	ioPackage       = "org.apache.hadoop.io."
	libPackage      = "org.apache.hadoop.mapreduce.lib."
	examplesPackage = "org.apache.hadoop.examples."
)

func merged(configs ...conf.Config) conf.Config {
	all := conf.Config{}
	for _, c := range configs {
		maps.Copy(all, c)
	}
	return all
}

func withOptions(config conf.Config, args ...string) (words []string) {
	for _, name := range slices.Sorted(maps.Keys(config)) {
		words = append(words, "-D", name+"="+config[name])
	}
	return append(words, args...)
}

// onHadoop runs the job that config describes.
func onHadoop(t *testing.T, config conf.Config, input string) (output, log string) {
	t.Helper()
	output = newOutput(t)
	return output, hadoop(t, "AnyJob", withOptions(config, input, output)...)
}

func onBobbin(t *testing.T, job *mrapp.Job, config conf.Config, inputs ...string) *mrtest.Result {
	t.Helper()
	result, err := mrtest.Run(t, job, mrapp.Options{Inputs: inputs, Config: config})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// compareJob requires the same files, and the same record counters.
func compareJob(t *testing.T, job *mrapp.Job, config conf.Config, input string) {
	t.Helper()
	got := onBobbin(t, job, config, input)
	want, log := onHadoop(t, config, input)
	sameOutput(t, got.Output, want)
	for name, shown := range map[string]string{
		"MAP_INPUT_RECORDS": "Map input records", "MAP_OUTPUT_RECORDS": "Map output records", "REDUCE_INPUT_GROUPS": "Reduce input groups",
	} {
		// The job's totals are logged last.
		var theirs int64
		if i := strings.LastIndex(log, shown+"="); i >= 0 {
			_, _ = fmt.Sscan(log[i+len(shown)+1:], &theirs)
		}
		if ours := got.Counters["org.apache.hadoop.mapreduce.TaskCounter"][name]; ours != theirs {
			t.Errorf("%s is %d on Bobbin, and %d on Hadoop", name, ours, theirs)
		}
	}
}

// withOffset is Hadoop's identity mapper for formats whose key is the record's offset.
func withOffset[R any](t *mrapp.Task, records iter.Seq[R], emit func(int64, R)) error {
	for record := range records {
		emit(t.InputOffset(), record)
	}
	return nil
}

// seededLines joins n lines made from one seeded source.
func seededLines(n int, line func(rng *rand.Rand, i int) string) string {
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	var b strings.Builder
	for i := range n {
		b.WriteString(line(rng, i))
	}
	return b.String()
}

// seededProse has words of several scripts, blank lines, and all three line ends.
func seededProse(lines int) string {
	stems := []string{"the", "été", "😀", "данные", "x", "a-rather-long-hyphenated-word"}
	return seededLines(lines, func(rng *rand.Rand, _ int) (line string) {
		for range rng.IntN(12) {
			line += fmt.Sprint(stems[rng.IntN(len(stems))], rng.IntN(1+rng.IntN(99)), []string{" ", "  ", "\t", "\f"}[rng.IntN(4)])
		}
		return line + []string{"\n", "\r\n", "\r"}[rng.IntN(3)]
	})
}

// seededTable has n lines of key<TAB>value. The keys differ, so no order of values matters.
func seededTable(n int) string {
	return seededLines(n, func(rng *rand.Rand, i int) string {
		return fmt.Sprintf("%xé%d\t%s\n", rng.Uint32(), i, strings.Repeat("value\t", rng.IntN(30)))
	})
}
