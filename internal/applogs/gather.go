// Package applogs brings an application's logs from its nodes to a terminal or into storage.
package applogs

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/storage"
)

const parallelCopies = 8

// Streams are both of a container's logs.
var Streams = []pb.LogStream{pb.LogStream_LOG_STREAM_STDOUT, pb.LogStream_LOG_STREAM_STDERR}

// Size returns how much a container has written to a stream.
func Size(log *pb.ContainerLog, stream pb.LogStream) int64 {
	if stream == pb.LogStream_LOG_STREAM_STDOUT {
		return log.GetStdoutBytes()
	}
	return log.GetStderrBytes()
}

// Gather writes each log that is not empty to dir/CONTAINER.stdout or .stderr, replacing
// an earlier copy, and returns how many it wrote.
func Gather(ctx context.Context, c *client.Client, logs []*pb.ContainerLog, store *storage.Store, dir storage.URL) (int, error) {
	if err := store.MkdirAll(ctx, dir); err != nil {
		return 0, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCopies)
	files := 0
	for _, log := range logs {
		for _, stream := range Streams {
			if Size(log, stream) == 0 {
				continue
			}
			files++
			source := client.LogCopy{Container: log.GetContainer(), Node: log.GetNode(), Stream: stream}
			group.Go(func() error { return save(ctx, c, source, store, dir) })
		}
	}
	return files, group.Wait()
}

func save(ctx context.Context, c *client.Client, source client.LogCopy, store *storage.Store, dir storage.URL) error {
	id, err := api.ParseContainerID(source.Container)
	if err != nil {
		return err
	}
	target := dir.Join(fmt.Sprintf("%s.%s", id, api.Word(source.Stream)))
	if err := store.Remove(ctx, target); err != nil {
		return err
	}
	file, err := store.Create(ctx, target)
	if err != nil {
		return err
	}
	dropped, err := c.CopyLog(ctx, file, source)
	if err == nil && dropped > 0 {
		_, err = fmt.Fprintf(file, "\n[%s]\n", DroppedNotice(dropped))
	}
	return errors.Join(err, file.Close())
}

// DroppedNotice says that a log is not whole.
func DroppedNotice(bytes int64) string {
	return fmt.Sprintf("%d bytes of this log were dropped by the node's cap on logs", bytes)
}
