package mrapp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

// Plan is a job being planned, in the client. Whatever goes into it must
// depend on the input and the configuration alone, or reruns will differ.
type Plan struct {
	// Splits has one entry for each map, in input order. It is set before Prepare runs.
	Splits []Split

	task    *Task
	request engine.Request
	files   map[string][]byte
}

// Config returns the job's configuration. Changes to it reach the tasks.
func (p *Plan) Config() conf.Config { return p.task.Config() }

// Inputs returns the paths that the user gave as input.
func (p *Plan) Inputs() []string { return p.request.Inputs }

// Args returns the words of the command line that are not flags.
func (p *Plan) Args() []string { return p.request.Args }

// Task returns a stand-in for a task, with which formats can read in the client.
// Its counters are dropped, and it has no output.
func (p *Plan) Task() *Task { return p.task }

// Ship adds a small file, which every task finds with Task.File.
func (p *Plan) Ship(name string, content []byte) { p.files[name] = content }

// SetReducers fixes the number of reducers.
func (p *Plan) SetReducers(n int) { p.Config()[engine.Reducers.Name] = strconv.Itoa(n) }

// Reducers returns the number of reducers: what was set, or else what follows from the splits' size.
func (p *Plan) Reducers() int {
	if n, set := engine.Reducers.Lookup(p.Config()); set {
		return n
	}
	var total int64
	for _, split := range p.Splits {
		total += split.size()
	}
	each := max(engine.BytesPerReducer.Get(p.Config()), 1)
	return int(min(max(total-1, 0)/each+1, maxDefaultReducers))
}

const maxDefaultReducers = 2000

// List returns the files that paths, directories and globs stand for, without hidden ones.
func (p *Plan) List(paths ...string) ([]File, error) {
	if len(paths) == 0 {
		return nil, console.Usagef("the job has no input: pass --input PATH")
	}
	listed, err := p.task.store.Inputs(p.task.Context(), paths, storage.InputOptions{
		Recursive: recursive.Get(p.Config()), SkipDirs: skipDirs.Get(p.Config()),
	})
	if errors.Is(err, storage.ErrSubdirectory) {
		err = fmt.Errorf("%w\n-D %s=true reads directories recursively", err, recursive.Name)
	}
	files := make([]File, len(listed))
	for i, f := range listed {
		files[i] = File{Path: f.URL.String(), Size: f.Size, pinned: f}
	}
	return files, err
}

// Stat returns the one file at path, which is no glob and may have a hidden name.
func (p *Plan) Stat(path string) (File, error) {
	url, err := p.task.store.Resolve(path)
	if err != nil {
		return File{}, err
	}
	f, err := p.task.store.Stat(p.task.Context(), url)
	return File{Path: f.URL.String(), Size: f.Size, pinned: f}, err
}

func (j *Job) plan(ctx context.Context, request engine.Request) (*engine.Plan, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	state := engine.NewTask(ctx, engine.Assignment{
		Kind: engine.Map, Config: request.Config.Clone(), Dir: dir, Env: request.Env, Stderr: os.Stderr, MemoryBytes: clientMemory,
	})
	defer state.Close()
	p := &Plan{task: newTask(state, j), request: request, files: map[string][]byte{}}
	p.task.localFiles = request.Files
	if err := p.task.run(func() error { return j.fill(p) }); err != nil {
		return nil, err
	}
	return p.finish()
}

// clientMemory stands for a container's limit while formats read in the client.
const clientMemory = 8 << 30

func (j *Job) fill(p *Plan) error {
	for name, value := range j.Defaults {
		if _, set := p.Config()[name]; !set {
			p.Config()[name] = value
		}
	}
	if err := p.Config().Check(); err != nil {
		return err
	}
	if j.Check != nil {
		if err := j.Check(p); err != nil {
			return console.WithStatus(err, console.StatusUsage)
		}
	} else if len(p.Args()) > 0 && j.choose == nil {
		return console.Usagef("job %s takes no arguments, but was given %q", j.Name, p.Args())
	}
	if j.shape == nil {
		chosen, err := j.chosen(p.Config())
		if err != nil {
			return err
		}
		return chosen.fill(p)
	}
	if !(0 <= j.ChildMemory && j.ChildMemory < 1) {
		return fmt.Errorf("job %s has ChildMemory %g: want at least 0 and less than 1", j.Name, j.ChildMemory)
	}
	if err := j.shape.split(p); err != nil {
		return err
	}
	if j.Prepare != nil {
		if err := j.Prepare(p); err != nil {
			return err
		}
	}
	p.task.state.Maps, p.task.state.Reducers = len(p.Splits), p.Reducers()
	return j.shape.prepare(p)
}

func (p *Plan) finish() (*engine.Plan, error) {
	if err := p.Config().Check(); err != nil {
		return nil, err
	}
	if len(p.Splits) > engine.MaxMaps {
		return nil, errTooManySplits
	}
	for name := range p.files {
		if _, taken := p.request.Files[name]; taken || !filepath.IsLocal(name) || filepath.Base(name) != name {
			return nil, fmt.Errorf("the job cannot ship a file as %q: the name is taken, or is not a plain name", name)
		}
	}
	p.SetReducers(p.Reducers())
	plan := &engine.Plan{Config: p.Config(), Reducers: p.Reducers(), Files: p.files}
	for _, split := range p.Splits {
		plan.Splits = append(plan.Splits, engine.Split{Data: split.encode(), Size: split.size(), Hosts: split.Hosts, Label: split.String()})
	}
	return plan, nil
}

var errTooManySplits = fmt.Errorf("the input makes more than %d splits, which is the limit: raise the split size", engine.MaxMaps)
