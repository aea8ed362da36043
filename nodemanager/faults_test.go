//go:build linux

package nodemanager

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/segfile"
)

const (
	nodeFault = pb.ExitReason_EXIT_REASON_NODE_FAULT
	sleeper   = "echo $$; exec sleep 600"
)

func (r *rig) pid(t *task) int {
	return must(strconv.Atoi(strings.TrimSpace(string(r.read(t, 0).GetData()))))
}

// untilDead accepts a zombie, since an orphan may have an init that never reaps.
func (r *rig) untilDead(pid int) {
	r.t.Helper()
	r.until("the process has died", func() bool {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestRestartAdopts(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	r.with(func() { r.holdAcks = true })
	unacknowledged, meanwhile, lasting := r.publisher("a", "data", "true"), r.shell("echo $$; "+waitForGo+"exit 7"), r.shell(sleeper)
	r.output(unacknowledged)
	r.launch(meanwhile, lasting)
	ending, running := r.pid(meanwhile), r.pid(lasting)
	r.check(r.node.Close())
	r.write("go", "")
	r.untilDead(ending)

	r.with(func() { r.holdAcks = false })
	r.start()
	if exit := r.exit(meanwhile); exit.GetCode() != 7 || syscall.Kill(running, 0) != nil {
		t.Errorf("got %v", exit)
	}
	r.with(func() {
		if r.epoch != 1 || len(r.exits[unacknowledged.GetName()]) != 2 || !slices.Contains(r.hello.GetContainers(), lasting.GetName()) {
			t.Errorf("epoch %d, hello %v, exits %v", r.epoch, r.hello, r.exits)
		}
	})
	if got, err := r.fetch(r.token(auth.Task, firstApp), "a"); got != "data" {
		t.Errorf("the served file: %v", err)
	}
	r.tell(&pb.ManagerMessage{Stop: []*pb.Stop{{Container: lasting.GetName(), Reason: pb.ExitReason_EXIT_REASON_RELEASED}}})
	r.expectExit(lasting, pb.ExitReason_EXIT_REASON_RELEASED, "")
	r.until("every exit is acknowledged", func() bool { return len(r.node.hello().GetContainers()) == 0 })
}

func TestRestartWithoutManagers(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	r.output(r.publisher("a", "data", "true"))
	later := r.shell("echo ran")
	r.check(r.node.Close())

	// The same URL on another port: a certificate names only the host.
	silent := listen("127.0.0.1:0")
	defer silent.Close()
	r.cfg.Managers, r.options.Listener = []string{"https://" + silent.Addr().String()}, listen("127.0.0.1:0")
	r.node = must(Start(r.cfg, r.options))
	r.cfg.URL = "https://" + r.options.Listener.Addr().String()
	r.launch(later)
	if got, err := r.fetch(r.token(auth.Task, firstApp), "a"); got != "data" || string(r.read(later, 0).GetData()) != "ran\n" {
		t.Errorf("got %q, %v", got, err)
	}
	for path, want := range map[string]int{api.PathHealth: http.StatusOK, api.PathReady: http.StatusServiceUnavailable} {
		if status, body := r.get(path); status != want {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
}

func TestNewEpochVoidsEverything(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig){
		"given up for lost": func(r *rig) { r.with(func() { r.epoch++ }) },
		"removed":           func(r *rig) { r.with(func() { r.forgetsNode = true }) },
		"journal damaged":   func(r *rig) { r.write("state/journal", "junk") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t).start()
			stale, unused := r.publisher("a", "data", sleeper), r.shell("true")
			r.launch(stale)
			pid := r.pid(stale)
			if name == "removed" {
				lose(r)
				r.launch(r.shell("true")) // Its exit is the message that gets refused.
				r.untilLeader("it has joined again", func() bool { return r.joins == 2 && r.epoch == 2 })
				r.awaitSession()
			} else {
				r.check(r.node.Close())
				lose(r)
				r.start()
			}
			r.untilDead(pid)
			r.output(r.shell("true"))
			if _, err := r.fetch(r.token(auth.Task, firstApp), "a"); !errors.Is(err, segfile.ErrMissing) || r.tryLaunch(unused) == nil {
				t.Errorf("the old epoch lives on: %v", err)
			}
			r.with(func() {
				if exits := r.exits[stale.GetName()]; len(exits) > 0 {
					t.Errorf("reported %v", exits)
				}
			})
		})
	}
}

func TestKeeperDeathIsTheNodesFault(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	victim := r.shell("(setsid sh -c '" + sleeper + "' &); sleep 600")
	r.launch(victim)
	pid := r.pid(victim)
	r.node.mu.Lock()
	keeper := r.node.keeper.Greeting.PID
	r.node.mu.Unlock()
	r.check(syscall.Kill(keeper, syscall.SIGKILL))
	r.expectExit(victim, nodeFault, "keeper")
	r.untilDead(pid)
	r.output(r.shell("true"))
}

func TestBrokenDiskTakesTheNodeOutUntilItIsMended(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	disk := filepath.Join(r.dir, "disk")
	r.cfg.WorkDirs = []string{disk}
	r.start()
	file := r.artifact("a", []byte("a"))
	failing := r.shell("echo $$; "+waitForGo+"exit 1", file)
	r.launch(failing)
	r.pid(failing)
	r.until("the disk is a file", func() bool { return errors.Join(os.RemoveAll(disk), os.WriteFile(disk, nil, 0o600)) == nil })
	r.write("go", "")
	refused := r.shell("true")
	r.launch(refused)
	r.expectExit(refused, nodeFault, "not a directory")
	r.expectExit(failing, nodeFault, "exited with status 1")
	r.untilLeader("it is unhealthy", func() bool { return strings.Contains(r.status.GetUnhealthy(), disk) })
	if status, body := r.get(api.PathReady); status == http.StatusOK || strings.Contains(body, disk) {
		t.Errorf("%d %s", status, body)
	}

	r.check(os.Remove(disk))
	r.untilLeader("it is healthy", func() bool { return r.status.GetUnhealthy() == "" })
	r.output(r.shell("cat a", file))
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	small := filepath.Join(r.dir, "small")
	r.check(os.Mkdir(small, 0o755))
	if err := syscall.Mount("tmpfs", small, "tmpfs", 0, "size=8m,mode=755"); err != nil {
		t.Skip("cannot mount a small volume:", err)
	}
	t.Cleanup(func() { r.check(syscall.Unmount(small, syscall.MNT_DETACH)) })
	r.cfg.WorkDirs = []string{small}
	r.start()
	for _, script := range []string{"cat /dev/zero >spill", `cp /dev/zero "$PWD/spill"; rm spill; exit 1`} {
		spilling := r.shell(script)
		r.launch(spilling)
		r.expectExit(spilling, nodeFault, small)
		r.until("the disk is back", func() bool { return r.node.diskProblem() == "" })
	}
	r.untilLeader("the node is back", func() bool { return r.status.GetUnhealthy() == "" })
	r.output(r.shell("true"))
}

func TestOneNodeToADirectory(t *testing.T) {
	t.Parallel()
	r := newRig(t).start()
	if _, err := Start(r.cfg, Options{}); err == nil || !strings.Contains(err.Error(), "in use by another NodeManager") {
		t.Errorf("got %v", err)
	}
	r.output(r.shell("true"))
}

func TestSweepLeavesWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cfg.WorkDirs = []string{r.dir}
	r.check(errors.Join(os.MkdirAll(filepath.Join(r.dir, "app-1-9/1.1"), 0o755), os.Mkdir(filepath.Join(r.dir, "app-data"), 0o755)))
	r.start().untilGone(filepath.Join(r.dir, "app-1-9"))
	must(os.Stat(filepath.Join(r.dir, "app-data")))
}

func TestWrongJoinTokenIsFatal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("join", "wrong")
	r.boot()
	if err := r.node.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "not the join token") {
		t.Errorf("got %v", err)
	}
}

