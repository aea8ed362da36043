package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// LinePollWait is the longest that a poll on a Line may ask the leader to wait.
const LinePollWait time.Duration = pingAfter

// Line makes one of a master's frequent calls on a connection of its own, at a fraction of an RPC's cost.
// It retries as the RPC would. It is for one goroutine at a time, and lasts until its context ends.
type Line[Request, Response proto.Message] struct {
	client *Client
	ctx    context.Context
	path   string
	conn   *upgraded // nil until it is needed
}

// PollLine returns a Line for MasterService.Poll.
func (c *Client) PollLine(ctx context.Context) *Line[*pb.PollRequest, *pb.PollResponse] {
	return &Line[*pb.PollRequest, *pb.PollResponse]{client: c, ctx: ctx, path: api.PathPollLine}
}

// AskLine returns a Line for MasterService.UpdateAsks.
func (c *Client) AskLine(ctx context.Context) *Line[*pb.UpdateAsksRequest, *pb.UpdateAsksResponse] {
	return &Line[*pb.UpdateAsksRequest, *pb.UpdateAsksResponse]{client: c, ctx: ctx, path: api.PathAskLine}
}

// Call fills in the response.
func (l *Line[Request, Response]) Call(request Request, response Response) error {
	return l.client.Retry(l.ctx, func() (err error) {
		if l.conn != nil && l.conn.manager.Host != l.client.leader.guess().Host {
			l.hangUp()
		}
		if l.conn == nil {
			if l.conn, err = l.client.upgrade(l.ctx, l.path); err != nil {
				return err
			}
		}
		if err = l.conn.exchange(request, response, LinePollWait); err != nil {
			l.hangUp()
		}
		return err
	})
}

func (l *Line[Request, Response]) hangUp() {
	l.conn.close()
	l.conn = nil
}
