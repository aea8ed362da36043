package streaming

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// translate reads a command line whose words are cut by "|", in dir, which also holds the site files.
func translate(dir, line string) (*Submission, error) {
	return Translate(strings.Split(line, "|"), dir, []string{"HADOOP_CONF_DIR=" + dir})
}

func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestCommandWords(t *testing.T) {
	for command, want := range map[string][]string{
		`  a  b `:         {"a", "b"},
		"a\tb":            {"a\tb"},
		`--x="a b"`:       {"--x=", "a b"},
		`a'b c'd ''`:      {"a", "b c", "d"},
		`"it's" 'no "end`: {"it's", `no "end`},
	} {
		if got := commandWords(command); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", command, got, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	const job = "-input|in|-output|out|"
	for line, want := range map[string]string{
		"-output|out":                                  "-input is required",
		"-input|in":                                    "-output is required",
		job + "-mapper":                                "-mapper needs a value",
		job + "-mapper|":                               "-mapper is empty",
		job + "-mapper|python|map.py":                  `unexpected argument "map.py"`,
		job + "-maper|cat":                             "unknown option -maper",
		"-output|out|-input|in|-maper|cat":             "unknown option -maper",
		job + "-numReduceTasks|many":                   `-numReduceTasks is "many"`,
		job + "-D|mapred.reduce.tasks=-2":              `mapreduce.job.reduces is "-2"`,
		job + "-D|mapred.task.timeout=soon":            "mapreduce.task.timeout",
		job + "-D|mapred.job.priority=URGENT":          `"URGENT"`,
		job + "-conf|absent.xml":                       "absent.xml",
		job + "-reducer|wc":                            "use -mapper cat",
		job + "-mapper|com.example.Tokenizer":          "-mapper: class not found: com.example.Tokenizer",
		job + "-combiner|com.example.Sum":              "-combiner: class not found: com.example.Sum",
		job + "-reducer|com.example.Sum":               "-reducer: class not found: com.example.Sum",
		job + "-inputformat|com.my.TextInputFormat":    "-inputformat: class not found: com.my.TextInputFormat",
		job + "-outputformat|nicknack.MultipleValue":   "-outputformat: class not found: nicknack.MultipleValue",
		job + "-partitioner|Mine":                      "-partitioner: class not found: Mine",
		job + "-inputreader|Mine,a=b":                  "-inputreader: class not found: Mine",
		job + "-Dmapred.output.key.comparator.class=X": "class not found: X",
		job + "-Dmapred.output.compress=true|-Dmapred.output.compression.codec=com.hadoop.compression.lzo.LzoCodec": "LzoCodec",
		job + "-mapper|cat|-partitioner|KeyFieldBasedPartitioner|-Dmapred.text.key.partitioner.options=-k1,x":       `"-k1,x"`,
	} {
		if _, err := translate(t.TempDir(), line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %s", line, err, want)
		}
	}
}

func TestSettingsAreTranslatedOrListed(t *testing.T) {
	dir := writeFiles(t, map[string]string{"mapred-site.xml": `<configuration>
		<property><name>mapreduce.map.memory.mb</name><value>-1</value></property>
		<property><name>mapreduce.reduce.memory.mb</name><value> 2048 </value></property>
		<property><name>mapreduce.output.fileoutputformat.compress.codec</name><value>com.hadoop.compression.lzo.LzoCodec</value></property>
		<property><name>mapreduce.jobhistory.address</name><value>history:10020</value></property>
	</configuration>`})
	s, err := translate(dir, "streamjob|-libjars|a.jar|-D|mapred.job.name=nightly|-Dmapred.job.queue.name=root.etl|-D|mapred.job.priority=HIGH|"+
		"-D|mapred.reduce.tasks=9|-D|mapreduce.job.reduces=0x10|-D|mapred.map.child.java.opts=-Xmx1g|-D|my.own=1|-D|db.password=hunter2|"+
		"-D|mapred.textoutputformat.separator=|-files|a,b%20c#d|-files|hdfs:///e|-input|x|y,z|-output|out|-mapper|cat|-mapper|tac|--run-id=7")
	if err != nil {
		t.Fatal(err)
	}
	o := s.Options
	if o.Name != "nightly" || o.Queue != "etl" || o.Priority != 4 || o.RunID != "7" || !slices.Equal(o.Inputs, []string{"x", "y,z"}) {
		t.Errorf("options: %+v", o)
	}
	if want := []string{"file://" + dir + "/a#a", "file://" + dir + "/b c#d", "hdfs:///e#e"}; !slices.Equal(o.Files, want) {
		t.Errorf("files: %q, want %q", o.Files, want)
	}
	for key, want := range map[string]string{keyReduces: "16", "mapreduce.reduce.memory.mb": "2048", "mapreduce.map.memory.mb": "", keyCodec: ""} {
		if o.Config[key] != want {
			t.Errorf("%s is %q, want %q", key, o.Config[key], want)
		}
	}
	for key, value := range o.Config {
		if strings.Contains(value, "hunter2") {
			t.Errorf("%s holds the password", key)
		}
	}
	if want := []string{
		`mapreduce.output.textoutputformat.separator is empty, so it has its default, "\t", as on Hadoop`,
		"-mapper is given more than once; the first counts, as on Hadoop",
		"ignored, since they have no effect on this job: -libjars, mapreduce.map.java.opts",
	}; !slices.Equal(s.Notes, want) {
		t.Errorf("notes: %q, want %q", s.Notes, want)
	}
}
