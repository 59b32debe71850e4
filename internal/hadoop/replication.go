package hadoop

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// ErrNotReplicated is the result of a NameNode call that requires a block report that has not arrived.
var ErrNotReplicated = Unavailable(errors.New("the DataNodes have not reported the block to the NameNode"))

// RetryUntilReplicated repeats call, for at most timeout, while it fails with ErrNotReplicated or
// NotReplicatedYetException. The report usually takes a millisecond; Hadoop's client sleeps for 400 ms.
func RetryUntilReplicated[T any](ctx context.Context, timeout time.Duration, call func() (T, error)) (T, error) {
	delays := &backoff.ExponentialBackOff{InitialInterval: 250 * time.Microsecond, Multiplier: 1.6, MaxInterval: 400 * time.Millisecond}
	result, err := backoff.Retry(ctx, func() (T, error) {
		result, err := call()
		if IsException(err, "NotReplicatedYetException") {
			err = ErrNotReplicated
		}
		if !errors.Is(err, ErrNotReplicated) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(timeout))
	return result, backoff.LastError(err)
}
