//go:build linux

package nodemanager

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/internal/storage"
)

// waitForGo blocks a script until the test writes the file "go".
const waitForGo = `until [ -e "$0/go" ]; do sleep 0.02; done; `

func (r *rig) expectExit(t *task, reason pb.ExitReason, phrase string) {
	r.t.Helper()
	if exit := r.exit(t); exit.GetReason() != reason || !strings.Contains(exit.GetMessage(), phrase) {
		r.t.Errorf("got %v, want %v with %q", exit, reason, phrase)
	}
}

func zipped(name, content string) *pb.LocalFile {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	_, _ = must(w.Create(name)).Write([]byte(content))
	_ = w.Close()
	return &pb.LocalFile{Name: "zip", Source: &pb.LocalFile_Content{Content: archive.Bytes()}, Archive: pb.ArchiveFormat_ARCHIVE_FORMAT_ZIP}
}

func remote(t *testing.T, path string) *pb.LocalFile {
	file := must(storage.New(storage.Env{}).Stat(t.Context(), storage.Local(path)))
	return &pb.LocalFile{Name: "remote", Source: &pb.LocalFile_Remote{Remote: &pb.RemoteFile{Url: path, Size: file.Size, Version: file.Version}}}
}

func TestLaunch(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	script := &pb.LocalFile{Name: "run", Executable: true, Source: &pb.LocalFile_Content{Content: []byte("#!/bin/sh\ncat data/a zip/b remote; mkdir -p x/y; chmod 0 x")}}
	files := r.grant(api.Resources{MemoryMiB: 64}, "run")
	files.Spec.Files = []*pb.LocalFile{script, r.artifact("data/a", []byte("a")), zipped("b", "b"), remote(t, r.write("c", "c"))}
	if got := r.output(files); got != "abc" {
		t.Errorf("got %q", got)
	}
	r.untilGone(r.node.volumes[0].WorkDir(files.GetName()))

	env := r.grant(api.Resources{MemoryMiB: 64}, "env")
	env.Spec.Env, env.Secrets = map[string]string{"A": "1", api.EnvContainer: "forged"}, map[string]string{"SECRET": "s3cr3t"}
	got := map[string]string{}
	for line := range strings.Lines(r.output(env)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		got[name] = value
	}
	want := []string{
		"A", "SECRET", "PATH", "HOME", "USER", "TMPDIR", "LANG", api.EnvApplication, api.EnvContainer, api.EnvNode, api.EnvNodeURL,
		api.EnvHost, api.EnvMilliCPU, api.EnvMemoryMiB, api.EnvServedDir, api.EnvCAFile, api.EnvManagers,
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(maps.Keys(got)), want) || got[api.EnvContainer] != env.GetName() {
		t.Errorf("environment %v", got)
	}
	if journal := must(os.ReadFile(filepath.Join(r.cfg.StateDir, "journal"))); bytes.Contains(journal, []byte("s3cr3t")) {
		t.Error("a secret is in the journal")
	}

	changed := remote(t, r.write("d", "old"))
	r.write("d", "newer")
	absent := &pb.LocalFile{Name: "absent", Source: &pb.LocalFile_Artifact{Artifact: strings.Repeat("0", 64)}}
	for phrase, file := range map[string]*pb.LocalFile{"has changed": changed, "do not have artifact": absent, "outside": zipped("../b", "")} {
		bad := r.shell("true", file)
		r.launch(bad)
		r.expectExit(bad, pb.ExitReason_EXIT_REASON_LAUNCH_FAILED, phrase)
	}

	if problems := must(testutil.GatherAndLint(r.node.metrics.registry)); len(problems) > 0 {
		t.Error(problems)
	}
	if _, page := r.get(api.PathMetrics); !strings.Contains(page, `bobbin_node_containers_ended_total{outcome="succeeded"} 2`) || strings.Contains(page, r.dir) {
		t.Errorf("metrics:\n%s", page)
	}
}

