package keeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/container/internal/cgroup"
	"github.com/bobbin/bobbin/container/internal/proctree"
	"github.com/bobbin/bobbin/container/logs"
)

// tree is a container's processes. The keeper's lock guards it until it leaves keeper.running.
type tree struct {
	spec           container.Spec // without its environment, which holds secrets
	program        string
	searchPath     string
	mark           uint64
	group          *cgroup.Group // nil when memory is sampled
	stdout, stderr *output

	pid    int  // of the first process, and so of its process group
	reaped bool // the first process has ended, with status
	status unix.WaitStatus
	cpu    time.Duration
	peak   int64
	over   bool // the last sample was above the limit

	stopped *pb.Stop
	killAt  time.Time // when all that is left gets SIGKILL; zero while the container may run
	exit    *Exit
}

// badLaunch is a failure that no other node would cure.
type badLaunch struct{ error }

func (k *keeper) start(spec container.Spec) {
	t := &tree{spec: spec}
	t.spec.Env = nil
	k.held[spec.ID] = t
	if err := k.spawn(t, spec.Env); err != nil {
		exit := &pb.Exit{Container: spec.ID, Reason: pb.ExitReason_EXIT_REASON_NODE_FAULT, Message: err.Error()}
		if _, bad := errors.AsType[badLaunch](err); bad {
			exit.Reason, exit.Code = pb.ExitReason_EXIT_REASON_LAUNCH_FAILED, 127
		} else if errors.Is(err, unix.ENOMEM) && t.group != nil && t.group.Peak() > 0 {
			stop := t.kernelKill() // The limit may be too small even for exec.
			exit.Reason, exit.Message, exit.PeakMemoryBytes = stop.GetReason(), stop.GetMessage(), t.peak
		}
		k.report(t, Exit{Exit: exit})
		if t.group != nil {
			t.group.Release(false)
		}
		return
	}
	k.running[t.mark], k.firsts[t.pid] = t, t
}

func (k *keeper) report(t *tree, exit Exit) {
	t.exit = &exit
	if k.client != nil {
		post(k.client, exit)
	}
}

func (k *keeper) spawn(t *tree, env []string) (err error) {
	if err := t.findProgram(env); err != nil {
		return badLaunch{err}
	}
	if k.serial == 0 {
		if err := k.traces.write(k.options.Dir); err != nil {
			return err
		}
	}
	t.mark = k.nextMark()
	if k.cgroups != nil {
		if t.group, err = k.cgroups.Acquire(t.spec.Limits); err != nil {
			return fmt.Errorf("make a cgroup: %w", err)
		}
	}
	if t.stdout, err = newOutput(t.spec, logs.Stdout); err != nil {
		return err
	}
	defer t.stdout.copyToLog()
	if t.stderr, err = newOutput(t.spec, logs.Stderr); err != nil {
		return err
	}
	defer t.stderr.copyToLog()

	sys := &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if account := t.spec.Account; account != nil {
		sys.Credential = &syscall.Credential{Uid: account.UID, Gid: account.GID, Groups: account.Groups}
	}
	fork := func() (err error) {
		files := []uintptr{k.devNull.Fd(), uintptr(t.stdout.writeEnd), uintptr(t.stderr.writeEnd)}
		// A program that was just written stays busy while any child that its writer forked meanwhile has yet to exec.
		await(time.Second, func() bool {
			t.pid, err = syscall.ForkExec(t.program, t.spec.Command, &syscall.ProcAttr{Dir: t.spec.Dir, Env: env, Files: files, Sys: sys})
			return !errors.Is(err, unix.ETXTBSY)
		})
		if err != nil {
			return t.explainStart(err)
		}
		return nil
	}
	_ = proctree.SetMark(t.mark) // Where the host forbids it, process groups and cgroups still tell trees apart.
	if t.group != nil {
		err = t.group.Spawn(sys, fork)
	} else {
		err = fork()
	}
	if err == nil && t.spec.Nice != 0 {
		_ = unix.Setpriority(unix.PRIO_PGRP, t.pid, k.nice+t.spec.Nice) // It may have exited already.
	}
	return err
}

func (k *keeper) nextMark() uint64 {
	for {
		k.serial++
		if mark := k.traces.Family<<serialBits | k.serial%(1<<serialBits); k.running[mark] == nil {
			return mark
		}
	}
}

func (t *tree) findProgram(env []string) (err error) {
	if len(t.spec.Command) == 0 {
		return errors.New("the command is empty")
	}
	hasNUL := func(text string) bool { return strings.ContainsRune(text, 0) }
	if slices.ContainsFunc(t.spec.Command, hasNUL) || slices.ContainsFunc(env, hasNUL) {
		return errors.New("the command or the environment holds a NUL byte")
	}
	for _, variable := range env {
		if value, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			t.searchPath = value
		}
	}
	t.program, err = container.LookPath(t.spec.Dir, t.spec.Command[0], t.searchPath)
	return err
}

// explainStart tells the program's faults from the machine's.
func (t *tree) explainStart(err error) error {
	if _, dirErr := os.Stat(t.spec.Dir); dirErr != nil {
		return dirErr
	}
	if errors.Is(err, os.ErrPermission) && t.spec.Account != nil {
		if closed := closedAncestor(t.spec.Dir); closed != "" {
			return badLaunch{fmt.Errorf("the container's account cannot reach its work directory; run chmod o+x %s on the node", closed)}
		}
	}
	explained := container.ExplainStart(t.spec.Dir, t.program, err)
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case unix.EAGAIN, unix.ENOMEM, unix.EMFILE, unix.ENFILE, unix.EIO, unix.EBUSY, unix.ENODEV:
		return explained
	}
	return badLaunch{explained}
}

func closedAncestor(dir string) string {
	for dir = filepath.Dir(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
			return dir
		}
	}
	return ""
}
