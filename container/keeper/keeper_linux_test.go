package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/container/internal/proctree"
)

const released = pb.ExitReason_EXIT_REASON_RELEASED

func TestExitCarriesStatusAndTail(t *testing.T) {
	eachIsolation(t, func(t *testing.T, r *rig) {
		spec := r.shell(`echo out; seq 5000 >&2; printf 'bad \377 byte' >/dev/stderr; exit 3`)
		exit := r.run(spec)
		if exit.GetReason() != pb.ExitReason_EXIT_REASON_EXITED || exit.GetCode() != 3 || r.stdout(spec) != "out\n" || r.exits[spec.ID].StdoutBytes != 4 {
			t.Errorf("got %v and %q", exit, r.stdout(spec))
		}
		if tail := exit.GetStderrTail(); len(tail) > api.MaxStderrTailBytes || !strings.HasSuffix(tail, "5000\nbad \uFFFD byte") {
			t.Errorf("tail of %d bytes: %q", len(tail), tail)
		}
		if exit := r.run(r.shell("kill -SEGV $$")); exit.GetSignal() != 11 || exit.GetCode() != 139 {
			t.Errorf("got %v", exit)
		}
		silent := r.spec("true")
		if exit := r.run(silent); !api.Succeeded(exit) {
			t.Errorf("got %v", exit)
		}
		if _, err := os.Stat(silent.LogDir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a silent container has a log directory: %v", err)
		}
	})
}

func TestNothingIsInherited(t *testing.T) {
	t.Setenv("NODE_SECRET", "hunter2")
	leaked, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(leaked) })
	eachIsolation(t, func(t *testing.T, r *rig) {
		env, descriptors := r.spec("env"), r.spec("ls", "/proc/self/fd")
		r.run(env)
		r.run(descriptors)
		if got := r.stdout(env); got != env.Env[0]+"\n" {
			t.Errorf("environment:\n%s", got)
		}
		if got := r.stdout(descriptors); got != "0\n1\n2\n3\n" { // The last is the listing's own.
			t.Errorf("descriptors:\n%s", got)
		}
	})
}

func TestNice(t *testing.T) {
	r := newRig(t, Options{NoCgroups: true})
	spec := r.shell("echo $$; exec sleep 600")
	spec.Nice = 3
	r.Start(spec)
	own, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	pid := r.pids(spec, 1)[0]
	r.until("it is niced", func() bool {
		priority, _ := syscall.Getpriority(syscall.PRIO_PROCESS, pid)
		return priority == max(own-3, 1)
	})
}

func TestWholeTreeEnds(t *testing.T) {
	eachIsolation(t, func(t *testing.T, r *rig) {
		bystander := r.shell(detach + "echo $$; exec sleep 600")
		r.Start(bystander)
		spared := r.pids(bystander, 4)

		exiting := r.shell(detach)
		if exit := r.run(exiting); !api.Succeeded(exit) {
			t.Errorf("got %v", exit)
		}
		r.assertGone(r.pids(exiting, 3))
		if slices.ContainsFunc(spared, func(pid int) bool { return !alive(pid) }) {
			t.Error("another container's orphan was killed")
		}

		r.Stop(&pb.Stop{Container: bystander.ID, Reason: released, Message: "enough"})
		if exit := r.exit(bystander); exit.GetReason() != released || exit.GetMessage() != "enough" || exit.GetSignal() != 9 {
			t.Errorf("got %v", exit)
		}
		r.assertGone(spared)
	})
}

