package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/hadoop/streaming"
	"github.com/bobbin/bobbin/mrapp"
)

func streamingCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "streaming -input PATH -output DIR [options]",
		Short:              "Run a Hadoop Streaming job, with Hadoop's own arguments",
		Long:               "Runs programs in any language as a job's mappers and reducers.\n\n" + streaming.Usage,
		Example:            "  bobbin streaming -files map.py,reduce.py -input books -output counts -mapper map.py -reducer reduce.py",
		Args:               cobra.ArbitraryArgs,
		DisableFlagParsing: true,
		RunE:               runStreaming,
	}
}

func runStreaming(command *cobra.Command, args []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	submission, err := streaming.Translate(args, dir, os.Environ())
	if err != nil {
		return console.Usagef("%w\nsee bobbin streaming -help", err)
	}
	if submission.Help {
		return command.Help()
	}
	for _, note := range submission.Notes {
		fmt.Fprintf(command.ErrOrStderr(), "note: %s\n", console.Text(note))
	}
	session, err := mrapp.Connect(mrapp.SessionOptions{Cluster: submission.Cluster, NoPrivate: submission.Background, Stderr: command.ErrOrStderr()})
	if err != nil {
		return err
	}
	defer session.Close()
	handle, err := session.Submit(command.Context(), streaming.Job(), submission.Options)
	if err != nil {
		return err
	}
	if submission.Background {
		fmt.Fprintln(command.OutOrStdout(), handle.ID())
		return nil
	}
	return handle.Wait(command.Context())
}
