package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/daemon/health"
	"github.com/jobdrop/jobdrop/daemon/monitor"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline"
)

// instance is the journal, pipeline and HTTP server that run with one configuration.
type instance struct {
	config   *config.Config
	log      *slog.Logger
	journal  *journal.Journal
	listener net.Listener // nil without a status page
	pipeline *pipeline.Service
	server   *http.Server

	stopChecks context.CancelFunc // set together with server
}

func (p *program) startInstance(c *config.Config) (_ *instance, err error) {
	in := &instance{config: c, log: p.Log}
	defer func() {
		if err != nil {
			in.stop()
		}
	}()
	// Only Stop ends the pipeline, so that it shuts down in order.
	ctx := context.WithoutCancel(p.ctx)
	if in.journal, err = journal.Open(ctx, c.StateDir); err != nil {
		return nil, explainCorruption(ctx, c.StateDir, err)
	}
	if c.Listen != "" {
		if in.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", c.Listen); err != nil {
			return nil, fault.New(fault.Internal, "%s: %v", c.Path, err).WithHint("set listen to a free port of this host")
		}
	}
	options := pipeline.Options{StateDir: c.StateDir, Journal: in.journal, Drops: c.Drops, Log: p.Log, Observer: p.metrics}
	if in.pipeline, err = pipeline.Start(ctx, options); err != nil {
		return nil, explainCorruption(ctx, c.StateDir, err)
	}
	if in.listener != nil {
		checksCtx, stopChecks := context.WithCancel(ctx)
		in.stopChecks = stopChecks
		checker := health.NewChecker(checksCtx, options, in.pipeline)
		in.startHTTPServer(&monitor.Site{Metrics: p.metrics, Journal: in.journal, Drops: c.Drops, Alive: in.pipeline.Alive, CheckStorage: checker.CheckAll})
	}
	return in, nil
}

// explainCorruption replaces an error at start with the path and the fix if the journal is damaged.
func explainCorruption(ctx context.Context, stateDir string, err error) error {
	if integrityErr := journal.CheckIntegrity(ctx, stateDir); errors.Is(integrityErr, journal.ErrCorrupt) {
		return health.ExplainJournalError(stateDir, integrityErr)
	}
	return err
}

func (in *instance) startHTTPServer(site *monitor.Site) {
	in.server = &http.Server{
		Handler:      site.NewHandler(),
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second,
		IdleTimeout:  2 * time.Minute,
		ErrorLog:     slog.NewLogLogger(in.log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := in.server.Serve(in.listener); !errors.Is(err, http.ErrServerClosed) {
			in.log.Error("the status page's HTTP server failed", "error", err)
		}
	}()
}

// stop releases whatever startInstance has created, even if it failed partway.
func (in *instance) stop() {
	if in.server != nil {
		_ = in.server.Close()
		in.stopChecks()
	}
	if in.listener != nil {
		_ = in.listener.Close()
	}
	if in.pipeline != nil {
		in.pipeline.Stop()
	}
	if in.journal != nil {
		if err := in.journal.Close(); err != nil {
			in.log.Warn("cannot close the journal", "error", err)
		}
	}
}

func (in *instance) getLogAttributes(attributes ...any) []any {
	attributes = append(attributes, "config", in.config.Path, "drops", len(in.config.Drops))
	if in.listener != nil {
		attributes = append(attributes, "listen", in.listener.Addr().String())
	}
	return attributes
}
