package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/config"
)

// Whose tokens open an endpoint. A node takes none of a manager's own tokens: only one made with that node's key.
var (
	users   = []string{"user", "admin"}
	admins  = []string{"admin"}
	masters = []string{"master"}
	nodes   = []string{"node"}
	tasks   = []string{"task"}
	peers   = []string{"manager"}
	nobody  = []string{}
)

// rpcAccess lists every RPC by service.
var rpcAccess = map[string]map[string][]string{
	"ClientService": each(users, "NewApplication", "SubmitApplication", "GetApplication", "ListApplications", "KillApplication",
		"ListLogs", "ReadLog", "GetCluster", "ListNodes", "ListQueues", "ListManagers", "NewSession"),
	"AdminService": each(admins, "DrainNode", "UndrainNode", "RemoveNode", "ResizeNode", "ApplyQueues", "AddManager", "RemoveManager",
		"IssueToken", "RevokeToken", "ListTokens", "Restore"),
	"MasterService":    each(masters, "Register", "UpdateAsks", "Poll", "SaveCheckpoint", "BeginCommit", "PublishReport", "Finish"),
	"TrackerService":   {"Join": {"join"}, "RenewCertificate": nodes},
	"ContainerService": {"StartContainers": masters, "ListFiles": tasks, "ReleaseFiles": tasks, "ListLogs": nobody, "ReadLog": nobody},
}

func each(opens []string, methods ...string) map[string][]string {
	table := map[string][]string{}
	for _, method := range methods {
		table[method] = opens
	}
	return table
}

type endpoint struct {
	request string // "METHOD PATH"
	opens   []string
	onNode  bool
}

// urlAccess lists every plain URL by the pattern with which the source registers it.
// Those with an empty request are the open ones, which show no user's or job's name.
func urlAccess() map[string]endpoint {
	const app, sum = "app-1-1", "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	table := map[string]endpoint{
		`"GET "+api.PathMetrics`: {},
		`"GET "+api.PathHealth`:  {},
		`"GET "+api.PathReady`:   {},
		`"GET "+probe`:           {}, // YARN clients' health check

		`"HEAD "+api.PathArtifacts+"{sha256}"`:              {request: "HEAD /v1/artifacts/" + sum, opens: users},
		`"PUT "+api.PathArtifacts+"{sha256}"`:               {request: "PUT /v1/artifacts/" + sum, opens: users},
		`"GET "+api.UserArtifactPath("{user}", "{sha256}")`: {request: "GET /v1/users/etl/artifacts/" + sum, opens: nodes},
		`"PUT "+api.UserArtifactPath("{user}", "{sha256}")`: {request: "PUT /v1/users/etl/artifacts/" + sum, opens: admins},
		`"GET "+artifact.CopyPath("{user}", "{sha256}")`:    {request: "GET /v1/copies/etl/artifacts/" + sum, opens: peers},
		`"PUT "+artifact.CopyPath("{user}", "{sha256}")`:    {request: "PUT /v1/copies/etl/artifacts/" + sum, opens: peers},
		`"GET "+api.PathSession`:                            {request: "GET /v1/session", opens: nodes},
		`"GET "+api.PathPollLine`:                           {request: "GET /v1/lines/poll", opens: masters},
		`"GET "+api.PathAskLine`:                            {request: "GET /v1/lines/asks", opens: masters},
		`"GET "+api.PathBackup`:                             {request: "GET /v1/backup", opens: admins},
		`"GET "+api.PathTargets`:                            {request: "GET /v1/targets", opens: []string{"monitor"}},
		`"POST "+api.PathFiles`:                             {request: "POST /v1/files", opens: tasks, onNode: true},
		`"GET /{$}"`:                                        {request: "GET /", opens: users},
	}
	fill := strings.NewReplacer("{id}", app, "{container}", app+".1.1", "{$}", "")
	for _, page := range []string{
		"GET /ui/{$}", "GET /ui/queues", "GET /ui/nodes", "GET /ui/apps", "GET /ui/apps/{id}", "POST /ui/apps/{id}",
		"GET /ui/apps/{id}/logs", "GET /ui/logs/{container}",
	} {
		table[`"`+page+`"`] = endpoint{request: fill.Replace(page), opens: users}
	}
	fill = strings.NewReplacer(" ", " /ws/v1/cluster", "{id}", "application_1_0001")
	for _, view := range []string{
		"GET ", "GET /info", "GET /metrics", "GET /scheduler", "GET /nodes", "GET /nodes/{id}", "GET /appstatistics", "GET /apps", "GET /apps/{id}",
		"GET /apps/{id}/appattempts", "GET /apps/{id}/state", "PUT /apps/{id}/state", "GET /apps/{id}/queue", "GET /apps/{id}/priority",
	} {
		table[`"`+view+`"`] = endpoint{request: fill.Replace(view), opens: users}
	}
	return table
}

