package console

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// shownFailures bounds the text of a job that failed in many different ways.
const shownFailures = 3

// Outcome returns nil for an application that succeeded, and otherwise an error that
// says what failed, where and on which input, with the tail of its stderr.
func Outcome(app *pb.Application, report *pb.Report) error { return outcome(app, report, false) }

func outcome(app *pb.Application, report *pb.Report, private bool) error {
	if app.GetState() == pb.ApplicationState_APPLICATION_STATE_SUCCEEDED {
		return nil
	}
	var text strings.Builder
	verb := "failed"
	if app.GetState() == pb.ApplicationState_APPLICATION_STATE_KILLED {
		verb = "was killed"
	}
	fmt.Fprintf(&text, "%s (%s) %s", app.GetId(), Cell(app.GetName()), verb)
	if why := app.GetDiagnostics(); why != "" {
		text.WriteString(": " + strings.TrimRight(why, "\n"))
	}
	text.WriteString(failures(report, app.GetDiagnostics(), private))
	return errors.New(text.String())
}

// Failures describes a report's failed work, each after a line break. It leaves out messages that told holds already.
func Failures(report *pb.Report, told string) string { return failures(report, told, false) }

func failures(report *pb.Report, told string, private bool) string {
	var text strings.Builder
	for i, failure := range report.GetFailures() {
		if i == shownFailures {
			fmt.Fprintf(&text, "\n  and %s", Count(len(report.GetFailures())-i, "other cause"))
			break
		}
		fmt.Fprintf(&text, "\n  %s on node %s", failure.GetName(), failure.GetNode())
		if n := failure.GetCount(); n > 1 {
			fmt.Fprintf(&text, " (%d attempts failed this way)", n)
		}
		field := func(label, value string) {
			if value = strings.TrimRight(value, "\r\n"); value != "" {
				fmt.Fprintf(&text, "\n    %-7s %s", label, strings.ReplaceAll(value, "\n", "\n            "))
			}
		}
		if !strings.Contains(told, failure.GetMessage()) {
			field("error:", failure.GetMessage())
		}
		field("input:", failure.GetInput())
		field("stderr:", failure.GetStderrTail())
		switch container := failure.GetContainer(); {
		case container == "":
		case !private:
			field("logs:", "bobbin app logs "+container)
		case failure.GetStderrTail() != "":
			field("logs:", container+".stderr, among those kept")
		}
	}
	return text.String()
}

// Summary writes what a person wants to see when an application has succeeded: counters, notes and the time that it took.
func Summary(out io.Writer, app *pb.Application, report *pb.Report) {
	var text strings.Builder
	text.WriteString(Counters(report))
	for _, note := range report.GetNotes() {
		fmt.Fprintf(&text, "note: %s\n", Text(note))
	}
	fmt.Fprintf(&text, "%s (%s) %s in %s\n", app.GetId(), Cell(app.GetName()), api.Word(app.GetState()), Elapsed(app))
	fmt.Fprint(out, text.String())
}

// Counters lays a report's counters out by group.
func Counters(report *pb.Report) string {
	width := 0
	for _, counter := range report.GetCounters() {
		width = max(width, len(counter.GetName()))
	}
	var text strings.Builder
	for _, group := range CounterGroups(report) {
		fmt.Fprintf(&text, "%s\n", Cell(group[0].GetGroup()))
		for _, counter := range group {
			fmt.Fprintf(&text, "  %-*s %14d\n", width, Cell(counter.GetName()), counter.GetValue())
		}
	}
	return text.String()
}

// CounterGroups gathers a report's counters by group, in the report's order.
func CounterGroups(report *pb.Report) [][]*pb.Counter {
	var groups [][]*pb.Counter
	index := map[string]int{}
	for _, counter := range report.GetCounters() {
		at, known := index[counter.GetGroup()]
		if !known {
			at, index[counter.GetGroup()], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], counter)
	}
	return groups
}

// Elapsed returns the time from an application's submission to its end, or to now, rounded for people.
func Elapsed(app *pb.Application) time.Duration {
	end := time.Now().UnixMilli()
	if app.GetFinishedMs() != 0 {
		end = app.GetFinishedMs()
	}
	elapsed := time.Duration(max(end-app.GetSubmittedMs(), 0)) * time.Millisecond
	switch {
	case elapsed > time.Minute:
		return elapsed.Round(time.Second)
	case elapsed > time.Second:
		return elapsed.Round(100 * time.Millisecond)
	}
	return elapsed
}