func TestGrace(t *testing.T) {
	eachIsolation(t, func(t *testing.T, r *rig) {
		// The outer shell dies of SIGTERM at once, and the inner one still gets its time.
		polite := r.shell(`sh -c 'trap "sleep 0.1; echo 2; exit" TERM; echo 1; while :; do sleep 0.05; done'; true`)
		r.Start(polite)
		r.pids(polite, 1)
		r.Stop(&pb.Stop{Container: polite.ID, Reason: pb.ExitReason_EXIT_REASON_PREEMPTED, GraceMs: 600_000})
		if exit := r.exit(polite); exit.GetReason() != pb.ExitReason_EXIT_REASON_PREEMPTED || r.stdout(polite) != "1\n2\n" {
			t.Errorf("got %v and %q", exit, r.stdout(polite))
		}

		deaf := r.shell(`trap "" TERM; echo $$; exec sleep 600`)
		r.Start(deaf)
		r.pids(deaf, 1)
		r.Stop(&pb.Stop{Container: deaf.ID, Reason: pb.ExitReason_EXIT_REASON_PREEMPTED, GraceMs: 600_000})
		r.Stop(&pb.Stop{Container: deaf.ID, Reason: released, GraceMs: 10})
		if exit := r.exit(deaf); exit.GetReason() != pb.ExitReason_EXIT_REASON_PREEMPTED || exit.GetSignal() != 9 {
			t.Errorf("got %v", exit)
		}
	})
}

func TestOnlyRealMemoryCounts(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	eachIsolation(t, func(t *testing.T, r *rig) {
		limited := func(script string) container.Spec {
			spec := r.spec("sh", "-c", script, self)
			spec.Limits.MemoryMiB = 96
			return spec
		}
		if exit := r.run(limited(`"$0" __memory 10000 8 exit`)); !api.Succeeded(exit) {
			t.Errorf("address space was counted: %v", exit)
		}
		if exit := r.run(limited(`dd if=/dev/zero of=big bs=1M count=110; rm big`)); !api.Succeeded(exit) && !inMemory(r.dir) {
			t.Errorf("file cache was counted: %v", exit)
		}
		for _, script := range []string{
			`exec "$0" __memory 130 130 hold`,
			`"$0" __memory 60 60 hold & "$0" __memory 60 60 hold & sleep 600`,
			`(setsid "$0" __memory 130 130 hold &); sleep 600`,
		} {
			exit := r.run(limited(script))
			if exit.GetReason() != pb.ExitReason_EXIT_REASON_OUT_OF_MEMORY || exit.GetPeakMemoryBytes() < 96<<20 ||
				!strings.HasSuffix(exit.GetMessage(), "its limit of 96 MiB; raise --memory") {
				t.Errorf("%s: got %v", script, exit)
			}
		}
		tiny := r.spec(self, "__memory", "20", "20", "hold")
		tiny.Limits.MemoryMiB = 1
		if exit := r.run(tiny); exit.GetReason() != pb.ExitReason_EXIT_REASON_OUT_OF_MEMORY {
			t.Errorf("a tiny limit gave %v", exit)
		}
		if exit := r.run(limited("true")); !api.Succeeded(exit) {
			t.Errorf("the next container was blamed: %v", exit)
		}
	})
}

func TestCgroupsLieBeneathOursAndAreRemoved(t *testing.T) {
	r := newRig(t, Options{})
	if r.Greeting.Isolation == container.Sampling {
		t.Skip(r.Greeting.WhySampling)
	}
	spec := r.shell(`for i in $(seq 40); do sleep 600 & done; wait`)
	spec.Limits.Processes = 20
	r.Start(spec)
	r.until("it cannot fork", func() bool { _, err := os.Stat(filepath.Join(spec.LogDir, "stderr.0")); return err == nil })

	membership := r.spec("cat", "/proc/self/cgroup")
	r.run(membership)
	own, _ := os.ReadFile("/proc/self/cgroup")
	theirs := strings.Split(r.stdout(membership), "\n")
	for i, line := range strings.Split(string(own), "\n") {
		if !strings.HasPrefix(theirs[i], strings.TrimSuffix(line, "/daemons")) {
			t.Errorf("%s is not beneath %s", theirs[i], line)
		}
	}
	dirs := r.cgroupDirs()
	if err := Kill(r.options.Dir); err != nil {
		t.Fatal(err)
	}
	r.assertRemoved(dirs)
}

