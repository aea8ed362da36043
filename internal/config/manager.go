// Package config reads and writes the daemons' configuration and credentials.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/tomlfile"
	"github.com/bobbin/bobbin/internal/units"
)

// The ports that set-up uses unless told otherwise.
const (
	ManagerPort = 7070
	RaftPort    = 7071
	NodePort    = 7072
)

// Peer says where a manager is.
type Peer struct {
	ID          string `toml:"id"`
	URL         string `toml:"url"`
	RaftAddress string `toml:"raft_address"`
}

// Manager is a ResourceManager's configuration file.
type Manager struct {
	Version int `toml:"version"`
	Peer
	// Listen and RaftListen are the addresses to bind, if they are not those of URL and RaftAddress.
	Listen     string `toml:"listen,omitempty"`
	RaftListen string `toml:"raft_listen,omitempty"`

	DataDir        string `toml:"data_dir"`
	CredentialsDir string `toml:"credentials_dir"`
	// Owner is the user who set the cluster up.
	Owner string `toml:"owner"`

	// NodeTimeout is how long a node may be silent before its work runs elsewhere.
	NodeTimeout         units.Duration `toml:"node_timeout,omitempty"`
	HistoryAge          units.Duration `toml:"history_age,omitempty"`
	HistoryApplications int            `toml:"history_applications,omitempty"`

	// Founders are the cluster's first managers, the same list on each. A manager that
	// is not among them waits for `bobbin manager add`.
	Founders []Peer `toml:"founders,omitempty"`
}

// LoadManager reads, completes and checks a manager's file.
func LoadManager(path string) (Manager, error) {
	var m Manager
	if err := tomlfile.Read(path, &m); err != nil {
		return Manager{}, err
	}
	if err := cmp.Or(tomlfile.Resolve(path, &m.DataDir, &m.CredentialsDir), m.Complete()); err != nil {
		return Manager{}, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Complete fills in the defaults, and refuses what cannot work.
func (m *Manager) Complete() error {
	if err := cmp.Or(m.Check(), api.CheckName("owner", m.Owner)); err != nil {
		return err
	}
	m.URL = strings.TrimSuffix(m.URL, "/")
	var err error
	if m.Listen, err = listenAddress(m.URL, m.Listen); err != nil {
		return err
	}
	m.RaftListen = cmp.Or(m.RaftListen, bindAddress(m.RaftAddress))
	m.NodeTimeout = cmp.Or(m.NodeTimeout, units.Duration(10*time.Second))
	m.HistoryAge = cmp.Or(m.HistoryAge, units.Duration(14*24*time.Hour))
	m.HistoryApplications = cmp.Or(m.HistoryApplications, 10_000)
	switch {
	case m.DataDir == "":
		return errors.New("data_dir is missing")
	case m.CredentialsDir == "":
		return errors.New("credentials_dir is missing")
	case m.NodeTimeout < units.Duration(time.Second):
		return errors.New("node_timeout must be at least 1s")
	case m.HistoryApplications < 0:
		return errors.New("history_applications must be positive")
	}
	return checkFounders(m.Founders)
}

// Check refuses a peer that others could not reach.
func (p Peer) Check() error {
	if err := api.CheckName("manager", p.ID); err != nil {
		return fmt.Errorf("id: %w", err)
	}
	if _, err := client.ParseURL(p.URL); err != nil {
		return fmt.Errorf("url: %w", err)
	}
	if host, port, err := net.SplitHostPort(p.RaftAddress); err != nil || host == "" || port == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("raft_address %q must be the HOST:PORT at which other managers reach this one", p.RaftAddress)
	}
	return nil
}

func checkFounders(founders []Peer) error {
	if len(founders) > 0 && !slices.Contains([]int{1, 3, 5}, len(founders)) {
		return fmt.Errorf("a cluster starts with 1, 3 or 5 managers, not %d", len(founders))
	}
	for i, founder := range founders {
		if err := founder.Check(); err != nil {
			return fmt.Errorf("founders: %w", err)
		}
		if slices.ContainsFunc(founders[:i], func(p Peer) bool {
			return p.ID == founder.ID || p.URL == founder.URL || p.RaftAddress == founder.RaftAddress
		}) {
			return fmt.Errorf("founders: the id or an address of %s is given twice", founder.ID)
		}
	}
	return nil
}

// listenAddress returns the address to bind for a daemon's URL.
func listenAddress(url, listen string) (string, error) {
	parsed, err := client.ParseURL(url)
	if err != nil {
		return "", fmt.Errorf("url: %w", err)
	}
	if net.ParseIP(parsed.Hostname()).IsUnspecified() {
		return "", fmt.Errorf("url %s must name the host at which others reach this daemon", url)
	}
	listen = cmp.Or(listen, bindAddress(parsed.Host))
	host, _, err := net.SplitHostPort(listen)
	if err != nil {
		return "", fmt.Errorf("listen %q is not of the form HOST:PORT", listen)
	}
	if parsed.Scheme == "http" && !auth.IsLoopback(host) {
		return "", fmt.Errorf("listen %s is not on loopback, so url must use https", listen)
	}
	return listen, nil
}

// bindAddress binds every interface for a host name, which often resolves to loopback on its own machine.
func bindAddress(advertised string) string {
	host, port, _ := net.SplitHostPort(advertised)
	if net.ParseIP(host) != nil || auth.IsLoopback(host) {
		return advertised
	}
	return ":" + port
}
