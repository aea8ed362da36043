// Package prometheus holds the Prometheus configuration that set-up writes for a new cluster.
package prometheus

import (
	_ "embed"
	"fmt"
	"net/url"
	"strings"

	"github.com/bobbin/bobbin/api"
)

// The names by which the configuration refers to the files beside it.
const (
	AlertsFile = "alerts.yml"
	TokenFile  = "monitor.token"
)

// Alerts is the content of [AlertsFile].
//
//go:embed alerts.yml
var Alerts string

// Config returns a whole prometheus.yml for a cluster with these managers.
func Config(managers []*url.URL, caFile string) string {
	var static, discovery strings.Builder
	for _, manager := range managers {
		fmt.Fprintf(&static, "          - %q\n", manager.Host)
		// Prometheus 2.42 does not default the type here, as it does for scrapes.
		fmt.Fprintf(&discovery, `      - url: %q
        refresh_interval: 15s
        authorization: {type: Bearer, credentials_file: %s}
        tls_config: {ca_file: %s}
`, manager.JoinPath(api.PathTargets), TokenFile, caFile)
	}
	return fmt.Sprintf(`# Scrapes one Bobbin cluster. Paths are relative to this file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [%s]

scrape_configs:
  - job_name: bobbin
    scheme: %s
    tls_config: {ca_file: %s}
    # The managers are named here too, so that they are watched while they have no quorum.
    static_configs:
      - labels: {role: manager}
        targets:
%s    # Any one manager lists every manager and node.
    http_sd_configs:
%s`, AlertsFile, managers[0].Scheme, caFile, &static, &discovery)
}
