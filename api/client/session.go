package client

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// Session is a node's session with the leader, which answers every heartbeat.
type Session struct {
	conn      *upgraded
	heartbeat time.Duration
}

// Attend opens a session with the likely leader, which lasts until ctx ends. It is tried once; run it inside Retry.
func (c *Client) Attend(ctx context.Context) (*Session, error) {
	conn, err := c.upgrade(ctx, api.PathSession)
	if err != nil {
		return nil, err
	}
	return &Session{conn: conn, heartbeat: pingAfter}, nil
}

// Heartbeat returns the interval at which the node must send empty messages. The Welcome changes it.
// It is for the goroutine that calls Receive.
func (s *Session) Heartbeat() time.Duration { return s.heartbeat }

// Send is safe for concurrent use. If it fails, Receive has the cause.
func (s *Session) Send(message *pb.NodeMessage) error { return s.conn.frames.Send(message) }

// Receive returns the leader's next message, or why the session is over.
func (s *Session) Receive() (*pb.ManagerMessage, error) {
	message := new(pb.ManagerMessage)
	if err := s.conn.exchange(nil, message, s.heartbeat); err != nil {
		return nil, err
	}
	if ms := message.GetWelcome().GetHeartbeatMs(); ms > 0 {
		s.heartbeat = time.Duration(ms) * time.Millisecond
	}
	return message, nil
}

// Close ends the session, and any call that waits on it.
func (s *Session) Close() { s.conn.close() }
