package resourcemanager

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

const reconcileEvery = time.Minute

func keyOf(r *http.Request, user string) (blob.Key, error) {
	key := blob.Key{Owner: user, SHA256: r.PathValue("sha256")}
	return key, api.Invalid(key.Check())
}

// pinArtifact answers a user's HEAD or PUT, and an administrator's PUT for another user.
func (s *Server) pinArtifact(_ http.ResponseWriter, r *http.Request, claims auth.Claims) error {
	key, err := keyOf(r, cmp.Or(r.PathValue("user"), claims.Subject))
	if err != nil {
		return err
	}
	ctx, t := r.Context(), callOf(r.Context()).term
	if r.Method == http.MethodPut {
		if err := s.artifacts.Put(key, r.Body); err != nil {
			return err
		}
	} else {
		// Without a copy of its own the leader asks for an upload, which also mends a loss everywhere.
		if _, err := s.artifacts.Keep(key); err != nil {
			return err
		}
		pinned := false
		s.machine.read(func(committed *state.State) { pinned = leader.Pinned(committed, key, time.Now()) })
		if pinned {
			return nil
		}
	}
	size, err := s.artifacts.Spread(ctx, key)
	if err != nil {
		return err
	}
	return t.do(ctx, func(l *leader.Leader) error {
		l.Pin(key, size)
		return nil
	})
}

// openArtifact opens a file that the committed state names.
func (s *Server) openArtifact(ctx context.Context, key blob.Key) (*os.File, error) {
	var recorded state.Artifact
	var exists bool
	s.machine.read(func(committed *state.State) { recorded, exists = committed.Artifacts[key] })
	if !exists {
		return nil, api.Errorf(connect.CodeNotFound, "user %s has no artifact %s", key.Owner, key.SHA256)
	}
	return s.artifacts.Open(ctx, key, recorded.Size)
}

func (s *Server) serveArtifact(w http.ResponseWriter, r *http.Request, _ auth.Claims) error {
	return serveFile(w, r, func(key blob.Key) (*os.File, error) { return s.openArtifact(r.Context(), key) })
}

// serveCopy answers another manager. A HEAD is the leader counting copies, so the file must stay.
func (s *Server) serveCopy(w http.ResponseWriter, r *http.Request, _ auth.Claims) error {
	return serveFile(w, r, func(key blob.Key) (*os.File, error) {
		_, _ = s.artifacts.Keep(key) // OpenLocal reports a file that is missing.
		return s.artifacts.OpenLocal(key)
	})
}

func serveFile(w http.ResponseWriter, r *http.Request, open func(blob.Key) (*os.File, error)) error {
	key, err := keyOf(r, r.PathValue("user"))
	if err != nil {
		return err
	}
	file, err := open(key)
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (s *Server) takeCopy(_ http.ResponseWriter, r *http.Request, _ auth.Claims) error {
	key, err := keyOf(r, r.PathValue("user"))
	if err != nil {
		return err
	}
	return s.artifacts.Put(key, r.Body)
}

// keepArtifacts brings this manager's files in line with its state: when it has
// caught up after a start, after each snapshot from the leader, and every minute.
func (s *Server) keepArtifacts(ctx context.Context) {
	for wait := time.Second; ; {
		select {
		case <-time.After(wait):
		case <-s.machine.restored.wait():
		case <-ctx.Done():
			return
		}
		if wait = time.Second; !s.replica.Current() {
			continue
		}
		wanted := map[blob.Key]int64{}
		s.machine.read(func(committed *state.State) {
			for key, artifact := range committed.Artifacts {
				wanted[key] = artifact.Size
			}
		})
		missing, err := s.artifacts.Reconcile(ctx, wanted)
		s.metrics.missingArtifacts.Set(float64(missing))
		if wait = reconcileEvery; err != nil && ctx.Err() == nil {
			s.log.Warn("cannot bring the artifacts up to date", "missing", missing, "error", err)
			wait = reconcileEvery / 6
		}
	}
}
