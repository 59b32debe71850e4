// Package safedir reads and writes inside a directory whose owner is not
// trusted. No path leaves it, no link is followed, and nothing blocks on a FIFO.
// Paths are clean, relative and separated by slashes.
package safedir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// Dir is an open directory. It stays the same directory if that is moved.
type Dir struct {
	root     *os.File
	isRemote bool

	lastProbe atomic.Pointer[ownership] // of the last successful probe write; nil after a failed write
}

// Entry is a file's status and its path relative to the Dir.
type Entry struct {
	Path string
	FileStat
}

// Open opens the directory at a trusted path.
func Open(dir string) (*Dir, error) {
	root, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(root.Fd()), &stat); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &Dir{root: root, isRemote: !isLocalFileSystem(uint32(stat.Type))}, nil
}

// Close releases the directory and its lock.
func (d *Dir) Close() error {
	// A child between fork and exec shares the descriptor, and would keep the lock.
	_ = unix.Flock(int(d.root.Fd()), unix.LOCK_UN)
	return d.root.Close()
}

// ErrLocked means that another process holds the directory's lock.
var ErrLocked = errors.New("in use by another jobdrop")

// Lock takes an exclusive lock on the directory until Close. It returns ErrLocked instead of blocking.
func (d *Dir) Lock() error {
	err := unix.Flock(int(d.root.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return &fs.PathError{Op: "lock", Path: d.root.Name(), Err: ErrLocked}
	}
	if d.isRemote {
		return nil // NFS cannot lock a directory
	}
	return err
}

// IsRemote reports whether the file system is not known to be local, so that other
// hosts may write the directory without regard to Lock.
func (d *Dir) IsRemote() bool { return d.isRemote }

// IsReplaced reports whether the path given to Open now resolves to another directory, or to none.
func (d *Dir) IsReplaced() bool {
	opened, openedErr := d.root.Stat()
	current, currentErr := os.Stat(d.root.Name())
	return openedErr != nil || currentErr != nil || !os.SameFile(opened, current)
}

// openPath resolves name one component at a time, because os.Root follows symbolic links that stay inside the root.
func (d *Dir) openPath(name string, flags int, perm uint32) (*os.File, error) {
	var file *os.File
	err := d.withParentDir("open", name, func(parent int, base string) error {
		fd, err := unix.Openat(parent, base, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, perm)
		if err == nil {
			file = os.NewFile(uintptr(fd), name)
		}
		return err
	})
	return file, err
}

func (d *Dir) withParentDir(op, name string, operation func(parent int, base string) error) error {
	conn, err := d.root.SyscallConn()
	if err != nil {
		return err
	}
	if controlErr := conn.Control(func(root uintptr) { err = resolveParent(int(root), name, operation) }); controlErr != nil {
		err = controlErr
	}
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		err = fs.ErrNotExist
	}
	if err != nil && fault.As(err) == nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return err
}

func resolveParent(parent int, name string, operation func(parent int, base string) error) error {
	first, rest, isNested := strings.Cut(name, "/")
	if first == ".." || first == "" {
		return fs.ErrInvalid
	}
	if !isNested {
		return operation(parent, first)
	}
	child, err := unix.Openat(parent, first, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(child)
	var stat unix.Stat_t
	if err := unix.Fstat(child, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return newNotRegularError(first, "a symbolic link")
	}
	return resolveParent(child, rest, operation)
}

func newNotRegularError(name, kind string) error {
	return fault.New(fault.Forbidden, "%q is %s", name, kind).WithHint("upload a regular file instead")
}

// Stat returns the status of name without following a symbolic link.
func (d *Dir) Stat(name string) (FileStat, error) {
	var stat unix.Stat_t
	err := d.withParentDir("stat", name, func(parent int, base string) error {
		return unix.Fstatat(parent, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
	})
	return newFileStat(&stat), err
}

// OpenFile opens a regular file that has one hard link. Any other file gives fault.Forbidden.
func (d *Dir) OpenFile(name string) (*os.File, error) {
	// Opening a FIFO or a device has side effects, so check the file type first.
	stat, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	if !stat.IsRegular() {
		return nil, newNotRegularError(name, "a symbolic link, a directory or a special file")
	}
	file, err := d.openPath(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	var raw unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &raw)
	if err == nil && (!newFileStat(&raw).IsRegular() || raw.Nlink > 1) {
		err = newNotRegularError(name, "a hard link or a special file")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// ForEachName calls visit with each name in a directory, in no order, in constant memory.
func (d *Dir) ForEachName(dir string, visit func(name string) error) error {
	file, err := d.openPath(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		names, err := file.Readdirnames(512)
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// MaxDepth is the maximum directory depth that Walk descends to.
const MaxDepth = 32

// Walk visits name and, unless visit returns fs.SkipDir, its descendants. It skips files that are deleted during the
// walk.
func (d *Dir) Walk(name string, visit func(Entry) error) error {
	stat, err := d.Stat(name)
	if err == nil {
		err = visit(Entry{name, stat})
	}
	if err == nil && stat.IsDir() {
		if strings.Count(name, "/") >= MaxDepth {
			return fault.New(fault.LimitExceeded, "%q is more than %d directories deep", name, MaxDepth).WithHint("flatten the bundle")
		}
		err = d.ForEachName(name, func(child string) error { return d.Walk(path.Join(name, child), visit) })
	}
	if errors.Is(err, fs.SkipDir) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
