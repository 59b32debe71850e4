package monitor

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/jobdrop/jobdrop/daemon/health"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

//go:embed page
var page embed.FS

const healthTimeout = 10 * time.Second

// Site is the read-only HTTP interface at the daemon's listen address.
type Site struct {
	Metrics *Metrics
	Journal *journal.Journal
	Drops   []settings.Drop

	Alive        func(context.Context) error
	CheckStorage func(context.Context) []health.Result
}

// NewHandler returns the handler for the status page, /metrics and /healthz.
func (s *Site) NewHandler() http.Handler {
	for _, drop := range s.Drops {
		s.Metrics.initCounters(drop.Dir)
	}
	stateRegistry := prometheus.NewRegistry()
	stateRegistry.MustRegister(stateCollector{s})

	mux := http.NewServeMux()
	// A compressor would stay in memory, and cost more than the few kilobytes that it saves.
	// An unreadable journal must not hide the metric that reports it.
	options := promhttp.HandlerOpts{DisableCompression: true, ErrorHandling: promhttp.ContinueOnError}
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{s.Metrics.registry, stateRegistry}, options))
	mux.HandleFunc("GET /healthz", s.serveHealth)
	mux.HandleFunc("GET /overview.json", rejectDNSRebinding(s.serveOverview))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, path.Join("page", r.URL.Path))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// rejectDNSRebinding rejects loopback requests with a foreign Host header. Otherwise a web site whose name resolves to
// 127.0.0.1 could read the runs through an operator's browser.
func rejectDNSRebinding(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		host := (&url.URL{Host: r.Host}).Hostname()
		_, parseErr := netip.ParseAddr(host)
		isLocalName := strings.EqualFold(host, "localhost") || strings.EqualFold(host, getHostname())
		if local != nil && local.IP.IsLoopback() && parseErr != nil && !isLocalName {
			http.Error(w, "on a loopback address, the host in the URL must be localhost or 127.0.0.1", http.StatusMisdirectedRequest)
			return
		}
		next(w, r)
	}
}

// serveHealth checks only the daemon and its storage, because a restart cannot fix a cluster.
func (s *Site) serveHealth(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	liveness := make(chan error, 1)
	go func() { liveness <- s.Alive(ctx) }()
	var failures []error
	for _, failure := range s.listStorageFailures(ctx) {
		failures = append(failures, failure)
	}
	if err := errors.Join(append(failures, <-liveness)...); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}

func (s *Site) listStorageFailures(ctx context.Context) (failures []*fault.Error) {
	for _, result := range s.CheckStorage(ctx) {
		if result.Error != nil {
			failures = append(failures, result.Error)
		}
	}
	return failures
}

func (s *Site) serveOverview(w http.ResponseWriter, r *http.Request) {
	view, err := s.buildOverview(r.Context(), r.FormValue("drop"))
	failures := s.listStorageFailures(r.Context())
	if err != nil {
		if len(failures) > 0 {
			err = failures[0] // it has the path and the fix
		}
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	view.StorageFailures = failures
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(view)
}
