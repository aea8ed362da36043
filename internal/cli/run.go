package cli

import (
	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/jobs"
)

// runCommand leaves its flags and its help to package mrapp, so that they are those of every job's own executable.
func runCommand() *cobra.Command {
	run := func(command *cobra.Command, args []string) error {
		line := mrapp.Command{Name: command.CommandPath(), Programs: jobs.All(), Stdout: command.OutOrStdout(), Stderr: command.ErrOrStderr()}
		return line.Run(command.Context(), args)
	}
	command := &cobra.Command{
		Use:                "run JOB --input PATH... --output DIR",
		Short:              "Run a built-in MapReduce job",
		Args:               cobra.ArbitraryArgs,
		DisableFlagParsing: true,
		RunE:               run,
		ValidArgsFunction: func(_ *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
			return mrapp.Command{Programs: jobs.All()}.Complete(args, word), cobra.ShellCompDirectiveDefault
		},
	}
	command.SetHelpFunc(func(command *cobra.Command, _ []string) { _ = run(command, []string{"--help"}) }) // Help has no way to fail.
	return command
}
