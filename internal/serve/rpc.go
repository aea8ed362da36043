package serve

import (
	"context"
	"errors"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/bobbin/bobbin/api"
)

// RPC returns the handler of one service, given its generated Register function.
func RPC[S any](register func(*connect.Server, S), service S) http.Handler {
	server := connect.NewServer(func(next connect.ServerFunc) connect.ServerFunc {
		return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
			return withCause(next(ctx, spec, stream))
		}
	})
	register(server, service)
	mux := http.NewServeMux()
	connecthttp.Mount(mux, server, connecthttp.WithReadMaxBytes(api.MaxRequestBytes), connecthttp.WithCompressMinBytes(256<<10))
	return mux
}

// Refuse answers a request with an error, in the request's own RPC protocol, or else as
// JSON with a code and a message, which client.ResponseError reads.
func Refuse(w http.ResponseWriter, r *http.Request, err error) {
	_ = connecthttp.NewErrorWriter().Write(w, r, withCause(err)) // The caller has gone.
}

// withCause makes an error's text reach the caller. The library would send none
// for an error without a code, such as a full disk, or for one from another daemon.
func withCause(err error) error {
	switch coded, ok := errors.AsType[*connect.Error](err); {
	case ok:
		return connect.NewError(coded.Code(), coded.Message())
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	}
	return connect.NewError(connect.CodeUnknown, err.Error())
}
