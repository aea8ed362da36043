package yarnrest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	"github.com/bobbin/bobbin/internal/hadoop/yarnrest"
)

// cluster is the managers, in states that are hard to hold a real cluster in. Its pages hold two applications.
type cluster struct {
	pbconnect.UnimplementedClientServiceHandler
	token string
}

func (c cluster) check() error {
	if c.token != "good" {
		return api.Errorf(connect.CodeUnauthenticated, "the token is not valid")
	}
	return nil
}

func applications() []*pb.Application {
	return []*pb.Application{
		{Id: "app-9-5", State: pb.ApplicationState_APPLICATION_STATE_COMMITTING, SubmittedMs: 5000},
		{Id: "app-9-4", State: pb.ApplicationState_APPLICATION_STATE_PENDING, SubmittedMs: 4000, Waits: []*pb.Wait{{Cause: "no node"}}},
		{
			Id: "app-9-3", Name: "<b>", Kind: "mapreduce", Queue: "teams.etl", Tags: []string{"x", "y"}, Priority: 7, SubmittedMs: 3000,
			State: pb.ApplicationState_APPLICATION_STATE_RUNNING, Progress: 0.25, Used: &pb.Resources{MilliCpu: 1100, MemoryMib: 512},
			Attempts: []*pb.Attempt{{Number: 1, Container: "app-9-3.1.1", Node: "n1"}, {Number: 2}},
		},
		{Id: "app-9-2", Kind: "mapreduce", State: pb.ApplicationState_APPLICATION_STATE_FAILED, SubmittedMs: 2000, FinishedMs: 2500},
		{Id: "app-9-1", Kind: "shell", State: pb.ApplicationState_APPLICATION_STATE_SUCCEEDED, SubmittedMs: 1000, FinishedMs: 1500},
	}
}

func (c cluster) ListApplications(_ context.Context, r *pb.ListApplicationsRequest) (*pb.ListApplicationsResponse, error) {
	apps := slices.DeleteFunc(applications(), func(app *pb.Application) bool {
		return len(r.States) > 0 && !slices.Contains(r.States, app.State) || r.Queue != "" && r.Queue != app.Queue
	})
	from, _ := strconv.Atoi(r.Page)
	page := &pb.ListApplicationsResponse{Applications: apps[from:min(from+2, len(apps))]}
	if from+2 < len(apps) {
		page.NextPage = strconv.Itoa(from + 2)
	}
	return page, c.check()
}

func (c cluster) GetApplication(_ context.Context, r *pb.GetApplicationRequest) (*pb.GetApplicationResponse, error) {
	for _, app := range applications() {
		if app.Id == r.Id {
			return &pb.GetApplicationResponse{Application: app}, c.check()
		}
	}
	return nil, api.Errorf(connect.CodeNotFound, "no application %s", r.Id)
}

func (c cluster) KillApplication(ctx context.Context, r *pb.KillApplicationRequest) (*pb.KillApplicationResponse, error) {
	found, err := c.GetApplication(ctx, &pb.GetApplicationRequest{Id: r.Id})
	if found.GetApplication().GetState() == pb.ApplicationState_APPLICATION_STATE_COMMITTING {
		return nil, api.Errorf(connect.CodeFailedPrecondition, "it is committing")
	}
	return &pb.KillApplicationResponse{Application: found.GetApplication()}, err
}

func (c cluster) GetCluster(context.Context, *pb.GetClusterRequest) (*pb.GetClusterResponse, error) {
	return &pb.GetClusterResponse{Cluster: &pb.Cluster{
		Epoch: 9, Capacity: &pb.Resources{MilliCpu: 8000, MemoryMib: 1000}, Used: &pb.Resources{MilliCpu: 100, MemoryMib: 100},
		Nodes: map[string]uint32{"ready": 1, "lost": 1}, Applications: map[string]uint32{"running": 1, "committing": 1, "failed": 3},
	}}, c.check()
}

