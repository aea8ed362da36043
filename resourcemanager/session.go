package resourcemanager

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/duplex"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

const (
	// maxBacklog is how many messages may wait for a node before its session is given up.
	maxBacklog    = 4096
	helloPatience = 30 * time.Second
)

// nodeStream is the leader's end of one session. It sends in order, without ever holding up the term.
// It costs one goroutine, and another only while a message is on its way out.
type nodeStream struct {
	term    *term
	conn    net.Conn
	link    *duplex.Conn
	session *leader.Session
	sender  sync.WaitGroup

	mu       sync.Mutex
	backlog  []leader.Delivery
	draining bool
	ended    error
}

// openSession returns at once, so that neither the request nor the handler's deep stack is kept.
func (*Server) openSession(w http.ResponseWriter, r *http.Request, claims auth.Claims) error {
	t := callOf(r.Context()).term
	conn, err := duplex.Accept(w, r)
	if err != nil {
		return err
	}
	n := &nodeStream{term: t, conn: conn, link: duplex.New(conn)}
	_ = conn.SetReadDeadline(time.Now().Add(helloPatience)) // The read reports a broken connection.
	stop := context.AfterFunc(t.ctx, func() { n.end(errDeposed()) })
	err = n.greet(claims)
	go func() {
		defer stop()
		if err == nil {
			err = n.listen()
		}
		n.finish(err)
	}()
	return nil
}

func (n *nodeStream) greet(claims auth.Claims) error {
	var hello pb.NodeMessage
	if err := n.link.Receive(&hello); err != nil {
		return err
	}
	n.mu.Lock()
	if n.ended == nil {
		_ = n.conn.SetReadDeadline(time.Time{}) // From here on, the core notices silence.
	}
	n.mu.Unlock()
	return n.term.tell(n.term.ctx, func(l *leader.Leader) (err error) {
		if n.session, err = l.Attend(claims.Subject, claims.ID, &hello); err == nil {
			n.term.streams[n.session] = n
		}
		return err
	})
}

func (n *nodeStream) listen() error {
	for {
		data, err := n.link.Next()
		n.term.inbox.put(n, data, err != nil)
		if err != nil {
			return err
		}
	}
}

// deliver never waits.
func (n *nodeStream) deliver(delivery leader.Delivery) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.ended != nil:
	case delivery.Close != nil:
		n.endLocked(delivery.Close)
	case len(n.backlog) >= maxBacklog:
		n.endLocked(api.Errorf(connect.CodeUnavailable, "the node does not read its messages"))
	default:
		if n.backlog = append(n.backlog, delivery); !n.draining {
			n.draining = true
			n.sender.Go(n.drain)
		}
	}
}

func (n *nodeStream) drain() {
	for {
		n.mu.Lock()
		backlog := n.backlog
		n.backlog, n.draining = nil, len(backlog) > 0
		n.mu.Unlock()
		if len(backlog) == 0 {
			return
		}
		for _, delivery := range backlog {
			if err := n.link.Send(n.sign(delivery)); err != nil {
				n.end(err)
				break
			}
		}
	}
}

func (n *nodeStream) sign(delivery leader.Delivery) *pb.ManagerMessage {
	server, message := n.term.server, delivery.Message
	if welcome := message.GetWelcome(); welcome != nil {
		key := server.keys.Root.Node(delivery.Session.Node, welcome.GetEpoch())
		welcome.Key = key[:]
	}
	for _, start := range delivery.Starts {
		launch, err := server.keys.launch(start)
		if err != nil { // It starts without them, and fails with its own account of what it lacks.
			server.log.Error("cannot open an application's secrets", "container", start.ID, "error", err)
		}
		message.Start = append(message.Start, launch)
	}
	return message
}

// end breaks off the reading.
func (n *nodeStream) end(why error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.endLocked(why)
}

func (n *nodeStream) endLocked(why error) {
	if n.ended == nil {
		n.ended, n.backlog = why, nil
		_ = n.conn.SetReadDeadline(time.Now()) // It fails only on a connection that is closed.
	}
}

// finish waits for the sender, and tells the node why its session is over.
func (n *nodeStream) finish(why error) {
	n.end(why)
	_ = n.conn.SetWriteDeadline(time.Now().Add(time.Second)) // The node may have stopped reading.
	n.sender.Wait()
	duplex.HangUp(n.conn, n.ended)
}
