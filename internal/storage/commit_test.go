package storage_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
)

// job is a job of two tasks, whose files name the job that wrote them.
type job struct{ storage.Output }

var taskFiles = []struct {
	task  string
	files []string
}{{"r0", []string{"part-0", "by/day/part-0"}}, {"r1", []string{"empty"}}}

func (s *site) claim(id string) job {
	s.Helper()
	j := job{storage.Output{URL: s.root.Join("out"), Job: id}}
	s.ok(s.Claim(s.Context(), j.Output))
	return j
}

func (j job) content(file string) string {
	if file == "empty" {
		return ""
	}
	return j.Job + " " + file
}

// whole is what a site holds once the job has committed.
func (j job) whole() map[string]string {
	files := map[string]string{"out/_SUCCESS": ""}
	for _, task := range taskFiles {
		for _, file := range task.files {
			files["out/"+file] = j.content(file)
		}
	}
	return files
}

func (j job) attempt(ctx context.Context, store *storage.Store, master int, files ...string) (storage.Manifest, error) {
	attempt, err := store.NewAttempt(ctx, j.Output, master, rand.Text())
	if err != nil {
		return nil, err
	}
	defer func() { _ = attempt.Abort(ctx) }()
	for _, file := range files {
		w, err := attempt.Create(ctx, file)
		if err == nil {
			_, err = io.WriteString(w, j.content(file))
		}
		if err == nil {
			err = w.Close()
		}
		if err != nil {
			return nil, err
		}
	}
	return attempt.Prepare(ctx)
}

// runTasks does a master's work up to the job's commit. acknowledged gets the tasks that it commits.
func (j job) runTasks(ctx context.Context, store *storage.Store, master int, acknowledged map[string]bool) (*storage.Committer, error) {
	committer, err := store.TakeOver(ctx, j.Output, master)
	if err != nil {
		return nil, err
	}
	recovered := map[string]string{}
	for _, commit := range committer.Recovered() {
		recovered[commit.Task] = string(commit.Payload)
	}
	for _, task := range taskFiles {
		payload := "counters of " + task.task
		if recovered[task.task] == payload {
			continue
		}
		if acknowledged[task.task] {
			return nil, fmt.Errorf("the acknowledged commit of %s was lost", task.task)
		}
		manifest, err := j.attempt(ctx, store, master, task.files...)
		if err == nil {
			err = committer.CommitTask(ctx, storage.TaskCommit{Task: task.task, Manifest: manifest, Payload: []byte(payload)})
		}
		if err != nil {
			return nil, err
		}
		acknowledged[task.task] = true
	}
	return committer, nil
}

var allTasks = storage.CommitOptions{Tasks: len(taskFiles)}

func (j job) run(ctx context.Context, store *storage.Store, master int, acknowledged map[string]bool) error {
	committer, err := j.runTasks(ctx, store, master, acknowledged)
	if err != nil {
		return err
	}
	return committer.Commit(ctx, allTasks)
}

func (s *site) ready(j job, master int) *storage.Committer {
	return must(j.runTasks(s.Context(), s.Store, master, map[string]bool{}))
}

func TestOnlyCommittedAttemptsReachTheOutput(t *testing.T) {
	eachBackend(t, func(s *site) {
		ctx, j := s.Context(), s.claim("job")
		s.ok(s.Claim(ctx, j.Output))
		committer := s.ready(j, 1)
		loser := must(j.attempt(ctx, s.Store, 1, "part-0", "losers-own"))
		s.fails(committer.CommitTask(ctx, storage.TaskCommit{Task: "r0", Manifest: loser}), storage.ErrCommitted)
		s.ok(s.CheckOutput(ctx, j.URL))
		s.failsWith(committer.Commit(ctx, storage.CommitOptions{Tasks: 3}), "2 tasks have committed, but the job has 3")
		s.ok(committer.Commit(ctx, allTasks))
		s.ok(committer.Commit(ctx, allTasks))
		s.ok(s.ready(j, 2).Commit(ctx, allTasks))
		s.ok(s.Cleanup(ctx, j.Output))
		s.ok(s.Cleanup(ctx, j.Output))
		s.holdsOnly(j.whole())
		s.fails(s.Claim(ctx, storage.Output{URL: j.URL, Job: "rerun"}), storage.ErrExists)
	})
}

func TestAJobWithoutTasksCommits(t *testing.T) {
	eachBackend(t, func(s *site) {
		j := s.claim("job")
		s.ok(must(s.TakeOver(s.Context(), j.Output, 1)).Commit(s.Context(), storage.CommitOptions{}))
		s.ok(s.Cleanup(s.Context(), j.Output))
		s.holdsOnly(map[string]string{"out/_SUCCESS": ""})
	})
}

func TestATakeOverFencesEarlierMasters(t *testing.T) {
	eachBackend(t, func(s *site) {
		ctx, j := s.Context(), s.claim("job")
		old := s.ready(j, 1)
		late := must(j.attempt(ctx, s.Store, 1, "late"))
		current := must(s.TakeOver(ctx, j.Output, 3))
		s.fails(old.CommitTask(ctx, storage.TaskCommit{Task: "r2", Manifest: late}), storage.ErrFenced)
		s.fails(old.Commit(ctx, allTasks), storage.ErrFenced)
		s.fails(old.RevokeTask(ctx, "r0"), storage.ErrFenced)
		_, err := s.NewAttempt(ctx, j.Output, 1, "late")
		s.fails(err, storage.ErrFenced)
		_, err = s.TakeOver(ctx, j.Output, 2)
		s.fails(err, storage.ErrFenced)

		s.ok(current.RevokeTask(ctx, "r1"))
		if recovered := must(s.TakeOver(ctx, j.Output, 4)).Recovered(); len(recovered) != 1 || recovered[0].Task != "r0" {
			s.Fatalf("recovered %q, want r0 alone", recovered)
		}
		s.ok(s.ready(j, 5).Commit(ctx, allTasks))
		s.ok(s.Cleanup(ctx, j.Output))
		s.holdsOnly(j.whole())
	})
}

