package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

type session struct {
	*output
	master int
}

func (s *session) taskKey(task string) string {
	return s.staging + tasksPrefix + task + "." + strconv.Itoa(s.master)
}

// record checks before it writes too, so that a master that knows itself replaced adds nothing for a third to find.
func (s *session) record(ctx context.Context, task string, data []byte) error {
	if err := s.check(ctx, s.master); err != nil {
		return err
	}
	return s.note(ctx, s.master, s.taskKey(task), data)
}

func (s *session) Record(ctx context.Context, task driver.TaskRecord) error {
	return s.record(ctx, task.Task, task.Encode())
}

func (s *session) Forget(ctx context.Context, task string) error { return s.record(ctx, task, nil) }

func (s *session) Publish(ctx context.Context, tasks []driver.TaskRecord, _ bool) error {
	if err := s.check(ctx, s.master); err != nil {
		return err
	}
	done, err := s.owns(ctx, driver.SuccessFile)
	if err == nil && !done {
		err = s.publish(ctx, filesOf(tasks))
	}
	if err != nil {
		// A clean-up that has run meanwhile may have missed the lock.
		if checkErr := s.check(ctx, s.master); ended(checkErr) {
			return errors.Join(checkErr, s.Cleanup(ctx))
		}
		return err
	}
	return s.unlock(ctx)
}

func filesOf(tasks []driver.TaskRecord) (files []driver.StagedFile) {
	for _, task := range tasks {
		files = append(files, task.Files...)
	}
	return files
}

func (s *session) publish(ctx context.Context, files []driver.StagedFile) error {
	if err := s.lock(ctx); err != nil {
		return err
	}
	if err := s.plan(ctx, files); err != nil {
		return err
	}
	// No job can start while the lock is there, so the others are rivals that have lost.
	// Their uploads go with this job's clean-up.
	if rivals, err := s.rivals(ctx); err == nil {
		_ = s.bucket.removeListed(ctx, rivals) // if this fails, they find the output taken
	}
	err := driver.Each(ctx, files, func(ctx context.Context, _ int, file driver.StagedFile) error {
		name := string(file.Name)
		if err := s.bucket.complete(ctx, s.prefix+name, file); err != nil {
			if done, _ := s.owns(ctx, name); !done { // by an earlier try
				return fmt.Errorf("complete the upload of %s: %w", name, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.bucket.put(ctx, s.prefix+driver.SuccessFile, nil, s.marked())
}

func (s *session) lock(ctx context.Context) error {
	// On some servers, a key below an object destroys that object.
	if _, err := s.bucket.head(ctx, keyOf(s.path)); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, driver.ErrExists)
	}
	err := s.bucket.put(ctx, s.prefix+lockKey, []byte(s.job+"\n"), exclusive(s.marked()))
	// S3 answers two conditional PUTs at once with a conflict, not with a failed condition.
	if answer, ok := errors.AsType[refusal](err); !ok || (answer.StatusCode != http.StatusConflict && !errors.Is(err, fs.ErrExist)) {
		return err
	}
	held, err := s.owns(ctx, lockKey)
	if err == nil && !held {
		return driver.ErrExists
	}
	return err
}

func (o *output) unlock(ctx context.Context) error {
	if held, err := o.owns(ctx, lockKey); !held {
		return err
	}
	return o.bucket.remove(ctx, o.prefix+lockKey)
}

// plan makes sure that the output holds nothing but this job's files, and notes which those will be.
func (s *session) plan(ctx context.Context, files []driver.StagedFile) error {
	occupied := false
	err := s.bucket.scan(ctx, minio.ListObjectsOptions{Prefix: s.prefix, Recursive: true, MaxKeys: 3}, func(object minio.ObjectInfo) bool {
		occupied = object.Key != s.prefix+lockKey
		return !occupied
	})
	if err != nil {
		return err
	}
	if !occupied {
		return s.note(ctx, s.master, s.staging+planKey, driver.TaskRecord{Files: files}.Encode())
	}
	// The plan is looked for second: it comes before any file of this job does.
	if _, err := s.bucket.head(ctx, s.staging+planKey); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(driver.ErrExists, s.unlock(ctx))
}

// rivals returns the objects in the staging areas that other jobs have for this output.
func (o *output) rivals(ctx context.Context) ([]minio.ObjectInfo, error) {
	objects, err := o.bucket.objects(ctx, prefixOf(path.Dir(o.path))+driver.StagingPrefix(o.path))
	return slices.DeleteFunc(objects, func(object minio.ObjectInfo) bool { return strings.HasPrefix(object.Key, o.staging) }), err
}
