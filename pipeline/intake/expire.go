package intake

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// ExpireBundles removes the files and records of the bundles whose flag was written between from and to.
func (in *Intake) ExpireBundles(ctx context.Context, from, to time.Time) error {
	return in.forEachPublished(ctx, from, to, (*reconciler).expireBundle)
}

// DeleteMissingBundles deletes the record of each bundle whose flag was written before a cutoff time,
// and that its sender has removed.
func (in *Intake) DeleteMissingBundles(ctx context.Context, before time.Time) error {
	return in.forEachPublished(ctx, time.Time{}, before, func(r *reconciler, ctx context.Context) error {
		if _, err := r.Root.Stat(r.Record.Fetched); len(r.EntryFiles) > 0 || r.marker.Path != "" || r.cancel.Path != "" || err == nil {
			return nil
		}
		return r.journal.DeleteBundle(ctx, r.drop.Dir, r.name)
	})
}

// forEachPublished calls visit for each bundle whose current flag was written between from and to. It returns the first error.
func (in *Intake) forEachPublished(ctx context.Context, from, to time.Time, visit func(*reconciler, context.Context) error) error {
	names, err := in.options.Journal.ListNamesPublishedBetween(ctx, in.options.Drop.Dir, from, to)
	for index := 0; index < len(names) && ctx.Err() == nil; index++ {
		startedAt := time.Now()
		err = cmp.Or(err, in.reconcileNow(ctx, names[index], func(r *reconciler) error {
			switch publishedAt := r.Record.PublishedAt; {
			case publishedAt.IsZero() || publishedAt.UnixMilli() > to.UnixMilli():
			case len(r.runner.ListUnfinishedRuns(r.name, r.Record.Run)) > 0:
				// The receipt's active_runs is the sender's only view of them.
			case !r.IsInOriginalDir() && time.Since(publishedAt) < journal.EvidenceRetention:
				// Without its record, a bundle whose file system is unmounted would run again after the next mount.
			default:
				return visit(r, ctx)
			}
			return nil
		}))
		_ = retry.Sleep(ctx, time.Since(startedAt), nil) // leaves at least half of the time to new bundles
	}
	return err
}

// expireBundle removes the marker and entry files first, so that what a crash leaves is no request.
func (r *reconciler) expireBundle(ctx context.Context) error {
	members, err := r.listExpiredMembers(ctx)
	if err != nil {
		return err
	}
	for _, entry := range slices.Concat([]safedir.Entry{r.marker}, r.EntryFiles, members, []safedir.Entry{r.cancel}) {
		if stat, err := r.Root.Stat(entry.Path); err != nil || stat != entry.FileStat {
			continue
		}
		if err := r.Root.Remove(entry.Path); err != nil {
			return err
		}
		for dir := path.Dir(entry.Path); hpath.IsWithin(dir, r.name); dir = path.Dir(dir) {
			_ = r.Root.Remove(dir) // fails unless it is empty
		}
	}
	if err := errors.Join(r.intake.publisher.ClearOutcome(ctx, &r.Bundle), r.DeleteHiddenResult(r.LastRun), r.Root.Remove(r.GetReceiptPath())); err != nil {
		return err
	}
	r.intake.options.Log.Info("bundle removed after keep", "name", r.name)
	return r.journal.DeleteBundle(ctx, r.drop.Dir, r.name)
}

// listExpiredMembers returns the members that are unchanged since the bundle's final receipt, and that no other bundle needs.
func (r *reconciler) listExpiredMembers(ctx context.Context) ([]safedir.Entry, error) {
	scopes := r.Record.Snapshot.Scopes
	isUnchanged := func(entry safedir.Entry) bool { return entry.FileStat == r.Record.Snapshot.Files[entry.Path].FileStat }
	if rejected := r.Record.Pending; rejected != nil && len(rejected.Scopes) > 0 {
		scopes = rejected.Scopes
		isUnchanged = func(entry safedir.Entry) bool { return entry.Ctime < rejected.Receipt.Times.Finished.UnixNano() }
	}
	scan, _ := collect.ScanScopes(r.Root, scopes) // files after an error are not removed
	var members []safedir.Entry
	for _, entry := range scan.Files {
		if isNeeded, err := r.isNeededByOtherBundle(ctx, entry.Path); err != nil {
			return nil, err
		} else if !isNeeded && isUnchanged(entry) {
			members = append(members, entry)
		}
	}
	return members, nil
}

func (r *reconciler) isNeededByOtherBundle(ctx context.Context, file string) (bool, error) {
	if isUsed, err := r.journal.IsUsedByOtherBundle(ctx, r.drop.Dir, r.name, file); err != nil || isUsed {
		return isUsed, err
	}
	// The journal lists the files of a pattern or a directory only once its bundle is accepted.
	names, err := r.journal.ListBundlesUsingFile(ctx, r.drop.Dir, file)
	for _, name := range names {
		other, err := r.journal.GetBundle(ctx, r.drop.Dir, name)
		if err != nil || name != r.name && other.Pending != nil && collect.IsInScopes(other.Pending.Scopes, file) {
			return err == nil, err
		}
	}
	return false, err
}
