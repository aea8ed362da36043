package localcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/timerslack"
)

const (
	longestPoll = 20 * time.Millisecond
	// A daemon that ignores SIGTERM for this long is killed.
	stopPatience = 5 * time.Second
)

type role struct{ folder, file, command string }

var (
	managerRole = role{"managers", config.ManagerFile, "resourcemanager"}
	nodeRole    = role{"nodes", config.NodeFile, "nodemanager"}
)

// daemon is one manager or node of a cluster's directory.
type daemon struct {
	role     role
	dir      string
	id, url  string
	stateDir string // a node's
}

// daemons reads the managers and then the nodes of a cluster's directory, which must be absolute.
func daemons(dir string) ([]daemon, error) {
	if !exists(dir) {
		return nil, fmt.Errorf("%s holds no local cluster; `bobbin cluster up --dir %[1]s` makes one", dir)
	}
	var found []daemon
	for _, role := range []role{managerRole, nodeRole} {
		entries, err := os.ReadDir(filepath.Join(dir, role.folder))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			d := daemon{role: role, dir: filepath.Join(dir, role.folder, entry.Name())}
			if err := d.load(); err != nil {
				return nil, err
			}
			found = append(found, d)
		}
	}
	return found, nil
}

func (d *daemon) load() error {
	if d.role == managerRole {
		manager, err := config.LoadManager(d.configFile())
		d.id, d.url = manager.ID, manager.URL
		return err
	}
	node, err := config.LoadNode(d.configFile(), nil)
	d.id, d.url, d.stateDir = node.Name, node.URL, node.StateDir
	return err
}

func (d *daemon) configFile() string { return filepath.Join(d.dir, d.role.file) }

// pid returns the daemon's process id, or 0 if it is not running. The command
// line guards against an id that has passed to another process.
func (d *daemon) pid() int {
	text, _ := os.ReadFile(filepath.Join(d.dir, "pid")) // No file, no process.
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !bytes.Contains(commandLine, []byte("\x00"+d.configFile()+"\x00")) {
		return 0
	}
	return pid
}

// start runs the daemon in a session of its own. If it ends while this process lives, onExit hears why.
func (d *daemon) start(executable string, onExit func(error)) error {
	logPath := filepath.Join(d.dir, "log")
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	before, err := log.Stat()
	if err != nil {
		return err
	}
	command := exec.Command(executable, d.role.command, "--config", d.configFile())
	command.Dir, command.Stdout, command.Stderr = d.dir, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := timerslack.Start(command); err != nil {
		return err
	}
	go func() {
		_ = command.Wait()                // ProcessState says it all.
		output, _ := os.ReadFile(logPath) // The status alone must do.
		output = output[min(int(before.Size()), len(output)):]
		onExit(fmt.Errorf("%s %s stopped (%v); its log, %s, ends:\n%s",
			d.role.command, d.id, command.ProcessState, logPath, strings.TrimSpace(api.Tail(string(output), 1000))))
	}()
	if err := os.WriteFile(filepath.Join(d.dir, "pid"), fmt.Appendln(nil, command.Process.Pid), 0o644); err != nil {
		return errors.Join(err, command.Process.Kill())
	}
	return nil
}

// stop ends the daemon, even a paused one, and waits for that.
func (d *daemon) stop(ctx context.Context) error {
	pid := d.pid()
	if pid == 0 {
		return nil
	}
	signal := func(signals ...syscall.Signal) error {
		for _, signal := range signals {
			if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
				return fmt.Errorf("stop %s %s (pid %d): %w", d.role.command, d.id, pid, err)
			}
		}
		return nil
	}
	gone := func() bool { return !Alive(pid) }
	if err := signal(syscall.SIGTERM, syscall.SIGCONT); err != nil {
		return err
	}
	patient, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	if poll(patient, gone) == nil {
		return nil
	}
	return errors.Join(signal(syscall.SIGKILL), poll(ctx, gone))
}

// Alive reports whether a process may still hold files and ports: it exists, and is more than a zombie.
func Alive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && (!bytes.Contains(status, []byte("\nState:\tZ")) || !bytes.Contains(status, []byte("\nThreads:\t1\n")))
}

// poll waits for a condition of other processes that nothing announces.
func poll(ctx context.Context, holds func() bool) error {
	for pause := time.Millisecond; !holds(); pause = min(pause*3/2, longestPoll) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
	return nil
}
