package streaming

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/mrtest"
)

// The differential suite compares whole jobs with Hadoop. These tests hold what
// it cannot: a cluster's defaults, failures, and where Bobbin differs on purpose.

// run runs a job from dir/in to dir/out.
func run(t *testing.T, dir, line string) (*mrtest.Result, error) {
	t.Helper()
	s, err := translate(dir, fmt.Sprintf("-input|%s/in|-output|%[1]s/out|-Dmapreduce.map.maxattempts=1|-Dmapreduce.reduce.maxattempts=1|%s", dir, line))
	if err != nil {
		t.Fatal(err)
	}
	s.Options.Env = append(s.Options.Env, storage.EnvAccess+"=")
	return mrtest.Run(t, Job(), s.Options)
}

func parts(t *testing.T, dir string) (contents []string) {
	for i := 0; ; i++ {
		content, err := os.ReadFile(filepath.Join(dir, "out", fmt.Sprintf("part-%05d", i)))
		if os.IsNotExist(err) {
			return contents
		} else if err != nil {
			t.Fatal(err)
		}
		contents = append(contents, string(content))
	}
}

func TestPartFiles(t *testing.T) {
	const sortBy = "-mapper|cat|-Dmapred.output.key.comparator.class=KeyFieldBasedComparator|-Dmapred.text.key.comparator.options="
	for _, c := range []struct {
		name, input, line string
		want              []string
	}{
		{"a small file has two maps", "aaa\nbbb\nccc\nddd\n", "-mapper|cat|-reducer|NONE", []string{"aaa\t\nbbb\t\nccc\t\n", "ddd\t\n"}},
		{"the longer split is first", "aaaaaaaaa\nbbbbbbb\ncc\n", "-mapper|printenv map_input_start|-reducer|NONE", []string{"10\t\n", "0\t\n"}},
		{"maps as asked", "a\nb\nc\n", "-Dmapred.map.tasks=3|-mapper|wc -l|-reducer|NONE", []string{"2\t\n", "1\t\n", "0\t\n"}},
		{"values stay in input order", "k\t3\nk\t1\nk\t2\nk\t0\n", "-Dmapred.map.tasks=3|-mapper|cat|-reducer|cat", []string{"k\t3\nk\t1\nk\t2\nk\t0\n"}},
		{"a second -files counts", "", "-files|a|-files|b|-mapper|cat a b", []string{"A\t\nB\t\n"}},
		{"-cmdenv keeps spaces", "", "-cmdenv|V=a  b c=d|-cmdenv|TMPDIR=/x|-mapper|printenv V TMPDIR", []string{"/x\t\na  b c=d\t\n"}},
		{"task variables", "", "-Dmapreduce.map.env=V=1,2,W=$V:3|-Ddb.password=p|-mapper|printenv V W db_password", []string{"1,2\t\n1,2:3\t\np\t\n"}},
		{"no storage secrets", "", "-cmdenv|A=1|-mapper|sh -c 'env >vars; grep -c -e ^BOBBIN_STORAGE -e ^BOBBIN_STREAMING vars; true'", []string{"0\t\n"}},
		{"a long line is kept", "ab\nabcdefgh\n", "-Dmapred.linerecordreader.maxlength=5|-mapper|cat", []string{"ab\t\nabcdefgh\t\n"}},
		{"-rn is -nr", "9\n10\n", sortBy + "-rn", []string{"10\t\n9\t\n"}},
		{"a shipped script is no class", "", "-files|say#my.first.R|-mapper|my.first.R", []string{"said\t\n"}},
		{"null output", "x\n", "-mapper|cat|-outputformat|org.apache.hadoop.mapred.lib.NullOutputFormat", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := writeFiles(t, map[string]string{"in": c.input, "a": "A\n", "b": "B\n", "say": "echo said\n"})
			if _, err := run(t, dir, c.line); err != nil {
				t.Fatal(err)
			}
			if got := parts(t, dir); !slices.Equal(got, c.want) {
				t.Errorf("parts: %q, want %q", got, c.want)
			}
		})
	}
}