// endpoints returns every endpoint that the protobuf files and the source declare, and fails for one that the tables lack.
func endpoints(t *testing.T) []endpoint {
	var all []endpoint
	protoregistry.GlobalFiles.RangeFilesByPackage("bobbin.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				opens, listed := rpcAccess[string(service.Name())][string(method.Name())]
				if !listed {
					t.Errorf("%s is missing from the table", method.FullName())
				}
				all = append(all, endpoint{"POST /" + string(service.FullName()) + "/" + string(method.Name()), opens, service.Name() == "ContainerService"})
			}
		}
		return true
	})
	table := urlAccess()
	// A pattern starts with its method. One without a method is caught as a literal path given to a mux.
	pattern := regexp.MustCompile(`"(?:GET|HEAD|PUT|POST|PATCH|DELETE) [^"]*"(?:\+[\w."{}/]+(?:\([^)]*\))?)*|(?:Handle|HandleFunc|route)\("/[^"]+"`)
	for _, dir := range []string{"resourcemanager", "nodemanager", "internal/serve", "internal/cli", "internal/hadoop/yarnrest"} {
		err := filepath.WalkDir(filepath.Join(Root(), dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, registered := range pattern.FindAllString(string(source), -1) {
				if found, listed := table[registered]; !listed {
					t.Errorf("%s: %s is missing from the table", path, registered)
				} else if found.request != "" {
					all = append(all, found)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func TestEveryEndpointRefusesEveryWrongCredential(t *testing.T) {
	t.Parallel()
	c := Shared(t)
	id := c.Output(t, "shell", "--detach", "--cpu", "0.1", "sleep", "1000")
	defer c.Output(t, "app", "kill", id)
	credentials, err := config.LoadCredentials(filepath.Join(c.Dir, "managers", "m1"))
	if err != nil {
		t.Fatal(err)
	}
	revoked, err := c.Client(t).Admin().IssueToken(t.Context(), &pb.IssueTokenRequest{User: "former", Administrator: true})
	if err != nil {
		t.Fatal(err)
	}
	c.Output(t, "token", "revoke", revoked.GetToken().GetId())
	sign, admin := credentials.Root.Sign, auth.Claims{Kind: auth.User, Subject: "ops", ID: "ops", Admin: true}
	expired := admin
	expired.Expires = time.Now().Add(-time.Hour)
	tokens := map[string]string{
		"none": "", "garbage": "letmein", "another cluster's": auth.NewKey().Sign(admin), "expired": sign(expired), "revoked": revoked.GetSecret(),
		"admin":   sign(admin),
		"user":    c.Output(t, "token", "issue", "etl"),
		"join":    c.Output(t, "token", "issue", "--join"),
		"monitor": c.Output(t, "token", "issue", "--monitor"),
		"node":    sign(auth.Claims{Kind: auth.Node, Subject: "n1"}),
		"manager": sign(auth.Claims{Kind: auth.Manager, Subject: "m1"}),
		"master":  sign(auth.Claims{Kind: auth.Master, Subject: id + ".1"}),
		"task":    sign(auth.Claims{Kind: auth.Task, Subject: id}),
	}
	status := c.Status(t)
	for _, e := range endpoints(t) {
		daemons := []string{status.Managers[0].URL, status.Managers[1].URL, status.Managers[2].URL}
		if e.onNode {
			daemons = []string{status.Nodes[0].URL}
		}
		for holder, token := range tokens {
			for _, daemon := range daemons {
				if slices.Contains(e.opens, holder) {
					continue
				}
				if got := call(t, daemon, e.request, token); got != http.StatusUnauthorized && got != http.StatusForbidden {
					t.Errorf("%s at %s, with the token %q: status %d", e.request, daemon, holder, got)
				}
			}
		}
	}
}

// call returns the status of a request, once there is a leader to judge it.
func call(t *testing.T, daemon, request, token string) (status int) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	Eventually(t, "a leader answers "+request, func() bool {
		r, err := http.NewRequestWithContext(t.Context(), method, daemon+path, strings.NewReader(`{"state": "KILLED"}`))
		if err != nil {
			t.Fatal(err)
		}
		r.Header.Set("Content-Type", "application/json")
		if token != "" {
			auth.SetBearer(r.Header, token)
		}
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		status = response.StatusCode
		return status != http.StatusServiceUnavailable
	})
	return status
}

func TestUsersCannotReachEachOthersWork(t *testing.T) {
	t.Parallel()
	c, theirs := Shared(t), filepath.Join(t.TempDir(), "client")
	c.Output(t, "token", "issue", "outsider", "--dir", theirs)
	p := c.Begin(t, "shell", "--cpu", "0.1", "sh", "-c", "echo $BOBBIN_CONTAINER $BOBBIN_NODE; sleep 1000")
	container, node, _ := strings.Cut(firstLine(t, p), " ")
	id, _, _ := strings.Cut(container, ".")
	defer c.Output(t, "app", "kill", id)
	for _, command := range []string{"status", "wait", "why", "logs", "kill"} {
		Bobbin(t, "app", command, id, "--cluster", theirs).Expect(t, 1, id)
	}
	if listed := Bobbin(t, "app", "list", "--cluster", theirs).Expect(t, 0); strings.Contains(listed.Stdout, id) {
		t.Error(listed)
	}
	Bobbin(t, "node", "drain", node, "--cluster", theirs).Expect(t, 1, "administrator")

	outsider, err := client.Dial(theirs)
	if err != nil {
		t.Fatal(err)
	}
	defer outsider.Close()
	_, err = outsider.ReadLog(t.Context(), &pb.ReadLogRequest{Container: container, Node: node, Stream: pb.LogStream_LOG_STREAM_STDOUT})
	if api.Code(err) != connect.CodePermissionDenied {
		t.Errorf("reading the log directly gave %v", err)
	}
	sum, err := c.Client(t).Upload(t.Context(), []byte("the owner's"))
	if err != nil {
		t.Fatal(err)
	}
	size := &pb.Resources{MilliCpu: 10, MemoryMib: 64}
	_, _, err = outsider.Submit(t.Context(), &pb.ApplicationSpec{Name: "x", MasterResources: size, Master: &pb.LaunchSpec{
		Command: []string{"cat", "file"}, Files: []*pb.LocalFile{{Name: "file", Source: &pb.LocalFile_Artifact{Artifact: sum}}},
	}})
	if err == nil || !strings.Contains(err.Error(), "no artifact") {
		t.Errorf("naming another user's artifact gave %v", err)
	}
	if got := JSON[listedApp](t, c, "app", "status", id); got.State != "running" {
		t.Errorf("the owner's application is %s", got.State)
	}
}
