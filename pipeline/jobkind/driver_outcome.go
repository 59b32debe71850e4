package jobkind

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/retry"
)

// resultReadTimeout is how long a retryable error in reading a driver's result file
// is retried while the NameNode is up. A file whose block is lost gives such an error for ever.
const resultReadTimeout = 2 * time.Minute

// driverEvidence is everything that determines the outcome of a driver's run.
type driverEvidence struct {
	launcher       JobEnd
	launcherReport hadoop.Report // only if the launcher job failed before the driver exited
	result         launcher.DriverResult
	resultErr      error // why result could not be read
	children       []child
	childrenErr    error  // why children may be incomplete
	notice         string // about the last report that could not be read

	stop            *fault.Error
	allowFailedJobs bool
}

func (t driverTracker) collectEvidence(ctx context.Context, end JobEnd) (*driverEvidence, error) {
	state := t.attempt.GetState()
	e := &driverEvidence{launcher: end, allowFailedJobs: state.GetStep().AllowFailedJobs}
	states, err := t.discoverChildren(ctx, end.Ref, launcher.CloseSubmissions)
	if err != nil && (retry.IsRetryable(err) || ctx.Err() != nil) {
		return nil, err
	}
	e.childrenErr = err
	e.result, e.resultErr = launcher.ReadDriverResult(ctx, t.conn.FS, state.GetAttempt().WorkDir)
	if !e.result.Exited && end.Status.State == hadoop.Killed && state.Stop == nil {
		// Whoever killed the driver meant its jobs too.
		if err := t.attempt.Stop(ctx, newKilledOnClusterError(end.Status)); err != nil {
			return nil, err
		}
	}
	if e.children, err = t.waitForChildren(ctx, states); err != nil {
		return nil, err
	}
	if err := t.retryDriverResult(ctx, e); err != nil {
		return nil, err
	}
	for i, job := range e.children {
		if job.lookupErr == nil {
			var notice string
			e.children[i].report, notice = fetchReport(ctx, t.conn, t.attempt, job.ref, job.status.State)
			e.notice = cmp.Or(notice, e.notice)
		}
	}
	if !e.result.Exited && end.Status.State == hadoop.Failed {
		e.launcherReport, e.notice = fetchReport(ctx, t.conn, t.attempt, end.Ref, end.Status.State)
	}
	e.stop, e.result.Output = t.attempt.GetState().Stop, t.attempt.GetRedactor().RedactJobText(e.result.Output)
	return e, ctx.Err()
}

// retryDriverResult reads the result file again while e.resultErr is retryable. It fails if the NameNode is unavailable.
func (t driverTracker) retryDriverResult(ctx context.Context, e *driverEvidence) error {
	workDir := t.attempt.GetState().GetAttempt().WorkDir
	for deadline := time.Now().Add(resultReadTimeout); retry.IsRetryable(e.resultErr); {
		if _, err := t.conn.FS.Stat(ctx, workDir); retry.IsRetryable(err) {
			return err
		}
		e.result, e.resultErr = launcher.ReadDriverResult(ctx, t.conn.FS, workDir)
		if !retry.IsRetryable(e.resultErr) || t.attempt.GetState().Stop != nil || time.Now().After(deadline) {
			break
		}
		t.attempt.SetWaitReason(ctx, "for the driver's result file: "+t.attempt.GetRedactor().Redact(fault.DescribeCause(e.resultErr)))
		if err := t.attempt.Sleep(ctx, resultReadTimeout/60); err != nil {
			return err
		}
	}
	return nil //nolint:nilerr // e.resultErr is evidence for the outcome
}

// findRequiredJob returns the first job in state that had to succeed, or nil.
// Every job has to succeed, or with allow_failed_jobs only the last.
func (e *driverEvidence) findRequiredJob(state hadoop.State) *child {
	required := e.children
	if e.allowFailedJobs {
		required = required[max(len(required)-1, 0):]
	}
	if index := slices.IndexFunc(required, func(job child) bool { return job.status.State == state }); index >= 0 {
		return &required[index]
	}
	return nil
}

// decideOutcome returns the run's outcome and, for a failure, the report of the job that caused it.
func (e *driverEvidence) decideOutcome(redact func(string) string) (outcome bundle.State, cause *fault.Error, failedReport hadoop.Report) {
	failed, killed, unknown := e.findRequiredJob(hadoop.Failed), e.findRequiredJob(hadoop.Killed), e.findRequiredJob("")
	launcherState, exitErr := e.launcher.Status.State, e.result.GetError()
	interrupted := launcherState == hadoop.Killed && exitErr != nil || e.launcher.MissingErr != nil && !e.result.Exited
	switch {
	case e.childrenErr != nil:
		return bundle.Unknown, newUnreadableError("the list of the driver's jobs", e.childrenErr), failedReport
	case e.stop != nil && (interrupted || killed != nil):
		return bundle.Killed, e.stop, failedReport
	case e.resultErr != nil:
		return bundle.Unknown, newUnreadableError("the driver's result file", e.resultErr), failedReport
	case !e.result.Exited && e.launcher.MissingErr != nil:
		return bundle.Unknown, e.launcher.MissingErr, failedReport
	case !e.result.Exited && launcherState == hadoop.Succeeded:
		return bundle.Unknown, newUnreadableError("the driver's result file", errors.New("it is missing or has no exit code")), failedReport
	case !e.result.Exited:
		cause = fault.New(fault.DriverFailed, "the driver did not run to its end: %s", redact(findRootCause(e.launcher.Status, e.launcherReport)))
		return bundle.Failed, cause, e.launcherReport
	case failed != nil && (exitErr == nil || failed.lookupErr == nil): // only the driver's exception says why a submit was refused
		cause = fault.New(fault.DriverFailed, "the driver exited with %d, and its job %s failed: %s",
			e.result.ExitCode, failed.ref.ID, redact(findRootCause(failed.status, failed.report)))
		if exitErr == nil && e.children[len(e.children)-1].status.State == hadoop.Succeeded {
			cause = cause.WithHint("if the driver retries failed jobs on purpose, set allow_failed_jobs = true")
		}
		return bundle.Failed, cause, failed.report
	case exitErr != nil:
		return bundle.Failed, exitErr, failedReport
	case killed != nil:
		return bundle.Killed, fault.New(fault.JobKilled, "the driver exited with 0, but its job %s was killed on the cluster", killed.ref.ID), failedReport
	case unknown != nil:
		return bundle.Unknown, fault.New(fault.JobForgotten, "the driver exited with 0, but the cluster no longer knows how its job %s ended", unknown.ref.ID).
			WithHint(unknownOutcomeHint), failedReport
	}
	return bundle.Succeeded, nil, failedReport
}

const unknownOutcomeHint = "check the driver's jobs and output on the cluster before you send the bundle again"

func newUnreadableError(evidence string, err error) *fault.Error {
	return fault.New(fault.JobForgotten, "%s cannot be read: %s", evidence, fault.DescribeCause(err)).WithHint(unknownOutcomeHint)
}
