package streaming

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
	"github.com/bobbin/bobbin/mrapp"
)

// wrappedEnv starts the names of the task's variables whose values are the
// KEY=value of a child. So -cmdenv travels as a secret, and cannot upset the task itself.
const wrappedEnv = "BOBBIN_STREAMING_ENV_"

// maxValueBytes keeps a property below Linux's limit on one variable, past which no child starts.
const maxValueBytes = 100_000

// environment makes the variables of children.
type environment struct {
	properties    map[string]string
	truncateLimit int
	mapEnv        []string // KEY=value, with $NAME not yet expanded
	reduceEnv     []string
}

func (p *properties) environment() environment {
	limit := p.number("stream.jobconf.truncate.limit", -1, -1)
	if limit < 0 || limit > maxValueBytes {
		limit = maxValueBytes
	}
	return environment{p.values, int(limit), p.taskEnv("mapreduce.map.env"), p.taskEnv("mapreduce.reduce.env")}
}

// taskEnv reads a property of the form A=1,B=2, and those like it that add one variable each.
func (p *properties) taskEnv(key string) (entries []string) {
	for entry := range strings.SplitSeq(p.text(key, p.text("mapred.child.env", "")), ",") {
		if strings.Contains(entry, "=") {
			entries = append(entries, strings.TrimSpace(entry))
		} else if len(entries) > 0 {
			entries[len(entries)-1] += "," + entry
		}
	}
	for _, property := range slices.Sorted(maps.Keys(p.values)) {
		if name, ok := strings.CutPrefix(property, key+"."); ok {
			entries = append(entries, name+"="+p.text(property, ""))
		}
	}
	return entries
}

// of returns the variables for the child that stands for Hadoop's task of this number. Input is nil in a reducer.
func (e environment) of(task *mrapp.Task, number int, input *mrapp.FileRange) []string {
	var env, wrapped []string
	for _, entry := range task.Env() {
		if strings.HasPrefix(entry, wrappedEnv) {
			wrapped = append(wrapped, entry)
		} else {
			env = append(env, entry)
		}
	}
	env = append(env, "PWD="+task.Dir())

	taskEnv := e.reduceEnv
	if task.IsMap() {
		taskEnv = e.mapEnv
	}
	for _, entry := range taskEnv {
		env = append(env, os.Expand(entry, hadoopconf.New(env).Getenv))
	}
	all := e.withTask(task, number, input).All()
	for _, key := range slices.Sorted(maps.Keys(all)) {
		env = append(env, variableName(key)+"="+all[key][:min(len(all[key]), e.truncateLimit)])
	}
	slices.Sort(wrapped)
	for _, entry := range wrapped {
		_, entry, _ = strings.Cut(entry, "=")
		env = append(env, entry)
	}
	return env
}

func (e environment) withTask(task *mrapp.Task, number int, input *mrapp.FileRange) *hadoopconf.Conf {
	conf := hadoopconf.New(nil)
	for key, value := range e.properties {
		conf.Set(key, value)
	}
	app, _ := api.ParseAppID(task.JobID()) // a test's job has no real id
	kind := byte('r')
	if task.IsMap() {
		kind = 'm'
	}
	conf.Set("mapreduce.job.id", yarnid.Job(app))
	conf.Set("mapreduce.task.id", yarnid.Task(app, kind, number))
	conf.Set("mapreduce.task.attempt.id", yarnid.TaskAttempt(app, kind, number, task.Attempt()))
	conf.Set("mapreduce.task.partition", strconv.Itoa(number))
	conf.Set("mapreduce.task.ismap", strconv.FormatBool(task.IsMap()))
	conf.Set("mapreduce.job.local.dir", task.Dir())
	conf.Set(keyReduces, strconv.Itoa(task.Reducers()))
	if dir := task.OutputDir(); dir != "" {
		conf.Set("mapreduce.task.output.dir", qualify(dir))
	}
	if input != nil {
		conf.Set("mapreduce.map.input.file", input.URL())
		conf.Set("mapreduce.map.input.start", strconv.FormatInt(input.Start, 10))
		conf.Set("mapreduce.map.input.length", strconv.FormatInt(input.Length, 10))
	}
	return conf
}

// qualify gives a local path the scheme that Hadoop prints.
func qualify(path string) string {
	if strings.HasPrefix(path, "/") {
		return "file:" + path
	}
	return path
}

func variableName(key string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, key)
}
