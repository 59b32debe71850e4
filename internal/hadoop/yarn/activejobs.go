package yarn

import (
	"context"
	"hash/crc32"
	"maps"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// The ResourceManager builds a full report for each listed job. A list of minIncrementalJobCount jobs or more is
// therefore refreshed at maxReportsPerSecond at most, and in between only started and finished jobs are queried.
const (
	minIncrementalJobCount = 50
	maxReportsPerSecond    = 200
)

// activeJobCache holds the user's unfinished jobs. It is immutable once stored.
type activeJobCache struct {
	summaries map[hadoop.JobID]hadoop.JobSummary
	listedAt  time.Time

	// Job starts and ends are known up to these times, by the ResourceManager's clock.
	startsCursor, endsCursor time.Time
}

// ListActiveJobs implements hadoop.Scheduler.
func (s *Scheduler) ListActiveJobs(ctx context.Context) (map[hadoop.JobID]hadoop.JobSummary, error) {
	refresh, last := s.listAll, s.activeJobs.Load()
	if last == nil {
		last = new(activeJobCache)
	} else if jobs := len(last.summaries); jobs >= minIncrementalJobCount && time.Since(last.listedAt) < time.Duration(jobs)*time.Second/maxReportsPerSecond {
		refresh = s.listChanges
	}
	next, err := refresh(ctx, *last)
	if err != nil {
		return nil, err
	}
	s.activeJobs.Store(&next)
	return next.summaries, nil
}

func (s *Scheduler) listAll(ctx context.Context, last activeJobCache) (activeJobCache, error) {
	apps, err := s.listApplications(ctx, addStateRange(s.newUserJobsFilter(), stateNew, stateRunning))
	next := activeJobCache{summaries: make(map[hadoop.JobID]hadoop.JobSummary, len(apps)), listedAt: time.Now()}
	next.addApplications(apps)
	next.endsCursor = maxTime(last.endsCursor, next.startsCursor)
	return next, err
}

func (s *Scheduler) listChanges(ctx context.Context, r activeJobCache) (activeJobCache, error) {
	const startedSince, endedSince = 6, 8
	started, err := s.listApplications(ctx, addStateRange(s.newUserJobsFilter(), stateNew, stateRunning).Int(startedSince, r.startsCursor.UnixMilli()))
	if err != nil {
		return r, err
	}
	ended, err := s.listApplications(ctx, addStateRange(s.newUserJobsFilter(), stateFinished, stateKilled).Int(endedSince, r.endsCursor.UnixMilli()))
	r.summaries = maps.Clone(r.summaries)
	r.addApplications(started)
	for _, app := range ended {
		delete(r.summaries, app.id.toJobID())
		r.endsCursor = maxTime(r.endsCursor, app.finished)
	}
	return r, err
}

func (r *activeJobCache) addApplications(apps []application) {
	for _, app := range apps {
		summary := hadoop.JobSummary{State: app.getJobState(), Progress: app.progress}
		if summary.State == hadoop.Pending {
			// A hash of the diagnostics, too small to be displayed, makes the summary change when they do.
			summary.Progress = float32(crc32.ChecksumIEEE([]byte(app.diagnostics))) / (1 << 48)
		}
		r.summaries[app.id.toJobID()] = summary
		r.startsCursor = maxTime(r.startsCursor, app.started)
	}
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
