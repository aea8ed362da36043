package resourcemanager

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
	"github.com/bobbin/bobbin/internal/serve"
	"github.com/bobbin/bobbin/resourcemanager/internal/artifact"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

// leaderPatience is how long a request is held while there is no leader.
const leaderPatience = time.Second

// access is the credential that a route needs.
type access struct {
	kind  auth.Kind
	admin bool
}

// call is what a handler knows of its request, once that has reached the leader.
type call struct {
	claims auth.Claims
	term   *term
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

func callerOf(ctx context.Context) leader.Caller {
	claims := callOf(ctx).claims
	return leader.Caller{User: claims.Subject, Administrator: claims.Admin}
}

// guarded is a handler that is reached only with a valid token of the right kind.
type guarded func(http.ResponseWriter, *http.Request, auth.Claims) error

func (s *Server) handler(extra map[string]http.Handler) http.Handler {
	var (
		user    = access{kind: auth.User}
		admin   = access{kind: auth.User, admin: true}
		master  = access{kind: auth.Master}
		node    = access{kind: auth.Node}
		manager = access{kind: auth.Manager}
	)
	mux := http.NewServeMux()
	route := func(pattern string, needs access, next guarded) { mux.Handle(pattern, s.guard(needs, next)) }

	clients := serve.RPC[pbconnect.ClientServiceHandler](pbconnect.RegisterClientServiceHandler, clientService{s})
	admins := serve.RPC[pbconnect.AdminServiceHandler](pbconnect.RegisterAdminServiceHandler, adminService{s})
	masters := serve.RPC[pbconnect.MasterServiceHandler](pbconnect.RegisterMasterServiceHandler, masterService{s})
	tracker := serve.RPC[pbconnect.TrackerServiceHandler](pbconnect.RegisterTrackerServiceHandler, trackerService{s})
	route("/"+pbconnect.ClientServiceName+"/", user, s.atLeader(rpc(clients)))
	route("/"+pbconnect.AdminServiceName+"/", admin, s.atLeader(rpc(admins)))
	route("/"+pbconnect.MasterServiceName+"/", master, s.atLeader(rpc(masters)))
	route("/"+pbconnect.TrackerServiceName+"/", node, s.atLeader(rpc(tracker)))
	route(pbconnect.TrackerServiceJoinProcedure, access{kind: auth.Join}, s.atLeader(rpc(tracker)))

	route("GET "+api.PathSession, node, s.atLeader(s.openSession))
	route("GET "+api.PathPollLine, master, s.atLeader(line(masterService{s}.Poll)))
	route("GET "+api.PathAskLine, master, s.atLeader(line(masterService{s}.UpdateAsks)))
	route("HEAD "+api.PathArtifacts+"{sha256}", user, s.atLeader(s.pinArtifact))
	route("PUT "+api.PathArtifacts+"{sha256}", user, s.atLeader(s.pinArtifact))
	route("GET "+api.UserArtifactPath("{user}", "{sha256}"), node, s.atLeader(s.serveArtifact))
	route("GET "+artifact.CopyPath("{user}", "{sha256}"), manager, s.serveCopy)
	route("PUT "+artifact.CopyPath("{user}", "{sha256}"), manager, s.takeCopy)
	route("PUT "+api.UserArtifactPath("{user}", "{sha256}"), admin, s.atLeader(s.pinArtifact))
	route("GET "+api.PathBackup, admin, s.atLeader(s.serveBackup))
	route("GET "+api.PathTargets, access{kind: auth.Monitor}, s.atLeader(s.serveTargets))

	serve.Monitor(mux, s.metrics.registry, s.ready)
	for pattern, handler := range extra {
		mux.Handle(pattern, handler)
	}
	return mux
}

func rpc(handler http.Handler) guarded {
	return func(w http.ResponseWriter, r *http.Request, _ auth.Claims) error {
		handler.ServeHTTP(w, r)
		return nil
	}
}

func (s *Server) guard(needs access, next guarded) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims, err := s.keys.verify(auth.Bearer(r.Header))
		if err == nil {
			err = claims.Require(needs.kind)
		}
		if err == nil && needs.admin && !claims.Admin {
			err = api.Errorf(connect.CodePermissionDenied, "this call needs an administrator's token, and %s's is not one", claims.Subject)
		}
		if err == nil {
			err = next(w, r, claims)
		}
		if err != nil {
			serve.Refuse(w, r, err)
		}
	})
}

