package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/units"
)

const drainPollEvery = 250 * time.Millisecond

func nodeCommand() *cobra.Command {
	command := &cobra.Command{Use: "node", Short: "List, drain, resize and remove nodes"}
	undrain := &cobra.Command{
		Use: "undrain NAME", Short: "Let a drained node take containers again",
		Example: "  bobbin node undrain worker7", Args: cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			answer, err := c.Admin().UndrainNode(command.Context(), &pb.UndrainNodeRequest{Node: args[0]})
			return tellNode(command, answer.GetNode(), err)
		}),
	}
	remove := &cobra.Command{
		Use: "remove NAME", Short: "Forget a drained or lost node",
		Example: "  bobbin node remove worker7", Args: cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			_, err := c.Admin().RemoveNode(command.Context(), &pb.RemoveNodeRequest{Node: args[0]})
			if err == nil {
				fmt.Fprintln(command.OutOrStdout(), args[0], "is removed")
			}
			return err
		}),
	}
	command.AddCommand(nodeListCommand(), nodeDrainCommand(), undrain, nodeResizeCommand(), remove)
	return command
}

func tellNode(command *cobra.Command, node *pb.Node, err error) error {
	if err == nil {
		fmt.Fprintf(command.OutOrStdout(), "%s is %s, and offers %s\n", node.GetName(), api.Word(node.GetState()), api.ResourcesOf(node.GetCapacity()))
	}
	return err
}

type nodeView struct {
	ID         string            `json:"id"`
	URL        string            `json:"url"`
	State      string            `json:"state"`
	Health     string            `json:"health,omitempty"`
	Rack       string            `json:"rack,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	Capacity   resourcesView     `json:"capacity"`
	Used       resourcesView     `json:"used"`
	Containers uint32            `json:"containers"`
	Version    string            `json:"version"`
	Platform   string            `json:"platform"`
	Isolation  string            `json:"isolation"`
	LastHeard  time.Time         `json:"last_heard,omitzero"`
}

func nodeListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the nodes, with what is in use of what they offer"}
	asJSON := jsonFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		answer, err := c.ListNodes(command.Context(), &pb.ListNodesRequest{})
		if err != nil {
			return err
		}
		var nodes []nodeView
		for _, n := range answer.GetNodes() {
			nodes = append(nodes, nodeView{
				n.GetName(), n.GetUrl(), api.Word(n.GetState()), n.GetHealth(), n.GetRack(), n.GetLabels(),
				viewResources(n.GetCapacity()), viewResources(n.GetUsed()), n.GetContainers(),
				n.GetVersion(), n.GetPlatform(), n.GetIsolation(), viewTime(n.GetLastHeardMs()),
			})
		}
		header := []string{"NAME", "STATE", "CONTAINERS", "CPU", "MEMORY", "ISOLATION", "VERSION", "URL", "NOTES"}
		return printList(command, *asJSON, nodes, header, func(n nodeView) []string {
			notes := slices.DeleteFunc([]string{n.Health, pairs(n.Capacity.Named), pairs(n.Labels)}, func(s string) bool { return s == "" })
			return []string{
				n.ID, n.State, fmt.Sprint(n.Containers),
				api.FormatCPU(n.Used.MilliCPU) + " / " + api.FormatCPU(n.Capacity.MilliCPU),
				api.FormatMiB(n.Used.MemoryMiB) + " / " + api.FormatMiB(n.Capacity.MemoryMiB),
				n.Isolation, n.Version, n.URL, strings.Join(notes, "; "),
			}
		})
	})
	return command
}

func nodeDrainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "drain NAME",
		Short: "Give a node no more containers, and wait until nothing needs it",
		Long: "Give a node no more containers, and wait until its containers have ended and no job needs its map outputs.\n" +
			"At the deadline what is left is stopped, and runs elsewhere at no cost in attempts.",
		Example: "  bobbin node drain worker7 --deadline 30m",
		Args:    cobra.ExactArgs(1),
	}
	deadline := units.Duration(time.Hour)
	command.Flags().Var(&deadline, "deadline", "how long running work may take; 0 stops it at once")
	noWait := command.Flags().Bool("no-wait", false, "return once the drain has begun")
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		ctx := command.Context()
		// In the request, 0 would mean no deadline.
		request := &pb.DrainNodeRequest{Node: args[0], DeadlineInMs: max(1, time.Duration(deadline).Milliseconds())}
		answer, err := c.Admin().DrainNode(ctx, request)
		node := answer.GetNode()
		for told := false; err == nil && !*noWait && node.GetState() == pb.NodeState_NODE_STATE_DRAINING; told = true {
			if !told {
				fmt.Fprintf(command.ErrOrStderr(), "%s is draining: waiting up to %s for %s, and for files that jobs still need\n",
					node.GetName(), deadline, console.Count(int(node.GetContainers()), "container"))
			}
			select {
			case <-ctx.Done():
				return console.WithStatus(fmt.Errorf("stopped waiting; %s goes on draining", args[0]), console.StatusUnknown)
			case <-time.After(drainPollEvery):
			}
			node, err = findNode(ctx, c, args[0])
		}
		return tellNode(command, node, err)
	})
	return command
}

func findNode(ctx context.Context, c *client.Client, name string) (*pb.Node, error) {
	answer, err := c.ListNodes(ctx, &pb.ListNodesRequest{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, node := range answer.GetNodes() {
		if node.GetName() == name {
			return node, nil
		}
		names = append(names, node.GetName())
	}
	return nil, fmt.Errorf("there is no node %q%s", name, api.Suggest(name, names))
}

func nodeResizeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resize NAME",
		Short:   "Change what a node offers, without a restart",
		Long:    "Change what a node offers, without a restart. Running containers are left alone.",
		Example: "  bobbin node resize worker7 --memory 48GiB\n  bobbin node resize worker7 --reset",
		Args:    cobra.ExactArgs(1),
	}
	var size sizeFlags
	size.register(command.Flags(), "the node offers")
	reset := command.Flags().Bool("reset", false, "go back to the node's own configuration")
	command.MarkFlagsOneRequired("cpu", "memory", "resource", "reset")
	for _, flag := range []string{"cpu", "memory", "resource"} {
		command.MarkFlagsMutuallyExclusive(flag, "reset")
	}
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		request := &pb.ResizeNodeRequest{Node: args[0]}
		if !*reset {
			node, err := findNode(command.Context(), c, args[0])
			if err != nil {
				return err
			}
			request.Capacity = size.over(api.ResourcesOf(node.GetCapacity())).Proto()
		}
		answer, err := c.Admin().ResizeNode(command.Context(), request)
		return tellNode(command, answer.GetNode(), err)
	})
	return command
}
