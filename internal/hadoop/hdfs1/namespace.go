package hdfs1

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
)

// Mkdirs implements hadoop.FileSystem. Missing parents get their own parent's mode.
func (f *FS) Mkdirs(ctx context.Context, name string, perm fs.FileMode) error {
	made, err := ipc4.Call(ctx, f.namenode, "mkdirs", ipc4.ReadBool, ipc4.String(name), encodePermission(perm))
	switch {
	case hasExceptionText(err, "Parent path is not a directory"):
		err = fs.ErrExist
	case err == nil && !made:
		err = errors.New("the NameNode returned false without a reason")
	}
	return hadoop.WrapPathError("mkdir", name, err)
}

// Chmod implements hadoop.FileSystem. Hadoop 1 keeps no execute bits on files.
func (f *FS) Chmod(ctx context.Context, name string, perm fs.FileMode) error {
	_, err := ipc4.Call(ctx, f.namenode, "setPermission", ipc4.ReadVoid, ipc4.String(name), encodePermission(perm))
	if errors.Is(err, fs.ErrPermission) { // the owner check fails for a missing path
		if _, missing := f.Stat(ctx, name); errors.Is(missing, fs.ErrNotExist) {
			err = fs.ErrNotExist
		}
	}
	return hadoop.WrapPathError("chmod", name, err)
}

// Touch implements hadoop.FileSystem.
func (f *FS) Touch(ctx context.Context, name string) error {
	const keep = -1
	_, err := ipc4.Call(ctx, f.namenode, "setTimes", ipc4.ReadVoid, ipc4.String(name), ipc4.Long(keep), ipc4.Long(time.Now().UnixMilli()))
	return hadoop.WrapPathError("touch", name, err)
}

// Remove implements hadoop.FileSystem.
func (f *FS) Remove(ctx context.Context, name string) error {
	return f.deletePath(ctx, name, true)
}

// RemoveEntry implements hadoop.FileSystem.
func (f *FS) RemoveEntry(ctx context.Context, name string) error {
	return f.deletePath(ctx, name, false)
}

func (f *FS) deletePath(ctx context.Context, name string, recursive bool) error {
	_, err := ipc4.Call(ctx, f.namenode, "delete", ipc4.ReadBool, ipc4.String(name), ipc4.Bool(recursive))
	return hadoop.WrapPathError("remove", name, err)
}

// Rename implements hadoop.FileSystem. The NameNode never overwrites a file, but moves the source into a directory at
// the target. Rename therefore checks the target first, and undoes the move if a directory was created there
// concurrently.
func (f *FS) Rename(ctx context.Context, from, to string) error {
	if err := f.renameChecked(ctx, from, to); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

func (f *FS) renameChecked(ctx context.Context, from, to string) error {
	source, err := f.checkRename(ctx, from, to)
	if err != nil {
		return err
	}
	// probePath shows afterwards where the source was moved. For a file it is to, and for a directory it is
	// nestedPath.
	nestedPath := path.Join(to, path.Base(from))
	probePath, sameNameChild := to, (*hadoop.FileInfo)(nil)
	if source.IsDir {
		probePath = nestedPath
		if sameNameChild, err = f.getFileInfo(ctx, path.Join(from, path.Base(from))); err != nil {
			return err
		}
	}

	if err := f.callRename(ctx, from, to); err != nil {
		return err
	}

	found, err := f.getFileInfo(ctx, probePath)
	if err != nil || found == nil || !found.IsDir || sameNameChild != nil && sameNameChild.Modified.Equal(found.Modified) {
		return err
	}
	if err := f.callRename(ctx, nestedPath, from); err != nil {
		return fmt.Errorf("a directory appeared at the target, and the source is now %s: %v", nestedPath, err) //nolint:errorlint // wrapping err would misstate the outcome
	}
	return fs.ErrExist
}

// checkRename returns the status of from, if from exists and to does not.
func (f *FS) checkRename(ctx context.Context, from, to string) (*hadoop.FileInfo, error) {
	var source, target *hadoop.FileInfo
	var group errgroup.Group
	group.Go(func() (err error) { source, err = f.getFileInfo(ctx, from); return err })
	group.Go(func() (err error) { target, err = f.getFileInfo(ctx, to); return err })
	switch err := group.Wait(); {
	case err != nil:
		return nil, err
	case source == nil:
		return nil, fs.ErrNotExist
	case target != nil:
		return nil, fs.ErrExist
	}
	return source, nil
}

// callRename calls the NameNode's rename. That returns false without a reason, so the reason is looked up afterwards.
func (f *FS) callRename(ctx context.Context, from, to string) error {
	moved, err := ipc4.CallOnce(ctx, f.namenode, "rename", ipc4.ReadBool, ipc4.String(from), ipc4.String(to))
	if err != nil || moved {
		return err
	}
	if _, err := f.checkRename(ctx, from, to); err != nil {
		return err
	}
	if _, err := f.Stat(ctx, path.Dir(to)); err != nil {
		return err
	}
	return errors.New("the NameNode returned false without a reason")
}
