package storage_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
)

var errInjected = errors.New("injected fault")

// wholeOrAbsent checks that a site holds all of a job's output or none, and says which.
func (s *site) wholeOrAbsent(j job) (whole bool) {
	s.Helper()
	var want map[string]string
	if whole = len(s.tree("out")) > 0; whole {
		want = j.whole()
	}
	s.holdsOnly(want)
	return whole
}

// atEveryStep runs scenario in a new directory for each step that it takes.
// reached reports, once in a run, that the caller is at that run's step.
func atEveryStep(t *testing.T, scenario func(s *site, reached func() bool)) {
	eachBackend(t, func(s *site) {
		for step := int64(1); ; step++ {
			var taken atomic.Int64
			passed := false
			func() {
				defer func() {
					if !passed {
						s.Logf("the fault was at step %d", step)
					}
				}()
				scenario(s.below(), func() bool { return taken.Add(1) == step })
				passed = true
			}()
			if taken.Load() < step {
				s.Logf("%d steps", step-1)
				return
			}
		}
	})
}

// crash fails a step, after it has had its effect, and all that follow.
func crash(reached func() bool) gate {
	var dead atomic.Bool
	return func(step func()) error {
		if dead.Load() {
			return errInjected
		}
		step()
		if reached() {
			dead.Store(true)
			return errInjected
		}
		return nil
	}
}

// pause holds the whole process before a step, while meanwhile runs.
func pause(reached func() bool, meanwhile func()) gate {
	var mu sync.Mutex
	return func(step func()) error {
		mu.Lock()
		defer mu.Unlock()
		if reached() {
			meanwhile()
		}
		step()
		return nil
	}
}

// runGated runs a job's first master and its tasks behind a gate.
func (s *site) runGated(j job, acknowledged map[string]bool, g gate) error {
	store, end := s.gated(g)
	defer end()
	return j.run(s.Context(), store, 1, acknowledged)
}

// visible checks that a reader who finds the output finds all of it.
func (s *site) visible(j job) {
	s.Helper()
	files := s.tree("out")
	if _, marked := files["_SUCCESS"]; !marked && (s.s3 != nil || len(files) == 0) {
		return
	}
	for name, want := range j.whole() {
		if got, ok := files[strings.TrimPrefix(name, "out/")]; !ok || got != want {
			s.Fatalf("the output is visible, but holds %q", files)
		}
	}
}

func TestASuccessorFinishesAfterACrashAtAnyStep(t *testing.T) {
	atEveryStep(t, func(s *site, reached func() bool) {
		j, acknowledged := s.claim("job"), map[string]bool{}
		_ = s.runGated(j, acknowledged, crash(reached))
		s.visible(j)
		s.ok(j.run(s.Context(), s.Store, 2, acknowledged))
		s.ok(s.Cleanup(s.Context(), j.Output))
		s.holdsOnly(j.whole())
	})
}

func TestCleanupAfterACrashAtAnyStepLeavesAllOrNothing(t *testing.T) {
	atEveryStep(t, func(s *site, reached func() bool) {
		j := s.claim("job")
		err := s.runGated(j, map[string]bool{}, crash(reached))
		s.ok(s.Cleanup(s.Context(), j.Output))
		if !s.wholeOrAbsent(j) && err == nil {
			s.Fatal("the commit succeeded, but there is no output")
		}
	})
}

func TestACommitThatFailsAtAnyStepCanBeRepeated(t *testing.T) {
	for _, happened := range []bool{false, true} {
		atEveryStep(t, func(s *site, reached func() bool) {
			j := s.claim("job")
			s.ready(j, 1)
			store, end := s.gated(func(step func()) error {
				fails := reached()
				if !fails || happened {
					step()
				}
				if fails {
					return errInjected
				}
				return nil
			})
			defer end()
			committer, err := store.TakeOver(s.Context(), j.Output, 2)
			if err != nil {
				committer = must(store.TakeOver(s.Context(), j.Output, 2))
			}
			if committer.Commit(s.Context(), allTasks) != nil {
				s.ok(committer.Commit(s.Context(), allTasks))
			}
			if store.Cleanup(s.Context(), j.Output) != nil {
				s.ok(store.Cleanup(s.Context(), j.Output))
			}
			s.holdsOnly(j.whole())
		})
	}
}

func TestAMasterPausedAtAnyStepDoesNotHarmItsSuccessor(t *testing.T) {
	atEveryStep(t, func(s *site, reached func() bool) {
		j := s.claim("job")
		succeed := sync.OnceValue(func() error {
			return errors.Join(j.run(s.Context(), s.Store, 2, map[string]bool{}), s.Cleanup(s.Context(), j.Output))
		})
		_ = s.runGated(j, map[string]bool{}, pause(reached, func() { _ = succeed() }))
		s.ok(succeed())
		s.holdsOnly(j.whole())
	})
}

func TestAMasterPausedAtAnyStepCannotUndoACleanup(t *testing.T) {
	atEveryStep(t, func(s *site, reached func() bool) {
		j := s.claim("job")
		cleanUp := sync.OnceValue(func() error { return s.Cleanup(s.Context(), j.Output) })
		err := s.runGated(j, map[string]bool{}, pause(reached, func() { _ = cleanUp() }))
		s.ok(cleanUp())
		if !s.wholeOrAbsent(j) && err == nil {
			s.Fatal("the commit succeeded, but there is no output")
		}
	})
}

func TestACommitAtAnyStepOfACleanupIsWholeOrAbsent(t *testing.T) {
	atEveryStep(t, func(s *site, reached func() bool) {
		j := s.claim("job")
		committer := s.ready(j, 1)
		var committed atomic.Bool
		store, end := s.gated(pause(reached, func() { committed.Store(committer.Commit(s.Context(), allTasks) == nil) }))
		defer end()
		s.ok(store.Cleanup(s.Context(), j.Output))
		if !s.wholeOrAbsent(j) && committed.Load() {
			s.Fatal("the commit succeeded, but there is no output")
		}
	})
}

func TestOfTwoJobsThatRaceExactlyOneCommits(t *testing.T) {
	atEveryStep(t, func(s *site, reached func() bool) {
		first, second := s.claim("first"), s.claim("second")
		rival := s.ready(second, 1)
		commitRival := sync.OnceValue(func() error { return rival.Commit(s.Context(), allTasks) })
		winner, won, lost := first, s.runGated(first, map[string]bool{}, pause(reached, func() { _ = commitRival() })), commitRival()
		if won != nil {
			winner, won, lost = second, lost, won
		}
		s.ok(won)
		s.fails(lost, storage.ErrExists)
		s.ok(s.Cleanup(s.Context(), first.Output))
		s.ok(s.Cleanup(s.Context(), second.Output))
		s.holdsOnly(winner.whole())
	})
}
