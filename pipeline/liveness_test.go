package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/pipeline/dropdir"
	"github.com/jobdrop/jobdrop/pipeline/intake"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// slowRunner calls delay once in each reconciliation of a name that has no files.
type slowRunner struct {
	intake.Runner
	delay func()
}

func (r slowRunner) GetRun(context.Context, int64) (*journal.Run, error) {
	r.delay()
	return nil, nil
}

// startProbedService returns a service with one drop, and 10,000 queued names for each of which a worker calls delay.
func startProbedService(t *testing.T, delay func(), probeRuns func(onStep func())) (*Service, *drop) {
	d := &drop{config: &settings.Drop{Dir: t.TempDir()}, probeRuns: probeRuns}
	d.journal = require.Value(journal.Open(t.Context(), t.TempDir()))(t)
	d.dir = require.Value(dropdir.Open(t.Context(), d.config, d.journal, slog.Default()))(t)
	d.intake = intake.New(intake.Options{Drop: d.config, Dir: d.dir, Journal: d.journal, Runner: slowRunner{delay: delay}, Log: slog.Default()})
	for index := range 10_000 {
		d.intake.EnqueueName(fmt.Sprint(index))
	}
	service := &Service{drops: []*drop{d}}
	service.workers.Go(func() { d.intake.Serve(t.Context()) })
	t.Cleanup(func() {
		service.workers.Wait()
		d.dir.Close()
		d.journal.Close()
	})
	return service, d
}

func checkAliveWithin(t *testing.T, service *Service, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	return service.Alive(ctx)
}

// waitUntilStuck retries, because the probe's first step and other tests' I/O count as progress.
func waitUntilStuck(t *testing.T, service *Service) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		if err := checkAliveWithin(t, service, 3*progressPollInterval); err != nil && strings.Contains(err.Error(), "drop "+service.drops[0].config.Dir) {
			return
		}
	}
	t.Error("Alive reports progress")
}

func TestAliveDoesNotWaitBehindTheQueue(t *testing.T) {
	service, _ := startProbedService(t, func() { time.Sleep(100 * time.Millisecond) }, func(func()) {})
	if err := checkAliveWithin(t, service, 10*time.Second); err != nil {
		t.Error(err)
	}
}

func TestAliveDetectsStuckWorkersAndRuns(t *testing.T) {
	unblockWorkers, runLock := make(chan struct{}), make(chan struct{}, 1)
	service, d := startProbedService(t, func() { <-unblockWorkers }, func(func()) {
		runLock <- struct{}{}
		<-runLock
	})
	waitUntilStuck(t, service)

	runLock <- struct{}{}
	queuedAt := d.probe.getLastStepTime()
	close(unblockWorkers)
	for d.probe.getLastStepTime().Equal(queuedAt) {
		time.Sleep(time.Millisecond) // until the probe has reached the worker
	}
	waitUntilStuck(t, service)

	<-runLock
	if err := checkAliveWithin(t, service, 10*time.Second); err != nil {
		t.Error(err)
	}
}
