package intake

import (
	"reflect"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/watcher"
)

// A request that has no run is pending: waiting, or ended with a final receipt. The name's receipt then shows it and not the last run.

// maxPollInterval bounds the time between the reconciliations of a waiting
// request. Events and rescans cause most of them, but closing a file causes none.
const maxPollInterval = 30 * time.Second

// observation is the status of a request's files in one reconciliation.
type observation struct {
	entries      []safedir.Entry
	fingerprint  uint64
	unchangedFor time.Duration
	upload       *collect.Upload // nil unless the request is being admitted
}

// observeFiles fingerprints the result of listEntries, and feeds the name's debouncer.
func (r *reconciler) observeFiles(upload *collect.Upload, others ...safedir.Entry) observation {
	entries := r.listEntries(upload, others...)
	fingerprint := watcher.ComputeFingerprint(entries)
	if upload != nil && upload.IsIncomplete {
		fingerprint++ // the file that ended the scan is not among entries
	}
	return observation{entries, fingerprint, r.state.debouncer.Observe(fingerprint), upload}
}

// listEntries returns the entry files, others, the files of upload if it is not nil, the temporary files of them all, and the marker.
func (r *reconciler) listEntries(upload *collect.Upload, others ...safedir.Entry) []safedir.Entry {
	entries := slices.Concat(r.EntryFiles, others)
	var scopes []journal.Scope
	if upload != nil {
		entries, scopes = slices.Concat(entries, upload.Files, upload.HiddenFiles), upload.Scopes
	}
	entries = append(entries, r.listTempFiles(entries, scopes)...)
	if r.marker.Path != "" {
		entries = append(entries, r.marker)
	}
	return entries
}

// isWaiting reports whether the name has a pending request that is not final.
func (r *reconciler) isWaiting() bool {
	return r.Record.Pending != nil && !r.Record.Pending.Receipt.State.IsFinal()
}

// isAnswered reports whether exactly the files of o have had a final receipt.
func (r *reconciler) isAnswered(o observation) bool {
	return r.Record.Pending != nil && !r.isWaiting() && r.Record.Pending.Fingerprint == o.fingerprint
}

// setWaiting sets a waiting receipt, or rejects the request if its files have been unchanged for give_up.
func (r *reconciler) setWaiting(o observation, reason *fault.Error) {
	switch giveUp := r.drop.GiveUp; {
	case r.isAnswered(o):
	case o.unchangedFor >= giveUp:
		r.rejectRequest(o, &fault.Error{Code: reason.Code, Message: reason.Message + " (nothing has changed for " + giveUp.String() + ")", Hint: reason.Hint})
	default:
		r.setPendingReceipt(o, bundle.Receipt{State: bundle.Waiting, Reason: reason.Error()})
		r.requeueAfter(min(max(o.unchangedFor/4, time.Millisecond), maxPollInterval, giveUp-o.unchangedFor))
	}
}

// rejectRequest leaves the entry file unconsumed, so that any change to the bundle has it admitted again.
func (r *reconciler) rejectRequest(o observation, reason *fault.Error) {
	if r.isAnswered(o) {
		return
	}
	if o.upload != nil {
		delete(r.Record.Snapshot.EntryFiles, o.upload.EntryFile.Path)
	}
	r.endRequest(o, bundle.Rejected, reason)
}

// endRequest sets a final receipt for a request that has no run.
func (r *reconciler) endRequest(o observation, state bundle.State, reason *fault.Error) {
	receipt := bundle.Receipt{State: state, Error: reason, Times: bundle.Times{Finished: time.Now()}}
	if upload := o.upload; upload != nil {
		receipt.Descriptor, receipt.Archive = upload.GetDescriptorFile(), upload.GetArchiveFile()
		if upload.Job != nil {
			receipt.ID = upload.Job.ID
		}
	}
	r.setPendingReceipt(o, receipt)
	r.intake.options.Log.Warn("bundle not taken", "name", r.name, "state", state, "code", reason.Code, "error", reason.Error())
	r.intake.options.Observer.ObserveRunEnd(r.drop.Dir, state)
}

// withdrawRequest ends a wait that turned out to be no request, such as for a restore that was observed half done.
func (r *reconciler) withdrawRequest() {
	switch pending := r.Record.Pending; {
	case !r.isWaiting():
	case pending.Previous.Rejected:
		// The last run must not appear as the answer to the rejected request that followed it.
		r.endRequest(r.observeFiles(nil), bundle.Rejected, fault.New(fault.MissingFile, "the upload stopped before the bundle's descriptor and files were complete").WithHint("send the bundle again"))
	default:
		r.Record.Pending, r.Record.FlagDeleted = nil, !pending.Previous.FlagPending
		r.IsDirty, r.IsWithdrawn = true, true
	}
}

func (r *reconciler) setPendingReceipt(o observation, receipt bundle.Receipt) {
	receipt.Version, receipt.Name = bundle.ReceiptVersion, r.name
	if isUnfinished(r.LastRun) && isStoppedByChange(r.LastRun) {
		receipt.Notice = formatStopNotice(r.LastRun)
	}
	old, pending := r.Record.Pending, &journal.PendingRequest{Receipt: receipt}
	if receipt.State.IsFinal() {
		pending.Fingerprint = o.fingerprint
	}
	if o.upload != nil {
		if pending.Scopes = o.upload.Scopes; receipt.State.IsFinal() {
			pending.EntryFile, pending.Marker = o.upload.EntryFile.FileStat, r.marker.FileStat
		} else if old != nil {
			pending.EntryFile, pending.Marker = old.EntryFile, old.Marker
		}
	}
	for _, entry := range o.entries {
		if name, ok := collect.ParseControlFile(entry.Path); ok && name == r.name {
			pending.ControlFiles = append(pending.ControlFiles, entry.Path)
		}
	}
	if r.isWaiting() {
		pending.Previous = old.Previous
	} else {
		pending.Previous = journal.PreviousState{RunUnfinished: old == nil && r.overlapsLastRun(o), FlagPending: !r.isFlagDeleted(), Rejected: old != nil}
	}
	if !reflect.DeepEqual(old, pending) {
		r.Record.Pending, r.Record.PublishedAt, r.IsDirty = pending, time.Time{}, true
	}
}

// overlapsLastRun reports whether the request of o began before the last run's end was published.
func (r *reconciler) overlapsLastRun(o observation) bool {
	if pending := r.Record.Pending; pending != nil {
		return isUnfinished(r.LastRun) || pending.Previous.RunUnfinished && r.isWaiting()
	}
	isAfterRunEnd := func(entry safedir.Entry) bool { return !isBeforeRunEnd(entry.Ctime, r.LastRun) }
	return isUnfinished(r.LastRun) || r.Record.PublishedAt.IsZero() && !slices.ContainsFunc(o.entries, isAfterRunEnd)
}

// isFlagDeleted reports whether the sender, and not jobdrop, removed the flag of the name's last final receipt.
func (r *reconciler) isFlagDeleted() bool {
	if r.isWaiting() {
		return !r.Record.Pending.Previous.FlagPending && !r.HasFlag()
	}
	return !r.Record.PublishedAt.IsZero() && !r.HasFlag()
}
