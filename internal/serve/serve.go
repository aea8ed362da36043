// Package serve is the HTTP side that every daemon shares: limits, versions, errors, metrics and health.
package serve

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
)

// Server serves HTTP/1.1 and HTTP/2 on one listener.
type Server struct {
	http   *http.Server
	failed chan error
}

// Start serves handler, over TLS unless tlsConfig is nil. It takes over the listener.
// Requests that are too large or of a newer protocol never reach handler.
func Start(listener net.Listener, tlsConfig *tls.Config, handler http.Handler, log *slog.Logger) *Server {
	s := &Server{failed: make(chan error, 1), http: &http.Server{
		Handler:           guard(handler),
		TLSConfig:         tlsConfig,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 2000, SendPingTimeout: 30 * time.Second},
	}}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(tlsConfig == nil)
	go func() {
		var err error
		if tlsConfig != nil {
			err = s.http.ServeTLS(listener, "", "")
		} else {
			err = s.http.Serve(listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	}()
	return s
}

// Failed delivers the error if the server stops by itself.
func (s *Server) Failed() <-chan error { return s.failed }

// Close drops every connection at once; all callers retry.
func (s *Server) Close() error { return s.http.Close() }

func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderVersion, api.Version)
		if protocol, _ := strconv.Atoi(r.Header.Get(api.HeaderProtocol)); protocol > api.Protocol {
			Refuse(w, r, api.Errorf(connect.CodeFailedPrecondition,
				"the caller (Bobbin %.40q) speaks protocol %d, but this daemon (Bobbin %s) only %d: upgrade the daemons first",
				r.Header.Get(api.HeaderVersion), protocol, api.Version, api.Protocol))
			return
		}
		limit := int64(api.MaxRequestBytes)
		if strings.Contains(r.URL.Path, "/artifacts/") {
			limit = api.MaxArtifactBytes
		}
		if r.ContentLength > limit {
			Refuse(w, r, api.Errorf(connect.CodeResourceExhausted, "the request has %d bytes; the limit is %d", r.ContentLength, limit))
			return
		}
		if r.ContentLength < 0 {
			r.Body = http.MaxBytesReader(w, r.Body, limit)
		}
		next.ServeHTTP(w, r)
	})
}
