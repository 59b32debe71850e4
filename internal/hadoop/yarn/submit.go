package yarn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/retry"
)

const (
	acceptTimeout         = time.Minute
	maxAcceptPollInterval = 200 * time.Millisecond
)

// Submit implements hadoop.Scheduler.
func (s *Scheduler) Submit(ctx context.Context, job *hadoop.Job) error {
	id, err := parseJobID(job.ID)
	if err != nil {
		return err
	}
	credentials, err := s.createCredentials(ctx, job.Driver)
	if errors.Is(err, hadoop.ErrUnavailable) {
		return hadoop.NotSent(err)
	}
	if err != nil {
		return err
	}
	submission, err := buildSubmissionContext(job, id, credentials)
	if err != nil {
		return err
	}
	_, err = s.rm.CallOnce(ctx, "submitApplication", pb.New().Message(1, submission))
	_, isRemote := errors.AsType[*hadoop.RemoteError](err)
	switch {
	case err == nil:
		return s.waitUntilAccepted(ctx, job.JobRef)
	case errors.Is(err, hadoop.ErrUnavailable), fault.As(err) != nil:
		return fmt.Errorf("submit %s: %w", job.ID, err)
	case !isRemote:
		return hadoop.Unavailable(fmt.Errorf("submit %s: %w", job.ID, err))
	case errors.Is(err, fs.ErrPermission), strings.Contains(err.Error(), "AccessControlException"):
		return fault.New(fault.PermissionDenied, "the ResourceManager refused the job: %v", err).
			WithHint("choose a queue that %s may submit to", s.User)
	}
	return newRefusalError(err.Error())
}

func newRefusalError(reason string) error {
	refused := fault.New(fault.ClusterRefused, "the ResourceManager refused the job: %s", strings.TrimSpace(reason))
	switch lower := strings.ToLower(reason); {
	case strings.Contains(lower, "invalid resource request"):
		return refused.WithHint("lower %sresource.mb or %[1]sresource.cpu-vcores", masterPrefix)
	case strings.Contains(lower, "queue"):
		return refused.WithHint("check the job's queue")
	}
	return refused
}

// waitUntilAccepted polls until the job is persisted and in its queue. Before that a failover loses it, and the
// scheduler or the token renewer can still reject it.
func (s *Scheduler) waitUntilAccepted(ctx context.Context, ref hadoop.JobRef) error {
	ctx, cancel := context.WithTimeout(ctx, acceptTimeout)
	defer cancel()
	delays := retry.NewBackOff(time.Millisecond, maxAcceptPollInterval)
	for {
		app, err := s.getApplication(ctx, ref)
		switch {
		case errors.Is(err, errIDReused):
			// The ResourceManager acknowledges and ignores the submit of an existing id.
			return newRefusalError(fmt.Sprintf("another job has the id %s", ref.ID))
		case err != nil:
			// err is not wrapped: its ErrNotSent would wrongly apply to the submit.
			return hadoop.Unavailable(errors.New("confirm " + string(ref.ID) + ": " + err.Error()))
		case app.getAdmission() == hadoop.AdmissionDeferred:
			return s.newQueueError(ctx, app.diagnostics)
		case app.state == stateFailed && app.attempt < 1:
			return newRefusalError(app.diagnostics)
		case app.state >= stateAccepted:
			return nil
		}
		if err := retry.Sleep(ctx, delays.NextBackOff(), nil); err != nil {
			return hadoop.Unavailable(fmt.Errorf("confirm %s: %w", ref.ID, err))
		}
	}
}
