package api

import (
	"fmt"

	"connectrpc.com/connect"
)

// Errorf returns an error that crosses the wire with its code. Callers retry
// unavailable; aborted tells a master that its attempt is over.
func Errorf(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

// Code returns the code of an error from any call, however it was wrapped.
func Code(err error) connect.Code { return connect.CodeOf(err) }
