package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
	"github.com/bobbin/bobbin/mrapp/internal/link"
)

// nodePatience is how long a node may refuse before its maps run again. A restart takes less.
const nodePatience = 3 * time.Second

// fetcher is a reducer's access to map outputs.
type fetcher struct {
	master *link.Master
	plain  *segfile.Client
	secure func() (*segfile.Client, error)
	news   chan struct{}

	mu      sync.Mutex
	events  []engine.MapEvent
	failing map[string]time.Time // by node, since when it has not answered
}

func newFetcher(master *link.Master, token string, env []string) *fetcher {
	return &fetcher{
		master: master, plain: segfile.NewClient(token, nil), news: make(chan struct{}, 1), failing: map[string]time.Time{},
		secure: sync.OnceValues(func() (*segfile.Client, error) {
			authority, err := os.ReadFile(jobfile.Getenv(env, api.EnvCAFile))
			if err != nil {
				return nil, err
			}
			config, err := auth.ClientTLS(authority, auth.Node)
			return segfile.NewClient(token, config), err
		}),
	}
}

// listen takes the master's messages until the link ends.
func (f *fetcher) listen() error {
	for {
		outputs, err := f.master.Next()
		if err != nil {
			return err
		}
		f.mu.Lock()
		f.events = append(f.events, outputs...)
		f.mu.Unlock()
		select {
		case f.news <- struct{}{}:
		default:
		}
	}
}

// MapEvents implements engine.Link.
func (f *fetcher) MapEvents(ctx context.Context) ([]engine.MapEvent, error) {
	for {
		f.mu.Lock()
		events := f.events
		f.events = nil
		f.mu.Unlock()
		if len(events) > 0 {
			return events, nil
		}
		select {
		case <-f.news:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// connect reads the authority only for a cluster with TLS, which saves every other reducer the time.
func (f *fetcher) connect(node string) (*segfile.Client, error) {
	if strings.HasPrefix(node, "http://") {
		return f.plain, nil
	}
	return f.secure()
}

// Fetch implements engine.Link.
func (f *fetcher) Fetch(ctx context.Context, node string, files []string, partition int, each func(int, int64, io.Reader) error) error {
	client, err := f.connect(node)
	if err != nil {
		return err
	}
	refs := make([]*pb.SegmentRef, len(files))
	for i, file := range files {
		refs[i] = &pb.SegmentRef{File: file, Segment: uint32(partition)}
	}
	next := 0
	for batch := range slices.Chunk(refs, segfile.MaxSegments) {
		err := f.fetch(ctx, client, node, batch, func(size int64, segment io.Reader) error {
			next++
			return each(next-1, size, segment)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fetcher) fetch(ctx context.Context, client *segfile.Client, node string, refs []*pb.SegmentRef, each func(int64, io.Reader) error) error {
	began := time.Now()
	stream, err := client.Fetch(ctx, node, refs)
	if f.observe(node, began, err) != nil {
		return err
	}
	defer stream.Close()
	for range refs {
		began = time.Now()
		header, err := stream.Next()
		if err == nil {
			err = header.Err
		}
		if f.observe(node, began, err) != nil {
			return err
		}
		if err := each(header.Size, &segment{stream, f, node}); err != nil {
			return err
		}
	}
	return nil
}

// observe notes what a call that began at some time says about a node, and returns its error.
func (f *fetcher) observe(node string, began time.Time, err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil || errors.Is(err, segfile.ErrMissing) || errors.Is(err, segfile.ErrCorrupt) {
		delete(f.failing, node)
	} else if f.failing[node].IsZero() {
		f.failing[node] = began
	}
	return err
}

type segment struct {
	stream  *segfile.Stream
	fetcher *fetcher
	node    string
}

func (s *segment) Read(p []byte) (int, error) {
	began := time.Now()
	n, err := s.stream.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // Only a bare EOF is a reader's end.
		_ = s.fetcher.observe(s.node, began, err) // It returns err.
	}
	return n, err
}

// FetchFailed implements engine.Link. It reports a bad file at once, and a silent node once that has lasted.
func (f *fetcher) FetchFailed(output engine.MapEvent, cause error) {
	f.mu.Lock()
	since, down := f.failing[output.Node]
	f.mu.Unlock()
	if down && time.Since(since) < nodePatience {
		return
	}
	fault := jobstate.FetchFault{Map: output.Map, File: output.File, Message: cause.Error(), NodeDown: down}
	_ = f.master.Send(link.Update{Fault: &fault}) // The listener notices a broken link.
}

func (f *fetcher) closeConnections() { f.plain.Close() }
