package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/resourcemanager"
)

func resourceManagerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resourcemanager",
		Short:   "Run one replica of the ResourceManager",
		Example: "  bobbin resourcemanager --config setup/m1/manager.toml",
	}
	return daemonCommand(command, "/etc/bobbin/manager/"+config.ManagerFile, func(path string, log *slog.Logger) (daemon, error) {
		manager, err := config.LoadManager(path)
		if err != nil {
			return nil, err
		}
		return resourcemanager.Start(manager, resourcemanager.Options{Log: log})
	})
}
