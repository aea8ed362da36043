package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/durable"
)

func managerCommand() *cobra.Command {
	command := &cobra.Command{Use: "manager", Short: "List, add and remove managers; back them up and restore them"}
	remove := &cobra.Command{
		Use: "remove ID", Short: "Take a manager, dead or alive, out of the cluster",
		Example: "  bobbin manager remove m3", Args: cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			_, err := c.Admin().RemoveManager(command.Context(), &pb.RemoveManagerRequest{Id: args[0]})
			if err == nil {
				fmt.Fprintln(command.OutOrStdout(), args[0], "is removed")
			}
			return err
		}),
	}
	command.AddCommand(managerListCommand(), managerAddCommand(), remove, managerBackupCommand(), managerRestoreCommand(), managerRecoverCommand())
	return command
}

func managerListCommand() *cobra.Command {
	type managerView struct {
		ID          string `json:"id"`
		URL         string `json:"url"`
		RaftAddress string `json:"raft_address"`
		Leader      bool   `json:"leader"`
		Role        string `json:"role"`
		Version     string `json:"version"`
	}
	command := &cobra.Command{Use: "list", Short: "List the managers, with their roles and versions"}
	asJSON := jsonFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		answer, err := c.ListManagers(command.Context(), &pb.ListManagersRequest{})
		if err != nil {
			return err
		}
		var managers []managerView
		for _, m := range answer.GetManagers() {
			managers = append(managers, managerView{m.GetId(), m.GetUrl(), m.GetRaftAddress(), m.GetLeader(), api.ManagerRole(m), m.GetVersion()})
		}
		return printList(command, *asJSON, managers, []string{"ID", "ROLE", "VERSION", "URL", "RAFT"}, func(m managerView) []string {
			return []string{m.ID, m.Role, m.Version, m.URL, m.RaftAddress}
		})
	})
	return command
}

func managerAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "add ID --url URL --raft-address HOST:PORT",
		Short:   "Bring a running, empty manager into the cluster, and wait until it has caught up and votes",
		Example: "  bobbin manager add m4 --url https://m4.example.com:7070 --raft-address m4.example.com:7071",
		Args:    cobra.ExactArgs(1),
	}
	var peer config.Peer
	command.Flags().StringVar(&peer.URL, "url", "", "the `URL` in its configuration")
	command.Flags().StringVar(&peer.RaftAddress, "raft-address", "", "the Raft `ADDRESS` in its configuration")
	requireFlags(command, "url", "raft-address")
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		peer.ID = args[0]
		if err := peer.Check(); err != nil {
			return console.WithStatus(err, console.StatusUsage)
		}
		_, err := c.Admin().AddManager(command.Context(), &pb.AddManagerRequest{Id: peer.ID, Url: peer.URL, RaftAddress: peer.RaftAddress})
		if err == nil {
			fmt.Fprintln(command.OutOrStdout(), peer.ID, "has joined; add its URL to the clients' and nodes' files")
		}
		return err
	})
	return command
}

func managerBackupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save the cluster's state and artifacts, while it serves",
		Long:    "Save the cluster's state and artifacts, while it serves. The managers' credentials are not in it: keep those too.",
		Example: "  bobbin manager backup bobbin-$(date +%F).backup",
		Args:    cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			if info, err := os.Stat(args[0]); err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a regular file", args[0])
			}
			return c.Get(command.Context(), api.PathBackup, func(backup io.Reader) error {
				return durable.Write(args[0], 0o600, func(file io.Writer) error {
					_, err := io.Copy(file, backup)
					return err
				})
			})
		}),
	}
}
