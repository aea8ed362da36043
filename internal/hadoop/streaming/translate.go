package streaming

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/conf"
)

// Submission is a Streaming command line in Bobbin's terms.
type Submission struct {
	Help       bool          // nothing else is set
	Options    mrapp.Options // for Job
	Cluster    string        // the value of --cluster
	Background bool
	// Notes tell the user what was ignored.
	Notes []string
}

// Translate reads Streaming's arguments and the site files, for a client with this
// directory and environment. It reaches no server. Every error is the command line's fault.
func Translate(words []string, dir string, vars []string) (*Submission, error) {
	args, err := parseArguments(words)
	if err != nil {
		return nil, err
	}
	if args.has("help") || args.has("info") {
		return &Submission{Help: true}, nil
	}
	site, err := hadoopconf.Load(vars)
	if err != nil {
		return nil, err
	}
	t := &translation{args: args, hadoop: site, dir: dir, vars: vars}
	t.Cluster, t.Background = args.first("cluster"), args.has("background")
	t.Options = mrapp.Options{
		Inputs: args["input"], Output: args.first("output"), RunID: args.first("run-id"), Config: conf.Config{}, HadoopPaths: true,
	}
	if err := t.setProperties(); err != nil {
		return nil, err
	}
	given := t.hadoop.Overrides()
	t.ship()
	if err := errors.Join(t.setStages(), t.describePaths()); err != nil {
		return nil, err
	}
	t.exportProperties()
	t.setEnvironment()

	p := propertiesOf(t.Options.Config)
	t.setNative(p, given)
	if _, err := build(p); err != nil {
		return nil, err
	}
	t.Notes = append(t.Notes, p.notes...)
	t.noteIgnored(p, given)
	return &t.Submission, t.Options.Config.Check()
}

type translation struct {
	Submission
	args   arguments
	hadoop *hadoopconf.Conf
	dir    string
	vars   []string
}

func (t *translation) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

// setProperties applies the options that set properties, the weakest first.
func (t *translation) setProperties() error {
	for _, file := range t.args.list("additionalconfspec", "conf") {
		if err := t.hadoop.LoadFile(t.local(strings.TrimPrefix(file, "file://"))); err != nil {
			return err
		}
	}
	if fs := cmp.Or(t.args.first("dfs"), t.args.first("fs")); fs == "local" {
		t.hadoop.Set(hadoopconf.DefaultFS, "file:///")
	} else if fs != "" {
		t.hadoop.Set(hadoopconf.DefaultFS, fs)
	}
	if strings.EqualFold(t.args.first("jt"), "local") {
		t.hadoop.Set("mapreduce.framework.name", "local")
	}
	for _, property := range slices.Concat(t.args["D"], t.args["jobconf"]) {
		if key, value, ok := strings.Cut(property, "="); ok {
			t.hadoop.Set(key, value)
		} else {
			t.note("-D %s has no =, so it is ignored, as on Hadoop", property)
		}
	}
	return nil
}

// setStages turns the options that shape the job into the properties from which it is built.
func (t *translation) setStages() error {
	set := func(key, value string) {
		if value != "" {
			t.hadoop.Set(key, value)
		}
	}
	for option, key := range map[string]string{
		"inputformat": keyInputFormat, "outputformat": keyOutputFormat, "partitioner": keyPartitioner,
	} {
		set(key, t.args.first(option))
	}
	for _, key := range []string{"stream.map.input", "stream.map.output", "stream.reduce.input", "stream.reduce.output"} {
		set(key, t.args.first("io"))
	}
	reader := strings.Split(t.args.first("inputreader"), ",")
	set(keyRecordReader, reader[0])
	for _, setting := range reader[1:] {
		key, value, _ := strings.Cut(setting, "=")
		set("stream.recordreader."+key, value)
	}
	reduces := t.args.first("numReduceTasks")
	if n, err := strconv.Atoi(reduces); t.args.has("numReduceTasks") && (err != nil || n < 0) {
		return fmt.Errorf("-numReduceTasks is %q: want a whole number of at least 0", reduces)
	}
	if t.args.first("reducer") == "NONE" {
		reduces = "0"
	}
	set(keyReduces, reduces)
	for _, option := range []string{"mapper", "combiner", "reducer"} {
		if t.args.has(option) && t.args.first(option) == "" {
			return fmt.Errorf("-%s is empty", option)
		}
	}
	return nil
}

