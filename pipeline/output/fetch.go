package output

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// maxConcurrentDownloads is the number of a result's files that are read concurrently.
const maxConcurrentDownloads = 8

// FetchTempPrefix starts the hidden name of every fetched result.
const FetchTempPrefix = safedir.TempPrefix + "output-"

// GetFetchTempName returns the hidden name that a run's result has until it is published.
func GetFetchTempName(runToken string) string { return FetchTempPrefix + runToken }

// GetFetchedName returns the name under which the result of a bundle name is published, or "" if it is not fetched.
func GetFetchedName(name string, mode bundle.FetchMode) string {
	switch mode {
	case bundle.FetchDirectory:
		return name + bundle.OutputSuffix
	case bundle.FetchText:
		return name + bundle.OutputTextSuffix
	}
	return ""
}

// fetchListing has the files and directories of an output. Each directory precedes its children.
type fetchListing struct {
	entries   []hadoop.FileInfo
	byteCount int64
}

// addDir lists dir recursively. It skips _logs, which contains the job's full configuration.
func (l *fetchListing) addDir(ctx context.Context, fsys hadoop.FileSystem, dir string) error {
	return fsys.List(ctx, dir, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		for _, entry := range slices.DeleteFunc(page, isFrameworkDir) {
			l.entries, l.byteCount = append(l.entries, entry), l.byteCount+entry.Size
			if len(l.entries) > settings.MaxFetchFiles || l.byteCount > settings.MaxFetchBytes {
				return fmt.Errorf("fetch_output: it exceeds the limit of %d GiB or %d files", settings.MaxFetchBytes>>30, settings.MaxFetchFiles)
			}
			if entry.IsDir {
				if err := l.addDir(ctx, fsys, entry.Path); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

var errFetchRemoved = retry.Mark(errors.New("the result was deleted from the drop directory while it was being fetched"))

// Fetch downloads the result of run into dropDir, under GetFetchTempName(run.Token).
func Fetch(ctx context.Context, fsys hadoop.FileSystem, dropDir *safedir.Dir, run *journal.Run) error {
	var listing fetchListing
	dir, tempName, isText := run.GetAttempt().Output.Path, GetFetchTempName(run.Token), run.GetStep().Fetch == bundle.FetchText
	err := errors.Join(listing.addDir(ctx, fsys, dir), dropDir.RemoveAll(tempName))
	if err == nil && isText {
		err = fetchText(ctx, fsys, dropDir, dir, tempName, listing.entries)
	} else if err == nil {
		err = fetchDirectory(ctx, fsys, dropDir, dir, tempName, listing.entries)
	}
	// A sender's rsync --delete removes files that are not in its source.
	isMissing := func(name string) bool {
		_, err := dropDir.Stat(name)
		return err != nil
	}
	isEntryMissing := func(entry hadoop.FileInfo) bool { return isMissing(getFetchedPath(dir, tempName, entry)) }
	if err == nil && (isMissing(tempName) || !isText && slices.ContainsFunc(listing.entries, isEntryMissing)) {
		err = errFetchRemoved
	}
	if err != nil {
		_ = dropDir.RemoveAll(tempName) // garbage collection is the fallback
	}
	return err
}

func getFetchedPath(dir, tempName string, entry hadoop.FileInfo) string {
	if entry.Path == dir { // a driver may write a single file
		return path.Join(tempName, path.Base(dir))
	}
	return path.Join(tempName, strings.TrimPrefix(entry.Path, dir))
}

func fetchDirectory(ctx context.Context, fsys hadoop.FileSystem, dropDir *safedir.Dir, dir, tempName string, entries []hadoop.FileInfo) error {
	if err := dropDir.Mkdir(tempName); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentDownloads)
	for _, entry := range entries {
		local := getFetchedPath(dir, tempName, entry)
		if !entry.IsDir {
			group.Go(func() error {
				return CreateFile(dropDir, local, func(file *os.File) error { return downloadFile(ctx, fsys, entry, file) })
			})
		} else if err := dropDir.Mkdir(local); err != nil {
			return errors.Join(err, group.Wait())
		}
	}
	return group.Wait()
}

// fetchText joins the files that a job would read as input, in the order of their names.
func fetchText(ctx context.Context, fsys hadoop.FileSystem, dropDir *safedir.Dir, dir, tempName string, entries []hadoop.FileInfo) error {
	return CreateFile(dropDir, tempName, func(file *os.File) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(maxConcurrentDownloads)
		var offset int64
		for _, entry := range entries {
			if !entry.IsDir && !hpath.HasHiddenName(strings.TrimPrefix(entry.Path, dir)) {
				part := io.NewOffsetWriter(file, offset)
				offset += entry.Size
				group.Go(func() error { return downloadFile(ctx, fsys, entry, &textWriter{target: part, entry: entry}) })
			}
		}
		return group.Wait()
	})
}

// CreateFile creates name in a drop directory, calls fill, and syncs the file.
func CreateFile(dropDir *safedir.Dir, name string, writeContent func(*os.File) error) error {
	file, err := dropDir.Create(name)
	if err != nil {
		return err
	}
	if err = writeContent(file); err == nil {
		err = file.Sync() // the copy in HDFS may be deleted next
	}
	return errors.Join(err, file.Close())
}

func downloadFile(ctx context.Context, fsys hadoop.FileSystem, entry hadoop.FileInfo, to io.Writer) error {
	if entry.Size == 0 {
		return nil
	}
	from, err := fsys.Open(ctx, entry.Path)
	if err != nil {
		return err
	}
	defer from.Close()
	if _, err := io.CopyN(to, from, entry.Size); err != nil {
		return fmt.Errorf("read %s: %w", entry.Path, err)
	}
	return nil
}
