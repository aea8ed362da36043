package driver

import (
	"context"
	"net"
	"time"
)

const (
	dialTimeout = 10 * time.Second
	// StallTimeout is how long a server may leave a connection without traffic.
	StallTimeout = time.Minute
)

// Dial makes a connection that fails when it stalls, so that the caller can
// retry. A limit on whole requests would end large transfers that are going well.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

// watchedConn moves both deadlines at each call, since a read may be waiting while a long write goes on.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(StallTimeout)) // a closed connection fails the read too
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(StallTimeout))
	return c.Conn.Write(p)
}
