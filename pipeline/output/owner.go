package output

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
)

// maxClockSkew allows for a NameNode whose clock differs from this host's.
const maxClockSkew = time.Minute

const (
	successMarker      = "_SUCCESS"
	temporaryDirectory = "_temporary"
	logsDirectory      = "_logs"
)

var (
	// historyFilePattern matches the files that a JobTracker writes and closes after the job has ended.
	historyFilePattern = regexp.MustCompile(`(^|/)_logs/history/[^/]*job_\d+_\d+[^/]*$`)
	// taskFilePattern matches what FileOutputFormat, MultipleOutputs and MapFileOutputFormat name after a task.
	taskFilePattern = regexp.MustCompile(`(part|-[mr])-\d{5}`)
	// parquetSummaryFiles are written by Parquet's output committer after successMarker.
	parquetSummaryFiles = []string{"_metadata", "_common_metadata"}
)

// isFrameworkEntry reports whether name, relative to an output, is in its _logs or _temporary.
func isFrameworkEntry(name string) bool {
	topLevelName, _, _ := strings.Cut(name, "/")
	return topLevelName == logsDirectory || topLevelName == temporaryDirectory
}

// outputOwner is the journal's evidence of what one run wrote to an output.
type outputOwner struct {
	run      *journal.Run
	complete bool                  // a result, as opposed to what an unsuccessful run left behind
	listing  []journal.OutputEntry // sorted by name; empty for a run of journal format 1
}

// findOutputOwner returns the last run of drop that wrote qualifiedPath, or nil. It does not load the listing.
func findOutputOwner(ctx context.Context, j *journal.Journal, drop, qualifiedPath string, hasOnlyFrameworkEntries bool) (*outputOwner, error) {
	owner := &outputOwner{}
	record, err := j.FindOutput(ctx, drop, qualifiedPath)
	if err == nil && record != nil {
		owner.complete = record.Complete
		owner.run, err = j.GetRun(ctx, record.Run)
	} else if err == nil {
		if hasOnlyFrameworkEntries {
			owner.run, err = j.FindLastFailure(ctx, drop, qualifiedPath)
		}
		if err == nil && (owner.run == nil || owner.run.GetAttempt().Output.IsReplacement()) {
			owner.complete = true
			owner.run, err = j.FindLastWriter(ctx, drop, qualifiedPath)
		}
		if owner.run != nil && !owner.run.GetAttempt().Output.Unlisted {
			owner.run = nil // only a run of format 1 may be the owner without a listing
		}
	}
	if err != nil || owner.run == nil {
		return nil, retry.Mark(err)
	}
	return owner, nil
}

// classifyTree lists root and separates the entries that the owner's run wrote from the others.
func (o *outputOwner) classifyTree(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, root string) (owned, foreign []treeEntry, err error) {
	entries, err := listTree(ctx, fsys, root)
	if err != nil {
		return nil, nil, err
	}
	if o.listing, err = j.ListOutputEntries(ctx, o.run.Number); err != nil {
		return nil, nil, retry.Mark(err)
	}
	owned = entries[:0]
	for _, entry := range entries {
		if o.ownsEntry(entry) {
			owned = append(owned, entry)
		} else {
			foreign = append(foreign, entry)
		}
	}
	return owned, foreign, nil
}

func (o *outputOwner) ownsEntry(entry treeEntry) bool {
	switch {
	case len(o.listing) == 0:
		return o.run.GetAttempt().Output.Unlisted && o.matchesRunTimes(entry)
	case o.complete || entry.IsDir || o.run.GetAttempt().Job.Driver || isFrameworkEntry(entry.Name):
		return o.matchesListing(entry)
	}
	// A job that did not commit wrote only task files: any other was added while it ran.
	_, committed := o.findEntry(successMarker)
	return (committed || taskFilePattern.MatchString(entry.Name)) && o.matchesListing(entry)
}

func (o *outputOwner) findEntry(name string) (journal.OutputEntry, bool) {
	index, found := slices.BinarySearchFunc(o.listing, name, func(entry journal.OutputEntry, name string) int { return strings.Compare(entry.Name, name) })
	if !found {
		return journal.OutputEntry{}, false
	}
	return o.listing[index], true
}

func (o *outputOwner) matchesListing(entry treeEntry) bool {
	recorded, found := o.findEntry(entry.Name)
	switch {
	case !found || recorded.IsDir != entry.IsDir:
		return false
	case entry.IsDir:
		// Every job creates the same empty directories first, so only the mtime identifies their owner.
		return o.complete || !entry.isEmptyDir || recorded.ModifiedMillis == 0 || recorded.ModifiedMillis == entry.ModifiedMillis
	}
	return recorded == entry.OutputEntry || historyFilePattern.MatchString(entry.Name)
}

