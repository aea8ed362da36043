package resourcemanager

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// backupFile is a member of a backup. The state's has no owner.
type backupFile struct {
	key          blob.Key
	offset, size int64
}

// Restore checks a whole backup, and then loads it, as an administrator, into a cluster that knows no application.
func Restore(ctx context.Context, c *client.Client, backup *io.SectionReader) (*pb.RestoreResponse, error) {
	files, err := indexBackup(backup)
	if err != nil {
		return nil, fmt.Errorf("this is not a whole Bobbin backup: %w", err)
	}
	me, err := c.GetCluster(ctx, &pb.GetClusterRequest{})
	if err != nil {
		return nil, err
	}
	snapshot := &files[len(files)-1].key
	snapshot.Owner = me.GetUser()

	uploads, uploadCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(8)
	for _, file := range files {
		uploads.Go(func() error {
			return c.Retry(uploadCtx, func() error {
				return uploadFor(uploadCtx, c, file.key, io.NewSectionReader(backup, file.offset, file.size))
			})
		})
	}
	if err := uploads.Wait(); err != nil {
		return nil, err
	}
	return c.Admin().Restore(ctx, &pb.RestoreRequest{State: snapshot.SHA256})
}

// indexBackup returns a backup's members, the state last, if all match their digests.
func indexBackup(backup *io.SectionReader) ([]backupFile, error) {
	var files []backupFile
	for archive := tar.NewReader(backup); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("it ends before the state")
		} else if err != nil {
			return nil, err
		}
		file := backupFile{size: header.Size}
		if file.offset, err = backup.Seek(0, io.SeekCurrent); err != nil {
			return nil, err
		}
		var isState bool
		if file.key.SHA256, isState = strings.CutPrefix(header.Name, backupState); !isState {
			file.key.Owner, file.key.SHA256, _ = strings.Cut(strings.TrimPrefix(header.Name, backupArtifacts), "/")
			if file.key.Check() != nil {
				return nil, fmt.Errorf("it holds %.200q", header.Name)
			}
		}
		hash := sha256.New()
		if _, err := io.Copy(hash, archive); err != nil {
			return nil, err
		}
		if hex.EncodeToString(hash.Sum(nil)) != file.key.SHA256 {
			return nil, fmt.Errorf("%.200s is damaged", header.Name)
		}
		if files = append(files, file); isState {
			return files, nil
		}
	}
}

func uploadFor(ctx context.Context, c *client.Client, key blob.Key, content *io.SectionReader) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, client.BaseURL+api.UserArtifactPath(key.Owner, key.SHA256), content)
	if err != nil {
		return err
	}
	request.ContentLength = content.Size()
	response, err := c.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return client.ResponseError(response)
}

func (s adminService) Restore(ctx context.Context, request *pb.RestoreRequest) (*pb.RestoreResponse, error) {
	key := blob.Key{Owner: callerOf(ctx).User, SHA256: request.GetState()}
	if err := key.Check(); err != nil {
		return nil, api.Invalid(err)
	}
	file, err := s.openArtifact(ctx, key)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	snapshot, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	old, err := state.Decode(snapshot)
	if err != nil {
		return nil, api.Invalid(err)
	}
	response := &pb.RestoreResponse{Applications: uint32(len(old.Apps) + len(old.History))}
	for _, a := range old.Apps {
		if a.State < state.Stopping {
			response.Interrupted++
		}
		if len(a.Sealed) == 0 {
			continue
		}
		if _, err := s.keys.Root.Open(a.Sealed, a.ID.String()); err != nil {
			return nil, api.Errorf(connect.CodeFailedPrecondition, "the backup is of a cluster with other credentials; start the managers with those")
		}
	}
	return response, s.administer(ctx, "restored a backup", key.SHA256, func(l *leader.Leader) error { return l.Restore(snapshot) })
}
