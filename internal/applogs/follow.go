package applogs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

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
	relistMs    = 500
	pausePerLog = 200 * time.Microsecond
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

// Copied is a container whose output a Follower has passed on.
type Copied struct {
	*pb.ContainerLog
	Trouble [2]error // by stream: why part of it could not be had
}

// Err is nil if all the container's output was copied.
func (c *Copied) Err() error { return errors.Join(c.Trouble[:]...) }

// Follow returns, with every container that it found, once their logs are complete.
func (f *Follower) Follow(ctx context.Context, id string) ([]*Copied, error) {
	var (
		copies   errgroup.Group
		found    []*Copied
		known    = map[string]*Copied{}
		revision uint64
	)
	copies.SetLimit(parallelFollows)
	for {
		state, err := f.Client.GetApplication(ctx, &pb.GetApplicationRequest{Id: id, Revision: revision, WaitMs: relistMs})
		var listed *pb.ListLogsResponse
		if err == nil {
			listed, err = f.Client.ListLogs(ctx, &pb.ListLogsRequest{Application: id})
		}
		for _, log := range listed.GetLogs() {
			if copied := known[log.GetContainer()]; copied != nil {
				copied.ContainerLog = log
				continue
			}
			copied := &Copied{ContainerLog: log}
			found, known[log.GetContainer()] = append(found, copied), copied
			for i, stream := range Streams {
				if w, prefix := f.Out(log, stream); w != nil && (log.GetExit() == nil || Size(log, stream) > 0) {
					copies.Go(func() error {
						copied.Trouble[i] = f.copy(ctx, log, stream, w, prefix)
						return nil
					})
				}
			}
		}
		if err != nil || api.Ended(state.GetApplication().GetState()) {
			return found, errors.Join(err, copies.Wait())
		}
		revision = state.GetApplication().GetRevision()
		select { // A listing costs time in proportion to its length.
		case <-ctx.Done():
		case <-time.After(time.Duration(len(found)) * pausePerLog):
		}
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