func (r *rig) cgroupDirs() []string {
	r.t.Helper()
	t, ok := readTraces(r.options.Dir)
	if !ok {
		r.t.Fatal("the keeper has written no traces")
	}
	return t.Cgroups
}

func (r *rig) assertRemoved(paths []string) {
	r.t.Helper()
	for _, path := range paths {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			r.t.Errorf("%s is left: %v", path, err)
		}
	}
}

func TestNextClientAdopts(t *testing.T) {
	r := newRig(t, Options{NoCgroups: true})
	forgotten, waiting, ending := r.spec("true"), r.shell("echo $$; until [ -e go ]; do sleep 0.01; done; echo 1"), r.shell("echo $$; exit 7")
	r.run(forgotten)
	r.Forget(forgotten.ID)
	r.Start(waiting)
	r.Start(ending)
	first := r.Greeting.PID
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	pid := r.pids(ending, 1)[0]
	r.until("one has ended", func() bool { return !alive(pid) })

	r.connect()
	if held := slices.Sorted(slices.Values(r.Greeting.Containers)); r.Greeting.PID != first || !slices.Equal(held, []string{waiting.ID, ending.ID}) {
		t.Fatalf("greeting %+v", r.Greeting)
	}
	r.Start(waiting)
	if err := os.WriteFile(filepath.Join(r.dir, "go"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if r.exit(ending).GetCode() != 7 || !api.Succeeded(r.exit(waiting)) || len(r.pids(waiting, 2)) != 2 {
		t.Errorf("exits %v, output %q", r.exits, r.stdout(waiting))
	}

	r.Forget(waiting.ID)
	r.Forget(ending.ID)
	_ = r.Close()
	r.until("the keeper, with nothing to keep, has gone", func() bool { return !alive(first) })
}

func TestReconnectWhileKeeperLeaves(t *testing.T) {
	r := newRig(t, Options{NoCgroups: true})
	for range 5 {
		_ = r.Close()
		r.connect()
	}
	if exit := r.run(r.spec("true")); !api.Succeeded(exit) {
		t.Errorf("got %v", exit)
	}
}

func TestSupervisedKeeperWaitsForItsClient(t *testing.T) {
	r := &rig{t: t, dir: t.TempDir(), options: Options{Dir: t.TempDir(), Supervised: true}, exits: map[string]Exit{}}
	service := exec.CommandContext(t.Context(), os.Args[0], "__supervised", r.options.Dir)
	if err := service.Start(); err != nil {
		t.Fatal(err)
	}
	r.until("it listens", func() bool { _, err := os.Stat(filepath.Join(r.options.Dir, "socket")); return err == nil })
	r.connect()
	spec := r.spec("true")
	if exit := r.run(spec); !api.Succeeded(exit) || r.Greeting.PID != service.Process.Pid {
		t.Errorf("got %v from %+v", exit, r.Greeting)
	}
	r.Forget(spec.ID)
	if err := errors.Join(r.Close(), service.Wait()); err != nil {
		t.Error(err)
	}
}

func TestSuccessorKillsWhatAKilledKeeperLeft(t *testing.T) {
	eachIsolation(t, func(t *testing.T, r *rig) {
		spec := r.shell(detach + "echo $$; exec sleep 600")
		r.Start(spec)
		pids, dirs := r.pids(spec, 4), r.cgroupDirs()
		if len(dirs) == 0 && proctree.Mark(pids[0]) == 0 {
			t.Skip("the host forbids marks")
		}
		if err := syscall.Kill(r.Greeting.PID, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		if _, err := r.NextExit(); err == nil {
			t.Fatal("an exit from a dead keeper")
		}
		r.connect()
		r.assertGone(pids)
		r.assertRemoved(dirs)
		if len(r.Greeting.Containers) > 0 {
			t.Errorf("greeting %+v", r.Greeting)
		}
	})
}

func TestAbandonedKeeperCleansUp(t *testing.T) {
	scratch := t.TempDir()
	for name, options := range map[string]Options{"ephemeral": {RemoveWhenAbandoned: scratch}, "directory removed": {}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, options)
			spec := r.shell(detach + "echo $$; exec sleep 600")
			r.Start(spec)
			pids, left := r.pids(spec, 4), r.cgroupDirs()
			_ = r.Close()
			if options.RemoveWhenAbandoned != "" {
				left = append(left, scratch)
			} else if err := os.RemoveAll(r.options.Dir); err != nil {
				t.Fatal(err)
			}
			r.until("the keeper has gone", func() bool { return !alive(r.Greeting.PID) })
			r.assertGone(pids)
			r.assertRemoved(left)
		})
	}
}

