// Package logstore keeps the logs of ended containers, within a size and an age.
//
//	DIR/APPLICATION/index          a line of JSON for each ended container
//	DIR/APPLICATION/ATTEMPT.SEQ/   its streams, if it printed anything
package logstore

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/nodemanager/internal/disks"
)

const (
	indexName       = "index"
	maxApplications = 10_000
)

// Store is safe for concurrent use, but for Collect.
type Store struct {
	dir      string
	maxBytes int64
	maxAge   time.Duration
	added    atomic.Int64 // since the last Collect
	measured map[string]usage
}

type usage struct {
	application string
	indexBytes  int64
	changed     time.Time
	bytes       int64
}

// New returns the store in dir.
func New(dir string, maxBytes int64, maxAge time.Duration) *Store {
	return &Store{dir: dir, maxBytes: maxBytes, maxAge: maxAge}
}

// Dir returns the directory of a container's streams.
func (s *Store) Dir(container string) string {
	return filepath.Join(s.dir, strings.Replace(container, ".", "/", 1))
}

// Add notes an ended container.
func (s *Store) Add(log *pb.ContainerLog) error {
	s.added.Add(log.GetStdoutBytes() + log.GetStderrBytes())
	line, err := json.Marshal(log)
	if err != nil {
		return err
	}
	dir := filepath.Dir(s.Dir(log.GetContainer()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	index, err := os.OpenFile(filepath.Join(dir, indexName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = index.Write(append([]byte("\n"), line...)) // The break comes first, to end a line that a full disk cut off.
	return errors.Join(err, index.Close())
}

// List returns an application's ended containers, by id.
func (s *Store) List(application string) (map[string]*pb.ContainerLog, error) {
	data, err := os.ReadFile(filepath.Join(s.dir, application, indexName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	logs := map[string]*pb.ContainerLog{}
	for line := range bytes.Lines(data) {
		if log := new(pb.ContainerLog); json.Unmarshal(line, log) == nil && log.GetContainer() != "" {
			logs[log.GetContainer()] = log
		}
	}
	return logs, nil
}

// Has reports whether a container was added.
func (s *Store) Has(container string) bool {
	index, _ := os.ReadFile(filepath.Join(filepath.Dir(s.Dir(container)), indexName)) // Without it, nothing was.
	return bytes.Contains(index, []byte(`{"container":"`+container+`"`))
}

// Due reports whether enough has been added that Collect should not wait for its turn.
func (s *Store) Due() bool { return s.added.Load() > s.maxBytes/10 }

// Collect removes the oldest logs until the rest are within the limits, and returns their size. An
// application that is live keeps its index, and a container that is live its streams.
func (s *Store) Collect(now time.Time, live func(id string) bool) (total int64, err error) {
	s.added.Store(0)
	usages := s.measure()
	for _, u := range usages {
		total += u.bytes
	}
	for i, u := range usages {
		if total <= s.maxBytes && len(usages)-i <= maxApplications && now.Sub(u.changed) <= s.maxAge {
			break
		}
		dir := filepath.Join(s.dir, u.application)
		if !live(u.application) {
			err = errors.Join(err, os.RemoveAll(dir))
			total -= u.bytes
			continue
		}
		delete(s.measured, u.application)
		for _, id := range s.containersByAge(u.application) {
			if total > s.maxBytes && !live(id) {
				total -= disks.TreeBytes(s.Dir(id))
				err = errors.Join(err, os.RemoveAll(s.Dir(id)))
			}
		}
	}
	return total, err
}

// measure returns the applications, oldest first. It walks only those in which a container has ended since the last time.
func (s *Store) measure() (usages []usage) {
	entries, _ := os.ReadDir(s.dir) // It is made with the first log.
	previous := s.measured
	s.measured = make(map[string]usage, len(entries))
	for _, entry := range entries {
		dir := filepath.Join(s.dir, entry.Name())
		info, err := os.Stat(filepath.Join(dir, indexName))
		if err != nil {
			if info, err = entry.Info(); err != nil {
				continue
			}
		}
		u, known := previous[entry.Name()]
		if !known || u.indexBytes != info.Size() || info.IsDir() {
			u = usage{application: entry.Name(), indexBytes: info.Size(), changed: info.ModTime(), bytes: disks.TreeBytes(dir)}
		}
		s.measured[entry.Name()], usages = u, append(usages, u)
	}
	slices.SortFunc(usages, func(a, b usage) int { return a.changed.Compare(b.changed) })
	return usages
}

func (s *Store) containersByAge(application string) (containers []string) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, application)) // What cannot be listed cannot be removed.
	var ids []api.ContainerID
	for _, entry := range entries {
		if id, err := api.ParseContainerID(application + "." + entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	for _, id := range slices.SortedFunc(slices.Values(ids), api.ContainerID.Compare) {
		containers = append(containers, id.String())
	}
	return containers
}
