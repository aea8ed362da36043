package resourcemanager

import (
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/scheduler"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// keys makes and checks everything that derives from the managers' credentials.
type keys struct {
	config.Credentials

	claims  memo[string, auth.Claims]
	digests memo[api.AttemptID, tokenDigests]
	signers memo[nodeEpoch, *auth.TicketSigner]
}

type tokenDigests struct{ master, task []byte }

type nodeEpoch struct {
	name  string
	epoch uint64
}

func newKeys(credentials config.Credentials) *keys {
	k := &keys{Credentials: credentials}
	k.claims.limit, k.digests.limit, k.signers.limit = 2048, 2048, state.MaxNodes
	return k
}

// verify returns the claims of a token that this cluster signed and that has not expired.
func (k *keys) verify(token string) (auth.Claims, error) {
	claims, known := k.claims.get(token)
	if known && (claims.Expires.IsZero() || time.Now().Before(claims.Expires)) {
		return claims, nil
	}
	claims, err := k.Root.Verify(token, time.Now())
	if err == nil && claims.Kind != auth.Node { // Nodes call rarely, and are many.
		k.claims.put(token, claims)
	}
	return claims, err
}

func (k *keys) masterToken(id api.AttemptID) string {
	return k.Root.Sign(auth.Claims{Kind: auth.Master, Subject: id.String()})
}

func (k *keys) taskToken(id api.AppID) string {
	return k.Root.Sign(auth.Claims{Kind: auth.Task, Subject: id.String()})
}

// ticketFor returns a ticket with what all grants of an attempt share.
func (k *keys) ticketFor(id api.AttemptID, user string) *pb.Ticket {
	digests, known := k.digests.get(id)
	if !known {
		digests = tokenDigests{master: auth.Digest(k.masterToken(id)), task: auth.Digest(k.taskToken(id.App))}
		k.digests.put(id, digests)
	}
	return &pb.Ticket{User: user, MasterTokenDigest: digests.master, TaskTokenDigest: digests.task}
}

// sign completes a ticket for one container, and appends its wire form to buffer.
func (k *keys) sign(buffer []byte, ticket *pb.Ticket, container string, node *state.Address, size *pb.Resources) []byte {
	id := nodeEpoch{node.Name, node.Epoch}
	signer, known := k.signers.get(id)
	if !known {
		signer = k.Root.Node(node.Name, node.Epoch).TicketSigner()
		k.signers.put(id, signer)
	}
	ticket.Container, ticket.NodeEpoch, ticket.Resources = container, node.Epoch, size
	return signer.Append(buffer, ticket)
}

func (k *keys) seal(id api.AppID, secrets map[string]string) ([]byte, error) {
	if len(secrets) == 0 {
		return nil, nil
	}
	plain, err := json.Marshal(secrets)
	return k.Root.Seal(plain, id.String()), err
}

// launch signs a master's or a clean-up command's start, and opens its secrets.
func (k *keys) launch(start leader.Start) (*pb.Launch, error) {
	launch := &pb.Launch{Name: "cleanup", Spec: start.Spec, Secrets: map[string]string{}}
	launch.Ticket = k.sign(nil, k.ticketFor(start.ID.Attempt, start.User), start.ID.String(), start.Node, start.Size.Proto())
	var secrets map[string]string
	var err error
	if len(start.Sealed) > 0 {
		var plain []byte
		if plain, err = k.Root.Open(start.Sealed, start.ID.App().String()); err == nil {
			err = json.Unmarshal(plain, &secrets)
		}
	}
	maps.Copy(launch.Secrets, secrets)
	if start.Role == scheduler.Master {
		launch.Name, launch.Secrets[api.EnvMasterToken] = "master", k.masterToken(start.ID.Attempt)
	}
	return launch, err
}

// memo remembers what is costly to derive. When it is full, it starts afresh.
type memo[K comparable, V any] struct {
	limit  int
	mu     sync.RWMutex
	values map[K]V
}

func (m *memo[K, V]) get(key K) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, ok := m.values[key]
	return value, ok
}

func (m *memo[K, V]) put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) >= m.limit {
		m.values = map[K]V{}
	}
	m.values[key] = value
}
