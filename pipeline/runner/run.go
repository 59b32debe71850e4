package runner

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/plan"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

const (
	initialRetryDelay = 100 * time.Millisecond
	maxRetryDelay     = 15 * time.Second

	maxTimelineEvents = 40
)

// run is an open run in memory. Its exported methods implement jobkind.Attempt.
type run struct {
	runner *Runner
	number int64
	name   string

	// submitCtx ends when the run is stopped. Only the work before the submit uses it.
	submitCtx    context.Context
	cancelSubmit context.CancelFunc
	wakeup       chan struct{}

	slotWaiter        waiter       // for Runner.runSlots
	slots             []*semaphore // held until the run ends
	node              dependencyNode
	unknownErrorCount int
	getRedactor       func() plan.Redactor

	mu    sync.Mutex
	state *journal.Run // replaced on each change, never modified
	// isStopUnsaved is true while state.Stop is set in memory only, because the journal could not be written.
	isStopUnsaved bool
}

func newRun(runner *Runner, state *journal.Run) *run {
	r := &run{runner: runner, number: state.Number, name: state.Name, state: state.Clone(), wakeup: make(chan struct{}, 1)}
	descriptor, logicalTime := state.Contents.Descriptor, state.LogicalTime
	r.getRedactor = sync.OnceValue(func() plan.Redactor {
		return plan.LoadRedactor(runner.Copies, descriptor, runner.Drop.GetResolveOptions(r.name, logicalTime, runner.Site))
	})
	// A run has no goroutine until it has a slot: in a long backlog, stacks would be most of the daemon's memory.
	r.slotWaiter.onAcquired = func() {
		r.slots = append(r.slots, &runner.runSlots)
		r.start()
	}
	r.submitCtx, r.cancelSubmit = context.WithCancel(runner.group.ctx)
	if state.Stop != nil {
		r.cancelSubmit()
	}
	return r
}

// start executes the run's actions in a new goroutine, until the run is closed or the service stops.
func (r *run) start() {
	// Every caller after Resume is itself a worker, so the service cannot stop without waiting for this one.
	r.runner.group.workers.Go(func() {
		defer r.cancelSubmit()
		ctx, delays, loggedCause := r.runner.group.ctx, retry.NewBackOff(initialRetryDelay, maxRetryDelay), ""
		for ctx.Err() == nil {
			tasks := NextActions(r.GetState(), time.Now())
			if len(tasks) == 0 {
				r.runner.unregisterRun(r)
				return
			}
			err := r.executeTask(ctx, tasks[0])
			if err == nil || ctx.Err() != nil {
				delays.Reset()
				continue
			}
			if cause := r.GetRedactor().Redact(fault.DescribeCause(err)); cause != loggedCause {
				loggedCause = cause
				r.GetLogger().Warn("will try again", "error", r.GetRedactor().Redact(err.Error()))
			}
			if !r.GetState().State.IsFinal() {
				r.SetWaitReason(ctx, loggedCause)
			}
			_ = r.Sleep(ctx, delays.NextBackOff()) // the loop tests ctx
		}
	})
}

func (r *run) executeTask(ctx context.Context, task Task) error {
	switch task.Action {
	case ActionSubmit:
		return r.submitOrReject(ctx)
	case ActionEndUnsent:
		return r.endUnsent(ctx)
	case ActionConfirmSubmit, ActionTrack:
		return r.trackJob(ctx)
	case ActionVerifyUpload:
		return r.verifyUpload(ctx)
	case ActionRevoke:
		return r.recordOutcome(ctx, bundle.Killed, r.GetState().Stop)
	case ActionFinalize:
		return r.finalizeRun(ctx)
	case ActionWait:
		return r.Sleep(ctx, time.Until(task.Until))
	case ActionCleanUp:
		return r.closeRun(ctx)
	}
	panic("unknown action " + task.Action)
}

// GetState returns a shallow copy of the run's state.
func (r *run) GetState() *journal.Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return new(*r.state)
}

func (r *run) GetRedactor() plan.Redactor { return r.getRedactor() }

func (r *run) Sleep(ctx context.Context, duration time.Duration) error {
	return retry.Sleep(ctx, duration, r.wakeup)
}

func (r *run) ObserveStep(step settings.Step, start time.Time) {
	r.runner.Observer.ObserveStep(r.runner.Drop.Dir, step, time.Since(start))
}

func (r *run) GetLogger() *slog.Logger { return r.runner.Log.With("name", r.name, "run", r.number) }

