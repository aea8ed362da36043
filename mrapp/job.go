package mrapp

import (
	"errors"
	"fmt"
	"iter"

	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// Mapper turns the records of a split into keys and values. It is called once
// in each task, so setup goes above its loop and cleanup below it, or in a defer.
//
// Emit copies its arguments. It may be called from another goroutine than the
// one that reads, but from only one at a time, and not after the mapper returns.
// When the task fails or is killed, records ends early and emit does nothing.
type Mapper[R, K, V any] = func(t *Task, records iter.Seq[R], emit func(K, V)) error

// Reducer turns the groups of a partition, in the order of their keys, into
// output. The rules of Mapper hold for it too.
type Reducer[K, V, OutK, OutV any] = func(t *Task, groups iter.Seq2[K, *Values[V]], emit func(OutK, OutV)) error

// Job is a MapReduce job. Make one with NewJob or its variants, and set its fields before it runs.
type Job struct {
	// Name identifies the job within its program.
	Name string
	// Summary says in a line what the job does.
	Summary string
	// Defaults are settings that the user's own override.
	Defaults conf.Config
	// Check runs in the client before the input is listed. It may refuse the job's
	// arguments, and turn them into settings.
	Check func(*Plan) error
	// Prepare runs in the client once the splits and the number of reducers are
	// known. It may read the input, ship files and change the plan.
	Prepare func(*Plan) error
	// PartSuffix follows "part" in an output file's name. The default is like "-r-00007".
	PartSuffix func(*Task) string
	// ChildMemory is the share of a task's memory, below 1, that is left to processes that it starts.
	ChildMemory float64

	shape  shape
	choose func(conf.Config) (*Job, error)
}

// shape is the typed part of a job.
type shape interface {
	split(*Plan) error
	prepare(*Plan) error
	bind(*Task) (*engine.Program, error)
}

// NewJob returns a job that maps, shuffles and reduces. Out is a function, such as
// Text, so that its types are inferred; To makes one from a value.
func NewJob[R, K, V, OutK, OutV any](name string, in InputFormat[R], mapper Mapper[R, K, V],
	shuffle Shuffle[K, V], reducer Reducer[K, V, OutK, OutV], out func() OutputFormat[OutK, OutV],
) *Job {
	return NewMultiJob(name, []Source[K, V]{From((*Plan).Inputs, in, mapper)}, shuffle, reducer, out)
}

// NewMultiJob returns a job with several inputs, each with its own format and mapper.
// The values of a key arrive in the order of the sources.
func NewMultiJob[K, V, OutK, OutV any](name string, sources []Source[K, V],
	shuffle Shuffle[K, V], reducer Reducer[K, V, OutK, OutV], out func() OutputFormat[OutK, OutV],
) *Job {
	return &Job{Name: name, shape: &pipeline[K, V, OutK, OutV]{sources, shuffle, reducer, out}}
}

// NewMapJob returns a map-only job: each map writes what it emits, in that order, to a part file.
func NewMapJob[R, K, V any](name string, in InputFormat[R], mapper Mapper[R, K, V], out func() OutputFormat[K, V]) *Job {
	return NewJob[R, K, V, K, V](name, in, mapper, Shuffle[K, V]{}, nil, out)
}

// NewDynamicJob returns a job whose shape depends on its configuration. Choose
// runs in the client and in every task. The fields of the job that it returns
// apply, after the Defaults and the Check of the job returned here.
func NewDynamicJob(name string, choose func(conf.Config) (*Job, error)) *Job {
	return &Job{Name: name, choose: choose}
}

// Engine returns the job as Bobbin's own packages run it. Jobs have no use for it.
func (j *Job) Engine() *engine.Job {
	return &engine.Job{Name: j.Name, Plan: j.plan, Bind: j.bindTask}
}

// chosen returns the job that a dynamic job stands for.
func (j *Job) chosen(config conf.Config) (*Job, error) {
	if j.choose == nil {
		return nil, fmt.Errorf("job %q was not made by NewJob", j.Name)
	}
	return j.choose(config)
}

func (j *Job) bindTask(state *engine.Task) (*engine.Program, error) {
	if j.shape == nil {
		chosen, err := j.chosen(state.Config)
		if err != nil {
			return nil, err
		}
		return chosen.bindTask(state)
	}
	program, err := j.shape.bind(newTask(state, j))
	if err != nil {
		return nil, err
	}
	program.ChildMemory = j.ChildMemory
	return program, nil
}

// Source is one input of a job, with its mapper.
type Source[K, V any] struct {
	splits func(*Plan) ([]Split, error)
	run    func(t *Task, split Split, limit int64, emit func(K, V)) error
}

// From returns a source. Paths picks its paths, from the plan's inputs or configuration.
func From[R, K, V any](paths func(*Plan) []string, in InputFormat[R], mapper Mapper[R, K, V]) Source[K, V] {
	return Source[K, V]{
		splits: func(p *Plan) ([]Split, error) { return in.Splits(p, paths(p)) },
		run: func(t *Task, split Split, limit int64, emit func(K, V)) error {
			return readSplit(t, in, split, limit, func(records iter.Seq[R]) error { return mapper(t, records, emit) })
		},
	}
}

// pipeline is the shape of a job. A nil reducer makes it map-only.
type pipeline[K, V, OutK, OutV any] struct {
	sources []Source[K, V]
	shuffle Shuffle[K, V]
	reducer Reducer[K, V, OutK, OutV]
	out     func() OutputFormat[OutK, OutV]
}

func (j *pipeline[K, V, OutK, OutV]) split(p *Plan) error {
	if j.reducer == nil {
		if engine.Reducers.Get(p.Config()) > 0 {
			return errors.New("the job is map-only, and cannot have reducers")
		}
		p.SetReducers(0)
	}
	for number, source := range j.sources {
		splits, err := source.splits(p)
		if err != nil {
			return err
		}
		for _, split := range splits {
			split.source = number
			p.Splits = append(p.Splits, split)
		}
	}
	return nil
}

func (j *pipeline[K, V, OutK, OutV]) prepare(p *Plan) error {
	if checker, ok := j.out().(interface{ Check(*Plan) error }); ok {
		if err := checker.Check(p); err != nil {
			return err
		}
	}
	if p.Reducers() == 0 {
		_, err := j.mapOutput()
		return err
	}
	if err := j.shuffle.check(p.Reducers()); err != nil || j.shuffle.Prepare == nil {
		return err
	}
	return j.shuffle.Prepare(p, func(split Split, records int, emit func(K, V)) error {
		return j.sources[split.source].run(p.Task(), split, int64(records), emit)
	})
}

// mapOutput returns the output format for a run with no reducers.
func (j *pipeline[K, V, OutK, OutV]) mapOutput() (OutputFormat[K, V], error) {
	if out, ok := j.out().(OutputFormat[K, V]); ok {
		return out, nil
	}
	if _, ok := j.out().(textFormat[OutK, OutV]); ok {
		return Text[K, V](), nil
	}
	return nil, errors.New("the job needs reducers: its output format does not take what its mapper emits")
}

func (j *pipeline[K, V, OutK, OutV]) bind(t *Task) (*engine.Program, error) {
	runMapper := func(emit func(K, V)) error {
		split, err := decodeSplit(t.state.Split)
		if err != nil {
			return err
		}
		t.begin(split)
		return j.sources[split.source].run(t, split, -1, emit)
	}
	if t.Reducers() == 0 {
		out, err := j.mapOutput()
		return &engine.Program{Map: func(engine.Collector) error {
			return t.run(func() error { return writeOutput(t, out, engine.MapOutputRecords, runMapper) })
		}}, err
	}
	s, err := j.shuffle.bind(t)
	if err != nil {
		return nil, err
	}
	program := s.program(t)
	program.Map = func(out engine.Collector) error {
		return t.run(func() error { return s.collect(t, out, engine.MapOutputRecords, runMapper) })
	}
	program.Reduce = func(in engine.Records) error {
		return t.run(func() error {
			return writeOutput(t, j.out(), engine.ReduceOutputRecords, func(emit func(OutK, OutV)) error {
				groups := s.reduceGroups(t, in)
				return groups.walk(func() error { return j.reducer(t, groups.all, emit) })
			})
		})
	}
	return program, nil
}
