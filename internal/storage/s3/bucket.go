// Package s3 is the storage backend for S3 and the servers that speak its protocol.
//
// A directory is a prefix that some key has; an empty one is an empty object
// whose key ends in a slash, as in Hadoop's S3A. output.go describes the commit.
package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

const defaultRegion = "us-east-1"

// Bucket implements [driver.FS].
type Bucket struct {
	name       string
	config     Config
	core       *minio.Core
	transport  *http.Transport
	encryption encrypt.ServerSide
	tempDir    string
}

// Open returns a bucket without calling its server. Writers spool their parts in tempDir.
func Open(cfg Config, name, tempDir string) (*Bucket, error) {
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, err
	}
	endpoint, err := url.Parse(cfg.Endpoint)
	if err != nil {
		return nil, err
	}
	b := &Bucket{name: name, config: cfg, tempDir: tempDir}
	if b.transport, err = cfg.transport(); err != nil {
		return nil, err
	}
	if b.encryption, err = cfg.serverSideEncryption(); err != nil {
		return nil, err
	}
	opts := &minio.Options{
		Creds: credentials.New(&keyProvider{cfg.Keys}), Secure: endpoint.Scheme == "https", Transport: b.transport, Region: cfg.Region,
	}
	if cfg.Region == "" && !s3utils.IsAmazonEndpoint(*endpoint) {
		opts.Region = defaultRegion
	}
	if cfg.PathStyle {
		opts.BucketLookup = minio.BucketLookupPath
	}
	if b.core, err = minio.NewCore(endpoint.Host, opts); err != nil {
		return nil, err
	}
	b.core.SetS3EnableDualstack(false) // private endpoints and firewalls know the plain names
	return b, nil
}

// Config returns what opens the bucket elsewhere.
func (b *Bucket) Config() Config { return b.config }

func (b *Bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

func keyOf(name string) string { return strings.TrimPrefix(name, "/") }

// prefixOf returns how the keys below a directory start.
func prefixOf(dir string) string { return keyOf(strings.TrimSuffix(dir, "/") + "/") }

// refusal is an answer of the server, and the error of package fs that it amounts to, if any.
type refusal struct {
	minio.ErrorResponse
	kind error
}

// Error leaves out the rest of the response, which may quote the request's credentials.
func (r refusal) Error() string { return r.Code + ": " + r.Message }
func (r refusal) Unwrap() error { return r.kind }

func translate(err error) error {
	response, ok := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !ok:
		return err
	case response.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case response.Code == minio.NoSuchUpload:
		return refusal{response, fs.ErrNotExist}
	case response.StatusCode == http.StatusForbidden:
		return refusal{response, fs.ErrPermission}
	case response.StatusCode == http.StatusPreconditionFailed:
		return refusal{response, fs.ErrExist}
	}
	return refusal{response, nil}
}

// scan visits the objects whose keys start with prefix, over all pages, until visit returns false.
func (b *Bucket) scan(ctx context.Context, opts minio.ListObjectsOptions, visit func(minio.ObjectInfo) bool) error {
	opts.FetchOwner = new(false)
	for object := range b.core.ListObjectsIter(ctx, b.name, opts) {
		if object.Err != nil {
			return translate(object.Err)
		}
		if !visit(object) {
			return nil
		}
	}
	return ctx.Err() // the library ends a cancelled listing as if it were complete
}

// objects returns everything whose key starts with prefix, at any depth.
func (b *Bucket) objects(ctx context.Context, prefix string) (all []minio.ObjectInfo, err error) {
	err = b.scan(ctx, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}, func(object minio.ObjectInfo) bool {
		all = append(all, object)
		return true
	})
	return all, err
}

func describe(name string, object minio.ObjectInfo) driver.Info {
	return driver.Info{Name: name, Size: object.Size, ModTime: object.LastModified, Version: object.ETag, Mode: 0o666, Replication: 1}
}

func directory(name string) driver.Info { return driver.Info{Name: name, Mode: fs.ModeDir | 0o777} }

func (b *Bucket) head(ctx context.Context, key string) (minio.ObjectInfo, error) {
	object, err := b.core.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
	return object, translate(err)
}

