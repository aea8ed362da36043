package leader

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/blob"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

const (
	// PinTime is how long an artifact is kept, at least, after an upload or a hit.
	// A pin is made for twice as long, so that most hits write nothing.
	PinTime = time.Hour

	maxTokens = 100_000
)

// ApplyQueues replaces the queue tree.
func (l *Leader) ApplyQueues(configs []*pb.QueueConfig) error {
	err := l.do(&state.SetQueues{Configs: configs})
	if err == nil {
		l.scheduler.SetQueues(l.state.Queues)
	}
	return err
}

// Pinned reports whether an artifact will be kept for PinTime without another Pin.
func Pinned(s *state.State, key blob.Key, now time.Time) bool {
	return s.Artifacts[key].PinnedUntilMs >= now.Add(PinTime).UnixMilli()
}

// Pin records that a majority of the managers hold an artifact.
func (l *Leader) Pin(key blob.Key, size int64) {
	l.must(&state.Pin{Key: key, Artifact: state.Artifact{Size: size, PinnedUntilMs: l.now.Add(2 * PinTime).UnixMilli()}})
}

// FileReport records that a majority of the managers hold a report, which is kept as long as its application.
func (l *Leader) FileReport(key blob.Key, size int64) {
	l.must(&state.Pin{Key: key, Artifact: state.Artifact{Size: size}})
}

// AdmitToken refuses a token that has been revoked. It records one that it has
// not seen, as set-up makes them, so that it can be listed and revoked.
func (l *Leader) AdmitToken(token *pb.Token) error {
	if l.state.Tokens[token.GetId()] == nil {
		return l.AddToken(token)
	}
	return l.state.CheckToken(token.GetId())
}

// AddToken records a new token.
func (l *Leader) AddToken(token *pb.Token) error {
	if len(l.state.Tokens) >= maxTokens {
		return api.Errorf(connect.CodeResourceExhausted, "the cluster has %d tokens, which is its limit; issue tokens that expire", maxTokens)
	}
	return l.do(&state.SetToken{Token: token})
}

// RevokeToken ends a token for good. It refuses to leave the cluster without an administrator.
func (l *Leader) RevokeToken(id string) error {
	token := l.state.Tokens[id]
	if token == nil {
		return api.Errorf(connect.CodeNotFound, "there is no token %.100q", id)
	}
	replaces := func(other *pb.Token) bool {
		expired := other.GetExpiresMs() != 0 && other.GetExpiresMs() <= l.now.UnixMilli()
		return other != token && other.GetAdministrator() && !other.GetRevoked() && !expired
	}
	if token.GetAdministrator() && !slices.ContainsFunc(l.ListTokens(), replaces) {
		return api.Errorf(connect.CodeFailedPrecondition, "token %s is the last administrator's token; issue another first", id)
	}
	revoked := proto.CloneOf(token)
	revoked.Revoked = true
	return l.do(&state.SetToken{Token: revoked})
}

// ListTokens returns the tokens, oldest first.
func (l *Leader) ListTokens() []*pb.Token {
	return slices.SortedFunc(maps.Values(l.state.Tokens), func(a, b *pb.Token) int {
		return cmp.Or(cmp.Compare(a.GetIssuedMs(), b.GetIssuedMs()), cmp.Compare(a.GetId(), b.GetId()))
	})
}

// SetManager records a manager, or with the zero Manager forgets it.
func (l *Leader) SetManager(id string, manager state.Manager) {
	if l.state.Managers[id] != manager {
		l.must(&state.SetManager{ID: id, Manager: manager})
	}
}

// Restore replaces an unused cluster's state with a backup's, and ends every node's session.
func (l *Leader) Restore(snapshot []byte) error {
	nodes := l.state.Nodes
	if err := l.do(&state.Restore{Snapshot: snapshot}); err != nil {
		return err
	}
	for _, n := range nodes {
		if n != nil {
			l.closeSession(n, "the cluster was restored from a backup")
		}
	}
	l.rebuild()
	return nil
}
