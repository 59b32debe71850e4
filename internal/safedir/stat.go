package safedir

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// FileStat is a file's status. Two equal values imply equal content.
type FileStat struct {
	Inode uint64 `json:"inode"`
	Size  int64  `json:"size"`
	Mtime int64  `json:"mtime"` // nanoseconds; the uploader can set it
	Ctime int64  `json:"ctime"` // nanoseconds; only the file system sets it
	Mode  uint32 `json:"mode"`
	Owner uint32 `json:"uid"`
	Group uint32 `json:"gid"`
}

func newFileStat(stat *unix.Stat_t) FileStat {
	return FileStat{
		Inode: stat.Ino, Size: stat.Size, Mtime: stat.Mtim.Nano(), Ctime: stat.Ctim.Nano(),
		Mode: stat.Mode, Owner: stat.Uid, Group: stat.Gid,
	}
}

// StatPath returns the status of a trusted path, following symbolic links.
func StatPath(path string) (FileStat, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return FileStat{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return newFileStat(&stat), nil
}

// StatFile returns the status of an open file.
func StatFile(file *os.File) (FileStat, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return newFileStat(&stat), err
}

// IsDir reports whether the file is a directory, and not a link to one.
func (s FileStat) IsDir() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsRegular reports whether the file is a regular file.
func (s FileStat) IsRegular() bool { return s.Mode&unix.S_IFMT == unix.S_IFREG }

// IsRewrittenSince reports whether the file was written since it had the status old, even by an uploader that
// preserves the mtime. A new ctime does not count if the mode or owner has also changed.
func (s FileStat) IsRewrittenSince(old FileStat) bool {
	if s.Inode != old.Inode || s.Mtime != old.Mtime || s.Size != old.Size {
		return true
	}
	return s.Ctime != old.Ctime && s.Mode == old.Mode && s.Owner == old.Owner && s.Group == old.Group
}
