// Package nodemanager is the daemon that runs containers on one machine and serves their files and logs.
//
// A launch is verified, recorded in the ledger, localized and handed to the
// keeper, in that order; its exit is recorded, reported and only then cleaned up
// after. The keeper and the ledger outlive the daemon, so the next one adopts
// the containers. Nothing on that path syncs a file or waits for a timer.
//
//	STATE_DIR/credentials   the node's identity, token and certificate
//	STATE_DIR/journal       the ledger; its version is that of the whole directory
//	STATE_DIR/ca.pem        for containers
//	STATE_DIR/keeper/
//	STATE_DIR/logs/
package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/container/keeper"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/serve"
	"github.com/bobbin/bobbin/nodemanager/internal/account"
	"github.com/bobbin/bobbin/nodemanager/internal/disks"
	"github.com/bobbin/bobbin/nodemanager/internal/ledger"
	"github.com/bobbin/bobbin/nodemanager/internal/localize"
	"github.com/bobbin/bobbin/nodemanager/internal/logstore"
)

// Options are what a configuration file cannot say.
type Options struct {
	Log *slog.Logger
	// Listener, if set, is served instead of the configured address. Start takes it over.
	Listener net.Listener
	// EphemeralDir, if set, ties the node to this process. Nothing is synced, and Close kills every
	// container. If the process dies without Close, the keeper kills them and removes this directory.
	EphemeralDir string
	// ExternalKeeper makes the node wait for a keeper that runs through BecomeKeeper, instead of starting one.
	ExternalKeeper bool
}

// Server is a running NodeManager.
type Server struct {
	cfg      config.Node
	options  Options
	log      *slog.Logger
	metrics  *metrics
	accounts *account.Directory
	logs     *logstore.Store
	member   *membership
	http     *serve.Server
	state    *disks.Disk
	volumes  []*volume
	caFile   string

	ctx      context.Context // ends with Close, or with a fatal error as its cause
	fail     context.CancelCauseFunc
	workers  sync.WaitGroup
	watcher  sync.WaitGroup // reads the keeper, which Close releases last
	closing  func() error
	news     chan struct{} // there may be something to tell the leader
	removals chan struct{} // bounds how many directories are removed at once

	mu         sync.Mutex
	ledger     *ledger.Journal
	runs       map[string]*run // from admission until the exit is recorded
	keeper     *keeper.Client
	attending  bool
	nextVolume int
	fault      string // why the node is resting, until faultUntil
	faultUntil time.Time
}

