package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	daemon "github.com/bobbin/bobbin/internal/serve"
)

func serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func follower(t *testing.T, leader string, calls *atomic.Int32) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set(api.HeaderLeader, leader)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
}

type fakeLeader struct {
	pbconnect.UnimplementedClientServiceHandler
}

func (fakeLeader) GetApplication(ctx context.Context, r *pb.GetApplicationRequest) (*pb.GetApplicationResponse, error) {
	switch r.GetId() {
	case "":
		return nil, api.Errorf(connect.CodeNotFound, "no such application")
	case "uncoded":
		return nil, errors.New("the disk is full")
	case "relayed":
		return nil, connect.NewError(connect.CodeNotFound, "the node has no such log").WithRemote()
	case "large":
		return &pb.GetApplicationResponse{Application: &pb.Application{User: strings.Repeat("x", 5<<20)}}, nil
	}
	call, _ := connect.CallInfoForServerContext(ctx)
	user := strings.TrimPrefix(call.RequestHeader().Get("Authorization"), "Bearer ")
	return &pb.GetApplicationResponse{Application: &pb.Application{User: user}}, nil
}

func leaderHandler() http.Handler {
	return daemon.RPC[pbconnect.ClientServiceHandler](pbconnect.RegisterClientServiceHandler, fakeLeader{})
}

func leader(t *testing.T) string { return serve(t, leaderHandler()) }

// silent accepts connections and says nothing, as a paused process does.
func silent(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return "http://" + listener.Addr().String()
}

// broken starts an answer, and drops the connection in the middle.
func broken(t *testing.T) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/proto")
		_, _ = w.Write([]byte{10})
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}))
}

func newClient(t *testing.T, managers ...string) *Client {
	t.Helper()
	c, err := New(Config{Managers: managers, Token: "token"})
	if err != nil {
		t.Fatal(err)
	}
	c.Patience = time.Minute
	t.Cleanup(c.Close)
	return c
}

func TestFindsAndRemembersTheLeader(t *testing.T) {
	t.Parallel()
	var calls, leaderless atomic.Int32
	c := newClient(t, broken(t), silent(t), follower(t, "", &leaderless), follower(t, leader(t), &calls))
	for range 3 {
		answer, err := c.GetApplication(t.Context(), &pb.GetApplicationRequest{Id: "x"})
		if err != nil || answer.GetApplication().GetUser() != "token" {
			t.Fatalf("got %v, %v", answer, err)
		}
	}
	if calls.Load() != 1 {
		t.Errorf("the follower was asked %d times", calls.Load())
	}
	_, err := c.GetApplication(t.Context(), &pb.GetApplicationRequest{})
	if api.Code(err) != connect.CodeNotFound || err.Error() != "no such application" {
		t.Errorf("got %v", err)
	}
}

func TestErrorsArriveWithTheirCause(t *testing.T) {
	c := newClient(t, leader(t))
	for id, want := range map[string]*connect.Error{
		"uncoded": connect.NewError(connect.CodeUnknown, "the disk is full"),
		"relayed": connect.NewError(connect.CodeNotFound, "the node has no such log"),
	} {
		_, err := c.GetApplication(t.Context(), &pb.GetApplicationRequest{Id: id})
		if api.Code(err) != want.Code() || err.Error() != want.Message() {
			t.Errorf("%s: got %v (%v), want %v", id, err, api.Code(err), want)
		}
	}
}

func TestRepeatsACallWhoseLargeAnswerIsCutOff(t *testing.T) {
	var calls atomic.Int32
	whole := leaderHandler()
	c := newClient(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) > 1 {
			whole.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/proto")
		_, _ = w.Write(make([]byte, 1<<20))
		panic(http.ErrAbortHandler)
	})))
	got, err := c.GetApplication(t.Context(), &pb.GetApplicationRequest{Id: "large"})
	if size := len(got.GetApplication().GetUser()); err != nil || size != 5<<20 || calls.Load() != 2 {
		t.Fatalf("got %d bytes in %d calls: %v", size, calls.Load(), err)
	}
}

func TestSaysWhyThereIsNoLeader(t *testing.T) {
	url := follower(t, "", new(atomic.Int32))
	c := newClient(t, url)
	c.Patience = time.Millisecond
	_, err := c.GetCluster(t.Context(), &pb.GetClusterRequest{})
	if !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), url+" (it is up, but knows no leader") {
		t.Errorf("got %v", err)
	}
}

func TestUploadsOnlyWhatIsMissing(t *testing.T) {
	var stored atomic.Value
	var puts atomic.Int32
	c := newClient(t, follower(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			body, _ := io.ReadAll(r.Body)
			stored.Store(fmt.Sprintf("%s%x", api.PathArtifacts, sha256.Sum256(body)))
			puts.Add(1)
		}
		if stored.Load() != r.URL.Path {
			w.WriteHeader(http.StatusNotFound)
		}
	})), new(atomic.Int32)))
	path := filepath.Join(t.TempDir(), "job")
	for i, content := range []string{"a", "a", "b"} {
		if err := os.WriteFile(path, []byte(strings.Repeat(content, 2*cachedFromBytes)), 0o755); err != nil {
			t.Fatal(err)
		}
		file, err := c.ShipFile(t.Context(), "job", path)
		if err != nil || !file.GetExecutable() || int(puts.Load()) != 1+i/2 {
			t.Fatalf("upload %d: %v, %v, after %d PUTs", i, file, err, puts.Load())
		}
	}
}

func TestLoad(t *testing.T) {
	const good = "managers = ['http://127.0.0.1:7070/']\ntoken_file = 'token'\n"
	for content, want := range map[string]string{
		good: "",
		"\ufeff" + strings.ReplaceAll(good, "\n", "\r\n\r\n"):    "",
		good + "token_flie = 1":                                  `client.toml:3: unknown key "token_flie"; did you mean "token_file"?`,
		good + "version = 2\nnew_key = 1":                        "has format version 2",
		good + "ca_file = ":                                      "client.toml:3: ",
		strings.Replace(good, "127.0.0.1", "example.com", 1):     "must use https",
		strings.Replace(good, "http://127", "https://127", 1):    "ca_file is needed",
		strings.Replace(good, "'token'", "'client.toml'", 1):     "must hold one token",
		strings.Replace(good, "http://127.0.0.1", "manager1", 1): "is not a URL of the form",
	} {
		dir := t.TempDir()
		if err := errors.Join(os.WriteFile(filepath.Join(dir, FileName), []byte(content), 0o600),
			os.WriteFile(filepath.Join(dir, "token"), []byte("\ufeffsecret\r\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
		config, err := Load(dir)
		if want == "" && (err != nil || config.Token != "secret") || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %+v, %v; want %q", content, config, err, want)
		}
	}
}
