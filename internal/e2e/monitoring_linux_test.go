//go:build prometheus

package e2e

// These tests need prometheus and promtool on the PATH:
//
//	go test -tags prometheus -run Prometheus ./internal/e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
)

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func captures(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func TestPrometheusAlertsAreTestedAndDocumented(t *testing.T) {
	dir := filepath.Join(Root(), "packaging", "prometheus")
	Run(t, exec.Command("promtool", "test", "rules", filepath.Join(dir, "alerts_test.yml"))).Expect(t, 0)
	alerts := captures(`alert: (\w+)`, textOf(t, dir, "alerts.yml"))
	for _, file := range []string{filepath.Join(dir, "alerts_test.yml"), filepath.Join(Root(), "docs", "monitoring.md")} {
		if diff := cmp.Diff(alerts, captures(`\b(Bobbin[A-Z]\w+)`, textOf(t, file))); diff != "" {
			t.Errorf("-the rules +%s:\n%s", file, diff)
		}
	}
}

// watchedCluster is three managers, two nodes and a Prometheus, each started by hand from what `bobbin init` writes.
type watchedCluster struct {
	t          *testing.T
	dir, host  string
	http       *http.Client
	prometheus string
	daemons    map[string]*Process // by their address
}

func (c *watchedCluster) start(program string, args ...string) *Process {
	command := Command(c.t, program, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p := Begin(c.t, command)
	c.t.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGTERM) // It may have been killed already.
		if result := p.End(c.t); c.t.Failed() {
			c.t.Logf("%s:\n%s", args, api.Tail(result.Stderr, 2000))
		}
	})
	return p
}

func (c *watchedCluster) bobbin(args ...string) Result {
	c.t.Helper()
	command := Command(c.t, Program(c.t), args...)
	command.Env = append(command.Env, "BOBBIN_CLUSTER="+c.dir+"/client")
	return Run(c.t, command).Expect(c.t, 0)
}

func startWatchedCluster(t *testing.T) *watchedCluster {
	c := &watchedCluster{t: t, dir: filepath.Join(t.TempDir(), "setup"), host: LoopbackHost(), daemons: map[string]*Process{}}
	Bobbin(t, "init", "--tls", "--dir", c.dir, "--manager", c.host+":7010,"+c.host+":7020,"+c.host+":7030").Expect(t, 0)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(textOf(t, c.dir, "prometheus", "ca.crt")))
	c.http = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}

	for i := 1; i <= 3; i++ {
		c.daemons[fmt.Sprintf("%s:70%d0", c.host, i)] = c.start(Program(t), "resourcemanager", "--config", fmt.Sprintf("%s/m%d/manager.toml", c.dir, i))
	}
	for i := 1; i <= 2; i++ {
		name, address := fmt.Sprintf("n%d", i), fmt.Sprintf("%s:704%d", c.host, i)
		// The nodes share a machine, so each needs a state directory of its own.
		settings := strings.Replace(textOf(t, c.dir, "node", "node.toml"), "/data/node", "/data/"+name, 1)
		node := writeFile(t, c.dir+"/node/"+name+".toml", settings+"memory = '8GiB'\nresources = {gpu = 1}\n")
		// A keeper that a node starts by itself is made to outlive it.
		c.start(Program(t), "keeper", "--config", node)
		c.daemons[address] = c.start(Program(t), "nodemanager", "--config", node, "--external-keeper", "--name", name, "--url", "https://"+address)
	}
	for address := range c.daemons {
		Eventually(t, address+" is ready", func() bool { return c.get("https://"+address+api.PathReady, "").Status == http.StatusOK })
	}

	config := c.dir + "/prometheus/prometheus.yml"
	Run(t, exec.Command("promtool", "check", "config", config)).Expect(t, 0)
	writeFile(t, config, strings.ReplaceAll(textOf(t, config), "_interval: 15s", "_interval: 1s"))
	c.start("prometheus", "--config.file", config, "--web.listen-address", c.host+":7050", "--storage.tsdb.path", c.dir+"/data/prometheus")
	c.prometheus = "http://" + c.host + ":7050"
	return c
}