// RunHelper turns this process into the keeper, or another helper of a node, if its first argument
// names one, and then never returns. Every program that calls Start calls it first, from its main goroutine.
func RunHelper() {
	if len(os.Args) < 2 {
		return
	}
	var err error
	switch os.Args[1] {
	case keeper.Role:
		err = keeper.Main(os.Args[2:])
	case localize.FetchRole:
		err = localize.Fetch(os.Args[2:])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// BecomeKeeper turns this process into a node's keeper, for a service manager to supervise. It returns only if it cannot.
func BecomeKeeper(cfg config.Node) error {
	if err := disks.MakeAllPassable(cfg.StateDir); err != nil {
		return err
	}
	return keeper.Exec(keeperOptions(cfg, Options{}))
}

// StopContainers kills the keeper of a node's state directory and all its containers,
// and returns when they are gone. Stop the NodeManager first.
func StopContainers(stateDir string) error { return keeper.Kill(keeperDir(stateDir)) }

func keeperDir(stateDir string) string { return filepath.Join(stateDir, "keeper") }

// Start adopts what an earlier NodeManager left and begins to serve. It joins the cluster in the background.
func Start(cfg config.Node, options Options) (*Server, error) {
	s := &Server{
		cfg: cfg, options: options, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		runs: map[string]*run{}, news: make(chan struct{}, 1), removals: make(chan struct{}, 4),
	}
	s.ctx, s.fail = context.WithCancelCause(context.Background())
	s.closing = sync.OnceValue(s.close)
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start() (err error) {
	cfg := &s.cfg
	if err := cfg.Complete(); err != nil {
		return err
	}
	cluster, err := client.ReadConfig(cfg.Managers, cfg.CAFile, "")
	if err != nil {
		return err
	}
	if err := s.openState(cluster.CA); err != nil {
		return err
	}
	if s.member, err = newMembership(*cfg, cluster, s.ledger.Orders.GetManagers(), s.options.EphemeralDir == "", s.log); err != nil {
		return err
	}
	if s.options.Listener == nil {
		if s.options.Listener, err = net.Listen("tcp", cfg.Listen); err != nil {
			return err
		}
	}
	s.accounts = account.New(account.Policy{SystemAccounts: cfg.SystemAccounts, OneTrustDomain: cfg.OneTrustDomain})
	s.logs = logstore.New(filepath.Join(cfg.StateDir, "logs"), int64(cfg.LogsTotal), time.Duration(cfg.LogsAge))
	s.openVolumes()
	s.metrics = newMetrics(s)
	s.adopt()
	if err := s.connectKeeper(); err != nil {
		return err
	}
	s.watcher.Go(s.watchKeeper)
	s.http = serve.Start(s.options.Listener, s.member.serverTLS(), s.handler(), s.log)
	s.workers.Go(func() { s.fail(s.attendAlways()) })
	s.startUpkeep()
	return nil
}

func (s *Server) openState(ca []byte) error {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return fmt.Errorf("a NodeManager runs only on Linux, with /proc mounted: %w", err)
	}
	s.state = disks.New(s.cfg.StateDir, int64(s.cfg.MinFree))
	// A predecessor that was just killed holds the directory until the kernel has torn it down.
	for tries := 0; errors.Is(s.state.Probe(), disks.ErrInUse) && tries < 50; tries++ {
		time.Sleep(20 * time.Millisecond)
	}
	if err := s.state.Problem(); err != nil && !errors.Is(err, disks.ErrFull) {
		return fmt.Errorf("state_dir: %w", err)
	}
	s.ledger, err = ledger.Open(filepath.Join(s.cfg.StateDir, "journal"), strings.TrimSpace(string(boot)))
	if errors.Is(err, ledger.ErrUnusable) {
		s.log.Warn("starting afresh, without earlier containers and served files", "cause", err)
	} else if err != nil {
		return err
	}
	return s.publishCA(ca)
}

// publishCA puts the CA where every account can read it, which the configured file need not be.
func (s *Server) publishCA(ca []byte) error {
	if os.Geteuid() == 0 {
		info, err := os.Stat(s.cfg.StateDir)
		if err == nil && info.Mode()&0o011 != 0o011 {
			err = os.Chmod(s.cfg.StateDir, info.Mode()|0o011) // All else in it is closed by its own mode.
		}
		if err != nil {
			return err
		}
	}
	if len(ca) == 0 {
		return nil
	}
	s.caFile = filepath.Join(s.cfg.StateDir, "ca.pem")
	if old, _ := os.ReadFile(s.caFile); string(old) != string(ca) { // So that a restart works on a full disk.
		if err := os.WriteFile(s.caFile, ca, 0o644); err != nil {
			return err
		}
	}
	return os.Chmod(s.caFile, 0o644)
}

// Wait returns nil when ctx ends or the server is closed, or else the error that has stopped the node.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case err := <-s.http.Failed():
		return err
	case <-s.ctx.Done():
		if err := context.Cause(s.ctx); !errors.Is(err, context.Canceled) {
			return err
		}
	}
	return nil
}

// Close stops the daemon. Unless the node is ephemeral, its containers run on for the next one to adopt.
func (s *Server) Close() error { return s.closing() }

func (s *Server) close() (err error) {
	s.mu.Lock()
	s.fail(nil) // Under the lock, so that no worker starts after it.
	s.mu.Unlock()
	if s.http != nil {
		err = s.http.Close()
	} else if s.options.Listener != nil {
		err = s.options.Listener.Close()
	}
	s.workers.Wait()
	s.mu.Lock()
	connected := s.keeper
	s.mu.Unlock()
	if connected != nil {
		if s.options.EphemeralDir != "" {
			err = errors.Join(err, StopContainers(s.cfg.StateDir))
		}
		_ = connected.Close() // It is closed already if the keeper has just died.
	}
	s.watcher.Wait()
	if s.member != nil {
		s.member.managers.Close()
	}
	if s.ledger != nil {
		err = errors.Join(err, s.ledger.Close())
	}
	for _, v := range s.volumes {
		v.Close()
	}
	if s.state != nil {
		s.state.Close()
	}
	return err
}

// background runs work unless the server is closing. The caller holds the lock.
func (s *Server) background(work func()) {
	if s.ctx.Err() == nil {
		s.workers.Go(work)
	}
}

// remove deletes a tree that a container could write. What fails is left to the next sweep, which reports it.
func (s *Server) remove(how func(dir string) error, dir string) {
	select {
	case s.removals <- struct{}{}:
		_ = how(dir)
		<-s.removals
	case <-s.ctx.Done():
	}
}

// pause waits, and reports whether the server still runs.
func (s *Server) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.ctx.Done():
		return false
	}
}
