//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/tomlfile"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/units"
)

const (
	// nodeTimeout is shorter than the default, so that faults of a few seconds lose nodes.
	nodeTimeout = 4 * time.Second
	// patience is how long a cluster without faults may take to do what is waited for.
	patience = 2 * time.Minute
	diskMiB  = 192
)

// A host is a network namespace with one daemon and its disks.
type host struct {
	name, address string
	dir           string
	disks         []string
	network       uint64
	args          []string

	faulty sync.Mutex // held by the fault that acts on the daemon or its disks
	daemon process
	exited chan struct{}
	mayDie atomic.Bool
}

type cluster struct {
	dir             string
	managers, nodes []*host
	client          *client.Client // retries until ctx ends
	ctx             context.Context
	giveUp          func()

	mu       sync.Mutex
	failures []error
	cuts     map[[2]*host]int // how many faults drop packets from one host to another
}

func (c *cluster) hosts() []*host { return slices.Concat(c.managers, c.nodes) }

// failf records a broken guarantee. The run goes on, to show what else follows.
func (c *cluster) failf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = append(c.failures, fmt.Errorf(format, args...))
	log.Printf("FAIL: "+format, args...)
}

func (c *cluster) verdict() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(c.failures...)
}

func startCluster(dir string) (*cluster, error) {
	c := &cluster{dir: dir, cuts: map[[2]*host]int{}}
	c.ctx, c.giveUp = context.WithCancel(context.Background())
	err := startRouter()
	for i := 1; i <= 3 && err == nil; i++ {
		manager, managerErr := c.addHost(fmt.Sprint("m", i), i, "resourcemanager", config.ManagerFile, "data")
		node, nodeErr := c.addHost(fmt.Sprint("n", i), 10+i, "nodemanager", config.NodeFile, "work", "state")
		c.managers, c.nodes, err = append(c.managers, manager), append(c.nodes, node), errors.Join(managerErr, nodeErr)
	}
	if err == nil {
		err = c.configure()
	}
	if err == nil {
		c.client, err = client.Dial(dir)
	}
	if err != nil {
		return nil, err
	}
	c.client.Patience = 0
	for _, h := range c.hosts() {
		c.start(h)
	}
	c.eventually(c.nodesAreIdle)
	return c, c.verdict()
}

func (c *cluster) addHost(name string, number int, role, file string, disks ...string) (h *host, err error) {
	h = &host{name: name, dir: filepath.Join(c.dir, name)}
	h.args = []string{"--net=" + netnsPath(name), filepath.Join(c.dir, "bobbin"), role, "--config", filepath.Join(h.dir, file)}
	h.address, err = addNetwork(name, number)
	h.network = inode(netnsPath(name))
	for _, disk := range disks {
		h.disks = append(h.disks, filepath.Join(h.dir, disk))
		err = errors.Join(err, mountTmpfs(filepath.Join(h.dir, disk), diskMiB))
	}
	return h, err
}

func (h *host) url(port int) string { return fmt.Sprintf("https://%s:%d", h.address, port) }

func (c *cluster) configure() error {
	var peers []config.Peer
	for _, m := range c.managers {
		peers = append(peers, config.Peer{ID: m.name, URL: m.url(config.ManagerPort), RaftAddress: fmt.Sprintf("%s:%d", m.address, config.RaftPort)})
	}
	plan, err := config.NewPlan("", peers)
	if err != nil {
		return err
	}
	files := plan.Client()
	for _, peer := range peers {
		own, err := plan.Credentials.Files()
		if err != nil {
			return err
		}
		own[config.ManagerFile] = config.TOML(config.Manager{
			Version: tomlfile.Version, Peer: peer, DataDir: "data", CredentialsDir: ".", Owner: plan.Owner, Founders: peers,
			NodeTimeout: units.Duration(nodeTimeout),
		})
		files.Add(peer.ID, own)
	}
	for _, n := range c.nodes {
		// Cgroups are the machine's, and would outlive the namespaces.
		files.Add(n.name, plan.Node(config.Node{
			Name: n.name, URL: n.url(config.NodePort), StateDir: "state", WorkDirs: []string{"work"}, CPU: 4500, Memory: 8192, NoCgroups: true,
		}))
	}
	return files.WriteScratch(c.dir)
}

