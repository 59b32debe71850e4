package intake

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/jobkind"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// request is a bundle that is being admitted.
type request struct {
	observation
	changes       Changes
	evidence      Evidence
	startedAt     time.Time
	isMarked      bool             // a new marker belongs to this entry file
	isProvisional bool             // it is no archive, and no marker followed its last file
	newSnapshot   journal.Snapshot // set by copyFiles
}

// admitRequest gathers the Evidence that DecideAdmission requests, and applies its decision.
func (r *reconciler) admitRequest(ctx context.Context, changes Changes) error {
	req, err := r.openRequest(ctx, changes)
	if err != nil || r.isAnswered(req.observation) {
		return err
	}
	for evidence := &req.evidence; ; {
		if reason := toUserError(evidence.Err); reason != nil {
			evidence.IsRepairable = req.upload.MayBeIncomplete(reason)
		}
		if evidence.Err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		decision := DecideAdmission(*evidence)
		if decision.StopLastRun {
			if err := r.stopLastRun(ctx, settings.NewIncompleteUploadError()); err != nil {
				return err
			}
		}
		switch decision.Step {
		case CheckWriters:
			evidence.Writers, evidence.OpenFile = r.findWriter(req.observation)
			evidence.AbortedUpload = r.findAbortedUpload(req.observation)
		case CopyFiles:
			if err := r.copyFiles(ctx, req); err != nil {
				return err
			}
		case CompareFiles:
			evidence.ChangedDuringCopy = r.hasChangedSinceScan(req.upload)
		default:
			return r.applyDecision(ctx, req, decision)
		}
		evidence.LastCheck = decision.Step
	}
}

func (r *reconciler) applyDecision(ctx context.Context, req *request, decision Decision) error {
	if decision.UploadLibraries {
		r.intake.enqueueLibraries(req.upload.Contents.Tmpjars...)
	}
	switch decision.Step {
	case Debounce:
		r.setPendingReceipt(req.observation, bundle.Receipt{State: bundle.Waiting, Reason: "for the upload to go quiet"})
		r.requeueAfter(max(decision.Delay-req.unchangedFor, time.Millisecond))
	case Wait:
		r.setWaiting(req.observation, decision.Reason)
		if decision.Delay > 0 {
			r.requeueAfter(decision.Delay)
		}
	case RetryCopy:
		r.intake.options.Log.Error("cannot copy a bundle", "name", r.name, "error", req.evidence.Err)
		r.setPendingReceipt(req.observation, bundle.Receipt{State: bundle.Queued, Reason: "jobdrop cannot take its copy: " + fault.DescribeCause(req.evidence.Err)})
		r.requeueAfter(min(max(req.unchangedFor/2, time.Second), maxPollInterval))
	case Reject:
		r.rejectRequest(req.observation, decision.Reason)
	case Accept:
		r.intake.options.Observer.ObserveStep(r.drop.Dir, settings.StepAdmit, time.Since(req.startedAt))
		r.state.replacements = replacementTracker{}
		return r.acceptRequest(ctx, req)
	}
	return nil
}

// openRequest reads the descriptor and lists the bundle's files. It copies nothing else.
func (r *reconciler) openRequest(ctx context.Context, changes Changes) (*request, error) {
	startedAt, upload := time.Now(), r.newUpload(changes)
	upload.LogicalTime = r.getArrivalTime(changes, upload.EntryFile)
	if pending := r.Record.Pending; pending != nil {
		upload.SiblingScopes = slices.DeleteFunc(slices.Clone(pending.Scopes), func(scope journal.Scope) bool { return !scope.Sibling })
	}
	if changes.HasNewMarker && r.isMarkerOfRejectedRequest(upload.EntryFile) {
		r.Record.Snapshot.Marker, r.IsDirty, changes.HasNewMarker = r.marker.FileStat, true, false
	}
	if err := r.stopRunIfTruncated(ctx, upload.EntryFile); err != nil {
		return nil, err
	}
	if !upload.IsArchive() {
		if err := r.watcher.WaitUntilIndexed(ctx); err != nil {
			return nil, err
		}
	}
	openErr := upload.Open(ctx)
	if files := changes.NewEntryFiles; len(files) > 1 {
		openErr = fault.New(fault.AmbiguousBundle, "%s and %s are both new", files[0].Path, files[1].Path).WithHint("delete one of them")
	}
	req := &request{
		observation: r.observeFiles(upload), changes: changes, startedAt: startedAt,
		isMarked: changes.HasNewMarker && r.marker.Ctime > upload.EntryFile.Ctime-int64(r.drop.GiveUp),
	}
	req.isProvisional = !upload.IsArchive() && (!req.isMarked || r.hasFileAfterMarker(upload))
	if !r.isAnswered(req.observation) {
		r.trackReplacements(req.observation)
	}
	req.evidence = Evidence{
		Settle: r.drop.Settle, UnchangedFor: req.unchangedFor, Err: openErr,
		IsProvenComplete: upload.IsArchive() || req.isMarked && r.isMarkerLast(upload) && !r.state.replacements.sawUnknownName,
	}
	return req, nil
}

