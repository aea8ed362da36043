package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
)

// Artifact is a file that was on a majority of the managers when it was pinned.
type Artifact struct {
	Size          int64
	PinnedUntilMs int64
}

// CompareKeys orders artifacts by owner and digest.
func CompareKeys(a, b blob.Key) int {
	return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.SHA256, b.SHA256))
}

func (s *State) refer(key blob.Key, change int) {
	if key.SHA256 == "" {
		return
	}
	if s.references[key] += change; s.references[key] == 0 {
		delete(s.references, key)
		delete(s.Unfiled, key)
	}
}

// Referenced reports whether a live application names an artifact, or it is a remembered application's report.
func (s *State) Referenced(key blob.Key) bool { return s.references[key] > 0 }

// Pin records an artifact, and keeps it for a while even if nothing names it.
type Pin struct {
	Key      blob.Key
	Artifact Artifact
}

func (*Pin) op() op { return opPin }

func (m *Pin) code(c *codec) {
	c.key(&m.Key)
	c.artifact(&m.Artifact)
}

func (c *codec) artifact(a *Artifact) {
	number(c, &a.Size)
	number(c, &a.PinnedUntilMs)
}

func (m *Pin) apply(s *State) error {
	s.Artifacts[m.Key] = Artifact{Size: m.Artifact.Size, PinnedUntilMs: max(m.Artifact.PinnedUntilMs, s.Artifacts[m.Key].PinnedUntilMs)}
	delete(s.Unfiled, m.Key)
	return nil
}

// Collect drops an artifact that is neither pinned nor referenced. Each manager removes its file later.
type Collect struct{ Key blob.Key }

func (*Collect) op() op          { return opCollect }
func (m *Collect) code(c *codec) { c.key(&m.Key) }

func (m *Collect) apply(s *State) error {
	if s.Referenced(m.Key) || s.Artifacts[m.Key].PinnedUntilMs > s.NowMs {
		return ErrStale
	}
	delete(s.Artifacts, m.Key)
	return nil
}

// KeepReport replaces an application's report. It travels in the log, so that
// the end of a job waits for no file, and stays in Unfiled until it is pinned.
type KeepReport struct {
	App      api.AppID
	Content  []byte
	Progress float64
	Phases   []*pb.Phase
}

func (*KeepReport) op() op { return opKeepReport }

func (m *KeepReport) code(c *codec) {
	c.app(&m.App)
	c.bytes(&m.Content)
	c.fraction(&m.Progress)
	list(c, &m.Phases, message[pb.Phase])
}

func (m *KeepReport) apply(s *State) error {
	a := s.Apps[m.App]
	if a == nil {
		return fmt.Errorf("keep the report of %s: %w", m.App, ErrStale)
	}
	sum := sha256.Sum256(m.Content)
	key := blob.Key{Owner: a.User, SHA256: hex.EncodeToString(sum[:])}
	s.refer(key, 1)
	s.refer(blob.Key{Owner: a.User, SHA256: a.Report.SHA256}, -1)
	if _, filed := s.Artifacts[key]; !filed {
		s.Unfiled[key] = m.Content
	}
	a.Report = ReportRef{SHA256: key.SHA256, Progress: m.Progress, Phases: m.Phases}
	s.observer.AppChanged(a)
	return nil
}
