package safedir

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// minFreeBytes is the free space below which a file system counts as full.
	minFreeBytes = 64 << 10

	// probeBytes is too large to be stored inline in an inode, so writing it allocates a block.
	probeBytes = 4096
)

// ownership is the part of a directory's status that decides who can access new files.
type ownership struct{ mode, uid, gid uint32 }

// CheckWritable returns nil if a file can be written at the directory's path. It
// writes a probe file only on its first call, after a failed write or access check,
// and after a change of the directory's mode or owner; otherwise it causes no file event.
func (d *Dir) CheckWritable() error {
	if err := d.CheckWritableAndShared(); !errors.Is(err, ErrCannotGrantAccess) {
		return err
	}
	return nil
}

// CheckWritableAndShared is CheckWritable that also requires that the directory's writers can read the file.
func (d *Dir) CheckWritableAndShared() error {
	if d.IsReplaced() {
		return fs.ErrNotExist
	}
	var fileSystem unix.Statfs_t
	if err := unix.Fstatfs(int(d.root.Fd()), &fileSystem); err != nil {
		return err
	}
	switch {
	case fileSystem.Flags&unix.ST_RDONLY != 0:
		return unix.EROFS
	// A total of zero means that the file system does not report that number.
	case fileSystem.Blocks > 0 && fileSystem.Bavail*uint64(fileSystem.Bsize) < minFreeBytes, fileSystem.Files > 0 && fileSystem.Ffree == 0:
		return unix.ENOSPC
	}
	directory, err := StatFile(d.root)
	if err != nil {
		return err
	}
	current := ownership{directory.Mode, directory.Owner, directory.Group}
	if probed := d.lastProbe.Load(); probed != nil && *probed == current &&
		unix.Faccessat2(int(d.root.Fd()), ".", unix.W_OK, unix.AT_EACCESS) == nil {
		return nil
	}
	d.lastProbe.Store(nil)
	if err := d.writeProbeFile(); err != nil {
		return err
	}
	d.lastProbe.Store(&current)
	return nil
}

func (d *Dir) writeProbeFile() error {
	name := NewTempName()
	file, err := d.openPath(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(make([]byte, probeBytes)); err == nil {
		err = d.grantWritersAccess(file, permRead|permWrite)
	}
	return errors.Join(err, file.Close(), d.Remove(name))
}
