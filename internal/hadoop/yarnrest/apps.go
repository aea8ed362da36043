package yarnrest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
	"github.com/bobbin/bobbin/resourcemanager/ui"
)

type appInfo struct {
	ID                   string  `json:"id"`
	User                 string  `json:"user"`
	Name                 string  `json:"name"`
	Queue                string  `json:"queue"`
	State                string  `json:"state"`
	FinalStatus          string  `json:"finalStatus"`
	Progress             float64 `json:"progress"`
	TrackingUI           string  `json:"trackingUI"`
	TrackingURL          string  `json:"trackingUrl"`
	Diagnostics          string  `json:"diagnostics"`
	ClusterID            uint64  `json:"clusterId"`
	ApplicationType      string  `json:"applicationType"`
	ApplicationTags      string  `json:"applicationTags"`
	Priority             int32   `json:"priority"`
	StartedTime          int64   `json:"startedTime"`
	LaunchTime           int64   `json:"launchTime"`
	FinishedTime         int64   `json:"finishedTime"`
	ElapsedTime          int64   `json:"elapsedTime"`
	AllocatedMB          int64   `json:"allocatedMB"`
	AllocatedVCores      int64   `json:"allocatedVCores"`
	RunningContainers    int64   `json:"runningContainers"`
	UnmanagedApplication bool    `json:"unmanagedApplication"`
}

func (r *request) describeApp(app *pb.Application) appInfo {
	id, _ := api.ParseAppID(app.GetId()) // the managers made it
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	info := appInfo{
		ID: yarnid.Application(id), User: app.GetUser(), Name: app.GetName(), Queue: app.GetQueue(),
		State: yarnid.State(app.GetState()), FinalStatus: yarnid.FinalStatus(app.GetState()), Progress: 100 * app.GetProgress(),
		TrackingUI: "ApplicationMaster", TrackingURL: scheme + "://" + r.Host + ui.Path + "apps/" + app.GetId(),
		Diagnostics: diagnostics(app), ClusterID: id.Epoch * 1000, ApplicationType: yarnid.Type(app),
		ApplicationTags: strings.Join(app.GetTags(), ","), Priority: app.GetPriority(),
		StartedTime: app.GetSubmittedMs(), LaunchTime: app.GetStartedMs(), FinishedTime: app.GetFinishedMs(),
		ElapsedTime: max(cmp.Or(app.GetFinishedMs(), time.Now().UnixMilli())-app.GetSubmittedMs(), 0),
		AllocatedMB: app.GetUsed().GetMemoryMib(), AllocatedVCores: vcores(app.GetUsed()), RunningContainers: int64(app.GetRunningContainers()),
	}
	switch {
	case api.Ended(app.GetState()):
		info.TrackingUI, info.Progress = "History", 100
		info.AllocatedMB, info.AllocatedVCores, info.RunningContainers = -1, -1, -1
	case app.GetState() == pb.ApplicationState_APPLICATION_STATE_PENDING:
		info.TrackingUI = "UNASSIGNED"
	}
	return info
}

// diagnostics says why an application has failed, or why it waits.
func diagnostics(app *pb.Application) string {
	var causes []string
	for _, wait := range app.GetWaits() {
		causes = append(causes, wait.GetCause())
	}
	return cmp.Or(app.GetDiagnostics(), strings.Join(causes, "\n"))
}

// named returns the application whose id is in the path.
func (r *request) named() (*pb.Application, error) {
	id, err := yarnid.ParseApp(r.PathValue("id"))
	if err != nil {
		return nil, api.Invalid(err)
	}
	response, err := r.cluster.GetApplication(r.Context(), &pb.GetApplicationRequest{Id: id.String()})
	return response.GetApplication(), err
}

func (r *request) app() (appInfo, error) {
	app, err := r.named()
	return r.describeApp(app), err
}

func (r *request) state() (string, error) {
	app, err := r.named()
	return yarnid.State(app.GetState()), err
}

func (r *request) queue() (string, error) {
	app, err := r.named()
	return app.GetQueue(), err
}

func (r *request) priority() (int32, error) {
	app, err := r.named()
	return app.GetPriority(), err
}

// kill answers 202 while the application is dying, and 200 once it has ended.
func (r *request) kill() (string, error) {
	id, err := yarnid.ParseApp(r.PathValue("id"))
	if err != nil {
		return "", api.Invalid(err)
	}
	var wish struct{ State, Diagnostics string }
	if err := json.NewDecoder(r.Body).Decode(&wish); err != nil {
		return "", api.Invalid(fmt.Errorf(`the body must be {"state":"KILLED"}: %w`, err))
	}
	if wish.State != "KILLED" {
		return "", api.Invalid(errors.New("the only state that an application can be given is KILLED"))
	}
	response, err := r.cluster.KillApplication(r.Context(), &pb.KillApplicationRequest{
		Id: id.String(), Reason: cmp.Or(wish.Diagnostics, "killed through YARN's REST API"),
	})
	state := response.GetApplication().GetState()
	if !api.Ended(state) {
		r.status = http.StatusAccepted
	}
	return yarnid.State(state), err
}

type attemptList struct {
	Attempts []attemptInfo `json:"appAttempt"`
}

type attemptInfo struct {
	ID              uint32 `json:"id"`
	AppAttemptID    string `json:"appAttemptId"`
	StartTime       int64  `json:"startTime"`
	FinishedTime    int64  `json:"finishedTime"`
	ContainerID     string `json:"containerId"`
	NodeID          string `json:"nodeId"`
	NodeHTTPAddress string `json:"nodeHttpAddress"`
	Diagnostics     string `json:"diagnosticsInfo"`
}

func (r *request) attempts() (attemptList, error) {
	list := attemptList{Attempts: []attemptInfo{}}
	app, err := r.named()
	if err != nil {
		return list, err
	}
	nodes, err := r.cluster.ListNodes(r.Context(), &pb.ListNodesRequest{})
	addresses := map[string]string{}
	for _, node := range nodes.GetNodes() {
		addresses[node.GetName()] = yarnid.Node(node)
	}
	id, _ := api.ParseAppID(app.GetId())
	for _, attempt := range app.GetAttempts() {
		node := cmp.Or(addresses[attempt.GetNode()], attempt.GetNode())
		info := attemptInfo{
			ID: attempt.GetNumber(), AppAttemptID: yarnid.Attempt(api.AttemptID{App: id, Number: attempt.GetNumber()}),
			StartTime: attempt.GetStartedMs(), FinishedTime: attempt.GetFinishedMs(),
			NodeID: node, NodeHTTPAddress: node, Diagnostics: attempt.GetDiagnostics(),
		}
		if container, err := api.ParseContainerID(attempt.GetContainer()); err == nil { // it may not have one yet
			info.ContainerID = yarnid.Container(container)
		}
		list.Attempts = append(list.Attempts, info)
	}
	return list, err
}
