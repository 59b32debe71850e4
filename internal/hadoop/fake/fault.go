package fake

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// The errors of a broken connection. Use hadoop.ErrQuota and the io/fs errors directly.
var (
	// ErrConnectionRefused is the error of a call that was not sent.
	ErrConnectionRefused = hadoop.NotSent(errors.New("connection refused"))
	// ErrConnectionReset is the error of a call that may have been applied.
	ErrConnectionReset = hadoop.Unavailable(errors.New("connection reset by peer"))
)

// Call describes one call of Connect or of a hadoop.FileSystem or hadoop.Scheduler method.
type Call struct {
	Method string // the Go method name, as in "Rename"
	Path   string // the first path argument, or the job's directory
	Target string // the destination of Rename
}

// Fault selects calls and changes their behaviour. Delay applies first, then Block, then Err.
//
//	Fault{Err: ErrConnectionRefused}                                   // the cluster is down
//	Fault{Method: "Submit", After: true, Err: ErrConnectionReset}      // the reply is lost
//	Fault{Method: "Create", PathPart: "job.jar", Err: hadoop.ErrQuota} // the quota is used up
type Fault struct {
	Method   string          // "" selects every method
	PathPart string          // a substring of Call.Path
	Match    func(Call) bool // optional; called with the cluster's lock held
	Limit    int             // the maximum number of calls affected; 0 is unlimited

	After bool // the call takes effect first, and only its reply is affected
	Delay time.Duration
	Block bool // until the Injection is removed or the call's context ends
	Err   error
}

// Injection is an installed Fault.
type Injection struct {
	fault    Fault
	cluster  *Cluster
	hitCount int
	removed  chan struct{}
	once     sync.Once
}

// Inject installs fault on all connections.
func (c *Cluster) Inject(fault Fault) *Injection {
	injection := &Injection{fault: fault, cluster: c, removed: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.injections = append(c.injections, injection)
	return injection
}

// Remove uninstalls the fault and releases the calls that it blocks.
func (i *Injection) Remove() {
	i.cluster.mu.Lock()
	defer i.cluster.mu.Unlock()
	i.cluster.injections = slices.DeleteFunc(i.cluster.injections, func(other *Injection) bool { return other == i })
	i.once.Do(func() { close(i.removed) })
}

// CountHits returns the number of calls that the fault has affected.
func (i *Injection) CountHits() int {
	i.cluster.mu.Lock()
	defer i.cluster.mu.Unlock()
	return i.hitCount
}

// invoke runs operation under the cluster's lock, between the faults for a request and those for a reply.
func (c *client) invoke(ctx context.Context, call Call, operation func() error) error {
	if err := c.applyFaults(ctx, call, false); err != nil {
		return err
	}
	c.cluster.mu.Lock()
	err := ctx.Err()
	if err == nil {
		err = operation()
	}
	c.cluster.mu.Unlock()
	if replyErr := c.applyFaults(ctx, call, true); replyErr != nil {
		return replyErr
	}
	return err
}

// query is invoke for an operation with a result.
func query[T any](ctx context.Context, c *client, call Call, operation func() (T, error)) (result T, err error) {
	err = c.invoke(ctx, call, func() (err error) {
		result, err = operation()
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

func (c *client) applyFaults(ctx context.Context, call Call, after bool) error {
	if !c.injectable {
		return nil
	}
	for _, injection := range c.cluster.matchInjections(call, after) {
		select {
		case <-time.After(injection.fault.Delay):
		case <-ctx.Done():
		}
		if injection.fault.Block {
			select {
			case <-injection.removed:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if injection.fault.Err != nil {
			return injection.fault.Err
		}
	}
	return nil
}

// matchInjections returns the injections that select call, and counts the hit in each.
func (c *Cluster) matchInjections(call Call, after bool) (matches []*Injection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, injection := range c.injections {
		f := injection.fault
		if f.After == after && (f.Method == "" || f.Method == call.Method) && strings.Contains(call.Path, f.PathPart) &&
			(f.Limit == 0 || injection.hitCount < f.Limit) && (f.Match == nil || f.Match(call)) {
			injection.hitCount++
			matches = append(matches, injection)
		}
	}
	return matches
}