// get returns an answer's status and body, or else the failure.
func (c *watchedCluster) get(target, token string) Result {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, target, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	auth.SetBearer(request.Header, strings.TrimSpace(token))
	response, err := c.http.Do(request)
	if err != nil {
		return Result{Stderr: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Result{Stderr: err.Error()}
	}
	return Result{Status: response.StatusCode, Stdout: string(body)}
}

// await waits until Prometheus has an answer to the query that is a number.
func (c *watchedCluster) await(query string) {
	c.t.Helper()
	Eventually(c.t, "Prometheus has data for "+query, func() bool {
		got := c.get(c.prometheus+"/api/v1/query?query="+url.QueryEscape(query), "")
		if got.Status == http.StatusBadRequest {
			c.t.Fatalf("%s: %s", query, got.Stdout)
		}
		return regexp.MustCompile(`"value":\[[\d.]+,"-?\d`).MatchString(got.Stdout)
	})
}

func TestPrometheusWatchesDaemonsStartedByHand(t *testing.T) {
	c := startWatchedCluster(t)
	c.await(`count(up) == 5 and count(up{role="manager"} == 1) == 3 and count(up{role="node", node=~"n[12]"} == 1) == 2`)

	// Some metrics exist only with a token that expires, and with named resources in a queue.
	monitor := c.bobbin("token", "issue", "--monitor").Stdout
	c.bobbin("queue", "apply", writeFile(t, c.dir+"/queues.toml", "version = 1\n[[queue]]\npath = 'default'\nguaranteed = {resources = {gpu = 1}}\n"))
	c.bobbin("run", "wordcount", "--input", filepath.Join(Root(), "LICENSE"), "--output", c.dir+"/counts")
	hold := newGate(t)
	app := strings.TrimSpace(c.bobbin("shell", "--detach", "--name", "private-name", "--count", "3", "--cpu", "0.1", "--resource", "gpu=1", "sh", "-c", hold.wait()).Stdout)
	c.await(`bobbin_queue_used_named_resources > 0 and bobbin_queue_pending_named_resources > 0`)
	c.checkMetrics()
	hold.open(t)
	c.bobbin("app", "wait", app)
	c.await(`sum(bobbin_applications_ended_total{state="succeeded"}) == 2`)
	c.checkDashboard()
	c.checkTargetsNeed(monitor)

	c.await(`absent(ALERTS{alertstate="firing"})`)
	Signal(t, c.daemons[c.host+":7010"].Process.Pid, syscall.SIGKILL)
	Signal(t, c.daemons[c.host+":7020"].Process.Pid, syscall.SIGKILL)
	c.await(`ALERTS{alertname="BobbinNoLeader"} and on () count(ALERTS{alertname="BobbinManagerDown"}) == 2`)
}

// checkMetrics lints what every daemon exposes, and compares it with the manual and the alerts.
func (c *watchedCluster) checkMetrics() {
	exposed := map[string]bool{}
	var scraped []string
	for address := range c.daemons {
		metrics := c.get("https://"+address+api.PathMetrics, "").Expect(c.t, http.StatusOK).Stdout
		lint := exec.Command("promtool", "check", "metrics")
		lint.Stdin = strings.NewReader(metrics)
		Run(c.t, lint).Expect(c.t, 0)
		for _, family := range captures(`(?m)^# TYPE (bobbin_.*)`, metrics) {
			name, kind, _ := strings.Cut(family, " ")
			labels := captures(`(\w+)="`, strings.Join(captures(`(?m)^`+name+`\{(.*)\}`, metrics), ""))
			if len(labels) > 0 {
				name += "{" + strings.Join(labels, ",") + "}"
			}
			exposed["`"+name+"` | "+kind] = true
		}
		scraped = append(scraped, metrics)
	}
	all := strings.Join(scraped, "")
	documented := captures("(?m)^\\| (`bobbin_[^`]*` \\| \\w+)", textOf(c.t, Root(), "docs", "monitoring.md"))
	if diff := cmp.Diff(slices.Sorted(maps.Keys(exposed)), documented); diff != "" {
		c.t.Errorf("-exposed +docs/monitoring.md:\n%s", diff)
	}
	for _, name := range captures(`\b(bobbin_\w+)`, textOf(c.t, c.dir, "prometheus", "alerts.yml")) {
		if !regexp.MustCompile(`(?m)^` + name + `\b`).MatchString(all) {
			c.t.Errorf("an alert reads %s, which no daemon exposes", name)
		}
	}
	for _, private := range []string{"private-name", "app-", c.dir} {
		if strings.Contains(all, private) {
			c.t.Errorf("the metrics, which anyone may read, hold %q", private)
		}
	}
}

func (c *watchedCluster) checkDashboard() {
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(textOf(c.t, Root(), "packaging", "grafana", "bobbin.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		c.t.Fatalf("the dashboard has %d panels: %v", len(dashboard.Panels), err)
	}
	c.await(`bobbin_build_info{job="bobbin"}`) // The choice of cluster.
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			c.t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			c.await(strings.NewReplacer("$job", "bobbin", "$__rate_interval", "5m").Replace(target.Expr))
		}
	}
}

func (c *watchedCluster) checkTargetsNeed(monitor string) {
	manager := "https://" + c.host + ":7030"
	c.get(manager+api.PathTargets, "").Expect(c.t, http.StatusUnauthorized)
	c.get(manager+"/ws/v1/cluster/apps", monitor).Expect(c.t, http.StatusForbidden)
	c.bobbin("token", "revoke", auth.FoundingMonitorID)
	c.get(manager+api.PathTargets, textOf(c.t, c.dir, "prometheus", "monitor.token")).Expect(c.t, http.StatusUnauthorized)
	c.bobbin("node", "drain", "n2")
	Eventually(c.t, "the drained node alone is no target", func() bool {
		return slices.Equal(captures(`"node":"(\w+)"`, c.get(manager+api.PathTargets, monitor).Stdout), []string{"n1"})
	})
}
