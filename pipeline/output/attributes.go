package output

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// createStagingDirectory creates the directories above output.Written. The outer one is private, so no
// other user reads the new result early. The inner one has the existing output's group and ACL,
// so the job's files inherit what they would inherit in the output itself.
func createStagingDirectory(ctx context.Context, fsys hadoop.FileSystem, output journal.Output) error {
	previous, err := fsys.Stat(ctx, output.Path)
	if err != nil {
		return ignoreNotExist(err)
	}
	parent := path.Dir(output.Written)
	for _, dir := range []string{output.Staging, parent} {
		if err := fsys.Mkdirs(ctx, dir, 0o700); err != nil {
			return err
		}
	}
	created, err := fsys.Stat(ctx, parent)
	if err != nil {
		return err
	}
	// Directories that a job creates implicitly inherit this mode. The output's own mode restricts them after the swap.
	previous.Owner, previous.Perm = created.Owner, 0o755
	_, err = copyAttributes(ctx, fsys, previous, created)
	return err
}

// copyAttributes gives target the owner, group, ACL and mode of source. If the user may not
// set the owner or group, it reports false and withholds the access of source's group.
func copyAttributes(ctx context.Context, fsys hadoop.FileSystem, source, target hadoop.FileInfo) (copied bool, err error) {
	if source.Owner != target.Owner || source.Group != target.Group {
		err = fsys.Chown(ctx, target.Path, source.Owner, source.Group)
	}
	if copied = err == nil; !copied && !errors.Is(err, fs.ErrPermission) {
		return false, err
	}
	acl, err := fsys.GetACL(ctx, source.Path)
	if err != nil {
		return false, err
	}
	mode := source.Perm
	if source.Group != target.Group && !copied {
		mode &^= 0o070 &^ (mode & 0o007 << 3) // the other group gets at most the permissions of "other"
	}
	switch {
	case !target.IsDir:
		acl = slices.DeleteFunc(acl, func(entry hadoop.ACLEntry) bool { return entry.Default })
		mode &= 0o666
	case !source.IsDir:
		mode |= mode & 0o444 >> 2 // each read bit of the file adds the directory's execute bit
	}
	if err := fsys.SetACL(ctx, target.Path, acl); err != nil {
		return false, err
	}
	return copied, fsys.Chmod(ctx, target.Path, mode)
}

// preserveAttributes gives the new result the attributes of the existing output. It reports
// true if they cannot be copied, in which case the output directory itself must be kept.
func preserveAttributes(ctx context.Context, fsys hadoop.FileSystem, output journal.Output) (keepDirectory bool, err error) {
	previous, err := fsys.Stat(ctx, output.Path)
	if err != nil {
		return false, err
	}
	written, err := fsys.Stat(ctx, output.Written)
	if err != nil {
		return false, err
	}
	areDirectories := previous.IsDir && written.IsDir
	if areDirectories {
		if hasQuota, err := fsys.HasQuota(ctx, output.Path); err != nil || hasQuota || previous.ErasureCoded != written.ErasureCoded {
			return true, err
		}
	}
	copied, err := copyAttributes(ctx, fsys, previous, written)
	if areDirectories && errors.Is(err, fs.ErrPermission) {
		return true, nil
	}
	return areDirectories && !copied, err
}
