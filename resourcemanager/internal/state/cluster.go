package state

import (
	"fmt"
	"maps"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
)

// Found gives a new cluster its epoch.
type Found struct{ Epoch uint64 }

func (*Found) op() op          { return opFound }
func (m *Found) code(c *codec) { number(c, &m.Epoch) }

func (m *Found) apply(s *State) error {
	if s.Epoch != 0 {
		return fmt.Errorf("found the cluster: %w", ErrStale)
	}
	s.Epoch = m.Epoch
	return nil
}

// ReserveIDs lets the leader issue application ids without an entry for each.
type ReserveIDs struct{ UpTo uint64 }

func (*ReserveIDs) op() op          { return opReserveIDs }
func (m *ReserveIDs) code(c *codec) { number(c, &m.UpTo) }

func (m *ReserveIDs) apply(s *State) error {
	s.ReservedSeq = max(s.ReservedSeq, m.UpTo)
	return nil
}

// SetQueues replaces the queue tree.
type SetQueues struct{ Configs []*pb.QueueConfig }

func (*SetQueues) op() op          { return opSetQueues }
func (m *SetQueues) code(c *codec) { list(c, &m.Configs, message[pb.QueueConfig]) }

func (m *SetQueues) apply(s *State) error {
	queues, err := scheduler.NewQueues(m.Configs)
	if err != nil {
		if api.Code(err) == connect.CodeUnknown {
			err = api.Invalid(err)
		}
		return err
	}
	for _, a := range s.SortedApps() {
		if !queues.IsLeaf(a.Queue()) {
			return api.Errorf(connect.CodeFailedPrecondition,
				"queue %s must stay a leaf while %s is in it; wait for its applications to end, or kill them", a.Queue(), a.ID)
		}
	}
	s.QueueConfigs, s.Queues = m.Configs, queues
	return nil
}

// CheckToken refuses a token that has been revoked.
func (s *State) CheckToken(id string) error {
	if s.Tokens[id].GetRevoked() {
		return api.Errorf(connect.CodeUnauthenticated, "token %s has been revoked; ask an administrator for a new one", id)
	}
	return nil
}

// SetToken records a token. A revocation is never undone.
type SetToken struct{ Token *pb.Token }

func (*SetToken) op() op          { return opSetToken }
func (m *SetToken) code(c *codec) { message(c, &m.Token) }

func (m *SetToken) apply(s *State) error {
	if !s.Tokens[m.Token.GetId()].GetRevoked() {
		s.Tokens[m.Token.GetId()] = m.Token
	}
	return nil
}

// DropToken forgets a token that has expired.
type DropToken struct{ ID string }

func (*DropToken) op() op          { return opDropToken }
func (m *DropToken) code(c *codec) { c.text(&m.ID) }

func (m *DropToken) apply(s *State) error {
	if expires := s.Tokens[m.ID].GetExpiresMs(); expires == 0 || expires > s.NowMs {
		return ErrStale
	}
	delete(s.Tokens, m.ID)
	return nil
}

// Manager is what the cluster remembers of a manager, beside Raft's own configuration.
type Manager struct {
	URL      string
	Instance string // names its data directory, so that a manager that has lost it is recognised
}

func (c *codec) manager(m *Manager) {
	c.text(&m.URL)
	c.text(&m.Instance)
}

// SetManager records a manager, or with the zero Manager forgets it.
type SetManager struct {
	ID      string
	Manager Manager
}

func (*SetManager) op() op { return opSetManager }

func (m *SetManager) code(c *codec) {
	c.text(&m.ID)
	c.manager(&m.Manager)
}

func (m *SetManager) apply(s *State) error {
	if m.Manager == (Manager{}) {
		delete(s.Managers, m.ID)
	} else {
		s.Managers[m.ID] = m.Manager
	}
	return nil
}

// Restore puts a backup's state into a cluster that has run nothing. The
// backup's artifacts must have been pinned first. No Observer hears of it.
//
// Whatever was live in the backup fails: it may have ended since, and must not run twice.
type Restore struct{ Snapshot []byte }

func (*Restore) op() op          { return opRestore }
func (m *Restore) code(c *codec) { c.bytes(&m.Snapshot) }

// CheckRestore refuses a cluster that a restore would take something from.
func (s *State) CheckRestore() error {
	if count := len(s.Apps) + len(s.History); count > 0 {
		return api.Errorf(connect.CodeFailedPrecondition,
			"this cluster knows %d applications, which a restore would erase; restore into managers with empty data directories", count)
	}
	return nil
}

func (m *Restore) apply(s *State) error {
	if err := s.CheckRestore(); err != nil {
		return err
	}
	old, err := Decode(m.Snapshot)
	if err != nil {
		return api.Invalid(err)
	}
	old.Entries, old.NowMs, old.Managers, old.Artifacts = s.Entries, s.NowMs, s.Managers, s.Artifacts
	old.Epoch, old.ReservedSeq = max(old.Epoch+1, s.Epoch+1, uint64(s.NowMs/1000)), 0
	old.LastNodeEpoch = max(old.LastNodeEpoch, s.LastNodeEpoch)
	maps.DeleteFunc(s.Tokens, func(id string, _ *pb.Token) bool { return old.Tokens[id].GetRevoked() })
	maps.Copy(old.Tokens, s.Tokens)

	const why = "the cluster was restored from a backup"
	for _, a := range old.SortedApps() {
		if a.State < Stopping {
			old.halt(a, Failed, why+" that was taken while this application was "+api.Word(a.State)+"; it may have ended since, so check its output")
		}
	}
	for _, n := range old.Nodes {
		if n != nil {
			old.endEpoch(n, why)
		}
	}
	old.observer = s.observer
	*s = *old
	return nil
}
