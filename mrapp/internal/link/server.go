package link

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api/auth"
)

// noPin stands in an invitation for the certificate of a link without TLS.
const noPin = "-"

// Server is a master's end of its links.
type Server struct {
	listener     net.Listener
	address, pin string
	serving      sync.WaitGroup

	mu      sync.Mutex
	invited map[string]invitation // by the task's secret
	open    map[net.Conn]bool     // nil once closed
}

type invitation struct {
	answer string
	serve  func(*Peer)
}

// Listen accepts links on a free port of the host by which other nodes know this one.
func Listen(host string) (*Server, error) {
	local := ":0" // The name may be that of a gateway.
	if auth.IsLoopback(host) {
		local = net.JoinHostPort(host, "0")
	}
	listener, err := net.Listen("tcp", local)
	if err != nil {
		return nil, fmt.Errorf("listen for tasks: %w", err)
	}
	return serve(listener, host, !auth.IsLoopback(host))
}

func serve(listener net.Listener, host string, encrypt bool) (*Server, error) {
	_, port, _ := net.SplitHostPort(listener.Addr().String()) // A TCP address has one.
	s := &Server{
		listener: listener, address: net.JoinHostPort(host, port), pin: noPin,
		invited: map[string]invitation{}, open: map[net.Conn]bool{},
	}
	if encrypt {
		public, private, _ := ed25519.GenerateKey(nil) // The default source never fails.
		certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
		if err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		s.pin = pinOf(certificate)
		s.listener = tls.NewListener(listener, &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
			MinVersion:   tls.VersionTLS13, SessionTicketsDisabled: true,
		})
	}
	s.serving.Go(s.accept)
	return s, nil
}

func pinOf(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

// Invite returns the secret text with which one task can connect. Serve then
// runs on a goroutine of its own, and the link closes when it returns.
func (s *Server) Invite(serve func(*Peer)) (text string, withdraw func()) {
	secret, answer := rand.Text()[:secretBytes], rand.Text()[:secretBytes]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.invited[secret] = invitation{answer, serve}
	return fmt.Sprint(s.address, " ", s.pin, " ", secret, " ", answer), func() { s.redeem(secret) }
}

func (s *Server) redeem(secret string) (invitation, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.invited[secret]
	delete(s.invited, secret)
	return found, ok
}

// Close ends every link, and waits for their goroutines.
func (s *Server) Close() {
	_ = s.listener.Close() // Nothing was written.
	s.mu.Lock()
	open := s.open
	s.open = nil
	s.mu.Unlock()
	for conn := range open {
		_ = conn.Close() // Its task is no longer wanted.
	}
	s.serving.Wait()
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Out of descriptors: the caller waits in the backlog.
			time.Sleep(50 * time.Millisecond)
			continue
		}
		s.serving.Go(func() {
			defer conn.Close()
			if s.track(conn, true) {
				defer s.track(conn, false)
				s.greet(conn)
			}
		})
	}
}

// track adds or removes a connection, and reports whether the server is open.
func (s *Server) track(conn net.Conn, add bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.open, conn); add && s.open != nil {
		s.open[conn] = true
	}
	return s.open != nil
}

func (s *Server) greet(conn net.Conn) {
	var secret [secretBytes]byte
	if conn.SetDeadline(time.Now().Add(handshakeTimeout)) != nil {
		return
	}
	if _, err := io.ReadFull(conn, secret[:]); err != nil {
		return
	}
	found, ok := s.redeem(string(secret[:]))
	if !ok || conn.SetDeadline(time.Time{}) != nil {
		return
	}
	peer := &Peer{newStream(conn, bufio.NewReader(conn))}
	_, _ = peer.out.WriteString(found.answer) // It leaves with the assignment.
	found.serve(peer)
}

// stream is gob in both directions. Sending is safe for concurrent use.
type stream struct {
	conn    net.Conn
	decoder *gob.Decoder

	mu      sync.Mutex
	out     *bufio.Writer
	encoder *gob.Encoder
}

func newStream(conn net.Conn, in *bufio.Reader) *stream {
	out := bufio.NewWriter(conn)
	return &stream{conn: conn, decoder: gob.NewDecoder(in), out: out, encoder: gob.NewEncoder(out)}
}

func send[T any](s *stream, message T) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.encoder.Encode(message); err != nil {
		return err
	}
	return s.out.Flush()
}

func receive[T any](s *stream) (message T, err error) {
	err = s.decoder.Decode(&message)
	return message, err
}

// Peer is a task as its master sees it.
type Peer struct{ *stream }

// Assign must come first.
func (p *Peer) Assign(a Assignment) error { return send(p.stream, a) }

// Tell sends a reducer news of map outputs.
func (p *Peer) Tell(outputs Outputs) error { return send(p.stream, outputs) }

// Next waits for the task's next message.
func (p *Peer) Next() (Update, error) { return receive[Update](p.stream) }

// Close ends the link, and any call that waits on it.
func (s *stream) Close() error { return s.conn.Close() }
