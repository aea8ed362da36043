package resourcemanager

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

func TestRollingRestartLosesNothing(t *testing.T) {
	g := startGroup(t, 3)
	var ids []string
	for i := range g.servers {
		g.leader()
		g.stop(i)
		id, sum := g.submit("while away: " + g.configs[i].ID)
		ids = append(ids, id)
		g.start(i)
		g.awaitArtifact(i, sum)
	}
	for i := range g.servers {
		g.stop(i)
	}
	for i := range g.servers {
		g.start(i)
	}
	for _, id := range ids {
		g.wantState(id, state.Pending)
	}
	g.check(filepath.WalkDir(g.configs[0].DataDir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(secret)) {
			return errors.New("a secret is in plain text in " + path)
		}
		return nil
	}))
}

func TestNoMajorityAcknowledgesNothing(t *testing.T) {
	g := startGroup(t, 3)
	id, _ := g.submit("before")
	leader := g.leader()
	g.stop((leader + 1) % 3)
	_, err := g.Admin().RemoveManager(t.Context(), &pb.RemoveManagerRequest{Id: g.configs[(leader+2)%3].ID})
	g.refused(err, connect.CodeFailedPrecondition, "no majority")
	g.stop((leader + 2) % 3)

	hasty := g.Clone()
	hasty.Patience = 100 * time.Millisecond
	if _, err := hasty.GetApplication(t.Context(), &pb.GetApplicationRequest{Id: id}); !errors.Is(err, client.ErrUnreachable) {
		t.Fatalf("a read without a majority gave %v", err)
	}
	if _, err := hasty.Upload(t.Context(), []byte("alone")); !errors.Is(err, client.ErrUnreachable) {
		t.Fatalf("an upload without a majority gave %v", err)
	}

	g.stop(leader)
	g.check(Recover(g.configs[leader], g.options().Log))
	g.start(leader)
	g.wantState(id, state.Pending)
	other := (leader + 1) % 3
	g.wipe(other)
	g.start(other)
	g.add(other)
	g.submit("after")
}

func TestManagerThatLostItsDiskIsReplaced(t *testing.T) {
	g := startGroup(t, 3)
	id, sum := g.submit("kept")
	lost := g.leader()
	g.wipe(lost)
	if _, err := Start(g.configs[lost], g.options()); err == nil || !strings.Contains(err.Error(), "bobbin manager remove") {
		t.Fatalf("a start on an empty disk gave %v", err)
	}
	must(g.Admin().RemoveManager(t.Context(), &pb.RemoveManagerRequest{Id: g.configs[lost].ID}))(t)

	// With the start of the log gone, the new manager needs a snapshot.
	leader := g.servers[g.leader()]
	for range 40 {
		queues := []*pb.QueueConfig{{Path: "default", Submitters: []string{"*"}}}
		must(g.Admin().ApplyQueues(t.Context(), &pb.ApplyQueuesRequest{Queues: queues}))(t)
	}
	g.check(leader.replica.Compact(t.Context(), 1))
	g.start(lost)
	g.add(lost)
	g.awaitArtifact(lost, sum)

	must(g.Admin().RemoveManager(t.Context(), &pb.RemoveManagerRequest{Id: leader.cfg.ID}))(t)
	g.wantState(id, state.Pending)
	if managers := must(g.ListManagers(t.Context(), &pb.ListManagersRequest{}))(t).GetManagers(); len(managers) != 2 || !managers[0].GetVoter() || !managers[1].GetVoter() {
		t.Fatalf("the managers are %v", managers)
	}
}

