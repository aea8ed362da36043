package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/resourcemanager"
)

func managerRestoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Load a backup into managers that were started with empty data directories",
		Long: "Load a backup into managers that were started with the old credentials and empty data directories.\n" +
			"Applications that were live in the backup fail, since they may have ended since.",
		Example: "  bobbin manager restore bobbin-2027-01-02.backup",
		Args:    cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			info, err := os.Stat(args[0])
			if err != nil {
				return err
			}
			if !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a regular file", args[0])
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			restored, err := resourcemanager.Restore(command.Context(), c, io.NewSectionReader(file, 0, info.Size()))
			if err != nil {
				return fmt.Errorf("restore %s: %w", args[0], err)
			}
			fmt.Fprintf(command.OutOrStdout(), "restored; applications: %d, of which live in the backup and now failed: %d\n",
				restored.GetApplications(), restored.GetInterrupted())
			return nil
		}),
	}
}

func managerRecoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "recover --config FILE",
		Short: "Make a stopped manager the only one, when a majority is gone for good",
		Long: "Make a stopped manager the only one of its cluster, when a majority is gone for good. Run it on one manager only.\n" +
			"What only the others knew is lost, and they must never start again with their old data.",
		Example: "  bobbin manager recover --config /etc/bobbin/manager/" + config.ManagerFile,
		Args:    cobra.NoArgs,
	}
	path := command.Flags().String("config", "", "the surviving manager's configuration `FILE`")
	requireFlags(command, "config")
	command.RunE = func(command *cobra.Command, _ []string) error {
		manager, err := config.LoadManager(*path)
		if err != nil {
			return err
		}
		if err := resourcemanager.Recover(manager, slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))); err != nil {
			return err
		}
		fmt.Fprintln(command.OutOrStdout(), manager.ID, "is now the only manager; start it, then add others with `bobbin manager add`")
		return nil
	}
	return command
}
