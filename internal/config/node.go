package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/pbnjay/memory"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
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
	switch {
	case n.StateDir == "":
		return errors.New("state_dir is missing")
	case n.JoinTokenFile == "":
		return errors.New("join_token_file is missing")
	}
	if n.StateDir, err = filepath.Abs(n.StateDir); err != nil {
		return err
	}
	if len(n.WorkDirs) == 0 {
		n.WorkDirs = []string{filepath.Join(n.StateDir, "work")}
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
