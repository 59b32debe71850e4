package runner

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// jobRole selects one of an attempt's two launches.
type jobRole bool

const (
	mainJob     jobRole = true
	splitterJob jobRole = false
)

func (role jobRole) getField(attempt *journal.Attempt) **journal.Launch {
	if role == mainJob {
		return &attempt.Job
	}
	return &attempt.Splitter
}

func (role jobRole) setPhase(state *journal.Run, phase journal.Phase) {
	field := role.getField(state.GetAttempt())
	*field = new(**field) // earlier states share the Launch
	(*field).Phase = phase
}

func (r *run) recordPhase(ctx context.Context, role jobRole, phase journal.Phase) error {
	return r.updateState(ctx, safedir.Durable, "", func(state *journal.Run) { role.setPhase(state, phase) })
}

// launchJob stages and submits a job. After any error, the journal shows how far it got.
func (s *submission) launchJob(ctx context.Context, spec stage.Job, role jobRole) error {
	r, p, start := s.run, s.plan, time.Now()
	if err := r.checkBacklog(p.GetQueue()); err != nil {
		return err
	}
	ref := s.reservedJob
	switch {
	case spec.Launcher != nil:
		if err := s.createWorkDir(ctx); err != nil {
			return err
		}
		if err := s.stager.WriteLauncherFiles(ctx, spec.Launcher); err != nil {
			return err
		}
	case p.HasPrivateHistory():
		ref.Output = p.GetWorkDir()
	default:
		ref.Output = p.GetOutput().Written
	}
	err := r.updateAttempt(ctx, func(attempt *journal.Attempt) {
		*role.getField(attempt) = &journal.Launch{Ref: ref, Phase: journal.Staging, Driver: spec.IsDriver, Queue: p.GetQueue()}
		attempt.Kind, attempt.Output = s.kindName, p.GetOutput()
		if p.HasPrivateHistory() {
			attempt.WorkDir = p.GetWorkDir() // the JobTracker creates it, and the run must delete it
		}
	})
	if err != nil {
		return err
	}
	job, libraries, err := s.stager.WriteJob(ctx, ref, spec, s.files)
	if err != nil {
		return err
	}
	r.ObserveStep(settings.StepStage, start)
	for _, library := range libraries {
		r.runner.Observer.ObserveLibrary(r.runner.Drop.Dir, library.Cached)
	}
	if err := s.recordSending(ctx, ref.ID, spec, libraries, role); err != nil {
		return err
	}
	// From here a stop is a kill, so only the end of the service may interrupt.
	return s.sendJob(r.runner.group.ctx, job, role)
}

// recordSending compares the bundle a last time and syncs the phase Sending, both under the name's lock.
// Until then, a change to the bundle has it accepted again.
func (s *submission) recordSending(ctx context.Context, id hadoop.JobID, spec stage.Job, libraries []bundle.Library, role jobRole) error {
	r := s.run
	err := r.runner.intake.ReconcileAndCall(ctx, r.name, func(record *journal.Bundle) error {
		if pending := record.Pending; pending != nil && record.Run == r.number {
			if pending.Receipt.State.IsFinal() {
				return errors.Join(r.Stop(ctx, settings.NewBundleReplacedError()), errUploadInProgress)
			}
			return errUploadInProgress
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return r.updateState(ctx, safedir.Durable, "staged as "+string(id), func(state *journal.Run) {
			role.setPhase(state, journal.Sending)
			state.User, state.Cluster = r.runner.Drop.User, r.runner.Drop.Cluster.Name
			state.Notice = cmp.Or(state.Notice, strings.Join(s.plan.GetWarnings(), "; "))
			report := &state.GetAttempt().Report
			if report.OutputURI = s.plan.GetOutputURI(); len(report.Tmpjars) == 0 {
				report.Tmpjars = libraries // after a splitter job, all would count as cached
			}
			if spec.Launcher == nil {
				report.Splits = &spec.MapCount
			}
		})
	})
	if ctx.Err() != nil {
		return err
	}
	return retry.Mark(err)
}

// sendJob submits job once. The phase stays Sending if it is uncertain whether the cluster has it.
func (s *submission) sendJob(ctx context.Context, job *hadoop.Job, role jobRole) error {
	r, start := s.run, time.Now()
	err := s.conn.Scheduler.Submit(ctx, job)
	if err == nil {
		r.ObserveStep(settings.StepSubmit, start)
		return r.recordAccepted(ctx, role)
	}
	queueErr, isDeferred := errors.AsType[*hadoop.QueueError](err)
	isRefused := !retry.IsRetryable(err) && ctx.Err() == nil && cluster.ToUserError(err).Code != fault.Internal
	if isDeferred || isRefused || errors.Is(err, hadoop.ErrNotSent) {
		if err := r.recordPhase(ctx, role, journal.Abandoned); err != nil {
			return err
		}
	}
	if isDeferred {
		return r.recordQueueRefusal(s.plan.GetQueue(), queueErr)
	}
	return err
}

func (r *run) recordAccepted(ctx context.Context, role jobRole) error {
	attempt := r.GetState().GetAttempt()
	id := (*role.getField(attempt)).Ref.ID
	r.GetLogger().Info("job submitted", "job_id", id)
	if role == mainJob {
		r.runner.DropDir.RecordSubmit(r.number, attempt.Number)
	}
	return r.updateState(ctx, safedir.Volatile, "submitted "+string(id), func(state *journal.Run) {
		if role.setPhase(state, journal.Accepted); role == mainJob {
			state.State, state.Reason, state.Times.Submitted = bundle.Submitted, "", time.Now()
			state.GetAttempt().Report.JobID, state.GetAttempt().Report.Progress = id, &bundle.Progress{}
		}
	})
}
