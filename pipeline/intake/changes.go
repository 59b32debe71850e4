package intake

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
)

// fileChange is how a file differs from its version in the snapshot.
type fileChange int

const (
	fileUnchanged fileChange = iota // at most a chmod, or a restore that preserved the mtime
	fileTouched                     // the same bytes with a new mtime
	fileModified
)

// detectChanges compares the name's files with r.Record.Snapshot. It examines members only if no entry file is new.
func (r *reconciler) detectChanges(ctx context.Context) (changes Changes, err error) {
	snapshot, hasMarker := &r.Record.Snapshot, r.marker.Path != ""
	for _, entry := range r.EntryFiles {
		written := []safedir.Entry{entry}
		if !r.isResent(entry, snapshot.EntryFiles[entry.Path].FileStat) {
			if written, _, err = r.compareFiles(ctx, written, snapshot.EntryFiles); err != nil {
				return changes, err
			}
		}
		changes.NewEntryFiles = append(changes.NewEntryFiles, written...)
	}
	changes.HasNewMarker = hasMarker && (r.isResent(r.marker, snapshot.Marker) || r.marker.Mtime != snapshot.Marker.Mtime || snapshot.Marker.Inode == 0)

	written := changes.NewEntryFiles
	if len(written) == 0 && len(r.EntryFiles) > 0 {
		if written, err = r.detectMemberChanges(ctx, &changes); err != nil {
			return changes, err
		}
	}
	// A marker with its old mtime counts if it follows other written files. A restore can make a shared
	// or touched member appear written, so after those the sender must have deleted the flag too.
	if hasMarker && r.marker.IsRewrittenSince(snapshot.Marker) && len(written) > 0 && !hasCtimeAfter(written, r.marker.Ctime) {
		changes.HasNewMarker = changes.HasNewMarker || len(changes.NewEntryFiles) > 0 || changes.OwnMember.Path != "" || !r.HasFlag()
	}
	if hasMarker && !changes.HasNewMarker && r.marker.FileStat != snapshot.Marker {
		snapshot.Marker, r.IsDirty = r.marker.FileStat, true
	}
	return changes, nil
}

// detectMemberChanges sets the fields of changes that describe members, and returns the touched and modified members.
func (r *reconciler) detectMemberChanges(ctx context.Context, changes *Changes) (written []safedir.Entry, err error) {
	snapshot := &r.Record.Snapshot
	scan, err := collect.ScanScopes(r.Root, snapshot.Scopes)
	if err != nil && toUserError(err) == nil { // the next admission reports a user error
		return nil, err
	}
	if snapshot.Files == nil {
		snapshot.Files = map[string]journal.FileVersion{}
	}
	if written, changes.ModifiedMembers, err = r.compareFiles(ctx, scan.Files, snapshot.Files); err != nil {
		return nil, err
	}
	slices.SortFunc(changes.ModifiedMembers, func(a, b safedir.Entry) int { return cmp.Compare(b.Ctime, a.Ctime) })
	for _, member := range changes.ModifiedMembers {
		if isShared, err := r.journal.IsUsedByOtherBundle(ctx, r.drop.Dir, r.name, member.Path); err != nil || !isShared {
			changes.OwnMember = member
			return written, err
		}
	}
	if isProvisional(r.LastRun, r.name) && len(changes.ModifiedMembers) == 0 {
		if err := r.watcher.WaitUntilIndexed(ctx); err != nil {
			return nil, err
		}
		changes.HasTempFile = r.hasPendingReplacement(scan)
	}
	return written, nil
}

// isResent reports whether an entry file or marker was written after the sender deleted the
// flag. That is a request even with the old bytes and mtime, as from scp -p.
func (r *reconciler) isResent(entry safedir.Entry, old safedir.FileStat) bool {
	if !r.watcher.WasRewritten(entry, old) {
		return false
	}
	if !r.isFlagDeleted() {
		r.watcher.ClearWriteEvent(entry.Path)
		return false
	}
	return true
}

// compareFiles returns the entries that are touched or modified, and those that are modified.
// It updates the status in versions of the others, so that they are not hashed again.
func (r *reconciler) compareFiles(ctx context.Context, entries []safedir.Entry, versions map[string]journal.FileVersion) (written, modified []safedir.Entry, err error) {
	for _, entry := range entries {
		old := versions[entry.Path]
		switch change, err := r.compareFile(ctx, entry, old); {
		case err != nil:
			return nil, nil, err
		case change == fileModified:
			written, modified = append(written, entry), append(modified, entry)
		case change == fileTouched:
			written = append(written, entry)
		case entry.FileStat != old.FileStat:
			versions[entry.Path], r.IsDirty = journal.FileVersion{FileStat: entry.FileStat, SHA256: old.SHA256}, true
		}
	}
	return written, modified, nil
}

func (r *reconciler) compareFile(ctx context.Context, entry safedir.Entry, old journal.FileVersion) (fileChange, error) {
	ifSameBytes := fileUnchanged
	if entry.Mtime != old.Mtime {
		ifSameBytes = fileTouched
	}
	switch {
	case entry.FileStat == old.FileStat:
		return fileUnchanged, nil
	case entry.Size != old.Size || old.Inode == 0 || old.SHA256 == "" && ifSameBytes == fileTouched:
		return fileModified, nil
	case old.SHA256 == "":
		return fileUnchanged, nil
	case r.Root.GetWriterState(entry.Path) == safedir.HasWriter:
		return fileModified, nil
	}
	digest, err := r.intake.options.Copies.ComputeDigest(ctx, collect.NewSource(r.Root, entry))
	switch {
	case errors.Is(err, fs.ErrPermission) || fault.As(err) != nil && entry.Inode == old.Inode:
		return ifSameBytes, nil // a chmod that denies the daemon access, or a backup's hard link
	case errors.Is(err, store.ErrChanged) || fault.As(err) != nil || err == nil && digest != old.SHA256:
		return fileModified, nil //nolint:nilerr // admission gets the same error, and reports it
	}
	return ifSameBytes, err
}

// consumeControlFiles records that the current entry files and marker have had their answer.
func (r *reconciler) consumeControlFiles() {
	snapshot := &r.Record.Snapshot
	if snapshot.EntryFiles == nil {
		snapshot.EntryFiles = map[string]journal.FileVersion{}
	}
	for _, entry := range r.EntryFiles {
		r.watcher.ClearWriteEvent(entry.Path)
		if snapshot.EntryFiles[entry.Path].FileStat != entry.FileStat {
			snapshot.EntryFiles[entry.Path] = journal.FileVersion{FileStat: entry.FileStat}
		}
	}
	if r.marker.Path != "" {
		r.watcher.ClearWriteEvent(r.marker.Path)
		snapshot.Marker = r.marker.FileStat
	}
	r.IsDirty = true
}
