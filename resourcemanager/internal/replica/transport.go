package replica

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	rpcTimeout        = 10 * time.Second
	pooledConnections = 2
	redialTime        = 100 * time.Millisecond
)

// transport corrects the library's. It embeds the concrete type, so that pre-vote stays on.
type transport struct {
	*raft.NetworkTransport
	replica *Replica
	stream  *stream
	rpcs    chan raft.RPC
	heard   atomic.Pointer[time.Time] // the last heartbeat that was answered here
	close   func() error
}

func newTransport(r *Replica) (*transport, error) {
	stream, err := listen(r)
	if err != nil {
		return nil, fmt.Errorf("open the Raft port: %w", err)
	}
	t := &transport{replica: r, stream: stream, rpcs: make(chan raft.RPC, 1)}
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream, MaxPool: pooledConnections, Timeout: rpcTimeout, Logger: newLogger(r.config.Log),
	})
	t.close = sync.OnceValue(t.NetworkTransport.Close)
	t.NetworkTransport.SetHeartbeatHandler(t.heartbeat)
	r.done.Go(func() {
		for {
			select {
			case rpc := <-t.NetworkTransport.Consumer():
				t.deliver(rpc)
			case <-stream.closed.Done():
				return
			}
		}
	})
	return t, nil
}

func (t *transport) Close() error { return t.close() }

func (t *transport) Consumer() <-chan raft.RPC { return t.rpcs }

func (t *transport) deliver(rpc raft.RPC) {
	select {
	case t.rpcs <- rpc:
	case <-t.stream.closed.Done():
	}
}

// SetHeartbeatHandler ignores the library's handler, which runs beside its main
// loop and can change the term in the middle of a write.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// heartbeat answers a heartbeat of the current term without touching Raft's
// state, so that a slow disk here does not cost the leader its lease. The
// answer says only that this member has seen no later term, which is true.
func (t *transport) heartbeat(rpc raft.RPC) {
	running := t.replica.running.Load()
	request, ok := rpc.Command.(*raft.AppendEntriesRequest)
	if !ok || running == nil || running.State() != raft.Follower || running.CurrentTerm() != request.Term {
		t.deliver(rpc)
		return
	}
	t.heard.Store(new(time.Now()))
	rpc.Respond(&raft.AppendEntriesResponse{
		ProtocolVersion: raft.ProtocolVersionMax, Term: request.Term, LastLog: running.LastIndex(), Success: true,
	}, nil)
	select {
	case t.rpcs <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	default: // What is queued already will reset the follower's timer.
	}
}

// lastContact returns when a leader, or a candidate that got this member's vote, was last heard.
func (t *transport) lastContact(running *raft.Raft) time.Time {
	contact := running.LastContact()
	if heard := t.heard.Load(); heard != nil && heard.After(contact) {
		return *heard
	}
	return contact
}

// AppendEntries keeps trying a follower that is away. The library would back
// off for up to ten seconds, and in a rolling restart stall commits that long.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		if err == nil || heartbeat || !pause(t.stream.closed, redialTime) || !t.stillOwed(id, target, request.Term) {
			return err
		}
	}
}

func (t *transport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	inner, err := t.NetworkTransport.AppendEntriesPipeline(id, target)
	if err != nil {
		return nil, err
	}
	return newPipeline(inner), nil
}

func (t *transport) stillOwed(id raft.ServerID, target raft.ServerAddress, term uint64) bool {
	running := t.replica.running.Load()
	return running != nil && running.State() == raft.Leader && running.CurrentTerm() == term &&
		slices.ContainsFunc(members(running), func(m Member) bool { return m.ID == string(id) && m.Address == string(target) })
}

// RequestVote tries until it has used a new connection. A pooled one may be to a process that has
// since restarted, and the library would not ask again until the election timed out.
func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	for tries := 0; ; tries++ {
		if err := t.NetworkTransport.RequestVote(id, target, request, response); err == nil || tries == pooledConnections {
			return err
		}
	}
}

// campaign makes this member stand for election at once.
func (t *transport) campaign() {
	request := &raft.TimeoutNowRequest{ProtocolVersion: raft.ProtocolVersionMax}
	t.deliver(raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)})
}
