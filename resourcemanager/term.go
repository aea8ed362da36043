package resourcemanager

import (
	"context"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

// term is one spell as the leader: a leader.Leader behind a lock, and the loop
// that commits its batches. One batch is in flight at a time, so that a lone
// call is written at once, and under load everything that arrives meanwhile shares the next entry.
type term struct {
	server *Server
	number uint64
	ctx    context.Context // ends with the term
	work   chan struct{}
	inbox  *inbox

	mu        sync.Mutex
	core      *leader.Leader
	flushed   uint64 // the last batch that has left the core
	committed uint64
	progress  broadcast // of committed
	watchers  map[api.AppID]chan struct{}
	streams   map[*leader.Session]*nodeStream
}

func errDeposed() error {
	return api.Errorf(connect.CodeUnavailable, "this manager has stopped leading; the call may or may not have taken effect")
}

func (s *Server) leadWhenElected(ctx context.Context) {
	for ctx.Err() == nil {
		changed := s.replica.Changed()
		if number := s.replica.Leading(); number != 0 {
			if err := s.lead(ctx, number); ctx.Err() == nil {
				s.log.Warn("stopped leading", "term", number, "cause", err)
			}
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// lead serves as the leader until an entry fails or the term is over.
func (s *Server) lead(ctx context.Context, number uint64) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()
	helpers.Go(func() {
		defer end()
		for changed := s.replica.Changed(); s.replica.Leading() == number; changed = s.replica.Changed() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	})
	if err := s.replica.Barrier(ctx); err != nil {
		return err
	}
	t := &term{
		server: s, number: number, ctx: ctx, work: make(chan struct{}, 1), inbox: newInbox(),
		watchers: map[api.AppID]chan struct{}{}, streams: map[*leader.Session]*nodeStream{},
	}
	t.core = leader.New(s.machine.snapshot().State(), leader.Options{
		Term: number, Owner: s.cfg.Owner, NodeTimeout: time.Duration(s.cfg.NodeTimeout),
		HistoryAge: time.Duration(s.cfg.HistoryAge), HistoryCount: s.cfg.HistoryApplications,
	}, time.Now())
	t.core.SetManagers(s.managerURLs())
	for _, token := range []*pb.Token{{Id: auth.FoundingAdminID, User: s.cfg.Owner, Administrator: true}, {Id: auth.FoundingJoinID, Join: true}} {
		token.IssuedMs = time.Now().UnixMilli()
		_ = t.core.AdmitToken(token) // This lists them; it is no matter here if they are revoked.
	}
	context.AfterFunc(ctx, t.inbox.close)
	helpers.Go(t.hearNodes)
	helpers.Go(t.recordManagers)
	helpers.Go(t.fileReports)

	s.log.Info("leading", "term", number)
	s.term.Store(t)
	s.termChanged.wake()
	defer s.termChanged.wake()
	defer s.term.Store(nil)
	return t.commitBatches()
}

func (t *term) commitBatches() error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-t.work:
		case <-timer.C:
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
		batch := t.flush()
		if len(batch.Entries) > 0 {
			if err := t.server.replica.Append(t.ctx, batch.Entries); err != nil {
				return err
			}
		}
		t.release(batch)
		timer.Reset(time.Until(batch.Wake))
	}
}

func (t *term) flush() *leader.Batch {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.core.SetTime(now)
	batch := t.core.Flush()
	if t.flushed = batch.Number; len(batch.Entries) > 0 {
		t.server.metrics.planSeconds.Observe(time.Since(now).Seconds())
	}
	return batch
}

// release tells everyone what a committed batch has for them.
func (t *term) release(batch *leader.Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	output := t.core.Committed(batch)
	t.committed = batch.Number
	t.progress.wake()
	for _, id := range output.Apps {
		if watched, ok := t.watchers[id]; ok {
			close(watched)
			delete(t.watchers, id)
		}
	}
	for _, delivery := range output.Deliveries {
		if stream := t.streams[delivery.Session]; stream != nil {
			stream.deliver(delivery)
		}
	}
	t.server.metrics.count(&output.Counts)
}

// watch returns a channel that is closed when a live application next changes. The caller holds the lock.
func (t *term) watch(id api.AppID) <-chan struct{} {
	watched, ok := t.watchers[id]
	if !ok {
		watched = make(chan struct{})
		t.watchers[id] = watched
	}
	return watched
}

// horizon is what must happen before the result of a call may be revealed.
type horizon struct {
	batch uint64
	// unproposed means that the batch goes to Raft after the call, so its commit proves that this manager still led.
	unproposed bool
}

// enter runs a call on the core.
func (t *term) enter(call func(*leader.Leader) error) (horizon, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.core.SetTime(time.Now())
	err := call(t.core)
	h := horizon{batch: t.core.Horizon()}
	if h.unproposed = h.batch > t.flushed; h.unproposed || t.core.Busy() {
		select {
		case t.work <- struct{}{}:
		default:
		}
	}
	return h, err
}

// await returns once a result is committed, and known to come from the current leader.
func (t *term) await(ctx context.Context, h horizon) error {
	if !h.unproposed && t.server.replica.Verify(t.ctx, t.number) != nil {
		return errDeposed()
	}
	for {
		t.mu.Lock()
		done, progress := t.committed >= h.batch, t.progress.wait()
		t.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-progress:
		case <-t.ctx.Done():
			return errDeposed()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// do runs a call, linearizably.
func (t *term) do(ctx context.Context, call func(*leader.Leader) error) error {
	h, err := t.enter(call)
	if awaitErr := t.await(ctx, h); awaitErr != nil {
		return awaitErr
	}
	return err
}

// tell runs a call whose success reveals nothing uncommitted, and so need not wait. A refusal does wait.
func (t *term) tell(ctx context.Context, call func(*leader.Leader) error) error {
	h, err := t.enter(call)
	if err != nil {
		if awaitErr := t.await(ctx, h); awaitErr != nil {
			return awaitErr
		}
	}
	return err
}

// ask is term.do for a call with a result, in the term that the request arrived in.
func ask[T any](ctx context.Context, call func(*leader.Leader) (T, error)) (result T, err error) {
	err = callOf(ctx).term.do(ctx, func(l *leader.Leader) (err error) {
		result, err = call(l)
		return err
	})
	return result, err
}

// longestWait bounds a long poll.
const longestWait = 30 * time.Second

// waitUntil returns when a long poll that begins now must end.
func waitUntil(waitMs int64) time.Time {
	return time.Now().Add(time.Duration(min(max(waitMs, 0), longestWait.Milliseconds())) * time.Millisecond)
}

// sleep waits for a change, but no longer than a second, and not past the deadline.
func (t *term) sleep(ctx context.Context, changed <-chan struct{}, deadline time.Time) error {
	timer := time.NewTimer(min(time.Until(deadline), time.Second))
	defer timer.Stop()
	select {
	case <-changed:
	case <-timer.C:
	case <-t.ctx.Done():
		return errDeposed()
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