func TestAGrantStartsAtMostOneProcess(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	const mark = `echo $BOBBIN_CONTAINER >>"$0/started"`
	once, stopped, late := r.shell(mark), r.shell(mark), r.shell(mark)
	r.launch(once, once)
	r.tell(&pb.ManagerMessage{Start: []*task{once}, Stop: []*pb.Stop{{Container: stopped.GetName(), Reason: pb.ExitReason_EXIT_REASON_RELEASED}}})
	r.exit(once)
	r.expectExit(stopped, pb.ExitReason_EXIT_REASON_RELEASED, "")
	r.launch(once, stopped)
	r.check(r.node.Close())
	r.start().launch(once, stopped)
	r.output(r.shell("true"))

	r.tell(&pb.ManagerMessage{EndedApplications: []string{firstApp}})
	r.untilGone(filepath.Join(r.node.volumes[0].Dir, firstApp))
	r.launch(once, late)
	if r.node.holds(late.GetName()) || string(must(os.ReadFile(filepath.Join(r.dir, "started")))) != once.GetName()+"\n" {
		t.Error("a spent grant started a process")
	}
}

func TestCapacityAndIndexes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cfg.Resources = map[string]int64{"gpu": 3}
	r.start()
	gpus := func(count int64) *task {
		return r.grant(api.Resources{MemoryMiB: 64, Named: map[string]int64{"gpu": count}}, "sh", "-c", "echo $BOBBIN_GPU_INDEXES; exec sleep 600")
	}
	first, second, excess, third := gpus(1), gpus(1), gpus(2), gpus(2)
	r.launch(first, second, excess)
	r.expectExit(excess, pb.ExitReason_EXIT_REASON_NODE_FAULT, "is free")
	r.read(first, 0)
	r.tell(&pb.ManagerMessage{Stop: []*pb.Stop{{Container: first.GetName(), Reason: pb.ExitReason_EXIT_REASON_PREEMPTED, Message: "for queue b"}}})
	r.expectExit(first, pb.ExitReason_EXIT_REASON_PREEMPTED, "for queue b")
	r.read(second, 0)
	r.check(r.node.Close())
	r.start().launch(third)
	if got := string(r.read(third, 0).GetData()); got != "0,2\n" {
		t.Errorf("indexes %q", got)
	}
}

func TestLogs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cfg.LogSize = 8 << 10
	r.start()
	talker := r.shell("echo first; " + waitForGo + "seq 20000; echo oops >&2; exit 1")
	r.tell(&pb.ManagerMessage{Start: []*task{talker}})
	if first := r.read(talker, 0); string(first.GetData()) != "first\n" || first.GetEnd() {
		t.Errorf("got %v", first)
	}
	list := func() *pb.ContainerLog {
		return must(r.as(auth.Manager, "m1").ListLogs(t.Context(), &pb.ListLogsRequest{Application: firstApp})).GetLogs()[0]
	}
	if log := list(); log.GetExit() != nil || log.GetStdoutBytes() != 6 || log.GetNode() != nodeName {
		t.Errorf("while it runs: %v", log)
	}
	r.write("go", "")
	r.exit(talker)
	r.tell(&pb.ManagerMessage{EndedApplications: []string{firstApp}})
	r.untilGone(filepath.Join(r.node.volumes[0].Dir, firstApp))

	rest := r.read(talker, r.read(talker, 0).GetNextOffset())
	if log := list(); !rest.GetEnd() || rest.GetDroppedBytes() == 0 || !bytes.HasSuffix(rest.GetData(), []byte("\n20000\n")) ||
		rest.GetNextOffset() != log.GetStdoutBytes() || log.GetExit().GetStderrTail() != "oops\n" {
		t.Errorf("after its application: %v, ending at %d", log, rest.GetNextOffset())
	}
	for id, want := range map[string]connect.Code{firstApp + ".1.99": connect.CodeNotFound, "../journal": connect.CodeInvalidArgument} {
		if _, err := r.as(auth.Manager, "m1").ReadLog(t.Context(), &pb.ReadLogRequest{Container: id}); api.Code(err) != want {
			t.Errorf("%s: got %v", id, err)
		}
	}
}

