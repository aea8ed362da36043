package storage

import (
	"context"
	"fmt"

	"github.com/bobbin/bobbin/internal/storage/driver"
	"github.com/bobbin/bobbin/internal/storage/file"
)

// EnvAccess is the variable through which a Store takes the secret of [Store.Export].
const EnvAccess = "BOBBIN_STORAGE"

// Env is where a Store finds its settings.
type Env struct {
	// Dir is the working directory, for relative paths.
	Dir string
	// Vars is the environment, as KEY=value. The last of a key wins.
	Vars []string
	// Properties are Hadoop settings that override the site files.
	Properties map[string]string
	// Hadoop makes paths without a scheme follow fs.defaultFS.
	Hadoop bool
}

// Store opens all kinds of storage, each at its first use. It is safe for concurrent use.
type Store struct {
	env Env
}

// New returns a Store. It reads nothing yet.
func New(env Env) *Store { return &Store{env: env} }

// Close ends the Store's connections.
func (s *Store) Close() error { return nil }

// Export returns what another machine needs to open these URLs, or "" if it
// needs nothing. It may hold credentials, and must travel as a secret.
func (s *Store) Export(_ context.Context, urls ...URL) (string, error) {
	for _, u := range urls {
		if _, err := s.backend(u); err != nil {
			return "", err
		}
	}
	return "", nil
}

func (s *Store) backend(u URL) (driver.FS, error) {
	if u.Scheme != SchemeFile {
		return nil, fmt.Errorf("no storage for the scheme %q", u.Scheme)
	}
	return file.FS{}, nil
}
