package s3

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/minio/minio-go/v7"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

type attempt struct {
	output *output
	master int
	side   string // how the keys of side files start

	mu    sync.Mutex
	files []driver.StagedFile
}

func (o *output) NewAttempt(ctx context.Context, master int, id string) (driver.Attempt, error) {
	return &attempt{output: o, master: master, side: o.staging + "attempts/" + id + "/"}, o.check(ctx, master)
}

func (a *attempt) Dir() string { return "/" + strings.TrimSuffix(a.side, "/") }

func (a *attempt) Create(ctx context.Context, name string) (driver.Writer, error) {
	if name == lockKey || !utf8.ValidString(name) {
		return nil, fmt.Errorf("%q cannot name an output file on S3", name)
	}
	o := a.output
	return &upload{
		ctx: ctx, bucket: o.bucket, key: o.prefix + name, opts: o.marked(),
		// If the job is alive now, its clean-up will see this upload.
		started: func() error { return o.check(ctx, a.master) },
		finish: func(file driver.StagedFile) error {
			a.mu.Lock()
			defer a.mu.Unlock()
			file.Name = []byte(name)
			a.files = append(a.files, file)
			return nil
		},
	}, nil
}

func (a *attempt) Prepare(ctx context.Context) ([]driver.StagedFile, error) {
	objects, err := a.output.bucket.objects(ctx, a.side)
	if err != nil {
		return nil, err
	}
	sideFiles, _ := splitMarkers(objects)
	for _, object := range sideFiles {
		if err := a.adopt(ctx, object); err != nil {
			return nil, fmt.Errorf("side file %s: %w", object.Key, err)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.files, nil
}

// adopt turns a side file into an open upload.
func (a *attempt) adopt(ctx context.Context, object minio.ObjectInfo) error {
	bucket := a.output.bucket
	r, err := bucket.Open(ctx, "/"+object.Key, object.Size, object.ETag)
	if err != nil {
		return err
	}
	defer r.Close()
	w, err := a.Create(ctx, strings.TrimPrefix(object.Key, a.side))
	if err != nil {
		return err
	}
	defer w.Discard()
	if _, err := io.Copy(w, io.NewSectionReader(r, 0, object.Size)); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return bucket.remove(ctx, object.Key)
}

func (a *attempt) Abort(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.output.abortFiles(ctx, a.files)
}
