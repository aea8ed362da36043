package resourcemanager

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

const sessionLifetime = 12 * time.Hour

// clientService is what users call.
type clientService struct{ *Server }

func parseApp(text string) (api.AppID, error) {
	id, err := api.ParseAppID(api.Head(text, api.MaxNameBytes))
	return id, api.Invalid(err)
}

func (clientService) NewApplication(ctx context.Context, _ *pb.NewApplicationRequest) (*pb.NewApplicationResponse, error) {
	t := callOf(ctx).term
	var id api.AppID
	var reserved bool
	h, _ := t.enter(func(l *leader.Leader) error {
		id, reserved = l.NewApplication()
		return nil
	})
	if !reserved {
		if err := t.await(ctx, h); err != nil {
			return nil, err
		}
	}
	return &pb.NewApplicationResponse{Id: id.String()}, nil
}

func (s clientService) SubmitApplication(ctx context.Context, request *pb.SubmitApplicationRequest) (*pb.SubmitApplicationResponse, error) {
	caller, spec := callerOf(ctx), request.GetSpec()
	id, err := parseApp(request.GetId())
	if err = cmp.Or(err, api.Invalid(leader.CheckSpec(caller.User, spec))); err != nil {
		return nil, err
	}
	sealed, err := s.keys.seal(id, spec.GetSecrets())
	if err != nil {
		return nil, err
	}
	spec.Secrets = nil
	app, err := ask(ctx, func(l *leader.Leader) (*pb.Application, error) { return l.Submit(caller, id, spec, sealed) })
	return &pb.SubmitApplicationResponse{Application: app}, err
}

// gatherChanges is how long a long poll collects the changes of a live application. Each grant and
// exit is one, and each answer costs a round among the managers. An end is told at once.
const gatherChanges = 100 * time.Millisecond

func (s clientService) GetApplication(ctx context.Context, request *pb.GetApplicationRequest) (*pb.GetApplicationResponse, error) {
	id, err := parseApp(request.GetId())
	if err != nil {
		return nil, err
	}
	t, deadline := callOf(ctx).term, waitUntil(request.GetWaitMs())
	gathered := waitUntil(min(request.GetWaitMs(), gatherChanges.Milliseconds()))
	for {
		var status leader.Status
		var changed <-chan struct{}
		h, err := t.enter(func(l *leader.Leader) (err error) {
			if status, err = l.GetApplication(callerOf(ctx), id); err == nil && !api.Ended(status.Application.GetState()) {
				changed = t.watch(id)
			}
			return err
		})
		if err != nil {
			return nil, cmp.Or(t.await(ctx, h), err)
		}
		app := revised(status)
		until := deadline
		if app.GetRevision() != request.GetRevision() {
			until = gathered
		}
		if changed != nil && request.GetRevision() != 0 && time.Now().Before(until) {
			if err := t.sleep(ctx, changed, until); err != nil {
				return nil, err
			}
			continue
		}
		if !status.Final { // A committed end is true whoever leads now.
			if err := t.await(ctx, h); err != nil {
				return nil, err
			}
		}
		return &pb.GetApplicationResponse{Application: app, Report: s.readReport(ctx, status, request.GetReport())}, nil
	}
}

// revised returns the application with its revision. That is a hash, so it also
// covers what changes without an event, such as the reason for a wait.
func revised(status leader.Status) *pb.Application {
	app := proto.CloneOf(status.Application)
	content, _ := proto.MarshalOptions{Deterministic: true}.Marshal(app) // What cannot be encoded fails the response.
	hash := fnv.New64a()
	_, _ = hash.Write(content) // It never fails.
	app.Revision = max(hash.Sum64()+status.Reports, 1)
	return app
}

func (clientService) ListApplications(ctx context.Context, request *pb.ListApplicationsRequest) (*pb.ListApplicationsResponse, error) {
	listing, err := ask(ctx, func(l *leader.Leader) (leader.Listing, error) { return l.ListApplications(callerOf(ctx)), nil })
	if err != nil {
		return nil, err
	}
	return listing.Page(request)
}

func (clientService) KillApplication(ctx context.Context, request *pb.KillApplicationRequest) (*pb.KillApplicationResponse, error) {
	id, err := parseApp(request.GetId())
	if err != nil {
		return nil, err
	}
	app, err := ask(ctx, func(l *leader.Leader) (*pb.Application, error) { return l.Kill(callerOf(ctx), id, request.GetReason()) })
	return &pb.KillApplicationResponse{Application: app}, err
}

func (s clientService) GetCluster(ctx context.Context, _ *pb.GetClusterRequest) (*pb.GetClusterResponse, error) {
	cluster, err := ask(ctx, func(l *leader.Leader) (*pb.Cluster, error) { return l.Cluster(), nil })
	if err != nil {
		return nil, err
	}
	cluster.Leader, cluster.Version = s.cfg.ID, api.Version
	caller := callerOf(ctx)
	return &pb.GetClusterResponse{Cluster: cluster, User: caller.User, Administrator: caller.Administrator}, nil
}

func (clientService) ListNodes(ctx context.Context, _ *pb.ListNodesRequest) (*pb.ListNodesResponse, error) {
	nodes, err := ask(ctx, func(l *leader.Leader) ([]*pb.Node, error) { return l.ListNodes(), nil })
	slices.SortFunc(nodes, func(a, b *pb.Node) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return &pb.ListNodesResponse{Nodes: nodes}, err
}

func (clientService) ListQueues(ctx context.Context, _ *pb.ListQueuesRequest) (*pb.ListQueuesResponse, error) {
	queues, err := ask(ctx, func(l *leader.Leader) ([]*pb.Queue, error) { return l.ListQueues(), nil })
	return &pb.ListQueuesResponse{Queues: queues}, err
}

func (s clientService) ListManagers(ctx context.Context, _ *pb.ListManagersRequest) (*pb.ListManagersResponse, error) {
	response := &pb.ListManagersResponse{}
	statuses := s.replica.Statuses(ctx)
	for _, m := range s.replica.Members() {
		status, reachable := statuses[m.ID]
		response.Managers = append(response.Managers, &pb.Manager{
			Id: m.ID, Url: s.managerURL(m.ID), RaftAddress: m.Address, Leader: m.ID == s.cfg.ID, Voter: m.Voter,
			Reachable: reachable, Version: status.Version,
		})
	}
	slices.SortFunc(response.Managers, func(a, b *pb.Manager) int { return cmp.Compare(a.GetId(), b.GetId()) })
	return response, callOf(ctx).term.await(ctx, horizon{})
}

// NewSession keeps the caller's token id, so that revoking that token ends its sessions.
func (s clientService) NewSession(ctx context.Context, _ *pb.NewSessionRequest) (*pb.NewSessionResponse, error) {
	claims := callOf(ctx).claims
	if end := time.Now().Add(sessionLifetime); claims.Expires.IsZero() || end.Before(claims.Expires) {
		claims.Expires = end
	}
	return &pb.NewSessionResponse{Token: s.keys.Root.Sign(claims), ExpiresMs: claims.Expires.UnixMilli()}, nil
}
