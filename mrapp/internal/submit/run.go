package submit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/ship"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

// maxSecretsBytes is below what Linux allows one environment variable.
const maxSecretsBytes = 120 << 10

// Run is a run of a job on its way to a cluster.
type Run struct {
	Options
	Program *engine.Job
	Store   *storage.Store

	// Plan sets these.
	Job     jobfile.Job
	Shipped *ship.Set
	Made    map[string][]byte // files that planning made
	Secrets map[string]string // for the environment of the master

	output storage.URL
}

// OpenStore returns storage as the client sees it for these options.
func OpenStore(options Options) (*storage.Store, error) {
	dir, err := os.Getwd()
	return storage.New(storage.Env{Dir: dir, Vars: os.Environ(), Properties: options.Config, Hadoop: options.HadoopPaths}), err
}

// New checks what it can without reading anything. The caller closes the run's Store.
func New(job *engine.Job, options Options) (*Run, error) {
	if options.Output == "" {
		return nil, console.Usagef("the job needs an output: pass --output DIR")
	}
	if err := options.Config.Check(); err != nil {
		return nil, console.WithStatus(err, console.StatusUsage)
	}
	for _, variable := range options.Env {
		if name, _, found := strings.Cut(variable, "="); !found || name == "" || strings.ContainsRune(variable, 0) {
			return nil, console.Usagef("the variable %.100q is not of the form NAME=VALUE", name)
		}
	}
	store, err := OpenStore(options)
	if err != nil {
		return nil, err
	}
	r := &Run{Options: options, Store: store, Program: job}
	if r.output, err = store.Resolve(options.Output); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return r, nil
}

// Plan refuses bad input, and otherwise cuts it into splits. It creates nothing.
func (r *Run) Plan(ctx context.Context) (err error) {
	if err := r.Store.CheckOutput(ctx, r.output); err != nil {
		return err
	}
	if r.Shipped, err = ship.Resolve(ctx, r.Store, r.Files, r.Archives, jobfile.Name, jobfile.ExecutableName); err != nil {
		return err
	}
	plan, err := r.Program.Plan(ctx, engine.Request{Config: r.Config, Inputs: r.Inputs, Args: r.Args, Env: os.Environ(), Files: r.Shipped.Paths()})
	if err != nil {
		return err
	}
	fitTasksToInput(plan)
	plain, secret := jobfile.SplitSecrets(plan.Config)
	r.Job = jobfile.Job{Program: r.Program.Name, Config: plain, Splits: plan.Splits, Reducers: plan.Reducers, Output: jobfile.Location(r.output)}
	r.Made = plan.Files

	access, err := r.Store.Export(ctx, slices.Concat(r.inputURLs(), settingURLs(ctx, r.Store, plan.Config, r.Args), r.Shipped.RemoteURLs(), []storage.URL{r.output})...)
	if err != nil {
		return err
	}
	r.Secrets = map[string]string{storage.EnvAccess: access, jobfile.EnvSecrets: jobfile.Secrets{Config: secret, Env: r.Env}.Text()}
	maps.DeleteFunc(r.Secrets, func(_, value string) bool { return value == "" })
	if len(r.Secrets[jobfile.EnvSecrets]) > maxSecretsBytes {
		return fmt.Errorf("the job's environment and secret settings take more than %d KiB: ship large values as files", maxSecretsBytes>>10*3/4)
	}
	return nil
}

// inputURLs leaves out inputs that are no paths, which a custom format may take.
func (r *Run) inputURLs() (urls []storage.URL) {
	for _, list := range r.Inputs {
		for _, input := range storage.SplitList(list) {
			if url, err := r.Store.Resolve(input); err == nil {
				urls = append(urls, url)
			}
		}
	}
	return urls
}

// fingerprint identifies what the run computes, from the options alone: a retry must
// be able to join a run whose input has since moved on, or to ask for more memory.
func (r *Run) fingerprint() string {
	config, _ := jobfile.SplitSecrets(r.Config)
	maps.DeleteFunc(config, func(name, _ string) bool { return jobfile.Operational(name) })
	what := fmt.Appendf(nil, "%q %q %q %q %q", r.Program.Name, r.inputURLs(), r.output, r.Args, config)
	return fmt.Sprintf("%x", sha256.Sum256(what))
}

// Warnings names the settings that nothing declares, and that look like mistyped ones.
func Warnings(config conf.Config) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if meant, ok := conf.Suggest(name); ok {
			warnings = append(warnings, fmt.Sprintf("nothing reads the setting %q; did you mean %s?", name, meant))
		}
	}
	return warnings
}

// settingURLs finds the storage that a job names elsewhere than in its inputs, so that its tasks get access to that too.
func settingURLs(ctx context.Context, store *storage.Store, config conf.Config, args []string) (urls []storage.URL) {
	for _, value := range slices.AppendSeq(slices.Clone(args), maps.Values(config)) {
		if !strings.Contains(value, "://") {
			continue
		}
		for _, text := range storage.SplitList(value) {
			if url, err := store.Resolve(text); err == nil && url.Scheme != storage.SchemeFile {
				if _, err := store.Export(ctx, url); err == nil { // The value may only look like a URL of ours.
					urls = append(urls, url)
				}
			}
		}
	}
	return urls
}

// A task with this little input spends most of its life starting and ending, and
// its core would idle from its exit to the next grant. Two such tasks share a core.
const (
	smallInputBytes = 1 << 20
	smallTaskCPU    = "0.5"
	// A job with fewer tasks gains more from containers that maps and reducers can take over from each other.
	manyTasks = 32
)

func fitTasksToInput(plan *engine.Plan) {
	var largest, total int64
	for _, split := range plan.Splits {
		if split.Size == 0 { // It is not known.
			return
		}
		largest, total = max(largest, split.Size), total+split.Size
	}
	for kind, small := range map[jobstate.Kind]bool{
		jobstate.Map:    len(plan.Splits) >= manyTasks && largest <= smallInputBytes,
		jobstate.Reduce: plan.Reducers >= manyTasks && total/int64(plan.Reducers) <= smallInputBytes,
	} {
		cpu := jobfile.Tasks[kind].CPU.Name
		if _, chosen := plan.Config[cpu]; small && !chosen {
			plan.Config[cpu] = smallTaskCPU
		}
	}
}
