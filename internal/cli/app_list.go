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

const listPage = 1000

func appListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List applications, newest first",
		Example: "  bobbin app list --state pending,running\n  bobbin app list --search nightly --limit 0 --json",
	}
	request := new(pb.ListApplicationsRequest)
	flags := command.Flags()
	states := flags.StringSlice("state", nil, "only those in these `STATES`: "+strings.Join(api.StateWords(), ", "))
	flags.StringVar(&request.User, "user", "", "only those of this `USER`")
	flags.StringVar(&request.Queue, "queue", "", "only those in this `QUEUE`")
	flags.StringVar(&request.RunId, "run-id", "", "only those with this run id `KEY`")
	flags.StringVar(&request.Search, "search", "", "only those with this `TEXT` in their id, name, user or queue")
	limit := flags.Uint32("limit", 100, "list at most `N`; 0 lists all")
	asJSON := jsonFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		for _, word := range *states {
			state, err := api.ParseState(word)
			if err != nil {
				return console.Usagef("--state: %w", err)
			}
			request.States = append(request.States, state)
		}
		var apps []appView
		for {
			if request.Limit = listPage; *limit != 0 {
				request.Limit = min(listPage, *limit-uint32(len(apps)))
			}
			page, err := c.ListApplications(command.Context(), request)
			if err != nil {
				return err
			}
			for _, app := range page.GetApplications() {
				apps = append(apps, viewListedApp(app))
			}
			if request.Page = page.GetNextPage(); request.Page == "" {
				break
			}
			if len(apps) == int(*limit) {
				fmt.Fprintf(command.ErrOrStderr(), "listing the newest %d of %d; --limit 0 lists all\n", len(apps), page.GetTotal())
				break
			}
		}
		header := []string{"ID", "STATE", "PROGRESS", "SUBMITTED", "ELAPSED", "USER", "QUEUE", "NAME"}
		return printList(command, *asJSON, apps, header, func(app appView) []string {
			return []string{
				app.ID, app.State, fmt.Sprintf("%.0f%%", 100*app.Progress), app.Submitted.Format(time.DateTime),
				app.elapsed.String(), app.User, app.Queue, app.Name,
			}
		})
	})
	return command
}
