package hdfs1

import (
	"context"
	"errors"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

// Chown implements hadoop.FileSystem.
func (f *FS) Chown(ctx context.Context, name, owner, group string) error {
	_, err := ipc4.Call(ctx, f.namenode, "setOwner", ipc4.ReadVoid, ipc4.String(name), ipc4.String(owner), ipc4.String(group))
	return hadoop.WrapPathError("chown", name, err)
}

// GetACL implements hadoop.FileSystem. Hadoop 1 has no ACLs.
func (f *FS) GetACL(context.Context, string) ([]hadoop.ACLEntry, error) { return nil, nil }

// SetACL implements hadoop.FileSystem.
func (f *FS) SetACL(_ context.Context, name string, entries []hadoop.ACLEntry) error {
	if len(entries) > 0 {
		return hadoop.WrapPathError("setfacl", name, errors.ErrUnsupported)
	}
	return nil
}

// HasQuota implements hadoop.FileSystem.
func (f *FS) HasQuota(ctx context.Context, dir string) (bool, error) {
	hasQuota, err := ipc4.Call(ctx, f.namenode, "getContentSummary", ipc4.ReadObject(readHasQuota), ipc4.String(dir))
	return hasQuota != nil && *hasQuota, hadoop.WrapPathError("count", dir, err)
}

// readHasQuota reads a ContentSummary. A quota that is not set is -1.
func readHasQuota(r *writable.Reader) bool {
	r.Bytes(3 * 8) // length, file count, directory count
	nameQuota, _, spaceQuota := r.Int64(), r.Int64(), r.Int64()
	return nameQuota >= 0 || spaceQuota >= 0
}

// DisableErasureCoding implements hadoop.FileSystem. Hadoop 1 replicates every file.
func (f *FS) DisableErasureCoding(context.Context, string) error { return nil }
