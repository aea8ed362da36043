package replica

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/bobbin/bobbin/internal/durable"
)

const (
	logFile       = "raft.db"
	keptSnapshots = 2
	// cachedEntries covers what is in flight to followers that keep up.
	cachedEntries = 16
)

// ownerKey holds "ID INSTANCE" in the stable store.
var ownerKey = []byte("BobbinOwner")

// stores is a replica's directory.
type stores struct {
	dir       string
	log       raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	close     func() error
}

func openStores(config Config) (*stores, error) {
	if config.Ephemeral {
		memory := raft.NewInmemStore()
		return &stores{log: memory, stable: memory, snapshots: raft.NewInmemSnapshotStore(), close: func() error { return nil }}, nil
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(config.Dir, logFile),
		BoltOptions: &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another manager is running on %s", config.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the Raft log in %s: %w", config.Dir, err)
	}
	s := &stores{dir: config.Dir, stable: bolt, close: bolt.Close}
	if s.log, err = raft.NewLogCache(cachedEntries, bolt); err == nil {
		s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(config.Dir, keptSnapshots, newLogger(config.Log))
	}
	if err = errors.Join(err, s.dropPartialSnapshots(), durable.SyncDir(config.Dir)); err != nil {
		return nil, errors.Join(err, bolt.Close())
	}
	return s, nil
}

// dropPartialSnapshots removes what a crash left, which the library never does.
func (s *stores) dropPartialSnapshots() error {
	dir := filepath.Join(s.dir, "snapshots")
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".tmp") {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (s *stores) used() (bool, error) { return raft.HasExistingState(s.log, s.stable, s.snapshots) }

// claim ties the directory to one member, and returns the random name that it was given then.
func (s *stores) claim(id string) (string, error) {
	stored, err := s.stable.Get(ownerKey)
	if err != nil && err.Error() != "not found" { // The library's own test for an absent key.
		return "", err
	}
	owner, instance, claimed := strings.Cut(string(stored), " ")
	switch {
	case !claimed:
		instance = rand.Text()
		return instance, s.stable.Set(ownerKey, []byte(id+" "+instance))
	case owner != id:
		return "", fmt.Errorf("%s holds the data of manager %s, not %s", s.dir, owner, id)
	}
	return instance, nil
}

// lastTerm returns the term of the entry at the last index, which may be in a snapshot only.
func (s *stores) lastTerm(index uint64) uint64 {
	var entry raft.Log
	if s.log.GetLog(index, &entry) == nil {
		return entry.Term
	}
	if snapshots, err := s.snapshots.List(); err == nil && len(snapshots) > 0 {
		return snapshots[0].Term
	}
	return 0
}
