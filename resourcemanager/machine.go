package resourcemanager

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// machine is this replica's committed state, as Raft drives it.
type machine struct {
	mu      sync.RWMutex
	state   *state.State
	applier *state.Applier

	refused  atomic.Uint64 // commands; a leader proposes only what its own copy accepted, so this stays 0
	restored broadcast
}

func newMachine() *machine { return &machine{state: state.New(), applier: state.NewApplier()} }

func (m *machine) read(look func(*state.State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	look(m.state)
}

func (m *machine) Apply(term uint64, entry []byte) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	refused, err := m.applier.Apply(m.state, term, entry)
	m.refused.Add(uint64(refused))
	if errors.Is(err, state.ErrOutOfTurn) {
		return false, nil
	}
	return true, err
}

func (m *machine) snapshot() (snapshot state.Snapshot) {
	m.read(func(s *state.State) { snapshot = s.Snapshot() })
	return snapshot
}

func (m *machine) Snapshot() func() []byte { return m.snapshot().Bytes }

func (m *machine) Restore(snapshot []byte) error {
	restored, err := state.Decode(snapshot)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.state = restored
	m.mu.Unlock()
	m.restored.wake()
	return nil
}

func (m *machine) Instances() map[string]string {
	instances := map[string]string{}
	m.read(func(s *state.State) {
		for id, manager := range s.Managers {
			instances[id] = manager.Instance
		}
	})
	return instances
}
