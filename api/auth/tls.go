package auth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

// Source returns a daemon's current certificate. It is asked at each handshake, so renewal needs no restart.
type Source func() (*tls.Certificate, error)

// Source returns a Source that issues its own certificate on first use, and again when it is due.
func (a *Authority) Source(who Identity, now func() time.Time) Source {
	var (
		mu      sync.Mutex
		current *tls.Certificate
	)
	return func() (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if current != nil && now().Before(RenewAt(current.Leaf)) {
			return current, nil
		}
		key, err := NewPrivateKey()
		if err != nil {
			return nil, err
		}
		der, err := a.Issue(who, key.Public(), now())
		if err != nil {
			return nil, err
		}
		leaf, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		current = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
		return current, nil
	}
}

// ServerTLS serves with the source's certificate; callers prove themselves with tokens.
func ServerTLS(source Source) *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return source() },
	}
}

// ClientTLS trusts only the authority, and only its certificates of one kind,
// so that a node cannot pose as a manager. With no authority it trusts nobody.
func ClientTLS(authorityPEM []byte, peer Kind) (*tls.Config, error) {
	pool := x509.NewCertPool()
	if len(authorityPEM) > 0 && !pool.AppendCertsFromPEM(authorityPEM) {
		return nil, errors.New("the CA file holds no PEM certificate")
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		RootCAs:    pool,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) > 0 && slices.Contains(state.PeerCertificates[0].Subject.OrganizationalUnit, string(peer)) {
				return nil
			}
			return &tls.CertificateVerificationError{Err: fmt.Errorf("the peer's certificate is not a %s's", peer)}
		},
	}, nil
}

// MutualTLS is for both ends of a connection between managers. A client sets ServerName on a clone.
func (a *Authority) MutualTLS(source Source) (*tls.Config, error) {
	config, err := ClientTLS(a.CertificatePEM(), Manager)
	if err != nil {
		return nil, err
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	config.GetCertificate = ServerTLS(source).GetCertificate
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return source() }
	return config, nil
}

// IsLoopback reports whether traffic to a host stays on this machine, and so may go without TLS.
func IsLoopback(host string) bool {
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
