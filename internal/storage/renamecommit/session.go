package renamecommit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

type session struct {
	*Output
	master int
	dir    string
}

func (s *session) recorded(ctx context.Context) ([]driver.TaskRecord, error) {
	dir := path.Join(s.dir, tasksDir)
	files, err := s.fs.List(ctx, dir, "")
	if err != nil {
		return nil, err
	}
	tasks := make([]driver.TaskRecord, len(files))
	return tasks, driver.Each(ctx, files, func(ctx context.Context, i int, file driver.Info) error {
		data, err := driver.ReadFile(ctx, s.fs, path.Join(dir, file.Name), file)
		if err == nil {
			tasks[i], err = driver.DecodeTaskRecord(data)
		}
		if err != nil {
			return fmt.Errorf("recover task %s: %w", file.Name, err)
		}
		return nil
	})
}

func (s *session) Record(ctx context.Context, task driver.TaskRecord) error {
	draft, final := path.Join(s.dir, "draft-"+rand.Text()), path.Join(s.dir, tasksDir, task.Task)
	err := driver.WriteFile(ctx, s.fs, draft, task.Encode())
	if err == nil {
		err = s.fs.Rename(ctx, draft, final)
	}
	if errors.Is(err, fs.ErrExist) { // from a call that seemed to fail
		if err = s.fs.RemoveAll(ctx, final); err == nil {
			err = s.fs.Rename(ctx, draft, final)
		}
	}
	return s.explain(ctx, s.master, err)
}

func (s *session) Forget(ctx context.Context, task string) error {
	dir := path.Join(s.dir, tasksDir)
	if err := s.fs.RemoveAll(ctx, path.Join(dir, task)); err != nil {
		return err
	}
	_, err := s.fs.Stat(ctx, dir)
	if err == nil {
		err = s.sync(ctx, dir)
	}
	return s.explain(ctx, s.master, err)
}

func (s *session) Publish(ctx context.Context, tasks []driver.TaskRecord, successFile bool) error {
	return s.explain(ctx, s.master, s.publish(ctx, tasks, successFile))
}

func (s *session) publish(ctx context.Context, tasks []driver.TaskRecord, successFile bool) error {
	parent := path.Dir(s.path)
	if done, err := s.published(ctx); err != nil {
		return err
	} else if done {
		return s.sync(ctx, parent)
	}
	if err := s.assemble(ctx, tasks, successFile); err != nil {
		return err
	}
	// Rivals are listed first: a job that starts after the rename is no rival.
	rivals, _ := s.fs.List(ctx, parent, driver.StagingPrefix(s.path))
	if err := s.fs.Rename(ctx, path.Join(s.dir, outputDir), s.path); err != nil {
		done, checkErr := s.published(ctx)
		switch {
		case checkErr != nil:
			return checkErr
		case !done && errors.Is(err, fs.ErrExist):
			return driver.ErrExists
		case !done:
			return err
		}
	}
	if err := s.sync(ctx, parent); err != nil {
		return err
	}
	for _, rival := range rivals {
		if staging := path.Join(parent, strings.TrimSuffix(rival.Name, doomedSuffix)); staging != s.staging {
			_ = s.removeStaging(ctx, staging) // it may be another user's, whose own clean-up removes it
		}
	}
	return nil
}

// published reports whether the output directory has left this staging area.
func (s *session) published(ctx context.Context) (bool, error) {
	if waiting, err := driver.Exists(ctx, s.fs, path.Join(s.dir, outputDir)); waiting || err != nil {
		return false, err
	}
	_, err := s.fs.Stat(ctx, path.Join(s.dir, tasksDir))
	return err == nil, err
}

// assemble gathers the tasks' files in the staged output directory, durably.
func (s *session) assemble(ctx context.Context, tasks []driver.TaskRecord, successFile bool) error {
	staged := path.Join(s.dir, outputDir)
	dirSet := map[string]bool{staged: true}
	for _, task := range tasks {
		for _, file := range task.Files {
			for dir := path.Dir(path.Join(staged, string(file.Name))); !dirSet[dir]; dir = path.Dir(dir) {
				dirSet[dir] = true
			}
		}
	}
	dirs := slices.Sorted(maps.Keys(dirSet))
	for _, dir := range dirs {
		if err := driver.MkdirBelow(ctx, s.fs, staged, dir); err != nil {
			return err
		}
	}
	if err := driver.Each(ctx, tasks, s.gather); err != nil {
		return err
	}
	if successFile {
		if err := driver.WriteFile(ctx, s.fs, path.Join(staged, driver.SuccessFile), nil); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return driver.Each(ctx, dirs, func(ctx context.Context, _ int, dir string) error { return s.sync(ctx, dir) })
}

func (s *session) gather(ctx context.Context, _ int, task driver.TaskRecord) error {
	for _, file := range task.Files {
		name := string(file.Name)
		to := path.Join(s.dir, outputDir, name)
		// An earlier try may have moved the file, so what counts is what is there afterwards.
		moveErr := s.fs.Rename(ctx, path.Join(s.dir, attemptsDir, task.Attempt, name), to)
		info, err := s.fs.Stat(ctx, to)
		if err != nil && moveErr != nil {
			err = moveErr
		}
		if err != nil {
			return fmt.Errorf("file %s of task %s: %w", name, task.Task, err)
		}
		if info.Size != file.Size {
			return fmt.Errorf("file %s of task %s has %d bytes, but the task wrote %d", name, task.Task, info.Size, file.Size)
		}
	}
	return nil
}
