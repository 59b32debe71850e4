// Package retry classifies errors as retryable or not, and has the delays between retries.
package retry

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// Error marks a condition outside the cluster that may clear, such as a full disk or a pending upload.
// A cluster that cannot be reached gives hadoop.ErrUnavailable instead.
type Error struct{ Cause error }

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Mark returns err as a retryable error with the same text, or nil if err is nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return &Error{err}
}

// IsRetryable reports whether the operation that returned err may succeed later.
func IsRetryable(err error) bool {
	_, isMarked := errors.AsType[*Error](err)
	return isMarked || errors.Is(err, hadoop.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EMFILE)
}

// NewBackOff returns jittered delays that grow exponentially from initialDelay to maxDelay.
func NewBackOff(initialDelay, maxDelay time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: initialDelay, MaxInterval: maxDelay, Multiplier: 1.5, RandomizationFactor: 0.2}
}

// Sleep returns after duration or when wakeup, which may be nil, is signalled. It fails if ctx ends first.
func Sleep(ctx context.Context, duration time.Duration, wakeup <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-wakeup:
	case <-time.After(duration):
	}
	return nil
}

// Signal sends on wakeup, a channel of capacity 1, unless a signal is already pending.
func Signal(wakeup chan<- struct{}) {
	select {
	case wakeup <- struct{}{}:
	default:
	}
}
