// Package cli is the bobbin command. Each file holds one command, or one group of them.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/console"
)

// The sections of `bobbin --help`.
const (
	groupWork    = "work"
	groupCluster = "cluster"
)

// Main runs the command that args name, and returns its exit status.
func Main(args []string) int {
	ctx, stop := console.Interruptible(context.Background())
	defer stop()
	root := NewRoot()
	root.SetArgs(args)
	return console.Finish(os.Stderr, "bobbin", root.ExecuteContext(ctx))
}

// NewRoot returns the whole tree of commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "bobbin",
		Short: "A cluster resource manager with a MapReduce engine",
		Long: "Bobbin is a cluster resource manager with a MapReduce engine.\n\n" +
			"Exit status: 0 done, 1 failed, 2 wrong usage, 3 outcome unknown (the cluster cannot be reached).",
		Example: "  bobbin run wordcount --input books/ --output counts\n" +
			"  bobbin cluster up --dir /tmp/demo && export BOBBIN_CLUSTER=/tmp/demo",
		Version:       api.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("cluster", "", console.ClusterUsage)
	root.AddGroup(&cobra.Group{ID: groupWork, Title: "Running work:"}, &cobra.Group{ID: groupCluster, Title: "Running a cluster:"})
	add := func(group string, command *cobra.Command) {
		command.GroupID = group
		root.AddCommand(command)
	}

	add(groupWork, runCommand())
	add(groupWork, streamingCommand())
	add(groupWork, shellCommand())
	add(groupWork, appCommand())
	add(groupWork, uiCommand())
	add(groupWork, newCommand())
	add(groupWork, hadoopHomeCommand())

	add(groupCluster, clusterCommand())
	add(groupCluster, initCommand())
	add(groupCluster, resourceManagerCommand())
	add(groupCluster, nodeManagerCommand())
	add(groupCluster, keeperCommand())

	add(groupCluster, nodeCommand())
	add(groupCluster, managerCommand())
	add(groupCluster, tokenCommand())
	add(groupCluster, queueCommand())

	root.AddCommand(versionCommand())
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error { return console.FlagError(command.Flags(), err) })
	markUsageErrors(root)
	return root
}

// markUsageErrors gives wrong arguments and unknown commands the status of wrong usage, which cobra does not.
func markUsageErrors(command *cobra.Command) {
	if !command.Runnable() {
		command.Args, command.RunE = cobra.ArbitraryArgs, unknownCommand
	}
	checkArgs := command.Args
	if checkArgs == nil {
		checkArgs = cobra.ExactArgs(0)
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if err := cmp.Or(checkArgs(command, args), command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
			return console.Usagef("%w\nusage: %s", err, command.UseLine())
		}
		return nil
	}
	for _, child := range command.Commands() {
		markUsageErrors(child)
	}
}

func unknownCommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return group.Help()
	}
	var names []string
	for _, child := range group.Commands() {
		names = append(names, child.Name())
	}
	return console.Usagef("%q is not a command of %s%s", args[0], group.CommandPath(),
		cmp.Or(api.Suggest(args[0], names), "; see "+group.CommandPath()+" --help"))
}

// clusterFlag returns the value of --cluster.
func clusterFlag(command *cobra.Command) string { return command.Flag("cluster").Value.String() }

// withClient adapts a command that talks to the configured cluster.
func withClient(run func(command *cobra.Command, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := client.Dial(clusterFlag(command))
		if err != nil {
			return err
		}
		defer c.Close()
		c.OnTrouble = func(err error) { fmt.Fprintf(command.ErrOrStderr(), "still trying: %v\n", err) }
		return run(command, c, args)
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintf(command.OutOrStdout(), "bobbin %s (protocol %d, %s, %s/%s)\n",
				api.Version, api.Protocol, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
