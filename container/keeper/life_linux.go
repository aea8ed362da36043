package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/container/internal/cgroup"
	"github.com/bobbin/bobbin/container/internal/proctree"
	"github.com/bobbin/bobbin/internal/timerslack"
)

const (
	// killPatience is how long SIGKILL may take. A process that is stuck in the kernel can outlast any wait.
	killPatience = 10 * time.Second
	lockPatience = 3 * killPatience
	maxLogBytes  = 1 << 20
)

// spawnKeeper hands the keeper its first connection, so that nobody polls for its socket.
func spawnKeeper(options Options) (net.Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "client")
	defer ours.Close()
	defer theirs.Close()
	command := &exec.Cmd{
		Path: ownExecutable, Args: options.arguments(), Dir: "/",
		Env: environment(), ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	// A keeper starts on a full disk too, without a log.
	if log, err := openLog(filepath.Join(options.Dir, "log")); err == nil {
		defer log.Close()
		command.Stderr = log
	}
	if err := timerslack.Start(command); err != nil {
		return nil, err
	}
	go func() { _ = command.Wait() }() // The client learns of its end from the connection.
	return net.FileConn(ours)
}

func openLog(path string) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(path, flags, 0o600)
}

// Kill ends the keeper of dir, if there is one, and every container that it or a
// predecessor started. It returns when they are gone. End the keeper's client first, or it starts another.
func Kill(dir string) error {
	lock, err := takeLock(dir, func(holder int) { _ = unix.Kill(holder, unix.SIGTERM) }) // It may just have exited.
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	return removeTraces(dir)
}

// takeLock waits for dir's lock, and tells held who has it meanwhile.
func takeLock(dir string, held func(holder int)) (*os.File, error) {
	file, err := os.OpenFile(lockPath(dir), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	var lock unix.Flock_t
	if await(lockPatience, func() bool {
		lock = unix.Flock_t{Type: unix.F_WRLCK}
		if err = unix.FcntlFlock(file.Fd(), unix.F_SETLK, &lock); err == nil {
			return true
		}
		if unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Pid > 0 {
			held(int(lock.Pid))
		}
		return false
	}) {
		return file, nil
	}
	return nil, errors.Join(fmt.Errorf("process %d keeps %s locked: %w", lock.Pid, file.Name(), err), file.Close())
}

// traces let a successor recognise a keeper's processes without trusting a process id.
type traces struct {
	Version int      `json:"version"`
	Family  uint64   `json:"family"` // the bits that all its containers' marks share
	Cgroups []string `json:"cgroups"`
}

const (
	tracesVersion = 1
	serialBits    = 24 // the low bits of a mark tell containers apart
)

func tracesPath(dir string) string { return filepath.Join(dir, "traces") }

// write does not sync, since nothing that the file describes survives a power cut.
func (t traces) write(dir string) error {
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return os.WriteFile(tracesPath(dir), data, 0o600)
}

func readTraces(dir string) (t traces, found bool) {
	data, err := os.ReadFile(tracesPath(dir))
	found = err == nil && json.Unmarshal(data, &t) == nil && t.Family != 0
	return t, found
}

// removeTraces kills what an earlier keeper left, and removes its cgroups. The caller holds the lock.
func removeTraces(dir string) error {
	t, found := readTraces(dir)
	if !found {
		return nil // It left in good order, or before it had started anything.
	}
	if t.Version > tracesVersion {
		return fmt.Errorf("%s has format %d, but this release reads up to %d", tracesPath(dir), t.Version, tracesVersion)
	}
	await(killPatience, func() bool {
		left := slices.DeleteFunc(proctree.All(), func(pid int) bool {
			if proctree.Mark(pid)>>serialBits != t.Family {
				return true
			}
			process, exists := proctree.Stat(pid)
			return !exists || process.Zombie
		})
		left = append(left, cgroup.Processes(t.Cgroups)...)
		signalAll(left, unix.SIGKILL)
		return len(left) == 0
	})
	_ = cgroup.Remove(t.Cgroups) // Only a process that cannot be killed keeps one, and that must not keep the node down.
	return os.Remove(tracesPath(dir))
}

func signalAll(pids []int, signal unix.Signal) {
	for _, pid := range pids {
		if pid > 0 { // A cgroup lists a process of another namespace as 0.
			_ = unix.Kill(pid, signal) // It may just have exited.
		}
	}
}
