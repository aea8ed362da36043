package storage_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/driver"
)

const testBucket = "bobbin-test"

// site is an empty directory in one kind of storage.
type site struct {
	*testing.T
	*storage.Store
	root storage.URL
	vars []string
	s3   *s3Server // nil for a file system
}

type s3Server struct{ endpoint, key, secret string }

// backends is what the conformance suite runs on. The build tag "servers" puts real servers in their place.
var backends = map[string]func(*testing.T) *site{"file": fileSite, "fake-s3": fakeS3Site}

func eachBackend(t *testing.T, test func(*site)) {
	for _, name := range slices.Sorted(maps.Keys(backends)) {
		t.Run(name, func(t *testing.T) { test(backends[name](t)) })
	}
}

// isolated returns an environment that leads to none of the machine's own settings.
func isolated(t *testing.T, vars ...string) []string {
	return append([]string{"HADOOP_CONF_DIR=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + refusingServer(t)}, vars...)
}

func refusingServer(t *testing.T) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request: %s %s", r.Method, r.URL)
		refuse(w, http.StatusBadRequest, "Unexpected")
	}))
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, env storage.Env) *storage.Store {
	store := storage.New(env)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func newSite(t *testing.T, root storage.URL, vars ...string) *site {
	vars = isolated(t, vars...)
	return &site{T: t, Store: open(t, storage.Env{Vars: vars}), root: root, vars: vars}
}

func fileSite(t *testing.T) *site { return newSite(t, storage.Local(t.TempDir())) }

func fakeS3Site(t *testing.T) *site {
	return s3Site(t, s3Server{serve(t, newFakeS3()), "key", "secret"})
}

func (s s3Server) vars() []string {
	return []string{"AWS_ENDPOINT_URL=" + s.endpoint, "AWS_ACCESS_KEY_ID=" + s.key, "AWS_SECRET_ACCESS_KEY=" + s.secret}
}

func s3Site(t *testing.T, server s3Server) *site {
	s := newSite(t, storage.URL{Scheme: storage.SchemeS3, Host: testBucket, Path: "/" + rand.Text()}, server.vars()...)
	s.s3 = &server
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) fails(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got %v, want %v", err, want)
	}
}

func (s *site) failsWith(err error, words string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		s.Fatalf("got %v, want an error with %q", err, words)
	}
}

// below returns a site in a new subdirectory.
func (s *site) below() *site {
	inner := *s
	inner.root = s.root.Join(rand.Text())
	return &inner
}

func (s *site) write(name, content string) storage.File {
	s.Helper()
	u := s.root.Join(name)
	if s.s3 == nil {
		s.ok(s.MkdirAll(s.Context(), u.Dir()))
	}
	w := must(s.Create(s.Context(), u))
	must(io.WriteString(w, content))
	s.ok(w.Close())
	return must(s.Stat(s.Context(), u))
}

func (s *site) read(file storage.File) (string, error) {
	r, err := s.Open(s.Context(), file)
	if err != nil {
		return "", err
	}
	defer r.Close()
	var content strings.Builder
	_, err = io.Copy(&content, r)
	return content.String(), err
}

// tree returns the content of every file below a directory of the site, hidden ones too.
func (s *site) tree(dir string) map[string]string {
	s.Helper()
	files := map[string]string{}
	children, err := s.List(s.Context(), s.root.Join(dir))
	if !storage.Missing(err) {
		s.ok(err)
	}
	for _, child := range children {
		name := child.URL.Base()
		if !child.IsDir {
			files[name] = must(s.read(child))
			continue
		}
		for inner, content := range s.tree(dir + "/" + name) {
			files[name+"/"+inner] = content
		}
	}
	return files
}

