package yarnid_test

import (
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
)

func TestIDsHaveYARNsShape(t *testing.T) {
	app := api.AppID{Epoch: 1767225600, Seq: 7}
	attempt := api.AttemptID{App: app, Number: 1}
	for got, want := range map[string]string{
		yarnid.Application(app): "application_1767225600000_0007",
		yarnid.Job(app):         "job_1767225600000_0007",
		yarnid.Attempt(attempt): "appattempt_1767225600000_0007_000001",
		yarnid.Container(api.ContainerID{Attempt: attempt, Seq: 3}): "container_1767225600000_0007_01_000003",
		yarnid.Task(app, 'r', 12):                                   "task_1767225600000_0007_r_000012",
		yarnid.TaskAttempt(app, 'm', 12, 0):                         "attempt_1767225600000_0007_m_000012_0",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestIDsSurviveTheRoundTrip(t *testing.T) {
	fourDigits := regexp.MustCompile(`^application_\d+_\d{4}$`)
	rapid.Check(t, func(t *rapid.T) {
		app := api.AppID{Epoch: rapid.Uint64Max(1<<34).Draw(t, "epoch"), Seq: rapid.Uint64Max(1<<40).Draw(t, "seq")}
		for _, text := range []string{yarnid.Application(app), yarnid.Job(app), app.String()} {
			if got, err := yarnid.ParseApp(text); got != app || err != nil {
				t.Fatalf("%s came back as %v, %v", text, got, err)
			}
		}
		if app.Seq < 10_000_000 && !fourDigits.MatchString(yarnid.Application(app)) {
			t.Fatalf("mrjob would not find %s", yarnid.Application(app))
		}
		id := api.ContainerID{Attempt: api.AttemptID{App: app, Number: rapid.Uint32().Draw(t, "attempt")}, Seq: rapid.Uint32().Draw(t, "container")}
		if got, err := yarnid.ParseContainer(yarnid.Container(id)); got != id || err != nil {
			t.Fatalf("%v came back as %v, %v", id, got, err)
		}
		if got, err := yarnid.ParseAttempt(yarnid.Attempt(id.Attempt)); got != id.Attempt || err != nil {
			t.Fatalf("%v came back as %v, %v", id.Attempt, got, err)
		}
	})
}

func TestBadIDsAreRefused(t *testing.T) {
	for _, text := range []string{"", "application_1", "application_1_x", "application_1_2_3", "task_1_2", "job_-1_2"} {
		if id, err := yarnid.ParseApp(text); err == nil {
			t.Errorf("%q was read as %v", text, id)
		}
	}
}

func TestEveryStateIsFoundUnderItsYARNName(t *testing.T) {
	for number := range pb.ApplicationState_name {
		state := pb.ApplicationState(number)
		states, err := yarnid.ParseState(yarnid.State(state))
		if err != nil || (number != 0 && !slices.Contains(states, state)) {
			t.Errorf("%v is %s, which stands for %v, %v", state, yarnid.State(state), states, err)
		}
	}
	if _, err := yarnid.ParseState("DONE"); err == nil {
		t.Error("DONE was accepted")
	}
}
