package intake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// cancelRetryInterval is the time between attempts to journal a cancel while the state disk is full.
const cancelRetryInterval = time.Second

// applyCancelFile applies a new cancel file once: to every unfinished run of the name, and to
// a request that is not accepted yet. It reports whether the caller must skip admission.
func (r *reconciler) applyCancelFile(ctx context.Context, changes Changes) (bool, error) {
	if r.cancel.Path == "" || r.cancel.FileStat == r.Record.Cancel {
		return false, nil
	}
	if !r.cancel.IsRewrittenSince(r.Record.Cancel) {
		r.Record.Cancel, r.IsDirty = r.cancel.FileStat, true
		return false, nil
	}
	reason := fault.New(fault.Cancelled, "cancelled by %s", r.cancel.Path)
	var stopErr, err error
	for _, run := range r.runner.ListUnfinishedRuns(r.name, r.Record.Run) {
		stopErr = errors.Join(stopErr, r.runner.StopRun(ctx, run.Number, reason))
	}
	if r.LastRun, err = r.runner.GetRun(ctx, r.Record.Run); err != nil {
		return false, err
	}
	if stopErr == nil {
		r.Record.Cancel, r.IsDirty = r.cancel.FileStat, true
	} else {
		// The runs are stopped in memory only. The cancel file stays new, so that a restart applies it again.
		r.requeueAfter(cancelRetryInterval)
	}
	return r.cancelRequest(changes, reason) || stopErr != nil, nil
}

// cancelRequest ends a request that is older than the cancel file and not accepted, and reports whether there was one.
func (r *reconciler) cancelRequest(changes Changes, reason *fault.Error) bool {
	pending, isWaiting := r.Record.Pending, r.isWaiting()
	isOlder := func(entry safedir.Entry) bool {
		return entry.Ctime < r.cancel.Ctime || isWaiting && entry.Ctime == r.cancel.Ctime
	}
	// These may have no pending request yet, as when the daemon was down.
	entries := slices.Clone(changes.NewEntryFiles)
	if changes.HasNewMarker {
		entries = append(entries, r.marker)
	}
	// A bundle with a modified member waits with no new entry file or marker.
	awaitsRequest := isWaiting && len(entries) == 0 && len(r.EntryFiles) > 0
	if !awaitsRequest && !slices.ContainsFunc(entries, isOlder) {
		return false
	}
	r.consumeControlFiles()
	r.Record.Snapshot.Scopes, r.Record.Snapshot.Files = nil, nil
	isNewerThanRejection := func(entry safedir.Entry) bool {
		return entry.IsRewrittenSince(pending.EntryFile) && entry.IsRewrittenSince(pending.Marker)
	}
	if pending == nil || isWaiting || slices.ContainsFunc(entries, isNewerThanRejection) {
		r.endRequest(r.observeFiles(nil), bundle.Killed, reason)
	}
	return true
}

// stopLastRun stops r.LastRun and reloads it: a run whose outcome is already committed ignores the stop.
func (r *reconciler) stopLastRun(ctx context.Context, reason *fault.Error) (err error) {
	if err = r.runner.StopRun(ctx, r.LastRun.Number, reason); err == nil {
		r.LastRun, err = r.runner.GetRun(ctx, r.LastRun.Number)
	}
	return err
}

// stopRunIfRejected stops an unsubmitted or provisional run whose changed bundle has been rejected.
func (r *reconciler) stopRunIfRejected(ctx context.Context) error {
	switch {
	case r.Record.Pending == nil || r.isWaiting():
	case isUnsubmitted(r.LastRun, r.name):
		return r.stopLastRun(ctx, settings.NewBundleReplacedError())
	case isProvisional(r.LastRun, r.name):
		return r.stopLastRun(ctx, settings.NewIncompleteUploadError())
	}
	return nil
}

// stopRunIfTruncated stops the name's unfinished run if bytes were appended to its descriptor, which is entryFile.
func (r *reconciler) stopRunIfTruncated(ctx context.Context, entryFile safedir.Entry) error {
	old := r.Record.Snapshot.EntryFiles[entryFile.Path]
	if !isUnfinished(r.LastRun) || r.LastRun.Name != r.name || old.SHA256 != r.LastRun.Contents.Descriptor.SHA256 ||
		entryFile.Inode != old.Inode || entryFile.Size <= old.Size || !r.startsWithCopy(entryFile.Path, old.SHA256) {
		return nil
	}
	return r.stopLastRun(ctx, fault.New(fault.BundleChanged, "%s grew after it was taken, so the run came from half of it", entryFile.Path).
		WithHint("write the descriptor under a dot-name and rename it, or have the drop set require_ready"))
}

// startsWithCopy reports whether the private copy with digest is a prefix of the descriptor at path.
func (r *reconciler) startsWithCopy(path, digest string) bool {
	prefix, err := os.ReadFile(r.intake.options.Copies.GetPath(digest))
	if err != nil {
		return false
	}
	file, err := r.Root.OpenFile(path)
	if err != nil {
		return false
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, bundle.MaxDescriptorBytes))
	return err == nil && bytes.HasPrefix(content, prefix)
}

func formatStopNotice(run *journal.Run) string {
	return fmt.Sprintf("run %d %s was stopped with %s: %s", run.Number, run.GetAttempt().Report.JobID, run.Stop.Code, run.Stop.Message)
}
