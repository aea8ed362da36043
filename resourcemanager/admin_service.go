package resourcemanager

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

const longestTokenLifetime = 100 * 365 * 24 * time.Hour

// adminService is what administrators call.
type adminService struct{ *Server }

// administer runs a change, and logs who made it.
func (s adminService) administer(ctx context.Context, what, subject string, change func(*leader.Leader) error) error {
	err := callOf(ctx).term.do(ctx, change)
	if err == nil {
		s.log.Info(what, "subject", subject, "by", callerOf(ctx).User)
	}
	return err
}

func (s adminService) DrainNode(ctx context.Context, request *pb.DrainNodeRequest) (*pb.DrainNodeResponse, error) {
	response := &pb.DrainNodeResponse{}
	return response, s.administer(ctx, "draining a node", request.GetNode(), func(l *leader.Leader) (err error) {
		response.Node, err = l.DrainNode(request.GetNode(), request.GetDeadlineInMs())
		return err
	})
}

func (s adminService) UndrainNode(ctx context.Context, request *pb.UndrainNodeRequest) (*pb.UndrainNodeResponse, error) {
	response := &pb.UndrainNodeResponse{}
	return response, s.administer(ctx, "returned a node to service", request.GetNode(), func(l *leader.Leader) (err error) {
		response.Node, err = l.UndrainNode(request.GetNode())
		return err
	})
}

func (s adminService) ResizeNode(ctx context.Context, request *pb.ResizeNodeRequest) (*pb.ResizeNodeResponse, error) {
	response := &pb.ResizeNodeResponse{}
	return response, s.administer(ctx, "resized a node", request.GetNode(), func(l *leader.Leader) (err error) {
		response.Node, err = l.ResizeNode(request.GetNode(), request.GetCapacity())
		return err
	})
}

func (s adminService) RemoveNode(ctx context.Context, request *pb.RemoveNodeRequest) (*pb.RemoveNodeResponse, error) {
	return &pb.RemoveNodeResponse{}, s.administer(ctx, "removed a node", request.GetNode(), func(l *leader.Leader) error {
		return l.RemoveNode(request.GetNode())
	})
}

func (s adminService) ApplyQueues(ctx context.Context, request *pb.ApplyQueuesRequest) (*pb.ApplyQueuesResponse, error) {
	return &pb.ApplyQueuesResponse{}, s.administer(ctx, "replaced the queues", "all", func(l *leader.Leader) error {
		return l.ApplyQueues(request.GetQueues())
	})
}

func (s adminService) IssueToken(ctx context.Context, request *pb.IssueTokenRequest) (*pb.IssueTokenResponse, error) {
	claims := auth.Claims{Kind: auth.User, Subject: request.GetUser(), Admin: request.GetAdministrator(), ID: strings.ToLower(rand.Text()[:12])}
	switch lifetime := request.GetLifetimeMs(); {
	case lifetime < 0 || lifetime > longestTokenLifetime.Milliseconds():
		return nil, api.Errorf(connect.CodeInvalidArgument, "a lifetime of %d ms is out of range", lifetime)
	case lifetime > 0: // Tokens count whole seconds, and last at least as long as was asked.
		claims.Expires = time.Now().Add(time.Duration(lifetime)*time.Millisecond + time.Second).Truncate(time.Second)
	}
	if request.GetJoin() || request.GetMonitor() {
		if claims.Kind = auth.Join; request.GetMonitor() {
			claims.Kind = auth.Monitor
		}
		if claims.Subject != "" || claims.Admin || request.GetJoin() == request.GetMonitor() {
			return nil, api.Errorf(connect.CodeInvalidArgument, "a %s token has no user and no other power", claims.Kind)
		}
	} else if err := api.CheckName("user", claims.Subject); err != nil {
		return nil, api.Invalid(err)
	}
	response := &pb.IssueTokenResponse{Token: describeToken(claims), Secret: s.keys.Root.Sign(claims)}
	return response, s.administer(ctx, "issued a token", claims.ID, func(l *leader.Leader) error { return l.AddToken(response.GetToken()) })
}

func (s adminService) RevokeToken(ctx context.Context, request *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	return &pb.RevokeTokenResponse{}, s.administer(ctx, "revoked a token", request.GetId(), func(l *leader.Leader) error {
		return l.RevokeToken(request.GetId())
	})
}

func (adminService) ListTokens(ctx context.Context, _ *pb.ListTokensRequest) (*pb.ListTokensResponse, error) {
	tokens, err := ask(ctx, func(l *leader.Leader) ([]*pb.Token, error) { return l.ListTokens(), nil })
	return &pb.ListTokensResponse{Tokens: tokens}, err
}