func TestLaunchFailuresNameTheirCause(t *testing.T) {
	r := newRig(t, Options{NoCgroups: true})
	otherCPU := "\x7fELF\x02\x02\x01" + strings.Repeat("\x00", 9) + "\x00\x02\x00\x16" + strings.Repeat("\x00", 100)
	for i, test := range []struct{ content, want string }{
		{"#!/bin/sh\r\necho hello\r\n", "CRLF"},
		{"#!/usr/bin/env sh\r\necho hello\r\n", "CRLF"},
		{"#!/opt/none/python2\n", `interpreter "/opt/none/python2" is not installed`},
		{"#!/usr/bin/env no-such-python\n", `interpreter "no-such-python" is not installed`},
		{"#!/usr/bin/env sh -e\n", "env -S"},
		{"\xef\xbb\xbf#!/bin/sh\n", "byte order mark"},
		{"\xff\xfe#\x00!\x00", "UTF-16"},
		{"print('hello')\n", "#! line"},
		{"", "empty"},
		{otherCPU, "built for linux/s390x"},
		{"\xcf\xfa\xed\xfe" + strings.Repeat("\x00", 100), "built for macOS"},
	} {
		name := fmt.Sprint("program", i)
		if err := os.WriteFile(filepath.Join(r.dir, name), []byte(test.content), 0o755); err != nil {
			t.Fatal(err)
		}
		r.assertLaunchFails(r.spec(name), "cannot start "+name, test.want)
	}
	if err := os.WriteFile(filepath.Join(r.dir, "plain"), []byte("#!/bin/sh\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	r.assertLaunchFails(r.spec("plain"), "chmod +x")
	r.assertLaunchFails(r.spec("no-such-program"), "was not found")
	r.assertLaunchFails(r.spec("./no-such-program"), "no such file")
	r.assertLaunchFails(r.spec("echo hello"), "no shell")
	r.assertLaunchFails(r.spec("/"), "not a regular file")
	r.assertLaunchFails(r.spec(), "empty")
	r.assertLaunchFails(r.spec("echo", "a\x00"), "NUL")
	r.assertLaunchFails(r.spec("echo", strings.Repeat("x", 3<<20)), "larger than the kernel allows")

	homeless := r.spec("true")
	homeless.Dir = filepath.Join(r.dir, "gone")
	if exit := r.run(homeless); exit.GetReason() != pb.ExitReason_EXIT_REASON_NODE_FAULT {
		t.Errorf("a missing work directory gave %v", exit)
	}
}

func (r *rig) assertLaunchFails(spec container.Spec, want ...string) {
	r.t.Helper()
	exit := r.run(spec)
	lacks := func(phrase string) bool { return !strings.Contains(exit.GetMessage(), phrase) }
	if exit.GetReason() != pb.ExitReason_EXIT_REASON_LAUNCH_FAILED || slices.ContainsFunc(want, lacks) {
		r.t.Errorf("%.40q: got %v, want %q", spec.Command, exit, want)
	}
}

// BenchmarkLaunch starts and ends one container at a time.
func BenchmarkLaunch(b *testing.B) {
	for name, options := range map[string]Options{"sampling": {NoCgroups: true}, "cgroups": {}} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, options)
			for b.Loop() {
				spec := r.spec("/bin/true")
				r.run(spec)
				r.Forget(spec.ID)
			}
		})
	}
}
