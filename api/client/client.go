// Package client calls a Bobbin cluster. It finds the leader, and repeats calls across failovers.
package client

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/cenkalti/backoff/v7"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
)

// BaseURL stands for the leader in requests given to Client.Do.
const BaseURL = "http://leader"

// A manager that is silent for pingAfter is pinged, and given up after pingTimeout more.
// That is how a call leaves a leader that is paused or cut off.
const (
	pingAfter    = time.Second
	pingTimeout  = 1500 * time.Millisecond
	troubleAfter = 3 * time.Second // longer than a failover takes
)

// ErrUnreachable marks a call that found no leader within the client's patience. It may or may not have taken effect.
var ErrUnreachable = errors.New("the cluster cannot be reached")

// Client calls the managers. It is safe for concurrent use.
// Errors carry a code (see api.Code), and their text is the cause alone.
type Client struct {
	pbconnect.ClientServiceClient

	// Patience is how long a call is retried while no leader answers; 0 is for ever.
	Patience time.Duration
	// OnTrouble, if set, is told once per call that has found no leader for a few seconds.
	OnTrouble func(error)

	token    string
	http     *http.Client
	upgrader *http.Transport // HTTP/1.1, for duplex connections
	leader   *leaderFinder
	rpc      *connect.Client
}

// New returns a client that has not connected yet, with a Patience of ten seconds.
func New(config Config) (*Client, error) {
	leader, err := newLeaderFinder(config.Managers)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := auth.ClientTLS(config.CA, auth.Manager)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: pingTimeout}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: pingAfter + pingTimeout,
		DisableCompression:  true,
		IdleConnTimeout:     time.Minute,
		Protocols:           new(http.Protocols),
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	}
	upgrader := &http.Transport{
		DialContext: transport.DialContext, TLSClientConfig: tlsConfig.Clone(), TLSHandshakeTimeout: transport.TLSHandshakeTimeout,
		ResponseHeaderTimeout: pingAfter + pingTimeout, DisableCompression: true, DisableKeepAlives: true,
		ReadBufferSize: 512, WriteBufferSize: 512,
	}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	base := &Client{Patience: 10 * time.Second, http: &http.Client{Transport: transport}, upgrader: upgrader, leader: leader}
	return base.WithToken(config.Token), nil
}

// Dial is Load followed by New.
func Dial(cluster string) (*Client, error) {
	config, err := Load(cluster)
	if err != nil {
		return nil, err
	}
	return New(config)
}

// WithToken returns a client with another credential that shares c's connections and knowledge of the leader.
func (c *Client) WithToken(token string) *Client {
	d := &Client{Patience: c.Patience, OnTrouble: c.OnTrouble, token: token, http: c.http, upgrader: c.upgrader, leader: c.leader}
	d.rpc = newRPC(d, BaseURL, d.Retry)
	d.ClientServiceClient = pbconnect.NewClientServiceClient(d.rpc)
	return d
}

// Clone returns a client like c whose Patience and OnTrouble can be set apart from c's.
func (c *Client) Clone() *Client { return c.WithToken(c.token) }

// Admin returns the calls that need an administrator's token.
func (c *Client) Admin() pbconnect.AdminServiceClient { return pbconnect.NewAdminServiceClient(c.rpc) }

// Master returns the calls that need a master's token.
func (c *Client) Master() pbconnect.MasterServiceClient {
	return pbconnect.NewMasterServiceClient(c.rpc)
}

// Tracker returns the calls that nodes make.
func (c *Client) Tracker() pbconnect.TrackerServiceClient {
	return pbconnect.NewTrackerServiceClient(c.rpc)
}

// SetManagers replaces the managers' URLs, for this client and those that share with it.
func (c *Client) SetManagers(urls []string) error { return c.leader.setManagers(urls) }

// Leader returns the URL of the manager that the next call will go to.
func (c *Client) Leader() string { return c.leader.guess().String() }

// Close closes idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Retry repeats call while it fails with the code unavailable, for at most Patience.
func (c *Client) Retry(ctx context.Context, call func() error) error {
	pause := backoff.ExponentialBackOff{
		InitialInterval: 2 * time.Millisecond, Multiplier: 2, MaxInterval: 100 * time.Millisecond, RandomizationFactor: 0.3,
	}
	var since time.Time
	for tries, told := 1, false; ; tries++ {
		err := call()
		if err == nil || api.Code(err) != connect.CodeUnavailable {
			return plain(err)
		}
		if tries == 1 {
			since = time.Now()
			continue // Usually a follower that named the leader.
		}
		waited := time.Since(since)
		if c.Patience > 0 && waited > c.Patience {
			return c.unreachable(err)
		}
		if waited > troubleAfter && !told {
			told, pause.MaxInterval = true, 500*time.Millisecond
			if c.OnTrouble != nil {
				c.OnTrouble(c.unreachable(err))
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause.NextBackOff()):
		}
	}
}

func (c *Client) unreachable(last error) error {
	why := c.leader.troubles()
	if why == "" {
		why = plain(last).Error()
	}
	return plain(api.Errorf(connect.CodeUnavailable, "%w: %s", ErrUnreachable, why))
}
