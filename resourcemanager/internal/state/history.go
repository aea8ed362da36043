package state

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
)

// Record is what remains of an application that has retired.
type Record struct {
	ID          api.AppID
	View        *pb.Application
	Fingerprint string
	Report      string // its SHA-256 among the user's artifacts, if it has one
	FinishedBy  uint32 // the attempt that called Finish, or 0
	Ran         NodeSet
}

func (r *Record) reportKey() blob.Key { return blob.Key{Owner: r.View.GetUser(), SHA256: r.Report} }

func (r *Record) run() run { return run{r.View.GetUser(), r.View.GetRunId()} }

func (s *State) addRecord(r *Record) {
	s.History, s.records[r.ID] = append(s.History, r), r
	s.Outcomes[r.View.GetState()]++
	if r.View.GetRunId() != "" && r.View.GetState() == Succeeded {
		s.runs[r.run()] = r.ID
	}
	s.refer(r.reportKey(), 1)
}

// Retire moves an application that has ended and has no containers into History.
type Retire struct{ App api.AppID }

func (*Retire) op() op          { return opRetire }
func (m *Retire) code(c *codec) { c.app(&m.App) }

func (m *Retire) apply(s *State) error {
	a := s.Apps[m.App]
	if a == nil || !a.CanRetire() {
		return fmt.Errorf("retire %s: %w", m.App, ErrStale)
	}
	r := &Record{ID: a.ID, View: a.View(), Fingerprint: a.Spec.GetFingerprint(), Report: a.Report.SHA256, Ran: a.Ran}
	if a.Attempt.Finished {
		r.FinishedBy = a.Attempt.Number
	}
	delete(s.Apps, a.ID)
	s.addRecord(r) // first, or a report that is not yet filed would lose its last reference
	for _, key := range append(artifacts(a.User, a.Spec), r.reportKey()) {
		s.refer(key, -1)
	}
	return nil
}

// Forget drops the oldest records.
type Forget struct{ Count int }

func (*Forget) op() op          { return opForget }
func (m *Forget) code(c *codec) { number(c, &m.Count) }

func (m *Forget) apply(s *State) error {
	if m.Count <= 0 || m.Count > len(s.History) {
		return fmt.Errorf("forget %d applications: %w", m.Count, ErrStale)
	}
	for _, r := range s.History[:m.Count] {
		delete(s.records, r.ID)
		s.Outcomes[r.View.GetState()]--
		if s.runs[r.run()] == r.ID {
			delete(s.runs, r.run())
		}
		s.refer(r.reportKey(), -1)
		if r.ID.Compare(s.Forgotten) > 0 {
			s.Forgotten = r.ID
		}
	}
	s.History = slices.Clone(s.History[m.Count:]) // Readers may hold the old slice.
	return nil
}
