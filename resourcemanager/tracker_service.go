package resourcemanager

import (
	"context"
	"crypto/x509"
	"encoding/hex"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

const minIdentityBytes = 16

// trackerService is what nodes call.
type trackerService struct{ *Server }

func (s trackerService) Join(ctx context.Context, request *pb.JoinRequest) (*pb.JoinResponse, error) {
	if len(request.GetIdentity()) < minIdentityBytes {
		return nil, api.Errorf(connect.CodeInvalidArgument, "a node's identity must be a random secret of at least %d characters", minIdentityBytes)
	}
	name, identity := request.GetName(), hex.EncodeToString(auth.Digest(request.GetIdentity())[:16])
	response := &pb.JoinResponse{Token: s.keys.Root.Sign(auth.Claims{Kind: auth.Node, Subject: name, ID: identity})}
	if len(request.GetPublicKey()) > 0 {
		var err error
		if response.Certificate, err = s.certify(name, request.GetUrl(), request.GetPublicKey()); err != nil {
			return nil, err
		}
	}
	return response, callOf(ctx).term.do(ctx, func(l *leader.Leader) error { return l.Join(name, identity, request.GetUrl()) })
}

func (s trackerService) RenewCertificate(ctx context.Context, request *pb.RenewCertificateRequest) (*pb.RenewCertificateResponse, error) {
	claims := callOf(ctx).claims
	url, err := ask(ctx, func(l *leader.Leader) (string, error) {
		n, err := l.State().JoinedNode(claims.Subject, claims.ID)
		if err != nil {
			return "", err
		}
		return n.URL, nil
	})
	if err != nil {
		return nil, err
	}
	certificate, err := s.certify(claims.Subject, url, request.GetPublicKey())
	return &pb.RenewCertificateResponse{Certificate: certificate}, err
}

func (s *Server) certify(name, url string, publicKey []byte) ([]byte, error) {
	if err := leader.CheckURL(url); err != nil {
		return nil, api.Invalid(err)
	}
	key, err := x509.ParsePKIXPublicKey(publicKey)
	if err != nil {
		return nil, api.Errorf(connect.CodeInvalidArgument, "the public key is not PKIX in DER: %w", err)
	}
	certificate, err := s.keys.Authority.Issue(auth.Identity{Kind: auth.Node, Name: name, Hosts: []string{hostOf(url)}}, key, time.Now())
	return certificate, api.Invalid(err)
}
