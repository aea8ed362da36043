// Package yarnrest serves YARN's REST API, in JSON, as a view of Bobbin's own.
//
// It holds no credential and no state: each request is answered by calls that
// are made with the caller's token, so it shows what that caller may see.
package yarnrest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
)

const (
	root = "/ws/v1/cluster"
	// probe is the page that yarn-api-client fetches to find a manager that is up.
	probe          = "/cluster"
	maxRequestBody = 4 << 10
)

// Patterns returns what [New]'s handler is to be mounted on.
func Patterns() []string { return []string{"/ws/v1/", probe} }

// request is one HTTP request, and the cluster as its caller sees it.
type request struct {
	*http.Request
	cluster pbconnect.ClientServiceClient
	// status is that of a successful answer.
	status int
}

// New returns the handler. dial returns a client that calls with the given token.
func New(dial func(token string) pbconnect.ClientServiceClient) http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range map[string]answer{
		"GET ":                       under("clusterInfo", (*request).info),
		"GET /info":                  under("clusterInfo", (*request).info),
		"GET /metrics":               under("clusterMetrics", (*request).metrics),
		"GET /scheduler":             under("scheduler", (*request).scheduler),
		"GET /nodes":                 under("nodes", (*request).nodes),
		"GET /nodes/{id}":            under("node", (*request).node),
		"GET /appstatistics":         under("appStatInfo", (*request).statistics),
		"GET /apps":                  under("apps", (*request).apps),
		"GET /apps/{id}":             under("app", (*request).app),
		"GET /apps/{id}/appattempts": under("appAttempts", (*request).attempts),
		"GET /apps/{id}/state":       under("state", (*request).state),
		"PUT /apps/{id}/state":       under("state", (*request).kill),
		"GET /apps/{id}/queue":       under("queue", (*request).queue),
		"GET /apps/{id}/priority":    under("priority", (*request).priority),
	} {
		method, path, _ := strings.Cut(pattern, " ")
		serve := func(w http.ResponseWriter, r *http.Request) {
			token := auth.Bearer(r.Header)
			if _, password, ok := r.BasicAuth(); ok { // all that many monitors can send
				token = password
			}
			if token == "" {
				refuse(w, api.Errorf(connect.CodeUnauthenticated, `send a Bobbin token as "Authorization: Bearer TOKEN", or as the password of basic authentication`))
				return
			}
			r.Body = http.MaxBytesReader(w, r.Body, maxRequestBody)
			handler(w, &request{Request: r, cluster: dial(token), status: http.StatusOK})
		}
		mux.HandleFunc(method+" "+root+path, serve)
		mux.HandleFunc(method+" "+root+path+"/{$}", serve)
	}
	mux.HandleFunc("GET "+probe, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "This is a Bobbin manager. YARN's REST API is at", root)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, api.Errorf(connect.CodeNotFound, "%s %s is not in the part of YARN's API that Bobbin has", r.Method, api.Head(r.URL.Path, 200)))
	})
	return mux
}

type answer func(http.ResponseWriter, *request)

// under answers with an object whose one field is what get returns.
func under[T any](name string, get func(*request) (T, error)) answer {
	return func(w http.ResponseWriter, r *request) {
		value, err := get(r)
		if err != nil {
			refuse(w, err)
			return
		}
		reply(w, r.status, name, value)
	}
}

func reply[T any](w http.ResponseWriter, status int, name string, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]T{name: value}) // the caller has gone
}

type remoteException struct {
	Exception     string `json:"exception"`
	Message       string `json:"message"`
	JavaClassName string `json:"javaClassName"`
}

func refuse(w http.ResponseWriter, err error) {
	status, class := http.StatusInternalServerError, "exceptions.YarnException"
	switch api.Code(err) {
	case connect.CodeInvalidArgument:
		status, class = http.StatusBadRequest, "webapp.BadRequestException"
	case connect.CodeUnauthenticated:
		status, class = http.StatusUnauthorized, "webapp.ForbiddenException"
		w.Header().Set("WWW-Authenticate", `Bearer realm="bobbin"`)
	case connect.CodePermissionDenied:
		status, class = http.StatusForbidden, "webapp.ForbiddenException"
	case connect.CodeNotFound:
		status, class = http.StatusNotFound, "webapp.NotFoundException"
	case connect.CodeFailedPrecondition:
		status = http.StatusConflict
	case connect.CodeUnavailable:
		status = http.StatusServiceUnavailable
	}
	_, name, _ := strings.Cut(class, ".")
	reply(w, status, "RemoteException", remoteException{name, err.Error(), "org.apache.hadoop.yarn." + class})
}

// list returns the items of some query parameters, which may repeat or hold commas.
func (r *request) list(names ...string) (items []string) {
	query := r.URL.Query()
	for _, name := range names {
		for item := range strings.SplitSeq(strings.Join(query[name], ","), ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// allows reports whether a filter is empty, or has one of the values in any case.
func allows(filter []string, values ...string) bool {
	for _, item := range filter {
		for _, value := range values {
			if strings.EqualFold(item, value) {
				return true
			}
		}
	}
	return len(filter) == 0
}

// checkAmong refuses an item of a filter that is none of the known words.
func checkAmong(filter []string, what string, known ...string) error {
	for _, item := range filter {
		if !allows(known, item) {
			return api.Invalid(fmt.Errorf("%q is not a %s; those are %s", item, what, strings.Join(known, ", ")))
		}
	}
	return nil
}