func TestXMLRecordsAreReadOnceAtAnySplitSize(t *testing.T) {
	const text = "<<a>one</a><a></a> <b/><a>two</b></a>\n"
	for _, maps := range []int{1, 2, 3, 5, 8, 14} {
		dir := writeFiles(t, map[string]string{"in": text})
		result, err := run(t, dir, fmt.Sprintf("-Dmapred.map.tasks=%d|-inputreader|StreamXmlRecordReader,begin=<a>,end=</a>", maps))
		if err != nil {
			t.Fatal(err)
		}
		if got, want := result.Lines(), []string{"<a></a>\t", "<a>one</a>\t", "<a>two</b></a>\t"}; !slices.Equal(got, want) {
			t.Errorf("%d maps: %q", maps, got)
		}
	}
}

func manyFiles(t *testing.T) string {
	files := map[string]string{"name.sh": `awk -v file="${mapreduce_map_input_file##*/}" '{ print file "\t" $0 }'`}
	for i := range 2 * packedTasks {
		files[fmt.Sprintf("in/%03d", i)] = strings.Repeat(fmt.Sprintf("%03d\n", i), i%3)
	}
	return writeFiles(t, files)
}

func TestPackedFilesKeepTheirNames(t *testing.T) {
	for line, maps := range map[string]int64{"-verbose": packedTasks, "-inputformat|CombineTextInputFormat|-Dstream.map.input.ignoreKey=true": 1} {
		result, err := run(t, manyFiles(t), "-files|name.sh|-mapper|name.sh|-Dmapreduce.map.speculative=false|"+line)
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for i := range 2 * packedTasks {
			want = append(want, slices.Repeat([]string{fmt.Sprintf("%03d\t%03[1]d", i)}, i%3)...)
		}
		if got := result.Lines(); !slices.Equal(got, want) {
			t.Errorf("%s: %q", line, got)
		}
		if got := result.Counters["org.apache.hadoop.mapreduce.JobCounter"]["TOTAL_LAUNCHED_MAPS"]; got != maps {
			t.Errorf("%s: %d maps, want %d", line, got, maps)
		}
	}
}

func TestAFailureNamesTheChildsOwnInput(t *testing.T) {
	dir := writeFiles(t, map[string]string{"in/a": "good\n", "in/b": "bad\n", "in/c": "good\n"})
	_, err := run(t, dir, "-inputformat|CombineTextInputFormat|-mapper|grep good")
	if err == nil || !strings.Contains(err.Error(), "in/b:0+4") || !strings.Contains(err.Error(), "`grep good` exited with status 1") {
		t.Errorf("error: %v", err)
	}
}

func TestBadRecordsFailTheJob(t *testing.T) {
	for line, want := range map[string]string{
		"-mapper|cat|-reducer|aggregate":                        `the key "<a>text" must start with a type`,
		"-mapper|cat|-Dstream.map.output=typedbytes":            "its output is malformed",
		"-mapper|cat|-Dstream.map.output=rawbytes":              "it ends inside a record",
		"-inputreader|StreamXmlRecordReader,begin=<a>,end=</a>": `the file ends before its "</a>"`,
		"-mapper|true|-reducer|false":                           "`false` exited with status 1",
	} {
		if _, err := run(t, writeFiles(t, map[string]string{"in": "<a>text\n"}), line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %s", line, err, want)
		}
	}
}

func TestReporterLines(t *testing.T) {
	dir := writeFiles(t, map[string]string{"in": "", "report": `printf '%s\n' 'reporter:counter:g,a b,2' 'reporter:counter: g,a b,-5 ' \
		'reporter:counter:g,a,b,1' 'reporter:counter:g,c,x' 'reporter:status:busy' >&2`})
	result, err := run(t, dir, "-files|report|-mapper|report|-reducer|report")
	if err != nil {
		t.Fatal(err)
	}
	// The reducer has no input, so its counters are dropped.
	if got := result.Counters["g"]; len(got) != 1 || got["a b"] != -3 {
		t.Errorf("counters: %v", got)
	}
}
