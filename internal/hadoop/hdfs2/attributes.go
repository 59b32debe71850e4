package hdfs2

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// Chown implements hadoop.FileSystem.
func (f *FS) Chown(ctx context.Context, path, owner, group string) error {
	_, err := f.call(ctx, "setOwner", pb.New().String(1, path).String(2, owner).String(3, group))
	return hadoop.WrapPathError("chown", path, err)
}

// isACLSupportDisabled reports whether err is the refusal of a NameNode with dfs.namenode.acls.enabled = false.
func isACLSupportDisabled(err error) bool {
	remote, ok := errors.AsType[*hadoop.RemoteError](err)
	return ok && remote.Name() == "AclException" && strings.Contains(remote.Trace, "dfs.namenode.acls.enabled")
}

// GetACL implements hadoop.FileSystem.
func (f *FS) GetACL(ctx context.Context, path string) ([]hadoop.ACLEntry, error) {
	reply, err := f.call(ctx, "getAclStatus", pb.New().String(1, path))
	if isACLSupportDisabled(err) {
		return nil, nil
	} else if err != nil {
		return nil, hadoop.WrapPathError("getfacl", path, err)
	}
	var entries []hadoop.ACLEntry
	for field := range reply.Message(1).Repeated(4) {
		entry := field.Message()
		entries = append(entries, hadoop.ACLEntry{
			Type: hadoop.ACLType(entry.Int(1)), Default: entry.Bool(2), Perm: fs.FileMode(entry.Int(3)), Name: entry.String(4),
		})
	}
	return entries, hadoop.WrapPathError("getfacl", path, reply.Err())
}

// SetACL implements hadoop.FileSystem. The NameNode's setAcl would keep the
// entries of a scope that the request does not mention, so it is not used.
func (f *FS) SetACL(ctx context.Context, path string, entries []hadoop.ACLEntry) error {
	request := pb.New().String(1, path)
	_, err := f.call(ctx, "removeAcl", request)
	if len(entries) == 0 && isACLSupportDisabled(err) {
		return nil
	} else if len(entries) == 0 || err != nil {
		return hadoop.WrapPathError("setfacl", path, err)
	}
	for _, entry := range entries {
		encoded := pb.New().Int(1, int64(entry.Type)).Bool(2, entry.Default).Int(3, int64(entry.Perm))
		if entry.Name != "" {
			encoded = encoded.String(4, entry.Name)
		}
		request = request.Message(2, encoded)
	}
	_, err = f.call(ctx, "modifyAclEntries", request)
	return hadoop.WrapPathError("setfacl", path, err)
}

// HasQuota implements hadoop.FileSystem. A quota that is not set is -1.
func (f *FS) HasQuota(ctx context.Context, dir string) (bool, error) {
	reply, err := f.call(ctx, "getContentSummary", pb.New().String(1, dir))
	if err != nil {
		return false, hadoop.WrapPathError("count", dir, err)
	}
	summary := reply.Message(1)
	hasQuota := summary.Int(4) >= 0 || summary.Int(6) >= 0
	for storageType := range summary.Message(7).Repeated(1) {
		hasQuota = hasQuota || storageType.Message().Int(2) >= 0
	}
	return hasQuota, hadoop.WrapPathError("count", dir, reply.Err())
}

// DisableErasureCoding implements hadoop.FileSystem. Hadoop 2 has neither erasure coding nor the call.
func (f *FS) DisableErasureCoding(ctx context.Context, dir string) error {
	_, err := f.call(ctx, "setErasureCodingPolicy", pb.New().String(1, dir).String(2, "replication"))
	if hadoop.IsException(err, "RpcNoSuchMethodException") {
		return nil
	}
	return hadoop.WrapPathError("set the replication policy of", dir, err)
}
