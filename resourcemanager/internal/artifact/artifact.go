// Package artifact keeps the managers' copies of users' files in step.
//
// The replicated state says which artifacts exist; the files lie beside the log.
// The leader puts a file on a majority before it records it. Every manager then
// fetches what the state names and it lacks, and removes what the state has dropped.
package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/singleflight"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/blob"
)

const (
	// strayAge is how long a file that the state does not name is kept, beyond the time
	// that copying it may take. Its entry may be on its way.
	strayAge = 2 * time.Minute
	// slowestBytesPerSecond turns a file's size into the time that a copy may take.
	slowestBytesPerSecond = 1 << 20
)

// Store is one manager's files.
type Store struct {
	files *blob.Store
	http  *http.Client
	token string
	peers func() []string

	fetches singleflight.Group
	sound   sync.Map // of the blob.Keys that have matched their digests since the last Reconcile
	// sweeping keeps a sweep from removing a file between its Touch and the look at it.
	sweeping sync.RWMutex
}

// New returns a store that calls other managers with a token. Peers returns the URL of each other voter, or "" where it is unknown.
func New(files *blob.Store, transport http.RoundTripper, token string, peers func() []string) *Store {
	return &Store{files: files, http: &http.Client{Transport: transport}, token: token, peers: peers}
}

// Put stores this manager's copy.
func (s *Store) Put(key blob.Key, content io.Reader) error {
	_, _ = s.Keep(key) // An old copy must not be swept as the new one takes its name.
	_, err := s.files.Put(key, content)
	switch {
	case errors.Is(err, blob.ErrMismatch):
		return api.Invalid(err)
	case errors.Is(err, blob.ErrTooLarge):
		return api.Errorf(connect.CodeResourceExhausted, "%w", err)
	case err != nil:
		return api.Errorf(connect.CodeInternal, "the manager cannot store the artifact: %w", err)
	}
	s.sound.Store(key, struct{}{})
	return nil
}

// Keep protects this manager's copy from sweeps until it can have been spread and recorded, and returns its size, or not_found.
func (s *Store) Keep(key blob.Key) (int64, error) {
	s.sweeping.RLock()
	defer s.sweeping.RUnlock()
	_ = s.files.Touch(key) // Stat reports whatever is wrong.
	info, err := s.files.Stat(key)
	return info.Size, describe(key, err)
}

// OpenLocal opens this manager's copy, or returns not_found. A copy that has rotted is removed, and so replaced.
func (s *Store) OpenLocal(key blob.Key) (*os.File, error) {
	if _, sound := s.sound.Load(key); !sound {
		switch err := s.files.Verify(key); {
		case err == nil:
			s.sound.Store(key, struct{}{})
		case errors.Is(err, blob.ErrMismatch):
			if err := s.files.Remove(key); err != nil {
				return nil, err
			}
		}
	}
	file, err := s.files.Open(key)
	return file, describe(key, err)
}

func describe(key blob.Key, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return api.Errorf(connect.CodeNotFound, "user %s has no artifact %s", key.Owner, key.SHA256)
	}
	return err
}

