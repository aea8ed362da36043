package resourcemanager

import (
	"context"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

const (
	minIdentityBytes = 16
	// maxBacklog is how many messages may wait for a node before its stream is given up.
	maxBacklog = 4096
)

// trackerService is what nodes call.
type trackerService struct{ *Server }

func (s trackerService) Join(ctx context.Context, request *pb.JoinRequest) (*pb.JoinResponse, error) {
	if len(request.GetIdentity()) < minIdentityBytes {
		return nil, api.Errorf(connect.CodeInvalidArgument, "a node's identity must be a random secret of at least %d characters", minIdentityBytes)
	}
	name, identity := request.GetName(), hex.EncodeToString(auth.Digest(request.GetIdentity())[:16])
	response := &pb.JoinResponse{Token: s.keys.Root.Sign(auth.Claims{Kind: auth.Node, Subject: name, ID: identity})}
	if len(request.GetPublicKey()) > 0 {
		var err error
		if response.Certificate, err = s.certify(name, request.GetUrl(), request.GetPublicKey()); err != nil {
			return nil, err
		}
	}
	return response, callOf(ctx).term.do(ctx, func(l *leader.Leader) error { return l.Join(name, identity, request.GetUrl()) })
}

func (s trackerService) RenewCertificate(ctx context.Context, request *pb.RenewCertificateRequest) (*pb.RenewCertificateResponse, error) {
	claims := callOf(ctx).claims
	url, err := ask(ctx, func(l *leader.Leader) (string, error) {
		n, err := l.State().JoinedNode(claims.Subject, claims.ID)
		if err != nil {
			return "", err
		}
		return n.URL, nil
	})
	if err != nil {
		return nil, err
	}
	certificate, err := s.certify(claims.Subject, url, request.GetPublicKey())
	return &pb.RenewCertificateResponse{Certificate: certificate}, err
}

func (s *Server) certify(name, url string, publicKey []byte) ([]byte, error) {
	if err := leader.CheckURL(url); err != nil {
		return nil, refuseArgument(err)
	}
	key, err := x509.ParsePKIXPublicKey(publicKey)
	if err != nil {
		return nil, api.Errorf(connect.CodeInvalidArgument, "the public key is not PKIX in DER: %w", err)
	}
	certificate, err := s.keys.Authority.Issue(auth.Identity{Kind: auth.Node, Name: name, Hosts: []string{hostOf(url)}}, key, time.Now())
	return certificate, refuseArgument(err)
}

// Attend costs one goroutine for each node, and another only while a message is on its way out.
func (s trackerService) Attend(ctx context.Context, bidi *connect.BidiStream[pb.NodeMessage, pb.ManagerMessage]) error {
	c := callOf(ctx)
	t, stream := c.term, &nodeStream{server: s.Server, call: c, bidi: bidi}
	defer context.AfterFunc(t.ctx, func() { stream.end(errDeposed()) })()
	message, err := bidi.Receive()
	if err != nil {
		return stream.finish(err)
	}
	var session *leader.Session
	err = t.tell(ctx, func(l *leader.Leader) (err error) {
		if session, err = l.Attend(c.claims.Subject, c.claims.ID, message); err == nil {
			t.streams[session] = stream
		}
		return err
	})
	if err != nil {
		return err
	}
	for {
		if message, err = bidi.Receive(); err != nil {
			break
		}
		mustDrain := false
		_, _ = t.enter(func(l *leader.Leader) error {
			if answer := l.Heard(session, message); answer != nil {
				mustDrain = stream.enqueue(leader.Delivery{Message: answer})
			}
			return nil
		})
		if mustDrain {
			stream.drain()
		}
	}
	_, _ = t.enter(func(l *leader.Leader) error {
		l.Leave(session)
		delete(t.streams, session)
		return nil
	})
	return stream.finish(err)
}

// nodeStream sends to one node, in order, without ever holding up the term.
type nodeStream struct {
	server *Server
	call   *call
	bidi   *connect.BidiStream[pb.NodeMessage, pb.ManagerMessage]
	sender sync.WaitGroup

	mu       sync.Mutex
	backlog  []leader.Delivery
	draining bool
	ended    error
}

// enqueue reports whether the caller must see to it that drain runs.
func (n *nodeStream) enqueue(delivery leader.Delivery) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.ended != nil:
		return false
	case delivery.Close != nil:
		n.endLocked(delivery.Close)
		return false
	case len(n.backlog) >= maxBacklog:
		n.endLocked(api.Errorf(connect.CodeUnavailable, "the node does not read its messages"))
		return false
	}
	if n.backlog = append(n.backlog, delivery); n.draining {
		return false
	}
	n.draining = true
	n.sender.Add(1)
	return true
}

func (n *nodeStream) drain() {
	defer n.sender.Done()
	for {
		n.mu.Lock()
		backlog := n.backlog
		n.backlog, n.draining = nil, len(backlog) > 0
		n.mu.Unlock()
		if len(backlog) == 0 {
			return
		}
		for _, delivery := range backlog {
			if err := n.bidi.Send(n.sign(delivery)); err != nil {
				n.end(err)
				break
			}
		}
	}
}

func (n *nodeStream) sign(delivery leader.Delivery) *pb.ManagerMessage {
	message := delivery.Message
	if welcome := message.GetWelcome(); welcome != nil {
		key := n.server.keys.Root.Node(delivery.Session.Node, welcome.GetEpoch())
		welcome.Key = key[:]
	}
	for _, start := range delivery.Starts {
		launch, err := n.server.keys.launch(start)
		if err != nil { // It starts without them, and fails with its own account of what it lacks.
			n.server.log.Error("cannot open an application's secrets", "container", start.ID, "error", err)
		}
		message.Start = append(message.Start, launch)
	}
	return message
}

// end breaks off the handler's Receive.
func (n *nodeStream) end(why error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.endLocked(why)
}

func (n *nodeStream) endLocked(why error) {
	if n.ended == nil {
		n.ended, n.backlog = why, nil
		_ = n.call.body.Close() // It cannot fail.
	}
}

// finish waits for the sender, which must not outlive the handler, and returns why the stream ended.
func (n *nodeStream) finish(why error) error {
	n.end(why)
	_ = http.NewResponseController(n.call.writer).SetWriteDeadline(time.Now().Add(time.Second)) // HTTP/2 supports it.
	n.sender.Wait()
	if errors.Is(n.ended, io.EOF) {
		return nil
	}
	return n.ended
}