func TestAnAbortedJobLeavesThePathFree(t *testing.T) {
	eachBackend(t, func(s *site) {
		ctx, j := s.Context(), s.claim("job")
		committer := s.ready(j, 1)
		must(j.attempt(ctx, s.Store, 1, "never-committed"))
		s.ok(s.Cleanup(ctx, j.Output))
		s.failsWith(committer.Commit(ctx, allTasks), "staging area is missing")
		_, err := s.TakeOver(ctx, j.Output, 2)
		s.failsWith(err, "staging area is missing")
		s.holdsOnly(nil)
	})
}

func TestAJobThatWasNeverCleanedUpDoesNotBlockItsRerun(t *testing.T) {
	eachBackend(t, func(s *site) {
		s.ready(s.claim("dead"), 1)
		rerun := s.claim("rerun")
		s.ok(s.ready(rerun, 1).Commit(s.Context(), allTasks))
		s.ok(s.Cleanup(s.Context(), rerun.Output))
		s.holdsOnly(rerun.whole())
	})
}

func TestAnAbortSparesOtherJobs(t *testing.T) {
	eachBackend(t, func(s *site) {
		for _, path := range []string{"out", "out/inside", "out2"} {
			s := s.below()
			aborted, other := s.claim("aborted"), job{storage.Output{URL: s.root.Join(path), Job: "other"}}
			s.ok(s.Claim(s.Context(), other.Output))
			s.ready(aborted, 1)
			committer := s.ready(other, 1)
			s.ok(s.Cleanup(s.Context(), aborted.Output))
			s.ok(committer.Commit(s.Context(), allTasks))
			s.ok(s.Cleanup(s.Context(), other.Output))
			if got := s.tree(path); len(got) != len(other.whole()) {
				s.Errorf("%s holds %q", path, got)
			}
		}
	})
}

func TestACommitReplacesNothing(t *testing.T) {
	eachBackend(t, func(s *site) {
		for _, name := range []string{"out", "out/part-0", "out/notes"} {
			s := s.below()
			j := s.claim("job")
			committer := s.ready(j, 1)
			s.write(name, "the user's")
			s.fails(committer.Commit(s.Context(), allTasks), storage.ErrExists)
			s.ok(s.Cleanup(s.Context(), j.Output))
			s.holdsOnly(map[string]string{name: "the user's"})
		}
	})
}

func TestSideFilesAreCommittedWithTheirAttempt(t *testing.T) {
	eachBackend(t, func(s *site) {
		ctx, j := s.Context(), s.claim("job")
		committer := must(s.TakeOver(ctx, j.Output, 1))
		attempt := must(s.NewAttempt(ctx, j.Output, 1, "a"))
		must(io.WriteString(must(attempt.Create(ctx, "left-open")), "1"))
		side := *s
		side.root = attempt.Dir()
		side.write("side/file", "2")
		s.ok(committer.CommitTask(ctx, storage.TaskCommit{Task: "t", Manifest: must(attempt.Prepare(ctx))}))
		s.ok(committer.Commit(ctx, storage.CommitOptions{Tasks: 1}))
		s.ok(s.Cleanup(ctx, j.Output))
		s.holdsOnly(map[string]string{"out/left-open": "1", "out/side/file": "2", "out/_SUCCESS": ""})
	})
}

func TestFilesThatCollideFailTheJob(t *testing.T) {
	eachBackend(t, func(s *site) {
		for name, words := range map[string]string{"part-0": "r0 and r2 both wrote part-0", "by": "used as a directory"} {
			ctx, j := s.Context(), s.claim("job")
			committer := s.ready(j, 1)
			s.ok(committer.CommitTask(ctx, storage.TaskCommit{Task: "r2", Manifest: must(j.attempt(ctx, s.Store, 1, name))}))
			s.failsWith(committer.Commit(ctx, storage.CommitOptions{Tasks: 3}), words)
			s.ok(s.Cleanup(ctx, j.Output))
			s.holdsOnly(nil)
		}
	})
}

func TestNamesCannotLeaveTheOutput(t *testing.T) {
	s := fileSite(t)
	ctx, j := s.Context(), s.claim("job")
	committer := must(s.TakeOver(ctx, j.Output, 1))
	for _, name := range []string{"", ".", "../x", "/x", "a/../../x", "a//b", "_SUCCESS"} {
		_, err := j.attempt(ctx, s.Store, 1, name)
		s.failsWith(err, "cannot name an output file")
	}
	_, err := j.attempt(ctx, s.Store, 1, "twice", "twice")
	s.fails(err, fs.ErrExist)
	s.failsWith(committer.CommitTask(ctx, storage.TaskCommit{Task: "../t", Manifest: must(j.attempt(ctx, s.Store, 1))}), "may hold only")
	s.failsWith(s.Cleanup(ctx, storage.Output{URL: j.URL, Job: "x/../.."}), "may hold only")
}
