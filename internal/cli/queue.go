package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
)

func queueCommand() *cobra.Command {
	command := &cobra.Command{Use: "queue", Short: "List the queues, and change them while the cluster runs"}
	command.AddCommand(queueListCommand(), queueApplyCommand())
	return command
}

type queueView struct {
	Path                string        `json:"path"`
	Leaf                bool          `json:"leaf"`
	Weight              float64       `json:"weight"`
	Guaranteed          resourcesView `json:"guaranteed"`
	Max                 resourcesView `json:"max"`
	UserMax             resourcesView `json:"user_max"`
	Submitters          []string      `json:"submitters,omitempty"`
	PreemptionGrace     float64       `json:"preemption_grace_seconds,omitempty"`
	Used                resourcesView `json:"used"`
	Pending             resourcesView `json:"pending"`
	RunningContainers   uint32        `json:"running_containers"`
	PendingContainers   uint32        `json:"pending_containers"`
	RunningApplications uint32        `json:"running_applications"`
	PendingApplications uint32        `json:"pending_applications"`
}

func viewQueue(q *pb.Queue) queueView {
	config := q.GetConfig()
	view := queueView{
		config.GetPath(), q.GetLeaf(), config.GetWeight(),
		viewResources(config.GetGuaranteed()), viewResources(config.GetMax()), viewResources(config.GetUserMax()),
		config.GetSubmitters(), (time.Duration(config.GetPreemptionGraceMs()) * time.Millisecond).Seconds(),
		viewResources(q.GetUsed()), viewResources(q.GetPending()),
		q.GetRunningContainers(), q.GetPendingContainers(), q.GetRunningApplications(), q.GetPendingApplications(),
	}
	if view.Weight == 0 {
		view.Weight = 1
	}
	return view
}

func queueListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the queues, with their limits and what they use",
		Example: "  bobbin queue list\n  bobbin queue list --toml > queues.toml",
	}
	asJSON := jsonFlag(command)
	asTOML := command.Flags().Bool("toml", false, "print them as a file to apply")
	command.MarkFlagsMutuallyExclusive("json", "toml")
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		answer, err := c.ListQueues(command.Context(), &pb.ListQueuesRequest{})
		if err != nil {
			return err
		}
		if *asTOML {
			return writeQueueFile(command.OutOrStdout(), answer.GetQueues())
		}
		var queues []queueView
		for _, q := range answer.GetQueues() {
			queues = append(queues, viewQueue(q))
		}
		header := []string{"QUEUE", "WEIGHT", "USED", "GUARANTEED", "MAX", "USER MAX", "APPS", "CONTAINERS", "SUBMITTERS"}
		return printList(command, *asJSON, queues, header, func(q queueView) []string {
			return []string{
				q.Path, fmt.Sprint(q.Weight), amountCell(q.Used), amountCell(q.Guaranteed), amountCell(q.Max), amountCell(q.UserMax),
				countsCell(q.RunningApplications, q.PendingApplications), countsCell(q.RunningContainers, q.PendingContainers),
				strings.Join(q.Submitters, ","),
			}
		})
	})
	return command
}

func amountCell(view resourcesView) string {
	if amount := api.Resources(view); !amount.IsZero() {
		return amount.Within(amount)
	}
	return "-"
}

func countsCell(running, pending uint32) string {
	if pending == 0 {
		return fmt.Sprint(running)
	}
	return fmt.Sprintf("%d (+%d waiting)", running, pending)
}

func queueApplyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "apply FILE",
		Short: "Replace all the queues with those in a TOML file",
		Long: "Replace all the queues with those in a TOML file. Running containers are left alone, and a queue with\n" +
			"live applications cannot be dropped. docs/scheduling.md has every key. A small file:\n\n" +
			"  [[queue]]\n  path = \"default\"\n\n  [[queue]]\n  path = \"teams.etl\"\n  weight = 2\n" +
			"  guaranteed = { cpu = 8, memory = \"32GiB\" }",
		Example: "  bobbin queue list --toml > queues.toml && $EDITOR queues.toml && bobbin queue apply queues.toml",
		Args:    cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			configs, err := readQueueFile(args[0])
			if err != nil {
				return err
			}
			if _, err := c.Admin().ApplyQueues(command.Context(), &pb.ApplyQueuesRequest{Queues: configs}); err != nil {
				return err
			}
			fmt.Fprintln(command.OutOrStdout(), "applied", console.Count(len(configs), "queue"))
			for _, config := range configs {
				if config.GetPath() == api.DefaultQueue {
					return nil
				}
			}
			fmt.Fprintf(command.ErrOrStderr(), "there is no queue %q now, so every submission needs --queue\n", api.DefaultQueue)
			return nil
		}),
	}
}
