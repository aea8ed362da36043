package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// Parts double in size every thousand, so that S3's 10,000 parts hold its largest object.
const (
	firstPartSize = 8 << 20
	partsPerSize  = 1000
	abortTimeout  = 10 * time.Second
)

// upload writes a multipart upload. Parts are spooled in unlinked files, since a
// task may write hundreds of outputs in little memory; one travels while the next fills.
type upload struct {
	ctx    context.Context
	bucket *Bucket
	key    string
	opts   minio.PutObjectOptions
	// started runs once the upload is open, and finish once all its parts are there.
	started func() error
	finish  func(driver.StagedFile) error

	file    driver.StagedFile
	part    *part      // being filled
	sent    int        // parts handed to send
	sending chan error // the result of the part that is on its way
	done    bool
}

type part struct {
	spool *os.File
	size  int64
	sum   hash.Hash
}

func (u *upload) partSize() int64 { return firstPartSize << (u.sent / partsPerSize) }

func (u *upload) openPart() error {
	spool, err := os.CreateTemp(u.bucket.tempDir, "bobbin-s3-")
	if err != nil {
		return fmt.Errorf("spool a part: %v", err) //nolint:errorlint // not to be taken for a missing output
	}
	u.part = &part{spool: spool, sum: md5.New()}
	return os.Remove(spool.Name())
}

func (u *upload) Write(p []byte) (int, error) {
	if u.done {
		return 0, fs.ErrClosed
	}
	for written := 0; ; {
		if u.part != nil && u.part.size == u.partSize() {
			if err := u.send(); err != nil {
				return written, err
			}
		}
		if written == len(p) {
			return written, nil
		}
		if u.part == nil {
			if err := u.openPart(); err != nil {
				return written, err
			}
		}
		room := min(int64(len(p)-written), u.partSize()-u.part.size)
		n, err := io.MultiWriter(u.part.spool, u.part.sum).Write(p[written:][:room])
		written, u.part.size = written+n, u.part.size+int64(n)
		if err != nil {
			return written, err
		}
	}
}

// await waits for the part that is on its way. Its failure stays, so that no later call can skip the hole.
func (u *upload) await() error {
	if u.sending == nil {
		return nil
	}
	err := <-u.sending
	u.sending <- err
	return err
}

// send starts the filled part on its way.
func (u *upload) send() error {
	if err := u.await(); err != nil {
		return err
	}
	filled, result := u.part, make(chan error, 1)
	u.part, u.sent, u.sending = nil, u.sent+1, result
	go func() { result <- errors.Join(u.transfer(filled), filled.spool.Close()) }()
	return nil
}

func (u *upload) transfer(p *part) (err error) {
	b := u.bucket
	if u.file.Upload == "" {
		if u.file.Upload, err = b.core.NewMultipartUpload(u.ctx, b.name, u.key, u.opts); err != nil {
			return translate(err)
		}
		if err := u.started(); err != nil {
			return err
		}
	}
	stored, err := b.core.PutObjectPart(u.ctx, b.name, u.key, u.file.Upload, len(u.file.Parts)+1, io.NewSectionReader(p.spool, 0, p.size), p.size,
		minio.PutObjectPartOptions{Md5Base64: base64.StdEncoding.EncodeToString(p.sum.Sum(nil)), DisableContentSha256: true})
	u.file.Parts, u.file.Size = append(u.file.Parts, stored.ETag), u.file.Size+p.size
	return translate(err)
}

func (u *upload) Close() error {
	if u.done {
		return fs.ErrClosed
	}
	if err := u.flush(); err != nil {
		u.Discard()
		return err
	}
	u.done = true
	return nil
}

func (u *upload) flush() error {
	if u.part == nil && u.sent == 0 { // an empty file is one empty part
		if err := u.openPart(); err != nil {
			return err
		}
	}
	if u.part != nil {
		if err := u.send(); err != nil {
			return err
		}
	}
	if err := u.await(); err != nil {
		return err
	}
	return u.finish(u.file)
}

func (u *upload) Discard() {
	if u.done {
		return
	}
	u.done = true
	_ = u.await()
	if u.part != nil {
		_ = u.part.spool.Close()
	}
	if u.file.Upload != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
		defer cancel()
		_ = u.bucket.abort(ctx, u.key, u.file.Upload) // a job's clean-up tries again
	}
}

func (b *Bucket) abort(ctx context.Context, key, upload string) error {
	if err := translate(b.core.AbortMultipartUpload(ctx, b.name, key, upload)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// complete makes an upload an object, unless its key is taken.
func (b *Bucket) complete(ctx context.Context, key string, file driver.StagedFile) error {
	parts := make([]minio.CompletePart, len(file.Parts))
	for i, etag := range file.Parts {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
	}
	_, err := b.core.CompleteMultipartUpload(ctx, b.name, key, file.Upload, parts, exclusive(minio.PutObjectOptions{}))
	return translate(err)
}

// Create makes an object that appears, whole, at Close.
func (b *Bucket) Create(ctx context.Context, name string) (driver.Writer, error) {
	if err := b.checkFree(ctx, name); err != nil {
		return nil, err
	}
	return &upload{
		ctx: ctx, bucket: b, key: keyOf(name), opts: b.options(),
		started: func() error { return nil },
		finish:  func(file driver.StagedFile) error { return b.complete(ctx, keyOf(name), file) },
	}, nil
}

// uploads returns the open uploads whose keys start with prefix.
func (b *Bucket) uploads(ctx context.Context, prefix string) ([]minio.ObjectMultipartInfo, error) {
	var all []minio.ObjectMultipartInfo
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated; {
		var err error
		if page, err = b.core.ListMultipartUploads(ctx, b.name, prefix, page.NextKeyMarker, page.NextUploadIDMarker, "", 1000); err != nil {
			return nil, translate(err)
		}
		all = append(all, page.Uploads...)
	}
	return all, nil
}