// publisher returns a task that publishes a file of one segment, and then runs script.
func (r *rig) publisher(name, content, script string) *task {
	var file bytes.Buffer
	w := segfile.NewWriter(&file)
	_, _ = w.Write([]byte(content))
	w.EndSegment()
	must(w.Finish())
	return r.shell(`mv out "$BOBBIN_SERVED_DIR/`+name+`"; `+script, &pb.LocalFile{Name: "out", Source: &pb.LocalFile_Content{Content: file.Bytes()}})
}

func (r *rig) fetch(token, name string) (string, error) {
	fetcher := segfile.NewClient(token, r.tls())
	defer fetcher.Close()
	stream, err := fetcher.Fetch(r.t.Context(), r.cfg.URL, []*pb.SegmentRef{{File: name}})
	if err != nil {
		return "", err
	}
	defer stream.Close()
	header := must(stream.Next())
	return string(must(io.ReadAll(stream))), header.Err
}

func TestServedFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cfg.WorkDirs = []string{filepath.Join(r.dir, "disk1"), filepath.Join(r.dir, "disk2")}
	r.start().output(r.publisher("a", "from a", `cd "$BOBBIN_SERVED_DIR"; ln -s a link; mkfifo fifo; mkdir dir; cp a .hidden`))
	r.output(r.publisher("b", "from b", "true"))
	for _, v := range r.node.volumes {
		if files := v.ListServed(firstApp); len(files) != 1 {
			t.Errorf("%s serves %v", v.Dir, files)
		}
	}
	token := r.token(auth.Task, firstApp)
	for name, want := range map[string]string{"a": "from a", "b": "from b", "link": "", "fifo": "", "dir": "", ".hidden": ""} {
		if got, err := r.fetch(token, name); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}

	r.tell(&pb.ManagerMessage{Orders: &pb.NodeOrders{Draining: true}})
	must(r.as(auth.Task, firstApp).ReleaseFiles(t.Context(), &pb.ReleaseFilesRequest{Names: []string{"a", "absent", "../served/b"}}))
	if files := must(r.as(auth.Task, firstApp).ListFiles(t.Context(), &pb.ListFilesRequest{})).GetFiles(); len(files) != 1 || !r.node.status().GetServing() {
		t.Errorf("after a release: %v", files)
	}
	must(r.as(auth.Task, firstApp).ReleaseFiles(t.Context(), &pb.ReleaseFilesRequest{Names: []string{"b"}}))
	r.untilLeader("the drain can end", func() bool { return !r.status.GetServing() })
}