func TestCertificateRenews(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.with(func() { r.issuedAt = time.Now().Add(-auth.CertificateLifetime - time.Hour) })
	r.start().until("the expired certificate is replaced", func() bool { return r.node.member.certificate.Load().Leaf.NotAfter.After(time.Now()) })
	r.output(r.shell("true"))
}

func TestStoredCredentials(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.check(os.Mkdir(r.cfg.StateDir, 0o755))
	r.write("state/credentials", `{"version":2}`)
	r.cfg.URL, r.options.Listener = "http://127.0.0.1:7450", listen("127.0.0.1:0")
	if _, err := Start(r.cfg, r.options); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
	r.write("state/credentials", string(must(os.ReadFile("testdata/v1.credentials"))))
	r.options.Listener = listen("127.0.0.1:0")
	r.node = must(Start(r.cfg, r.options))
	r.awaitSession()
	r.with(func() {
		if r.joins > 0 {
			t.Error("it joined again")
		}
	})
}

func TestEphemeralCloseKills(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.EphemeralDir = r.dir
	doomed := r.start().shell(sleeper)
	r.launch(doomed)
	pid := r.pid(doomed)
	if r.check(r.node.Close()); syscall.Kill(pid, 0) == nil {
		t.Error("a container outlived Close")
	}
	must(os.Stat(r.dir))
}
