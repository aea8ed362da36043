package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
)

func appCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "app",
		Short: "List, follow, explain and kill applications",
		Long:  "List, follow, explain and kill applications. Where ID is optional, it defaults to your latest application.",
	}
	command.AddCommand(appListCommand(), appStatusCommand(), appWaitCommand(), appKillCommand(), appWhyCommand(), appLogsCommand(), appSubmitCommand())
	return command
}

// chooseApp returns the id in args, or that of the caller's latest application.
func chooseApp(ctx context.Context, c *client.Client, args []string) (string, error) {
	if len(args) > 0 {
		id, err := api.ParseAppID(args[0])
		if err != nil {
			return "", console.WithStatus(err, console.StatusUsage)
		}
		return id.String(), nil
	}
	self, err := c.GetCluster(ctx, &pb.GetClusterRequest{})
	if err != nil {
		return "", err
	}
	latest, err := c.ListApplications(ctx, &pb.ListApplicationsRequest{User: self.GetUser(), Limit: 1})
	if err != nil {
		return "", err
	}
	if len(latest.GetApplications()) == 0 {
		return "", fmt.Errorf("%s has submitted no application; name one by its id", self.GetUser())
	}
	return latest.GetApplications()[0].GetId(), nil
}

func getApp(ctx context.Context, c *client.Client, args []string) (*pb.Application, *pb.Report, error) {
	id, err := chooseApp(ctx, c, args)
	if err != nil {
		return nil, nil, err
	}
	answer, err := c.GetApplication(ctx, &pb.GetApplicationRequest{Id: id, Report: pb.ReportDetail_REPORT_DETAIL_SUMMARY})
	return answer.GetApplication(), answer.GetReport(), err
}

// completeApps offers recent applications to the shell's completion.
func completeApps(command *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var ids []cobra.Completion
	if c, err := client.Dial(clusterFlag(command)); err == nil {
		defer c.Close()
		ctx, cancel := context.WithTimeout(command.Context(), time.Second)
		defer cancel()
		recent, _ := c.ListApplications(ctx, &pb.ListApplicationsRequest{Limit: 20}) // No answer, no offers.
		for _, app := range recent.GetApplications() {
			ids = append(ids, cobra.CompletionWithDesc(app.GetId(), console.Cell(app.GetName())+", "+api.Word(app.GetState())))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func appWaitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "wait [ID]",
		Short:             "Follow an application to its end, and exit as it did",
		Long:              "Follow an application to its end, and exit as it did. An interruption leaves it running.",
		Example:           "  id=$(bobbin run sort --input in --output out --detach)\n  bobbin app wait $id",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeApps,
	}
	asJSON := jsonFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		known, _, err := getApp(command.Context(), c, args) // So that a cluster that is down is reported soon.
		if err != nil {
			return err
		}
		app, report, err := console.Follow(command.Context(), c, known.GetId(), console.Watch{Out: command.ErrOrStderr()})
		if app != nil && *asJSON {
			return errors.Join(err, printJSON(command, viewApp(app, report)))
		}
		if err == nil {
			console.Summary(command.ErrOrStderr(), app, report)
		}
		return err
	})
	return command
}

func appKillCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "kill ID...",
		Short:             "Kill applications, and wait until their processes and files are gone",
		Example:           "  bobbin app kill app-1767225600-7 --reason 'wrong input'",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeApps,
	}
	reason := command.Flags().String("reason", "", "`TEXT` for the application's record")
	noWait := command.Flags().Bool("no-wait", false, "return once the kill is recorded")
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		ctx := command.Context()
		var (
			killed []*pb.Application
			failed error
		)
		for i := range args {
			id, err := chooseApp(ctx, c, args[i:])
			if err != nil {
				return err
			}
			args[i] = id
		}
		for _, id := range args {
			answer, err := c.KillApplication(ctx, &pb.KillApplicationRequest{Id: id, Reason: *reason})
			if failed = errors.Join(failed, err); err == nil {
				killed = append(killed, answer.GetApplication())
			}
		}
		for _, app := range killed {
			if !*noWait && !api.Ended(app.GetState()) {
				var err error
				watch := console.Watch{Out: command.ErrOrStderr(), Quiet: true}
				if app, _, err = console.Follow(ctx, c, app.GetId(), watch); app == nil {
					return errors.Join(failed, err)
				}
			}
			fmt.Fprintln(command.OutOrStdout(), app.GetId(), api.Word(app.GetState()))
		}
		return failed
	})
	return command
}

// showsApp completes a command that prints one application: as show does, or as JSON.
func showsApp(command *cobra.Command, show func(*cobra.Command, *pb.Application, *pb.Report) error) *cobra.Command {
	command.Args, command.ValidArgsFunction = cobra.MaximumNArgs(1), completeApps
	asJSON := jsonFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		app, report, err := getApp(command.Context(), c, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(command, viewApp(app, report))
		}
		return show(command, app, report)
	})
	return command
}

func appWhyCommand() *cobra.Command {
	return showsApp(&cobra.Command{
		Use:     "why [ID]",
		Short:   "Say why an application waits, or why it failed",
		Example: "  bobbin app why app-1767225600-7",
	}, func(command *cobra.Command, app *pb.Application, report *pb.Report) error {
		_, err := fmt.Fprintln(command.OutOrStdout(), console.Text(explain(app, report)))
		return err
	})
}

func explain(app *pb.Application, report *pb.Report) string {
	if api.Ended(app.GetState()) {
		if err := console.Outcome(app, report); err != nil {
			return err.Error()
		}
		return app.GetId() + " has succeeded"
	}
	lines := []string{fmt.Sprintf("%s is %s in queue %s, with %s running",
		app.GetId(), api.Word(app.GetState()), app.GetQueue(), console.Count(int(app.GetRunningContainers()), "container"))}
	for _, wait := range app.GetWaits() {
		lines = append(lines, console.Wait(wait))
	}
	if len(app.GetWaits()) == 0 {
		lines = append(lines, "it waits for no container")
	}
	if failures := console.Failures(report, ""); failures != "" {
		lines = append(lines, "failed attempts so far:"+failures)
	}
	return strings.Join(lines, "\n")
}
