package serve

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bobbin/bobbin/api"
)

// NewRegistry returns a registry with the metrics that every daemon has. Role is "manager" or "node".
func NewRegistry(role string) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "bobbin_build_info", Help: "Always 1; the labels give the kind of daemon and its version.",
		ConstLabels: prometheus.Labels{"daemon": role, "version": api.Version},
	}).Set(1)
	return registry
}

// Monitor adds the three URLs that need no credential. Ready says why the daemon cannot work, or returns nil.
func Monitor(mux *http.ServeMux, registry *prometheus.Registry, ready func() error) {
	mux.Handle("GET "+api.PathMetrics, promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	mux.HandleFunc("GET "+api.PathHealth, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET "+api.PathReady, func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}
