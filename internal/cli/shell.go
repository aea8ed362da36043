package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster/shell"
	"github.com/bobbin/bobbin/internal/applogs"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/ship"
)

const (
	maxShellRetries = 100
	shellProgram    = "bobbin"
)

// masterSize is what a master gets unless its submission says otherwise: so little CPU that it never idles a core.
var masterSize = api.Resources{MilliCPU: 10, MemoryMiB: 256}

type shellOptions struct {
	console.SubmitFlags
	size                          sizeFlags
	count, retries                int
	gang, prefix                  bool
	files, archives, env, secrets []string
	executable                    string
}

func shellCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "shell [flags] -- COMMAND...",
		Short: "Run a command in one or many containers",
		Long: "Run a command in one or many containers, print their output, and exit as the first to fail did.\n\n" +
			"No shell reads the command: write sh -c '...' for pipes and variables. It starts in an empty directory, with\n" +
			"BOBBIN_RANK, BOBBIN_COUNT and BOBBIN_TRY set, and in a gang BOBBIN_HOSTS, its peers' hosts by rank.",
		Example: "  bobbin shell --count 8 -- sh -c 'echo $BOBBIN_RANK on $BOBBIN_NODE'\n" +
			"  bobbin shell --count 4 --gang --resource gpu=1 --memory 16GiB --file train.py -- python3 train.py",
		Args: cobra.MinimumNArgs(1),
	}
	o := shellOptions{size: sizeFlags{CPU: 1000, Memory: 512}}
	flags := command.Flags()
	flags.SetInterspersed(false)
	o.Register(flags)
	o.size.register(flags, "each command gets")
	flags.IntVarP(&o.count, "count", "n", 1, "run `N` commands")
	flags.BoolVar(&o.gang, "gang", false, "start all the commands together, and all again if one must be retried")
	flags.IntVar(&o.retries, "retries", 0, "run a failed command again up to `N` times")
	flags.BoolVar(&o.prefix, "prefix", false, "put the rank before each line of output")
	flags.StringArrayVar(&o.files, "file", nil, "put `PATH[#NAME]` into the work directory")
	flags.StringArrayVar(&o.archives, "archive", nil, "unpack `PATH[#NAME]` into the work directory")
	flags.StringArrayVar(&o.env, "env", nil, "set `NAME=VALUE` for the commands")
	flags.StringArrayVar(&o.secrets, "secret", nil, "pass on the environment variable `NAME`, encrypted")
	flags.StringVar(&o.executable, "executable", "", "the `PATH` of a bobbin built for the nodes, if this one is not")
	command.RunE = o.run
	return command
}

func (o *shellOptions) run(command *cobra.Command, args []string) error {
	plan, err := o.plan(args)
	if err != nil {
		return console.WithStatus(err, console.StatusUsage)
	}
	store, err := openStorage()
	if err != nil {
		return err
	}
	defer store.Close()
	packed, err := pack(command.Context(), store, o.files, o.archives, o.secrets)
	if err != nil {
		return err
	}
	return launch(command, &o.SubmitFlags,
		func(ctx context.Context, c *client.Client) (*pb.ApplicationSpec, error) {
			return o.spec(ctx, c, plan, packed)
		},
		func(ctx context.Context, c *client.Client, id string) error { return o.follow(ctx, command, c, id) })
}

func (o *shellOptions) plan(args []string) (shell.Plan, error) {
	switch {
	case o.count < 1 || o.count > shell.MaxCount:
		return shell.Plan{}, fmt.Errorf("--count must be from 1 to %d", shell.MaxCount)
	case o.gang && o.count > shell.MaxGang:
		return shell.Plan{}, fmt.Errorf("a gang has at most %d commands", shell.MaxGang)
	case o.retries < 0 || o.retries > maxShellRetries:
		return shell.Plan{}, fmt.Errorf("--retries must be from 0 to %d", maxShellRetries)
	}
	launch := &pb.LaunchSpec{Command: args, Env: map[string]string{}}
	for _, pair := range o.env {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return shell.Plan{}, fmt.Errorf("--env %q is not of the form NAME=VALUE", pair)
		}
		launch.Env[name] = value
	}
	plan := shell.Plan{Launch: launch, Count: o.count, Resources: o.size.over(api.Resources{}), Gang: o.gang, Retries: o.retries}
	return plan, plan.Resources.Check()
}

