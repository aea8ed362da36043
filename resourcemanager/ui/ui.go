// Package ui is the web UI: pages rendered from the public API, with the viewer's own token.
//
// The token stays in the browser's storage for this origin, and travels as a header that
// the page's script adds. There is no cookie, so another site cannot make the browser
// act, and another port of the same host never sees the token. A request without the
// header, which is what the browser's own navigation sends, is refused with a frame that
// holds no data; the frame's script then asks for the same URL with the token.
package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
)

// Path is where the UI lives on each manager.
const Path = "/ui/"

// patience outlasts a failover, and no more: a person is waiting.
const patience = 3 * time.Second

var (
	//go:embed pages
	pageFiles embed.FS
	//go:embed frame.js
	script string
	//go:embed style.css
	style string
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formatters()).ParseFS(pageFiles, "pages/*.html"))
})

// SignInURL returns a link that signs its holder in. The token is in the fragment, which browsers do not send.
func SignInURL(manager, page, token string) string { return manager + Path + page + "#token=" + token }

// Handler serves the root and the URLs under Path. Cluster needs no token of its own.
func Handler(cluster *client.Client) http.Handler {
	mux := http.NewServeMux()
	route(mux, cluster, "GET /{$}", "cluster", loadCluster)
	route(mux, cluster, "GET /ui/{$}", "cluster", loadCluster)
	route(mux, cluster, "GET /ui/queues", "queues", loadQueues)
	route(mux, cluster, "GET /ui/nodes", "nodes", loadNodes)
	route(mux, cluster, "GET /ui/apps", "apps", loadApps)
	route(mux, cluster, "GET /ui/apps/{id}", "app", loadApp)
	route(mux, cluster, "POST /ui/apps/{id}", "app", killApp)
	route(mux, cluster, "GET /ui/apps/{id}/logs", "logs", loadLogs)
	route(mux, cluster, "GET /ui/logs/{container}", "log", loadLog)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		render(w, http.StatusNotFound, "problem", "There is no such page.")
	})

	policy := fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'", hashSource(script), hashSource(style))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if auth.Bearer(r.Header) != "" {
			mux.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		render(w, http.StatusUnauthorized, "frame", frame{template.JS(script), template.CSS(style)})
	})
}

type frame struct {
	Script template.JS
	Style  template.CSS
}

func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func route[Page any](mux *http.ServeMux, cluster *client.Client, pattern, name string, load func(*http.Request, *client.Client) (Page, error)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		viewer := cluster.WithToken(auth.Bearer(r.Header))
		viewer.Patience = patience
		page, err := load(r, viewer)
		if err != nil {
			render(w, statusOf(err), "problem", err.Error())
			return
		}
		render(w, http.StatusOK, name, page)
	})
}

func statusOf(err error) int {
	switch api.Code(err) {
	case connect.CodeUnauthenticated:
		return http.StatusUnauthorized
	case connect.CodePermissionDenied:
		return http.StatusForbidden
	case connect.CodeNotFound:
		return http.StatusNotFound
	case connect.CodeUnavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func render[Page any](w http.ResponseWriter, status int, name string, page Page) {
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, name, page); err != nil {
		http.Error(w, "the page could not be rendered", http.StatusInternalServerError)
		slog.Error("render a page", "page", name, "error", err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // The browser has gone.
}
