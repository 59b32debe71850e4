package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// GetStatus implements hadoop.Scheduler.
func (s *Scheduler) GetStatus(ctx context.Context, ref hadoop.JobRef) (hadoop.Status, error) {
	app, err := s.getApplication(ctx, ref)
	if errors.Is(err, errApplicationNotFound) && ref.ID.IsApplication() {
		return hadoop.Status{}, s.classifyMissingApplication(ctx, ref)
	}
	if errors.Is(err, errApplicationNotFound) {
		return s.resolveMissingJob(ctx, ref, errors.Is(err, errIDReused))
	}
	if err != nil {
		return hadoop.Status{}, err
	}
	status := hadoop.Status{
		State: app.getJobState(), Name: app.name, TrackingURL: app.trackingURL,
		Diagnostics: strings.TrimSpace(app.diagnostics), Admission: app.getAdmission(),
	}
	if ref.ID.IsApplication() {
		// Only MapReduce has a history server, a commit marker and a progress API.
		status.Map, status.Reduce = float64(app.progress), float64(app.progress)
		return status, nil
	}
	if app.state > stateFinished && app.attempt > 0 {
		record, err := s.readFinalHistory(ctx, ref)
		if err != nil {
			return hadoop.Status{}, err
		}
		if record.status.State == hadoop.Succeeded {
			status.State = hadoop.Succeeded
		}
	}
	switch status.State {
	case hadoop.Succeeded:
		status.Map, status.Reduce, status.Diagnostics = 1, 1, ""
	case hadoop.Running:
		now := s.getPhaseProgress(ctx, app)
		status.Map, status.Reduce, status.Diagnostics = now.mapProgress, now.reduceProgress, ""
	case hadoop.Failed, hadoop.Killed:
		last, _ := s.progress.Peek(ref.ID)
		status.Map, status.Reduce = last.mapProgress, last.reduceProgress
	}
	return status, nil
}

// classifyMissingApplication returns the error for an application that the ResourceManager has no record of.
func (s *Scheduler) classifyMissingApplication(ctx context.Context, ref hadoop.JobRef) error {
	switch neverAccepted, err := s.isAbsenceConclusive(ctx, ref, false); {
	case err != nil:
		return err
	case neverAccepted:
		return fmt.Errorf("%s: %w", ref.ID, hadoop.ErrJobNotFound)
	}
	return fmt.Errorf("%s: %w", ref.ID, hadoop.ErrJobForgotten)
}

// IsJobActive implements hadoop.Scheduler.
func (s *Scheduler) IsJobActive(ctx context.Context, id hadoop.JobID) (bool, error) {
	app, err := s.getApplicationByID(ctx, id)
	if errors.Is(err, errApplicationNotFound) {
		return false, nil
	}
	return err == nil && !app.getJobState().IsFinal(), err
}

// Kill implements hadoop.Scheduler.
func (s *Scheduler) Kill(ctx context.Context, ref hadoop.JobRef) error {
	app, err := s.getApplication(ctx, ref)
	if err == nil && !app.getJobState().IsFinal() {
		_, err = s.call(ctx, "forceKillApplication", pb.New().Message(1, app.id.encode()))
	}
	if errors.Is(err, errApplicationNotFound) || hadoop.IsException(err, "ApplicationNotFoundException") {
		return nil
	}
	return err
}

// ListChildren implements hadoop.Scheduler. The result is sorted by application id.
func (s *Scheduler) ListChildren(ctx context.Context, ref hadoop.JobRef) ([]hadoop.JobRef, error) {
	apps, err := s.listApplications(ctx, s.newUserJobsFilter().String(10, formatChildTag(ref.Token)))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(apps, func(a, b application) int {
		return cmp.Or(cmp.Compare(a.id.epoch, b.id.epoch), cmp.Compare(a.id.serial, b.id.serial))
	})
	var children []hadoop.JobRef
	for _, app := range apps {
		child := hadoop.JobRef{ID: app.id.toJobID(), Token: ref.Token, Child: true, Issued: app.started}
		child.Dir = s.getJobDir(child)
		children = append(children, child)
	}
	return children, nil
}

func (s *Scheduler) getJobDir(ref hadoop.JobRef) string {
	return cmp.Or(ref.Dir, path.Join(s.stagingArea, string(ref.ID)))
}
