package cluster

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/retry"
)

const (
	// pollInterval is the time between two listings of the active jobs. One listing serves all subscribers.
	pollInterval     = 200 * time.Millisecond
	idlePollInterval = 30 * time.Second

	// A job whose progress changed is signalled at most once per minStatusInterval,
	// and all of a drop's jobs together at most maxStatusRate times per second.
	minStatusInterval = 500 * time.Millisecond
	maxStatusRate     = 20
	// unchangedIntervalFactor multiplies that interval for an unchanged job, whose diagnostics may still change.
	unchangedIntervalFactor = 6
	// maxSignalsPerPoll spreads simultaneous changes, as after a restart. It never delays a job that has ended.
	maxSignalsPerPoll = 32
)

// subscriber is signalled when its job's status should be requested.
type subscriber struct {
	id          hadoop.JobID
	wakeup      chan struct{}
	summary     hadoop.JobSummary
	signalledAt time.Time
}

// Subscribe signals wakeup whenever the job id changes, until unsubscribe is called.
func (s *Session) Subscribe(id hadoop.JobID, wakeup chan struct{}) (unsubscribe func()) {
	added := &subscriber{id: id, wakeup: wakeup}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscribers[added] = struct{}{}; len(s.subscribers) == 1 {
		retry.Signal(s.firstSubscriber)
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.subscribers, added)
	}
}

// PollJobs serves the subscribers until ctx ends. While there are none, it keeps the connection open and its health known.
func (s *Session) PollJobs(ctx context.Context) {
	for {
		s.mu.Lock()
		subscribers := slices.Collect(maps.Keys(s.subscribers))
		s.mu.Unlock()

		start := time.Now()
		c, err := s.Connect(ctx)
		var activeJobs map[hadoop.JobID]hadoop.JobSummary
		if err == nil {
			if activeJobs, err = c.Scheduler.ListActiveJobs(ctx); err == nil && len(subscribers) == 0 {
				_, err = c.FS.Stat(ctx, "/")
			}
			if ctx.Err() == nil {
				s.observer.ObserveCluster(s.drop.Cluster.Name, err)
			}
		}
		signalChangedJobs(subscribers, activeJobs, err == nil)

		// A slow listing is requested less often, to limit the load on the master.
		delay := min(max(pollInterval, 20*time.Since(start)), 2*pollInterval)
		if len(subscribers) == 0 && retry.Sleep(ctx, idlePollInterval, s.firstSubscriber) != nil || retry.Sleep(ctx, delay, nil) != nil {
			return
		}
	}
}

func signalChangedJobs(subscribers []*subscriber, activeJobs map[hadoop.JobID]hadoop.JobSummary, isListed bool) {
	interval := max(minStatusInterval, time.Duration(len(subscribers))*time.Second/maxStatusRate)
	signalCount := 0
	for _, job := range subscribers {
		summary, isActive := activeJobs[job.id]
		elapsed := time.Since(job.signalledAt)
		isDue := isListed && (summary.State != job.summary.State || summary != job.summary && elapsed > interval) || elapsed > unchangedIntervalFactor*interval
		if isDue = isDue && signalCount < maxSignalsPerPoll; isDue {
			signalCount++
		}
		if isDue || isListed && !isActive {
			job.summary, job.signalledAt = summary, time.Now()
			retry.Signal(job.wakeup)
		}
	}
}
