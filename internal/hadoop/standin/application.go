package standin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
)

func application(ctx context.Context, env Env, args []string) error {
	const usage = "yarn application -list [-appStates S,...|ALL] [-appTypes T,...] [-appTags T,...] | -status ID | -kill ID..."
	return clusterCommand(ctx, env, args, usage, func(s session, o options) error {
		switch {
		case o.has("list"):
			return s.listApplications(o.list("appStates"), o.list("appTypes"), o.list("appTags"))
		case len(o["status"]) == 1:
			return s.applicationStatus(o["status"][0])
		case len(o["kill"]) > 0:
			return s.killApplications(o["kill"])
		}
		return errUsage
	})
}

// appID parses an id that the cluster gave, which is always well formed.
func appID(id string) api.AppID {
	parsed, _ := api.ParseAppID(id)
	return parsed
}

func (s session) trackingURL(id string) string { return s.cluster.Leader() + "/ui/apps/" + id }

func (s session) getApplication(text string) (*pb.Application, *pb.Report, error) {
	id, err := yarnid.ParseApp(text)
	if err != nil {
		return nil, nil, err
	}
	response, err := s.cluster.GetApplication(s.ctx, &pb.GetApplicationRequest{Id: id.String(), Report: pb.ReportDetail_REPORT_DETAIL_SUMMARY})
	if err != nil && api.Code(err) == connect.CodeNotFound {
		fmt.Fprintf(s.Stdout, "Application with id '%s' doesn't exist in RM.\n", yarnid.Application(id))
		err = exitStatus(255)
	}
	return response.GetApplication(), response.GetReport(), err
}

var liveStates = []string{"SUBMITTED", "ACCEPTED", "RUNNING"}

// applications lists those in any of YARN's states, newest first.
func (s session) applications(states []string) ([]*pb.Application, error) {
	request := &pb.ListApplicationsRequest{Limit: 1000}
	for _, name := range states {
		ours, err := yarnid.ParseState(name)
		if err != nil {
			return nil, err
		}
		request.States = append(request.States, ours...)
	}
	var apps []*pb.Application
	for more := len(request.GetStates()) > 0; more; more = request.GetPage() != "" {
		page, err := s.cluster.ListApplications(s.ctx, request)
		if err != nil {
			return nil, err
		}
		apps, request.Page = append(apps, page.GetApplications()...), page.GetNextPage()
	}
	return apps, nil
}

// matches reports whether any of values is wanted, in any case. An empty filter wants everything.
func matches(wanted []string, values ...string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(want string) bool {
		return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, want) })
	})
}

func (s session) listApplications(states, types, tags []string) error {
	if len(states) == 0 {
		states = liveStates
	} else if matches(states, "ALL") {
		states = yarnid.States()
	}
	apps, err := s.applications(states)
	if err != nil {
		return err
	}
	apps = slices.DeleteFunc(apps, func(app *pb.Application) bool {
		return !matches(types, yarnid.Type(app)) || !matches(tags, app.GetTags()...)
	})
	fmt.Fprintf(s.Stdout, "Total number of applications (application-types: [%s], states: [%s] and tags: [%s]):%d\n",
		strings.Join(types, ", "), strings.ToUpper(strings.Join(states, ", ")), strings.Join(tags, ", "), len(apps))
	const row = "%30s\t%20s\t%20s\t%10s\t%10s\t%18s\t%18s\t%15s\t%35s\n"
	fmt.Fprintf(s.Stdout, row, "Application-Id", "Application-Name", "Application-Type", "User", "Queue", "State", "Final-State", "Progress", "Tracking-URL")
	for _, app := range apps {
		fmt.Fprintf(s.Stdout, row, yarnid.Application(appID(app.GetId())), console.Cell(app.GetName()), console.Cell(yarnid.Type(app)), app.GetUser(), app.GetQueue(),
			yarnid.State(app.GetState()), yarnid.FinalStatus(app.GetState()), percent(app), s.trackingURL(app.GetId()))
	}
	return nil
}

func percent(app *pb.Application) string {
	if api.Ended(app.GetState()) {
		return "100%"
	}
	return fmt.Sprintf("%d%%", int(100*app.GetProgress()))
}

func (s session) applicationStatus(id string) error {
	app, _, err := s.getApplication(id)
	if err != nil {
		return err
	}
	masterNode := "N/A"
	if attempts := app.GetAttempts(); len(attempts) > 0 {
		masterNode = attempts[len(attempts)-1].GetNode()
	}
	s.printReport("Application Report",
		"Application-Id", yarnid.Application(appID(app.GetId())),
		"Application-Name", app.GetName(),
		"Application-Type", yarnid.Type(app),
		"User", app.GetUser(),
		"Queue", app.GetQueue(),
		"Application Priority", fmt.Sprint(app.GetPriority()),
		"Start-Time", fmt.Sprint(app.GetSubmittedMs()),
		"Finish-Time", fmt.Sprint(app.GetFinishedMs()),
		"Progress", percent(app),
		"State", yarnid.State(app.GetState()),
		"Final-State", yarnid.FinalStatus(app.GetState()),
		"Tracking-URL", s.trackingURL(app.GetId()),
		"AM Host", masterNode,
		"Diagnostics", app.GetDiagnostics())
	return nil
}

// printReport prints labels and values, which alternate in fields.
func (s session) printReport(title string, fields ...string) {
	fmt.Fprintf(s.Stdout, "%s : \n", title)
	for field := range slices.Chunk(fields, 2) {
		fmt.Fprintf(s.Stdout, "\t%s : %s\n", field[0], console.Cell(field[1]))
	}
}

// killApplications tries every id, and returns the last failure.
func (s session) killApplications(ids []string) (failure error) {
	for _, id := range ids {
		app, _, err := s.getApplication(id)
		if err == nil && api.Ended(app.GetState()) {
			fmt.Fprintf(s.Stdout, "Application %s has already finished \n", id)
		} else if err == nil {
			fmt.Fprintf(s.Stdout, "Killing application %s\n", id)
			err = s.kill(app)
		}
		if err != nil {
			failure = err
		}
	}
	return failure
}

// kill returns once the application has ended, so that its output's path is free.
func (s session) kill(app *pb.Application) error {
	if _, err := s.cluster.KillApplication(s.ctx, &pb.KillApplicationRequest{Id: app.GetId()}); err != nil {
		return err
	}
	_, _, err := s.cluster.Wait(s.ctx, app.GetId(), nil)
	return err
}
