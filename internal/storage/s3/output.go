package s3

// The commit on S3. Tasks write multipart uploads to their final keys and leave
// them open; the job's commit completes the winners', and writes _SUCCESS.
//
//	.bobbin-staging-HASH-JOB/   a sibling of the output
//	  master-N                  one per master; the highest holds the job, while master-0 is there
//	  tasks/TASK.N              master N's record of a task's commit; empty if it revoked one
//	  attempts/ATTEMPT/         side files
//	  plan                      every file of the output; written under the lock, if the output was free
//	OUTPUT/_COMMITTING          the lock: a conditional PUT of the job's id, held only during the commit
//
// S3 cannot make one write depend on another key, so whoever writes checks
// afterwards that it still holds the job, and a successor lists only after it has
// announced itself. Clean-up stops a paused master by aborting the plan's uploads.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

const (
	masterPrefix = "master-"
	tasksPrefix  = "tasks/"
	planKey      = "plan"
	lockKey      = "_COMMITTING"
	// jobHeader marks the objects of an output as one job's.
	jobHeader = "X-Amz-Meta-Bobbin-Job"
)

type output struct {
	bucket    *Bucket
	path, job string
	// How the keys in the output, and in the staging area, start.
	prefix, staging string
}

// Output returns the protocol for job's output at name.
func (b *Bucket) Output(name, job string) driver.Output {
	return &output{bucket: b, path: name, job: job, prefix: prefixOf(name), staging: prefixOf(driver.Staging(name, job))}
}

func (o *output) masterKey(master int) string { return o.staging + masterPrefix + strconv.Itoa(master) }

// marked returns the options for an object of the output.
func (o *output) marked() minio.PutObjectOptions {
	opts := o.bucket.options()
	opts.UserMetadata = map[string]string{jobHeader: o.job}
	return opts
}

// owns reports whether this job wrote the output's file of this name.
func (o *output) owns(ctx context.Context, name string) (bool, error) {
	object, err := o.bucket.head(ctx, o.prefix+name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return object.Metadata.Get(jobHeader) == o.job, err
}

func (o *output) Claim(ctx context.Context) error {
	// Clean-up needs this right, which policies often lack; better to learn so now than at the job's end.
	if _, err := o.bucket.uploads(ctx, o.prefix); err != nil {
		return fmt.Errorf("list open uploads (s3:ListBucketMultipartUploads): %w", err)
	}
	return o.bucket.put(ctx, o.masterKey(0), nil, o.bucket.options())
}

// check fails unless the job is alive, and no later master has announced itself.
func (o *output) check(ctx context.Context, master int) error {
	markers, err := o.bucket.objects(ctx, o.staging+masterPrefix)
	if err != nil {
		return err
	}
	alive, newest := false, 0
	for _, marker := range markers {
		if n, err := strconv.Atoi(strings.TrimPrefix(marker.Key, o.staging+masterPrefix)); err == nil {
			alive, newest = alive || n == 0, max(newest, n)
		}
	}
	switch {
	case !alive:
		if taken, _ := driver.Exists(ctx, o.bucket, o.path); taken {
			return driver.ErrExists
		}
		return driver.ErrNoStaging
	case newest > master:
		return driver.ErrFenced
	}
	return nil
}

// ended reports whether check found that the job has been cleaned up, or has lost its output.
func ended(err error) bool {
	return errors.Is(err, driver.ErrNoStaging) || errors.Is(err, driver.ErrExists)
}

// note writes to the staging area for a master that still holds the job, and leaves nothing if the job has ended.
func (o *output) note(ctx context.Context, master int, key string, data []byte) error {
	if err := o.bucket.put(ctx, key, data, o.bucket.options()); err != nil {
		return err
	}
	err := o.check(ctx, master)
	if ended(err) {
		return errors.Join(err, o.bucket.remove(ctx, key))
	}
	return err
}

func (o *output) TakeOver(ctx context.Context, master int) (driver.Session, []driver.TaskRecord, error) {
	if err := o.note(ctx, master, o.masterKey(master), nil); err != nil {
		return nil, nil, err
	}
	tasks, err := o.recorded(ctx)
	return &session{output: o, master: master}, tasks, err
}

// recorded returns the latest master's word on each task.
func (o *output) recorded(ctx context.Context) ([]driver.TaskRecord, error) {
	objects, err := o.bucket.objects(ctx, o.staging+tasksPrefix)
	if err != nil {
		return nil, err
	}
	masterOf := func(object minio.ObjectInfo) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(path.Ext(object.Key), "."))
		return n
	}
	latest := map[string]minio.ObjectInfo{}
	for _, object := range objects {
		task := strings.TrimSuffix(object.Key, path.Ext(object.Key))
		if masterOf(object) > masterOf(latest[task]) {
			latest[task] = object
		}
	}
	objects = slices.DeleteFunc(slices.Collect(maps.Values(latest)), func(object minio.ObjectInfo) bool { return object.Size == 0 })
	tasks := make([]driver.TaskRecord, len(objects))
	return tasks, driver.Each(ctx, objects, func(ctx context.Context, i int, object minio.ObjectInfo) (err error) {
		if tasks[i], err = o.readRecord(ctx, object.Key); err != nil {
			return fmt.Errorf("recover %s: %w", object.Key, err)
		}
		return nil
	})
}

func (o *output) readRecord(ctx context.Context, key string) (driver.TaskRecord, error) {
	data, err := o.bucket.get(ctx, key)
	if err != nil {
		return driver.TaskRecord{}, err
	}
	return driver.DecodeTaskRecord(data)
}
