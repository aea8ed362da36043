package nodemanager

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/durable"
	"github.com/bobbin/bobbin/nodemanager/internal/localize"
)

const credentialsVersion = 1

// credentials are stored so that a node which restarts can serve while the managers are down.
type credentials struct {
	Version     int    `json:"version"`
	Identity    string `json:"identity"`
	Name        string `json:"name,omitempty"`
	URL         string `json:"url,omitempty"`
	Token       string `json:"token,omitempty"`
	Key         []byte `json:"key,omitempty"` // PKCS #8
	Certificate []byte `json:"certificate,omitempty"`
}

// membership is the node's standing in its cluster. It is safe for concurrent use.
type membership struct {
	cfg      config.Node
	host     string // of the node's URL
	durable  bool
	managers *client.Client // without a token

	mu          sync.Mutex // held while the credentials change
	credentials credentials
	node        atomic.Pointer[client.Client] // with the node's token; nil until it has joined
	certificate atomic.Pointer[tls.Certificate]
}

func newMembership(cfg config.Node, cluster client.Config, learned []string, durable bool, log *slog.Logger) (m *membership, err error) {
	url, err := client.ParseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	m = &membership{cfg: cfg, host: url.Hostname(), durable: durable}
	cluster.Managers = m.withConfigured(learned)
	if m.managers, err = client.New(cluster); err != nil {
		return nil, err
	}
	m.managers.Patience = 0
	m.managers.OnTrouble = func(err error) { log.Warn("waiting for the managers; containers go on", "cause", err) }

	data, err := os.ReadFile(m.path())
	if errors.Is(err, fs.ErrNotExist) {
		return m, m.adopt(credentials{Version: credentialsVersion, Identity: rand.Text()}, true)
	} else if err != nil {
		return nil, err
	}
	var stored credentials
	if err = json.Unmarshal(data, &stored); stored.Version > credentialsVersion {
		return nil, fmt.Errorf("%s has format %d, but this release reads up to %d", m.path(), stored.Version, credentialsVersion)
	}
	if stored.Name != cfg.Name || stored.URL != cfg.URL {
		stored = credentials{Version: credentialsVersion, Identity: stored.Identity}
	}
	if err = errors.Join(err, m.adopt(stored, false)); err != nil {
		return nil, fmt.Errorf("%s is damaged; remove it, and the node joins again: %w", m.path(), err)
	}
	return m, nil
}

func (m *membership) path() string { return filepath.Join(m.cfg.StateDir, "credentials") }

// withConfigured keeps the configured managers as a last resort, in case all the learned ones are replaced while the node is away.
func (m *membership) withConfigured(learned []string) []string {
	urls := slices.Clone(learned)
	for _, url := range m.cfg.Managers {
		if !slices.Contains(urls, url) {
			urls = append(urls, url)
		}
	}
	return urls
}

func (m *membership) adopt(c credentials, store bool) error {
	if store {
		write := os.WriteFile
		if m.durable {
			write = durable.WriteFile
		}
		data, err := json.Marshal(c)
		if err = errors.Join(err, write(m.path(), data, 0o600)); err != nil {
			return err
		}
	}
	if c.Certificate != nil {
		key, keyErr := x509.ParsePKCS8PrivateKey(c.Key)
		leaf, err := x509.ParseCertificate(c.Certificate)
		if err = errors.Join(keyErr, err); err != nil {
			return err
		}
		m.certificate.Store(&tls.Certificate{Certificate: [][]byte{c.Certificate}, PrivateKey: key, Leaf: leaf})
	}
	if m.credentials = c; c.Token != "" {
		m.node.Store(m.managers.WithToken(c.Token))
	}
	return nil
}

func (m *membership) usesTLS() bool { return strings.HasPrefix(m.cfg.URL, "https:") }

func (m *membership) serverTLS() *tls.Config {
	if !m.usesTLS() {
		return nil
	}
	return auth.ServerTLS(func() (*tls.Certificate, error) {
		if certificate := m.certificate.Load(); certificate != nil {
			return certificate, nil
		}
		return nil, errors.New("the node has not joined its cluster yet")
	})
}

// newKey returns a private and a public key as DER, or nothing for a node that serves plain HTTP.
func (m *membership) newKey() (private, public []byte, err error) {
	if !m.usesTLS() {
		return nil, nil, nil
	}
	var key crypto.Signer
	if key, err = auth.NewPrivateKey(); err != nil {
		return nil, nil, err
	}
	if private, err = x509.MarshalPKCS8PrivateKey(key); err != nil {
		return nil, nil, err
	}
	public, err = x509.MarshalPKIXPublicKey(key.Public())
	return private, public, err
}

// join trades the join token, which is read only now, for the node's own credentials.
func (m *membership) join(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	cluster, err := client.ReadConfig(m.cfg.Managers, m.cfg.CAFile, m.cfg.JoinTokenFile)
	if err != nil {
		return api.Errorf(connect.CodeInvalidArgument, "join_token_file: %w", err)
	}
	private, public, err := m.newKey()
	if err != nil {
		return err
	}
	c := credentials{Version: credentialsVersion, Identity: m.credentials.Identity, Name: m.cfg.Name, URL: m.cfg.URL, Key: private}
	joined, err := m.managers.WithToken(cluster.Token).Tracker().Join(ctx,
		&pb.JoinRequest{Name: c.Name, Identity: c.Identity, Url: c.URL, PublicKey: public})
	if err != nil {
		return err
	}
	if c.Token = joined.GetToken(); m.usesTLS() {
		c.Certificate = joined.GetCertificate()
	}
	return m.adopt(c, true)
}

// renew replaces the certificate if it is due. Connections that are open stay so.
func (m *membership) renew(ctx context.Context, now time.Time) error {
	certificate, node := m.certificate.Load(), m.node.Load()
	if certificate == nil || node == nil || now.Before(auth.RenewAt(certificate.Leaf)) {
		return nil
	}
	private, public, err := m.newKey()
	if err != nil {
		return err
	}
	renewed, err := node.Tracker().RenewCertificate(ctx, &pb.RenewCertificateRequest{PublicKey: public})
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.credentials
	c.Key, c.Certificate = private, renewed.GetCertificate()
	return m.adopt(c, true)
}

// download waits out a loss of quorum, since the container would fare no better on another node.
func (m *membership) download(ctx context.Context, key blob.Key, save func(io.Reader) error) error {
	node := m.node.Load()
	if node == nil {
		return errors.New("the node has not joined its cluster yet")
	}
	err := node.Get(ctx, api.UserArtifactPath(key.Owner, key.SHA256), save)
	switch {
	case api.Code(err) == connect.CodeNotFound:
		return localize.Bad(fmt.Errorf("the managers do not have artifact %s; upload it, and name it in the application's spec", key.SHA256))
	case errors.Is(err, blob.ErrMismatch):
		return localize.Bad(fmt.Errorf("the managers' copy of the artifact is damaged: %w", err))
	}
	return err
}
