// Package health checks the storage that the daemon needs to write receipts:
// the state directory, the journal and each drop directory. Checks run only on request.
package health

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline"
)

// checkTimeout bounds the wait for a file system that does not respond. It is
// below Prometheus's default scrape timeout of 10 seconds.
const checkTimeout = 8 * time.Second

var errTimeout = errors.New("no response within " + checkTimeout.String())

// Result is the outcome of one check.
type Result struct {
	Check string       `json:"check"` // "state_dir", "journal" or "drop"
	Path  string       `json:"path"`
	Error *fault.Error `json:"error,omitempty"` // nil if the check passed
}

// Checker is safe for concurrent use.
type Checker struct {
	log    *slog.Logger
	checks []check

	inFlight   singleflight.Group // by path, so that a hung file system blocks one thread
	lastErrors sync.Map           // a path to the message of its latest error, or ""
}

type check struct {
	name, path string
	run        func() error
	explain    func(error) *fault.Error
}

// NewChecker returns a Checker for a running service. Its background work stops when ctx ends.
func NewChecker(ctx context.Context, options pipeline.Options, service *pipeline.Service) *Checker {
	stateDir := options.StateDir
	integrity := &integrityCache{stateDir: stateDir}
	c := &Checker{log: options.Log, checks: []check{
		{"state_dir", stateDir, options.Journal.CheckStateDir, func(err error) *fault.Error { return ExplainStateDirError(stateDir, err) }},
		{"journal", journal.GetPath(stateDir), func() error {
			if err := integrity.getResult(ctx); err != nil {
				return err
			}
			return options.Journal.CheckWritable(ctx)
		}, func(err error) *fault.Error { return ExplainJournalError(stateDir, err) }},
	}}
	for _, drop := range options.Drops {
		c.checks = append(c.checks, check{"drop", drop.Dir,
			func() error { return service.CheckDrop(drop.Dir) },
			func(err error) *fault.Error { return ExplainDropError(drop.Dir, err) }})
	}
	return c
}

// CheckAll runs all checks concurrently, and logs each change of a result.
func (c *Checker) CheckAll(ctx context.Context) []Result {
	results := make([]Result, len(c.checks))
	var group sync.WaitGroup
	for i, check := range c.checks {
		group.Go(func() {
			results[i] = Result{Check: check.name, Path: check.path}
			if err := c.runCheck(ctx, check); err != nil {
				results[i].Error = check.explain(err)
			}
			if ctx.Err() == nil {
				c.logChange(results[i])
			}
		})
	}
	group.Wait()
	return results
}

func (c *Checker) runCheck(ctx context.Context, check check) error {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, errTimeout)
	defer cancel()
	select {
	case result := <-c.inFlight.DoChan(check.path, func() (any, error) { return nil, check.run() }):
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Checker) logChange(result Result) {
	var message string
	if result.Error != nil {
		message = result.Error.Error()
	}
	stored, _ := c.lastErrors.Swap(result.Path, message)
	switch previous, _ := stored.(string); message {
	case previous:
	case "":
		c.log.Info("health check passes again", "check", result.Check, "path", result.Path)
	default:
		c.log.Error("health check failed", "check", result.Check, "error", message)
	}
}
