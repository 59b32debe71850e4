package intake

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/watcher"
)

// An aborted upload under a temporary name leaves the old file intact.
// Only the temporary file shows that the bundle is part old and part new.

// replacementTracker remembers the files whose replacement was seen in progress,
// because rsync deletes its temporary file when it is interrupted.
type replacementTracker struct {
	entryFile, marker safedir.FileStat            // a change to either resets the tracker
	targets           map[string]safedir.FileStat // each file's old status; zero if it did not exist
	sawUnknownName    bool                        // findUnknownTempFile had a result, so the rename may follow the marker
}

// listTempFiles returns the temporary files, not among entries, whose final name is that of an entry or a scope.
func (r *reconciler) listTempFiles(entries []safedir.Entry, scopes []journal.Scope) (tempFiles []safedir.Entry) {
	var names []string
	for _, entry := range entries {
		names = append(names, r.watcher.ListTempFiles(entry.Path)...)
	}
	for _, scope := range scopes {
		names = append(names, r.watcher.ListTempFiles(scope.Path)...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if stat, err := r.Root.Stat(name); err == nil && !slices.ContainsFunc(entries, func(entry safedir.Entry) bool { return entry.Path == name }) {
			tempFiles = append(tempFiles, safedir.Entry{Path: name, FileStat: stat})
		}
	}
	return tempFiles
}

// findWriter returns the highest WriterState among the files of o and their possible replacements, and the file that has it.
func (r *reconciler) findWriter(o observation) (highest safedir.WriterState, file string) {
	for _, entry := range o.entries {
		if entry == r.marker {
			continue
		}
		if state := r.Root.GetWriterState(entry.Path); state > highest {
			highest, file = state, entry.Path
		}
	}
	if tempFile := r.findUnknownTempFile(o.upload, time.Now().Add(r.drop.Settle-o.unchangedFor)); tempFile != "" && highest != safedir.HasWriter {
		r.state.replacements.sawUnknownName = true
		return safedir.HasWriter, tempFile
	}
	return highest, file
}

// findUnknownTempFile returns the path of a file that is open for writing and may be about to replace
// one of upload under a name of no known format, or "" if there is none. An anonymous file may be
// any sender's, so it counts only if it appeared before cutoff: a busy drop must not starve a bundle.
func (r *reconciler) findUnknownTempFile(upload *collect.Upload, cutoff time.Time) string {
	if upload.IsArchive() {
		return ""
	}
	if isProvisional(r.LastRun, r.name) && r.LastRun.GetAttempt().DecidedAt.After(cutoff) {
		cutoff = r.LastRun.GetAttempt().DecidedAt
	}
	for _, active := range r.watcher.ListActiveFiles() {
		_, isControlFile := collect.ParseControlFile(active.Path)
		_, isMember := slices.BinarySearchFunc(upload.Files, active.Path, func(entry safedir.Entry, file string) int { return strings.Compare(entry.Path, file) })
		if isControlFile || isMember || watcher.IsPartial(active.Path) {
			continue
		}
		dir, isAnonymous := path.Dir(active.Path), active.FirstSeen.Before(cutoff) && watcher.IsAnonymous(active.Path)
		mayReplace := func(entry safedir.Entry) bool {
			return isAnonymous && path.Dir(entry.Path) == dir || watcher.IsNamedAfter(active.Path, entry.Path)
		}
		if (mayReplace(upload.EntryFile) || slices.ContainsFunc(upload.Files, mayReplace)) && r.Root.GetWriterState(active.Path) == safedir.HasWriter {
			return active.Path
		}
	}
	return ""
}

// hasPendingReplacement reports whether the replacement of a file of the last run has begun under
// a temporary name and has not been renamed. scan covers the run's scopes.
func (r *reconciler) hasPendingReplacement(scan collect.ScanResult) bool {
	upload := r.newUpload(Changes{})
	upload.Scopes, upload.ScanResult = r.Record.Snapshot.Scopes, scan
	o := observation{entries: r.listEntries(upload), upload: upload}
	r.trackReplacements(o)
	return r.findAbortedUpload(o) != nil || r.findUnknownTempFile(upload, time.Time{}) != ""
}

// trackReplacements records the target of each temporary file in o that is open for writing.
func (r *reconciler) trackReplacements(o observation) {
	tracker := &r.state.replacements
	if tracker.entryFile != o.upload.EntryFile.FileStat || tracker.marker != r.marker.FileStat {
		*tracker = replacementTracker{entryFile: o.upload.EntryFile.FileStat, marker: r.marker.FileStat, targets: map[string]safedir.FileStat{}}
	}
	for _, entry := range o.entries {
		target := watcher.GetFinalName(entry.Path)
		if target == entry.Path || watcher.IsHidden(target) || watcher.IsPartial(entry.Path) {
			continue
		}
		// The target is read first: if there is still a writer afterwards, it had not been replaced.
		old, _ := r.Root.Stat(target)
		if old.Inode == 0 && path.Base(entry.Path) == "."+path.Base(target) {
			continue // any dot-file, such as an editor's, has the format of NiFi's temporary names
		}
		if r.Root.GetWriterState(entry.Path) == safedir.HasWriter {
			tracker.targets[target] = old
		}
	}
}

// findAbortedUpload returns an error that names a file of o whose upload began and did not end, or nil.
func (r *reconciler) findAbortedUpload(o observation) *fault.Error {
	for _, entry := range o.entries {
		if !watcher.IsPartial(entry.Path) || entry.Ctime < o.upload.EntryFile.Ctime-int64(r.drop.GiveUp) {
			continue
		}
		if target, _ := r.Root.Stat(watcher.GetFinalName(entry.Path)); target.Ctime <= entry.Ctime {
			return fault.New(fault.NotReady, "%s is an upload that has not ended", entry.Path).WithHint("resume it, or delete it")
		}
	}
	targets := r.state.replacements.targets
	for _, target := range slices.Sorted(maps.Keys(targets)) {
		if stat, _ := r.Root.Stat(target); stat == targets[target] {
			return fault.New(fault.NotReady, "the upload of %s broke off", target).WithHint("send it again, or send the descriptor again to run without the new file")
		}
	}
	return nil
}
