package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
)

// appView is an application in JSON output.
type appView struct {
	ID          string        `json:"id"`
	Name        string        `json:"name"`
	Kind        string        `json:"kind"`
	User        string        `json:"user"`
	Queue       string        `json:"queue"`
	Priority    int32         `json:"priority"`
	RunID       string        `json:"run_id,omitempty"`
	Tags        []string      `json:"tags,omitempty"`
	State       string        `json:"state"`
	Progress    float64       `json:"progress"`
	Diagnostics string        `json:"diagnostics,omitempty"`
	Submitted   time.Time     `json:"submitted"`
	Started     time.Time     `json:"started,omitzero"`
	Finished    time.Time     `json:"finished,omitzero"`
	Used        resourcesView `json:"used"`
	Running     uint32        `json:"running_containers"`
	Pending     uint32        `json:"pending_containers"`
	Attempts    []*pb.Attempt `json:"attempts,omitempty"`
	Phases      []*pb.Phase   `json:"phases,omitempty"`
	Waits       []waitView    `json:"waits,omitempty"`

	// From the report.
	Counters map[string]map[string]int64 `json:"counters,omitzero"`
	Failures []*pb.Failure               `json:"failures,omitempty"`
	Tables   []*pb.Table                 `json:"tables,omitempty"`
	Notes    []string                    `json:"notes,omitempty"`

	elapsed time.Duration
}

type waitView struct {
	Reason     string        `json:"reason"`
	Master     bool          `json:"master"`
	Containers uint32        `json:"containers"`
	Resources  resourcesView `json:"resources"`
	Cause      string        `json:"cause"`
	Remedy     string        `json:"remedy"`
}

func viewListedApp(app *pb.Application) appView {
	view := appView{
		ID: app.GetId(), Name: app.GetName(), Kind: app.GetKind(), User: app.GetUser(), Queue: app.GetQueue(),
		Priority: app.GetPriority(), RunID: app.GetRunId(), Tags: app.GetTags(),
		State: api.Word(app.GetState()), Progress: app.GetProgress(), Diagnostics: app.GetDiagnostics(),
		Submitted: viewTime(app.GetSubmittedMs()), Started: viewTime(app.GetStartedMs()), Finished: viewTime(app.GetFinishedMs()),
		Used: viewResources(app.GetUsed()), Running: app.GetRunningContainers(), Pending: app.GetPendingContainers(),
		Attempts: app.GetAttempts(), Phases: app.GetPhases(), elapsed: console.Elapsed(app),
	}
	for _, wait := range app.GetWaits() {
		view.Waits = append(view.Waits, waitView{
			api.Word(wait.GetReason()), wait.GetMaster(), wait.GetContainers(), viewResources(wait.GetResources()),
			wait.GetCause(), wait.GetRemedy(),
		})
	}
	return view
}

func viewApp(app *pb.Application, report *pb.Report) appView {
	view := viewListedApp(app)
	view.Failures, view.Tables, view.Notes = report.GetFailures(), report.GetTables(), report.GetNotes()
	view.Counters = map[string]map[string]int64{}
	for _, counter := range report.GetCounters() {
		if view.Counters[counter.GetGroup()] == nil {
			view.Counters[counter.GetGroup()] = map[string]int64{}
		}
		view.Counters[counter.GetGroup()][counter.GetName()] = counter.GetValue()
	}
	return view
}

func appStatusCommand() *cobra.Command {
	return showsApp(&cobra.Command{
		Use:     "status [ID]",
		Short:   "Show an application's state, counters and report",
		Example: "  bobbin app status app-1767225600-7 --json",
	}, printStatus)
}

func printStatus(command *cobra.Command, app *pb.Application, report *pb.Report) error {
	rows := [][]string{
		{"id", app.GetId()},
		{"name", app.GetName()},
		{"user", app.GetUser()},
		{"queue", app.GetQueue()},
		{"state", api.Word(app.GetState())},
		{"progress", console.Progress(app)},
		{"submitted", viewTime(app.GetSubmittedMs()).Format(time.DateTime)},
		{"elapsed", console.Elapsed(app).String()},
	}
	if !api.Ended(app.GetState()) {
		rows = append(rows, []string{"holds", api.ResourcesOf(app.GetUsed()).String()})
	}
	for _, attempt := range app.GetAttempts() {
		rows = append(rows, []string{fmt.Sprintf("master %d", attempt.GetNumber()), attempt.GetContainer() + " on " + attempt.GetNode()})
	}
	if err := printTable(command, rows); err != nil {
		return err
	}
	out := command.OutOrStdout()
	if counters := console.Counters(report); counters != "" {
		fmt.Fprint(out, "\n", counters)
	}
	for _, table := range report.GetTables() {
		fmt.Fprintf(out, "\n%s\n", console.Cell(table.GetTitle()))
		rows := [][]string{table.GetColumns()}
		for _, row := range table.GetRows() {
			rows = append(rows, row.GetCells())
		}
		if err := printTable(command, rows); err != nil {
			return err
		}
	}
	for _, note := range report.GetNotes() {
		fmt.Fprintf(out, "\nnote: %s\n", console.Text(note))
	}
	_, err := fmt.Fprintf(out, "\n%s\n", console.Text(explain(app, report)))
	return err
}
