package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/jobkind"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// killInterval is the time between two kill requests for one job.
const killInterval = 2 * time.Second

// trackJob follows a job that the cluster may have, and records the attempt's outcome.
func (r *run) trackJob(ctx context.Context) error {
	state := r.GetState()
	if !r.isOnDropCluster(state) {
		return r.recordOutcome(ctx, bundle.Unknown, fault.New(fault.JobForgotten, "the drop's user or cluster was changed while the job was on cluster %s", state.Cluster).
			WithHint("look the job up there"))
	}
	c, err := r.runner.Session.Connect(ctx)
	if err != nil {
		return err
	}
	attempt := state.GetAttempt()
	kind, end := jobkind.GetByName(attempt.Kind), jobkind.JobEnd{Ref: attempt.Job.Ref}
	if attempt.Job.Phase == journal.Accepted {
		end.Status, err = r.WaitForJob(ctx, c, end.Ref, func(status hadoop.Status) {
			r.recordProgress(ctx, status, kind.ReadProgress(ctx, c, r, status))
		})
	} else if err = r.confirmSubmit(ctx, c, attempt.Job); err == nil {
		return nil
	}
	if cluster.IsJobMissing(err) {
		end.MissingErr = fault.New(fault.JobForgotten, "the cluster no longer knows %s, and its history does not say how it ended", end.Ref.ID).
			WithHint("look at %s; to run the job again, send the bundle again, with a new id if it has one", cmp.Or(attempt.Output.Written, "what it was to do"))
	} else if err != nil {
		return err
	}
	outcome, err := kind.ReadOutcome(ctx, c, r, end)
	if err != nil {
		return err
	}
	return r.updateState(ctx, safedir.Durable, "", func(state *journal.Run) {
		attempt := state.GetAttempt()
		attempt.Outcome, attempt.Error, attempt.DecidedAt = outcome.State, outcome.Error, time.Now()
		state.Reason, state.Notice = "", bundle.JoinNotices(state.Notice, outcome.Notice)
		report := &attempt.Report
		report.JobID, report.TrackingURL = end.Ref.ID, cmp.Or(end.Status.TrackingURL, report.TrackingURL)
		report.Counters, report.Failure, report.Driver = outcome.Counters, outcome.Failure, outcome.Driver
		if outcome.State == bundle.Succeeded {
			report.Progress = &bundle.Progress{Map: 1, Reduce: 1}
		}
	})
}

// confirmSubmit determines the result of a submit that had no reply. It abandons
// the attempt, so that a new one starts, only when it is certain that the job can never run.
func (r *run) confirmSubmit(ctx context.Context, c *cluster.Connection, launch *journal.Launch) error {
	ref := launch.Ref
	if launch.Phase == journal.Sending {
		status, err := c.Scheduler.GetStatus(ctx, ref)
		// A job that is accepted during the status call can even appear to be forgotten.
		for deadline := time.Now().Add(cluster.SubmitGracePeriod); cluster.IsJobMissing(err) && time.Now().Before(deadline); {
			if err = retry.Sleep(ctx, cluster.SubmitPollInterval, nil); err == nil {
				status, err = c.Scheduler.GetStatus(ctx, ref)
			}
		}
		if err == nil {
			return r.recordAdmission(ctx, status.Admission)
		} else if !errors.Is(err, hadoop.ErrJobNotFound) {
			return err
		}
		// The cluster deletes the directory only of a job that ran.
		if exists, err := hadoop.PathExists(ctx, c.FS, stage.GetOwnerMarkPath(ref)); !exists {
			return cmp.Or(err, hadoop.ErrJobForgotten)
		}
		if err := r.recordPhase(ctx, mainJob, journal.Fenced); err != nil {
			return err
		}
	}
	// Without its files, a submit that is still in flight can start no task.
	if err := stage.RemoveJobDir(ctx, c.FS, ref); err != nil {
		return err
	}
	if status, err := c.Scheduler.GetStatus(ctx, ref); err == nil {
		return r.recordAdmission(ctx, status.Admission)
	} else if !cluster.IsJobMissing(err) || launch.Phase == journal.Fenced && !errors.Is(err, hadoop.ErrJobNotFound) {
		return err // the job may have run while an earlier fence was unfinished
	}
	return r.abandonAttempt(ctx, "the submit never reached the cluster")
}

func (r *run) abandonAttempt(ctx context.Context, reason string) error {
	return cmp.Or(r.recordPhase(ctx, mainJob, journal.Abandoned), retry.Mark(errors.New(reason)))
}

// recordAdmission journals the queue's decision on a job whose submit had no reply.
func (r *run) recordAdmission(ctx context.Context, admission hadoop.Admission) error {
	switch {
	case admission == hadoop.AdmissionDeferred:
		return r.abandonAttempt(ctx, "the queue was full or stopped")
	case admission == hadoop.AdmissionPending && r.GetState().Stop == nil: // only an accepted job is killed
		return retry.Mark(errors.New("the queue has not yet accepted or refused the job"))
	}
	return r.recordAccepted(ctx, mainJob)
}

func (r *run) WaitForJob(ctx context.Context, c *cluster.Connection, ref hadoop.JobRef, onChange func(hadoop.Status)) (hadoop.Status, error) {
	defer r.runner.Session.Subscribe(ref.ID, r.wakeup)()
	var killedAt time.Time
	for {
		// It first waits for the poller, so a burst of submits needs no status calls of its own.
		state, delay := r.GetState(), time.Hour
		var killErr error
		if timeout := state.GetStep().Timeout; timeout > 0 && state.Stop == nil {
			if delay = time.Until(cmp.Or(state.Times.Submitted, ref.Issued).Add(timeout)); delay <= 0 {
				reason := fault.New(fault.TimedOut, "the job ran for longer than its timeout of %s", timeout).WithHint("raise timeout, or find what slows the job")
				if err := r.Stop(ctx, reason); err != nil {
					return hadoop.Status{}, err
				}
				continue
			}
		} else if state.Stop != nil {
			if delay = killInterval; time.Since(killedAt) >= killInterval {
				killErr, killedAt, delay = c.Scheduler.Kill(ctx, ref), time.Now(), 0
			}
		}
		if delay > 0 {
			if err := r.Sleep(ctx, delay); err != nil {
				return hadoop.Status{}, err
			}
		}
		switch status, err := c.Scheduler.GetStatus(ctx, ref); {
		case errors.Is(err, hadoop.ErrUnavailable):
			r.SetWaitReason(ctx, "for the cluster: "+err.Error())
		case err != nil || status.State.IsFinal():
			return status, err
		case killErr != nil:
			r.SetWaitReason(ctx, "for the cluster to allow the kill: "+killErr.Error())
		default:
			onChange(status)
		}
	}
}

func (r *run) recordProgress(ctx context.Context, status hadoop.Status, progress jobkind.Progress) {
	var event, reason string
	if status.State != hadoop.Running && status.Diagnostics != "" {
		reason = "for the scheduler: " + r.GetRedactor().Redact(status.Diagnostics)
	} else if status.State == hadoop.Running && r.GetState().State != bundle.Running {
		event = "running"
	}
	r.UpdateProgress(ctx, event, func(state *journal.Run) {
		report := &state.GetAttempt().Report
		report.TrackingURL, report.Progress, report.Driver = status.TrackingURL, progress.Fractions, cmp.Or(progress.Driver, report.Driver)
		if state.Reason = reason; status.State == hadoop.Running {
			state.State = bundle.Running
		}
	})
}
