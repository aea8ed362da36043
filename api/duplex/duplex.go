// Package duplex carries the messages that a leader gets by the thousand each second: nodes' sessions, and masters' polls and asks.
//
// The caller upgrades an HTTP/1.1 request to the protocol "bobbin", and then each side writes frames. A frame is a varint, which is
// twice the length of what follows, and a protobuf message. If the varint is odd, the frame is the last, and holds an error instead:
// a byte with its code, as gRPC numbers them, and its text. A message costs a fifth of a call over HTTP/2, and a connection a third of a stream's memory.
package duplex

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
)

const (
	protocol = "bobbin"
	// readBytes holds a heartbeat or a few exits, which is nearly every message of a node.
	readBytes = 512
	// keptBytes is the largest buffer that is kept for the next message.
	keptBytes = 16 << 10
)

// Conn is either end. Send is safe for concurrent use; reading is for one goroutine.
type Conn struct {
	in       *bufio.Reader
	received []byte

	mu   sync.Mutex
	out  io.Writer
	sent []byte
}

// New frames messages on an upgraded connection.
func New(conn io.ReadWriter) *Conn {
	return &Conn{in: bufio.NewReaderSize(conn, readBytes), out: conn}
}

// Offer makes a request ask for the upgrade.
func Offer(header http.Header) {
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", protocol)
}

// Accept upgrades a request. The connection is then the caller's, and outlives the handler.
func Accept(w http.ResponseWriter, r *http.Request) (net.Conn, error) {
	if r.ProtoMajor != 1 || !strings.EqualFold(r.Header.Get("Upgrade"), protocol) {
		return nil, api.Errorf(connect.CodeInvalidArgument, "%s needs HTTP/1.1 and the header Upgrade: %s", r.URL.Path, protocol)
	}
	// The answer comes after the hijack, or net/http could read the start of the first message.
	conn, out, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	answer := http.Response{StatusCode: http.StatusSwitchingProtocols, ProtoMajor: 1, ProtoMinor: 1, Header: w.Header()}
	Offer(answer.Header)
	_, _ = answer.Write(out), out.Flush() // The first read reports a broken connection.
	return conn, nil
}

// HangUp closes a connection from Accept that has no Send under way. The caller is told why, if the error has a code.
func HangUp(conn net.Conn, why error) {
	defer conn.Close()
	if coded, ok := errors.AsType[*connect.Error](why); ok {
		body := append([]byte{byte(coded.Code())}, coded.Message()...)
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second)) // The caller may be gone, and then nothing here matters.
		_, _ = conn.Write(append(binary.AppendUvarint(nil, uint64(2*len(body)+1)), body...))
	}
}

// Send writes one message.
func (c *Conn) Send(message proto.Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	frame := binary.AppendUvarint(c.sent[:0], uint64(2*proto.Size(message)))
	frame, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(frame, message)
	if err != nil {
		return api.Errorf(connect.CodeInternal, "%w", err)
	}
	if cap(frame) <= keptBytes {
		c.sent = frame
	}
	_, err = c.out.Write(frame)
	return err
}

// Next returns the next message undecoded, valid until the following read. Short ones allocate nothing.
// An error has a code unless the connection broke.
func (c *Conn) Next() ([]byte, error) {
	head, err := binary.ReadUvarint(c.in)
	if err != nil {
		return nil, err
	}
	size, data := head/2, c.received
	if size > api.MaxRequestBytes {
		return nil, api.Errorf(connect.CodeResourceExhausted, "a message has %d bytes; the limit is %d", size, api.MaxRequestBytes)
	}
	if size > uint64(cap(data)) {
		if data = make([]byte, size+size/4); cap(data) <= keptBytes {
			c.received = data
		}
	}
	data = data[:size]
	if _, err := io.ReadFull(c.in, data); err != nil {
		return nil, err
	}
	if head%2 == 1 && size > 0 {
		return nil, connect.NewError(connect.Code(data[0]), string(data[1:]))
	}
	return data, nil
}

// Receive reads and decodes the next message.
func (c *Conn) Receive(message proto.Message) error {
	data, err := c.Next()
	if err != nil {
		return err
	}
	return Decode(data, message)
}

// Decode decodes what Next returned.
func Decode(data []byte, message proto.Message) error {
	if err := proto.Unmarshal(data, message); err != nil {
		return api.Errorf(connect.CodeInvalidArgument, "a message is damaged: %w", err)
	}
	return nil
}
