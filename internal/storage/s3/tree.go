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

// tree returns the object at name, or else those below it.
func (b *Bucket) tree(ctx context.Context, name string) ([]minio.ObjectInfo, error) {
	object, err := b.head(ctx, keyOf(name))
	if errors.Is(err, fs.ErrNotExist) {
		return b.objects(ctx, prefixOf(name))
	}
	return []minio.ObjectInfo{object}, err
}

func (b *Bucket) RemoveAll(ctx context.Context, name string) error {
	objects, err := b.tree(ctx, name)
	if err != nil {
		return err
	}
	return b.removeListed(ctx, objects)
}

func (b *Bucket) removeListed(ctx context.Context, objects []minio.ObjectInfo) error {
	files, markers := splitMarkers(objects)
	if err := b.removeEach(ctx, files); err != nil {
		return err
	}
	for _, marker := range slices.Backward(markers) { // some servers keep a marker while anything is below it
		if err := b.remove(ctx, marker.Key); err != nil {
			return err
		}
	}
	return nil
}

func splitMarkers(objects []minio.ObjectInfo) (files, markers []minio.ObjectInfo) {
	for _, object := range objects {
		if strings.HasSuffix(object.Key, "/") {
			markers = append(markers, object)
		} else {
			files = append(files, object)
		}
	}
	return files, markers
}

// maxSingleCopy is the largest object that S3 copies in one request.
const maxSingleCopy = 5 << 30

// Rename copies everything before it removes anything, and _SUCCESS last.
func (b *Bucket) Rename(ctx context.Context, from, to string) error {
	objects, err := b.tree(ctx, from)
	if err == nil && len(objects) == 0 {
		err = fs.ErrNotExist
	}
	if err == nil {
		err = b.checkFree(ctx, to)
	}
	if err != nil {
		return err
	}
	var data, successFiles []minio.ObjectInfo
	for _, object := range objects {
		if path.Base(object.Key) == driver.SuccessFile {
			successFiles = append(successFiles, object)
		} else {
			data = append(data, object)
		}
	}
	for _, batch := range [][]minio.ObjectInfo{data, successFiles} {
		err := driver.Each(ctx, batch, func(ctx context.Context, _ int, object minio.ObjectInfo) error {
			return b.copy(ctx, object, keyOf(to)+strings.TrimPrefix(object.Key, keyOf(from)))
		})
		if err != nil {
			return err
		}
	}
	if err := b.removeEach(ctx, successFiles); err != nil {
		return err
	}
	return b.removeListed(ctx, data)
}

func (b *Bucket) copy(ctx context.Context, object minio.ObjectInfo, key string) (err error) {
	source := minio.CopySrcOptions{Bucket: b.name, Object: object.Key}
	target := minio.CopyDestOptions{Bucket: b.name, Object: key, Encryption: b.encryption}
	switch {
	case object.Size == 0:
		return b.put(ctx, key, nil, b.options())
	case object.Size <= maxSingleCopy:
		_, err = b.core.Client.CopyObject(ctx, target, source)
	default:
		_, err = b.core.ComposeObject(ctx, target, source)
	}
	return translate(err)
}
