package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/ui"
)

func uiCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "ui [ID]",
		Short:             "Print a link that signs you in to the web UI",
		Long:              "Print a link that signs you in to the web UI, at an application's page if you name one.\nWhoever has the link acts as you for twelve hours.",
		Example:           "  xdg-open $(bobbin ui)",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeApps,
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			page := ""
			if len(args) > 0 {
				id, err := chooseApp(command.Context(), c, args)
				if err != nil {
					return err
				}
				page = "apps/" + id
			}
			session, err := c.NewSession(command.Context(), &pb.NewSessionRequest{})
			if err != nil {
				return err
			}
			fmt.Fprintf(command.ErrOrStderr(), "this link signs its holder in as you until %s\n", viewTime(session.GetExpiresMs()).Format(time.DateTime))
			_, err = fmt.Fprintln(command.OutOrStdout(), ui.SignInURL(c.Leader(), page, session.GetToken()))
			return err
		}),
	}
}