// newUpload returns the bundle of the first new entry file, or else of the one that ran last, or else of the newest.
func (r *reconciler) newUpload(changes Changes) *collect.Upload {
	var entryFile safedir.Entry
	for _, entry := range r.EntryFiles {
		if entry.Path == r.Record.Snapshot.Source {
			entryFile = entry
			break
		}
		entryFile = collect.SelectNewer(entryFile, entry)
	}
	if len(changes.NewEntryFiles) > 0 {
		entryFile = changes.NewEntryFiles[0]
	}
	return collect.NewUpload(r.Root, entryFile, jobkind.Select, r.drop.GetCollectOptions(r.name, r.intake.options.Copies, r.intake.options.Site))
}

// getArrivalTime returns when the request for entryFile reached the drop directory. It uses
// ctimes: the uploader sets the mtime, and this process may have been down at the time.
func (r *reconciler) getArrivalTime(changes Changes, entryFile safedir.Entry) time.Time {
	if len(changes.NewEntryFiles) == 0 && !changes.HasNewMarker && r.LastRun != nil {
		return r.LastRun.LogicalTime // the last run's request, admitted again after a change
	}
	ctime := max(entryFile.Ctime, r.marker.Ctime)
	// Moving a directory bundle into the drop changes only the directory's ctime.
	if dir := path.Dir(entryFile.Path); dir != "." {
		if stat, err := r.Root.Stat(dir); err == nil {
			ctime = max(ctime, stat.Ctime)
		}
	}
	return time.Unix(0, min(ctime, time.Now().UnixNano())) // a file server's clock may be ahead
}

// copyFiles makes and verifies the private copies. It puts an error of the bundle's in req.evidence.Err.
func (r *reconciler) copyFiles(ctx context.Context, req *request) error {
	// Copying can take long, and the old flag must be gone meanwhile.
	if !r.Record.PublishedAt.IsZero() {
		r.setPendingReceipt(req.observation, bundle.Receipt{State: bundle.Waiting, Reason: "for its files to be checked"})
		if err := r.intake.publisher.Publish(ctx, &r.Bundle); err != nil {
			return err
		}
	}
	evidence, state := &req.evidence, r.state
	if state.failedArchive != nil && state.failedFingerprint == req.fingerprint {
		req.upload, evidence.Err = state.failedArchive, state.failedArchiveErr
		return nil
	}
	upload := req.upload
	evidence.Err, state.failedArchive = upload.Read(ctx), nil
	if upload.IsArchive() && fault.As(evidence.Err) != nil {
		state.failedArchive, state.failedArchiveErr, state.failedFingerprint = upload, evidence.Err, req.fingerprint
	}
	if evidence.MayGainFiles = upload.MayGainFiles(); evidence.Err == nil {
		evidence.HasNewSiblings = upload.UpdateSiblingScopes()
		req.newSnapshot = journal.Snapshot{Source: upload.EntryFile.Path, Scopes: upload.Scopes, Files: upload.ListFileVersions(), Digest: upload.Contents.ComputeDigest()}
		evidence.IsSameAsLastRun = req.newSnapshot.Digest == r.Record.Snapshot.Digest
		evidence.MissingMarker, evidence.HasProvisionalJob = r.checkMarker(req), r.hasProvisionalJob()
	}
	return nil
}

func (r *reconciler) hasChangedSinceScan(upload *collect.Upload) bool {
	scan, scanErr := collect.ScanScopes(r.Root, upload.Scopes)
	stat, statErr := r.Root.Stat(upload.EntryFile.Path)
	return scanErr != nil || statErr != nil || stat != upload.EntryFile.FileStat || !slices.Equal(scan.Files, upload.Files)
}
