package resourcemanager

import (
	"context"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

const (
	nodePatience   = 5 * time.Second
	nodesAtOnce    = 64
	nodeTokenLasts = time.Hour
)

// Logs stay on the nodes, which never see a user's token. The leader checks who asks, and reads for them.

func (s *Server) logNodes(ctx context.Context, id api.AppID) (live []*state.Address, lost []string, err error) {
	err = callOf(ctx).term.tell(ctx, func(l *leader.Leader) error {
		live, lost, err = l.LogNodes(callerOf(ctx), id)
		return err
	})
	return live, lost, err
}

func (s *Server) callNode(node *state.Address) pbconnect.ContainerServiceClient {
	claims := auth.Claims{Kind: auth.Manager, Subject: s.cfg.ID, Expires: time.Now().Add(nodeTokenLasts)}
	return s.nodes.WithToken(s.keys.Root.Node(node.Name, node.Epoch).Sign(claims)).At(node.URL)
}

func (s clientService) ListLogs(ctx context.Context, request *pb.ListLogsRequest) (*pb.ListLogsResponse, error) {
	id, err := parseApp(request.GetApplication())
	if err != nil {
		return nil, err
	}
	live, lost, err := s.logNodes(ctx, id)
	if err != nil {
		return nil, err
	}
	response := &pb.ListLogsResponse{UnreachableNodes: lost}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(nodesAtOnce)
	for _, node := range live {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, nodePatience)
			defer cancel()
			listed, err := s.callNode(node).ListLogs(ctx, &pb.ListLogsRequest{Application: id.String()})
			mu.Lock()
			defer mu.Unlock()
			if response.Logs = append(response.Logs, listed.GetLogs()...); err != nil {
				response.UnreachableNodes = append(response.UnreachableNodes, node.Name)
			}
			return nil
		})
	}
	err = group.Wait()
	slices.Sort(response.UnreachableNodes)
	slices.SortFunc(response.Logs, func(a, b *pb.ContainerLog) int {
		first, _ := api.ParseContainerID(a.GetContainer()) // What does not parse sorts first.
		second, _ := api.ParseContainerID(b.GetContainer())
		return first.Compare(second)
	})
	return response, err
}

func (s clientService) ReadLog(ctx context.Context, request *pb.ReadLogRequest) (*pb.ReadLogResponse, error) {
	id, err := api.ParseContainerID(api.Head(request.GetContainer(), api.MaxNameBytes))
	if err != nil {
		return nil, api.Invalid(err)
	}
	live, lost, err := s.logNodes(ctx, id.App())
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(live, func(node *state.Address) bool { return node.Name == request.GetNode() })
	switch {
	case slices.Contains(lost, request.GetNode()):
		return nil, api.Errorf(connect.CodeFailedPrecondition, "the log is on node %s, which is lost", request.GetNode())
	case at < 0:
		return nil, api.Errorf(connect.CodeNotFound, "%s had no container on a node %.200q", id.App(), request.GetNode())
	}
	ctx, cancel := context.WithDeadline(ctx, waitUntil(request.GetWaitMs()).Add(nodePatience))
	defer cancel()
	request.Container = id.String()
	response, err := s.callNode(live[at]).ReadLog(ctx, request)
	switch code := api.Code(err); {
	case err == nil:
		return response, nil
	case code == connect.CodeNotFound || code == connect.CodeInvalidArgument:
		return nil, api.Errorf(code, "%v", err)
	}
	// Not unavailable, which would send the client looking for another leader.
	return nil, api.Errorf(connect.CodeDeadlineExceeded, "the log is on node %s, which does not answer: %v", request.GetNode(), err)
}
