package client

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
)

// Nodes calls NodeManagers with one token. Calls are tried once, and have no
// deadline but their context's: only the caller knows when a node is lost.
type Nodes struct {
	token     string
	transport *http.Transport
}

// NewNodes trusts the nodes that the authority, given as PEM, vouches for.
func NewNodes(ca []byte, token string) (*Nodes, error) {
	tlsConfig, err := auth.ClientTLS(ca, auth.Node)
	if err != nil {
		return nil, err
	}
	// HTTP/1.1, because it lets a node send files without copying them.
	return &Nodes{token: token, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 5 * time.Second,
		DisableCompression:  true,
		MaxIdleConns:        256,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     30 * time.Second,
	}}, nil
}

// WithToken returns a Nodes with another credential that shares n's connections.
func (n *Nodes) WithToken(token string) *Nodes { return &Nodes{token: token, transport: n.transport} }

// At returns the RPC client of the node at url.
func (n *Nodes) At(url string) pbconnect.ContainerServiceClient {
	return pbconnect.NewContainerServiceClient(newRPC(n, url, func(_ context.Context, call func() error) error { return plain(call()) }))
}

// Do sends a plain HTTP request with the token.
func (n *Nodes) Do(request *http.Request) (*http.Response, error) {
	identify(request.Header, n.token)
	return n.transport.RoundTrip(request)
}

// Close closes idle connections.
func (n *Nodes) Close() { n.transport.CloseIdleConnections() }