func (c cluster) ListNodes(context.Context, *pb.ListNodesRequest) (*pb.ListNodesResponse, error) {
	return &pb.ListNodesResponse{Nodes: []*pb.Node{
		{Name: "n1", Url: "https://one:7", State: pb.NodeState_NODE_STATE_READY, Capacity: &pb.Resources{MemoryMib: 1000}, Used: &pb.Resources{MemoryMib: 100}},
		{Name: "n2", Url: "https://two:7", State: pb.NodeState_NODE_STATE_LOST, Rack: "r2"},
	}}, c.check()
}

func (c cluster) ListQueues(context.Context, *pb.ListQueuesRequest) (*pb.ListQueuesResponse, error) {
	return &pb.ListQueuesResponse{Queues: []*pb.Queue{
		{Config: &pb.QueueConfig{Path: "default"}, Leaf: true},
		{Config: &pb.QueueConfig{Path: "teams", Weight: 3, Guaranteed: &pb.Resources{MemoryMib: 200}}},
		{Config: &pb.QueueConfig{Path: "teams.etl", Max: &pb.Resources{MilliCpu: 4000}}, Leaf: true, Used: &pb.Resources{MemoryMib: 100}, RunningApplications: 1},
	}}, c.check()
}

func call(request *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	yarnrest.New(func(token string) pbconnect.ClientServiceClient { return cluster{token: token} }).ServeHTTP(response, request)
	return response
}

// pick follows a path such as "apps.app.id" through JSON, and through every item of an array.
func pick(value any, path string) any {
	switch value := value.(type) {
	case []any:
		picked := []any{}
		for _, item := range value {
			picked = append(picked, pick(item, path))
		}
		return picked
	case map[string]any:
		name, rest, _ := strings.Cut(path, ".")
		return pick(value[name], rest)
	}
	return value
}

