package runner

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// outputCommitTimeout is how long after Attempt.DecidedAt a retryable error in verifying, replacing or fetching a result is retried.
const outputCommitTimeout = 6 * time.Hour

var (
	errUploadPending = retry.Mark(errors.New("for an upload that began while the job ran"))
	errActiveReader  = errors.New("is reading the previous result")
)

// verifyUpload compares a provisional run's bundle a last time. It clears Run.Provisional or stops the run.
func (r *run) verifyUpload(ctx context.Context) error {
	err := r.runner.intake.ReconcileAndCall(ctx, r.name, func(record *journal.Bundle) error {
		switch pending := record.Pending; {
		case pending == nil || record.Run != r.number:
			return r.updateState(ctx, safedir.Volatile, "", func(state *journal.Run) { state.Provisional = false })
		case pending.Receipt.State.IsFinal():
			return r.Stop(ctx, settings.NewIncompleteUploadError())
		}
		return errUploadPending
	})
	if r.GetState().Stop != nil {
		return nil //nolint:nilerr // the stop decides the next phase
	}
	return retry.Mark(err)
}

// finalizeRun delivers the result of a successful job, and journals the run's final state.
func (r *run) finalizeRun(ctx context.Context) error {
	state := r.GetState()
	attempt := state.GetAttempt()
	status := journal.Status{State: attempt.Outcome, Error: attempt.Error}
	var delivered delivery
	if status.State == bundle.Succeeded {
		var err error
		if delivered, err = r.deliverResult(ctx, state); fault.As(err) != nil {
			if status.State, status.Error = bundle.Failed, fault.As(err); status.Error.Code == fault.OutputUnreadable {
				status.State = bundle.Unknown
			}
		} else if err != nil {
			return err
		}
	}
	if cause, redactor := status.Error, r.GetRedactor(); cause != nil {
		status.Error = &fault.Error{Code: cause.Code, Message: bundle.TruncateMessage(redactor.Redact(cause.Message)), Hint: redactor.Redact(cause.Hint)}
	}
	// A sender who sees the flag finds no files left in HDFS, unless the cluster is unavailable or a killed job may still write.
	isCleanedUp := false
	if status.State != bundle.Succeeded && !wasKilled(state) {
		cleanupCtx, cancel := context.WithTimeout(ctx, cleanupTimeout)
		isCleanedUp = r.cleanUpRun(cleanupCtx, status) == nil
		cancel()
	}
	err := r.updateState(ctx, safedir.Durable, string(status.State), func(state *journal.Run) {
		state.State, state.Error, state.Reason, state.Fetched = status.State, status.Error, "", delivered.fetchedName
		state.Notice, state.Times.Finished, state.Closed = bundle.JoinNotices(state.Notice, delivered.notice), time.Now(), isCleanedUp
		if report := &state.GetAttempt().Report; status.State == bundle.Rejected {
			report.OutputURI, report.Splits = "", nil
		} else if delivered.hasNoOutput {
			report.OutputURI = ""
		}
	})
	if err != nil {
		return err
	}
	if !hasUnlistedOutput(r.GetState()) {
		r.releaseOutput()
	}
	r.releaseSlots()
	r.runner.Observer.ObserveRunEnd(state.Drop, status.State)
	if log := r.GetLogger().With("job_id", attempt.Report.JobID, "state", status.State); status.Error == nil {
		log.Info("run ended")
	} else {
		log.Warn("run ended", "code", status.Error.Code, "error", status.Error.Error())
	}
	return nil
}

// hasUnlistedOutput reports whether state's job may have written files that the journal does not list yet.
func hasUnlistedOutput(state *journal.Run) bool {
	return !state.Closed && state.IsSubmitted() && !state.HasResult()
}

// delivery is what the receipt says about a delivered result.
type delivery struct {
	fetchedName string
	notice      string
	hasNoOutput bool // the job's output format does not write to its output path
}

