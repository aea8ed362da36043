package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/internal/storage/driver"
	"github.com/bobbin/bobbin/internal/storage/renamecommit"
)

// Output is one job's output directory. It ends up complete or absent:
//
//  1. The client calls [Store.Claim], which makes a hidden staging area beside it.
//  2. Each attempt of the master calls [Store.TakeOver], which fences the earlier ones.
//  3. Each attempt of a task writes through [Store.NewAttempt], and sends the
//     master its [Manifest]. The master passes one per task to [Committer.CommitTask].
//  4. The master calls [Committer.Commit], and records that it succeeded where
//     a successor would look: only the staging area proves whose output is there.
//  5. However the job ends, someone calls [Store.Cleanup].
//
// Every step is safe to repeat. Of two jobs with one URL, the first to commit
// wins, and the other fails with [ErrExists].
type Output struct {
	URL URL    `json:"url"`
	Job string `json:"job"` // unique to the job; letters, digits, "_" and "-"
}

// objectStore is a backend that cannot commit by renaming.
type objectStore interface {
	Output(path, job string) driver.Output
}

// onOutput runs one step of the protocol.
func (s *Store) onOutput(ctx context.Context, op string, out Output, do func(driver.Output) error) error {
	return out.failure(op, s.with(ctx, out, do))
}

func (s *Store) with(ctx context.Context, out Output, do func(driver.Output) error) error {
	if err := checkID(out.Job); err != nil {
		return err
	}
	fsys, err := s.backend(ctx, out.URL)
	if err != nil {
		return err
	}
	if store, ok := fsys.(objectStore); ok {
		return do(store.Output(out.URL.Path, out.Job))
	}
	if s.wrapCommits != nil {
		fsys = s.wrapCommits(fsys)
	}
	return do(renamecommit.New(fsys, out.URL.Path, out.Job))
}

func (out Output) failure(op string, err error) error {
	switch {
	case errors.Is(err, ErrExists):
		return existsError{out.URL}
	case errors.Is(err, driver.ErrNoStaging) && out.URL.Scheme == SchemeFile:
		err = fmt.Errorf("%w: %w", err, ErrNotShared)
	}
	return failure(op, out.URL, err)
}

type existsError struct{ url URL }

func (e existsError) Error() string { return fmt.Sprintf("output %s already exists", e.url) }
func (existsError) Unwrap() error   { return ErrExists }

// checkID makes sure that an id is safe as a file's name.
func checkID(id string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if id == "" || strings.Trim(id, allowed) != "" {
		return fmt.Errorf(`the id %q may hold only letters, digits, "_" and "-"`, id)
	}
	return nil
}

// CheckOutput fails with [ErrExists] if anything is at u.
func (s *Store) CheckOutput(ctx context.Context, u URL) error {
	_, err := s.Stat(ctx, u)
	switch {
	case err == nil:
		return existsError{u}
	case Missing(err):
		return nil
	}
	return err
}

// Claim checks that the output is free, and makes the job's staging area. That
// shows at once whether the user may write there, and later whether a node sees
// the same storage as the client.
func (s *Store) Claim(ctx context.Context, out Output) error {
	if err := s.CheckOutput(ctx, out.URL); err != nil {
		return err
	}
	return s.onOutput(ctx, "prepare the output", out, func(o driver.Output) error { return o.Claim(ctx) })
}

// Cleanup removes everything that the job wrote, but for a complete output.
// After it, no master of the job can commit.
func (s *Store) Cleanup(ctx context.Context, out Output) error {
	return s.onOutput(ctx, "clean up beside", out, func(o driver.Output) error { return o.Cleanup(ctx) })
}
