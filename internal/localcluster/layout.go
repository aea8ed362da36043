// Package localcluster runs a whole cluster on this machine: either as
// daemons that live in a directory, or privately inside one client.
//
// A cluster's directory is a client's configuration directory, with one more for each daemon:
//
//	client.toml, admin.token, ca.crt
//	managers/m1/{manager.toml, data/, log, pid, ...}
//	nodes/n1/{node.toml, state/, log, pid, ...}
package localcluster

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/units"
)

const (
	maxNodes = 64
	// Ports come from below the kernel's range for outgoing connections, one
	// of which could otherwise take a port while its daemon is down.
	firstPort, portCount = 20000, 12000
)

// Shape says what a new cluster consists of. Zero values take the defaults.
type Shape struct {
	Managers int    // 3
	Nodes    int    // 2
	Host     string // 127.0.0.1
	TLS      bool
	// What each node offers; by default they share the machine evenly.
	NodeCPU    units.CPU
	NodeMemory units.Memory
}

func (s *Shape) complete() error {
	s.Managers, s.Nodes, s.Host = cmp.Or(s.Managers, 3), cmp.Or(s.Nodes, 2), cmp.Or(s.Host, "127.0.0.1")
	switch {
	case !slices.Contains([]int{1, 3, 5}, s.Managers):
		return fmt.Errorf("a cluster has 1, 3 or 5 managers, not %d", s.Managers)
	case s.Nodes < 1 || s.Nodes > maxNodes:
		return fmt.Errorf("a local cluster has 1 to %d nodes, not %d", maxNodes, s.Nodes)
	case !auth.IsLoopback(s.Host):
		return fmt.Errorf("a local cluster stays on loopback, and %s is not; `bobbin init` sets up a real one", s.Host)
	}
	cores := (runtime.GOMAXPROCS(0) + s.Nodes - 1) / s.Nodes
	s.NodeCPU = cmp.Or(s.NodeCPU, units.CPU(cores*1000+config.MasterRoomMilliCPU))
	s.NodeMemory = cmp.Or(s.NodeMemory, max(config.DefaultMemory()/units.Memory(s.Nodes), minNodeMemory))
	return nil
}

// minNodeMemory lets a job with default settings run however small the machine's share is.
const minNodeMemory = 2048

// create writes a new cluster's files. The client's file comes last, and marks the directory as whole.
func create(dir string, shape Shape) error {
	if err := shape.complete(); err != nil {
		return err
	}
	addresses, err := freeAddresses(shape.Host, 2*shape.Managers+shape.Nodes)
	if err != nil {
		return err
	}
	scheme := "http://"
	if shape.TLS {
		scheme = "https://"
	}
	founders := make([]config.Peer, shape.Managers)
	for i := range founders {
		founders[i] = config.Peer{ID: fmt.Sprintf("m%d", i+1), URL: scheme + addresses[2*i], RaftAddress: addresses[2*i+1]}
	}
	plan, err := config.NewPlan("", founders)
	if err != nil {
		return err
	}
	files := config.Files{}
	for _, founder := range founders {
		managerFiles, err := plan.Manager(founder, "data")
		if err != nil {
			return err
		}
		files.Add(filepath.Join(managerRole.folder, founder.ID), managerFiles)
	}
	for i, address := range addresses[2*shape.Managers:] {
		name := fmt.Sprintf("n%d", i+1)
		files.Add(filepath.Join(nodeRole.folder, name), plan.Node(config.Node{
			Name: name, URL: scheme + address, StateDir: "state", CPU: shape.NodeCPU, Memory: shape.NodeMemory,
		}))
	}
	monitoring, err := plan.Prometheus()
	if err != nil {
		return err
	}
	files.Add("prometheus", monitoring)
	last := plan.Client()
	marker := config.Files{client.FileName: last[client.FileName]}
	delete(last, client.FileName)
	files.Add(".", last)
	if err := files.Write(dir); err != nil {
		return err
	}
	return marker.Write(dir)
}

func freeAddresses(host string, n int) ([]string, error) {
	var (
		addresses []string
		lastErr   error
	)
	for _, offset := range rand.Perm(portCount) {
		address := net.JoinHostPort(host, strconv.Itoa(firstPort+offset))
		listener, err := net.Listen("tcp", address)
		if err != nil {
			lastErr = err
			continue
		}
		if err := listener.Close(); err != nil {
			return nil, err
		}
		if addresses = append(addresses, address); len(addresses) == n {
			return addresses, nil
		}
	}
	return nil, fmt.Errorf("find free ports: %w", lastErr)
}

// exists reports whether dir holds a local cluster.
func exists(dir string) bool {
	_, clientErr := os.Stat(filepath.Join(dir, client.FileName))
	_, managersErr := os.Stat(filepath.Join(dir, managerRole.folder))
	return errors.Join(clientErr, managersErr) == nil
}
