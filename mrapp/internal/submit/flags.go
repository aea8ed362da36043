package submit

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
)

// Flags are those of "bobbin run", and of every job's own executable.
type Flags struct {
	console.SubmitFlags
	Cluster string

	options            Options
	defines, passedEnv []string
	args               []string
	reduces            int
	splitSize          units.Size
	memory             units.Memory
	cpu                units.CPU
	timeout            units.Duration
}

// Register adds the flags to a set.
func (f *Flags) Register(flags *pflag.FlagSet) {
	o := &f.options
	flags.StringArrayVar(&o.Inputs, "input", nil, "the files, directories, globs or URLs to read, each a `PATH`; it repeats")
	flags.StringVar(&o.Output, "output", "", "the `DIR` to write, which must not exist")
	flags.IntVar(&f.reduces, "reduces", 0, "run `N` reducers, or none with 0 (default by the input's size)")
	flags.Var(&f.splitSize, "split-size", "input for each map (default by the input's size)")
	flags.Var(&f.memory, "memory", "memory for each task (default 1GiB)")
	flags.Var(&f.cpu, "cpu", "cores for each task (default 1)")
	flags.Var(&f.timeout, "task-timeout", "fail an attempt that makes no progress for this long (default 10m)")
	flags.StringArrayVarP(&f.defines, "define", "D", nil, "set `NAME=VALUE` in the job's configuration")
	flags.StringArrayVar(&o.Files, "file", nil, "put `PATH[#NAME]` into every task's directory")
	flags.StringArrayVar(&o.Archives, "archive", nil, "unpack `PATH[#NAME]` into every task's directory")
	flags.StringArrayVar(&o.Env, "env", nil, "set `NAME=VALUE` in the tasks' environment")
	flags.StringArrayVar(&f.passedEnv, "secret", nil, "pass on the environment variable `NAME`, encrypted")
	f.SubmitFlags.Register(flags)
	flags.StringVar(&o.Executable, "executable", "", "the `PATH` of a build of this program for the nodes, if this one is not")
	flags.StringVar(&f.Cluster, "cluster", "", console.ClusterUsage)
	for _, name := range []string{"split-size", "memory", "cpu", "task-timeout", "time-limit"} {
		flags.Lookup(name).DefValue = "0" // Help shows no default for it.
	}
}

// Parse reads a command line. Words that directly follow an --input are inputs too, as
// when the shell has expanded a pattern; all other words are the job's arguments.
func (f *Flags) Parse(flags *pflag.FlagSet, args []string) error {
	taken, afterInput := 0, false
	takeWords := func(end int) {
		if words := flags.Args()[taken:end]; afterInput {
			f.options.Inputs = append(f.options.Inputs, words...)
		} else {
			f.args = append(f.args, words...)
		}
		taken = end
	}
	err := flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		takeWords(flags.NArg())
		afterInput = flag.Name == "input"
		return flags.Set(flag.Name, value)
	})
	if dash := flags.ArgsLenAtDash(); dash >= 0 {
		takeWords(dash)
		afterInput = false
	}
	takeWords(flags.NArg())
	return err
}

// Options returns what the parsed flags say. A flag wins over a -D for the same setting.
func (f *Flags) Options(flags *pflag.FlagSet) (Options, error) {
	o := f.options
	o.Args, o.Config = f.args, conf.Config{}
	o.Name, o.Queue, o.RunID, o.Priority = f.Name, f.Queue, f.RunID, f.Priority
	o.Tags, o.NodeLabels, o.TimeLimit = f.Tags, f.Labels, time.Duration(f.TimeLimit)
	for _, define := range f.defines {
		name, value, found := strings.Cut(define, "=")
		if !found || name == "" {
			return o, fmt.Errorf("-D %q is not of the form NAME=VALUE", define)
		}
		o.Config[hadoopconf.Canonical(name)] = value
	}
	for _, name := range f.passedEnv {
		value, set := os.LookupEnv(name)
		if !set {
			return o, fmt.Errorf("the secret %s is not set in the environment", name)
		}
		o.Env = append(o.Env, name+"="+value)
	}
	if flags.Changed("split-size") && f.splitSize == 0 {
		return o, errors.New("--split-size must be at least 1 byte")
	}
	var errs []error
	set := func(flag, value string, names ...string) {
		if !flags.Changed(flag) {
			return
		}
		for _, name := range names {
			o.Config[name] = value
		}
		if err := (conf.Config{names[0]: value}).Check(); err != nil {
			errs = append(errs, fmt.Errorf("--%s: %w", flag, err))
		}
	}
	maps, reduces := jobfile.Tasks[0], jobfile.Tasks[1]
	set("reduces", strconv.Itoa(f.reduces), engine.Reducers.Name)
	set("split-size", strconv.FormatInt(int64(f.splitSize), 10), engine.MaxSplitSize.Name)
	set("memory", strconv.FormatInt(int64(f.memory), 10), maps.MemoryMiB.Name, reduces.MemoryMiB.Name)
	set("cpu", f.cpu.String(), maps.CPU.Name, reduces.CPU.Name)
	set("task-timeout", time.Duration(f.timeout).String(), jobfile.Timeout.Name)
	return o, errors.Join(errs...)
}
