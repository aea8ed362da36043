package resourcemanager

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/replica"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// managerURL returns a manager's URL, or "" if this one has not learned it.
func (s *Server) managerURL(id string) (url string) {
	if id == s.cfg.ID {
		return s.cfg.URL
	}
	s.machine.read(func(committed *state.State) { url = committed.Managers[id].URL })
	if at := slices.IndexFunc(s.cfg.Founders, func(p config.Peer) bool { return p.ID == id }); url == "" && at >= 0 {
		url = strings.TrimSuffix(s.cfg.Founders[at].URL, "/")
	}
	return url
}

// managerURLs lists this manager first, so that a new master's first call goes to the leader and not to one that is paused.
func (s *Server) managerURLs() []string {
	urls := []string{s.cfg.URL}
	for _, m := range s.replica.Members() {
		if url := s.managerURL(m.ID); url != "" && m.ID != s.cfg.ID {
			urls = append(urls, url)
		}
	}
	return urls
}

func (s *Server) otherVoters() []string {
	var urls []string
	for _, m := range s.replica.Members() {
		if m.Voter && m.ID != s.cfg.ID {
			urls = append(urls, s.managerURL(m.ID))
		}
	}
	return urls
}

// recordManagers keeps the state's list of managers in step with Raft's, until the term ends.
func (t *term) recordManagers() {
	for {
		wait := time.Minute
		if complete, _ := t.syncManagers(t.ctx); !complete { // An error ends the term.
			wait = 500 * time.Millisecond
		}
		select {
		case <-time.After(wait):
		case <-t.ctx.Done():
			return
		}
	}
}

// syncManagers reports whether every member is now recorded.
func (t *term) syncManagers(ctx context.Context) (complete bool, err error) {
	statuses := t.server.replica.Statuses(ctx)
	complete = true
	err = t.do(ctx, func(l *leader.Leader) error {
		members := t.server.replica.Members()
		for _, id := range slices.Sorted(maps.Keys(l.State().Managers)) {
			if !slices.ContainsFunc(members, func(m replica.Member) bool { return m.ID == id }) {
				l.SetManager(id, state.Manager{})
			}
		}
		for _, m := range members {
			if status, answered := statuses[m.ID]; answered {
				l.SetManager(m.ID, state.Manager{URL: status.URL, Instance: status.Instance})
			}
			_, recorded := l.State().Managers[m.ID]
			complete = complete && recorded
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	urls := t.server.managerURLs()
	return complete, t.tell(ctx, func(l *leader.Leader) error {
		l.SetManagers(urls)
		return nil
	})
}

func (s adminService) AddManager(ctx context.Context, request *pb.AddManagerRequest) (*pb.AddManagerResponse, error) {
	peer := config.Peer{ID: request.GetId(), URL: strings.TrimSuffix(request.GetUrl(), "/"), RaftAddress: request.GetRaftAddress()}
	if err := peer.Check(); err != nil {
		return nil, api.Invalid(err)
	}
	return &pb.AddManagerResponse{}, s.changeMembers(ctx, "added a manager", peer.ID, s.replica.Add(ctx, peer.ID, peer.RaftAddress, peer.URL))
}

func (s adminService) RemoveManager(ctx context.Context, request *pb.RemoveManagerRequest) (*pb.RemoveManagerResponse, error) {
	id := request.GetId()
	if !slices.ContainsFunc(s.replica.Members(), func(m replica.Member) bool { return m.ID == id }) {
		return nil, api.Errorf(connect.CodeNotFound, "there is no manager %.200q", id)
	}
	if err := s.replica.Remove(ctx, id); err != nil || id != s.cfg.ID {
		return &pb.RemoveManagerResponse{}, s.changeMembers(ctx, "removed a manager", id, err)
	}
	s.log.Info("this manager was removed, and can be stopped", "by", callerOf(ctx).User)
	return &pb.RemoveManagerResponse{}, nil // Its successor brings the state up to date.
}

// changeMembers finishes a change of Raft's configuration that ended with err.
func (s adminService) changeMembers(ctx context.Context, what, id string, err error) error {
	if err != nil && api.Code(err) == connect.CodeUnknown {
		return api.Errorf(connect.CodeUnavailable, "change the managers: %w", err)
	}
	if err == nil {
		s.log.Info(what, "subject", id, "by", callerOf(ctx).User)
		_, err = callOf(ctx).term.syncManagers(ctx)
	}
	return err
}

// Recover makes a stopped manager the only one of its cluster, for when a
// majority is gone for good. Whatever only the others knew is lost.
func Recover(cfg config.Manager, log *slog.Logger) error {
	return replica.Recover(replicaConfig(cfg, log), newMachine())
}
