//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/api"
)

// stage returns this program, for its next stage. It gets nothing else of the
// environment, so that no proxy or cluster of the developer's is used.
func stage(name, dir string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = []string{envStage + "=" + name, envDir + "=" + dir, "HOME=" + dir, "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func inNamespaces(dir string) error {
	runtime.LockOSThread() // Pdeathsig follows the thread.
	cmd := stage("init", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd.Run()
}

// serveAsInit reaps orphans until the work is done. When it exits, the kernel kills all that is left.
func serveAsInit() (status int) {
	if os.Getpid() != 1 {
		log.Fatalf("%s is set, but this is not a new process namespace", envStage)
	}
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		log.Fatal("make the mounts private: ", err)
	}
	work := stage("run", os.Getenv(envDir))
	if err := errors.Join(syscall.Mount("proc", "/proc", "proc", 0, ""), mountTmpfs("/run", 1)); err != nil {
		log.Fatal(err)
	}
	if err := work.Start(); err != nil {
		log.Fatal(err)
	}
	for {
		var ended syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &ended, 0, nil); pid == work.Process.Pid {
			return ended.ExitStatus()
		}
	}
}

func mountTmpfs(dir string, mib int) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=755", mib))
}

func shell(script string) error {
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, out)
	}
	return nil
}

// startRouter makes this namespace forward between the hosts. Clients run in it, so no partition cuts them off.
func startRouter() error {
	if os.Getppid() != 1 || len(processes()) != 2 {
		return fmt.Errorf("%s is set, but these are not new namespaces", envStage)
	}
	return shell(`ip link set lo up
		echo 1 >/proc/sys/net/ipv4/ip_forward
		nft 'add table ip faults
			add set ip faults cut { type ipv4_addr . ipv4_addr; }
			add chain ip faults forward { type filter hook forward priority 0; }
			add rule ip faults forward ip saddr . ip daddr @cut drop'`)
}

func netnsPath(name string) string { return "/run/netns/" + name }

// addNetwork gives a host its own network namespace, and returns its address there.
func addNetwork(name string, number int) (address string, err error) {
	subnet := fmt.Sprintf("10.77.%d", number)
	return subnet + ".2", shell(fmt.Sprintf(`ip netns add %[1]s
		ip link add name to-%[1]s type veth peer name eth0 netns %[1]s
		ip address add %[2]s.1/24 dev to-%[1]s
		ip link set dev to-%[1]s up
		nsenter --net=%[3]s sh -ec 'ip link set lo up; ip address add %[2]s.2/24 dev eth0; ip link set eth0 up; ip route add default via %[2]s.1'`,
		name, subnet, netnsPath(name)))
}

// A process is one that lives in the run's namespace.
type process struct {
	pid               int
	network           uint64 // the inode of its network namespace
	container, master bool
	command           string
}

func inode(path string) uint64 {
	var stat syscall.Stat_t
	_ = syscall.Stat(path, &stat) // 0 for a process that has ended
	return stat.Ino
}

func processes() (found []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		dir := "/proc/" + entry.Name()
		if err != nil || inode(dir+"/ns/net") == 0 {
			continue
		}
		env, _ := os.ReadFile(dir + "/environ")
		command, _ := os.ReadFile(dir + "/cmdline")
		found = append(found, process{
			pid: pid, network: inode(dir + "/ns/net"), command: strings.TrimSpace(strings.ReplaceAll(string(command), "\x00", " ")),
			container: bytes.Contains(env, []byte(api.EnvContainer+"=")), master: bytes.Contains(env, []byte(api.EnvMasterToken+"=")),
		})
	}
	return found
}

func signal(sig syscall.Signal, targets ...process) {
	for _, p := range targets {
		_ = syscall.Kill(p.pid, sig) // It may have ended by itself.
	}
}
