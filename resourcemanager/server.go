// Package resourcemanager runs one replica of the ResourceManager.
//
// It is the shell around three parts that do no I/O: internal/state, which Raft
// replicates, internal/leader, which decides, and internal/scheduler, which places.
// The shell checks credentials, passes calls to the leader, holds each answer back
// until what it reveals is committed, and signs what goes out.
package resourcemanager

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/serve"
	"github.com/bobbin/bobbin/resourcemanager/internal/artifact"
	"github.com/bobbin/bobbin/resourcemanager/internal/replica"
)

// Options are what a configuration file cannot say.
type Options struct {
	Log *slog.Logger
	// Listener, if set, is used instead of binding the configured address. The server closes it.
	Listener net.Listener
	// Ephemeral is for a cluster of one that dies with its process: no Raft port, and nothing synced.
	Ephemeral bool
	// Routes are served by pattern beside the API. They check their own credentials.
	Routes map[string]http.Handler
}

// Server is a running manager.
type Server struct {
	cfg config.Manager
	log *slog.Logger

	keys      *keys
	machine   *machine
	replica   *replica.Replica
	artifacts *artifact.Store
	metrics   *metrics
	peers     *http.Transport
	nodes     *client.Nodes
	http      *serve.Server

	term        atomic.Pointer[term] // nil unless this manager leads and is ready
	termChanged broadcast

	stop  context.CancelFunc
	done  sync.WaitGroup
	close func() error
}

// Start returns once the manager listens. It serves as soon as there is a leader.
func Start(cfg config.Manager, options Options) (*Server, error) {
	s := &Server{cfg: cfg, log: cmp.Or(options.Log, slog.Default()), machine: newMachine()}
	listener := options.Listener
	err := s.cfg.Complete()
	if err == nil && listener == nil {
		listener, err = net.Listen("tcp", s.cfg.Listen)
	}
	var serverTLS *tls.Config
	if err == nil {
		serverTLS, err = s.open(options.Ephemeral)
	}
	if err != nil {
		if listener != nil {
			err = errors.Join(err, listener.Close())
		}
		return nil, err
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	s.http = serve.Start(listener, serverTLS, s.handler(options.Routes), s.log)
	s.done.Go(func() { s.leadWhenElected(ctx) })
	s.done.Go(func() { s.keepArtifacts(ctx) })
	s.log.Info("manager started", "id", s.cfg.ID, "url", s.cfg.URL)
	return s, nil
}

// open readies everything but the API, and returns the API's TLS configuration if it has one.
func (s *Server) open(ephemeral bool) (*tls.Config, error) {
	credentials, err := config.LoadCredentials(s.cfg.CredentialsDir)
	if err != nil {
		return nil, err
	}
	s.keys, s.metrics = newKeys(credentials), newMetrics(s)
	raftHost, _, _ := net.SplitHostPort(s.cfg.RaftAddress) // Complete has checked it.
	certificate := credentials.Authority.Source(auth.Identity{Kind: auth.Manager, Name: s.cfg.ID, Hosts: []string{hostOf(s.cfg.URL), raftHost}}, time.Now)
	mutual, err := credentials.Authority.MutualTLS(certificate)
	if err != nil {
		return nil, err
	}
	s.peers = peerTransport(mutual.Clone())
	if s.nodes, err = client.NewNodes(credentials.Authority.CertificatePEM(), ""); err != nil {
		return nil, err
	}

	member := replicaConfig(s.cfg, s.log)
	member.TLS, member.Ephemeral, member.Registry = mutual, ephemeral, s.metrics.registry
	if s.replica, err = replica.Open(member, s.machine); err != nil {
		return nil, err
	}
	// The replica has locked the directory, so no other process is writing artifacts.
	files, err := blob.Open(filepath.Join(s.cfg.DataDir, "artifacts"), blob.Options{Sync: !ephemeral})
	if err != nil {
		return nil, errors.Join(err, s.replica.Close())
	}
	s.artifacts = artifact.New(files, s.peers, s.keys.Root.Sign(auth.Claims{Kind: auth.Manager, Subject: s.cfg.ID}), s.otherVoters)
	if strings.HasPrefix(s.cfg.URL, "https:") {
		return auth.ServerTLS(certificate), nil
	}
	return nil, nil
}

func replicaConfig(cfg config.Manager, log *slog.Logger) replica.Config {
	member := replica.Config{
		ID: cfg.ID, Address: cfg.RaftAddress, URL: cfg.URL, Listen: cfg.RaftListen, Dir: filepath.Join(cfg.DataDir, "raft"), Log: log,
	}
	for _, founder := range cfg.Founders {
		member.Founders = append(member.Founders, replica.Member{ID: founder.ID, Address: founder.RaftAddress, Voter: true})
	}
	return member
}

func peerTransport(tlsConfig *tls.Config) *http.Transport {
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		TLSClientConfig: tlsConfig, TLSHandshakeTimeout: 5 * time.Second, DisableCompression: true,
		Protocols: new(http.Protocols),
		HTTP2:     &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 5 * time.Second},
	}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

// hostOf returns the host of a URL that has been checked.
func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

// Wait returns nil when ctx ends, or the error that has made the manager useless. Either way, call Close.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.http.Failed():
		return err
	case <-s.replica.Failed():
		return s.replica.Err()
	}
}

// Close stops the manager. Containers run on.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() error {
	s.stop()
	err := errors.Join(s.http.Close(), s.replica.Close())
	s.done.Wait()
	s.peers.CloseIdleConnections()
	s.nodes.Close()
	return err
}

// ready says why the manager cannot serve.
func (s *Server) ready() error {
	switch leader := s.replica.Leader(); {
	case leader == "":
		return errors.New("this manager knows no leader")
	case leader == s.cfg.ID && s.term.Load() == nil:
		return errors.New("this manager is taking over as the leader")
	case !s.replica.Current() && leader != s.cfg.ID:
		return errors.New("this manager is catching up")
	}
	return nil
}

// broadcast wakes any number of waiters. Its zero value is ready.
type broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// wait returns a channel that the next wake closes.
func (b *broadcast) wait() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (b *broadcast) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