// atLeader runs next if this manager leads and the token is not revoked. Otherwise it relays the request, or names the leader.
func (s *Server) atLeader(next guarded) guarded {
	return func(w http.ResponseWriter, r *http.Request, claims auth.Claims) error {
		t, leaderURL := s.findLeader(r.Context())
		if t == nil {
			return s.passOn(w, r, leaderURL)
		}
		if err := t.admit(r.Context(), claims); err != nil {
			return err
		}
		ctx := context.WithValue(r.Context(), callKey{}, &call{claims: claims, term: t})
		return next(w, r.WithContext(ctx), claims)
	}
}

// admit refuses a token that the replicated state has voided. A master's is checked by each call.
func (t *term) admit(ctx context.Context, claims auth.Claims) error {
	if claims.Kind == auth.Master {
		return nil
	}
	return t.tell(ctx, func(l *leader.Leader) error {
		if claims.Kind == auth.Node {
			_, err := l.State().JoinedNode(claims.Subject, claims.ID)
			return err
		}
		return l.AdmitToken(describeToken(claims))
	})
}

func describeToken(claims auth.Claims) *pb.Token {
	token := &pb.Token{Id: claims.ID, User: claims.Subject, Administrator: claims.Admin, IssuedMs: time.Now().UnixMilli()}
	token.Join, token.Monitor = claims.Kind == auth.Join, claims.Kind == auth.Monitor
	if !claims.Expires.IsZero() {
		token.ExpiresMs = claims.Expires.UnixMilli()
	}
	return token
}

// findLeader returns this manager's term, or another's URL, or after a short wait neither.
func (s *Server) findLeader(ctx context.Context) (*term, string) {
	if t := s.term.Load(); t != nil {
		return t, ""
	}
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	for {
		elected, tookOver := s.replica.Changed(), s.termChanged.wait()
		if t := s.term.Load(); t != nil {
			return t, ""
		}
		if id := s.replica.Leader(); id != "" && id != s.cfg.ID {
			return nil, s.managerURL(id)
		}
		select {
		case <-elected:
		case <-tookOver:
		case <-ctx.Done():
			return nil, ""
		}
	}
}

func (s *Server) passOn(w http.ResponseWriter, r *http.Request, leaderURL string) error {
	target, err := url.Parse(leaderURL)
	switch {
	case leaderURL == "" || err != nil:
		w.Header().Set(api.HeaderLeader, "")
		return api.Errorf(connect.CodeUnavailable, "manager %s knows no leader; a majority of the managers must be up and reach each other", s.cfg.ID)
	case r.Header.Get(api.HeaderNoForward) != "":
		w.Header().Set(api.HeaderLeader, leaderURL)
		return api.Errorf(connect.CodeUnavailable, "manager %s does not lead; %s does", s.cfg.ID, leaderURL)
	}
	// A leader that is paused would hold the request for ever, so it ends when another is elected.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		defer cancel()
		for changed := s.replica.Changed(); s.managerURL(s.replica.Leader()) == leaderURL; changed = s.replica.Changed() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	w.Header().Del(api.HeaderVersion)
	(&httputil.ReverseProxy{
		Transport: s.peers, FlushInterval: -1,
		Rewrite: func(relayed *httputil.ProxyRequest) {
			relayed.SetURL(target)
			relayed.Out.Header.Set(api.HeaderNoForward, "1")
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) {
			err = api.Errorf(connect.CodeUnavailable, "manager %s cannot reach the leader at %s: %v", s.cfg.ID, leaderURL, failure)
		},
	}).ServeHTTP(w, r.WithContext(ctx))
	return err
}