// deliverResult commits and fetches the result of a job that succeeded. A *fault.Error means that it never will.
func (r *run) deliverResult(ctx context.Context, state *journal.Run) (delivered delivery, err error) {
	paths, fetchMode := state.GetAttempt().Output, state.GetStep().Fetch
	if paths.Path == "" {
		return delivered, nil
	}
	c, err := r.runner.Session.Connect(ctx)
	if err != nil {
		err = retry.Mark(errors.New(err.Error())) // an operator can repair even a permanent error of the connection
	}
	if !r.isOnDropCluster(state) {
		err = errors.New("the drop's user or cluster has been changed")
	}
	record, journalErr := r.runner.Journal.GetOutput(ctx, r.number)
	if journalErr != nil {
		return delivered, retry.Mark(journalErr)
	}
	isCommitted := record != nil || state.GetAttempt().Report.OutputURI == "" // the latter is a result that is only fetched
	if err == nil && !isCommitted {
		delivered.hasNoOutput, err = r.commitResult(ctx, c.FS, state)
		if isCommitted = err == nil; fault.As(err) != nil {
			return delivered, err
		}
	}
	if err == nil && paths.IsReplacement() {
		delivered.notice = r.removePreviousResult(ctx, c.FS)
	}
	if err == nil && fetchMode != bundle.FetchNone {
		err = r.fetchResult(ctx, c.FS, state)
	}
	state = r.GetState()
	// A swap that is neither finished nor rolled back cannot be abandoned: the output may be missing.
	isSwapUnfinished := !isCommitted && state.GetAttempt().Output.Swapping
	mayRetry := state.Stop == nil && (time.Since(state.GetAttempt().DecidedAt) < outputCommitTimeout || errors.Is(err, errActiveReader))
	switch {
	case err == nil, isCommitted && fetchMode == bundle.FetchNone:
		delivered.fetchedName = output.GetFetchedName(r.name, fetchMode)
		return delivered, nil
	case ctx.Err() != nil:
		return delivered, ctx.Err()
	case retry.IsRetryable(err) && (isSwapUnfinished || mayRetry):
		return delivered, err
	}
	return delivered, newDeliveryError(paths, fault.DescribeCause(err), isCommitted, isSwapUnfinished)
}

func newDeliveryError(paths journal.Output, cause string, isCommitted, isSwapUnfinished bool) *fault.Error {
	location := paths.Written
	switch {
	case isCommitted:
		return fault.New(fault.FetchFailed, "the job succeeded, but its output could not be fetched: %s", cause).WithHint("it is in %s", paths.Path)
	case !paths.IsReplacement():
		return fault.New(fault.OutputUnreadable, "the job succeeded, but its output %s could not be verified: %s", paths.Path, cause).WithHint("check that it exists")
	case isSwapUnfinished:
		location += ", and the previous result is in " + path.Dir(paths.Written) + " if not in " + paths.Path
	}
	return fault.New(fault.ReplaceFailed, "the job succeeded, but its output could not be put in place: %s", cause).WithHint("it is in %s", location)
}

func (r *run) commitResult(ctx context.Context, fsys hadoop.FileSystem, state *journal.Run) (hasNoOutput bool, err error) {
	if paths := state.GetAttempt().Output; paths.IsReplacement() && !paths.Swapping {
		if reader := r.findActiveReader(fsys, paths.Path); reader != nil {
			return false, retry.Mark(fmt.Errorf("for run %d, which %w in %s", reader.number, errActiveReader, paths.Path))
		}
	}
	return output.Commit(ctx, fsys, r.runner.Journal, state, func(paths journal.Output) error {
		return r.updateState(ctx, safedir.Durable, "", func(state *journal.Run) { state.GetAttempt().Output = paths })
	})
}

// removePreviousResult returns a notice if the replaced result cannot be deleted. After a retryable error, cleanUpRun deletes it.
func (r *run) removePreviousResult(ctx context.Context, fsys hadoop.FileSystem) (notice string) {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	paths := r.GetState().GetAttempt().Output
	if err := output.RemoveReplacedResult(ctx, fsys, r.runner.Journal, paths); err != nil && !retry.IsRetryable(err) && ctx.Err() == nil {
		return fmt.Sprintf("the previous result could not be deleted from %s: %s", output.GetPreviousResultPath(paths), fault.DescribeCause(err))
	}
	return ""
}

func (r *run) fetchResult(ctx context.Context, fsys hadoop.FileSystem, state *journal.Run) error {
	root, err := r.runner.DropDir.GetRoot()
	if err != nil {
		return err
	}
	err = output.Fetch(ctx, fsys, root, state)
	if currentRoot, _ := r.runner.DropDir.GetRoot(); err != nil && currentRoot != root {
		return retry.Mark(errors.New("the drop directory is missing"))
	}
	return err
}
