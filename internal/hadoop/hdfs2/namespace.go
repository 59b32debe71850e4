package hdfs2

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// Stat implements hadoop.FileSystem.
func (f *FS) Stat(ctx context.Context, path string) (hadoop.FileInfo, error) {
	reply, err := f.call(ctx, "getFileInfo", pb.New().String(1, path))
	if err != nil {
		return hadoop.FileInfo{}, hadoop.WrapPathError("stat", path, err)
	}
	info, err := readStatusReply(path, reply)
	return info, hadoop.WrapPathError("stat", path, err)
}

// readStatusReply reads a reply that holds one file's status, or none.
func readStatusReply(path string, reply pb.Reader) (hadoop.FileInfo, error) {
	if !reply.Has(1) && reply.Err() == nil {
		return hadoop.FileInfo{}, fs.ErrNotExist
	}
	info := new(decoder).readStatus(path, reply.Message(1))
	return info, reply.Err()
}

// Mkdirs implements hadoop.FileSystem.
func (f *FS) Mkdirs(ctx context.Context, path string, perm fs.FileMode) error {
	const createParents = true
	_, err := f.call(ctx, "mkdirs", pb.New().String(1, path).Message(2, encodePermission(perm)).Bool(3, createParents))
	return hadoop.WrapPathError("mkdir", path, err)
}

// Chmod implements hadoop.FileSystem.
func (f *FS) Chmod(ctx context.Context, path string, perm fs.FileMode) error {
	_, err := f.call(ctx, "setPermission", pb.New().String(1, path).Message(2, encodePermission(perm)))
	return hadoop.WrapPathError("chmod", path, err)
}

// Touch implements hadoop.FileSystem.
func (f *FS) Touch(ctx context.Context, path string) error {
	const unchanged = -1
	_, err := f.call(ctx, "setTimes", pb.New().String(1, path).Int(2, unchanged).Int(3, time.Now().UnixMilli()))
	return hadoop.WrapPathError("touch", path, err)
}

// Rename implements hadoop.FileSystem.
func (f *FS) Rename(ctx context.Context, from, to string) error {
	const overwrite = false
	_, err := f.call(ctx, "rename2", pb.New().String(1, from).String(2, to).Bool(3, overwrite))
	return hadoop.WrapPathError("rename", from, err)
}

// Remove implements hadoop.FileSystem.
func (f *FS) Remove(ctx context.Context, path string) error {
	return f.deletePath(ctx, path, true)
}

// RemoveEntry implements hadoop.FileSystem.
func (f *FS) RemoveEntry(ctx context.Context, path string) error {
	return f.deletePath(ctx, path, false)
}

func (f *FS) deletePath(ctx context.Context, path string, recursive bool) error {
	_, err := f.call(ctx, "delete", pb.New().String(1, path).Bool(2, recursive))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return hadoop.WrapPathError("remove", path, err)
}
