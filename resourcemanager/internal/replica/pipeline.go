package replica

import (
	"context"

	"github.com/hashicorp/raft"
)

// pipeline closes itself after an append that failed. The library stops reading answers then, and a sender
// that is two requests ahead would block for ever: the follower would get no more entries, and Shutdown would hang.
type pipeline struct {
	raft.AppendPipeline
	answers chan raft.AppendFuture
	stop    context.CancelFunc
}

func newPipeline(inner raft.AppendPipeline) *pipeline {
	ctx, stop := context.WithCancel(context.Background())
	p := &pipeline{AppendPipeline: inner, answers: make(chan raft.AppendFuture), stop: stop}
	go p.relay(ctx)
	return p
}

func (p *pipeline) relay(ctx context.Context) {
	for {
		var answer raft.AppendFuture
		select {
		case answer = <-p.AppendPipeline.Consumer():
		case <-ctx.Done():
			return
		}
		select {
		case p.answers <- answer:
		case <-ctx.Done():
			return
		}
		if !answer.Response().Success {
			_ = p.Close() // The library's never fails.
			return
		}
	}
}

func (p *pipeline) Consumer() <-chan raft.AppendFuture { return p.answers }

func (p *pipeline) Close() error {
	p.stop()
	return p.AppendPipeline.Close()
}