// start runs the host's daemon. One that ends when no fault allows it fails the run.
func (c *cluster) start(h *host) {
	cmd, exited := exec.Command("nsenter", h.args...), make(chan struct{})
	out, err := os.OpenFile(h.dir+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err == nil {
		cmd.Stdout, cmd.Stderr = out, out
		err = errors.Join(cmd.Start(), out.Close())
	}
	if err != nil {
		log.Fatalf("start %s: %v", h.name, err)
	}
	h.daemon, h.exited = process{pid: cmd.Process.Pid}, exited
	h.mayDie.Store(false)
	go func() {
		defer close(exited)
		if err := cmd.Wait(); !h.mayDie.Load() {
			c.failf("the daemon of %s ended by itself (%v); see %s.log", h.name, err, h.name)
		}
	}()
}

func (h *host) kill() {
	h.mayDie.Store(true)
	signal(syscall.SIGKILL, h.daemon)
	<-h.exited
}

// revive starts the daemon if it has ended, as its service manager would.
func (c *cluster) revive(h *host) {
	select {
	case <-h.exited:
		c.start(h)
	default:
	}
}

func (h *host) processes() []process {
	return slices.DeleteFunc(processes(), func(p process) bool { return p.network != h.network })
}

// leader returns the manager that last answered.
func (c *cluster) leader() *host {
	for _, m := range c.managers {
		if m.url(config.ManagerPort) == c.client.Leader() {
			return m
		}
	}
	return c.managers[0]
}

// cut changes by delta the number of faults that drop packets along each link.
func (c *cluster) cut(delta int, links ...[2]*host) {
	c.mu.Lock()
	for _, link := range links {
		c.cuts[link] += delta
	}
	rules := []string{"flush set ip faults cut"}
	for link, faults := range c.cuts {
		if faults > 0 {
			rules = append(rules, fmt.Sprintf("add element ip faults cut { %s . %s }", link[0].address, link[1].address))
		}
	}
	err := shell("nft '" + strings.Join(rules, "; ") + "'")
	c.mu.Unlock()
	if err != nil {
		log.Fatal(err)
	}
}

// eventually fails the run unless holds returns nil in time.
func (c *cluster) eventually(holds func() error) {
	err := holds()
	for deadline := time.Now().Add(patience / 2); err != nil && time.Now().Before(deadline); err = holds() {
		time.Sleep(200 * time.Millisecond)
	}
	if err != nil {
		c.failf("%v", err)
	}
}

func (c *cluster) nodesAreIdle() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	listed, err := c.client.ListNodes(ctx, &pb.ListNodesRequest{})
	if err != nil || len(listed.GetNodes()) != len(c.nodes) {
		return errors.Join(fmt.Errorf("%d of %d nodes are listed", len(listed.GetNodes()), len(c.nodes)), err)
	}
	for _, n := range listed.GetNodes() {
		if n.GetState() != pb.NodeState_NODE_STATE_READY || n.GetContainers() > 0 || n.GetUsed().GetMemoryMib() > 0 {
			return fmt.Errorf("a node is not ready and idle: %v", n)
		}
	}
	return nil
}

func (c *cluster) nothingRuns(counts func(process) bool) error {
	var left []string
	for _, h := range c.hosts() {
		for _, p := range h.processes() {
			if counts(p) {
				left = append(left, h.name+": "+p.command)
			}
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("processes are left over: %q", left)
	}
	return nil
}

// checkNothingIsLeft also stops the daemons, if all is well so far.
func (c *cluster) checkNothingIsLeft() {
	c.eventually(func() error {
		var files []string
		for _, n := range c.nodes {
			found, _ := filepath.Glob(filepath.Join(n.disks[0], "*"))
			files = append(files, slices.DeleteFunc(found, func(path string) bool { return strings.HasSuffix(path, "/bobbin-cache") })...)
		}
		err := errors.Join(c.nodesAreIdle(), c.nothingRuns(func(p process) bool { return p.container }))
		if len(files) > 0 {
			err = errors.Join(err, fmt.Errorf("files are left over: %q", files))
		}
		return err
	})
	if c.verdict() != nil {
		return
	}
	for _, h := range c.hosts() {
		h.mayDie.Store(true)
		signal(syscall.SIGTERM, h.daemon)
	}
	c.eventually(func() error { return c.nothingRuns(func(process) bool { return true }) })
}

// saveState keeps what would vanish with the namespaces: the stacks of what still runs, and the containers' logs.
func (c *cluster) saveState() {
	for _, h := range c.hosts() {
		h.mayDie.Store(true)
	}
	for _, h := range c.nodes {
		signal(syscall.SIGQUIT, slices.DeleteFunc(h.processes(), func(p process) bool { return !p.container })...)
	}
	for _, h := range c.hosts() {
		signal(syscall.SIGQUIT, h.daemon)
	}
	time.Sleep(time.Second) // for them to print
	for _, n := range c.nodes {
		if err := os.CopyFS(n.dir+"-containers", os.DirFS(filepath.Join(n.disks[1], "logs"))); err != nil {
			log.Printf("keep the logs of %s: %v", n.name, err)
		}
	}
}