func (o *shellOptions) spec(ctx context.Context, c *client.Client, plan shell.Plan, packed luggage) (*pb.ApplicationSpec, error) {
	program, err := ship.Executable(ctx, c, shellProgram, o.executable)
	if err != nil {
		return nil, err
	}
	if plan.Launch.Files, err = packed.files.Upload(ctx, c); err != nil {
		return nil, err
	}
	plan.Secrets = slices.Sorted(maps.Keys(packed.secrets))
	encoded, err := plan.Encode()
	if err != nil {
		return nil, err
	}
	planFile, err := c.Ship(ctx, shell.PlanFile, encoded)
	if err != nil {
		return nil, err
	}
	spec := &pb.ApplicationSpec{
		Name: api.Head(strings.Join(plan.Launch.GetCommand(), " "), 100), Kind: "shell",
		Master:          &pb.LaunchSpec{Command: []string{"./" + shellProgram, shell.Role}, Files: []*pb.LocalFile{program, planFile}},
		MasterResources: masterSize.Proto(), LargestContainer: plan.Resources.Proto(),
		Secrets: packed.secrets, Artifacts: ship.Artifacts(plan.Launch.GetFiles()),
	}
	if plan.Gang {
		spec.LargestGang = uint32(plan.Count)
	}
	spec.Fingerprint, err = fingerprint([][]string{plan.Launch.GetCommand(), o.env, o.files, o.archives, {fmt.Sprint(o.count)}})
	return spec, err
}

// follow prints the commands' output until the application ends.
func (o *shellOptions) follow(ctx context.Context, command *cobra.Command, c *client.Client, id string) error {
	c.Patience = console.WaitPatience
	follower := applogs.Follower{Client: c, Whole: o.count == 1 && !o.prefix}
	follower.Out = func(log *pb.ContainerLog, stream pb.LogStream) (w io.Writer, prefix string) {
		if o.prefix {
			prefix = "[" + log.GetName() + "] "
		}
		switch {
		case !shell.IsCommand(log.GetName()):
			return nil, ""
		case stream == pb.LogStream_LOG_STREAM_STDOUT:
			return command.OutOrStdout(), prefix
		}
		return command.ErrOrStderr(), prefix
	}
	var (
		copied  []*applogs.Copied
		copyErr error
		copying sync.WaitGroup
	)
	copyCtx, stopCopying := context.WithCancel(ctx)
	defer stopCopying()
	copying.Go(func() { copied, copyErr = follower.Follow(copyCtx, id) })
	app, report, err := console.Follow(ctx, c, id, console.Watch{Out: command.ErrOrStderr(), Quiet: true, Kill: true})
	if app == nil {
		stopCopying()
	}
	copying.Wait()
	switch {
	case shell.ExitStatus(report) != 0:
		// Its stderr has been printed already.
		return console.WithStatus(console.Outcome(app, nil), shell.ExitStatus(report))
	case err != nil:
		return err
	}
	if err := cmp.Or(copyErr, checkOutput(copied, o.count)); err != nil {
		return fmt.Errorf("%s succeeded, but its output is not complete here: %w", id, err)
	}
	return nil
}

// checkOutput fails unless each command has a try that did not fail and whose output was copied whole.
func checkOutput(copied []*applogs.Copied, count int) error {
	var trouble error
	whole := map[string]bool{}
	for _, try := range copied {
		if shell.IsCommand(try.GetName()) && (try.GetExit() == nil || api.Succeeded(try.GetExit())) {
			if trouble = cmp.Or(trouble, try.Err()); try.Err() == nil {
				whole[try.GetName()] = true
			}
		}
	}
	if len(whole) == count {
		return nil
	}
	return cmp.Or(trouble, fmt.Errorf("no node gave the logs of %s", console.Count(count-len(whole), "command")))
}
