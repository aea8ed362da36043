package resourcemanager

import (
	"context"
	"net/http"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/duplex"
)

// line answers one procedure's requests in turn on an upgraded connection, until one fails or the term ends.
func line[Message any, Request interface {
	*Message
	proto.Message
}, Response proto.Message](answer func(context.Context, Request) (Response, error)) guarded {
	return func(w http.ResponseWriter, r *http.Request, _ auth.Claims) error {
		conn, err := duplex.Accept(w, r)
		if err != nil {
			return err
		}
		c := callOf(r.Context())
		ctx := context.WithValue(c.term.ctx, callKey{}, c)
		go func() {
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // The master then looks for the next leader.
			frames, request := duplex.New(conn), Request(new(Message))
			var err error
			for err == nil {
				var response Response
				if err = frames.Receive(request); err == nil {
					response, err = answer(ctx, request)
				}
				if err == nil {
					err = frames.Send(response)
				}
			}
			duplex.HangUp(conn, err)
		}()
		return nil
	}
}
