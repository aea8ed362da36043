package resourcemanager

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/config"
)

// patience is far more than anything takes, also on a machine that is overloaded.
const patience = 2 * time.Minute

// group is managers in this process, with real ports, TLS and disks.
type group struct {
	t       *testing.T
	plan    config.Plan
	configs []config.Manager
	servers []*Server // nil where stopped
	*client.Client
}

func startGroup(t *testing.T, founders int) *group {
	t.Parallel()
	// An address of its own keeps other tests from taking a port while its manager is down.
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(250), rand.N(250), 1+rand.N(250))
	var peers []config.Peer
	for i := range founders {
		peers = append(peers, config.Peer{
			ID: fmt.Sprint("m", i+1), URL: "https://" + freeAddress(t, host, 20000+2*i), RaftAddress: freeAddress(t, host, 21000+2*i),
		})
	}
	g := &group{t: t, plan: must(config.NewPlan("owner", peers))(t), servers: make([]*Server, founders)}
	var urls []string
	for i, peer := range peers {
		dir := t.TempDir()
		g.check(must(g.plan.Manager(peer, "data"))(t).WriteScratch(dir))
		g.configs = append(g.configs, must(config.LoadManager(filepath.Join(dir, config.ManagerFile)))(t))
		urls = append(urls, peer.URL)
		g.start(i)
	}
	g.Client = must(client.New(client.Config{
		Managers: urls, CA: g.plan.Credentials.Authority.CertificatePEM(), Token: g.plan.Credentials.AdminToken("owner"),
	}))(t)
	g.Patience = patience
	t.Cleanup(func() {
		g.Close()
		for i := range g.servers {
			g.stop(i)
		}
	})
	return g
}

func freeAddress(t *testing.T, host string, port int) string {
	for range 100 {
		address := net.JoinHostPort(host, fmt.Sprint(port))
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
		port += 7
	}
	t.Fatalf("no free port on %s", host)
	return ""
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (g *group) check(err error) {
	g.t.Helper()
	must(0, err)(g.t)
}

func (g *group) refused(err error, code connect.Code, cause string) {
	g.t.Helper()
	if err == nil || api.Code(err) != code || !strings.Contains(err.Error(), cause) {
		g.t.Fatalf("got %v, want %s with %q", err, code, cause)
	}
}

func (g *group) options() Options {
	return Options{Log: slog.New(slog.NewTextHandler(g.t.Output(), nil))}
}

func (g *group) start(i int) {
	g.t.Helper()
	g.servers[i] = must(Start(g.configs[i], g.options()))(g.t)
}

func (g *group) stop(i int) {
	if s := g.servers[i]; s != nil {
		g.servers[i] = nil
		if g.check(s.Close()); s.machine.refused.Load() != 0 {
			g.t.Errorf("%s refused committed commands", s.cfg.ID)
		}
	}
}

func (g *group) wipe(i int) {
	g.stop(i)
	g.check(os.RemoveAll(g.configs[i].DataDir))
}

func (g *group) eventually(what string, holds func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// leader returns the leader's index, once every manager that runs has been recorded.
func (g *group) leader() (index int) {
	g.t.Helper()
	g.eventually("a manager leads", func() bool {
		found := false
		for i, s := range g.servers {
			if s != nil && len(s.machine.Instances()) < len(s.replica.Members()) {
				return false
			}
			if s != nil && s.term.Load() != nil {
				index, found = i, true
			}
		}
		return found
	})
	return index
}

func (g *group) add(i int) {
	g.t.Helper()
	peer := g.configs[i].Peer
	must(g.Admin().AddManager(g.t.Context(), &pb.AddManagerRequest{Id: peer.ID, Url: peer.URL, RaftAddress: peer.RaftAddress}))(g.t)
}

const secret = "correct horse battery staple"

// submit leaves an application pending, with a secret and an artifact, whose digest it also returns.
func (g *group) submit(content string) (id, sum string) {
	g.t.Helper()
	sum = must(g.Upload(g.t.Context(), []byte(content)))(g.t)
	app, _, err := g.Submit(g.t.Context(), &pb.ApplicationSpec{
		Name: content, Master: &pb.LaunchSpec{Command: []string{"true"}}, MasterResources: &pb.Resources{MilliCpu: 100, MemoryMib: 64},
		Artifacts: []string{sum}, Secrets: map[string]string{"PASSWORD": secret},
	})
	g.check(err)
	return app.GetId(), sum
}

func (g *group) wantState(id string, want pb.ApplicationState) {
	g.t.Helper()
	if got := must(g.GetApplication(g.t.Context(), &pb.GetApplicationRequest{Id: id}))(g.t).GetApplication(); got.GetState() != want {
		g.t.Fatalf("want %s, got %v", want, got)
	}
}

func (g *group) artifactPath(i int, sum string) string {
	return filepath.Join(g.configs[i].DataDir, "artifacts", "owner", sum)
}

func (g *group) awaitArtifact(i int, sum string) {
	g.t.Helper()
	g.eventually("the manager has the artifact", func() bool {
		_, err := os.Stat(g.artifactPath(i, sum))
		return err == nil
	})
}
