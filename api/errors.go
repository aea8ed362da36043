package api

import (
	"fmt"

	"connectrpc.com/connect/v2"
)

// Errorf returns an error that crosses the wire with its code. Callers retry
// unavailable; aborted tells a master that its attempt is over.
func Errorf(code connect.Code, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return connect.NewError(code, err.Error()).WithCause(err)
}

// Invalid gives err the code invalid_argument. It returns nil for nil.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return Errorf(connect.CodeInvalidArgument, "%w", err)
}

// Code returns the code of an error from any call, however it was wrapped.
func Code(err error) connect.Code { return connect.CodeOf(err) }
