package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
)

const (
	envelopeBytes = 5 // Connect's flags and length, before each message
	firstWindow   = 65535
)

// link is an HTTP/2 connection that carries many nodes' sessions. It works on
// frames, because net/http's client would spend two goroutines on each node and
// a system call on each message, and take a good part of the cores under test.
type link struct {
	conn   net.Conn
	host   string
	framer *http2.Framer

	mu      sync.Mutex
	opened  sync.Cond // a window has
	out     *bufio.Writer
	window  int
	first   int // a new stream's window
	streams []*stream
	headers bytes.Buffer
	encoder *hpack.Encoder
	message []byte
	closed  bool
}

// stream is one node's Attend call.
type stream struct {
	*link
	id      uint32
	credit  int // on top of the link's first window
	partial []byte
	receive func(*pb.ManagerMessage) error
}

func dial(ctx context.Context, url string) (*link, error) {
	k := &link{host: strings.TrimPrefix(url, "http://"), window: firstWindow, first: firstWindow}
	var err error
	if k.conn, err = new(net.Dialer).DialContext(ctx, "tcp", k.host); err != nil {
		return nil, err
	}
	k.opened.L, k.out, k.encoder = &k.mu, bufio.NewWriterSize(k.conn, 64<<10), hpack.NewEncoder(&k.headers)
	k.framer = http2.NewFramer(k.out, bufio.NewReaderSize(k.conn, 64<<10))
	k.framer.SetReuseFrames()
	k.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_, err = k.out.WriteString(http2.ClientPreface)
	// The leader never sends enough to use up these windows.
	return k, cmp.Or(err, k.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: math.MaxInt32}),
		k.framer.WriteWindowUpdate(0, math.MaxInt32-firstWindow))
}

func (k *link) close() {
	_ = k.conn.Close() // The measurement is over.
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	k.opened.Broadcast()
}

func (k *link) attend(token string, receive func(*pb.ManagerMessage) error) (*stream, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := &stream{link: k, id: uint32(2*len(k.streams) + 1), receive: receive}
	k.streams = append(k.streams, s)
	k.headers.Reset()
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":authority", k.host}, {":path", pbconnect.TrackerServiceAttendProcedure},
		{"content-type", "application/connect+proto"}, {"authorization", "Bearer " + token}, {strings.ToLower(api.HeaderNoForward), "1"},
	} {
		if err := k.encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}); err != nil {
			return nil, err
		}
	}
	return s, k.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: k.headers.Bytes(), EndHeaders: true})
}

// send buffers a message, which must fit in a frame, until the next flush.
func (s *stream) send(message *pb.NodeMessage) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := proto.Size(message)
	for min(s.window, s.first+s.credit) < envelopeBytes+size {
		if err := s.out.Flush(); err != nil || s.closed {
			return cmp.Or(err, net.ErrClosed)
		}
		s.opened.Wait()
	}
	s.window, s.credit = s.window-envelopeBytes-size, s.credit-envelopeBytes-size
	s.message = binary.BigEndian.AppendUint32(append(s.message[:0], 0), uint32(size))
	if s.message, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(s.message, message); err != nil {
		return err
	}
	return s.framer.WriteData(s.id, false, s.message)
}

func (k *link) flush() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.out.Flush()
}

// read returns only when the connection fails.
func (k *link) read() error {
	defer k.close()
	for {
		frame, err := k.framer.ReadFrame()
		if err == nil {
			err = k.handle(frame)
		}
		if err != nil {
			return fmt.Errorf("the nodes' connection: %w", err)
		}
	}
}

func (k *link) handle(frame http2.Frame) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch f := frame.(type) {
	case *http2.DataFrame:
		return k.streams[f.StreamID/2].take(f.Data())
	case *http2.MetaHeadersFrame:
		if status := f.PseudoValue("status"); status != "200" {
			return fmt.Errorf("a session was refused with status %q", status)
		}
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			k.window += int(f.Increment)
		} else {
			k.streams[f.StreamID/2].credit += int(f.Increment)
		}
		k.opened.Broadcast()
	case *http2.SettingsFrame:
		if size, ok := f.Value(http2.SettingInitialWindowSize); ok {
			k.first = int(size)
		}
		if !f.IsAck() {
			return k.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		return k.framer.WritePing(true, f.Data)
	case *http2.RSTStreamFrame, *http2.GoAwayFrame:
		return fmt.Errorf("the leader sent %v", frame.Header())
	}
	return nil
}

func (s *stream) take(data []byte) error {
	s.partial = append(s.partial, data...)
	for len(s.partial) >= envelopeBytes {
		end := envelopeBytes + int(binary.BigEndian.Uint32(s.partial[1:]))
		if len(s.partial) < end {
			break
		}
		body, message := s.partial[envelopeBytes:end], new(pb.ManagerMessage)
		if s.partial[0] != 0 {
			return errors.New("a session ended: " + string(body))
		}
		if err := proto.Unmarshal(body, message); err != nil {
			return err
		}
		if err := s.receive(message); err != nil {
			return err
		}
		s.partial = s.partial[:copy(s.partial, s.partial[end:])]
	}
	return nil
}
