package intake

import (
	"path"
	"slices"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// isMarkerLast reports whether no file of upload can be expected after the marker. rsync and lftp send in name
// order, with subdirectories last, so a file later in that order that is still the last run's may be about to be replaced.
func (r *reconciler) isMarkerLast(upload *collect.Upload) bool {
	snapshot, pending, entryFile := r.Record.Snapshot, r.Record.Pending, upload.EntryFile
	if r.hasFileAfterMarker(upload) {
		return false
	}
	if upload.IsDirectory() {
		return entryFile.FileStat != snapshot.EntryFiles[entryFile.Path].FileStat && (pending == nil || entryFile.FileStat != pending.EntryFile)
	}
	return !slices.ContainsFunc(upload.Files, func(entry safedir.Entry) bool {
		isSentLater := path.Dir(entry.Path) != "." || entry.Path > r.marker.Path
		return isSentLater && entry.FileStat == snapshot.Files[entry.Path].FileStat
	})
}

func (r *reconciler) hasFileAfterMarker(upload *collect.Upload) bool {
	return upload.EntryFile.Ctime > r.marker.Ctime || hasCtimeAfter(upload.Files, r.marker.Ctime)
}

// isMarkerOfRejectedRequest reports whether the marker came with an earlier version of entryFile,
// which was rejected. Such a marker is used up: all files may be arriving again.
func (r *reconciler) isMarkerOfRejectedRequest(entryFile safedir.Entry) bool {
	pending := r.Record.Pending
	return pending != nil && !r.marker.IsRewrittenSince(pending.Marker) && entryFile.IsRewrittenSince(pending.EntryFile)
}

// checkMarker returns why a request whose files are copied needs a marker or a newer one, or nil if it does not.
func (r *reconciler) checkMarker(req *request) *fault.Error {
	isRemote := r.Root.IsRemote()
	reason := req.upload.GetMarkerReason(isRemote)
	if reason == "" {
		return nil
	}
	markerPath, dataFiles := r.name+bundle.ReadySuffix, req.upload.ListDataFiles()
	if req.isMarked {
		if index := slices.IndexFunc(dataFiles, r.isWrittenAfterMarker); index >= 0 {
			return fault.New(fault.NotReady, "%s was written after %s, so it may be cut short", dataFiles[index].Path, r.marker.Path).
				WithHint("send %s again, last", markerPath)
		}
		return nil
	}
	// A request that is admitted again for a new jar keeps the marker that it had.
	isReadmitted := len(req.changes.NewEntryFiles) == 0 && (isUnsubmitted(r.LastRun, r.name) || r.LastRun != nil && r.LastRun.Provisional)
	hasNewData := slices.ContainsFunc(dataFiles, func(file collect.DataFile) bool { return file.SHA256 != r.Record.Snapshot.Files[file.Path].SHA256 })
	if isReadmitted && !hasNewData && !r.drop.RequireReady && !isRemote {
		return nil
	}
	return fault.New(fault.NotReady, "%s has not arrived, and %s", markerPath, reason).WithHint("send it, empty, after the bundle's other files")
}

// isWrittenAfterMarker reports whether file changed after the marker with no evidence that its upload ended. The only
// evidence is an mtime that the transfer cannot have left, because the uploader set it afterwards. A rename is
// none: ProFTPD and Pure-FTPd rename an aborted upload too, and so does rsync --partial, with the mtime 0.
func (r *reconciler) isWrittenAfterMarker(file collect.DataFile) bool {
	hasSourceMtime := file.Mtime != 0 && (file.Mtime <= r.marker.Ctime || file.Mtime > file.Ctime)
	return file.Ctime > r.marker.Ctime && (!hasSourceMtime || file.Ctime > r.marker.Ctime+int64(r.drop.GiveUp))
}
