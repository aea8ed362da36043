package client

import (
	"context"
	"fmt"
	"io"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// A follower outwaits a NodeManager's restart. A node that is given up for lost ends the wait sooner.
const (
	silentNodePause = 250 * time.Millisecond
	silentNodeTries = 240
)

// LogCopy says which log to copy, and how much of it.
type LogCopy struct {
	Container, Node string
	Stream          pb.LogStream
	Offset          int64 // negative counts from the end
	Follow          bool  // go on until the container ends
}

// CopyLog writes a container's log to w, and returns how many bytes the node's cap had dropped from it.
func (c *Client) CopyLog(ctx context.Context, w io.Writer, log LogCopy) (dropped int64, err error) {
	request := &pb.ReadLogRequest{Container: log.Container, Node: log.Node, Stream: log.Stream, Offset: log.Offset}
	if log.Follow {
		request.WaitMs = longPoll.Milliseconds()
	}
	for tries := 0; ; {
		chunk, err := c.ReadLog(ctx, request)
		if tries++; log.Follow && api.Code(err) == connect.CodeDeadlineExceeded && tries < silentNodeTries && ctx.Err() == nil {
			time.Sleep(silentNodePause)
			continue
		}
		if tries = 0; err != nil {
			return dropped, fmt.Errorf("read the log of %s on %s: %w", log.Container, log.Node, err)
		}
		dropped += chunk.GetDroppedBytes()
		if _, err := w.Write(chunk.GetData()); err != nil {
			return dropped, err
		}
		if chunk.GetEnd() || !log.Follow && len(chunk.GetData()) == 0 {
			return dropped, nil
		}
		request.Offset = chunk.GetNextOffset()
	}
}
