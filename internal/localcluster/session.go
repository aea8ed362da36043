package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bobbin/bobbin/api/client"
)

// Session is a client's hold on the cluster that it submits to.
type Session struct {
	*client.Client
	// Private is set if the cluster runs inside this process, and ends with the session.
	Private bool

	private *private
}

// Open connects to the cluster that --cluster names, or the configured one. If there
// is none and allowPrivate is set, it says so on stderr and starts a private one.
func Open(ctx context.Context, cluster string, allowPrivate bool, stderr io.Writer) (*Session, error) {
	c, err := client.Dial(cluster)
	if !errors.Is(err, client.ErrNoCluster) || !allowPrivate {
		if err != nil {
			return nil, err
		}
		return &Session{Client: c}, nil
	}
	p, err := startPrivate(ctx, stderr)
	if err != nil {
		return nil, fmt.Errorf("start a private cluster: %w", err)
	}
	fmt.Fprintln(stderr, "no cluster is configured, so this runs on a private one that ends with it")
	return &Session{Client: p.client, Private: true, private: p}, nil
}

// Close ends the session. A private cluster is removed; if failed is set, its
// containers' logs are kept first, and stderr is told where.
func (s *Session) Close(failed bool) error {
	defer s.Client.Close()
	if s.private == nil {
		return nil
	}
	return s.private.close(failed)
}
