package nodemanager

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/segfile"
	"github.com/bobbin/bobbin/internal/serve"
	"github.com/bobbin/bobbin/nodemanager/internal/disks"
)

// Anyone may read the metrics, so no label holds a user's or an application's name, or a path.
type metrics struct {
	registry *prometheus.Registry

	started, cpu, keeperDeaths    prometheus.Counter
	shuffleRequests, shuffleBytes prometheus.Counter
	exits, segments, lookups      *prometheus.CounterVec
	preparing                     prometheus.Histogram
	logBytes                      prometheus.Gauge
}

const metricPrefix = "bobbin_node_"

func newMetrics(s *Server) *metrics {
	m := &metrics{registry: serve.NewRegistry("node")}
	with := promauto.With(m.registry)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: metricPrefix + name, Help: help})
	}
	counters := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := with.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, []string{label})
		for _, value := range values {
			vector.WithLabelValues(value) // A series that starts at zero lets rate() see its first event.
		}
		return vector
	}
	outcomes := []string{"succeeded", "failed"}
	for number := range pb.ExitReason_name {
		if reason := pb.ExitReason(number); reason > pb.ExitReason_EXIT_REASON_EXITED {
			outcomes = append(outcomes, api.Word(reason))
		}
	}
	m.started = counter("containers_started_total", "Containers handed to the keeper.")
	m.exits = counters("containers_ended_total", "Containers that have ended, by how.", "outcome", outcomes...)
	m.cpu = counter("container_cpu_seconds_total", "CPU time of the containers that have ended.")
	m.keeperDeaths = counter("keeper_deaths_total", "Times that the keeper died, and its containers with it.")
	m.shuffleRequests = counter("shuffle_requests_total", "Requests for segments of served files.")
	m.shuffleBytes = counter("shuffle_sent_bytes_total", "Bytes of segments sent.")
	m.segments = counters("shuffle_segments_total", "Segments asked for, by result.", "result", "sent", "missing", "corrupt", "failed")
	m.lookups = counters("cache_lookups_total", "Uses of the cache of localized files, by result.", "result", "hit", "miss")
	m.preparing = with.NewHistogram(prometheus.HistogramOpts{
		Name: metricPrefix + "container_prepare_seconds", Help: "Time from a launch's arrival until its files are in place.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
	})
	m.logBytes = with.NewGauge(prometheus.GaugeOpts{Name: metricPrefix + "log_bytes", Help: "Size of containers' logs at their last collection."})
	m.observe(s)
	return m
}

// observe adds the gauges that are read from the server at each scrape.
func (m *metrics) observe(s *Server) {
	gauge := func(name, help string, labels prometheus.Labels, read func() int64) {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help, ConstLabels: labels},
			func() float64 { return float64(read()) })
	}
	locked := func(name, help string, read func() int64) {
		gauge(name, help, nil, func() int64 {
			s.mu.Lock()
			defer s.mu.Unlock()
			return read()
		})
	}
	gauge("healthy", "1 if the node can take containers.", nil, func() int64 { return one(s.unhealthy() == "") })
	locked("connected", "1 if the node has a session with the leader.", func() int64 { return one(s.attending) })
	locked("containers", "Containers that are being prepared or run.", func() int64 { return int64(len(s.runs)) })
	locked("unacknowledged_exits", "Exits that the managers have yet to commit.", func() int64 { return int64(len(s.ledger.Exits)) })
	locked("cpu_capacity_millicores", "CPU that the node offers.", func() int64 { return s.capacity().MilliCPU })
	locked("cpu_granted_millicores", "CPU that its containers hold.", func() int64 { return s.ledger.Used.MilliCPU })
	locked("memory_capacity_bytes", "Memory that the node offers.", func() int64 { return s.capacity().MemoryMiB << 20 })
	locked("memory_granted_bytes", "Memory that its containers hold.", func() int64 { return s.ledger.Used.MemoryMiB << 20 })
	if s.member.usesTLS() {
		gauge("certificate_expiry_timestamp_seconds", "When the node's certificate expires; 0 until it has joined.", nil, func() int64 {
			if certificate := s.member.certificate.Load(); certificate != nil {
				return certificate.Leaf.NotAfter.Unix()
			}
			return 0
		})
	}
	disk := func(label string, d *disks.Disk) {
		labels := prometheus.Labels{"disk": label}
		gauge("disk_healthy", "1 if the disk is in use: the state directory, or work directory N.", labels, func() int64 { return one(d.Problem() == nil) })
		gauge("disk_free_bytes", "Free space of the disk.", labels, d.FreeBytes)
	}
	disk("state", s.state)
	for i, v := range s.volumes {
		disk(strconv.Itoa(i), v.Disk)
		gauge("cache_bytes", "Size of the disk's cache of localized files.", prometheus.Labels{"disk": strconv.Itoa(i)}, v.cache.Bytes)
	}
}

func one(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func (m *metrics) exited(exit *pb.Exit) {
	outcome := api.Word(exit.GetReason())
	if api.Succeeded(exit) {
		outcome = "succeeded"
	} else if exit.GetReason() == pb.ExitReason_EXIT_REASON_EXITED {
		outcome = "failed"
	}
	m.exits.WithLabelValues(outcome).Inc()
	m.cpu.Add(float64(exit.GetCpuMs()) / 1000)
}

func (m *metrics) looked(hit bool) {
	result := "miss"
	if hit {
		result = "hit"
	}
	m.lookups.WithLabelValues(result).Inc()
}

func (m *metrics) served(served segfile.Served) {
	m.shuffleRequests.Inc()
	m.shuffleBytes.Add(float64(served.Bytes))
	m.segments.WithLabelValues("sent").Add(float64(served.Sent))
	m.segments.WithLabelValues("missing").Add(float64(served.Missing))
	m.segments.WithLabelValues("corrupt").Add(float64(served.Corrupt))
	m.segments.WithLabelValues("failed").Add(float64(served.Failed))
}
