package replica

import (
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestSenderIsReleasedAfterAFailedAppend(t *testing.T) {
	open := func() *raft.NetworkTransport {
		transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, 1, time.Minute, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = transport.Close() })
		return transport
	}
	leader, follower := open(), open()
	const accepted = 3
	go func() {
		for n := 0; ; n++ {
			select {
			case rpc := <-follower.Consumer():
				rpc.Respond(&raft.AppendEntriesResponse{Success: n < accepted}, nil)
			case <-t.Context().Done():
				return
			}
		}
	}()
	inner, err := leader.AppendEntriesPipeline("follower", follower.LocalAddr())
	if err != nil {
		t.Fatal(err)
	}
	p := newPipeline(inner)

	// Like the library, this reads no answer after the first failure.
	successes := make(chan int)
	go func() {
		n := 0
		for (<-p.Consumer()).Response().Success {
			n++
		}
		successes <- n
	}()
	for err == nil {
		_, err = p.AppendEntries(&raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 1}, new(raft.AppendEntriesResponse))
	}
	if n := <-successes; n != accepted {
		t.Errorf("%d appends succeeded, want %d", n, accepted)
	}
}