func (b *Bucket) Stat(ctx context.Context, name string) (driver.Info, error) {
	var headErr error
	if name != "/" {
		var object minio.ObjectInfo
		if object, headErr = b.head(ctx, keyOf(name)); headErr == nil {
			return describe(path.Base(name), object), nil
		}
		// The answer to a HEAD has no body, so the listing also tells what was wrong.
		if !errors.Is(headErr, fs.ErrNotExist) && !errors.As(headErr, new(refusal)) {
			return driver.Info{}, headErr
		}
	}
	err := b.scan(ctx, minio.ListObjectsOptions{Prefix: prefixOf(name), Recursive: true, MaxKeys: 1}, func(minio.ObjectInfo) bool {
		headErr = nil
		return false
	})
	if err == nil {
		err = headErr
	}
	return directory(path.Base(name)), err
}

func (b *Bucket) List(ctx context.Context, dir, prefix string) ([]driver.Info, error) {
	var children []driver.Info
	var unnamable error
	found := prefix != "" || dir == "/"
	err := b.scan(ctx, minio.ListObjectsOptions{Prefix: prefixOf(dir) + prefix}, func(object minio.ObjectInfo) bool {
		found = true
		name, isDir := strings.CutSuffix(strings.TrimPrefix(object.Key, prefixOf(dir)), "/")
		switch {
		case !isDir && (name == "" || strings.HasSuffix(name, "_$folder$") && object.Size == 0): // markers of directories
		case name == "" || name == "." || name == "..":
			unnamable = fmt.Errorf("no path can name the key %q", object.Key)
		case isDir:
			children = append(children, directory(name))
		default:
			children = append(children, describe(name, object))
		}
		return unnamable == nil
	})
	if err == nil && !found {
		err = fs.ErrNotExist
	}
	return children, errors.Join(err, unnamable)
}

func (b *Bucket) Open(ctx context.Context, name string, size int64, version string) (driver.ReaderAt, error) {
	return driver.Resuming(ctx, func(offset int64) (io.ReadCloser, error) {
		var opts minio.GetObjectOptions
		if err := opts.SetRange(offset, size-1); err != nil {
			return nil, err
		}
		body, object, header, err := b.core.GetObject(ctx, b.name, keyOf(name), opts)
		if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
			return nil, driver.ErrChanged
		} else if err != nil {
			return nil, translate(err)
		}
		switch served := header.Get("Content-Range"); {
		case object.ETag != version:
			err = driver.ErrChanged
		case offset > 0 && !strings.HasPrefix(served, fmt.Sprintf("bytes %d-", offset)):
			err = errors.New("the server ignored the range that was asked for")
		default:
			return body, nil
		}
		return nil, errors.Join(err, body.Close())
	}), nil
}

// get returns a small object.
func (b *Bucket) get(ctx context.Context, key string) ([]byte, error) {
	body, _, _, err := b.core.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
	if err != nil {
		return nil, translate(err)
	}
	defer body.Close()
	return io.ReadAll(body)
}

// options returns those of every write. Content-MD5 guards the data in the place of a signed hash.
func (b *Bucket) options() minio.PutObjectOptions {
	return minio.PutObjectOptions{ServerSideEncryption: b.encryption, DisableContentSha256: true}
}

// exclusive makes a write fail with fs.ErrExist if its key is taken.
func exclusive(opts minio.PutObjectOptions) minio.PutObjectOptions {
	opts.SetMatchETagExcept("*")
	return opts
}

// put writes a small object.
func (b *Bucket) put(ctx context.Context, key string, data []byte, opts minio.PutObjectOptions) error {
	sum := md5.Sum(data)
	_, err := b.core.PutObject(ctx, b.name, key, bytes.NewReader(data), int64(len(data)), base64.StdEncoding.EncodeToString(sum[:]), "", opts)
	return translate(err)
}

func (b *Bucket) remove(ctx context.Context, key string) error {
	return translate(b.core.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{}))
}

func (b *Bucket) removeEach(ctx context.Context, objects []minio.ObjectInfo) error {
	return driver.Each(ctx, objects, func(ctx context.Context, _ int, object minio.ObjectInfo) error { return b.remove(ctx, object.Key) })
}

func (b *Bucket) checkFree(ctx context.Context, name string) error {
	taken, err := driver.Exists(ctx, b, name)
	if taken {
		return fs.ErrExist
	}
	return err
}

func (b *Bucket) Mkdir(ctx context.Context, name string) error {
	if err := b.checkFree(ctx, name); err != nil {
		return err
	}
	return b.put(ctx, prefixOf(name), nil, b.options())
}
