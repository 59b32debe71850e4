package runner

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/retry"
)

const (
	// queueProbeInterval is the time between two probes of a full or stopped queue.
	queueProbeInterval = 2 * time.Second

	// A raised limit is invisible to a probe, so a full queue is also retried with
	// backoff. Each refusal leaves a failed application in the ResourceManager.
	firstQueueRetryDelay = 10 * time.Second
	maxQueueRetryDelay   = 2 * time.Minute
)

// queueBacklog orders the runs of one drop that wait for one full or stopped
// queue. Only its head probes the queue, stages and submits, however many runs wait.
type queueBacklog struct {
	waiters semaphore // admits one run, the head
	head    atomic.Pointer[run]
	refusal atomic.Pointer[hadoop.QueueError] // the latest
}

// backlogError says that a run must wait in backlog.
type backlogError struct {
	backlog   *queueBacklog
	refusal   *hadoop.QueueError
	isRefused bool // the refusal is of this run's own submit
}

func (e *backlogError) Error() string { return e.refusal.Error() }
func (e *backlogError) Unwrap() error { return e.refusal }

// checkBacklog keeps a run from staging a job ahead of the runs that wait for its queue.
func (r *run) checkBacklog(queue string) error {
	if value, exists := r.runner.backlogs.Load(queue); exists {
		if backlog := value.(*queueBacklog); backlog.waiters.isFull() && backlog.head.Load() != r {
			return &backlogError{backlog: backlog, refusal: backlog.refusal.Load()}
		}
	}
	return nil
}

func (r *run) recordQueueRefusal(queue string, refusal *hadoop.QueueError) error {
	value, _ := r.runner.backlogs.LoadOrStore(queue, &queueBacklog{waiters: semaphore{limit: 1}})
	backlog := value.(*queueBacklog)
	backlog.refusal.Store(refusal)
	return &backlogError{backlog: backlog, refusal: refusal, isRefused: true}
}

// submitWhenQueueAccepts is submitAttempt, repeated for as long as the job's queue is full or stopped.
func (r *run) submitWhenQueueAccepts(ctx context.Context) error {
	err := r.submitAttempt(ctx)
	blocked, isBlocked := errors.AsType[*backlogError](err)
	if !isBlocked {
		return err
	}
	backlog := blocked.backlog
	r.GetLogger().Info("waiting for the queue", "reason", blocked.Error())
	if err := r.deferRun(ctx, blocked.refusal); err != nil {
		return err
	}
	hasWaited := false
	if err := backlog.waiters.acquire(ctx, func() { hasWaited = true }); err != nil {
		return err
	}
	backlog.head.Store(r)
	defer r.leaveBacklog()

	// If the previous head was accepted, the queue may have room for this run too.
	mustWait := blocked.isRefused && !hasWaited
	for delays := (backoff.ExponentialBackOff{InitialInterval: firstQueueRetryDelay, MaxInterval: maxQueueRetryDelay, Multiplier: 2}); ; {
		if mustWait {
			if err := waitForQueueChange(ctx, blocked.refusal, delays.NextBackOff()); err != nil {
				return err
			}
		}
		err := r.submitAttempt(ctx)
		if blocked, isBlocked = errors.AsType[*backlogError](err); !isBlocked || blocked.backlog.head.Load() != r {
			return err
		}
		if err := r.deferRun(ctx, blocked.refusal); err != nil {
			return err
		}
		mustWait = true
	}
}

// leaveBacklog admits the next run if r is the head of a backlog. A head must call
// it before it waits for another run, which may be behind it.
func (r *run) leaveBacklog() {
	for _, value := range r.runner.backlogs.Range {
		if backlog := value.(*queueBacklog); backlog.head.CompareAndSwap(r, nil) {
			backlog.waiters.release()
		}
	}
}

// deferRun removes the refused job's files, from which a JobTracker that
// recovers after a restart would start it, and puts the reason in the receipt.
func (r *run) deferRun(ctx context.Context, refusal *hadoop.QueueError) error {
	c, err := r.runner.Session.Connect(ctx)
	if err == nil {
		err = r.replaceUnsentAttempt(ctx, c)
	}
	r.SetWaitReason(ctx, "for the scheduler to accept the job: "+refusal.Reason)
	return err
}

// waitForQueueChange returns when the queue may accept a job, or after retryDelay unless the queue is stopped.
func waitForQueueChange(ctx context.Context, refusal *hadoop.QueueError, retryDelay time.Duration) error {
	for deadline := time.Now().Add(retryDelay); ; {
		if err := retry.Sleep(ctx, queueProbeInterval, nil); err != nil {
			return err
		}
		if change := refusal.Probe(ctx); change == hadoop.QueueMayAccept || change == hadoop.QueueUnchanged && time.Now().After(deadline) {
			return nil
		}
	}
}
