package runner

import (
	"context"
	"errors"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// cleanupTimeout is how long deleting files in HDFS may delay a final receipt.
const cleanupTimeout = 2 * time.Second

// closeRun deletes a final run's files in HDFS, and journals it as closed.
func (r *run) closeRun(ctx context.Context) error {
	if err := r.cleanUpRun(ctx, r.GetState().Status); retry.IsRetryable(err) || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	} else if err != nil {
		r.GetLogger().Warn("cannot remove a run's files from HDFS", "error", err)
	}
	if err := r.updateState(ctx, safedir.Volatile, "", func(state *journal.Run) { state.Closed = true }); err != nil {
		return err
	}
	r.releaseOutput()
	return nil
}

// cleanUpRun deletes what a run that ends with status has left on the cluster, except a result that has no other copy.
func (r *run) cleanUpRun(ctx context.Context, status journal.Status) error {
	state := r.GetState()
	attempt := state.GetAttempt()
	if c := r.runner.Session.GetConnection(); c != nil && !state.IsSubmitted() {
		for _, library := range state.Contents.Tmpjars {
			_ = c.Cache.DiscardUpload(ctx, library.SHA256) // garbage collection is the fallback
		}
	}
	if !hasStagedFiles(attempt) || !r.isOnDropCluster(state) {
		return nil
	}
	c, err := r.runner.Session.Connect(ctx)
	if err != nil {
		return err
	}
	outputErr := output.CleanUp(ctx, c.FS, r.runner.Journal, state, status)
	if retry.IsRetryable(outputErr) {
		return outputErr
	}
	mayHaveUnfetchedResult := status.Error != nil && status.Error.Code == fault.FetchFailed || attempt.Outcome == bundle.Unknown
	if err := removeStagedFiles(ctx, c, attempt, mayHaveUnfetchedResult && hpath.IsWithin(attempt.Output.Path, attempt.WorkDir)); err != nil {
		return err
	}
	for _, child := range attempt.Children {
		if err := stage.RemoveChildDir(ctx, c, child); err != nil {
			return err
		}
	}
	return outputErr
}

func hasStagedFiles(attempt *journal.Attempt) bool {
	return attempt.Job != nil || attempt.Splitter != nil || attempt.WorkDir != "" || attempt.Output.Staging != ""
}

// removeStagedFiles kills an attempt's splitter job, and deletes its directories in the staging area.
func removeStagedFiles(ctx context.Context, c *cluster.Connection, attempt *journal.Attempt, keepWorkDir bool) error {
	if attempt.Splitter.IsSent() {
		if err := c.Scheduler.Kill(ctx, attempt.Splitter.Ref); retry.IsRetryable(err) {
			return err
		}
	}
	for _, launch := range []*journal.Launch{attempt.Splitter, attempt.Job} {
		if launch != nil {
			if err := stage.RemoveJobDir(ctx, c.FS, launch.Ref); err != nil {
				return err
			}
		}
	}
	if attempt.WorkDir == "" || keepWorkDir {
		return nil
	}
	return c.FS.Remove(ctx, attempt.WorkDir)
}
