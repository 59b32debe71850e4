package output

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// KilledWriteDelay is how long a task or an ApplicationMaster may continue to write after its job is reported as killed.
const KilledWriteDelay = 3 * time.Second

// Commit makes sure that the result of run's successful job is at its output path, and journals its listing.
// saveOutput must journal its argument durably. hasNoOutput is true if the job's output format wrote nothing there.
func Commit(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, run *journal.Run, saveOutput func(journal.Output) error) (hasNoOutput bool, err error) {
	attempt := run.GetAttempt()
	if attempt.Output.IsReplacement() {
		return false, replaceResult(ctx, fsys, j, run, saveOutput)
	}
	entries, err := listTree(ctx, fsys, attempt.Output.Path)
	switch {
	case err == nil:
		return false, recordOutput(ctx, j, run, entries, true)
	case errors.Is(err, fs.ErrNotExist) && attempt.Output.Optional:
		return true, nil
	case errors.Is(err, fs.ErrNotExist):
		return false, fault.New(fault.OutputMissing, "the job succeeded, but its output %s does not exist", attempt.Report.OutputURI).
			WithHint("set output to the path that the job writes")
	case errors.Is(err, errOutputTooLarge), errors.Is(err, fs.ErrPermission):
		_, err = fsys.Stat(ctx, attempt.Output.Path) // with no listing, it can never be replaced
	}
	return false, err
}

// GetPreviousResultPath returns the path to which a replacement moves the previous result.
func GetPreviousResultPath(output journal.Output) string { return newOutputSwap(nil, output).previous }

// CleanUp handles the output of a run that ends with status. It deletes the staging directory of a replacement, unless
// that holds the only copy of a result, and journals what a run that did not succeed wrote directly to its output.
func CleanUp(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, run *journal.Run, status journal.Status) error {
	attempt := run.GetAttempt()
	switch output := attempt.Output; {
	case status.HasResult() && output.IsReplacement():
		return RemoveReplacedResult(ctx, fsys, j, output)
	case output.Swapping:
		return nil // the staging directory may hold either result
	case output.IsReplacement():
		if status.State == bundle.Unknown || attempt.Outcome == bundle.Succeeded {
			if exists, err := hadoop.PathExists(ctx, fsys, output.Written); exists || err != nil {
				return err
			}
		}
		return fsys.Remove(ctx, cmp.Or(output.Staging, output.Written))
	case attempt.Outcome == bundle.Succeeded, !run.IsSubmitted(), attempt.Report.OutputURI == "":
		return nil
	case status.Error != nil && status.Error.Code == fault.OutputExists:
		return nil // the driver found another writer's output
	}
	return recordIncompleteOutput(ctx, fsys, j, run, status.State == bundle.Unknown)
}
