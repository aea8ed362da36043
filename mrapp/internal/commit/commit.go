// Package commit takes a job from its tasks' winners to a whole output or none.
//
// It records winners in the output's staging area, in the background, for the
// job's commit and for a later master. Each winner with files gets a record of its
// own. Maps that only feed reducers share notes, which are written less often as
// the job gets older: a crash loses at most about a hundredth of the job's time.
//
// The end of a job is, in order: every winner recorded; the point of no return;
// the output published; a checkpoint that says so; the staging area removed.
// A successor repeats whatever the checkpoint does not rule out.
package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/mrapp/internal/jobfile"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

const (
	notePrefix      = "note-"
	minNoteInterval = 100 * time.Millisecond
	parallelRecords = 16
	storageTries    = 6
)

// Ledger is one master's record of its job's winners.
type Ledger struct {
	store     *storage.Store
	output    storage.Output
	master    uint32
	committer *storage.Committer
	opened    time.Time
	wake      chan struct{}
	failed    chan error
	stop      func()

	mu      sync.Mutex
	waiting map[jobstate.TaskID]jobstate.Winner

	// These belong to whoever flushes.
	recorded map[jobstate.TaskID]jobstate.AttemptID
	notes    int
}

// Open takes the output over, which fences earlier masters, and returns their winners, oldest first.
// The caller must Close the ledger.
func Open(ctx context.Context, store *storage.Store, output storage.Output, master uint32) (*Ledger, []jobstate.Winner, error) {
	l := &Ledger{
		store: store, output: output, master: master, opened: time.Now(), wake: make(chan struct{}, 1), failed: make(chan error, 1),
		waiting: map[jobstate.TaskID]jobstate.Winner{}, recorded: map[jobstate.TaskID]jobstate.AttemptID{},
	}
	err := persist(ctx, func() (err error) {
		l.committer, err = store.TakeOver(ctx, output, int(master))
		return err
	})
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil, fmt.Errorf("%w; the job runs as %s, and needs to own what the client made there: submit it from that account", err, os.Getenv("USER"))
	}
	if err != nil {
		return nil, nil, err
	}
	var all []jobstate.Winner
	for _, record := range l.committer.Recovered() {
		winners, err := jobfile.Decode[[]jobstate.Winner]("the record of "+record.Task, record.Payload)
		if err != nil {
			return nil, nil, err
		}
		if strings.HasPrefix(record.Task, notePrefix) {
			l.notes++
		} else {
			winners[0].Result.Manifest = record.Manifest
			l.recorded[winners[0].Attempt.Task] = winners[0].Attempt
		}
		all = append(all, winners...)
	}
	slices.SortFunc(all, func(a, b jobstate.Winner) int {
		return cmp.Or(cmp.Compare(a.Attempt.Master, b.Attempt.Master), cmp.Compare(a.Attempt.Number, b.Attempt.Number))
	})

	quit, done := make(chan struct{}), make(chan struct{})
	l.stop = sync.OnceFunc(func() { close(quit); <-done })
	go func() {
		defer close(done)
		if err := l.record(ctx, quit); err != nil {
			l.failed <- err
		}
	}()
	return l, all, nil
}

// Add queues a winner, in place of any earlier one of its task. It does not block.
func (l *Ledger) Add(w jobstate.Winner) {
	if w.Attempt.Master != l.master {
		return // It was recovered from here.
	}
	l.mu.Lock()
	l.waiting[w.Attempt.Task] = w
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Failed delivers the error that stopped the recording.
func (l *Ledger) Failed() <-chan error { return l.failed }

// Close stops the recording.
func (l *Ledger) Close() { l.stop() }

func (l *Ledger) record(ctx context.Context, quit <-chan struct{}) error {
	for {
		select {
		case <-quit:
			return nil
		case <-time.After(max(minNoteInterval, time.Since(l.opened)/100)):
		}
		select {
		case <-quit:
			return nil
		case <-l.wake:
		}
		if err := l.flush(ctx); err != nil {
			return err
		}
	}
}

// flush records the winners that wait. Their order does not matter; see jobstate.Job.Recover.
func (l *Ledger) flush(ctx context.Context) error {
	l.mu.Lock()
	winners := slices.Collect(maps.Values(l.waiting))
	clear(l.waiting)
	l.mu.Unlock()

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRecords)
	write := func(do func() error) { group.Go(func() error { return persist(ctx, do) }) }
	var noted []jobstate.Winner
	for _, w := range winners {
		task, manifest := w.Attempt.Task, w.Result.Manifest
		_, replaces := l.recorded[task]
		if delete(l.recorded, task); len(manifest) > 0 {
			l.recorded[task] = w.Attempt
		} else if noted = append(noted, w); !replaces {
			continue
		}
		w.Result.Manifest = nil
		write(func() error {
			if replaces {
				if err := l.committer.RevokeTask(ctx, task.String()); err != nil || len(manifest) == 0 {
					return err
				}
			}
			return l.committer.CommitTask(ctx, storage.TaskCommit{Task: task.String(), Manifest: manifest, Payload: jobfile.Encode([]jobstate.Winner{w})})
		})
	}
	if len(noted) > 0 {
		l.notes++
		name := fmt.Sprintf("%s%d-%d", notePrefix, l.master, l.notes)
		note := storage.TaskCommit{Task: name, Manifest: storage.EmptyManifest(name), Payload: jobfile.Encode(noted)}
		write(func() error { return l.committer.CommitTask(ctx, note) })
	}
	return group.Wait()
}

// Seal records what is left, so that the files of exactly these attempts will be published. Nothing may be added after it.
func (l *Ledger) Seal(ctx context.Context, attempts []jobstate.AttemptID) error {
	l.stop()
	select {
	case err := <-l.failed:
		return err
	default:
	}
	if err := l.flush(ctx); err != nil {
		return err
	}
	surplus := maps.Clone(l.recorded)
	for _, attempt := range attempts {
		if l.recorded[attempt.Task] != attempt {
			return fmt.Errorf("attempt %s won, but is not on record", attempt)
		}
		delete(surplus, attempt.Task)
	}
	for task := range surplus {
		if err := persist(ctx, func() error { return l.committer.RevokeTask(ctx, task.String()) }); err != nil {
			return err
		}
		delete(l.recorded, task)
	}
	return nil
}

// Publish makes the output appear. It may be called only past the point of no return.
func (l *Ledger) Publish(ctx context.Context, successFile bool) error {
	return persist(ctx, func() error {
		return l.committer.Commit(ctx, storage.CommitOptions{Tasks: len(l.recorded) + l.notes, NoSuccessFile: !successFile})
	})
}

// Cleanup removes all that a job wrote, but for a published output.
func Cleanup(ctx context.Context, store *storage.Store, output storage.Output) error {
	return persist(ctx, func() error { return store.Cleanup(ctx, output) })
}

// persist repeats a step of the commit for some seconds, since a whole job's work hangs on it.
func persist(ctx context.Context, step func() error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.Multiplier = 20*time.Millisecond, 3
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := step()
		if errors.Is(err, storage.ErrFenced) || errors.Is(err, storage.ErrExists) || errors.Is(err, storage.ErrNotShared) ||
			errors.Is(err, fs.ErrPermission) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pause), backoff.WithMaxTries(storageTries), backoff.WithMaxElapsedTime(0))
	return backoff.LastError(err)
}
