//go:build linux

package nodemanager

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/duplex"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/serve"
)

func TestMain(m *testing.M) {
	RunHelper()
	m.Run()
}

const (
	nodeName = "n1"
	firstApp = "app-1-1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// leader plays the managers' side of the protocol, so that a test decides what the node hears and when.
type leader struct {
	root      auth.Key
	authority *auth.Authority
	owner     string

	mu          sync.Mutex
	epoch       uint64
	issuedAt    time.Time
	holdAcks    bool
	stream      *duplex.Conn
	hello       *pb.Hello
	status      *pb.NodeStatus
	exits       map[string][]*pb.Exit
	artifacts   map[string][]byte
	joins       int
	forgetsNode bool
}

func (l *leader) certify(publicKey []byte, at time.Time) []byte {
	who := auth.Identity{Kind: auth.Node, Name: nodeName, Hosts: []string{"127.0.0.1"}}
	return must(l.authority.Issue(who, must(x509.ParsePKIXPublicKey(publicKey)), at))
}

func (l *leader) Join(ctx context.Context, request *pb.JoinRequest) (*pb.JoinResponse, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if call, _ := connect.CallInfoForServerContext(ctx); call.RequestHeader().Get("Authorization") != "Bearer join" {
		return nil, api.Errorf(connect.CodeUnauthenticated, "not the join token")
	}
	l.joins, l.forgetsNode = l.joins+1, false
	return &pb.JoinResponse{Token: "node", Certificate: l.certify(request.GetPublicKey(), l.issuedAt)}, nil
}

func (l *leader) RenewCertificate(_ context.Context, request *pb.RenewCertificateRequest) (*pb.RenewCertificateResponse, error) {
	return &pb.RenewCertificateResponse{Certificate: l.certify(request.GetPublicKey(), time.Now())}, nil
}

func (l *leader) attend(w http.ResponseWriter, request *http.Request) {
	conn := must(duplex.Accept(w, request))
	stream := duplex.New(conn)
	defer l.with(func() {
		if l.stream == stream {
			l.stream = nil
		}
	})
	var count uint64
	var err error
	for err == nil {
		var message pb.NodeMessage
		if err = stream.Receive(&message); err == nil {
			l.with(func() { err = l.answer(stream, &message, &count) })
		}
	}
	duplex.HangUp(conn, err)
}

func (l *leader) answer(stream *duplex.Conn, message *pb.NodeMessage, count *uint64) error {
	if l.forgetsNode {
		return api.Errorf(connect.CodeUnauthenticated, "the node was removed")
	}
	reply := &pb.ManagerMessage{}
	if hello := message.GetHello(); hello != nil {
		if hello.GetEpoch() != l.epoch || l.epoch == 0 {
			l.epoch++
		}
		key := l.root.Node(nodeName, l.epoch)
		l.stream, l.hello = stream, hello
		reply.Welcome = &pb.Welcome{Epoch: l.epoch, Key: key[:], Term: 1, ClusterEpoch: 1, HeartbeatMs: 60_000, Owner: l.owner}
	}
	if message.GetStatus() != nil {
		l.status = message.GetStatus()
	}
	for _, exit := range message.GetExits() {
		l.exits[exit.GetContainer()] = append(l.exits[exit.GetContainer()], exit)
		*count++
	}
	if !l.holdAcks {
		reply.AcknowledgedExits = *count
	}
	return stream.Send(reply)
}

func (l *leader) with(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// rig is a real node, with its keeper, over TLS.
type rig struct {
	*leader
	t       testing.TB
	dir     string
	cfg     config.Node
	options Options
	node    *Server
	nodes   *client.Nodes
	user    string // of the next launches
	count   int
}

func listen(address string) net.Listener { return must(net.Listen("tcp", address)) }

// newRig prepares a node, which start then runs.
func newRig(t testing.TB) *rig {
	owner := "owner"
	if current, err := user.Current(); err == nil {
		owner = current.Username
	}
	l := &leader{
		root: auth.NewKey(), authority: must(auth.NewAuthority(time.Now().AddDate(-1, 0, 0))), owner: owner, issuedAt: time.Now(),
		exits: map[string][]*pb.Exit{}, artifacts: map[string][]byte{},
	}
	r := &rig{leader: l, t: t, dir: must(os.MkdirTemp("", "node")), user: owner, nodes: must(client.NewNodes(l.authority.CertificatePEM(), ""))}
	mux := http.NewServeMux()
	mux.Handle("/"+pbconnect.TrackerServiceName+"/", serve.RPC[pbconnect.TrackerServiceHandler](pbconnect.RegisterTrackerServiceHandler, l))
	mux.HandleFunc(api.PathSession, l.attend)
	mux.HandleFunc(api.UserArtifactPath("{user}", "{sum}"), func(w http.ResponseWriter, request *http.Request) {
		var content []byte
		if l.with(func() { content = l.artifacts[request.PathValue("sum")] }); content == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(content)
	})
	port, who := listen("127.0.0.1:0"), auth.Identity{Kind: auth.Manager, Name: "m1", Hosts: []string{"127.0.0.1"}}
	server := serve.Start(port, auth.ServerTLS(l.authority.Source(who, time.Now)), mux, slog.New(slog.DiscardHandler))
	r.cfg = config.Node{
		Name: nodeName, Managers: []string{"https://" + port.Addr().String()}, CPU: 4000, Memory: 1024, MinFree: 1 << 20,
		CAFile: r.write("ca", string(l.authority.CertificatePEM())), JoinTokenFile: r.write("join", "join\r\n"), StateDir: filepath.Join(r.dir, "state"),
	}
	r.check(os.Chmod(r.dir, 0o755))
	t.Cleanup(func() {
		if r.node != nil {
			r.check(r.node.Close())
		}
		r.nodes.Close()
		r.check(errors.Join(server.Close(), StopContainers(r.cfg.StateDir), container.RemoveAll(r.dir)))
	})
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, content string) string {
	r.check(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
	return filepath.Join(r.dir, name)
}

// boot starts the node on a new port, so that a restart cannot lose a race for the old one.
func (r *rig) boot() {
	r.t.Helper()
	r.options.Listener = listen("127.0.0.1:0")
	r.cfg.URL = "https://" + r.options.Listener.Addr().String()
	if _, isTest := r.t.(*testing.T); isTest {
		r.options.Log = slog.New(slog.NewTextHandler(r.t.Output(), nil))
	}
	r.with(func() { r.stream = nil })
	var err error
	r.node, err = Start(r.cfg, r.options)
	r.check(err)
}

func (r *rig) start() *rig {
	r.t.Helper()
	r.boot()
	r.awaitSession()
	return r
}

func (r *rig) awaitSession() {
	r.t.Helper()
	r.untilLeader("the node attends", func() bool { return r.stream != nil })
	r.until("the node has its welcome", func() bool {
		r.node.mu.Lock()
		defer r.node.mu.Unlock()
		return r.node.attending
	})
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for pause := 100 * time.Microsecond; !done(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

func (r *rig) untilLeader(what string, done func() bool) {
	r.t.Helper()
	r.until(what, func() (is bool) { r.with(func() { is = done() }); return is })
}

func (r *rig) untilGone(path string) {
	r.t.Helper()
	r.until(path+" is gone", func() bool { _, err := os.Lstat(path); return errors.Is(err, fs.ErrNotExist) })
}

func (r *rig) tell(message *pb.ManagerMessage) {
	r.t.Helper()
	r.untilLeader("the node hears the leader", func() bool { return r.stream != nil && r.stream.Send(message) == nil })
}

func (r *rig) key() (key auth.Key, epoch uint64) {
	r.with(func() { key, epoch = r.root.Node(nodeName, r.epoch), r.epoch })
	return key, epoch
}

func (r *rig) token(kind auth.Kind, subject string) string {
	key := r.root
	if kind == auth.Manager {
		key, _ = r.key()
	}
	return key.Sign(auth.Claims{Kind: kind, Subject: subject})
}

func (r *rig) as(kind auth.Kind, subject string) pbconnect.ContainerServiceClient {
	return r.nodes.WithToken(r.token(kind, subject)).At(r.cfg.URL)
}

// task is a launch, named after its container.
type task = pb.Launch

func (r *rig) grant(resources api.Resources, command ...string) *task {
	r.count++
	id := fmt.Sprintf("%s.1.%d", firstApp, r.count)
	key, epoch := r.key()
	return &task{Name: id, Spec: &pb.LaunchSpec{Command: command}, Ticket: key.SignTicket(&pb.Ticket{
		Container: id, NodeEpoch: epoch, User: r.user, Resources: resources.Proto(),
		MasterTokenDigest: auth.Digest(r.token(auth.Master, firstApp+".1")), TaskTokenDigest: auth.Digest(r.token(auth.Task, firstApp)),
	})}
}

// shell grants a script, whose $0 is the rig's directory.
func (r *rig) shell(script string, files ...*pb.LocalFile) *task {
	t := r.grant(api.Resources{MilliCPU: 100, MemoryMiB: 64}, "sh", "-c", script, r.dir)
	t.Spec.Files = files
	return t
}

func (r *rig) artifact(name string, content []byte) *pb.LocalFile {
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	r.with(func() { r.artifacts[sum] = content })
	return &pb.LocalFile{Name: name, Source: &pb.LocalFile_Artifact{Artifact: sum}}
}

func (r *rig) tryLaunch(tasks ...*task) error {
	_, err := r.as(auth.Master, firstApp+".1").StartContainers(r.t.Context(), &pb.StartContainersRequest{Launches: tasks})
	return err
}

func (r *rig) launch(tasks ...*task) {
	r.t.Helper()
	r.check(r.tryLaunch(tasks...))
}

func (r *rig) exit(t *task) (exit *pb.Exit) {
	r.t.Helper()
	r.untilLeader(t.GetName()+" has exited", func() bool {
		if exits := r.exits[t.GetName()]; len(exits) > 0 {
			exit = exits[0]
		}
		return exit != nil
	})
	return exit
}

// output runs a task that must succeed.
func (r *rig) output(t *task) string {
	r.t.Helper()
	r.launch(t)
	if exit := r.exit(t); !api.Succeeded(exit) {
		r.t.Fatalf("%q: %v", t.GetSpec().GetCommand(), exit)
	}
	return string(r.read(t, 0).GetData())
}

// read waits for output.
func (r *rig) read(t *task, offset int64) *pb.ReadLogResponse {
	r.t.Helper()
	for {
		response, err := r.as(auth.Manager, "m1").ReadLog(r.t.Context(), &pb.ReadLogRequest{Container: t.GetName(), Offset: offset, WaitMs: 30_000})
		if r.check(err); len(response.GetData()) > 0 || response.GetEnd() {
			return response
		}
	}
}

func (r *rig) tls() *tls.Config { return must(auth.ClientTLS(r.authority.CertificatePEM(), auth.Node)) }

func (r *rig) get(path string) (int, string) {
	r.t.Helper()
	response, err := r.nodes.Do(must(http.NewRequestWithContext(r.t.Context(), http.MethodGet, r.cfg.URL+path, nil)))
	r.check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}
