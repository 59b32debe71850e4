package yarn

import (
	"context"
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// queueRefusal matches the capacity scheduler's diagnostics for a stopped or draining queue
// and for each limit on the number of applications. The fair scheduler refuses for
// neither reason: it accepts an application above its limits and starts it later.
var queueRefusal = regexp.MustCompile(`(?:Queue (\S+) (?:is STOPPED\. C|already has \d+ applications.* c)|Maximum system application limit reached,c)annot accept submission of application`)

func (app application) getAdmission() hadoop.Admission {
	switch {
	case app.state < stateAccepted:
		return hadoop.AdmissionPending
	case app.state == stateFailed && app.attempt < 1 && queueRefusal.MatchString(app.diagnostics):
		return hadoop.AdmissionDeferred
	}
	return hadoop.AdmissionDecided
}

// newQueueError describes the refusal in diagnostics, which queueRefusal matches. It probes the
// queue that the ResourceManager named: that can be a parent, or the result of a placement rule.
func (s *Scheduler) newQueueError(ctx context.Context, diagnostics string) *hadoop.QueueError {
	match := queueRefusal.FindStringSubmatch(diagnostics)
	queue, reason := match[1], "the cluster has reached yarn.scheduler.capacity.maximum-applications"
	wasStopped := strings.Contains(match[0], " is STOPPED. ")
	switch {
	case wasStopped:
		reason = "queue " + queue + " is stopped"
	case queue != "":
		reason = "queue " + queue + " is full"
	default:
		queue = "root"
	}
	baseline, _ := s.getQueueState(ctx, queue) // after an error, the first probe reports a change
	return &hadoop.QueueError{Reason: reason, Probe: func(ctx context.Context) hadoop.QueueChange {
		switch state, err := s.getQueueState(ctx, queue); {
		case err != nil:
			return hadoop.QueueUnchanged
		case !state.isRunning:
			return hadoop.QueueStopped
		case wasStopped || state != baseline:
			return hadoop.QueueMayAccept
		}
		return hadoop.QueueUnchanged
	}}
}

type queueState struct {
	isRunning     bool
	endedAppCount int64
}

func (s *Scheduler) getQueueState(ctx context.Context, queue string) (queueState, error) {
	const stateField, statisticsField, running = 5, 10, 2
	const completedField, killedField, failedField = 4, 5, 6
	reply, err := s.call(ctx, "getQueueInfo", pb.New().String(1, queue))
	if _, leaf, isPath := strings.CutLast(queue, "."); isPath && err != nil && filterRetryable(err) == nil {
		reply, err = s.call(ctx, "getQueueInfo", pb.New().String(1, leaf)) // Hadoop before 3.3 accepts no queue path
	}
	if err != nil {
		return queueState{}, err
	}
	info := reply.Message(1)
	statistics := info.Message(statisticsField)
	return queueState{
		isRunning:     info.Int(stateField) == running,
		endedAppCount: statistics.Int(completedField) + statistics.Int(killedField) + statistics.Int(failedField),
	}, reply.Err()
}
