package auth

import (
	"crypto/hmac"
	"crypto/sha256"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// SignTicket returns the wire form of a ticket under a node's key.
func (k Key) SignTicket(ticket *pb.Ticket) []byte {
	body, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, 0, 192), ticket)
	if err != nil {
		panic(err) // Its strings are checked names.
	}
	return append(body, k.mac(body)...)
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