// Open opens an artifact of a known size, which it first fetches if this manager lacks it.
func (s *Store) Open(ctx context.Context, key blob.Key, size int64) (*os.File, error) {
	if file, err := s.OpenLocal(key); err == nil {
		return file, nil
	}
	fetched := s.fetches.DoChan(key.Owner+"/"+key.SHA256, func() (any, error) {
		return nil, s.fetch(context.WithoutCancel(ctx), key, size)
	})
	select {
	case result := <-fetched:
		if result.Err != nil {
			return nil, result.Err
		}
		return s.OpenLocal(key)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// fetch copies from the first peer that offers the file, so that one that is paused holds nothing up.
func (s *Store) fetch(ctx context.Context, key blob.Key, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience(size))
	defer cancel()
	var copying sync.Mutex
	err := s.onPeers(1, func(peer string) error {
		return s.call(ctx, http.MethodGet, peer, key, nil, 0, func(body io.Reader) error {
			copying.Lock()
			defer copying.Unlock()
			return s.Put(key, body)
		})
	})
	if err != nil {
		return api.Errorf(connect.CodeDataLoss, "no manager that answers has artifact %s of user %s: %v", key.SHA256, key.Owner, err)
	}
	return nil
}

// Spread returns, with the file's size, once a majority of the managers hold this manager's copy. The rest follow.
func (s *Store) Spread(ctx context.Context, key blob.Key) (int64, error) {
	size, err := s.Keep(key)
	if err != nil {
		return 0, err
	}
	err = s.onPeers((len(s.peers())+1)/2, func(peer string) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience(size))
		defer cancel()
		if err := s.call(ctx, http.MethodHead, peer, key, nil, 0, nil); api.Code(err) != connect.CodeNotFound {
			return err
		}
		file, err := s.files.Open(key)
		if err != nil {
			return err
		}
		defer file.Close()
		return s.call(ctx, http.MethodPut, peer, key, file, size, nil)
	})
	if err != nil {
		return 0, api.Errorf(connect.CodeUnavailable, "cannot put the artifact on a majority of the managers: %v", err)
	}
	return size, nil
}

// onPeers calls every peer at once, and returns when enough calls have succeeded, or all have ended.
func (s *Store) onPeers(enough int, call func(peer string) error) error {
	peers := s.peers()
	results := make(chan error, len(peers))
	for _, peer := range peers {
		go func() { results <- call(peer) }()
	}
	failures := []error{fmt.Errorf("%d of %d others were needed", enough, len(peers))}
	for left := len(peers); enough > 0 && left > 0; left-- {
		if err := <-results; err != nil {
			failures = append(failures, err)
		} else {
			enough--
		}
	}
	if enough > 0 {
		return errors.Join(failures...)
	}
	return nil
}

func patience(size int64) time.Duration {
	return 20*time.Second + time.Duration(size/slowestBytesPerSecond)*time.Second
}

func (s *Store) call(ctx context.Context, method, peer string, key blob.Key, body io.Reader, size int64, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, peer+CopyPath(key.Owner, key.SHA256), body)
	if err != nil {
		return err
	}
	request.ContentLength = size
	auth.SetBearer(request.Header, s.token)
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return describe(key, fs.ErrNotExist)
	}
	if err := client.ResponseError(response); err != nil || read == nil {
		return err
	}
	return read(response.Body)
}

// CopyPath is where managers read and write each other's copies.
func CopyPath(user, sha256 string) string { return "/v1/copies/" + user + "/artifacts/" + sha256 }

// Reconcile fetches the wanted files, given with their sizes, that this manager
// lacks, and removes old ones that are not wanted. It returns how many it still lacks.
func (s *Store) Reconcile(ctx context.Context, wanted map[blob.Key]int64) (int, error) {
	s.sound.Clear()
	held, err := s.files.List()
	if err != nil {
		return len(wanted), err
	}
	whole := make(map[blob.Key]bool, len(held))
	for _, info := range held {
		size, isWanted := wanted[info.Key]
		if whole[info.Key] = isWanted && size == info.Size; !isWanted && stray(info) {
			err = errors.Join(err, s.sweep(info.Key))
		}
	}
	missing := 0
	for key, size := range wanted {
		if whole[key] || ctx.Err() != nil {
			continue
		}
		if fetchErr := s.fetch(ctx, key, size); fetchErr != nil {
			if missing++; err == nil {
				err = fetchErr
			}
		}
	}
	return missing, err
}

func stray(info blob.Info) bool { return time.Since(info.Modified) > strayAge+patience(info.Size) }

func (s *Store) sweep(key blob.Key) error {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	if info, err := s.files.Stat(key); err != nil || !stray(info) {
		return nil
	}
	return s.files.Remove(key)
}
