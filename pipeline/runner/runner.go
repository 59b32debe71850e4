// Package runner takes each accepted run to a final state. Every phase is journalled before its
// effects reach the cluster, so a new process can continue from any of them. phases.go is the overview.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// maxStagingRuns is the number of one drop's runs that are planned and staged concurrently.
const maxStagingRuns = 16

// Intake is what a Runner needs from the side that reads the drop directory. The lock order is name, run, journal.
type Intake interface {
	// ReconcileAndCall compares the files of name with the journal, and calls call while it holds the name's lock.
	ReconcileAndCall(ctx context.Context, name string, call func(record *journal.Bundle) error) error
	// ResetRequest makes the bundle of a run a new request again, and calls call while it holds the name's lock.
	ResetRequest(ctx context.Context, name string, runNumber int64, call func() error) error
	// EnqueueName has the receipt of name written again.
	EnqueueName(name string)
}

// DropDir is what a Runner needs from the drop directory.
type DropDir interface {
	GetRoot() (*safedir.Dir, error)
	RecordSubmit(runNumber int64, attemptNumber int)
}

// Options are the dependencies of a Runner.
type Options struct {
	Drop     *settings.Drop
	Site     *conf.Conf // the cluster's settings, as far as they are known without a connection
	Journal  *journal.Journal
	Copies   *store.Store
	Session  *cluster.Session
	DropDir  DropDir
	Log      *slog.Logger
	Observer settings.Observer
}

// Group is the runners of all drops, and the state that they share.
type Group struct {
	ctx     context.Context // ends when the service stops
	workers *sync.WaitGroup
	runners []*Runner

	claims       output.Claims[*run]
	dependencies dependencyGraph
	driverSlots  sync.Map // a queueKey to its *semaphore
}

// NewGroup returns a group whose goroutines are counted in workers, and end with ctx.
func NewGroup(ctx context.Context, workers *sync.WaitGroup) *Group {
	return &Group{ctx: ctx, workers: workers}
}

// Runner executes the runs of one drop.
type Runner struct {
	Options
	group  *Group
	intake Intake

	runSlots, stagingSlots semaphore
	backlogs               sync.Map // a queue name to its *queueBacklog

	mu         sync.Mutex
	openRuns   map[int64]*run
	runsByName map[string][]*run
}

// AddRunner adds the runner of a drop. It must be called before Resume.
func (g *Group) AddRunner(options Options) *Runner {
	runner := &Runner{Options: options, group: g, openRuns: map[int64]*run{}, runsByName: map[string][]*run{}}
	runner.runSlots.setLimit(options.Drop.MaxRunning)
	runner.stagingSlots.setLimit(maxStagingRuns)
	g.runners = append(g.runners, runner)
	return runner
}

// SetIntake must be called before Resume.
func (r *Runner) SetIntake(intake Intake) { r.intake = intake }

// Resume continues the open runs of an earlier process. It returns those whose drop has no runner.
func (g *Group) Resume(openRuns []*journal.Run) (orphans []*journal.Run) {
	// Every run must hold its output and its slots before any starts.
	var resumed []*run
	for _, state := range openRuns {
		if index := slices.IndexFunc(g.runners, func(r *Runner) bool { return r.Drop.Dir == state.Drop }); index >= 0 {
			resumed = append(resumed, g.runners[index].registerRun(state))
		} else {
			orphans = append(orphans, state)
		}
	}
	for _, r := range resumed {
		if getPhase(r.GetState()) == phaseQueued {
			r.runner.runSlots.enqueue(&r.slotWaiter)
		} else {
			r.start()
		}
	}
	return orphans
}

// StartRun journals a new run as the newest of its bundle, and queues it for a slot.
func (r *Runner) StartRun(ctx context.Context, state *journal.Run, record *journal.Bundle) (*journal.Run, error) {
	if r.runSlots.isFull() {
		state.Reason = r.describeSlotWait() // spares each run of a backlog a second write
	}
	if err := r.Journal.CreateRun(ctx, state, record); err != nil {
		return nil, err
	}
	started := r.registerRun(state)
	if mustWait := r.runSlots.enqueue(&started.slotWaiter); mustWait {
		started.SetWaitReason(ctx, r.describeSlotWait())
	}
	return started.GetState(), nil
}

func (r *Runner) describeSlotWait() string {
	return fmt.Sprintf("for one of the drop's %d slots", r.Drop.MaxRunning)
}

