package segfile

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// Client fetches segments from nodes. It neither retries nor times out: end the context of a fetch that stalls.
type Client struct {
	transport *http.Transport
	token     string
}

// NewClient returns a client that presents an application's task token. It
// speaks HTTP/1.1, whose bodies need no framing, and uses no proxy.
func NewClient(token string, tlsConfig *tls.Config) *Client {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	if tlsConfig = tlsConfig.Clone(); tlsConfig != nil {
		tlsConfig.NextProtos = nil
	}
	return &Client{token: token, transport: &http.Transport{
		Protocols:           &protocols,
		TLSClientConfig:     tlsConfig,
		DisableCompression:  true,
		MaxIdleConns:        64,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     30 * time.Second,
		ReadBufferSize:      32 << 10,
	}}
}

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Fetch asks the node at nodeURL for up to MaxSegments segments. The caller closes the stream.
func (c *Client) Fetch(ctx context.Context, nodeURL string, refs []*pb.SegmentRef) (*Stream, error) {
	body, err := proto.Marshal(&pb.ReadFilesRequest{Segments: refs})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, nodeURL+api.PathFiles, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/proto")
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header["Idempotency-Key"] = nil // Not sent, but lets net/http replace a stale idle connection.
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	var headers []Header
	if response.StatusCode == http.StatusOK {
		headers, err = readHeaders(response.Body, len(refs))
	} else {
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxMessageBytes)) // The status is enough without it.
		err = fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(text)))
	}
	if err != nil {
		_ = response.Body.Close()
		if response.StatusCode == http.StatusForbidden { // A node that has dropped the application's files no longer knows its token.
			err = refusal{statusMissing, err.Error()}
		}
		return nil, err
	}
	return &Stream{Headers: headers, body: response.Body}, nil
}

// Stream is a response. As with an archive/tar reader, Next moves to a segment and Read returns its bytes.
type Stream struct {
	Headers []Header // one for each requested segment, in order
	body    io.ReadCloser
	next    int
	current verifier
}

// Next skips what is left of the current segment and moves to the next, which is empty if
// its header has an Err. It returns io.EOF after the last. Any other error ends the stream.
func (s *Stream) Next() (Header, error) {
	if s.current.left > 0 {
		if _, err := io.Copy(io.Discard, &s.current); s.current.left > 0 {
			return Header{}, err
		}
	}
	if s.next == len(s.Headers) {
		return Header{}, io.EOF
	}
	header := s.Headers[s.next]
	s.next++
	s.current = verifier{source: s.body, left: header.Size, want: header.Checksum}
	return header, nil
}

// Read reads the current segment. If that is damaged, the read that reaches its
// end fails with ErrCorrupt, and the stream can go on to the next.
func (s *Stream) Read(p []byte) (int, error) { return s.current.Read(p) }

// Close ends the response. Its connection is reused if everything was read.
func (s *Stream) Close() error { return s.body.Close() }
