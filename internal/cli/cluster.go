package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/localcluster"
)

func clusterCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "cluster",
		Short:   "Run a whole cluster on this machine",
		Example: "  bobbin cluster up --dir /tmp/demo\n  export BOBBIN_CLUSTER=/tmp/demo\n  bobbin cluster down",
	}
	command.PersistentFlags().String("dir", "", "the cluster's `DIR` (default --cluster, then $BOBBIN_CLUSTER)")
	down := &cobra.Command{
		Use:     "down",
		Short:   "Stop the daemons and their containers; the state stays in the directory",
		Example: "  bobbin cluster down --dir /tmp/demo",
		RunE: inClusterDir(func(command *cobra.Command, dir string) error {
			return localcluster.Down(command.Context(), dir)
		}),
	}
	command.AddCommand(clusterUpCommand(), clusterStatusCommand(), down)
	return command
}

func inClusterDir(run func(command *cobra.Command, dir string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		dir := cmp.Or(command.Flag("dir").Value.String(), clusterFlag(command), os.Getenv(client.EnvCluster))
		if dir == "" {
			return console.Usagef("name the cluster's directory with --dir")
		}
		return run(command, dir)
	}
}

func clusterUpCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "up",
		Short:   "Start a local cluster, or those of its daemons that have died, and return when it is ready",
		Example: "  bobbin cluster up --dir /tmp/demo --nodes 4",
	}
	var shape localcluster.Shape
	flags := command.Flags()
	flags.IntVar(&shape.Managers, "managers", 0, "a new cluster has `N` managers: 1, 3 or 5 (default 3)")
	flags.IntVar(&shape.Nodes, "nodes", 0, "a new cluster has `N` nodes (default 2)")
	flags.Var(&shape.NodeCPU, "node-cpu", "what each new node offers (default its share of the cores, and 0.25 for masters)")
	flags.Var(&shape.NodeMemory, "node-memory", "what each new node offers (default its share of four fifths of the memory)")
	flags.StringVar(&shape.Host, "host", "", "a new cluster's loopback `ADDRESS` (default 127.0.0.1)")
	flags.BoolVar(&shape.TLS, "tls", false, "a new cluster uses TLS, as a real one does")
	command.RunE = inClusterDir(func(command *cobra.Command, dir string) error {
		executable, err := os.Executable()
		if err != nil {
			return err
		}
		if err := localcluster.Up(command.Context(), dir, shape, executable); err != nil {
			return err
		}
		if err := printClusterStatus(command, dir, false); err != nil {
			return err
		}
		if dir, err = localpath.Abs(dir); err == nil && os.Getenv(client.EnvCluster) != dir {
			fmt.Fprintf(command.ErrOrStderr(), "ready; to use it, export %s=%s\n", client.EnvCluster, shellQuote(dir))
		}
		return err
	})
	return command
}

// shellQuote makes text one word of a POSIX shell.
func shellQuote(text string) string {
	if api.CheckName("", "x"+strings.ReplaceAll(text, "/", "")) == nil {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func clusterStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Show the daemons' process ids and URLs, and the leader"}
	asJSON := jsonFlag(command)
	command.RunE = inClusterDir(func(command *cobra.Command, dir string) error { return printClusterStatus(command, dir, *asJSON) })
	return command
}

func printClusterStatus(command *cobra.Command, dir string, asJSON bool) error {
	status, err := localcluster.Inspect(command.Context(), dir)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(command, status)
	}
	rows := [][]string{{"ID", "ROLE", "PID", "URL"}}
	add := func(id, role string, pid int, url string) {
		process := "down"
		if pid != 0 {
			process = fmt.Sprint(pid)
		}
		rows = append(rows, []string{id, role, process, url})
	}
	for _, manager := range status.Managers {
		role := "manager"
		if manager.Leader {
			role = "leader"
		}
		add(manager.ID, role, manager.PID, manager.URL)
	}
	for _, node := range status.Nodes {
		add(node.ID, "node", node.PID, node.URL)
	}
	return printTable(command, rows)
}
