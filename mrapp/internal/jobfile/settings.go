package jobfile

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

// TaskSettings say how the tasks of one kind run.
type TaskSettings struct {
	MemoryMiB   conf.Setting[int]
	CPU         conf.Setting[units.CPU]
	Named       conf.Setting[map[string]int64]
	MaxAttempts conf.Setting[int]
	Speculate   conf.Setting[bool]
}

// Settings of scheduling and commit.
var (
	Tasks = [2]TaskSettings{jobstate.Map: declare("map"), jobstate.Reduce: declare("reduce")}

	Timeout = conf.Duration("mapreduce.task.timeout", 10*time.Minute,
		"An attempt that makes no progress for this long has failed. 0 means never.")
	SlowStart = conf.Float("mapreduce.job.reduce.slowstart.completedmaps", 0.05, 0, 1,
		"Share of the maps that must be done before reducers start.")
	MasterAttempts = conf.IntIn("mapreduce.am.max-attempts", 4, 1, 20,
		"How often the master may start.")
	MasterMemoryMiB = conf.IntIn("yarn.app.mapreduce.am.resource.mb", 0, minMemoryMiB, 1<<30,
		"MiB of memory for the master. By default it follows the number of tasks.")
	SuccessFile = conf.Bool("mapreduce.fileoutputcommitter.marksuccessfuljobs", true,
		"Write _SUCCESS into the output. An object store always gets one.")
)

const minMemoryMiB = 32

func declare(kind string) TaskSettings {
	prefix := "mapreduce." + kind
	return TaskSettings{
		MemoryMiB:   conf.IntIn(prefix+".memory.mb", 1024, minMemoryMiB, 1<<30, "MiB of memory for each "+kind+" task."),
		CPU:         conf.New(prefix+".cpu.vcores", 1000, "1", "Cores for each "+kind+" task, such as 2 or 0.5.", parseCPU),
		Named:       conf.New("bobbin."+kind+".resources", nil, "", "Named resources for each "+kind+" task, such as gpu=1.", parseNamed),
		MaxAttempts: conf.IntIn(prefix+".maxattempts", 4, 1, 100, "How often one "+kind+" task may fail before the job does."),
		Speculate:   conf.Bool(prefix+".speculative", true, "Start a second attempt beside a straggling "+kind+" task."),
	}
}

func parseCPU(text string) (cpu units.CPU, err error) {
	if err = cpu.Set(text); err == nil && cpu == 0 {
		err = errors.New("a task needs some CPU")
	}
	return cpu, err
}

func parseNamed(text string) (map[string]int64, error) {
	named := map[string]int64{}
	for pair := range strings.SplitSeq(text, ",") {
		name, digits, _ := strings.Cut(strings.TrimSpace(pair), "=")
		count, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return nil, errors.New("want NAME=COUNT, with commas between several")
		}
		named[name] = count
	}
	return named, api.Resources{Named: named}.Check()
}

// Operational reports whether a setting changes only how a job runs, never what it computes.
func Operational(name string) bool {
	for _, t := range Tasks {
		switch name {
		case t.MemoryMiB.Name, t.CPU.Name, t.Named.Name, t.MaxAttempts.Name, t.Speculate.Name:
			return true
		}
	}
	return name == Timeout.Name || name == SlowStart.Name || name == MasterAttempts.Name || name == MasterMemoryMiB.Name
}

// Policy returns how the job's tasks of one kind run.
func (j *Job) Policy(kind jobstate.Kind) jobstate.Policy {
	t, c := Tasks[kind], j.Config
	return jobstate.Policy{
		Resources:   api.Resources{MilliCPU: int64(t.CPU.Get(c)), MemoryMiB: int64(t.MemoryMiB.Get(c)), Named: t.Named.Get(c)},
		MaxAttempts: t.MaxAttempts.Get(c),
		Speculate:   t.Speculate.Get(c),
	}
}

// State returns the job as the master with this attempt number schedules it.
func (j *Job) State(master uint32) *jobstate.Job {
	splits := make([]jobstate.Split, len(j.Splits))
	for i, split := range j.Splits {
		splits[i] = jobstate.Split{Name: split.Label, Bytes: split.Size, Hosts: split.Hosts}
	}
	return jobstate.New(jobstate.Config{
		Master: master, Splits: splits, Reduces: j.Reducers, Timeout: Timeout.Get(j.Config), SlowStart: SlowStart.Get(j.Config),
		Policy: [2]jobstate.Policy{j.Policy(jobstate.Map), j.Policy(jobstate.Reduce)},
	})
}
