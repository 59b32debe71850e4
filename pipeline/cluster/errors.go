package cluster

import (
	"errors"
	"io/fs"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// IsJobMissing reports whether err means that the cluster has no record of a job.
func IsJobMissing(err error) bool {
	return errors.Is(err, hadoop.ErrJobNotFound) || errors.Is(err, hadoop.ErrJobForgotten)
}

// ToUserError converts an error that is not retryable into the error of a receipt.
func ToUserError(err error) *fault.Error {
	_, isRemote := errors.AsType[*hadoop.RemoteError](err)
	switch {
	case fault.As(err) != nil:
		return fault.As(err)
	case errors.Is(err, hadoop.ErrQuota):
		return fault.New(fault.QuotaExceeded, "%v", err).WithHint("free some of the quota or have it raised, and send the bundle again")
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.PermissionDenied, "%v", err).WithHint("give the drop's Hadoop user access, or use another path or queue")
	case isRemote && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist):
		return fault.New(fault.ClusterRefused, "%v", err)
	}
	return fault.New(fault.Internal, "%s", fault.DescribeCause(err)).WithHint("send the bundle again; if this recurs, show the operator this receipt")
}

const (
	// SubmitGracePeriod is how long a submit whose reply was lost may still take effect.
	SubmitGracePeriod = 10 * time.Second
	// SubmitPollInterval is the time between status calls during SubmitGracePeriod.
	SubmitPollInterval = 250 * time.Millisecond
)
