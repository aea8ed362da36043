package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"sync"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// SignTicket returns the wire form of a ticket under a node's key.
func (k Key) SignTicket(ticket *pb.Ticket) []byte {
	return k.TicketSigner().Append(nil, ticket)
}

// TicketSigner signs many tickets for one node without making garbage. It is safe for concurrent use.
type TicketSigner struct {
	mu  sync.Mutex
	mac hash.Hash
}

// TicketSigner returns a signer for a node's key.
func (k Key) TicketSigner() *TicketSigner { return &TicketSigner{mac: hmac.New(sha256.New, k[:])} }

// Append appends the wire form of a ticket to buffer.
func (s *TicketSigner) Append(buffer []byte, ticket *pb.Ticket) []byte {
	signed, err := proto.MarshalOptions{}.MarshalAppend(buffer, ticket)
	if err != nil {
		panic(err) // Its strings are checked names.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mac.Reset()
	s.mac.Write(signed[len(buffer):])
	return s.mac.Sum(signed)
}

// OpenTicket is the inverse of SignTicket. It fails with permission_denied.
func (k Key) OpenTicket(signed []byte) (*pb.Ticket, error) {
	cut := len(signed) - sha256.Size
	ticket := new(pb.Ticket)
	if cut < 0 || !hmac.Equal(signed[cut:], k.mac(signed[:cut])) || proto.Unmarshal(signed[:cut], ticket) != nil {
		return nil, api.Errorf(connect.CodePermissionDenied, "the grant was not issued for this node in its current epoch")
	}
	return ticket, nil
}
