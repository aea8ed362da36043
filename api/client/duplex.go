package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/duplex"
)

var errSilent = errors.New("the leader fell silent")

// upgraded is a duplex connection to the leader. There are no pings on it: a leader whose answer is overdue is given up.
type upgraded struct {
	leader  *leaderFinder
	manager *url.URL
	ctx     context.Context
	frames  *duplex.Conn
	conn    io.Closer

	detach   func() bool
	watchdog *time.Timer
	silent   atomic.Bool
}

// upgrade connects to the likely leader, for as long as ctx lasts.
func (c *Client) upgrade(ctx context.Context, path string) (*upgraded, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, BaseURL+path, nil)
	if err != nil {
		return nil, err
	}
	duplex.Offer(request.Header)
	manager := c.leader.guess()
	response, err := c.send(c.upgrader, manager, request)
	if err != nil {
		return nil, err
	}
	conn, ok := response.Body.(io.ReadWriteCloser)
	if !ok {
		defer response.Body.Close()
		if err := ResponseError(response); err != nil {
			return nil, err
		}
		return nil, api.Errorf(connect.CodeUnavailable, "%s answered %s, and did not upgrade the connection", manager, response.Status)
	}
	u := &upgraded{leader: c.leader, manager: manager, ctx: ctx, frames: duplex.New(conn), conn: conn}
	u.detach = context.AfterFunc(ctx, u.hangUp)
	u.watchdog = time.AfterFunc(time.Hour, func() {
		u.silent.Store(true)
		u.hangUp()
	})
	return u, nil
}

// exchange sends request, unless it is nil, and reads a message that is due within the given time.
func (u *upgraded) exchange(request, answer proto.Message, due time.Duration) (err error) {
	u.watchdog.Reset(due + pingTimeout)
	defer u.watchdog.Stop()
	if request != nil {
		err = u.frames.Send(request)
	}
	if err == nil {
		err = u.frames.Receive(answer)
	}
	switch _, coded := errors.AsType[*connect.Error](err); {
	case err == nil || coded:
		return plain(err)
	case u.ctx.Err() != nil:
		return context.Cause(u.ctx)
	case u.silent.Load():
		err = errSilent
	}
	return u.leader.lost(u.ctx, u.manager, err)
}

func (u *upgraded) hangUp() { _ = u.conn.Close() } // The call that waits reports it.

func (u *upgraded) close() {
	u.detach()
	u.watchdog.Stop()
	u.hangUp()
}
