// Package intake decides whether a change in a drop directory is a new request (ClassifyChange),
// and whether that request is complete (DecideAdmission). A reconciler does their I/O: it compares
// the files of one bundle name with the journal, starts a run if one is due, and publishes the receipt.
package intake

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/keymutex"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/pipeline/dropdir"
	"github.com/jobdrop/jobdrop/pipeline/publish"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/watcher"
)

const reconcileWorkerCount = 16

// Runner is the part of a drop's runner that intake uses.
type Runner interface {
	publish.Runs
	CountOpenRuns() int
	// StartRun journals run and record in one transaction, queues the run, and returns its snapshot.
	StartRun(ctx context.Context, run *journal.Run, record *journal.Bundle) (*journal.Run, error)
	// StopRun does nothing if the run is not open.
	StopRun(ctx context.Context, number int64, reason *fault.Error) error
	// WakeRun ends the run's current retry delay.
	WakeRun(number int64)
}

// Options has the parts of one drop that its Intake uses.
type Options struct {
	Drop     *settings.Drop
	Site     *conf.Conf // the cluster's properties, as far as they are known without a connection
	Dir      *dropdir.Dir
	Journal  *journal.Journal
	Copies   *store.Store
	Runner   Runner
	Log      *slog.Logger
	Observer settings.Observer
	// UploadLibrary uploads the private copy with that digest to the cluster's cache, ahead of its job.
	UploadLibrary func(ctx context.Context, digest string)
}

// Intake turns the changes in one drop directory into runs and receipts.
type Intake struct {
	options   Options
	publisher *publish.Publisher
	caseIndex collect.CaseIndex

	nameQueue    *workQueue  // names to reconcile
	jarQueue     *workQueue  // jars to prefetch
	libraryQueue chan string // digests for UploadLibrary

	nameLocks, idLocks keymutex.Map[string]
	uploadStates       sync.Map // from a name to its *uploadState
}

// New returns an Intake that queues work until Serve is called.
func New(options Options) *Intake {
	return &Intake{
		options: options, publisher: &publish.Publisher{Journal: options.Journal, Runs: options.Runner},
		nameQueue: newWorkQueue(), jarQueue: newWorkQueue(), libraryQueue: make(chan string, 1024),
	}
}

// Serve watches the drop directory and reconciles its bundles. It returns when ctx and all its goroutines have ended.
func (in *Intake) Serve(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	for range reconcileWorkerCount {
		group.Go(func() { in.nameQueue.serve(ctx, in.processName) })
	}
	for range prefetchWorkerCount {
		group.Go(func() { in.jarQueue.serve(ctx, in.prefetchJar) })
		group.Go(func() { in.uploadLibraries(ctx) })
	}
	in.options.Dir.Watch(ctx, dropdir.Handlers{OnMount: in.enqueueUnpublished, OnChange: in.handleFileChange, StopRun: in.options.Runner.StopRun})
}

// EnqueueName has name reconciled soon, for example because the receipt of its run has changed.
func (in *Intake) EnqueueName(name string) { in.nameQueue.add(name) }

// EnqueueProbe has the next free worker call probe, ahead of all queued names. It blocks while an earlier probe is queued.
func (in *Intake) EnqueueProbe(probe func()) { in.nameQueue.probes <- probe }

// ReconcileAndCall reconciles name, and then calls call with its record while it still holds the name's lock.
func (in *Intake) ReconcileAndCall(ctx context.Context, name string, call func(record *journal.Bundle) error) error {
	return in.reconcileNow(ctx, name, func(r *reconciler) error { return call(r.Record) })
}

// ResetRequest makes the entry file and marker of a run count as new, so that the bundle is
// accepted again. It then calls call while it still holds the name's lock.
func (in *Intake) ResetRequest(ctx context.Context, name string, runNumber int64, call func() error) error {
	return in.reconcileNow(ctx, name, func(r *reconciler) error {
		if snapshot := &r.Record.Snapshot; r.Record.Run == runNumber {
			delete(snapshot.EntryFiles, snapshot.Source)
			snapshot.Marker, r.IsDirty = safedir.FileStat{}, true
		}
		if err := in.publisher.Save(ctx, &r.Bundle); err != nil {
			return err
		}
		return call()
	})
}

// reconcileNow calls reconcile outside the queue, and leaves any later reconciliation to the queue.
func (in *Intake) reconcileNow(ctx context.Context, name string, call func(*reconciler) error) error {
	requeueDelay, err := in.reconcile(ctx, name, call)
	if requeueDelay > 0 {
		in.nameQueue.add(name)
	}
	return err
}

func (in *Intake) processName(ctx context.Context, name string) (requeueDelay time.Duration) {
	requeueDelay, err := in.reconcile(ctx, name, func(*reconciler) error { return nil })
	if _, mountErr := in.options.Dir.GetMount(); err != nil && errors.Join(ctx.Err(), mountErr) == nil {
		in.options.Log.Error("bundle reconciliation failed", "name", name, "error", err)
	}
	return requeueDelay
}

// enqueueUnpublished queues the names whose final receipt is due, without delaying new bundles.
func (in *Intake) enqueueUnpublished(ctx context.Context) {
	names, err := in.options.Journal.ListUnpublishedNames(ctx, in.options.Drop.Dir)
	if err != nil && ctx.Err() == nil {
		in.options.Log.Error("cannot list the receipts that are due", "error", err)
	}
	for _, name := range names {
		in.nameQueue.addWhenIdle(ctx, name)
	}
}

// handleFileChange has each bundle reconciled that file may belong to.
func (in *Intake) handleFileChange(ctx context.Context, file string, source watcher.Source) {
	in.caseIndex.Record(file)
	_, isControlFile := collect.ParseControlFile(file)
	if source == watcher.FirstScan && !isControlFile && !collect.MayBeMisnamed(file) {
		return // the scan reports the bundle's entry file too
	}
	names := collect.GuessBundleNames(file)
	if !isControlFile && source != watcher.FirstScan {
		users, err := in.options.Journal.ListBundlesUsingFile(ctx, in.options.Drop.Dir, file)
		if err != nil && ctx.Err() == nil {
			in.options.Log.Error("cannot list the bundles that use a file", "file", file, "error", err)
		}
		names = append(names, users...)
		if collect.IsJar(file) && source == watcher.Event {
			in.jarQueue.add(file)
		}
	}
	for _, name := range names {
		switch {
		case len(name) > settings.MaxNameBytes:
			if isControlFile {
				in.options.Log.Warn("a bundle's name is too long to have a receipt", "name", name)
			}
		case source == watcher.Event:
			in.nameQueue.add(name)
		case source == watcher.Rescan:
			in.nameQueue.addWhenIdle(ctx, name)
		// The first scan reconciles on its own goroutine, which leaves the workers and a core to new bundles.
		case in.processName(ctx, name) > 0:
			in.nameQueue.add(name)
		}
	}
}
