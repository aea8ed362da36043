package resourcemanager

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// A backup is a tar archive. Every member is named after its SHA-256, and the
// state comes last, so that a backup that was damaged or cut short is refused.
//
//	artifacts/USER/SHA256   each file that the state needs
//	state/SHA256            a snapshot, which carries the format's version
const (
	backupArtifacts = "artifacts/"
	backupState     = "state/"
)

func (s *Server) serveBackup(w http.ResponseWriter, r *http.Request, claims auth.Claims) error {
	var snapshot state.Snapshot
	var needed []blob.Key
	err := callOf(r.Context()).term.do(r.Context(), func(l *leader.Leader) error {
		snapshot = l.State().Snapshot()
		for key := range l.State().Artifacts {
			if l.State().Referenced(key) {
				needed = append(needed, key)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(needed, state.CompareKeys)
	w.Header().Set("Content-Type", "application/x-tar")
	if err := s.writeBackup(r.Context(), w, snapshot.Bytes(), needed); err != nil {
		s.log.Error("a backup failed", "error", err)
		panic(http.ErrAbortHandler) // The status has gone out, so only a broken stream tells the client.
	}
	s.log.Info("took a backup", "by", claims.Subject)
	return nil
}

func (s *Server) writeBackup(ctx context.Context, w io.Writer, snapshot []byte, artifacts []blob.Key) error {
	archive := tar.NewWriter(w)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: time.Now()}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	addArtifact := func(key blob.Key) error {
		file, err := s.openArtifact(ctx, key)
		if err != nil { // What no manager has should not stand in the way of saving the rest.
			s.log.Warn("an artifact is missing from the backup", "error", err)
			return ctx.Err()
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		return add(backupArtifacts+key.Owner+"/"+key.SHA256, info.Size(), file)
	}
	for _, key := range artifacts {
		if err := addArtifact(key); err != nil {
			return err
		}
	}
	sum := sha256.Sum256(snapshot)
	if err := add(backupState+hex.EncodeToString(sum[:]), int64(len(snapshot)), bytes.NewReader(snapshot)); err != nil {
		return err
	}
	return archive.Close()
}
