package cli

import (
	"log/slog"
	"net/http"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/hadoop/yarnrest"
	"github.com/bobbin/bobbin/resourcemanager"
	"github.com/bobbin/bobbin/resourcemanager/ui"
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
		routes, err := views(manager)
		if err != nil {
			return nil, err
		}
		go paceCollector(command.Context())
		return resourcemanager.Start(manager, resourcemanager.Options{Log: log, Routes: routes})
	})
}

// views returns the web UI and YARN's REST API, which call the cluster as any client does, with their caller's token.
func views(manager config.Manager) (map[string]http.Handler, error) {
	reach, err := client.ReadConfig([]string{manager.URL}, filepath.Join(manager.CredentialsDir, config.CAFile), "")
	if err != nil {
		return nil, err
	}
	cluster, err := client.New(reach)
	if err != nil {
		return nil, err
	}
	pages := ui.Handler(cluster)
	routes := map[string]http.Handler{ui.Path: pages, "GET /{$}": pages}
	yarn := yarnrest.New(func(token string) pbconnect.ClientServiceClient { return cluster.WithToken(token) })
	for _, pattern := range yarnrest.Patterns() {
		routes[pattern] = yarn
	}
	return routes, nil
}
