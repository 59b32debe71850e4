package intake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/cenkalti/backoff/v7"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/dropdir"
	"github.com/jobdrop/jobdrop/pipeline/publish"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/watcher"
)

// reconciler makes one comparison of a name's files with the journal, under the name's lock. Nothing
// else accepts a bundle or writes a receipt. It acts on the files as they are, never on the event that caused it.
type reconciler struct {
	publish.Bundle
	name           string
	marker, cancel safedir.Entry // Path is empty if the file is missing
	state          *uploadState
	requeueDelay   time.Duration // when to reconcile again, or 0

	intake  *Intake
	drop    *settings.Drop
	journal *journal.Journal
	runner  Runner
	watcher *watcher.Watcher
}

// uploadState is kept in memory between the reconciliations of a name that waits or has an unfinished run.
type uploadState struct {
	debouncer    watcher.Debouncer
	backOff      *backoff.ExponentialBackOff // after failed reconciliations
	receiptCache publish.Cache
	replacements replacementTracker

	// An archive that failed is not unpacked again while it has the same fingerprint.
	failedArchive     *collect.Upload
	failedArchiveErr  error
	failedFingerprint uint64
}

// reconcile reconciles name and, if that succeeds, calls call while it still holds the name's lock.
func (in *Intake) reconcile(ctx context.Context, name string, call func(*reconciler) error) (requeueDelay time.Duration, err error) {
	unlock, err := in.nameLocks.Lock(ctx, name)
	if err != nil {
		return 0, err
	}
	defer unlock()
	mount, err := in.options.Dir.GetMount()
	if err != nil {
		return 0, err
	}
	stored, _ := in.uploadStates.LoadOrStore(name, &uploadState{backOff: retry.NewBackOff(200*time.Millisecond, time.Minute)})
	state := stored.(*uploadState)
	r := &reconciler{
		Bundle: publish.Bundle{Root: mount.Root, RootInode: mount.Inode, Cache: &state.receiptCache}, name: name, state: state,
		intake: in, drop: in.options.Drop, journal: in.options.Journal, runner: in.options.Runner, watcher: mount.Watcher,
	}
	if err = r.reconcileBundle(ctx, mount); err != nil {
		return state.backOff.NextBackOff(), err
	}
	state.backOff.Reset()
	if !isUnfinished(r.LastRun) && r.requeueDelay == 0 {
		in.uploadStates.Delete(name)
	}
	return r.requeueDelay, call(r)
}

func (r *reconciler) reconcileBundle(ctx context.Context, mount *dropdir.Mount) error {
	if err := r.intake.options.Dir.CheckOwnership(mount); err != nil {
		return err
	}
	if err := r.loadBundle(ctx); err != nil {
		return err
	}
	r.adoptBundle(ctx, mount.CutoffCtime)
	if r.Record.PublishedElsewhere && r.IsInOriginalDir() {
		r.Record.PublishedElsewhere, r.Record.PublishedAt, r.IsDirty = false, time.Time{}, true
	}
	if len(r.EntryFiles) > 0 && r.Record.DirInode != r.RootInode {
		r.Record.DirInode, r.Record.PublishedElsewhere, r.IsDirty = r.RootInode, false, true
	}
	if err := r.handleChanges(ctx); err != nil {
		return err
	}
	// Temporary files, and jars that several bundles share, cause no reconciliation, so a
	// provisional run polls for them. The interval grows with the backlog, which bounds the total cost.
	if r.hasProvisionalJob() {
		const minInterval, intervalPerRun = 2 * time.Second, 20 * time.Millisecond
		r.requeueAfter(max(minInterval, time.Duration(r.runner.CountOpenRuns())*intervalPerRun))
	}
	return r.intake.publisher.Publish(ctx, &r.Bundle)
}

// loadBundle reads the name's record, its last run, and the status of its control files.
func (r *reconciler) loadBundle(ctx context.Context) (err error) {
	if r.Record, err = r.journal.GetBundle(ctx, r.drop.Dir, r.name); err != nil {
		return err
	}
	if r.LastRun, err = r.runner.GetRun(ctx, r.Record.Run); err != nil {
		return err
	}
	knownPaths := slices.AppendSeq(r.intake.caseIndex.ListPaths(r.Root, r.name), maps.Keys(r.Record.Snapshot.EntryFiles))
	if r.Record.Pending != nil {
		knownPaths = append(knownPaths, r.Record.Pending.ControlFiles...)
	}
	files, err := collect.FindControlFiles(r.Root, r.name, knownPaths)
	r.EntryFiles, r.marker, r.cancel = files.EntryFiles, files.Marker, files.Cancel
	return err
}

func (r *reconciler) handleChanges(ctx context.Context) error {
	changes, err := r.detectChanges(ctx)
	if err != nil {
		return err
	}
	switch isCancelled, err := r.applyCancelFile(ctx, changes); {
	case err != nil || isCancelled:
		return err
	case len(r.EntryFiles) == 0:
		return r.handleMissingEntryFile(ctx, changes)
	case !utf8.ValidString(r.name):
		r.rejectRequest(r.observeFiles(nil), collect.NewEncodingError(r.name))
		return nil
	}

	switch markerPath := r.name + bundle.ReadySuffix; ClassifyChange(r.Record, r.LastRun, changes, r.drop.GiveUp) {
	case Admit:
		if err := r.admitRequest(ctx, changes); err != nil {
			return err
		}
		return r.stopRunIfRejected(ctx)
	case AddNotice:
		r.withdrawRequest()
		r.LastRun = r.LastRun.Clone()
		r.LastRun.Notice = fmt.Sprintf("%s changed after this run took its copy; write %s to run with it", changes.OwnMember.Path, markerPath)
	case AwaitRequest:
		r.setWaiting(r.observeFiles(nil, changes.ModifiedMembers...),
			fault.New(fault.NotReady, "%s has changed, but nothing has asked for a new run", changes.OwnMember.Path).WithHint("write %s, or send the descriptor again", markerPath))
	case Ignore:
		r.withdrawRequest()
	}
	return nil
}

// handleMissingEntryFile sets a waiting receipt if the name has a misnamed descriptor or a new marker.
func (r *reconciler) handleMissingEntryFile(ctx context.Context, changes Changes) error {
	if misnamed, reason := collect.FindMisnamedEntryFile(r.Root, r.name); reason != nil {
		if isUsed, err := r.journal.IsUsedByOtherBundle(ctx, r.drop.Dir, r.name, misnamed.Path); err != nil || !isUsed {
			r.setWaiting(r.observeFiles(nil, misnamed), reason)
			return err
		}
	}
	if changes.HasNewMarker {
		r.setWaiting(r.observeFiles(nil), fault.New(fault.MissingFile, "%s has no bundle", r.marker.Path).
			WithHint("upload %[1]s.job.toml, %[1]s/job.toml or %[1]s.job.zip, where the daemon's user can read it", r.name))
	} else {
		r.withdrawRequest()
	}
	return nil
}

// requeueAfter has the name reconciled again after at most delay.
func (r *reconciler) requeueAfter(delay time.Duration) {
	if delay = max(delay, time.Microsecond); r.requeueDelay == 0 || delay < r.requeueDelay {
		r.requeueDelay = delay
	}
}

func (r *reconciler) hasProvisionalJob() bool {
	return isProvisional(r.LastRun, r.name) && r.LastRun.IsSubmitted()
}