// holdsOnly checks that the site has these files, and no other file, staging area or open upload.
func (s *site) holdsOnly(want map[string]string) {
	s.Helper()
	if got := s.tree("."); !maps.Equal(got, want) {
		s.Fatalf("the storage holds %.80q\nwant %.80q", got, want)
	}
	if s.s3 == nil {
		if left := must(s.Glob(s.Context(), s.root.String()+"/.*")); len(left) > 0 {
			s.Fatalf("%s is left over", left[0].URL)
		}
		return
	}
	client := must(minio.NewCore(strings.TrimPrefix(s.s3.endpoint, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4(s.s3.key, s.s3.secret, ""), Region: "us-east-1", Transport: &http.Transport{DisableKeepAlives: true},
	}))
	if left := must(client.ListMultipartUploads(s.Context(), testBucket, s.root.Path[1:], "", "", "", 1000)).Uploads; len(left) > 0 {
		s.Fatalf("the upload of %s is left open", left[0].Key)
	}
}

// A gate stands before each step that reaches the storage: a request, or a
// call to a file system. It may run the step or not, and an error from it fails the step.
type gate func(step func()) error

// gated returns another process's view of the site, and a function that ends it.
func (s *site) gated(g gate) (store *storage.Store, end func()) {
	if s.s3 == nil {
		store = storage.New(storage.Env{Vars: s.vars})
		store.WrapCommits(func(fsys driver.FS) driver.FS { return gatedFS{fsys, g} })
		return store, func() { _ = store.Close() }
	}
	transport := &http.Transport{DisableCompression: true}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.s3.endpoint)))
	proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		// A step runs to its end even if the caller gives up, so that Close waits for its effect.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		if g(func() { proxy.ServeHTTP(answer, r.WithContext(ctx)) }) != nil {
			refuse(w, http.StatusBadRequest, "InjectedFault")
			return
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	store = storage.New(storage.Env{Vars: append(slices.Clone(s.vars), "AWS_ENDPOINT_URL="+server.URL)})
	return store, func() {
		_ = store.Close()
		server.Close()
		transport.CloseIdleConnections()
	}
}

type gatedFS struct {
	driver.FS
	gate gate
}

func through[T any](g gate, step func() (T, error)) (value T, err error) {
	if fault := g(func() { value, err = step() }); fault != nil {
		return value, fault
	}
	return value, err
}

func (g gate) run(step func() error) error {
	_, err := through(g, func() (struct{}, error) { return struct{}{}, step() })
	return err
}

func (f gatedFS) Stat(ctx context.Context, name string) (driver.Info, error) {
	return through(f.gate, func() (driver.Info, error) { return f.FS.Stat(ctx, name) })
}

func (f gatedFS) List(ctx context.Context, dir, prefix string) ([]driver.Info, error) {
	return through(f.gate, func() ([]driver.Info, error) { return f.FS.List(ctx, dir, prefix) })
}

func (f gatedFS) Create(ctx context.Context, name string) (driver.Writer, error) {
	w, err := through(f.gate, func() (driver.Writer, error) { return f.FS.Create(ctx, name) })
	if err != nil && w != nil {
		w.Discard()
	}
	return gatedWriter{w, f.gate}, err
}

func (f gatedFS) Mkdir(ctx context.Context, name string) error {
	return f.gate.run(func() error { return f.FS.Mkdir(ctx, name) })
}

func (f gatedFS) Rename(ctx context.Context, from, to string) error {
	return f.gate.run(func() error { return f.FS.Rename(ctx, from, to) })
}

// RemoveAll takes a step per entry on a local disk, where it is not atomic.
func (f gatedFS) RemoveAll(ctx context.Context, name string) error {
	if _, local := f.FS.(driver.Syncer); local {
		children, _ := f.FS.List(ctx, name, "")
		for _, child := range children {
			if err := f.RemoveAll(ctx, name+"/"+child.Name); err != nil {
				return err
			}
		}
	}
	return f.gate.run(func() error { return f.FS.RemoveAll(ctx, name) })
}

// Sync only counts as a step: no test here cuts the power.
func (f gatedFS) Sync(context.Context, string) error { return f.gate(func() {}) }

type gatedWriter struct {
	driver.Writer
	gate gate
}

func (w gatedWriter) Write(p []byte) (int, error) {
	return through(w.gate, func() (int, error) { return w.Writer.Write(p) })
}

func (w gatedWriter) Close() error {
	defer w.Discard()
	return w.gate.run(w.Writer.Close)
}
