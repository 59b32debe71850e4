package jobtracker

import (
	"context"
	"errors"
	"regexp"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

// The JobTracker throws these from submitJob before it adds the job. An unknown queue has another message.
var (
	stoppedQueueMessage = regexp.MustCompile(`Queue "(.*)" is not running$`)
	fullQueueMessage    = regexp.MustCompile(`Exceeds limit of \d+ jobs to accept`) // from the capacity scheduler
)

// classifySubmitError returns a *hadoop.QueueError if err says that job's queue is full or stopped, and otherwise err.
func (s *Scheduler) classifySubmitError(job *hadoop.Job, err error) error {
	remote, isRemote := errors.AsType[*hadoop.RemoteError](err)
	if !isRemote {
		return err
	}
	queue := job.Conf.GetOr("mapred.job.queue.name", "default")
	switch {
	case stoppedQueueMessage.MatchString(remote.Error()):
		return &hadoop.QueueError{Reason: "queue " + queue + " is stopped", Probe: func(ctx context.Context) hadoop.QueueChange { return s.probeStoppedQueue(ctx, queue) }}
	case fullQueueMessage.MatchString(remote.Error()):
		return &hadoop.QueueError{Reason: "queue " + queue + " is full", Probe: func(context.Context) hadoop.QueueChange { return hadoop.QueueUnchanged }}
	}
	return err
}

func (s *Scheduler) probeStoppedQueue(ctx context.Context, queue string) hadoop.QueueChange {
	switch state, err := ipc4.Call(ctx, s.rpc, "getQueueInfo", ipc4.ReadRequired(readQueueState), ipc4.String(queue)); {
	case err != nil:
		return hadoop.QueueUnchanged
	case state == "stopped":
		return hadoop.QueueStopped
	}
	return hadoop.QueueMayAccept
}

// readQueueState reads a JobQueueInfo: name, state and scheduling information.
func readQueueState(r *writable.Reader) string {
	_, state, _ := r.Text(), r.Text(), r.Text()
	return state
}
