package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
)

// Do sends a request for BaseURL, once, to the likely leader, and learns from
// the outcome. If that manager cannot be reached, the error is one for Retry.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	manager := c.leader.guess()
	response, err := c.send(c.http.Transport, manager, request)
	if err != nil {
		return nil, err
	}
	response.Body = &watchedBody{response.Body, func(err error) error { return c.leader.lost(request.Context(), manager, err) }}
	return response, nil
}

func (c *Client) send(transport http.RoundTripper, manager *url.URL, request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	request = request.Clone(ctx)
	request.URL.Scheme, request.URL.Host, request.Host = manager.Scheme, manager.Host, manager.Host
	request.Header.Set(api.HeaderNoForward, "1")
	identify(request.Header, c.token)

	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, c.leader.lost(ctx, manager, err)
	}
	if hint, follower := response.Header[api.HeaderLeader]; follower {
		c.leader.redirected(manager, hint[0])
	} else if response.StatusCode == http.StatusServiceUnavailable {
		c.leader.leave(manager, trouble{cause: "it cannot serve at the moment"}, nil)
	} else {
		c.leader.served()
	}
	return response, nil
}

func identify(header http.Header, token string) {
	if token != "" {
		auth.SetBearer(header, token)
	}
	header.Set(api.HeaderProtocol, strconv.Itoa(api.Protocol))
	header.Set(api.HeaderVersion, api.Version)
}

// lost takes note of a connection that has failed, and returns the error for its call.
func (f *leaderFinder) lost(ctx context.Context, manager *url.URL, err error) error {
	if ctx.Err() != nil {
		return err
	}
	f.failed(manager, err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return api.Errorf(connect.CodeUnauthenticated, "%s is not a manager of the cluster that ca_file belongs to: %w", manager, err)
	}
	return api.Errorf(connect.CodeUnavailable, "%s: %w", manager, err)
}

// watchedBody reports a connection that breaks in the middle of a response.
type watchedBody struct {
	io.ReadCloser
	lost func(error) error
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.lost(err)
	}
	return n, err
}

// Get reads a plain HTTP path, such as an artifact or a backup, from the leader.
// After a failover, read is called again with the body from its start.
func (c *Client) Get(ctx context.Context, path string, read func(io.Reader) error) error {
	return c.Retry(ctx, func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, BaseURL+path, nil)
		if err != nil {
			return err
		}
		return c.exchange(request, read)
	})
}

func (c *Client) exchange(request *http.Request, read func(io.Reader) error) error {
	response, err := c.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := ResponseError(response); err != nil || read == nil {
		return err
	}
	return read(response.Body)
}

// ResponseError returns the error, with its code, that a daemon's answer to a plain HTTP request holds, or nil.
func ResponseError(response *http.Response) error {
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	var body struct {
		Code    connect.Code `json:"code"`
		Message string       `json:"message"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&body) == nil && body.Code != 0 {
		return plain(connect.NewError(body.Code, body.Message))
	}
	// An answer to HEAD has no body.
	code, known := map[int]connect.Code{
		http.StatusUnauthorized: connect.CodeUnauthenticated, http.StatusForbidden: connect.CodePermissionDenied,
		http.StatusNotFound: connect.CodeNotFound, http.StatusServiceUnavailable: connect.CodeUnavailable,
		http.StatusBadGateway: connect.CodeUnavailable,
	}[response.StatusCode]
	if !known {
		code = connect.CodeUnknown
	}
	return plain(api.Errorf(code, "%s answered %s", response.Request.URL.Host, response.Status))
}