// describePaths sets the properties from which scripts learn the job's paths and its user.
func (t *translation) describePaths() error {
	store := storage.New(storage.Env{Dir: t.dir, Vars: t.vars, Properties: t.hadoop.Overrides(), Hadoop: true})
	defer store.Close()
	for key, paths := range map[string][]string{
		"mapreduce.input.fileinputformat.inputdir":    t.Options.Inputs,
		"mapreduce.output.fileoutputformat.outputdir": {t.Options.Output},
		"mapreduce.job.working.dir":                   {"."},
	} {
		urls := slices.Clone(paths)
		for i, path := range paths {
			// A path that cannot be resolved is refused by the submission, in the right words.
			if url, err := store.Resolve(path); err == nil {
				urls[i] = url.Qualified()
			} else if strings.Contains(path, "@") {
				return err
			}
		}
		t.hadoop.Set(key, strings.Join(urls, ","))
	}
	for key, fallback := range map[string]string{
		"mapreduce.job.user.name": t.hadoop.User(), keyJobName: "streamjob", "mapreduce.job.queuename": "default",
	} {
		t.hadoop.Set(key, cmp.Or(t.hadoop.Get(key), fallback))
	}
	return nil
}

// exportProperties puts the properties into the job's configuration. Of the
// secret ones, children get those that the user gave and that are not for storage.
func (t *translation) exportProperties() {
	given := t.hadoop.Overrides()
	for _, key := range t.hadoop.Keys() {
		if !hadoopconf.Secret(key) {
			t.Options.Config[propertyPrefix+key] = t.hadoop.Get(key)
		} else if _, ok := given[key]; ok && !isStorageKey(key) {
			t.addVariable(variableName(key) + "=" + t.hadoop.Get(key))
		}
	}
	// Commands bypass the properties' ${} references, which are a shell's there.
	for option, key := range map[string]string{"mapper": keyMapper, "combiner": keyCombiner, "reducer": keyReducer} {
		if t.args.has(option) {
			t.Options.Config[propertyPrefix+key] = t.unqualify(t.args.first(option))
		}
	}
}

func (t *translation) addVariable(entry string) {
	t.Options.Env = append(t.Options.Env, fmt.Sprintf("%s%05d=%s", wrappedEnv, len(t.Options.Env), entry))
}

func (t *translation) setEnvironment() {
	for _, entry := range t.args["cmdenv"] {
		if name, _, ok := strings.Cut(entry, "="); !ok || name == "" {
			t.note("-cmdenv %s is not NAME=VALUE, so it is ignored, as on Hadoop", entry)
			continue
		}
		// Hadoop cuts at spaces. That loses the rest of a value, but lets one -cmdenv set several variables.
		entries := strings.Fields(entry)
		if len(entries) == 1 || slices.ContainsFunc(entries[1:], func(word string) bool { return !isAssignment(word) }) {
			entries = []string{entry}
		}
		for _, entry := range entries {
			t.addVariable(entry)
		}
	}
}

func isAssignment(word string) bool {
	name, _, ok := strings.Cut(word, "=")
	return ok && name != "" && name == strings.ToUpper(variableName(name))
}

// noteIgnored lists what the user gave to no effect.
func (t *translation) noteIgnored(p *properties, given map[string]string) {
	var ignored []string
	for _, option := range slices.Sorted(maps.Keys(t.args)) {
		switch values := t.args[option]; {
		case option == "jt" && !strings.EqualFold(values[0], "local"),
			slices.Contains([]string{"libjars", "tokenCacheFile", "mapdebug", "reducedebug", "debug"}, option):
			ignored = append(ignored, "-"+option)
		case arityOf(option) == oneWord && len(slices.Compact(slices.Clone(values))) > 1:
			t.note("-%s is given more than once; the first counts, as on Hadoop", option)
		}
	}
	for _, key := range t.hadoop.Keys() {
		_, own := given[key]
		namespace, _, _ := strings.Cut(key, ".")
		forHadoop := slices.Contains([]string{"mapreduce", "mapred", "stream", "yarn", "io"}, namespace)
		if forHadoop && !p.read[key] && (own || t.args.has("verbose") && !isDescriptive(key)) {
			ignored = append(ignored, key)
		}
	}
	if len(ignored) > 0 {
		t.note("ignored, since they have no effect on this job: %s", strings.Join(ignored, ", "))
	}
}

// isDescriptive marks the properties that the translation sets for children to read.
func isDescriptive(key string) bool {
	return strings.HasSuffix(key, "dir") || strings.HasPrefix(key, "stream.") || key == "mapreduce.job.user.name"
}
