package output

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// rollbackTimeout bounds a rollback, which also runs while the service stops.
const rollbackTimeout = 2 * time.Second

// outputSwap is the sequence of renames that replaces a result. Its progress is read from which of its paths
// exist, so apply resumes from any interruption of apply or rollBack. A reader finds the previous
// result, the new one or, for a moment, none; never a mixture.
type outputSwap struct {
	fsys hadoop.FileSystem
	journal.Output

	previous string // the complete previous result, once it has left Path
	// With KeepDirectory:
	directory  string // the output directory, while its children are exchanged
	collecting string // renamed to previous once it has all the old children
}

func newOutputSwap(fsys hadoop.FileSystem, output journal.Output) outputSwap {
	return outputSwap{fsys: fsys, Output: output, previous: output.Written + "-old", directory: output.Written + "-directory", collecting: output.Written + "-collecting"}
}

// swapProgress records which paths of an outputSwap exist.
type swapProgress struct{ written, previous, directory bool }

func (s outputSwap) readProgress(ctx context.Context) (progress swapProgress, err error) {
	if progress.written, err = hadoop.PathExists(ctx, s.fsys, s.Written); err == nil {
		progress.previous, err = hadoop.PathExists(ctx, s.fsys, s.previous)
	}
	if err == nil && s.KeepDirectory {
		progress.directory, err = hadoop.PathExists(ctx, s.fsys, s.directory)
	}
	return progress, err
}

func (s outputSwap) hasStarted(ctx context.Context) (bool, error) {
	progress, err := s.readProgress(ctx)
	return progress != swapProgress{written: true}, err
}

func (s outputSwap) apply(ctx context.Context) error {
	progress, err := s.readProgress(ctx)
	switch {
	case err != nil:
		return err
	case !progress.written && !progress.directory:
		_, err := s.fsys.Stat(ctx, s.Path)
		return err
	case s.KeepDirectory:
		return s.exchangeChildren(ctx, progress)
	case s.ReplacesRun != 0 && !progress.previous:
		if err := s.fsys.Rename(ctx, s.Path, s.previous); ignoreNotExist(err) != nil {
			return err
		}
	}
	return s.fsys.Rename(ctx, s.Written, s.Path)
}

func (s outputSwap) exchangeChildren(ctx context.Context, progress swapProgress) error {
	if !progress.directory {
		if err := s.fsys.Rename(ctx, s.Path, s.directory); err != nil {
			return err
		}
	}
	if !progress.previous {
		if err := s.moveChildren(ctx, s.directory, s.collecting); err != nil {
			return err
		}
		if err := s.fsys.Rename(ctx, s.collecting, s.previous); err != nil {
			return err
		}
	}
	if err := s.moveChildren(ctx, s.Written, s.directory); err != nil {
		return err
	}
	if err := s.fsys.RemoveEntry(ctx, s.Written); err != nil {
		return err
	}
	return s.fsys.Rename(ctx, s.directory, s.Path)
}

// rollBack returns nil only if the previous result is at Path and the new one at Written.
func (s outputSwap) rollBack(ctx context.Context) error {
	if ctx.Err() != nil { // the daemon is stopping, and the output should not be missing until it starts again
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
		defer cancel()
	}
	progress, err := s.readProgress(ctx)
	switch {
	case err != nil:
		return err
	case !progress.written && !progress.directory:
		return errors.New("the swap is complete")
	case !progress.directory && progress.previous:
		return s.fsys.Rename(ctx, s.previous, s.Path)
	case !progress.directory:
		return nil
	case progress.previous:
		if err := s.moveChildren(ctx, s.directory, s.Written); err != nil {
			return err
		}
		if err := s.fsys.Rename(ctx, s.previous, s.collecting); err != nil {
			return err
		}
	}
	if err := s.moveChildren(ctx, s.collecting, s.directory); err != nil {
		return err
	}
	return s.fsys.Rename(ctx, s.directory, s.Path)
}

// moveChildren creates target if it is missing. A missing source has no children.
func (s outputSwap) moveChildren(ctx context.Context, source, target string) error {
	if err := s.fsys.Mkdirs(ctx, target, 0o700); err != nil {
		return err
	}
	var children []string
	err := s.fsys.List(ctx, source, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		for _, child := range page {
			children = append(children, child.Path)
		}
		return nil
	})
	if err != nil {
		return ignoreNotExist(err)
	}
	return applyToPaths(children, func(child string) error { return s.fsys.Rename(ctx, child, path.Join(target, path.Base(child))) })
}
