//go:build hadoop

package differential

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/bobbin/bobbin/internal/compress"
)

const streamJob = "org.apache.hadoop.streaming.StreamJob"

var bobbinBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "bobbin")
	if out, err := exec.Command("go", "build", "-o", path, "../../cmd/bobbin").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
})

// bobbinStreaming runs the real command, on a private cluster.
func bobbinStreaming(t *testing.T, args ...string) (log string) {
	t.Helper()
	binary, err := bobbinBinary()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), binary, append([]string{"streaming"}, args...)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + scratch, "HADOOP_CONF_DIR=" + scratch}
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("bobbin streaming %q: %v\n%s", args, err, out)
	}
	return string(out)
}

// TestStreaming runs each command line of testdata/streaming.txt on both systems.
func TestStreaming(t *testing.T) {
	table, err := os.ReadFile("testdata/streaming.txt")
	if err != nil {
		t.Fatal(err)
	}
	dir := streamingInputs(t)
	for entry := range strings.SplitSeq(string(table), "\n== ") {
		title, line, _ := strings.Cut(entry, "\n")
		if strings.HasPrefix(title, "#") {
			continue
		}
		name, mode, _ := strings.Cut(title, ": ")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := func(output string) []string {
				return slices.Concat([]string{"-jt", "local"}, shellWords(t, dir, line), []string{"-output", output})
			}
			ours, theirs := newOutput(t), newOutput(t)
			ourLog, theirLog := bobbinStreaming(t, args(ours)...), hadoop(t, streamJob, args(theirs)...)
			compareStreaming(t, mode, ours, theirs)
			totals := theirLog[strings.LastIndex(theirLog, "Counters: "):] // each task logs its own before
			for _, counter := range regexp.MustCompile(`(?m)^\t\t(test_\w+)=(-?\d+)$`).FindAllStringSubmatch(totals, -1) {
				if !regexp.MustCompile(`(?m)^ *` + counter[1] + ` +` + counter[2] + `$`).MatchString(ourLog) {
					t.Errorf("Hadoop counted %s=%s, and Bobbin:\n%s", counter[1], counter[2], ourLog)
				}
			}
			if mode == "counters" && !strings.Contains(theirLog, "\t\ttest_") {
				t.Errorf("Hadoop printed no counter:\n%s", theirLog)
			}
		})
	}
}

func compareStreaming(t *testing.T, mode, ours, theirs string) {
	if mode == "sequence files" {
		// Their sync markers are random, so Hadoop reads both back.
		asText := func(dir string) string {
			out := newOutput(t)
			hadoop(t, streamJob, "-inputformat", "SequenceFileAsTextInputFormat", "-input", dir+"/part-*", "-output", out, "-mapper", "cat", "-reducer", "NONE")
			return out
		}
		ours, theirs = asText(ours), asText(theirs)
	}
	got, want := readOutput(t, ours), readOutput(t, theirs)
	if mode == "any value order" {
		for _, files := range []map[string]string{got, want} {
			for name, text := range files {
				files[name] = sortValues(text)
			}
		}
	}
	if mode != "empty" && !slices.ContainsFunc(slices.Collect(maps.Values(want)), func(text string) bool { return text != "" }) {
		t.Error("the case shows nothing: Hadoop's output is empty")
	}
	sameFiles(t, got, want)
}

// sortValues sorts each run of lines that share a first field, whose order Hadoop leaves open.
func sortValues(text string) string {
	key := func(line string) string { return strings.SplitN(line, "\t", 2)[0] }
	lines := strings.SplitAfter(text, "\n")
	for start, end := 0, 0; start < len(lines); start = end {
		for end < len(lines) && key(lines[end]) == key(lines[start]) {
			end++
		}
		slices.Sort(lines[start:end])
	}
	return strings.Join(lines, "")
}

