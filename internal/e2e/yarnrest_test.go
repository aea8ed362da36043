package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
)

// yarnAnswer has the parts of YARN's answers that the test reads.
type yarnAnswer struct {
	State          string
	App            struct{ FinalStatus, ApplicationType, Diagnostics string }
	Apps           struct{ App []struct{ ID string } }
	Nodes          struct{ Node []struct{ State string } }
	ClusterMetrics struct{ ActiveNodes, AppsRunning int }
	Scheduler      struct {
		SchedulerInfo struct {
			Queues struct {
				Queue []struct {
					QueueName       string
					NumApplications int
				}
			}
		}
	}
}

func callYARN(t *testing.T, method, url, token, body string) (status int, answer yarnAnswer) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	auth.SetBearer(request.Header, token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		t.Fatalf("%s %s: %s: %v", method, url, response.Status, err)
	}
	return response.StatusCode, answer
}

func TestEveryManagerServesYARNsAPI(t *testing.T) {
	t.Parallel()
	c := Shared(t)
	owner, err := client.Load(c.Dir)
	if err != nil {
		t.Fatal(err)
	}
	id, err := api.ParseAppID(c.Output(t, "shell", "--detach", "sh", "-c", newGate(t).wait()))
	if err != nil {
		t.Fatal(err)
	}
	var root string
	get := func(path string) yarnAnswer {
		t.Helper()
		status, answer := callYARN(t, http.MethodGet, root+path, owner.Token, "")
		if status != http.StatusOK {
			t.Fatalf("%s: status %d", root+path, status)
		}
		return answer
	}
	app := "/apps/" + yarnid.Application(id)
	for _, manager := range owner.Managers {
		root = manager + "/ws/v1/cluster"
		Eventually(t, "the application runs", func() bool { return get(app+"/state").State == "RUNNING" })
		if status, _ := callYARN(t, http.MethodPut, root+app+"/state", "forged", `{"state":"KILLED"}`); status != http.StatusUnauthorized {
			t.Errorf("a forged token gets status %d", status)
		}
	}
	if got := get("/apps?states=RUNNING&applicationTypes=shell").Apps.App; !slices.Contains(got, struct{ ID string }{yarnid.Application(id)}) {
		t.Errorf("the running applications are %v", got)
	}
	if got := get("/metrics").ClusterMetrics; got.ActiveNodes != len(get("/nodes?states=RUNNING").Nodes.Node) || got.ActiveNodes != 2 || got.AppsRunning == 0 {
		t.Errorf("the metrics are %+v", got)
	}
	if got := get("/scheduler").Scheduler.SchedulerInfo.Queues.Queue; len(got) == 0 || got[0].QueueName != "default" || got[0].NumApplications == 0 {
		t.Errorf("the queues are %+v", got)
	}
	Eventually(t, "the kill is answered with 200", func() bool {
		status, _ := callYARN(t, http.MethodPut, root+app+"/state", owner.Token, `{"state":"KILLED"}`)
		return status == http.StatusOK
	})
	if got := get(app).App; got.FinalStatus != "KILLED" || got.ApplicationType != "SHELL" || !strings.Contains(got.Diagnostics, "REST") {
		t.Errorf("the application is %+v", got)
	}
}
