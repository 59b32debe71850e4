package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
)

// replaceResult moves a result from run.GetAttempt().Output.Written to run.GetAttempt().Output.Path. After a crash at any
// point, calling it again finishes the move. After an error it restores the previous result if possible.
// saveOutput must journal its argument durably.
func replaceResult(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, run *journal.Run, saveOutput func(journal.Output) error) error {
	output, started := run.GetAttempt().Output, false
	var err error
	if output.Swapping {
		if started, err = newOutputSwap(fsys, output).hasStarted(ctx); err != nil {
			return err
		}
	}
	switch {
	case !started:
		output, err = prepareSwap(ctx, fsys, j, run)
	case output.Staging == "":
		output, err = upgradeSwap(ctx, fsys, j, run)
	}
	if err == nil && output != run.GetAttempt().Output {
		err = saveOutput(output)
	}
	if err != nil {
		return err
	}
	swap := newOutputSwap(fsys, output)
	if err := swap.apply(ctx); err != nil {
		if swap.rollBack(ctx) != nil {
			return err
		}
		output.Swapping = false
		return cmp.Or(saveOutput(output), err)
	}
	return retry.Mark(j.SaveOutput(ctx, journal.OutputRecord{Run: run.Number, Drop: run.Drop, Path: run.GetAttempt().Report.OutputURI, Complete: true, HasData: true}))
}

// prepareSwap verifies that the new result is complete and that the previous one is still only the drop's.
func prepareSwap(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, run *journal.Run) (journal.Output, error) {
	output := run.GetAttempt().Output
	output.Swapping, output.ReplacesRun, output.KeepDirectory = true, 0, false
	entries, err := listTree(ctx, fsys, output.Written)
	if errors.Is(err, fs.ErrNotExist) {
		return output, fault.New(fault.ReplaceFailed, "the job succeeded, but wrote no output").WithHint("%s is unchanged", output.Path)
	} else if err != nil {
		return output, err
	}
	if slices.ContainsFunc(entries, func(entry treeEntry) bool { return entry.Name == temporaryDirectory }) {
		return output, errors.New("it still contains " + temporaryDirectory)
	}
	if err := saveListing(ctx, j, run.Number, entries); err != nil {
		return output, err
	}
	if exists, err := hadoop.PathExists(ctx, fsys, output.Path); !exists {
		return output, err
	}
	owner, err := findOutputOwner(ctx, j, run.Drop, run.GetAttempt().Report.OutputURI, false)
	if err != nil {
		return output, err
	} else if owner == nil || !owner.complete {
		return output, fmt.Errorf("replace_output: %s was created by another writer while the job ran", output.Path)
	}
	_, foreign, err := owner.classifyTree(ctx, fsys, j, output.Path)
	if err != nil {
		return output, err
	} else if len(foreign) > 0 {
		return output, fmt.Errorf("replace_output: %s in output directory %s was not written by run %d", pickForeignPath(output.Path, foreign), output.Path, owner.run.Number)
	}
	output.ReplacesRun = owner.run.Number
	output.KeepDirectory, err = preserveAttributes(ctx, fsys, output)
	return output, err
}

// upgradeSwap adds the evidence that journal format 1 lacks to a swap that it left unfinished.
func upgradeSwap(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, run *journal.Run) (journal.Output, error) {
	output := run.GetAttempt().Output
	if listing, err := j.ListOutputEntries(ctx, run.Number); err != nil || len(listing) > 0 {
		return output, retry.Mark(err)
	}
	entries, err := listTree(ctx, fsys, output.Written)
	if errors.Is(err, fs.ErrNotExist) {
		entries, err = listTree(ctx, fsys, output.Path)
	}
	if err != nil {
		return output, err
	}
	return output, saveListing(ctx, j, run.Number, entries)
}

// RemoveReplacedResult deletes the previous result and the staging directory after a swap. It lists the previous
// result again in the private staging directory, and keeps any entry that was added between the first check and the swap.
func RemoveReplacedResult(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, output journal.Output) error {
	previous := newOutputSwap(fsys, output).previous
	writer, err := j.GetRun(ctx, output.ReplacesRun)
	if err != nil {
		return retry.Mark(err)
	}
	owner := &outputOwner{run: cmp.Or(writer, &journal.Run{Steps: []journal.Step{{Attempts: []journal.Attempt{{}}}}}), complete: true}
	owned, foreign, err := owner.classifyTree(ctx, fsys, j, previous)
	if ignoreNotExist(err) != nil {
		return err
	}
	if len(foreign) > 0 {
		owned = slices.DeleteFunc(owned, func(entry treeEntry) bool {
			return entry.IsDir && (entry.Name == "" || slices.ContainsFunc(foreign, func(other treeEntry) bool { return strings.HasPrefix(other.Name, entry.Name+"/") }))
		})
		return cmp.Or(removeEntries(ctx, fsys, previous, owned), fmt.Errorf("%s was not written by run %d, and is kept", pickForeignPath(previous, foreign), output.ReplacesRun))
	}
	if err := fsys.Remove(ctx, cmp.Or(output.Staging, previous)); err != nil {
		return err
	}
	return retry.Mark(j.DeleteOutput(ctx, output.ReplacesRun))
}