// shellWords lets a shell cut a command line, as it would for a user.
func shellWords(t *testing.T, dir, line string) []string {
	shell := exec.Command("bash", "-c", `set -f; printf '%s\0' `+strings.ReplaceAll(strings.TrimSpace(line), "\n", " "))
	shell.Env = []string{"D=" + dir, "LIB=org.apache.hadoop.mapred.lib", "MR=org.apache.hadoop.mapred", "CODEC=org.apache.hadoop.io.compress"}
	out, err := shell.Output()
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

// streamingInputs writes the inputs and scripts. No two files of a directory
// have the same size, since Hadoop numbers equal splits in no fixed order.
func streamingInputs(t *testing.T) string {
	random := rand.New(rand.NewPCG(6, 6))
	words := strings.Fields("the of and spool thread é 😀 Zebra needle a b ab warp weft 10 9 -3")
	word := func() string { return words[random.IntN(len(words))] }
	lines := func(n int, line func(i int) string) string {
		var text strings.Builder
		for i := range n {
			text.WriteString(line(i) + "\n")
		}
		return text.String()
	}
	prose := func(int) string { return word() + " " + word() + " " + word() }
	pairs := func(i int) string { return fmt.Sprintf("%s\t%d", word(), i) }
	order := random.Perm(400)
	scripts := fstest.MapFS{"lib/upper.sh": {Data: []byte("#!/bin/sh\ntr a-z A-Z\n"), Mode: 0o755}}
	files := map[string]string{
		"text/a.txt": lines(300, prose), "text/b.txt": lines(500, prose), "text/c.txt": lines(20, prose),
		"text/_hidden": "no\n", "text/.hidden": "no\n",
		"pairs.tsv": lines(300, pairs),
		"table.tsv": lines(400, func(i int) string {
			return fmt.Sprintf("%s\t%s\t%.2f\tid%04d", word(), word(), float64(order[i]-150)/4, i)
		}),
		"addresses":  lines(400, func(i int) string { return fmt.Sprintf("%d.%d.%d.%d", random.IntN(4), random.IntN(12), order[i], i) }),
		"odd":        "\ufeffbom\r\ncrlf\tx\r\n\nlone\rcr\n\ttab first\nlast tab\t\nbad \xff\xfe bytes\n two\t\ttabs\nno end",
		"some/empty": "", "some/full": "x\ny\n",
		"tree/top": "top\n", "tree/sub/deep": "deeper\n",
		"records":  "one\nline||two||three\nmore||",
		"fixed":    "aaaabbbbccccdddd",
		"feed.xml": "<feed>\n<item>one</item> <item>two\nlines</item>\n<other/><item></item></feed>\n",
		"lookup":   "a\tfound\n",

		"zipped/a.gz": compressed(t, compress.Gzip, lines(100, prose)), "zipped/b.bz2": compressed(t, compress.Bzip2, lines(700, prose)),
		"zipped/c.deflate": compressed(t, compress.Deflate, lines(10, prose)),

		"words.sh":   "#!/bin/sh\nawk '{ for (i = 1; i <= NF; i++) print $i \"\\t1\" }'\n",
		"sum.sh":     "#!/bin/sh\nawk -F '\\t' 'NR > 1 && $1 \"\" != key { print key \"\\t\" n; n = 0 } { key = $1 \"\"; n += $2 } END { if (NR) print key \"\\t\" n }'\n",
		"noshebang":  "tr a-z A-Z\n",
		"args.sh":    "#!/bin/sh\ncat >/dev/null; for word; do printf '[%s]\\n' \"$word\"; done\n",
		"vars.sh":    "#!/bin/sh\ncat >/dev/null; for name; do printf '%s=%s\\n' \"$name\" \"$(printenv \"$name\")\"; done\n",
		"counter.sh": "#!/bin/sh\nawk '{ print; print \"reporter:counter:words,test_fields,\" NF > \"/dev/stderr\" }'\necho 'reporter:status:done' >&2\necho 'reporter:counter:words,test_tasks,-1' >&2\n",
		"typed.awk": `{ print "LongValueSum:" $1 "\t" int($3); print "LongValueMax:max " $1 "\t" int($3); print "longvaluemin:min\t" int($3)
			print "DoubleValueSum:" $2 "\t" $3 * 100000; print "StringValueMax:s\t" $4; print "StringValueMin:t\t" $4
			print "UniqValueCount:u" $1 "\t" $2; print "ValueHistogram:h" $1 "\t" $2 }`,
		"job.xml": "<configuration><property><name>mapred.reduce.tasks</name><value>3</value></property>" +
			"<property><name>my.setting</name><value>${my.base}/x</value></property></configuration>",
		"scripts.tgz": compressed(t, compress.Gzip, archived(t, func(w io.Writer) error { a := tar.NewWriter(w); return errors.Join(a.AddFS(scripts), a.Close()) })),
		"scripts.zip": archived(t, func(w io.Writer) error { a := zip.NewWriter(w); return errors.Join(a.AddFS(scripts), a.Close()) }),
	}
	for i := range 130 {
		files[fmt.Sprintf("many/%03d", i)] = lines(i+1, func(int) string { return "x" })
	}
	dir := writeFiles(t, files)
	hadoop(t, streamJob, "-input", dir+"/pairs.tsv", "-output", dir+"/text.seq", "-mapper", "cat", "-reducer", "NONE",
		"-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat")
	hadoop(t, streamJob, "-input", dir+"/pairs.tsv", "-output", dir+"/long.seq", "-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat")
	hadoop(t, streamJob, "-D", "mapreduce.job.output.key.class=org.apache.hadoop.io.Text", "-D", "mapreduce.job.output.value.class=org.apache.hadoop.io.NullWritable",
		"-D", "stream.map.output=keyonlytext", "-input", dir+"/lookup", "-output", dir+"/cuts", "-mapper", `printf b\nthe\n`, "-reducer", "NONE",
		"-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat")
	return dir
}

func archived(t *testing.T, write func(io.Writer) error) string {
	var archive bytes.Buffer
	if err := write(&archive); err != nil {
		t.Fatal(err)
	}
	return archive.String()
}

func compressed(t *testing.T, codec compress.Codec, text string) string {
	return archived(t, func(w io.Writer) error {
		packer := codec.NewWriter(w)
		_, err := io.WriteString(packer, text)
		return errors.Join(err, packer.Close())
	})
}
