package runner

import (
	"cmp"
	"context"
	"errors"
	"path"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/jobkind"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/plan"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// maxUnknownErrorAttempts is the maximum number of submit attempts that may fail with an unclassified error.
const maxUnknownErrorAttempts = 5

var errUploadInProgress = retry.Mark(errors.New("for an upload that began before the job was submitted"))

// submitOrReject submits the run's job, or rejects the run after an error that is not retryable.
func (r *run) submitOrReject(ctx context.Context) error {
	r.GetRedactor() // reads the descriptor's private copy, which may be deleted later
	err := r.submitWhenQueueAccepts(r.submitCtx)
	switch state := r.GetState(); {
	case state.IsSubmitted():
		return err
	case state.Stop != nil || ctx.Err() != nil:
		return nil //nolint:nilerr // the stop decides the next phase
	case retry.IsRetryable(err):
		return err
	}
	cause := cluster.ToUserError(err)
	if r.unknownErrorCount++; cause.Code == fault.Internal && r.unknownErrorCount < maxUnknownErrorAttempts {
		return err
	}
	return r.recordOutcome(ctx, bundle.Rejected, cause)
}

// endUnsent records the outcome of a run that was stopped before its job was sent. It first kills its splitter job.
func (r *run) endUnsent(ctx context.Context) error {
	state := r.GetState()
	if splitter := state.GetAttempt().Splitter; splitter.IsSent() && r.isOnDropCluster(state) {
		c, err := r.runner.Session.Connect(ctx)
		if err == nil {
			_, err = r.WaitForJob(ctx, c, splitter.Ref, func(hadoop.Status) {})
		}
		if err != nil && !cluster.IsJobMissing(err) {
			return err
		}
	}
	switch state.Stop.Code {
	case fault.BundleChanged:
		return r.recordOutcome(ctx, bundle.Rejected, state.Stop)
	case fault.JournalLost:
		return r.recordOutcome(ctx, bundle.Unknown, state.Stop)
	}
	return r.recordOutcome(ctx, bundle.Killed, state.Stop)
}

// submitAttempt makes one attempt to plan, stage and submit the run's job.
func (r *run) submitAttempt(ctx context.Context) error {
	if err := r.verifyCopies(ctx); err != nil {
		return err
	}
	runner := r.runner
	c, err := runner.Session.Connect(ctx)
	if err != nil {
		return err
	}
	permit := &stagingPermit{slots: &runner.stagingSlots}
	defer permit.release()
	if err := permit.acquire(ctx); err != nil {
		return err
	}
	if err := r.replaceUnsentAttempt(ctx, c); err != nil {
		return err
	}

	start, state := time.Now(), r.GetState()
	// Only recordSending decides, but this spares staging a job that it would hold back.
	if record, err := runner.Journal.GetBundle(ctx, state.Drop, r.name); err == nil && record.Pending != nil && !record.Pending.Receipt.State.IsFinal() {
		return errUploadInProgress
	}
	token := state.GetAttempt().Token
	p, kind, err := plan.Build(ctx, plan.Request{
		Drop: runner.Drop, Cluster: c.Cluster, Copies: runner.Copies,
		Name: r.name, LogicalTime: state.LogicalTime, Contents: state.Contents, Token: token, WorkDir: path.Join(c.GetWorkDirRoot(), token),
	}, jobkind.Select)
	if err != nil {
		return err
	}
	r.ObserveStep(settings.StepCheck, start)
	if hasWaited, err := r.waitForInputWriters(ctx, c.FS, p, permit); err != nil {
		return err
	} else if hasWaited {
		// The bundle and its private copies may have changed meanwhile.
		permit.release()
		return r.submitAttempt(ctx)
	}
	stager := &stage.Stager{Conn: c, Copies: runner.Copies, Plan: p, UseCache: runner.Drop.Cache}
	return kind.Stage(ctx, c, p, r, &submission{run: r, conn: c, plan: p, kindName: kind.GetName(), stager: stager, permit: permit})
}

// verifyCopies checks the private copies, which a power cut may have truncated or an operator deleted.
// If one is lost, it stops the run and has the bundle accepted again.
func (r *run) verifyCopies(ctx context.Context) error {
	for _, item := range r.GetState().Contents.ListItems() {
		if item.SHA256 == "" || r.runner.Copies.Verify(ctx, item.SHA256) == nil || ctx.Err() != nil {
			continue
		}
		err := r.runner.intake.ResetRequest(ctx, r.name, r.number, func() error {
			return r.Stop(ctx, fault.New(fault.BundleChanged, "the private copy of %s was lost", item.Name).WithHint("send the bundle again"))
		})
		return cmp.Or(retry.Mark(err), context.Canceled)
	}
	return ctx.Err()
}

// replaceUnsentAttempt deletes the files of an attempt whose job never ran, and adds a new attempt.
func (r *run) replaceUnsentAttempt(ctx context.Context, c *cluster.Connection) error {
	attempt := r.GetState().GetAttempt()
	if !hasStagedFiles(attempt) {
		return nil
	}
	if err := stopSplitter(ctx, c, attempt.Splitter); err != nil {
		return err
	}
	if err := removeStagedFiles(ctx, c, attempt, false); err != nil {
		return err
	}
	if attempt.Output.Staging != "" {
		if err := c.FS.Remove(ctx, attempt.Output.Staging); err != nil {
			return err
		}
	}
	return r.updateState(ctx, safedir.Volatile, "", func(state *journal.Run) { state.GetStep().AddAttempt() })
}

// stopSplitter kills a splitter job that still runs, as after a restart, and waits until it can no longer write to its work directory.
func stopSplitter(ctx context.Context, c *cluster.Connection, splitter *journal.Launch) error {
	if !splitter.IsSent() {
		return nil
	}
	status, err := c.Scheduler.GetStatus(ctx, splitter.Ref)
	if err == nil && !status.State.IsFinal() {
		if err = c.Scheduler.Kill(ctx, splitter.Ref); err == nil {
			return retry.Sleep(ctx, output.KilledWriteDelay, nil)
		}
	}
	if retry.IsRetryable(err) {
		return err
	}
	return nil
}
