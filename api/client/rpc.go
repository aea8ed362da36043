package client

import (
	"context"
	"errors"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
)

// newRPC returns the base of generated clients for the daemon at url. It hands each whole call to run, which may repeat it.
func newRPC(http connecthttp.HTTPClient, url string, run func(context.Context, func() error) error) *connect.Client {
	// An answer, such as a list of all nodes, may be larger than the library's default limit.
	transport := connecthttp.NewTransport(http, url, connecthttp.WithCompressors(), connecthttp.WithReadMaxBytes(0))
	return connect.NewClient(&wholeCalls{once: connect.NewClient(transport), run: run})
}

// wholeCalls is a transport for unary calls. An interceptor could not repeat one, since it sees only a call's opening.
type wholeCalls struct {
	once *connect.Client
	run  func(context.Context, func() error) error
}

func (t *wholeCalls) NewClientStream(ctx context.Context, spec connect.Spec) (connect.ClientStream, error) {
	return &heldCall{transport: t, ctx: ctx, spec: spec}, nil
}

// heldCall keeps its request until the answer is asked for.
type heldCall struct {
	transport *wholeCalls
	ctx       context.Context
	spec      connect.Spec
	request   any
}

func (*heldCall) SendHeaders() error { return nil }
func (*heldCall) CloseSend() error   { return nil }
func (*heldCall) Close() error       { return nil }

func (c *heldCall) Send(request any) error {
	c.request = request
	return nil
}

func (c *heldCall) Receive(answer any) error {
	return c.transport.run(c.ctx, func() error {
		err := c.transport.once.CallUnary(c.ctx, c.spec, c.request, answer)
		if coded, ok := errors.AsType[*connect.Error](err); ok {
			return coded // without what closing the failed call added
		}
		return err
	})
}

// plainError hides the code that a connect.Error puts before its message.
type plainError struct{ coded *connect.Error }

func (e plainError) Error() string { return e.coded.Message() }
func (e plainError) Unwrap() error { return e.coded }

func plain(err error) error {
	if coded, ok := err.(*connect.Error); ok && coded.Message() != "" { //nolint:errorlint // A wrapped one has its own text.
		return plainError{coded}
	}
	return err
}
