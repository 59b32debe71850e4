package hadoop

import (
	"context"
	"errors"
	"io/fs"
	"strings"
)

var (
	// ErrUnavailable marks a retryable error: a broken or timed-out connection, safe mode, a standby master, or full
	// DataNodes.
	ErrUnavailable = errors.New("cluster unavailable")

	// ErrQuota marks an exceeded name or space quota.
	ErrQuota = errors.New("quota exceeded")

	// ErrNotSent marks a call that is known not to have been sent.
	ErrNotSent = errors.New("not sent")

	// ErrJobNotFound means that the master which issued the job's id is still running, and that neither it nor history
	// has a record of the job.
	ErrJobNotFound = errors.New("the cluster does not know the job")

	// ErrJobForgotten means that the master has no record of a job that it may have accepted: it has restarted, or
	// history has a start event and no final event.
	ErrJobForgotten = errors.New("the cluster has forgotten the job")
)

// Unavailable returns an error with the text of err that also matches ErrUnavailable.
func Unavailable(err error) error { return markedError{err, ErrUnavailable} }

// NotSent returns an error with the text of err that also matches ErrUnavailable and ErrNotSent.
func NotSent(err error) error { return markedError{Unavailable(err), ErrNotSent} }

type markedError struct {
	error
	sentinel error
}

func (m markedError) Unwrap() []error { return []error{m.error, m.sentinel} }

// QueueError is a queue's refusal of a job because it is full or stopped. The job
// has not started and never will, so it can be submitted again under a new id.
type QueueError struct {
	Reason string

	// Probe reports, with one cheap call, how the queue has changed since the refusal.
	Probe func(context.Context) QueueChange
}

// QueueChange is the result of QueueError.Probe.
type QueueChange int

const (
	// QueueUnchanged means that no change is visible. The queue's limits may have been raised.
	QueueUnchanged QueueChange = iota
	// QueueStopped means that the queue is certain to refuse a job.
	QueueStopped
	// QueueMayAccept means that the queue was started, or that one of its jobs has ended.
	QueueMayAccept
)

func (e *QueueError) Error() string { return e.Reason }

// Unwrap makes the refusal a retryable error.
func (e *QueueError) Unwrap() error { return ErrUnavailable }

// RemoteError is a Java exception that a server returned.
type RemoteError struct {
	Class string // fully qualified
	Trace string // the message, usually with a stack trace
}

// Error returns the exception's short name and the first line of its message.
func (e *RemoteError) Error() string {
	line, _, _ := strings.Cut(e.Trace, "\n")
	return e.Name() + ": " + strings.TrimPrefix(line, e.Class+": ")
}

// Name returns e.Class without its package.
func (e *RemoteError) Name() string { return e.Class[strings.LastIndexByte(e.Class, '.')+1:] }

// Is reports whether target is the sentinel error for the exception's class.
func (e *RemoteError) Is(target error) bool {
	sentinel, known := sentinelsByException[e.Name()]
	return known && errors.Is(sentinel, target)
}

// IsException reports whether err is a RemoteError whose class, without its package, is name.
func IsException(err error, name string) bool {
	remote, ok := errors.AsType[*RemoteError](err)
	return ok && remote.Name() == name
}

// WrapPathError returns err as an *fs.PathError with op and path, or nil if err is nil.
func WrapPathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

var sentinelsByException = map[string]error{
	"FileNotFoundException":        fs.ErrNotExist,
	"FileAlreadyExistsException":   fs.ErrExist,
	"AlreadyBeingCreatedException": fs.ErrExist,
	"AccessControlException":       fs.ErrPermission,
	"AuthorizationException":       fs.ErrPermission,
	"QuotaExceededException":       ErrQuota,
	"DSQuotaExceededException":     ErrQuota,
	"NSQuotaExceededException":     ErrQuota,
	"SafeModeException":            ErrUnavailable,
	"StandbyException":             ErrUnavailable,
	"RetriableException":           ErrUnavailable,
	"NotReplicatedYetException":    ErrUnavailable,
	"LeaseExpiredException":        ErrUnavailable,

	"JobTrackerNotYetInitializedException": ErrUnavailable,
}