// updateState applies change, under the run's lock, if the journal stores it. A nonempty event is added to the timeline.
// A full state disk must not prevent a kill, so a stopped run keeps a Volatile change that the journal refuses.
func (r *run) updateState(ctx context.Context, durability safedir.Durability, event string, change func(*journal.Run)) error {
	return r.applyChange(ctx, durability, event, false, change)
}

// updateAttempt is updateState, with no sync and no event, for the last attempt.
func (r *run) updateAttempt(ctx context.Context, change func(*journal.Attempt)) error {
	return r.updateState(ctx, safedir.Volatile, "", func(state *journal.Run) { change(state.GetAttempt()) })
}

func (r *run) UpdateProgress(ctx context.Context, event string, change func(*journal.Run)) {
	current := r.GetState()
	next := current.Clone()
	if change(next); !reflect.DeepEqual(current.Status, next.Status) || !reflect.DeepEqual(current.GetAttempt(), next.GetAttempt()) {
		_ = r.applyChange(ctx, safedir.Volatile, event, true, change) // never fails
	}
}

func (r *run) SetWaitReason(ctx context.Context, reason string) {
	r.UpdateProgress(ctx, "", func(state *journal.Run) { state.Reason = reason })
}

func (r *run) applyChange(ctx context.Context, durability safedir.Durability, event string, isBestEffort bool, change func(*journal.Run)) error {
	r.mu.Lock()
	previous, next := r.state, r.state.Clone()
	change(next)
	if event != "" && (len(next.Timeline) < maxTimelineEvents || next.State.IsFinal()) {
		addEvent(next, event)
	}
	err := r.runner.Journal.SaveRun(ctx, next, durability)
	if err == nil || isBestEffort || durability == safedir.Volatile && previous.Stop != nil {
		r.state, err = next, nil
	}
	r.mu.Unlock()
	if err == nil && (!reflect.DeepEqual(previous.Status, next.Status) || !reflect.DeepEqual(previous.GetAttempt().Report, next.GetAttempt().Report)) {
		r.enqueueReceiptUpdate(ctx)
	}
	return retry.Mark(err) // most likely a full disk
}

func addEvent(state *journal.Run, event string) {
	state.Timeline = append(slices.Clip(state.Timeline), journal.Event{At: time.Now(), Description: event})
}

// enqueueReceiptUpdate enqueues the run's own name, and every name that shows the run through its id.
func (r *run) enqueueReceiptUpdate(ctx context.Context) {
	r.runner.intake.EnqueueName(r.name)
	if r.GetState().ID == "" {
		return
	}
	names, err := r.runner.Journal.ListNamesByRun(ctx, r.number)
	if err != nil && ctx.Err() == nil {
		r.GetLogger().Error("listing the bundles that show a run failed", "error", err)
	}
	for _, name := range names {
		r.runner.intake.EnqueueName(name)
	}
}

// Stop keeps the first reason. If the journal cannot be written, it returns the error, but the run stays stopped in this process.
func (r *run) Stop(ctx context.Context, reason *fault.Error) error {
	r.mu.Lock()
	// A cancel also ends the wait to deliver a result.
	overridesOutcome := reason.Code == fault.Cancelled || reason.Code == fault.BundleChanged && r.state.Provisional
	if r.state.Stop == nil && !r.state.State.IsFinal() && (r.state.GetAttempt().Outcome == "" || overridesOutcome) {
		r.state = r.state.Clone()
		r.state.Stop, r.isStopUnsaved = reason, true
		addEvent(r.state, "stop asked: "+string(reason.Code))
		defer func() { // after the unlock
			r.cancelSubmit()
			retry.Signal(r.wakeup)
			r.enqueueReceiptUpdate(ctx)
		}()
	}
	defer r.mu.Unlock()
	if !r.isStopUnsaved {
		return nil
	}
	err := r.runner.Journal.SaveRun(ctx, r.state, safedir.Durable)
	r.isStopUnsaved = err != nil
	return retry.Mark(err)
}

// recordOutcome journals an outcome that comes from no job on the cluster.
func (r *run) recordOutcome(ctx context.Context, outcome bundle.State, cause *fault.Error) error {
	return r.updateAttempt(ctx, func(attempt *journal.Attempt) { attempt.Outcome, attempt.Error = outcome, cause })
}

// isOnDropCluster reports whether the drop still has the user and the cluster with which state was submitted.
func (r *run) isOnDropCluster(state *journal.Run) bool {
	return state.User == r.runner.Drop.User && state.Cluster == r.runner.Drop.Cluster.Name
}

func (r *run) releaseSlots() {
	for _, slot := range r.slots {
		slot.release()
	}
	r.slots = nil
}
