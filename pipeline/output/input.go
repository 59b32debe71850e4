package output

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
)

// TrimOwnedURI returns the path of a qualified path, if it is on fsys.
func TrimOwnedURI(fsys hadoop.FileSystem, qualifiedPath string) (name string, isOwned bool) {
	authority, name, _ := strings.Cut(strings.TrimPrefix(qualifiedPath, "hdfs://"), "/")
	return "/" + name, fsys.Owns(authority)
}

// CheckIncompleteInput refuses patterns that would read a file that an unsuccessful run, of any drop, left
// behind. It changes nothing, and returns the runs whose recorded output no longer exists.
func CheckIncompleteInput(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, patterns []string) (obsoleteRuns []int64, err error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	records, err := j.ListIncompleteOutputs(ctx)
	if err != nil {
		return nil, retry.Mark(err)
	}
	for _, record := range records {
		root, isOwned := TrimOwnedURI(fsys, record.Path)
		if !isOwned || !hpath.AnyOverlapsDir(patterns, root) {
			continue
		}
		entries, err := listTree(ctx, fsys, root)
		if errors.Is(err, fs.ErrNotExist) {
			obsoleteRuns = append(obsoleteRuns, record.Run)
		} else if retry.IsRetryable(err) || ctx.Err() != nil { // what this user cannot list, the job cannot read
			return nil, err
		}
		owner := outputOwner{}
		if owner.listing, err = j.ListOutputEntries(ctx, record.Run); err != nil {
			return nil, retry.Mark(err)
		}
		for _, entry := range entries {
			if file := path.Join(root, entry.Name); entry.isDataFile() && owner.matchesListing(entry) && hpath.AnyOverlapsDir(patterns, file) {
				return nil, fault.New(fault.BadInput, "input %s is part of the incomplete output of run %d, which did not succeed", file, record.Run).
					WithHint("run the job that writes %s again, or delete that directory", root)
			}
		}
	}
	return obsoleteRuns, nil
}
