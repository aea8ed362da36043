package mrapp

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/submit"
)

// Main makes this executable the client, the master and the tasks of its programs, and exits.
// It takes the flags of "bobbin run". With several programs, the first argument names one.
// A single Driver that lists no Jobs takes the jobs that are given beside it.
func Main(programs ...Program) {
	RunRole(programs...)
	ctx, stop := console.Interruptible(context.Background())
	name := filepath.Base(os.Args[0])
	err := Command{Name: name, Programs: programs, Stdout: os.Stdout, Stderr: os.Stderr}.Run(ctx, os.Args[1:])
	stop()
	os.Exit(console.Finish(os.Stderr, name, err))
}

// Command is the command line of Main, for an executable that has other commands too.
type Command struct {
	Name           string // in its help
	Programs       []Program
	Stdout, Stderr io.Writer
}

// Run runs the program that args describe.
func (c Command) Run(ctx context.Context, args []string) (err error) {
	if err := c.checkNames(); err != nil {
		return err
	}
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	var given submit.Flags
	given.Register(flags)
	help := flags.BoolP("help", "h", false, "show this help")
	settings := flags.Bool("settings", false, "list the settings that -D takes")

	program, args, chooseErr := c.choose(flags, args)
	driver, isDriver := program.(*Driver)
	if isDriver && driver.Flags != nil {
		own := flag.NewFlagSet(driver.Name, flag.ContinueOnError)
		driver.Flags(own)
		flags.AddGoFlagSet(own)
	}
	switch err := given.Parse(flags, args); {
	case *help:
		return c.help(program, flags)
	case *settings:
		return c.listSettings()
	case chooseErr != nil:
		return chooseErr
	case err != nil:
		return console.FlagError(flags, err)
	case isDriver && given.Detach:
		return console.Usagef("--detach needs a single job, but %s is a driver, which runs here until its last job ends", driver.Name)
	}
	options, err := given.Options(flags)
	if err != nil {
		return console.WithStatus(err, console.StatusUsage)
	}
	session, err := Connect(SessionOptions{Cluster: given.Cluster, NoPrivate: given.Detach, Stderr: c.Stderr})
	if errors.Is(err, client.ErrNoCluster) {
		return console.Usagef("--detach needs a cluster that outlives this command, but %w", err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	if isDriver {
		return session.Drive(ctx, driver, options)
	}
	handle, err := session.Submit(ctx, program.jobs()[0], options)
	if err != nil {
		return err
	}
	if given.Detach {
		_, err = fmt.Fprintln(c.Stdout, handle.ID())
		return err
	}
	return handle.Wait(ctx)
}

// checkNames refuses two jobs with one name, since a task could run the wrong one.
func (c Command) checkNames() error {
	byName := map[string]*Job{}
	for _, program := range c.Programs {
		for _, job := range program.jobs() {
			if other := byName[job.Name]; other != nil && other != job {
				return fmt.Errorf("the program has two jobs named %q", job.Name)
			}
			byName[job.Name] = job
		}
	}
	return nil
}

// sole returns the program that needs no name on the command line, if there is one.
func (c Command) sole() Program {
	if len(c.Programs) == 1 {
		return c.Programs[0]
	}
	drivers := slices.DeleteFunc(slices.Clone(c.Programs), func(p Program) bool { _, ok := p.(*Driver); return !ok })
	if len(drivers) == 1 && len(drivers[0].jobs()) == 0 {
		return drivers[0]
	}
	return nil
}

// choose finds the program that the first word names, and returns the other arguments.
func (c Command) choose(flags *pflag.FlagSet, args []string) (Program, []string, error) {
	if program := c.sole(); program != nil {
		return program, args, nil
	}
	var names []string
	for _, program := range c.Programs {
		name, _ := program.describe()
		names = append(names, name)
	}
	for i := 0; i < len(args); i++ {
		if name, isFlag := strings.CutPrefix(args[i], "-"); isFlag {
			if known := flags.Lookup(strings.TrimPrefix(name, "-")); name == "D" || known != nil && known.NoOptDefVal == "" {
				i++ // Its value.
			}
		} else if at := slices.Index(names, args[i]); at >= 0 {
			return c.Programs[at], slices.Delete(slices.Clone(args), i, i+1), nil
		} else {
			return nil, args, console.Usagef("unknown job %q%s\nthe jobs are: %s", args[i], api.Suggest(args[i], names), strings.Join(names, ", "))
		}
	}
	return nil, args, console.Usagef("name a job: %s", strings.Join(names, ", "))
}

func (c Command) help(program Program, flags *pflag.FlagSet) error {
	table := tabwriter.NewWriter(c.Stdout, 0, 0, 2, ' ', 0)
	command := c.Name + " JOB"
	if program != nil {
		name, summary := program.describe()
		if command = c.Name; c.sole() == nil {
			command += " " + name
		}
		if summary != "" {
			fmt.Fprintf(table, "%s\n\n", summary)
		}
	}
	fmt.Fprintf(table, "Usage:\n  %s --input PATH... --output DIR [flags]\n", command)
	if program == nil {
		fmt.Fprintln(table, "\nJobs:")
		for _, program := range c.Programs {
			name, summary := program.describe()
			fmt.Fprintf(table, "  %s\t%s\n", name, summary)
		}
	}
	fmt.Fprintf(table, "\nExamples:\n  %[1]s --input 'logs/*.gz' --output result\n"+
		"  %[1]s --input s3://bucket/day=1 --output s3://bucket/result --reduces 16 --run-id day-1\n", command)
	fmt.Fprintf(table, "\nFlags:\n%s", flags.FlagUsages())
	return table.Flush()
}

func (c Command) listSettings() error {
	table := tabwriter.NewWriter(c.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tDEFAULT\tMEANING")
	for _, setting := range conf.Declared() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", setting.Name, setting.Default, setting.Help)
	}
	return table.Flush()
}

// Complete returns what a shell may offer for a word that follows args: jobs, flags or settings.
func (c Command) Complete(args []string, word string) (offers []string) {
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	new(submit.Flags).Register(flags)
	switch {
	case strings.HasPrefix(word, "-"):
		flags.VisitAll(func(flag *pflag.Flag) { offers = append(offers, "--"+flag.Name) })
	case len(args) > 0 && args[len(args)-1] == "-D":
		for _, setting := range conf.Declared() {
			offers = append(offers, setting.Name)
		}
	case len(args) == 0:
		for _, program := range c.Programs {
			name, _ := program.describe()
			offers = append(offers, name)
		}
	}
	return slices.DeleteFunc(offers, func(offer string) bool { return !strings.HasPrefix(offer, word) })
}