func TestEveryCallNeedsItsOwnCredential(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	done := r.publisher("a", "data", "true")
	r.output(done)
	ctx, at := t.Context(), func(token string) pbconnect.ContainerServiceClient { return r.nodes.WithToken(token).At(r.cfg.URL) }
	master, taskToken, manager := r.token(auth.Master, firstApp+".1"), r.token(auth.Task, firstApp), r.token(auth.Manager, "m1")
	calls := map[string]struct {
		token string
		call  func(token string) error
	}{
		"StartContainers": {master, func(token string) error {
			return errorOf(at(token).StartContainers(ctx, &pb.StartContainersRequest{Launches: []*task{done}}))
		}},
		"ListFiles":    {taskToken, func(token string) error { return errorOf(at(token).ListFiles(ctx, &pb.ListFilesRequest{})) }},
		"ReleaseFiles": {taskToken, func(token string) error { return errorOf(at(token).ReleaseFiles(ctx, &pb.ReleaseFilesRequest{})) }},
		"ListLogs": {manager, func(token string) error {
			return errorOf(at(token).ListLogs(ctx, &pb.ListLogsRequest{Application: firstApp}))
		}},
		"ReadLog": {manager, func(token string) error {
			return errorOf(at(token).ReadLog(ctx, &pb.ReadLogRequest{Container: done.GetName()}))
		}},
		api.PathFiles: {taskToken, func(token string) error { return errorOf(r.fetch(token, "a")) }},
	}
	if methods := pb.File_bobbin_v1_node_proto.Services().Get(0).Methods().Len(); len(calls) != methods+1 {
		t.Errorf("the table has %d calls, and the service %d", len(calls)-1, methods)
	}
	tokens := []string{
		master, taskToken, manager, "", "junk", r.token(auth.User, r.owner), r.token(auth.Node, nodeName),
		r.token(auth.Master, firstApp+".2"), r.token(auth.Task, "app-1-2"),
	}
	for kind, subject := range map[auth.Kind]string{auth.Master: firstApp + ".1", auth.Task: firstApp, auth.Manager: "m1"} {
		tokens = append(tokens, auth.NewKey().Sign(auth.Claims{Kind: kind, Subject: subject}))
	}
	for name, test := range calls {
		for i, token := range tokens {
			if err := test.call(token); (err == nil) != (token == test.token) {
				t.Errorf("%s with token %d: %v", name, i, err)
			}
		}
	}
	altered := r.shell("true")
	altered.Ticket[5] ^= 1
	if err := r.tryLaunch(altered); api.Code(err) != connect.CodePermissionDenied {
		t.Errorf("an altered ticket gave %v", err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestRootRunsContainersAsTheirUser(t *testing.T) {
	t.Parallel()
	nobody, err := user.Lookup("nobody")
	if os.Geteuid() != 0 || err != nil {
		t.Skip("needs root, and the accounts nobody and daemon")
	}
	r := newRig(t)
	r.cfg.SystemAccounts = []string{"nobody"}
	r.start()
	r.user = "nobody"
	got := r.output(r.publisher("a", "data", "true"))
	got += r.output(r.shell(`set -e; id -u >/dev/stdout; cat d/a zip/b; touch d/new new; test -r "$BOBBIN_CA_FILE"
		for closed in state/credentials state/journal state/logs state/keeper state/work/bobbin-cache/files; do
			test -e "$0/$closed"; if test -r "$0/$closed"; then echo "$closed is open"; fi
		done
		if test -w d/a || test -w zip/b; then echo the cache is writable; fi`, r.artifact("d/a", []byte("a")), zipped("b", "b")))
	if got != nobody.Uid+"\nab" {
		t.Errorf("got %q", got)
	}
	served := r.node.volumes[0].ServedDir(firstApp)
	r.check(os.Link(r.write("roots", string(must(os.ReadFile(filepath.Join(served, "a"))))), filepath.Join(served, "linked")))
	for name, want := range map[string]string{"a": "data", "linked": ""} {
		if got, _ := r.fetch(r.token(auth.Task, firstApp), name); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	private := r.shell("true", remote(t, r.write("private", "root's")))
	r.launch(private)
	r.expectExit(private, pb.ExitReason_EXIT_REASON_LAUNCH_FAILED, "permission denied")

	for name, phrase := range map[string]string{"daemon": "system account", "no-such-user": "has no account"} {
		r.user = name
		refused := r.shell("true")
		r.launch(refused)
		r.expectExit(refused, pb.ExitReason_EXIT_REASON_LAUNCH_FAILED, phrase)
	}
}

// BenchmarkLaunch takes a container with a cached executable from its grant to its reported exit, four at a time.
func BenchmarkLaunch(b *testing.B) {
	r := newRig(b).start()
	files := []*pb.LocalFile{r.artifact("program", must(os.ReadFile("/bin/true")))}
	master := r.as(auth.Master, firstApp+".1")
	var running []*task
	for b.Loop() {
		next := r.grant(api.Resources{MilliCPU: 1000, MemoryMiB: 64}, "program")
		next.Spec.Files = files
		must(master.StartContainers(b.Context(), &pb.StartContainersRequest{Launches: []*task{next}}))
		if running = append(running, next); len(running) == 4 {
			if exit := r.exit(running[0]); !api.Succeeded(exit) {
				b.Fatal(exit)
			}
			running = running[1:]
		}
	}
}
