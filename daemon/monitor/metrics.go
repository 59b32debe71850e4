package monitor

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// Metrics implements settings.Observer with Prometheus collectors. Its values persist across reloads.
type Metrics struct {
	version      string
	registry     *prometheus.Registry
	steps        *prometheus.HistogramVec
	libraries    *prometheus.CounterVec
	endedRuns    *prometheus.CounterVec
	configActive prometheus.Gauge

	mu       sync.Mutex
	contacts map[string]clusterContact // by cluster
}

// clusterContact is the result of the latest attempt to reach a cluster.
type clusterContact struct {
	At    time.Time `json:"at,omitzero"`
	Up    bool      `json:"up"`
	Error string    `json:"error,omitempty"`
}

// NewMetrics returns Metrics with all counters at zero and version in jobdrop_build_info.
func NewMetrics(version string) *Metrics {
	m := &Metrics{
		version:  version,
		registry: prometheus.NewRegistry(),
		steps: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "jobdrop_step_seconds", Help: "Time that each step of a run took.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}, []string{"drop", "step"}),
		libraries: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "jobdrop_libraries_staged_total", Help: "Libraries that jobs needed, by whether HDFS already held them.",
		}, []string{"drop", "cached"}),
		endedRuns: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "jobdrop_runs_ended_total", Help: "Runs that reached a final state.",
		}, []string{"drop", "state"}),
		configActive: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "jobdrop_config_in_force", Help: "0 if the latest reload failed, else 1.",
		}),
		contacts: map[string]clusterContact{},
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "jobdrop_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	})
	build.Set(1)
	m.configActive.Set(1)
	m.registry.MustRegister(m.steps, m.libraries, m.endedRuns, m.configActive, build,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// ObserveStep is part of settings.Observer.
func (m *Metrics) ObserveStep(drop string, step settings.Step, duration time.Duration) {
	m.steps.WithLabelValues(drop, string(step)).Observe(duration.Seconds())
}

// ObserveLibrary is part of settings.Observer.
func (m *Metrics) ObserveLibrary(drop string, cached bool) {
	m.libraries.WithLabelValues(drop, strconv.FormatBool(cached)).Inc()
}

// ObserveRunEnd is part of settings.Observer.
func (m *Metrics) ObserveRunEnd(drop string, state bundle.State) {
	m.endedRuns.WithLabelValues(drop, string(state)).Inc()
}

// ObserveCluster is part of settings.Observer.
func (m *Metrics) ObserveCluster(cluster string, err error) {
	contact := clusterContact{At: time.Now(), Up: err == nil}
	if err != nil {
		contact.Error = err.Error()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.contacts[cluster] = contact
}

// ObserveReload records whether the configuration file on disk is the active configuration.
func (m *Metrics) ObserveReload(isActive bool) { m.configActive.Set(boolToFloat(isActive)) }

func boolToFloat(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// initCounters creates the counters of drop at zero, so that rate() includes their first increment.
func (m *Metrics) initCounters(drop string) {
	m.libraries.WithLabelValues(drop, "true")
	m.libraries.WithLabelValues(drop, "false")
	for _, state := range bundle.States {
		if state.IsFinal() {
			m.endedRuns.WithLabelValues(drop, string(state))
		}
	}
}

func (m *Metrics) getLatestContacts() map[string]clusterContact {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.contacts)
}

var (
	runsDesc    = prometheus.NewDesc("jobdrop_runs", "Runs in the journal, and bundles not yet accepted, by state.", []string{"drop", "state"}, nil)
	backlogDesc = prometheus.NewDesc("jobdrop_backlog", "Bundles that are accepted and not yet submitted.", []string{"drop"}, nil)
	upDesc      = prometheus.NewDesc("jobdrop_cluster_up", "1 if the cluster answered at the latest contact.", []string{"cluster"}, nil)
	storageDesc = prometheus.NewDesc("jobdrop_storage_healthy", "1 if the state directory, journal or drop directory at path is usable.", []string{"check", "path"}, nil)
)

// stateCollector is a prometheus.Collector that reads the current state on each scrape.
type stateCollector struct{ *Site }

func (stateCollector) Describe(out chan<- *prometheus.Desc) {
	out <- runsDesc
	out <- backlogDesc
	out <- upDesc
	out <- storageDesc
}

func (g stateCollector) Collect(out chan<- prometheus.Metric) {
	for _, cluster := range g.listClusters() {
		if !cluster.At.IsZero() {
			out <- prometheus.MustNewConstMetric(upDesc, prometheus.GaugeValue, boolToFloat(cluster.Up), cluster.Name)
		}
	}
	for _, result := range g.CheckStorage(context.Background()) {
		out <- prometheus.MustNewConstMetric(storageDesc, prometheus.GaugeValue, boolToFloat(result.Error == nil), result.Check, result.Path)
	}
	drops, err := g.listDrops(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(runsDesc, err)
	}
	for _, drop := range drops {
		for _, state := range bundle.States {
			out <- prometheus.MustNewConstMetric(runsDesc, prometheus.GaugeValue, float64(drop.Counts[state]), drop.Dir, string(state))
		}
		out <- prometheus.MustNewConstMetric(backlogDesc, prometheus.GaugeValue, float64(drop.Counts[bundle.Queued]), drop.Dir)
	}
}
