package storage_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
)

var bucketRoot = storage.URL{Scheme: storage.SchemeS3, Host: testBucket, Path: "/"}

// fakeAWS is an S3 server that remembers its last request, and the services that issue keys.
type fakeAWS struct {
	*fakeS3
	url     string
	expires atomic.Pointer[time.Time] // of the next keys
	issued  atomic.Int32

	mu   sync.Mutex
	last http.Header
}

func newFakeAWS(t *testing.T) *fakeAWS {
	// The S3 library also looks for these in the process, where they would lead away from this server.
	for _, name := range []string{"CONTAINER_CREDENTIALS_RELATIVE_URI", "CONTAINER_CREDENTIALS_FULL_URI", "WEB_IDENTITY_TOKEN_FILE"} {
		t.Setenv("AWS_"+name, "")
	}
	aws := &fakeAWS{fakeS3: newFakeS3()}
	aws.expires.Store(new(time.Now().Add(time.Hour)))
	aws.url = serve(t, aws)
	return aws
}

func signer(header http.Header) string {
	_, credential, _ := strings.Cut(header.Get("Authorization"), "Credential=")
	id, _, _ := strings.Cut(credential, "/")
	return id
}

func (aws *fakeAWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	expires := aws.expires.Load().UTC().Format(time.RFC3339)
	switch path := r.URL.Path; {
	case path == "/latest/api/token" || strings.HasSuffix(path, "/security-credentials/"):
		fmt.Fprint(w, "role")
	case strings.HasSuffix(path, "/security-credentials/role") || path == "/container":
		fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":"%s-%d","SecretAccessKey":"s","Token":"t","Expiration":%q}`, filepath.Base(path), aws.issued.Add(1), expires)
	case path == "/":
		fmt.Fprintf(w, `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials><AccessKeyId>%s-by-%s%s</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			r.FormValue("Action"), r.FormValue("RoleArn"), signer(r.Header), r.FormValue("WebIdentityToken"), expires)
	default:
		aws.mu.Lock()
		aws.last = r.Header
		aws.mu.Unlock()
		aws.fakeS3.ServeHTTP(w, r)
	}
}

func (aws *fakeAWS) lastRequest() http.Header {
	aws.mu.Lock()
	defer aws.mu.Unlock()
	return aws.last
}

// vars points every AWS service at the fake.
func (aws *fakeAWS) vars(t *testing.T, more ...string) []string {
	return isolated(t, append([]string{"AWS_ENDPOINT_URL=" + aws.url, "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + aws.url}, more...)...)
}

func awsHome(t *testing.T) string {
	home := fileSite(t)
	home.write("token", "jwt\n")
	home.write("process.json", `{"Version":1,"AccessKeyId":"process","SecretAccessKey":"s"}`)
	home.write(".aws/credentials", "\uFEFF[default]\r\naws_access_key_id = default\r\naws_secret_access_key = s\r\n"+
		"[named]\naws_access_key_id=named\naws_secret_access_key=s\n[half]\naws_access_key_id=half\n")
	home.write(".aws/config", strings.ReplaceAll(`[default]
s3 =
  max_concurrent_requests = 20
[profile role]
role_arn = admin
source_profile = named
[profile circle]
role_arn = admin
source_profile = circle
[profile web]
role_arn = admin
web_identity_token_file = HOME/token
[profile process]
credential_process = cat HOME/process.json
`, "HOME", home.root.Path))
	home.write("bad", "[default]\nhunter2\n")
	return home.root.Path
}

func TestTasksSignWithTheKeysThatTheClientFound(t *testing.T) {
	home := awsHome(t)
	const inEnvironment = "AWS_ACCESS_KEY_ID=environment AWS_SECRET_ACCESS_KEY=s "
	for settings, want := range map[string]string{
		"HOME=@":                     "default",
		"HOME=@ AWS_PROFILE=named":   "named",
		"HOME=@ AWS_PROFILE=role":    "admin-by-named",
		"HOME=@ AWS_PROFILE=web":     "admin-by-jwt",
		"HOME=@ AWS_PROFILE=process": "process",
		inEnvironment + "HOME=@":     "environment",
		inEnvironment + "fs.s3a.access.key=hadoop fs.s3a.secret.key=s":                                             "hadoop",
		"fs.s3a.access.key=hadoop fs.s3a.secret.key=s fs.s3a.bucket." + testBucket + ".access.key=bucket":          "bucket",
		inEnvironment + "fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider": "",
		"AWS_WEB_IDENTITY_TOKEN_FILE=@/token AWS_ROLE_ARN=pod":                                                     "pod-by-jwt",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=AWS/container":                                                         "container-1",
		"AWS_EC2_METADATA_DISABLED=false":                                                                          "role-1",

		"":                                         "!AWS_EC2_METADATA_DISABLED is set",
		"AWS_ACCESS_KEY_ID=alone":                  "!only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
		"HOME=@ AWS_PROFILE=half":                  "!profile half: only one of",
		"HOME=@ AWS_PROFILE=typo":                  `!profile "typo" is in neither`,
		"HOME=@ AWS_PROFILE=circle":                "!in a circle",
		"AWS_SHARED_CREDENTIALS_FILE=@/bad":        "!bad has a line that is neither",
		inEnvironment + "fs.s3a.endpoint=AWS/path": "!without a path",
		inEnvironment + "fs.s3a.encryption.algorithm=SSE-C": "!Bobbin can do AES256 and SSE-KMS",
	} {
		aws := newFakeAWS(t)
		env := storage.Env{Vars: aws.vars(t), Properties: map[string]string{}}
		for setting := range strings.FieldsSeq(strings.NewReplacer("@", home, "=AWS/", "="+aws.url+"/").Replace(settings)) {
			if key, value, _ := strings.Cut(setting, "="); strings.HasPrefix(key, "fs.") {
				env.Properties[key] = value
			} else {
				env.Vars = append(env.Vars, setting)
			}
		}
		secret, err := open(t, env).Export(t.Context(), bucketRoot)
		if words, refused := strings.CutPrefix(want, "!"); refused || err != nil {
			if got := fmt.Sprint(err); !refused || !strings.Contains(got, words) || strings.Contains(got, "hunter2") || aws.issued.Load() > 0 {
				t.Errorf("%s: got %v, want %s", settings, err, want)
			}
			continue
		}
		task := newSite(t, bucketRoot, storage.EnvAccess+"="+secret, "AWS_ACCESS_KEY_ID=node", "AWS_SECRET_ACCESS_KEY=s")
		task.write("f", "")
		if got := signer(aws.lastRequest()); got != want {
			t.Errorf("%s: signed by %q, want %q", settings, got, want)
		}
	}
}

func TestExpiredKeysAreRenewedOrNamed(t *testing.T) {
	aws := newFakeAWS(t)
	aws.expires.Store(new(time.Now().Add(-time.Minute)))
	task := func(vars ...string) *site {
		secret := must(open(t, storage.Env{Vars: aws.vars(t, vars...)}).Export(t.Context(), bucketRoot))
		return newSite(t, bucketRoot, storage.EnvAccess+"="+secret)
	}
	fromInstance, fromContainer := task("AWS_EC2_METADATA_DISABLED=false"), task("AWS_CONTAINER_CREDENTIALS_FULL_URI="+aws.url+"/container")
	aws.expires.Store(new(time.Now().Add(time.Hour)))
	if fromInstance.write("f", ""); signer(aws.lastRequest()) != "role-3" {
		t.Errorf("signed by %s", signer(aws.lastRequest()))
	}
	fromContainer.failsWith(fromContainer.CheckOutput(t.Context(), bucketRoot.Join("out")), "credentials expired at")
}

func TestTheCAAndTheEncryptionReachTasks(t *testing.T) {
	bucket := newFakeS3()
	var encrypted atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.URL.Query().Has("uploads") {
			encrypted.Store(r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") == "kms-key")
		}
		bucket.ServeHTTP(w, r)
	}))
	defer server.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	ca := fileSite(t).write("bundle.pem", strings.Repeat(string(certificate), 150)) // as large as a system's
	client := open(t, storage.Env{
		Vars:       isolated(t, append(s3Server{server.URL, "key", "secret"}.vars(), "AWS_CA_BUNDLE="+ca.URL.Path)...),
		Properties: map[string]string{"fs.s3a.server-side-encryption-algorithm": "SSE-KMS", "fs.s3a.encryption.key": "kms-key"},
	})
	secret := must(client.Export(t.Context(), bucketRoot))
	if len(secret) > 4<<10 {
		t.Errorf("the secret has %d bytes", len(secret))
	}
	if newSite(t, bucketRoot, storage.EnvAccess+"="+secret).write("f", "data"); !encrypted.Load() {
		t.Error("the object is not encrypted")
	}
}

func TestTheSecretKeepsItsFormat(t *testing.T) {
	aws := newFakeAWS(t)
	hangsUp := httptest.NewUnstartedServer(nil)
	hangsUp.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.Close() }
	hangsUp.Start()
	defer hangsUp.Close()
	nameNode := hangsUp.Listener.Addr().String()
	fixture := strings.NewReplacer("ENDPOINT", aws.url, "NAMENODE", nameNode).Replace(string(must(os.ReadFile("testdata/access-v1.json"))))
	s := newSite(t, bucketRoot, storage.EnvAccess+"="+fixture)
	if s.write("f", ""); signer(aws.lastRequest()) != "FIXTURE" || aws.lastRequest().Get("X-Amz-Security-Token") != "t" {
		t.Errorf("the request has %v", aws.lastRequest())
	}
	s.failsWith(s.CheckOutput(t.Context(), must(s.Resolve("s3://another-bucket/x"))), "NoSuchBucket")
	s.failsWith(s.CheckOutput(t.Context(), must(s.Resolve("hdfs://ns/x"))), "no active NameNode at "+nameNode)
	for secret, words := range map[string]string{`{"version":2}`: "has version 2", fixture[:90]: "is damaged"} {
		s.failsWith(newSite(t, bucketRoot, storage.EnvAccess+"="+secret).CheckOutput(t.Context(), bucketRoot), words)
	}
	if secret := must(fileSite(t).Export(t.Context(), storage.Local("/"))); secret != "" {
		t.Errorf("local files need the secret %q", secret)
	}
}

func TestHDFSSettingsThatCannotWorkAreRefusedByName(t *testing.T) {
	for property, words := range map[[2]string]string{
		{"hadoop.security.authentication", "Kerberos"}: "uses Kerberos",
		{"dfs.ha.namenodes.ns", "a,b"}:                 "no dfs.namenode.rpc-address.ns.a",
		{"dfs.blocksize", "big"}:                       `dfs.blocksize is "big"`,
	} {
		store := open(t, storage.Env{Vars: isolated(t), Properties: map[string]string{property[0]: property[1]}})
		if _, err := store.Export(t.Context(), must(store.Resolve("hdfs://ns/"))); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%s: got %v", property, err)
		}
	}
}

func TestAWebPortIsNotTakenForANameNode(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprint(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	s := fileSite(t)
	s.failsWith(s.CheckOutput(t.Context(), must(s.Resolve("hdfs://"+listener.Addr().String()))), "needs the NameNode's RPC port")
}

// cutOff is a response that breaks after some bytes.
type cutOff struct {
	http.ResponseWriter
	left int
}

func (c *cutOff) Write(p []byte) (int, error) {
	n, _ := c.ResponseWriter.Write(p[:min(len(p), c.left)])
	if c.left -= n; n < len(p) {
		_ = http.NewResponseController(c.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, nil
}

func TestS3TransfersOutliveBrokenConnections(t *testing.T) {
	bucket := newFakeS3()
	var requests, budget atomic.Int64
	s := s3Site(t, s3Server{serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("partNumber") && requests.Add(1) == 1:
			must(io.CopyN(io.Discard, r.Body, 100))
			panic(http.ErrAbortHandler)
		case r.Header.Get("Range") != "":
			w = &cutOff{w, int(budget.Load())}
		}
		bucket.ServeHTTP(w, r)
	})), "key", "secret"})
	content := randomText(100_000)
	file := s.write("f", content)
	budget.Store(7001)
	if must(s.read(file)) != content {
		t.Error("the file reads back differently")
	}
	budget.Store(0)
	_, err := s.read(file)
	s.fails(err, io.ErrUnexpectedEOF)
}

func TestAFileWithAFailedPartIsNeverCommitted(t *testing.T) {
	bucket := newFakeS3()
	s := s3Site(t, s3Server{serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("partNumber") == "1" {
			must(io.Copy(io.Discard, r.Body))
			refuse(w, http.StatusBadRequest, "QuotaExceeded")
			return
		}
		bucket.ServeHTTP(w, r)
	})), "key", "secret"})
	j := s.claim("job")
	attempt := must(s.NewAttempt(t.Context(), j.Output, 1, "a"))
	w := must(attempt.Create(t.Context(), "part-0"))
	_, _ = w.Write(make([]byte, 9<<20)) // a caller that ignores errors
	_ = w.Close()
	_, err := attempt.Prepare(t.Context())
	s.failsWith(err, "QuotaExceeded")
	s.ok(s.Cleanup(t.Context(), j.Output))
	s.holdsOnly(nil)
}
