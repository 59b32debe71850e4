package fake

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// updateOwnedInode applies update to an inode that the client's user owns.
func (f *FileSystem) updateOwnedInode(ctx context.Context, method, name string, update func(*inode) error) error {
	return f.invoke(ctx, Call{Method: method, Path: name}, func() error {
		node, err := f.lookUp(name, 0)
		if err != nil {
			return err
		} else if f.user != node.info.Owner && f.user != Superuser {
			return &fs.PathError{Op: method, Path: name, Err: fs.ErrPermission}
		}
		return update(node)
	})
}

// Chown implements hadoop.FileSystem. No user is a member of a group, so only Superuser can change either value.
func (f *FileSystem) Chown(ctx context.Context, name, owner, group string) error {
	return f.updateOwnedInode(ctx, "Chown", name, func(node *inode) error {
		if f.user != Superuser {
			return &fs.PathError{Op: "chown", Path: name, Err: fs.ErrPermission}
		}
		node.info.Owner, node.info.Group = owner, group
		return nil
	})
}

// GetACL implements hadoop.FileSystem.
func (f *FileSystem) GetACL(ctx context.Context, name string) ([]hadoop.ACLEntry, error) {
	return query(ctx, f.client, Call{Method: "GetACL", Path: name}, func() ([]hadoop.ACLEntry, error) {
		node, err := f.lookUp(name, 0)
		if err != nil {
			return nil, err
		}
		return slices.Clone(node.acl), nil
	})
}

// SetACL implements hadoop.FileSystem. The entries are stored, but neither enforced nor inherited.
func (f *FileSystem) SetACL(ctx context.Context, name string, entries []hadoop.ACLEntry) error {
	return f.updateOwnedInode(ctx, "SetACL", name, func(node *inode) error {
		node.acl = slices.Clone(entries)
		return nil
	})
}

// SetQuota makes HasQuota report true for dir. Inject hadoop.ErrQuota to enforce it.
func (f *FileSystem) SetQuota(ctx context.Context, dir string) error {
	return f.updateOwnedInode(ctx, "SetQuota", dir, func(node *inode) error {
		node.hasQuota = true
		return nil
	})
}

// HasQuota implements hadoop.FileSystem.
func (f *FileSystem) HasQuota(ctx context.Context, dir string) (bool, error) {
	return query(ctx, f.client, Call{Method: "HasQuota", Path: dir}, func() (bool, error) {
		node, err := f.lookUp(dir, 0)
		return err == nil && node.hasQuota, err
	})
}

// DisableErasureCoding implements hadoop.FileSystem.
func (f *FileSystem) DisableErasureCoding(ctx context.Context, dir string) error {
	return f.updateOwnedInode(ctx, "DisableErasureCoding", dir, func(node *inode) error {
		node.info.ErasureCoded = false
		return nil
	})
}

// RemoveEntry implements hadoop.FileSystem.
func (f *FileSystem) RemoveEntry(ctx context.Context, name string) error {
	return f.invoke(ctx, Call{Method: "RemoveEntry", Path: name}, func() error {
		if node, err := f.lookUp(name, 0); err == nil && len(node.children) > 0 {
			return &fs.PathError{Op: "remove", Path: name, Err: errors.New("directory is not empty")}
		}
		return f.removeTree(name)
	})
}
