package applogs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
)

const (
	// Further containers wait for a turn; nothing is dropped.
	parallelFollows = 256
	// A longer line is passed on in pieces.
	maxLineBytes = 1 << 20
	// Masters need not report a launch, so the nodes are asked this often anyway.
	relistMs = 500
)

// Follower copies the output of an application's containers as it is written, until the application has ended.
type Follower struct {
	Client *client.Client
	// Out says where a container's stream goes, and what to put before each line; a nil writer skips it.
	Out func(log *pb.ContainerLog, stream pb.LogStream) (w io.Writer, prefix string)
	// Whole passes output on as it comes instead of line by line, for a single container.
	Whole bool

	mu sync.Mutex // over all the writers
}

// Follow returns once every log is complete. Copied has an entry for each container
// that it found: nil, or why part of that container's output could not be had.
func (f *Follower) Follow(ctx context.Context, id string) (copied map[string]error, err error) {
	var (
		copies   errgroup.Group
		mu       sync.Mutex // over copied
		revision uint64
	)
	copied = map[string]error{}
	copies.SetLimit(parallelFollows)
	for {
		state, err := f.Client.GetApplication(ctx, &pb.GetApplicationRequest{Id: id, Revision: revision, WaitMs: relistMs})
		var listed *pb.ListLogsResponse
		if err == nil {
			listed, err = f.Client.ListLogs(ctx, &pb.ListLogsRequest{Application: id})
		}
		for _, log := range listed.GetLogs() {
			mu.Lock()
			trouble, seen := copied[log.GetContainer()]
			copied[log.GetContainer()] = trouble
			mu.Unlock()
			for _, stream := range Streams {
				w, prefix := f.Out(log, stream)
				if seen || w == nil || log.GetExit() != nil && Size(log, stream) == 0 {
					continue
				}
				copies.Go(func() error {
					err := f.copy(ctx, log, stream, w, prefix)
					mu.Lock()
					defer mu.Unlock()
					copied[log.GetContainer()] = errors.Join(copied[log.GetContainer()], err)
					return nil
				})
			}
		}
		if err != nil || api.Ended(state.GetApplication().GetState()) {
			return copied, errors.Join(err, copies.Wait())
		}
		revision = state.GetApplication().GetRevision()
	}
}

// Missing returns an error if a listing lacks the logs of some nodes.
func Missing(listed *pb.ListLogsResponse) error {
	if nodes := listed.GetUnreachableNodes(); len(nodes) > 0 {
		return fmt.Errorf("logs may be missing, since these nodes did not answer: %v", nodes)
	}
	return nil
}

func (f *Follower) copy(ctx context.Context, log *pb.ContainerLog, stream pb.LogStream, w io.Writer, prefix string) error {
	source := client.LogCopy{Container: log.GetContainer(), Node: log.GetNode(), Stream: stream, Follow: true}
	lines := &lineWriter{mu: &f.mu, out: w, prefix: prefix}
	if !f.Whole {
		w = lines
	}
	dropped, err := f.Client.CopyLog(ctx, w, source)
	if err == nil && dropped > 0 {
		err = fmt.Errorf("%s of %s: %s", api.Word(stream), log.GetContainer(), DroppedNotice(dropped))
	}
	return errors.Join(err, lines.flush())
}

// lineWriter passes on whole lines, so that containers' output does not mix within one.
type lineWriter struct {
	mu      *sync.Mutex
	out     io.Writer
	prefix  string
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.partial = append(w.partial, p...)
	end := bytes.LastIndexByte(w.partial, '\n') + 1
	if len(w.partial)-end > maxLineBytes {
		end = len(w.partial)
	}
	var whole []byte
	for line := range bytes.Lines(w.partial[:end]) {
		whole = append(append(whole, w.prefix...), line...)
	}
	w.partial = append(w.partial[:0], w.partial[end:]...)
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.out.Write(whole)
	return len(p), err
}

// flush ends an unfinished last line.
func (w *lineWriter) flush() error {
	if len(w.partial) == 0 {
		return nil
	}
	_, err := w.Write([]byte{'\n'})
	return err
}
