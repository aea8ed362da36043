package s3

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// Cleanup ends the job first, and removes the rest of its staging area last,
// since that is what tells a repeated call that there is work left.
func (o *output) Cleanup(ctx context.Context) error {
	if err := o.bucket.remove(ctx, o.masterKey(0)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := o.settle(ctx); err != nil {
		return err
	}
	staged, err := o.bucket.objects(ctx, o.staging)
	if err != nil || len(staged) == 0 { // no master has run, so no upload is this job's
		return err
	}
	if err := o.abortUploads(ctx); err != nil {
		return err
	}
	return o.bucket.removeListed(ctx, staged)
}

// settle ends a commit that was cut short, with a whole output or none.
func (o *output) settle(ctx context.Context) error {
	if held, err := o.owns(ctx, lockKey); !held {
		return err
	}
	plan, err := o.readRecord(ctx, o.staging+planKey)
	if err == nil {
		err = o.finishOrUndo(ctx, plan.Files)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return err
	}
	return o.bucket.remove(ctx, o.prefix+lockKey)
}

func (o *output) finishOrUndo(ctx context.Context, files []driver.StagedFile) error {
	if done, err := o.owns(ctx, driver.SuccessFile); done || err != nil {
		return err
	}
	if err := o.abortFiles(ctx, files); err != nil {
		return err
	}
	completed := make([]bool, len(files))
	err := driver.Each(ctx, files, func(ctx context.Context, i int, file driver.StagedFile) (err error) {
		completed[i], err = o.owns(ctx, string(file.Name))
		return err
	})
	if err != nil {
		return err
	}
	// With every file there, a paused master may write _SUCCESS at any time, so none may be removed.
	if !slices.Contains(completed, false) {
		return o.bucket.put(ctx, o.prefix+driver.SuccessFile, nil, o.marked())
	}
	return driver.Each(ctx, files, func(ctx context.Context, i int, file driver.StagedFile) error {
		if !completed[i] {
			return nil
		}
		return o.bucket.remove(ctx, o.prefix+string(file.Name))
	})
}

func (o *output) abortFiles(ctx context.Context, files []driver.StagedFile) error {
	return driver.Each(ctx, files, func(ctx context.Context, _ int, file driver.StagedFile) error {
		return o.bucket.abort(ctx, o.prefix+string(file.Name), file.Upload)
	})
}

// abortUploads aborts what is open below the output. A listing does not say whose
// an upload is, so while another job writes there, only those of this job's
// committed tasks go; the last job to end takes the rest.
func (o *output) abortUploads(ctx context.Context) error {
	// Uploads are listed before jobs: a job announces itself before it opens any.
	open, err := o.bucket.uploads(ctx, o.prefix)
	if err != nil || len(open) == 0 {
		return err
	}
	shared, err := o.shared(ctx)
	if err != nil {
		return err
	}
	if shared {
		tasks, err := o.recorded(ctx)
		if err != nil {
			return err
		}
		return o.abortFiles(ctx, filesOf(tasks))
	}
	return driver.Each(ctx, open, func(ctx context.Context, _ int, upload minio.ObjectMultipartInfo) error {
		if !strings.HasPrefix(upload.Key, o.prefix) { // not every server heeds the prefix
			return nil
		}
		return o.bucket.abort(ctx, upload.Key, upload.UploadID)
	})
}

// shared reports whether another job is alive whose output is this one, or lies inside it.
func (o *output) shared(ctx context.Context) (bool, error) {
	rivals, err := o.rivals(ctx)
	if err != nil {
		return false, err
	}
	inside, err := o.bucket.objects(ctx, o.prefix)
	return slices.ContainsFunc(append(rivals, inside...), func(object minio.ObjectInfo) bool {
		return path.Base(object.Key) == masterPrefix+"0" && driver.IsStaging(path.Base(path.Dir(object.Key)))
	}), err
}
