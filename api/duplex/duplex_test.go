package duplex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"

	"connectrpc.com/connect/v2"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

type pipe struct {
	io.Reader
	io.Writer
}

func TestMessagesOfAnySizeArriveWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var wire bytes.Buffer
		conn := New(pipe{iotest.HalfReader(&wire), &wire})
		sizes := rapid.SliceOf(rapid.IntRange(0, 3*keptBytes)).Draw(t, "sizes")
		for i, size := range sizes {
			if err := conn.Send(&pb.SaveCheckpointRequest{Checkpoint: bytes.Repeat([]byte{byte(i)}, size)}); err != nil {
				t.Fatal(err)
			}
		}
		for i, size := range sizes {
			var got pb.SaveCheckpointRequest
			if err := conn.Receive(&got); err != nil || !bytes.Equal(got.GetCheckpoint(), bytes.Repeat([]byte{byte(i)}, size)) {
				t.Fatalf("message %d has %d bytes, want %d; error %v", i, len(got.GetCheckpoint()), size, err)
			}
		}
		if _, err := conn.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("the end is %v", err)
		}
	})
}

func TestShortMessagesAreReadWithoutAllocating(t *testing.T) {
	var wire bytes.Buffer
	conn := New(&wire)
	for range 101 {
		if err := conn.Send(&pb.NodeMessage{Exits: []*pb.Exit{{Container: "app-1-1.1.2"}}}); err != nil {
			t.Fatal(err)
		}
	}
	if count := testing.AllocsPerRun(100, func() { _, _ = conn.Next() }); count != 0 || wire.Len() != 0 {
		t.Errorf("%v allocations a message, and %d bytes left", count, wire.Len())
	}
}

func TestBadFramesAreRefusedByCause(t *testing.T) {
	for want, frame := range map[connect.Code][]byte{
		connect.CodeResourceExhausted: binary.AppendUvarint(nil, 2*(api.MaxRequestBytes+1)),
		connect.CodeInvalidArgument:   {4, 0xff, 0xff},
	} {
		if err := New(bytes.NewBuffer(frame)).Receive(new(pb.NodeMessage)); api.Code(err) != want {
			t.Errorf("% x gave %v, want %v", frame, err, want)
		}
	}
}

func TestTheCallerHearsWhyTheServerHungUp(t *testing.T) {
	server, caller := net.Pipe()
	go HangUp(server, api.Errorf(connect.CodeAborted, "it is over"))
	if _, err := New(caller).Next(); api.Code(err) != connect.CodeAborted || err.Error() != "aborted: it is over" {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAnOfferIsAccepted(t *testing.T) {
	_, err := Accept(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, api.PathSession, nil))
	if api.Code(err) != connect.CodeInvalidArgument {
		t.Errorf("got %v", err)
	}
}