func TestBackupIsRestoredWholeOrNotAtAll(t *testing.T) {
	g := startGroup(t, 1)
	live, sum := g.submit("live")
	killed, _ := g.submit("killed")
	must(g.KillApplication(t.Context(), &pb.KillApplicationRequest{Id: killed}))(t)
	var backup []byte
	g.check(g.Get(t.Context(), api.PathBackup, func(body io.Reader) (err error) {
		backup, err = io.ReadAll(body)
		return err
	}))
	restore := func(data []byte) (*pb.RestoreResponse, error) {
		return Restore(t.Context(), g.Client, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	}
	if bytes.Contains(backup, []byte(secret)) {
		t.Fatal("a secret is in plain text in the backup")
	}
	_, err := restore(backup)
	g.refused(err, connect.CodeFailedPrecondition, "would erase")

	g.wipe(0)
	g.start(0)
	for _, bad := range [][]byte{nil, []byte("text"), backup[:1024], bytes.Replace(backup, []byte("live"), []byte("evil"), 1)} {
		_, err := restore(bad)
		g.refused(err, connect.CodeUnknown, "not a whole Bobbin backup")
	}
	if restored := must(restore(backup))(t); restored.GetApplications() != 2 || restored.GetInterrupted() != 1 {
		t.Fatalf("restored %v", restored)
	}
	g.stop(0)
	g.start(0)
	g.wantState(killed, state.Killed)
	g.wantState(live, state.Failed)
	g.awaitArtifact(0, sum)
	g.submit("afterwards")
}

func TestRottenArtifactIsFetchedAgain(t *testing.T) {
	g := startGroup(t, 3)
	_, sum := g.submit("sound")
	for i := range g.servers {
		g.awaitArtifact(i, sum)
	}
	g.stop(0)
	g.check(os.Remove(g.artifactPath(0, sum)))
	g.check(os.WriteFile(g.artifactPath(0, sum), []byte("s0und"), 0o600))
	g.start(0)
	if content := must(g.servers[0].readArtifact(t.Context(), blob.Key{Owner: "owner", SHA256: sum}, 5))(t); string(content) != "sound" {
		t.Fatalf("the manager read %q", content)
	}
}

func TestFollowerRelaysAndRevocationHoldsThere(t *testing.T) {
	g := startGroup(t, 3)
	issued := must(g.Admin().IssueToken(t.Context(), &pb.IssueTokenRequest{User: "ann", LifetimeMs: (30 * 24 * time.Hour).Milliseconds()}))(t)
	transport := &http.Transport{TLSClientConfig: must(auth.ClientTLS(g.plan.Credentials.Authority.CertificatePEM(), auth.Manager))(t)}
	defer transport.CloseIdleConnections()
	askFollower := func(want int, text string) {
		t.Helper()
		g.eventually("a follower answers "+text, func() bool {
			url := g.configs[(g.leader()+1)%3].URL + pbconnect.ClientServiceGetClusterProcedure
			request := must(http.NewRequestWithContext(context.Background(), http.MethodPost, url, strings.NewReader("{}")))(t)
			request.Header.Set("Content-Type", "application/json")
			auth.SetBearer(request.Header, issued.GetSecret())
			response, err := transport.RoundTrip(request)
			g.check(err)
			defer response.Body.Close()
			body := must(io.ReadAll(response.Body))(t)
			if response.StatusCode != http.StatusServiceUnavailable && (response.StatusCode != want || !bytes.Contains(body, []byte(text))) {
				t.Fatalf("got %s: %s", response.Status, body)
			}
			return response.StatusCode == want
		})
	}
	askFollower(http.StatusOK, `"ann"`)

	// Only a leader has this series, and the leader may change.
	g.eventually("the leader gives the token's expiry", func() bool {
		registry := g.servers[g.leader()].metrics.registry
		if problems := must(testutil.GatherAndLint(registry))(t); len(problems) > 0 {
			t.Fatalf("the metrics have problems: %v", problems)
		}
		return must(testutil.GatherAndCount(registry, "bobbin_token_expiry_timestamp_seconds"))(t) == 1
	})

	must(g.Admin().RevokeToken(t.Context(), &pb.RevokeTokenRequest{Id: issued.GetToken().GetId()}))(t)
	askFollower(http.StatusUnauthorized, "revoked")
	_, err := g.Admin().RevokeToken(t.Context(), &pb.RevokeTokenRequest{Id: auth.FoundingAdminID})
	g.refused(err, connect.CodeFailedPrecondition, "last administrator")
}

func TestDataDirectoryServesOneManager(t *testing.T) {
	g := startGroup(t, 1)
	other := g.configs[0]
	other.ID, other.Founders, other.Listen = "m9", nil, hostOf(other.URL)+":0"
	_, err := Start(other, g.options())
	g.refused(err, connect.CodeUnknown, "another manager is running")
	g.stop(0)
	_, err = Start(other, g.options())
	g.refused(err, connect.CodeUnknown, "data of manager m1, not m9")
}

func TestStoredReport(t *testing.T) {
	want := &pb.Report{Progress: 1, Counters: []*pb.Counter{{Group: "g", Name: "n", Value: 7}}, Spans: []*pb.Span{{Name: "map 0", Node: "n1"}}}
	const formatOne = "\x01\x15\x13\x48\x09\x00\x00\x00\x00\x00\x00\xf0\x3f\x1a\x08\x0a\x01\x67\x12\x01\x6e\x18\x07\x0d\x30\x22\x0b\x0a\x05\x6d\x61\x70\x20\x30\x1a\x02\x6e\x31"
	for _, content := range [][]byte{[]byte(formatOne), must(packReport(proto.CloneOf(want)))(t).Content} {
		if got := must(unpackReport(content, true))(t); !proto.Equal(got, want) {
			t.Errorf("read %v", got)
		}
		if summary := must(unpackReport(content, false))(t); len(summary.GetSpans()) != 0 || len(summary.GetCounters()) != 1 {
			t.Errorf("the summary is %v", summary)
		}
		for size := range content {
			if _, err := unpackReport(content[:size], true); err == nil {
				t.Errorf("a report cut to %d bytes was read", size)
			}
		}
	}
	if _, err := unpackReport([]byte{reportFormat + 1}, false); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer report gave %v", err)
	}
}
