package safedir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// TempPrefix is the name prefix of jobdrop's temporary files.
const TempPrefix = ".jobdrop-"

// NewTempName returns a unique name that starts with TempPrefix.
func NewTempName() string { return TempPrefix + rand.Text() }

// Durability selects whether a write is synced to survive a power failure.
type Durability bool

// Durable costs an fsync, so it is used only where a guarantee needs it.
const (
	Volatile Durability = false
	Durable  Durability = true
)

// ReplaceFile atomically creates or replaces the top-level file name with content.
func (d *Dir) ReplaceFile(name string, content []byte, durability Durability) error {
	temp := NewTempName()
	file, err := d.Create(temp)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil && durability == Durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = d.Rename(temp, name, durability)
	}
	if err != nil {
		d.lastProbe.Store(nil)
		return errors.Join(err, d.Remove(temp))
	}
	return nil
}

// Rename renames a top-level entry, replacing any file named to.
func (d *Dir) Rename(from, to string, durability Durability) error {
	err := d.withParentDir("rename", to, func(root int, to string) error { return unix.Renameat(root, from, root, to) })
	if err == nil && durability == Durable {
		err = d.root.Sync()
	}
	return err
}

// Create makes a new file that only the directory's writers can read.
func (d *Dir) Create(name string) (*os.File, error) {
	file, err := d.openPath(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		d.lastProbe.Store(nil)
		return nil, err
	}
	_ = d.grantWritersAccess(file, permRead|permWrite) // CheckWritableAndShared reports a failure
	return file, nil
}

// Mkdir makes a new directory that only the directory's writers can list and empty.
func (d *Dir) Mkdir(name string) error {
	err := d.withParentDir("mkdir", name, func(parent int, base string) error { return unix.Mkdirat(parent, base, 0o700) })
	if err != nil {
		return err
	}
	dir, err := d.openPath(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	_ = d.grantWritersAccess(dir, permRead|permWrite|permExecute) // CheckWritableAndShared reports a failure
	return dir.Close()
}

// Remove deletes a file or an empty directory. A missing one is no error.
func (d *Dir) Remove(name string) error {
	err := d.withParentDir("remove", name, func(parent int, base string) error {
		err := unix.Unlinkat(parent, base, 0)
		if errors.Is(err, unix.EISDIR) {
			return unix.Unlinkat(parent, base, unix.AT_REMOVEDIR)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// maxRemoveDepth limits the recursion of RemoveAll, which holds a file descriptor for each level.
const maxRemoveDepth = 256

// RemoveAll deletes a file or a tree.
func (d *Dir) RemoveAll(name string) error {
	if stat, err := d.Stat(name); err == nil && stat.IsDir() && strings.Count(name, "/") < maxRemoveDepth {
		if err := d.ForEachName(name, func(child string) error { return d.RemoveAll(path.Join(name, child)) }); err != nil {
			return err
		}
	}
	return d.Remove(name)
}
