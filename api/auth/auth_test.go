package auth

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api/pb"
)

var noon = time.Unix(1_800_000_000, 0)

func TestTokens(t *testing.T) {
	key := NewKey()
	claims := Claims{Kind: User, Subject: "etl", ID: "t1", Admin: true, Expires: noon.Add(time.Hour)}
	token := key.Sign(claims)
	if got, err := key.Verify(token, noon); err != nil || got != claims {
		t.Fatalf("got %+v, %v", got, err)
	}
	parts := strings.Split(token, ".")
	otherParts := strings.Split(key.Sign(Claims{Kind: User, Subject: "root"}), ".")
	for name, bad := range map[string]string{
		"none":         "",
		"other key":    NewKey().Sign(claims),
		"derived key":  key.Node("n1", 1).Sign(claims),
		"other claims": parts[0] + "." + otherParts[1] + "." + parts[2],
		"unsigned":     "eyJhbGciOiJub25lIn0." + parts[1] + ".",
	} {
		if _, err := key.Verify(bad, noon); connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := key.Verify(token, noon.Add(2*time.Hour)); err == nil || !strings.Contains(err.Error(), "expired at 2027-01-15T09:00:00Z") {
		t.Errorf("an old token gave %v", err)
	}
}

// Nodes recognise tokens by digest, so every release must sign the same claims to the same bytes.
func TestTokensNeverChange(t *testing.T) {
	key, err := ParseKey("bobbin-key-1:" + strings.Repeat("01", 32) + "\n")
	if err != nil {
		t.Fatal(err)
	}
	const want = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJzdWIiOiJhcHAtMS0yIiwia2luZCI6InRhc2sifQ.eEuDuvPOpeN8v1V7cssIi0RZQZIkwgPj4BRFvPRIvUI"
	if got := key.Sign(Claims{Kind: Task, Subject: "app-1-2"}); got != want {
		t.Errorf("got %s", got)
	}
}

func TestTicketsHoldOnOneNodeInOneEpoch(t *testing.T) {
	root := NewKey()
	ticket := &pb.Ticket{Container: "app-1-2.1.3", NodeEpoch: 7, User: "etl"}
	signed := root.Node("n1", 7).SignTicket(ticket)
	if got, err := root.Node("n1", 7).OpenTicket(signed); err != nil || !proto.Equal(got, ticket) {
		t.Fatalf("got %v, %v", got, err)
	}
	for _, key := range []Key{root.Node("n2", 7), root.Node("n1", 8)} {
		if _, err := key.OpenTicket(signed); err == nil {
			t.Error("another key opened the ticket")
		}
	}
	for i := range signed {
		signed[i] ^= 1
		_, flippedErr := root.Node("n1", 7).OpenTicket(signed)
		signed[i] ^= 1
		if _, cutErr := root.Node("n1", 7).OpenTicket(signed[:i]); flippedErr == nil || cutErr == nil {
			t.Fatalf("damage at byte %d went unnoticed", i)
		}
	}
}

func TestSecretsOpenOnlyInTheirContext(t *testing.T) {
	key := NewKey()
	sealed := key.Seal([]byte("hunter2"), "app-1-1")
	if got, err := key.Open(sealed, "app-1-1"); err != nil || string(got) != "hunter2" || strings.Contains(string(sealed), "hunter2") {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := key.Open(sealed, "app-1-2"); err == nil {
		t.Error("another application opened the secret")
	}
}

func newAuthority(t *testing.T) *Authority {
	t.Helper()
	made, err := NewAuthority(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	keyPEM, err := made.KeyPEM()
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := ParseAuthority(made.CertificatePEM(), keyPEM)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func handshake(t *testing.T, server, client *tls.Config) error {
	t.Helper()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	serverErr := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			err = conn.(*tls.Conn).Handshake()
		}
		serverErr <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	client = client.Clone()
	client.ServerName = "m1.example.com"
	return errors.Join(tls.Client(conn, client).Handshake(), <-serverErr)
}

func TestOnlyManagersPassAsManagers(t *testing.T) {
	ours, theirs := newAuthority(t), newAuthority(t)
	source := func(a *Authority, kind Kind) Source {
		return a.Source(Identity{Kind: kind, Name: "x", Hosts: []string{"m1.example.com"}}, time.Now)
	}
	mutual := func(s Source) *tls.Config {
		config, err := ours.MutualTLS(s)
		if err != nil {
			t.Fatal(err)
		}
		return config
	}
	user, err := ClientTLS(ours.CertificatePEM(), Manager)
	if err != nil {
		t.Fatal(err)
	}
	manager := source(ours, Manager)
	for name, c := range map[string]struct {
		server, client *tls.Config
		ok             bool
	}{
		"user to manager":         {ServerTLS(manager), user, true},
		"user to posing node":     {ServerTLS(source(ours, Node)), user, false},
		"user to other cluster":   {ServerTLS(source(theirs, Manager)), user, false},
		"manager to Raft":         {mutual(manager), mutual(manager), true},
		"user to Raft":            {mutual(manager), user, false},
		"node to Raft":            {mutual(manager), mutual(source(ours, Node)), false},
		"other cluster's to Raft": {mutual(manager), mutual(source(theirs, Manager)), false},
	} {
		if err := handshake(t, c.server, c.client); (err == nil) != c.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSourceRenewsLongBeforeExpiry(t *testing.T) {
	now := time.Now()
	source := newAuthority(t).Source(Identity{Kind: Manager, Name: "m1"}, func() time.Time { return now })
	for range 100 {
		certificate, err := source()
		if err != nil || certificate.Leaf.NotAfter.Sub(now) < CertificateLifetime/2 {
			t.Fatalf("at %s: %v, %v", now, certificate.Leaf.NotAfter, err)
		}
		now = now.Add(5 * 24 * time.Hour)
	}
}
