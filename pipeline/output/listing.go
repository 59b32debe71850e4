package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/journal"
)

const (
	// maxOutputEntries is the maximum number of files and directories in a recorded output.
	maxOutputEntries = 1_000_000
	// maxNamespaceCalls is the maximum number of concurrent renames or deletes for one output.
	maxNamespaceCalls = 32
)

var errOutputTooLarge = fmt.Errorf("the output exceeds the limit of %d files and directories", maxOutputEntries)

// treeEntry is a file or directory of an output, as it is in HDFS now.
type treeEntry struct {
	journal.OutputEntry
	owner      string
	isEmptyDir bool
}

func (e treeEntry) isDataFile() bool { return !e.IsDir && !hpath.HasHiddenName(e.Name) }

// listTree returns root and everything below it, sorted by name. The error matches fs.ErrNotExist if root is missing.
func listTree(ctx context.Context, fsys hadoop.FileSystem, root string) ([]treeEntry, error) {
	newEntry := func(info hadoop.FileInfo) treeEntry {
		name := strings.TrimPrefix(strings.TrimPrefix(info.Path, root), "/")
		return treeEntry{OutputEntry: journal.OutputEntry{Name: name, IsDir: info.IsDir, Size: info.Size, ModifiedMillis: info.Modified.UnixMilli()}, owner: info.Owner}
	}
	info, err := fsys.Stat(ctx, root)
	if err != nil {
		return nil, err
	}
	entries := []treeEntry{newEntry(info)}
	var entryCount atomic.Int64
	for levelStart := 0; levelStart < len(entries); {
		var directories []*treeEntry
		for ; levelStart < len(entries); levelStart++ {
			if entries[levelStart].IsDir {
				directories = append(directories, &entries[levelStart])
			}
		}
		nextLevel, err := hpath.FlatMapParallel(ctx, directories, func(ctx context.Context, dir *treeEntry) (children []treeEntry, err error) {
			err = fsys.List(ctx, path.Join(root, dir.Name), hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
				if entryCount.Add(int64(len(page))) > maxOutputEntries {
					return errOutputTooLarge
				}
				for _, child := range page {
					children = append(children, newEntry(child))
				}
				return nil
			})
			if dir.isEmptyDir = len(children) == 0; dir.Name != "" {
				err = ignoreNotExist(err) // deleted since its parent was listed
			}
			return children, err
		})
		if err != nil {
			return nil, err
		}
		entries = append(entries, nextLevel...)
	}
	slices.SortFunc(entries, func(a, b treeEntry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// removeEntries deletes entries below root, deepest first. It fails for a directory that has any other child.
func removeEntries(ctx context.Context, fsys hadoop.FileSystem, root string, entries []treeEntry) error {
	pathsByDepth := map[int][]string{}
	for _, entry := range entries {
		entryPath := path.Join(root, entry.Name)
		depth := strings.Count(entryPath, "/")
		pathsByDepth[depth] = append(pathsByDepth[depth], entryPath)
	}
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(pathsByDepth))) {
		if err := applyToPaths(pathsByDepth[depth], func(entryPath string) error { return fsys.RemoveEntry(ctx, entryPath) }); err != nil {
			return err
		}
	}
	return nil
}

// applyToPaths calls operation concurrently. After an error it starts no more calls, but
// cancels none: the caller must know that no rename is still in flight.
func applyToPaths(paths []string, operation func(string) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(maxNamespaceCalls)
	for i := 0; i < len(paths) && failed.Err() == nil; i++ {
		group.Go(func() error { return operation(paths[i]) })
	}
	return group.Wait()
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
