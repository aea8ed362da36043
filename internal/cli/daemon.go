package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/nodemanager"
)

type daemon interface {
	Wait(context.Context) error
	Close() error
}

// daemonCommand completes a command that runs a daemon in the foreground until it is interrupted.
func daemonCommand(command *cobra.Command, defaultConfig string, start func(path string, log *slog.Logger) (daemon, error)) *cobra.Command {
	flags := command.Flags()
	path := flags.String("config", defaultConfig, "the configuration `FILE`")
	levelName := flags.String("log-level", "info", "the least `LEVEL` that is logged: debug, info, warn or error")
	asJSON := flags.Bool("log-json", false, "log JSON instead of text")
	command.RunE = func(command *cobra.Command, _ []string) error {
		var level slog.Level
		if err := level.UnmarshalText([]byte(*levelName)); err != nil {
			return console.Usagef("--log-level %q is not debug, info, warn or error", *levelName)
		}
		options := &slog.HandlerOptions{Level: level}
		log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), options))
		if *asJSON {
			log = slog.New(slog.NewJSONHandler(command.ErrOrStderr(), options))
		}
		running, err := start(*path, log)
		if err != nil {
			return err
		}
		if err = running.Wait(command.Context()); command.Context().Err() != nil {
			err = nil
		}
		return errors.Join(err, running.Close())
	}
	return command
}

const defaultNodeConfig = "/etc/bobbin/node/" + config.NodeFile

func keeperCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "keeper",
		Short: "Run a node's keeper as a service of its own",
		Long: "Run the parent of a node's containers, for a NodeManager that has --external-keeper. Stopping it kills\n" +
			"the containers. It exits when its NodeManager leaves it idle, so have it restarted always.",
		Example: "  bobbin keeper --config setup/node/node.toml",
	}
	path := command.Flags().String("config", defaultNodeConfig, "the node's configuration `FILE`")
	command.RunE = func(*cobra.Command, []string) error {
		node, err := config.LoadNode(*path, nil)
		if err != nil {
			return err
		}
		return nodemanager.BecomeKeeper(node)
	}
	return command
}

func nodeManagerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "nodemanager",
		Short: "Run a NodeManager, which joins the cluster and runs containers",
		Long: "Run a NodeManager, which joins the cluster and runs containers. Stopping it leaves them running, and\n" +
			"the next start adopts them. Flags override the file, so that one file can serve several nodes.",
		Example: "  bobbin nodemanager --config setup/node/node.toml --label disk=ssd --resource gpu=2",
	}
	var (
		given config.Node
		size  sizeFlags
	)
	flags := command.Flags()
	flags.StringVar(&given.Name, "name", "", "the node's `NAME` (default the host's)")
	flags.StringVar(&given.URL, "url", "", "the `URL` at which others reach it (default https://HOSTNAME:7072)")
	flags.StringVar(&given.StateDir, "state-dir", "", "the `DIR` for its state and logs")
	flags.StringArrayVar(&given.WorkDirs, "work-dir", nil, "a `DIR` for containers' files; give one for each disk")
	flags.StringVar(&given.Rack, "rack", "", "the `NAME` of its rack")
	flags.StringToStringVar(&given.Labels, "label", nil, "a label, as `KEY=VALUE`")
	size.register(flags, "it offers")
	externalKeeper := flags.Bool("external-keeper", false, "wait for a keeper that a service manager runs, instead of starting one")
	return daemonCommand(command, defaultNodeConfig, func(path string, log *slog.Logger) (daemon, error) {
		node, err := config.LoadNode(path, func(n *config.Node) {
			n.Name, n.URL = cmp.Or(given.Name, n.Name), cmp.Or(given.URL, n.URL)
			n.StateDir, n.Rack = cmp.Or(given.StateDir, n.StateDir), cmp.Or(given.Rack, n.Rack)
			capacity := size.over(n.Capacity())
			n.CPU, n.Memory, n.Resources = units.CPU(capacity.MilliCPU), units.Memory(capacity.MemoryMiB), capacity.Named
			if len(given.WorkDirs) > 0 {
				n.WorkDirs = given.WorkDirs
			}
			labels := map[string]string{}
			maps.Copy(labels, n.Labels)
			maps.Copy(labels, given.Labels)
			n.Labels = labels
		})
		if err != nil {
			return nil, err
		}
		return nodemanager.Start(node, nodemanager.Options{Log: log, ExternalKeeper: *externalKeeper})
	})
}
