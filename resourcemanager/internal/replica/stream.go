package replica

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// The Raft port speaks two protocols, chosen in the TLS handshake.
const (
	protocolRaft   = "bobbin-raft/1"
	protocolStatus = "bobbin-status/1" // the server sends one Status, as JSON

	handshakeTimeout = 10 * time.Second
)

// stream is the library's StreamLayer over mutual TLS.
type stream struct {
	replica  *Replica
	listener net.Listener // nil if the replica is ephemeral
	accepted chan net.Conn

	closed context.Context // every connection ends with it
	close  context.CancelFunc
}

func listen(r *Replica) (*stream, error) {
	s := &stream{replica: r, accepted: make(chan net.Conn)}
	if !r.config.Ephemeral {
		var err error
		if s.listener, err = net.Listen("tcp", r.config.Listen); err != nil {
			return nil, err
		}
	}
	s.closed, s.close = context.WithCancel(context.Background())
	if s.listener != nil {
		r.done.Go(s.accept)
	}
	return s, nil
}

func (s *stream) accept() {
	config := s.replica.config.TLS.Clone()
	config.NextProtos, config.SessionTicketsDisabled = []string{protocolRaft, protocolStatus}, true
	for {
		conn, err := s.listener.Accept()
		if err == nil {
			go s.greet(tls.Server(conn, config))
		} else if !pause(s.closed, 50*time.Millisecond) {
			return
		}
	}
}

func (s *stream) greet(conn *tls.Conn) {
	ctx, cancel := context.WithTimeout(s.closed, handshakeTimeout)
	defer cancel()
	if conn.HandshakeContext(ctx) == nil {
		switch conn.ConnectionState().NegotiatedProtocol {
		case protocolRaft:
			// A connection that breaks may be the first sign that the leader has died.
			select {
			case s.accepted <- s.own(conn, func() { signal(s.replica.election.suspect) }):
				return
			case <-ctx.Done():
			}
		case protocolStatus:
			if running := s.replica.running.Load(); running != nil {
				_ = json.NewEncoder(conn).Encode(s.replica.status(running)) // The asker notices.
			}
		}
	}
	_ = conn.Close() // There is nobody to tell.
}

// ownedConn is closed with the stream, which the library would not do.
type ownedConn struct {
	*tls.Conn
	release func()
}

func (s *stream) own(conn *tls.Conn, onClose func()) net.Conn {
	stop := context.AfterFunc(s.closed, func() { _ = conn.NetConn().Close() })
	return &ownedConn{Conn: conn, release: sync.OnceFunc(func() {
		stop()
		onClose()
	})}
}

func (c *ownedConn) Close() error {
	c.release()
	return c.NetConn().Close() // TLS's own farewell could wait for a peer that is paused.
}

func (s *stream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closed.Done():
		return nil, net.ErrClosed
	}
}

func (s *stream) Close() (err error) {
	if s.listener != nil {
		err = s.listener.Close()
	}
	s.close()
	return err
}

type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }

func (s *stream) Addr() net.Addr { return advertised(s.replica.config.Address) }

func (s *stream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.closed, min(timeout, silenceTimeout))
	defer cancel()
	conn, err := dial(ctx, s.replica.config.TLS, string(address), protocolRaft)
	if err != nil {
		return nil, err
	}
	return s.own(conn, func() {}), nil
}

func dial(ctx context.Context, mutual *tls.Config, address, protocol string) (*tls.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	config := mutual.Clone()
	config.ServerName, config.NextProtos = host, []string{protocol}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return secured, nil
}

// Probe asks the manager at a Raft address for its Status, and gives it a second to answer.
func (r *Replica) Probe(ctx context.Context, address string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := dial(ctx, r.config.TLS, address, protocolStatus)
	if err != nil {
		return Status{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })()
	var status Status
	err = json.NewDecoder(io.LimitReader(conn, 1<<20)).Decode(&status)
	return status, err
}