func TestAnswersHaveYARNsShape(t *testing.T) {
	const queues = "scheduler.schedulerInfo.queues.queue."
	for _, c := range []struct {
		request string
		status  int
		fields  map[string]string
	}{
		{"GET ", 200, map[string]string{"clusterInfo.id": "9000", "clusterInfo.haState": "ACTIVE"}},
		{"GET /metrics/", 200, map[string]string{
			"clusterMetrics.appsSubmitted": "5", "clusterMetrics.appsRunning": "2", "clusterMetrics.appsKilled": "0", "clusterMetrics.totalNodes": "2",
			"clusterMetrics.lostNodes": "1", "clusterMetrics.availableMB": "900", "clusterMetrics.allocatedVirtualCores": "1",
		}},
		{"GET /apps", 200, map[string]string{
			"apps.app.state": "[RUNNING ACCEPTED RUNNING FAILED FINISHED]", "apps.app.finalStatus": "[UNDEFINED UNDEFINED UNDEFINED FAILED SUCCEEDED]",
			"apps.app.allocatedMB": "[0 0 512 -1 -1]", "apps.app.progress": "[0 0 25 100 100]",
		}},
		{"GET /apps?states=running,NEW&limit=1", 200, map[string]string{"apps.app.id": "[application_9000_0005]"}},
		{"GET /apps?states=NEW", 200, map[string]string{"apps.app": "[]"}},
		{"GET /apps?applicationTypes=MapReduce&finalStatus=FAILED", 200, map[string]string{"apps.app.elapsedTime": "[500]"}},
		{"GET /apps?applicationTags=y,z&queue=root.teams.etl&name=<b>", 200, map[string]string{"apps.app.applicationTags": "[x,y]"}},
		{"GET /apps?startedTimeBegin=1001&finishedTimeBegin=1", 200, map[string]string{"apps.app.id": "[application_9000_0002]"}},
		{"GET /apps/application_9000_0004", 200, map[string]string{"app.diagnostics": "no node", "app.trackingUI": "UNASSIGNED"}},
		{"GET /apps/application_9000_0003/queue", 200, map[string]string{"queue": "teams.etl"}},
		{"GET /apps/application_9000_0003/priority", 200, map[string]string{"priority": "7"}},
		{"GET /apps/application_9000_0003/state", 200, map[string]string{"state": "RUNNING"}},
		{"GET /apps/application_9000_0003/appattempts", 200, map[string]string{
			"appAttempts.appAttempt.containerId": "[container_9000_0003_01_000001 ]", "appAttempts.appAttempt.nodeId": "[one:7 ]",
		}},
		{"GET /appstatistics?states=RUNNING,KILLED", 200, map[string]string{"appStatInfo.statItem.count": "[2 0]", "appStatInfo.statItem.type": "[* *]"}},
		{"GET /nodes?states=lost", 200, map[string]string{"nodes.node.id": "[two:7]", "nodes.node.rack": "[/r2]"}},
		{"GET /nodes/one:7", 200, map[string]string{"node.availMemoryMB": "900", "node.nodeHostName": "one"}},
		{"GET /scheduler", 200, map[string]string{
			"scheduler.schedulerInfo.type": "capacityScheduler", "scheduler.schedulerInfo.usedCapacity": "10",
			queues + "capacity": "[20 80]", queues + "queues.queue.queueName": "[<nil> [etl]]",
			queues + "queues.queue.absoluteMaxCapacity": "[<nil> [50]]", queues + "queues.queue.usedCapacity": "[<nil> [20]]",
		}},
		{`PUT /apps/application_9000_0003/state {"state":"KILLED"}`, 202, map[string]string{"state": "RUNNING"}},
		{`PUT /apps/application_9000_0001/state {"state":"KILLED"}`, 200, map[string]string{"state": "FINISHED"}},
		{`PUT /apps/application_9000_0005/state {"state":"KILLED"}`, 409, map[string]string{"RemoteException.exception": "YarnException"}},
		{`PUT /apps/application_9000_0003/state {"state":"RUNNING"}`, 400, nil},
		{`PUT /apps/application_9000_0003/state {"state":"KILLED","x":"` + strings.Repeat("x", 5000) + `"}`, 400, nil},
		{"GET /apps/application_9000_0099", 404, map[string]string{"RemoteException.exception": "NotFoundException"}},
		{"GET /apps/nonsense", 400, map[string]string{"RemoteException.exception": "BadRequestException"}},
		{"GET /apps?states=DONE", 400, nil},
		{"GET /apps?limit=0", 400, nil},
		{"GET /apps?finalStatus=GOOD", 400, nil},
		{"GET /apps?startedTimeBegin=2&startedTimeEnd=1", 400, nil},
		{"GET /nodes?states=UP", 400, nil},
		{"GET /nodes/three:7", 404, nil},
		{"POST /apps/new-application", 404, nil},
	} {
		parts := append(strings.SplitN(c.request, " ", 3), "")
		request := httptest.NewRequest(parts[0], "/ws/v1/cluster"+parts[1], strings.NewReader(parts[2]))
		request.Header.Set("Authorization", "Bearer good")
		response := call(request)
		var body any
		if err := json.Unmarshal(response.Body.Bytes(), &body); err != nil || response.Code != c.status {
			t.Errorf("%.80s: got %d %s", c.request, response.Code, response.Body)
		}
		for path, want := range c.fields {
			if got := fmt.Sprint(pick(body, path)); got != want {
				t.Errorf("%s: %s is %s, want %s", c.request, path, got, want)
			}
		}
	}
}

func TestNothingIsShownWithoutTheCallersToken(t *testing.T) {
	for _, path := range []string{"", "/metrics", "/scheduler", "/nodes", "/nodes/n1", "/appstatistics", "/apps", "/apps/app-9-3", "/apps/app-9-3/appattempts"} {
		for token, want := range map[string]int{"": 401, "bad": 401, "good": 200} {
			request := httptest.NewRequest(http.MethodGet, "/ws/v1/cluster"+path+"?user.name=admin", nil)
			if token != "" {
				request.SetBasicAuth("monitor", token)
			}
			if response := call(request); response.Code != want {
				t.Errorf("%s with the token %q: got %d %s", path, token, response.Code, response.Body)
			}
		}
	}
	if response := call(httptest.NewRequest(http.MethodGet, "/cluster", nil)); response.Code != http.StatusOK {
		t.Errorf("the page that clients probe answers %d", response.Code)
	}
}
