package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// inlineBytes is the size up to which Ship puts content into the spec, which saves a round trip and a sync.
const inlineBytes = 16 << 10

// Ship returns a file with the given content for a LaunchSpec, uploading it if it is large.
func (c *Client) Ship(ctx context.Context, name string, content []byte) (*pb.LocalFile, error) {
	if len(content) <= inlineBytes {
		return &pb.LocalFile{Name: name, Source: &pb.LocalFile_Content{Content: content}}, nil
	}
	sum, err := c.Upload(ctx, content)
	return &pb.LocalFile{Name: name, Source: &pb.LocalFile_Artifact{Artifact: sum}}, err
}

// ShipFile uploads a local file, and returns it for a LaunchSpec. It is executable if the original is.
func (c *Client) ShipFile(ctx context.Context, name, path string) (*pb.LocalFile, error) {
	sum, err := c.UploadFile(ctx, path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return &pb.LocalFile{Name: name, Source: &pb.LocalFile_Artifact{Artifact: sum}, Executable: info.Mode()&0o111 != 0}, nil
}

// Upload stores content as an artifact of the caller, and returns its SHA-256.
func (c *Client) Upload(ctx context.Context, content []byte) (string, error) {
	digest := sha256.Sum256(content)
	sum := hex.EncodeToString(digest[:])
	return sum, c.upload(ctx, sum, bytes.NewReader(content), int64(len(content)))
}

// UploadFile is Upload for a local file. A file that the cluster has already is neither sent nor, usually, read.
func (c *Client) UploadFile(ctx context.Context, path string) (string, error) {
	info, err := os.Stat(path) // Before the open, which would block on a named pipe.
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file; pack a directory into an archive", path)
	}
	if info.Size() > api.MaxArtifactBytes {
		return "", fmt.Errorf("%s is larger than the limit of %s for shipped files", path, api.FormatMiB(api.MaxArtifactBytes>>20))
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum, size, err := hashFile(file)
	if err == nil {
		err = c.upload(ctx, sum, file, size)
	}
	if err != nil {
		return "", fmt.Errorf("ship %s: %w", path, err)
	}
	return sum, nil
}

func (c *Client) upload(ctx context.Context, sum string, content io.ReaderAt, size int64) error {
	send := func(method string, body io.Reader, length int64) error {
		request, err := http.NewRequestWithContext(ctx, method, BaseURL+api.PathArtifacts+sum, body)
		if err != nil {
			return err
		}
		request.ContentLength = length
		return c.exchange(request, nil)
	}
	return c.Retry(ctx, func() error {
		// Any other refusal is left to the PUT, whose answer has a body that names the cause.
		if err := send(http.MethodHead, nil, 0); err == nil || api.Code(err) == connect.CodeUnavailable {
			return err
		}
		return send(http.MethodPut, io.NewSectionReader(content, 0, size), size)
	})
}