// matchesRunTimes is the rule for a run of journal format 1, which has no listing. Apart from the names
// that Hadoop writes itself it allows no clock skew: a wrong refusal is better than a wrong deletion.
func (o *outputOwner) matchesRunTimes(entry treeEntry) bool {
	times, span := o.run.Times, o.run.GetAttempt().Output.Result
	isWithin := func(from, to time.Time) bool {
		return from.UnixMilli() <= entry.ModifiedMillis && entry.ModifiedMillis <= to.UnixMilli()
	}
	switch {
	case entry.Name == "" && entry.IsDir && (o.complete || !entry.isEmptyDir):
		return true
	case historyFilePattern.MatchString(entry.Name), o.complete && path.Base(entry.Name) == successMarker && entry.Size == 0:
		return isWithin(times.Taken.Add(-maxClockSkew), times.Finished.Add(maxClockSkew))
	case !o.complete && entry.Name != "" && !isFrameworkEntry(entry.Name):
		return false
	case !strings.Contains(entry.Name, "/") && !hpath.HasHiddenName(entry.Name) && !span.IsZero():
		return isWithin(span.From, span.To)
	case entry.IsDir && !entry.isEmptyDir:
		return true // its children decide
	case entry.owner != o.run.User:
		return false
	case !o.complete:
		return isWithin(times.Taken, times.Finished.Add(KilledWriteDelay))
	}
	return isWithin(times.Taken, times.Finished) || isWithin(span.From, span.To)
}

// pickForeignPath returns the path of the entry that best explains a refusal: a file, if there is one.
func pickForeignPath(root string, foreign []treeEntry) string {
	index := max(0, slices.IndexFunc(foreign, func(entry treeEntry) bool { return !entry.IsDir }))
	return path.Join(root, foreign[index].Name)
}

func saveListing(ctx context.Context, j *journal.Journal, run int64, entries []treeEntry) error {
	listing := make([]journal.OutputEntry, len(entries))
	for i, entry := range entries {
		listing[i] = entry.OutputEntry
	}
	return retry.Mark(j.SaveOutputEntries(ctx, run, listing))
}

// findLastWriteMillis returns the latest mtime that run's job can have given to a data file.
func findLastWriteMillis(run *journal.Run, entries []treeEntry) int64 {
	markerIndex := slices.IndexFunc(entries, func(entry treeEntry) bool { return entry.Name == successMarker })
	if markerIndex >= 0 && !run.GetAttempt().Job.Driver { // a driver may write after its job has committed
		return entries[markerIndex].ModifiedMillis
	}
	return cmp.Or(run.GetAttempt().DecidedAt, time.Now()).Add(maxClockSkew).UnixMilli()
}

// recordOutput journals entries as what run's job wrote directly to its output. It omits
// the entries of other users, and those that changed after the job had ended.
func recordOutput(ctx context.Context, j *journal.Journal, run *journal.Run, entries []treeEntry, complete bool) error {
	lastWriteMillis := findLastWriteMillis(run, entries)
	entries = slices.DeleteFunc(entries, func(entry treeEntry) bool {
		isLate := entry.ModifiedMillis > lastWriteMillis && (!entry.IsDir || entry.isEmptyDir)
		return isLate && !historyFilePattern.MatchString(entry.Name) && !slices.Contains(parquetSummaryFiles, entry.Name) || entry.owner != run.User
	})
	if len(entries) == 0 {
		return nil
	}
	if err := saveListing(ctx, j, run.Number, entries); err != nil {
		return err
	}
	return retry.Mark(j.SaveOutput(ctx, journal.OutputRecord{
		Run: run.Number, Drop: run.Drop, Path: run.GetAttempt().Report.OutputURI, Complete: complete, HasData: slices.ContainsFunc(entries, treeEntry.isDataFile),
	}))
}

// recordIncompleteOutput journals what a run that did not succeed left in its output, so that the next run may delete it.
func recordIncompleteOutput(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, run *journal.Run, isOutcomeUnknown bool) error {
	if record, err := j.GetOutput(ctx, run.Number); record != nil || err != nil {
		return retry.Mark(err)
	}
	entries, err := listTree(ctx, fsys, run.GetAttempt().Output.Path)
	if err != nil {
		return ignoreNotExist(err)
	}
	isUncommitted := slices.ContainsFunc(entries, func(entry treeEntry) bool { return entry.Name == temporaryDirectory })
	hasData := slices.ContainsFunc(entries, treeEntry.isDataFile)
	if isOutcomeUnknown && !isUncommitted && hasData {
		return nil // this may be a complete result
	}
	isMarked := slices.ContainsFunc(entries, func(entry treeEntry) bool { return entry.Name == successMarker && entry.owner == run.User })
	err = recordOutput(ctx, j, run, entries, false)
	if err == nil && isMarked && hasData && run.GetAttempt().Error != nil && run.GetAttempt().Error.Code == fault.BundleChanged {
		// The job ran on an incomplete upload, and other programs poll for the marker.
		return fsys.RemoveEntry(ctx, path.Join(run.GetAttempt().Output.Path, successMarker))
	}
	return err
}
