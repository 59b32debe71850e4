package pipeline

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"

	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/dropdir"
	"github.com/jobdrop/jobdrop/pipeline/gc"
	"github.com/jobdrop/jobdrop/pipeline/intake"
	"github.com/jobdrop/jobdrop/pipeline/runner"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// drop holds the parts that serve one drop directory.
type drop struct {
	config    *settings.Drop
	journal   *journal.Journal
	dir       *dropdir.Dir
	session   *cluster.Session
	intake    *intake.Intake
	collector *gc.Collector

	probe     livenessProbe
	probeRuns func(onStep func())
}

// openDrop creates and connects the parts of a drop, and adds its runner to runners. It starts no goroutine.
func openDrop(ctx context.Context, options Options, config *settings.Drop, runners *runner.Group) (*drop, error) {
	site, err := config.Cluster.LoadSite()
	if err != nil {
		return nil, err
	}
	copies, err := store.Open(filepath.Join(options.StateDir, "copies", fmt.Sprintf("%.8x", sha256.Sum256([]byte(config.Dir)))))
	if err != nil {
		return nil, err
	}
	log := options.Log.With("drop", config.Dir)
	dir, err := dropdir.Open(ctx, config, options.Journal, log)
	if err != nil {
		return nil, err
	}
	session := cluster.NewSession(config, options.Observer)
	dropRunner := runners.AddRunner(runner.Options{
		Drop: config, Site: site, Journal: options.Journal, Copies: copies, Session: session, DropDir: dir, Log: log, Observer: options.Observer,
	})
	dropIntake := intake.New(intake.Options{
		Drop: config, Site: site, Journal: options.Journal, Copies: copies, Runner: dropRunner, Dir: dir, Log: log, Observer: options.Observer,
		// Errors are ignored: the run that needs the library uploads it again, and reports them.
		UploadLibrary: func(ctx context.Context, digest string) {
			if conn, err := session.Connect(ctx); err == nil {
				_ = copies.Read(digest, func(content *io.SectionReader) error {
					return conn.Cache.PrepareUpload(ctx, stage.NewLibrary(digest, content, conn.Site))
				})
			}
		},
	})
	dropRunner.SetIntake(dropIntake)
	return &drop{
		config: config, journal: options.Journal, dir: dir, session: session, intake: dropIntake, probeRuns: dropRunner.ProbeRuns,
		collector: &gc.Collector{Drop: config, Journal: options.Journal, Copies: copies, Session: session, Bundles: dropIntake, GetRoot: dir.GetRoot, Log: log},
	}, nil
}
