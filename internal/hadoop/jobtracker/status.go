package jobtracker

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// GetStatus implements hadoop.Scheduler.
func (s *Scheduler) GetStatus(ctx context.Context, ref hadoop.JobRef) (hadoop.Status, error) {
	status, err := s.resolveStatus(ctx, ref)
	if errors.Is(err, errUndecodable) {
		err = newForgottenError(ref, err.Error())
	}
	if errors.Is(err, hadoop.ErrJobForgotten) {
		// A job that is accepted just after lookUpJob has missed it gives the same result, so look it up again.
		if job, lookupErr := s.lookUpJob(ctx, ref); lookupErr != nil {
			return status, lookupErr
		} else if job.isMatch {
			return job.toStatus(), nil
		}
	}
	return status, err
}

func (s *Scheduler) resolveStatus(ctx context.Context, ref hadoop.JobRef) (hadoop.Status, error) {
	job, err := s.lookUpJob(ctx, ref)
	if err != nil {
		return hadoop.Status{}, err
	}
	if job.isMatch {
		return job.toStatus(), nil
	}
	history, err := s.findHistory(ctx, ref, job.id)
	switch {
	case err != nil:
		return hadoop.Status{}, err
	case history.status.State.IsFinal():
		return history.status, nil
	case history.readErr != nil:
		return hadoop.Status{}, newForgottenError(ref, history.readErr.Error())
	case history.started:
		return hadoop.Status{}, newForgottenError(ref, "history shows its start and no end")
	case job.exists:
		return hadoop.Status{}, newForgottenError(ref, "its id is now another job's")
	case ref.Child && ref.Submitter == "":
		return hadoop.Status{}, newForgottenError(ref, "history has no record of it")
	}
	return hadoop.Status{}, s.classifyMissingJob(ctx, ref, job.id)
}

func (h jobLookup) toStatus() hadoop.Status {
	status := hadoop.Status{
		State: h.status.state, Name: h.profile.name, TrackingURL: h.profile.url,
		Map: float64(h.status.mapProgress), Reduce: float64(h.status.reduceProgress),
		Diagnostics: h.status.failure,
	}
	if status.State == hadoop.Pending {
		status.Diagnostics = h.status.scheduling
	}
	return status
}

func newForgottenError(ref hadoop.JobRef, reason string) error {
	return fmt.Errorf("%s: %w: %s", ref.ID, hadoop.ErrJobForgotten, reason)
}

// classifyMissingJob returns hadoop.ErrJobNotFound only if the JobTracker would still have a record of ref had it
// accepted it. A JobTracker loses jobs by a restart, and by eviction from its cache of retired jobs.
func (s *Scheduler) classifyMissingJob(ctx context.Context, ref hadoop.JobRef, id jobID) error {
	jobs, err := s.listJobs(ctx, "getAllJobs")
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if job.id == id {
			return hadoop.Unavailable(fmt.Errorf("the JobTracker is still adding %s", ref.ID))
		}
	}
	cacheSize, err := s.opts.Site.Int("mapred.job.tracker.retiredjobs.cache.size", 1000)
	if err != nil {
		return err
	}
	if int64(len(jobs)) >= cacheSize {
		switch staged, err := s.isStillStaged(ctx, ref); {
		case err != nil:
			return err
		case !staged:
			return newForgottenError(ref, "it may have ended and been retired")
		}
	}
	if err := s.checkNoRestart(ctx, ref, id, jobs); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", ref.ID, hadoop.ErrJobNotFound)
}

// isStillStaged reports whether ref.Dir has a job.xml with ref.Token that the JobTracker would have deleted when the
// job finished.
func (s *Scheduler) isStillStaged(ctx context.Context, ref hadoop.JobRef) (bool, error) {
	job, err := readConf(ctx, hdfsStore{s.opts.FS}, path.Join(ref.Dir, "job.xml"))
	if job == nil {
		return false, err
	}
	kept := job.Bool("keep.failed.task.files", false) || job.Has("keep.task.files.pattern")
	return job.Get(hadoop.TokenKey) == ref.Token && !kept, nil
}

// maxTimeZoneLag is how far a JobTracker's local time can be behind UTC, with a margin for clock skew.
const maxTimeZoneLag = 14 * time.Hour

// checkNoRestart fails unless the running JobTracker is provably the one that issued id. After a restart within a
// minute of the last start, ids have the same prefix.
func (s *Scheduler) checkNoRestart(ctx context.Context, ref hadoop.JobRef, id jobID, jobs []jobStatus) error {
	next, err := s.newJobID(ctx)
	if err != nil {
		return fmt.Errorf("look up %s: %w", ref.ID, err)
	}
	if next.tracker != id.tracker || next.number <= id.number {
		return newForgottenError(ref, "the JobTracker has restarted")
	}
	if start, err := time.Parse("200601021504", id.tracker); err == nil && ref.Issued.After(start.Add(maxTimeZoneLag)) {
		return nil
	}

	if s.webPort.Load() == nil && len(jobs) > 0 {
		if _, err := s.getProfile(ctx, jobs[0].id); err != nil {
			return fmt.Errorf("look up %s: %w", ref.ID, err)
		}
	}
	switch uptime, err := s.fetchUptime(ctx); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return newForgottenError(ref, fmt.Sprintf("the JobTracker may have restarted, and its uptime is unavailable: %v", err))
	case uptime < time.Since(ref.Issued):
		return newForgottenError(ref, "the JobTracker has restarted")
	}
	return nil
}
