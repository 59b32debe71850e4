// Package submitter has the code that all schedulers share: the staging area, the submission properties in job.xml,
// and task log tails.
package submitter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

const areaPerm fs.FileMode = 0o700

// PrepareStagingArea ensures that dir exists, is owned by user and has mode 0700. If it already does, this takes one
// call.
func PrepareStagingArea(ctx context.Context, hdfs hadoop.FileSystem, dir, user string) error {
	err := prepareArea(ctx, hdfs, dir, user)
	switch {
	case err == nil || fault.As(err) != nil:
		return err
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.PermissionDenied, "%s cannot use the staging area %s: %v", user, dir, err).
			WithHint("as the HDFS superuser, run hadoop fs -mkdir %[1]s and hadoop fs -chown %[2]s %[1]s", dir, user)
	}
	return fmt.Errorf("prepare staging area: %w", err)
}

func prepareArea(ctx context.Context, hdfs hadoop.FileSystem, dir, user string) error {
	info, err := hdfs.Stat(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err := hdfs.Mkdirs(ctx, dir, areaPerm); err != nil {
			return err
		}
		// Mkdirs also succeeds if another user has created dir concurrently.
		info, err = hdfs.Stat(ctx, dir)
	}
	switch {
	case err != nil:
		return err
	case !info.IsDir:
		return fault.New(fault.PermissionDenied, "the staging area %s is a file", dir).WithHint("remove it")
	case info.Owner != user:
		return fault.New(fault.PermissionDenied, "the staging area %s belongs to %s, not to %s", dir, info.Owner, user).
			WithHint("as the HDFS superuser, run hadoop fs -chown -R %s %s", user, dir)
	}
	// jobdrop cannot read striped files. Job directories, run directories and the cache inherit the policy.
	if info.ErasureCoded {
		if err := hdfs.DisableErasureCoding(ctx, dir); err != nil {
			return err
		}
	}
	if info.Perm.Perm() != areaPerm {
		return hdfs.Chmod(ctx, dir, areaPerm)
	}
	return nil
}