// StopRun asks for the end of a run. It does nothing if the run is not open.
func (r *Runner) StopRun(ctx context.Context, number int64, reason *fault.Error) error {
	open := r.getOpenRun(number)
	if open == nil {
		return nil
	}
	err := open.Stop(ctx, reason)
	if open.GetState().Stop != nil && r.runSlots.dequeue(&open.slotWaiter) {
		open.start()
	}
	return err
}

// UpdateRun journals a change to an open or closed run, without a sync.
func (r *Runner) UpdateRun(ctx context.Context, number int64, change func(*journal.Run)) error {
	if open := r.getOpenRun(number); open != nil {
		return open.updateState(ctx, safedir.Volatile, "", change)
	}
	state, err := r.Journal.GetRun(ctx, number)
	if err != nil || state == nil {
		return err
	}
	change(state)
	return r.Journal.SaveRun(ctx, state, safedir.Volatile)
}

// WakeRun ends the current backoff or wait of an open run.
func (r *Runner) WakeRun(number int64) {
	if open := r.getOpenRun(number); open != nil {
		retry.Signal(open.wakeup)
	}
}

// GetRun returns a copy of a run, from memory if it is open, or nil for run 0. Its steps must not be modified.
func (r *Runner) GetRun(ctx context.Context, number int64) (*journal.Run, error) {
	if open := r.getOpenRun(number); open != nil {
		return open.GetState(), nil
	} else if number == 0 {
		return nil, nil
	}
	return r.Journal.GetRun(ctx, number)
}

// ListUnfinishedRuns returns the runs of name that are not final, and followedRun if it is not, oldest first.
func (r *Runner) ListUnfinishedRuns(name string, followedRun int64) (unfinished []*journal.Run) {
	r.mu.Lock()
	runs := slices.Clone(r.runsByName[name])
	if followed := r.openRuns[followedRun]; followed != nil && !slices.Contains(runs, followed) {
		runs = append(runs, followed)
	}
	r.mu.Unlock()
	for _, open := range runs {
		if state := open.GetState(); !state.State.IsFinal() {
			unfinished = append(unfinished, state)
		}
	}
	slices.SortFunc(unfinished, func(a, b *journal.Run) int { return cmp.Compare(a.Number, b.Number) })
	return unfinished
}

// CountOpenRuns returns the number of runs that are not closed.
func (r *Runner) CountOpenRuns() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.openRuns)
}

// ProbeRuns acquires the lock of each open run in turn, and calls onStep before each. It blocks if a run is stuck.
func (r *Runner) ProbeRuns(onStep func()) {
	for _, open := range r.listOpenRuns() {
		onStep()
		open.GetState()
	}
}

func (r *Runner) getOpenRun(number int64) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.openRuns[number]
}

func (r *Runner) listOpenRuns() []*run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.openRuns))
}

// registerRun adds an open run, with the slots and the output that it holds on the cluster already.
func (r *Runner) registerRun(state *journal.Run) *run {
	added := newRun(r, state)
	if job := state.GetAttempt().Job; !state.State.IsFinal() && job.IsSent() {
		added.slots = append(added.slots, &r.runSlots)
		if job.Driver {
			added.slots = append(added.slots, r.getDriverSlots(job.Queue))
		}
		for _, slot := range added.slots {
			slot.acquireOverLimit()
		}
	}
	if hasUnlistedOutput(state) {
		r.group.claims.Restore(added, state.GetAttempt().Report.OutputURI)
		added.node.state = nodeStarted
	} else if state.State.IsFinal() {
		added.node.state = nodeReleased
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.openRuns[state.Number], r.runsByName[state.Name] = added, append(r.runsByName[state.Name], added)
	return added
}

func (r *Runner) unregisterRun(closed *run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.openRuns, closed.number)
	r.runsByName[closed.name] = slices.DeleteFunc(r.runsByName[closed.name], func(other *run) bool { return other == closed })
	if len(r.runsByName[closed.name]) == 0 {
		delete(r.runsByName, closed.name)
	}
}

// queueKey identifies a queue, in which drivers compete with the jobs that they start.
type queueKey struct{ cluster, queue string }

func (r *Runner) getDriverSlots(queue string) *semaphore {
	slots, _ := r.group.driverSlots.LoadOrStore(queueKey{r.Drop.Cluster.Name, queue}, &semaphore{})
	return slots.(*semaphore)
}
