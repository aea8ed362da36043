package nodemanager

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/internal/serve"
)

// service is ContainerService. Its handlers run only behind guard.
type service struct{ *Server }

// caller is who sent a request. A master's token is only a claim until a ticket vouches for it.
type caller struct{ token, subject string }

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	rpc := serve.RPC[pbconnect.ContainerServiceHandler](pbconnect.RegisterContainerServiceHandler, service{s})
	// A procedure that is missing here is not served at all.
	for procedure, kind := range map[string]auth.Kind{
		pbconnect.ContainerServiceStartContainersProcedure: auth.Master,
		pbconnect.ContainerServiceListFilesProcedure:       auth.Task,
		pbconnect.ContainerServiceReleaseFilesProcedure:    auth.Task,
		pbconnect.ContainerServiceListLogsProcedure:        auth.Manager,
		pbconnect.ContainerServiceReadLogProcedure:         auth.Manager,
	} {
		mux.Handle(procedure, s.guard(kind, rpc))
	}
	mux.Handle("POST "+api.PathFiles, s.guard(auth.Task, http.HandlerFunc(s.serveFiles)))
	serve.Monitor(mux, s.metrics.registry, s.ready)
	return mux
}

// ready names no path, since anyone may ask.
func (s *Server) ready() error {
	if s.unhealthy() != "" {
		return errors.New("the node is unhealthy; `bobbin node list` says why")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.attending {
		return errors.New("the node has no session with a leader")
	}
	return nil
}

func (s *Server) guard(kind auth.Kind, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := s.identify(auth.Bearer(r.Header), kind)
		if err != nil {
			serve.Refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, who)))
	})
}

func (s *Server) identify(token string, kind auth.Kind) (caller, error) {
	claims, err := auth.Peek(token)
	if err != nil {
		return caller{}, api.Errorf(connect.CodeUnauthenticated, "this call needs a %s's token", kind)
	}
	if err := claims.Require(kind); err != nil {
		return caller{}, err
	}
	s.mu.Lock()
	nodeKey, digest := s.ledger.Registration.Key, s.ledger.Applications[claims.Subject].TaskTokenDigest
	s.mu.Unlock()
	switch kind {
	case auth.Task:
		if !auth.Matches(token, digest) {
			err = api.Errorf(connect.CodePermissionDenied, "node %s holds nothing for this token; its application has ended, or the node was lost", s.cfg.Name)
		}
	case auth.Manager:
		key, keyErr := auth.KeyOf(nodeKey)
		if keyErr != nil {
			return caller{}, api.Errorf(connect.CodeUnauthenticated, "node %s can verify no token until it has reached the leader", s.cfg.Name)
		}
		_, err = key.Verify(token, time.Now())
	}
	return caller{token: token, subject: claims.Subject}, err
}

// StartContainers starts every launch that it can verify, and reports the first that it cannot.
func (s service) StartContainers(ctx context.Context, request *pb.StartContainersRequest) (*pb.StartContainersResponse, error) {
	if len(request.GetLaunches()) == 0 {
		return nil, api.Errorf(connect.CodePermissionDenied, "the request holds no grant, so nothing vouches for its token")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, api.Errorf(connect.CodeUnavailable, "node %s is shutting down", s.cfg.Name)
	}
	var refusal error
	for _, launch := range request.GetLaunches() {
		ticket, err := s.openTicket(launch)
		if err == nil && !auth.Matches(callerOf(ctx).token, ticket.GetMasterTokenDigest()) {
			err = api.Errorf(connect.CodePermissionDenied, "%s was granted to another master", ticket.GetContainer())
		}
		if err == nil {
			s.admit(ticket, launch, false)
		} else if refusal == nil {
			refusal = err
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	return &pb.StartContainersResponse{}, nil
}

func (s *Server) servedFiles(application string) (files []*pb.ServedFile) {
	for _, v := range s.volumes {
		files = append(files, v.ListServed(application)...)
	}
	return files
}

func (s service) ListFiles(ctx context.Context, _ *pb.ListFilesRequest) (*pb.ListFilesResponse, error) {
	return &pb.ListFilesResponse{Files: s.servedFiles(callerOf(ctx).subject)}, nil
}

func (s service) ReleaseFiles(ctx context.Context, request *pb.ReleaseFilesRequest) (*pb.ReleaseFilesResponse, error) {
	for _, name := range request.GetNames() {
		for _, v := range s.volumes {
			v.Release(callerOf(ctx).subject, name)
		}
	}
	s.announce()
	return &pb.ReleaseFilesResponse{}, nil
}

func (s *Server) serveFiles(w http.ResponseWriter, r *http.Request) {
	application := callerOf(r.Context()).subject
	open := segfile.Opener(func(name string) (*os.File, error) {
		failure := fs.ErrNotExist
		for _, v := range s.volumes {
			file, err := v.OpenServed(application, name)
			if err == nil {
				return file, nil
			} else if !errors.Is(err, fs.ErrNotExist) {
				failure = err
			}
		}
		return nil, failure
	})
	s.metrics.served(open.Serve(w, r))
}
