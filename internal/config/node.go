package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbnjay/memory"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/api/tomlfile"
	"github.com/bobbin/bobbin/internal/units"
)

// MasterRoomMilliCPU is added to a node's cores by default, so that masters fit beside one task per core.
const MasterRoomMilliCPU = 250

// Node is a NodeManager's configuration file. One file can serve every node, since name and url follow the host's name.
type Node struct {
	Version int    `toml:"version"`
	Name    string `toml:"name,omitempty"`
	URL     string `toml:"url,omitempty"`
	Listen  string `toml:"listen,omitempty"`

	Managers      []string `toml:"managers"`
	CAFile        string   `toml:"ca_file"`
	JoinTokenFile string   `toml:"join_token_file"`

	StateDir string `toml:"state_dir"`
	// WorkDirs hold work directories, served files and the cache: one for each disk.
	WorkDirs []string `toml:"work_dirs,omitempty"`

	CPU       units.CPU         `toml:"cpu,omitempty"`
	Memory    units.Memory      `toml:"memory,omitempty"`
	Resources map[string]int64  `toml:"resources,omitempty"`
	Rack      string            `toml:"rack,omitempty"`
	Labels    map[string]string `toml:"labels,omitempty"`

	// SystemAccounts may run containers on a root node, although they are root or system accounts.
	SystemAccounts []string `toml:"system_accounts,omitempty"`
	// OneTrustDomain lets a node that is not root run every user's containers, under its own account.
	OneTrustDomain bool `toml:"one_trust_domain,omitempty"`
	// NoCgroups makes the node sample memory even where it could use cgroups.
	NoCgroups bool `toml:"no_cgroups,omitempty"`
	// MaxProcesses bounds the processes and threads of one container.
	MaxProcesses int64 `toml:"max_processes,omitempty"`

	// MinFree is the free space below which a disk is not used. 0 means 1 GiB, or a twentieth of a small volume.
	MinFree units.Size `toml:"min_free,omitempty"`
	// CacheSize bounds the localized files on each disk, beyond those in use.
	CacheSize units.Size `toml:"cache_size,omitempty"`
	// LogSize is kept of each stream of a container.
	LogSize units.Size `toml:"log_size,omitempty"`
	// LogsTotal and LogsAge bound the logs of ended containers.
	LogsTotal units.Size     `toml:"logs_total,omitempty"`
	LogsAge   units.Duration `toml:"logs_age,omitempty"`
}

// LoadNode reads, completes and checks a node's file. Adjust, if not nil, applies command-line flags.
func LoadNode(path string, adjust func(*Node)) (Node, error) {
	var n Node
	if err := tomlfile.Read(path, &n); err != nil {
		return Node{}, err
	}
	paths := []*string{&n.CAFile, &n.JoinTokenFile, &n.StateDir}
	for i := range n.WorkDirs {
		paths = append(paths, &n.WorkDirs[i])
	}
	if err := tomlfile.Resolve(path, paths...); err != nil {
		return Node{}, err
	}
	if adjust != nil {
		adjust(&n)
	}
	if err := n.Complete(); err != nil {
		return Node{}, fmt.Errorf("%s: %w", path, err)
	}
	return n, nil
}

// Complete fills in the defaults, and refuses what cannot work.
func (n *Node) Complete() error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	n.Name = cmp.Or(n.Name, hostname)
	n.URL = strings.TrimSuffix(cmp.Or(n.URL, n.defaultURL(hostname)), "/")
	if n.Listen, err = listenAddress(n.URL, n.Listen); err != nil {
		return err
	}
	n.CPU = cmp.Or(n.CPU, units.CPU(runtime.GOMAXPROCS(0)*1000+MasterRoomMilliCPU))
	n.Memory = cmp.Or(n.Memory, DefaultMemory())
	n.MaxProcesses = cmp.Or(n.MaxProcesses, 4096)
	n.CacheSize = cmp.Or(n.CacheSize, 10<<30)
	n.LogSize = cmp.Or(n.LogSize, 64<<20)
	n.LogsTotal = cmp.Or(n.LogsTotal, 4<<30)
	n.LogsAge = cmp.Or(n.LogsAge, units.Duration(14*24*time.Hour))
	switch {
	case n.MaxProcesses < 16 || n.MaxProcesses > 1<<22:
		return fmt.Errorf("max_processes is %d, but must be from 16 to %d; it counts threads too", n.MaxProcesses, 1<<22)
	case n.LogSize < 4<<10:
		return fmt.Errorf("log_size is %s, but must be at least 4 KiB; is its unit missing?", n.LogSize)
	case n.StateDir == "":
		return errors.New("state_dir is missing")
	case n.JoinTokenFile == "":
		return errors.New("join_token_file is missing")
	}
	if n.StateDir, err = localpath.Abs(n.StateDir); err != nil {
		return err
	}
	if len(n.WorkDirs) == 0 {
		n.WorkDirs = []string{filepath.Join(n.StateDir, "work")}
	}
	for i, dir := range n.WorkDirs {
		if n.WorkDirs[i], err = localpath.Abs(dir); err != nil {
			return err
		}
		if dir == "" || slices.Contains(n.WorkDirs[:i], n.WorkDirs[i]) {
			return fmt.Errorf("work_dirs: %q is empty or listed twice", dir)
		}
	}
	_, err = client.ReadConfig(n.Managers, n.CAFile, "")
	return cmp.Or(err, api.CheckName("node", n.Name), n.Capacity().Check())
}

// defaultURL stays on loopback if the managers do.
func (n *Node) defaultURL(hostname string) string {
	if len(n.Managers) > 0 {
		if manager, err := client.ParseURL(n.Managers[0]); err == nil && auth.IsLoopback(manager.Hostname()) {
			return manager.Scheme + "://" + net.JoinHostPort(manager.Hostname(), strconv.Itoa(NodePort))
		}
	}
	return "https://" + net.JoinHostPort(hostname, strconv.Itoa(NodePort))
}

// DefaultMemory leaves a fifth of the machine's memory to the system and the page cache.
func DefaultMemory() units.Memory { return units.Memory(memory.TotalMemory() >> 20 * 4 / 5) }

// Capacity returns what the node offers.
func (n *Node) Capacity() api.Resources {
	return api.Resources{MilliCPU: int64(n.CPU), MemoryMiB: int64(n.Memory), Named: n.Resources}
}
