// Package output guards, commits and fetches the results of jobs. It deletes only what the journal lists as written by a run.
package output

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/pipeline/plan"
)

// outputState describes the path to which a job's result is to go.
type outputState struct {
	exists               bool
	hasOnlyFrameworkDirs bool // a directory with no children but _logs and _temporary
	isEmpty              bool // a directory with no children
}

var errHasResult = errors.New("the directory contains a result")

// inspectOutput examines the output directory dir. descriptor is the file name for error messages.
func inspectOutput(ctx context.Context, fsys hadoop.FileSystem, descriptor, dir string) (outputState, error) {
	info, err := fsys.Stat(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return outputState{}, checkParent(ctx, fsys, descriptor, path.Dir(dir))
	} else if errors.Is(err, fs.ErrPermission) { // a NameNode also returns this if an ancestor is a file
		return outputState{}, cmp.Or(checkParent(ctx, fsys, descriptor, path.Dir(dir)), err)
	}
	state := outputState{exists: true}
	if err != nil || !info.IsDir {
		return state, err
	}
	state.hasOnlyFrameworkDirs, state.isEmpty = true, true
	err = fsys.List(ctx, dir, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		if slices.ContainsFunc(page, func(child hadoop.FileInfo) bool { return !isFrameworkDir(child) }) {
			return errHasResult
		}
		state.isEmpty = state.isEmpty && len(page) == 0
		return nil
	})
	if errors.Is(err, errHasResult) {
		return outputState{exists: true}, nil
	}
	return state, err
}

// checkParent examines the nearest path above the output that exists.
func checkParent(ctx context.Context, fsys hadoop.FileSystem, descriptor, dir string) error {
	switch info, err := fsys.Stat(ctx, dir); {
	case (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) && dir != "/":
		return checkParent(ctx, fsys, descriptor, path.Dir(dir))
	case err != nil:
		return err
	case !info.IsDir:
		return fault.New(fault.OutputExists, "%s: output is below the file %s", descriptor, dir).WithHint("choose another output")
	case info.Encrypted:
		return fault.New(fault.Unsupported, "%s: output is in the encryption zone of %s", descriptor, dir).WithHint("write outside encryption zones")
	}
	return nil
}

func isFrameworkDir(file hadoop.FileInfo) bool {
	return file.IsDir && isFrameworkEntry(path.Base(file.Path))
}

func newOutputExistsError(p *plan.Plan) *fault.Error {
	exists := fault.New(fault.OutputExists, "%s: output %s exists", p.GetDescriptorName(), p.GetOutputURI())
	if p.GetOutput().IsReplacement() {
		return exists.WithHint("replace_output replaces only what this drop wrote; delete it, or choose another output")
	}
	return exists.WithHint("delete it, put ${jobdrop.date} in its name, or set replace_output if this drop wrote it")
}

// Preparation is what must be done to an existing output before a job is submitted.
type Preparation struct {
	ReplacesResult bool        // the output holds an earlier result of the drop
	FailedRun      int64       // the unsuccessful run whose files are in the output, or 0
	staleEntries   []treeEntry // the files and directories of FailedRun
}

// CheckWithoutJournal is Check for a user who cannot read the journal. If only the journal can decide, it returns a note that says so.
func CheckWithoutJournal(ctx context.Context, fsys hadoop.FileSystem, p *plan.Plan) (note string, err error) {
	if p.GetOutputURI() == "" {
		return "", nil
	}
	switch state, err := inspectOutput(ctx, fsys, p.GetDescriptorName(), p.GetOutput().Path); {
	case err != nil || !state.exists:
		return "", err
	case state.hasOnlyFrameworkDirs:
		return "the output exists, but holds no result; the run is refused unless a job that has failed left it", nil
	case !p.GetOutput().IsReplacement():
		return "", newOutputExistsError(p)
	}
	return "the output exists; the run replaces it only if this drop wrote it", nil
}

// Check refuses an existing output unless the journal shows that a run of drop wrote all of it. It changes nothing.
func Check(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, drop string, p *plan.Plan) (Preparation, error) {
	descriptor, output, uri := p.GetDescriptorName(), p.GetOutput(), p.GetOutputURI()
	if uri == "" {
		return Preparation{}, nil
	}
	state, err := inspectOutput(ctx, fsys, descriptor, output.Path)
	if err != nil || !state.exists {
		return Preparation{}, err
	}
	owner, err := findOutputOwner(ctx, j, drop, uri, state.hasOnlyFrameworkDirs)
	if err != nil {
		return Preparation{}, err
	}
	refusal := newOutputExistsError(p)
	if owner != nil && (!owner.complete || p.GetOutput().IsReplacement()) {
		owned, foreign, err := owner.classifyTree(ctx, fsys, j, output.Path)
		switch {
		case errors.Is(err, errOutputTooLarge):
			return Preparation{}, fault.New(fault.LimitExceeded, "%s: %s: %v", descriptor, uri, err).WithHint("delete it, or choose another output")
		case err != nil:
			return Preparation{}, ignoreNotExist(err)
		case len(foreign) == 0 && owner.complete:
			return Preparation{ReplacesResult: true}, nil
		case len(foreign) == 0:
			return Preparation{FailedRun: owner.run.Number, staleEntries: owned}, nil
		}
		refusal = fault.New(fault.OutputExists, "%s: output holds %s, which this drop's run %d did not write", descriptor, pickForeignPath(output.Path, foreign), owner.run.Number).
			WithHint("jobdrop deletes only what this drop wrote; move that away, or delete the output")
	}
	if state.hasOnlyFrameworkDirs && !state.isEmpty {
		refusal = fault.New(fault.OutputInUse, "%s: another job has begun to write %s", descriptor, uri).WithHint("if that job has ended, delete the directory")
	}
	return Preparation{}, refusal
}

// Prepare deletes a failed run's files, or creates the staging directory of a replacement.
func Prepare(ctx context.Context, fsys hadoop.FileSystem, j *journal.Journal, output journal.Output, preparation Preparation) error {
	switch {
	case preparation.ReplacesResult:
		return createStagingDirectory(ctx, fsys, output)
	case preparation.FailedRun == 0:
		return nil
	}
	// Deleting changes the directories' mtimes, and must be able to resume.
	if err := j.ClearDirectoryTimes(ctx, preparation.FailedRun); err != nil {
		return retry.Mark(err)
	}
	if err := removeEntries(ctx, fsys, output.Path, preparation.staleEntries); err != nil {
		return err
	}
	return retry.Mark(j.DeleteOutput(ctx, preparation.FailedRun))
}
