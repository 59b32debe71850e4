// Package pipeline turns the bundles in drop directories into runs and receipts. It only connects
// its subpackages; docs/architecture.md describes them.
package pipeline

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/runner"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// Options are the dependencies of a Service.
type Options struct {
	StateDir string
	Journal  *journal.Journal
	Drops    []settings.Drop
	Log      *slog.Logger
	Observer settings.Observer
}

// Service serves drop directories until it is stopped.
type Service struct {
	drops   []*drop
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Start locks the drop directories, resumes their open runs and begins to watch them.
// It does not wait for any cluster. The service runs until Stop, even if ctx ends.
func Start(ctx context.Context, options Options) (*Service, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &Service{cancel: cancel}
	runners := runner.NewGroup(ctx, &s.workers)
	for _, config := range options.Drops {
		d, err := openDrop(ctx, options, &config, runners)
		if err != nil {
			s.Stop()
			return nil, err
		}
		s.drops = append(s.drops, d)
	}
	openRuns, err := options.Journal.ListOpenRuns(ctx)
	if err != nil {
		s.Stop()
		return nil, err
	}
	for _, orphan := range runners.Resume(openRuns) {
		options.Log.Warn("a run is left as it is: its drop is not configured", "drop", orphan.Drop, "name", orphan.Name)
	}
	for _, d := range s.drops {
		s.workers.Go(func() { d.intake.Serve(ctx) })
		s.workers.Go(func() { d.session.PollJobs(ctx) })
		s.workers.Go(func() { d.collector.Run(ctx) })
	}
	return s, nil
}

// Stop ends all goroutines and waits for them. Jobs on a cluster keep running, and the next Start resumes their runs.
func (s *Service) Stop() {
	s.cancel()
	s.workers.Wait()
	for _, d := range s.drops {
		d.dir.Close()
		d.session.Close()
	}
}

// CheckDrop returns nil if receipts can be written in dir, which must be a configured drop directory.
func (s *Service) CheckDrop(dir string) error {
	return s.drops[slices.IndexFunc(s.drops, func(d *drop) bool { return d.config.Dir == dir })].dir.CheckWritable()
}
