package resourcemanager

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/serve"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

// metrics has the counters, which rise on whichever manager leads. No label names a user, an application or a node.
type metrics struct {
	registry *prometheus.Registry

	submitted, granted, preempted, nodesLost, stalePlans prometheus.Counter

	exits, ended     map[int]prometheus.Counter // by reason and by state
	planSeconds      prometheus.Histogram
	missingArtifacts prometheus.Gauge
}

func newMetrics(s *Server) *metrics {
	registry := serve.NewRegistry("manager")
	factory := promauto.With(registry)
	counter := func(name, help string, labels prometheus.Labels) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels})
	}
	m := &metrics{
		registry: registry, exits: map[int]prometheus.Counter{}, ended: map[int]prometheus.Counter{},
		submitted:  counter("bobbin_applications_submitted_total", "Applications accepted.", nil),
		granted:    counter("bobbin_containers_granted_total", "Grants committed.", nil),
		preempted:  counter("bobbin_containers_preempted_total", "Containers told to make room for another queue's guarantee.", nil),
		nodesLost:  counter("bobbin_nodes_lost_total", "Nodes given up after their time-out.", nil),
		stalePlans: counter("bobbin_scheduler_refused_grants_total", "Planned grants that the state machine refused.", nil),
		planSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "bobbin_scheduler_pass_seconds", Help: "Time to plan one batch.", Buckets: prometheus.ExponentialBuckets(0.00001, 4, 9),
		}),
		missingArtifacts: factory.NewGauge(prometheus.GaugeOpts{
			Name: "bobbin_artifacts_missing", Help: "Artifacts that this manager lacks and could not fetch.",
		}),
	}
	for reason := 1; reason < len(leader.Counts{}.Exits); reason++ {
		m.exits[reason] = counter("bobbin_containers_ended_total", "Containers ended, by reason.", prometheus.Labels{"reason": api.Word(pb.ExitReason(reason))})
	}
	for outcome := state.Succeeded; outcome <= state.Killed; outcome++ {
		m.ended[int(outcome)] = counter("bobbin_applications_ended_total", "Applications ended, by state.", prometheus.Labels{"state": api.Word(outcome)})
	}
	factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "bobbin_raft_refused_commands_total", Help: "Committed commands that this replica refused. Any means that replicas differ.",
	}, func() float64 { return float64(s.machine.refused.Load()) })
	registry.MustRegister(clusterCollector{s})
	return m
}

func (m *metrics) count(counts *leader.Counts) {
	m.submitted.Add(float64(counts.Submitted))
	m.granted.Add(float64(counts.Granted))
	m.preempted.Add(float64(counts.Preempted))
	m.nodesLost.Add(float64(counts.NodesLost))
	m.stalePlans.Add(float64(counts.StalePlans))
	for reason, counter := range m.exits {
		counter.Add(float64(counts.Exits[reason]))
	}
	for outcome, counter := range m.ended {
		counter.Add(float64(counts.Ended[outcome]))
	}
}

// clusterCollector reports the state of the cluster, on the leader only, so that sums over all managers are right.
type clusterCollector struct{ *Server }

func (clusterCollector) Describe(chan<- *prometheus.Desc) {}

func (c clusterCollector) Collect(out chan<- prometheus.Metric) {
	t := c.term.Load()
	if t == nil {
		return
	}
	var (
		cluster       *pb.Cluster
		queues        []*pb.Queue
		tokens        []*pb.Token
		artifactBytes int64
	)
	_, _ = t.enter(func(l *leader.Leader) error {
		cluster, queues, tokens = l.Cluster(), l.ListQueues(), l.ListTokens()
		for _, artifact := range l.State().Artifacts {
			artifactBytes += artifact.Size
		}
		return nil
	})
	g := gauges{out: out}
	for nodeState := pb.NodeState_NODE_STATE_READY; nodeState <= pb.NodeState_NODE_STATE_LOST; nodeState++ {
		g.with("state", api.Word(nodeState)).set("bobbin_nodes", "Nodes, by state.", float64(cluster.GetNodes()[api.Word(nodeState)]))
	}
	for appState := state.Pending; appState <= state.Killed; appState++ {
		g.with("state", api.Word(appState)).set("bobbin_applications", "Applications that the cluster remembers, by state.",
			float64(cluster.GetApplications()[api.Word(appState)]))
	}
	g.resources("bobbin_cluster_capacity", "on nodes in service", cluster.GetCapacity())
	g.resources("bobbin_cluster_used", "granted", cluster.GetUsed())
	g.set("bobbin_artifact_bytes", "Size of all artifacts and reports, counted once.", float64(artifactBytes))
	for _, queue := range queues {
		if queue.GetLeaf() {
			g.with("queue", queue.GetConfig().GetPath()).queue(queue)
		}
	}
	g.tokens(tokens)
}

// gauges emits gauges that share labels.
type gauges struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (g gauges) with(name, value string) gauges {
	return gauges{g.out, append([]string{name}, g.names...), append([]string{value}, g.values...)}
}

func (g gauges) set(name, help string, value float64) {
	g.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, g.names, nil), prometheus.GaugeValue, value, g.values...)
}

func (g gauges) resources(prefix, what string, r *pb.Resources) {
	g.set(prefix+"_cpu_cores", "CPU "+what+".", float64(r.GetMilliCpu())/1000)
	g.set(prefix+"_memory_bytes", "Memory "+what+".", float64(r.GetMemoryMib())*(1<<20))
	for name, count := range r.GetNamed() {
		g.with("resource", name).set(prefix+"_named_resources", "Named resources "+what+".", float64(count))
	}
}

func (g gauges) queue(queue *pb.Queue) {
	g.resources("bobbin_queue_used", "granted in a leaf queue", queue.GetUsed())
	g.resources("bobbin_queue_pending", "waited for in a leaf queue", queue.GetPending())
	g.resources("bobbin_queue_guaranteed", "guaranteed to a leaf queue", queue.GetConfig().GetGuaranteed())
	running, pending := g.with("state", "running"), g.with("state", "pending")
	const containers, applications = "Containers of a leaf queue, by state.", "Live applications of a leaf queue, by state."
	running.set("bobbin_queue_containers", containers, float64(queue.GetRunningContainers()))
	pending.set("bobbin_queue_containers", containers, float64(queue.GetPendingContainers()))
	running.set("bobbin_queue_applications", applications, float64(queue.GetRunningApplications()))
	pending.set("bobbin_queue_applications", applications, float64(queue.GetPendingApplications()))
}

const shortToken = 8 * 24 * time.Hour

func (g gauges) tokens(tokens []*pb.Token) {
	soonest := map[string]int64{}
	for _, token := range tokens {
		kind := "user"
		if token.GetJoin() {
			kind = "join"
		} else if token.GetMonitor() {
			kind = "monitor"
		}
		// A token that has expired, or was never meant to last, must not hide the next one that matters.
		expires := token.GetExpiresMs()
		lasting := expires > time.Now().UnixMilli() && expires-token.GetIssuedMs() > shortToken.Milliseconds()
		if lasting && !token.GetRevoked() && (soonest[kind] == 0 || expires < soonest[kind]) {
			soonest[kind] = expires
		}
	}
	for kind, expires := range soonest {
		g.with("kind", kind).set("bobbin_token_expiry_timestamp_seconds",
			"The earliest expiry among the valid tokens that last over eight days. Revoke a token once it has been replaced.", float64(expires)/1000)
	}
}
