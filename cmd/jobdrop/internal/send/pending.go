package send

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/pipeline/publish"
)

// readOnlyFlags open a file that the drop's owner may have replaced with a link or a FIFO.
const readOnlyFlags = os.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK

// HasPendingArchive reports whether dropDir holds an archive of name from jobdrop submit that the daemon has not answered.
func HasPendingArchive(dropDir, name string) bool {
	stem := filepath.Join(dropDir, name)
	archive, err := os.Lstat(stem + bundle.ZipSuffix)
	if err != nil {
		return false
	}
	pendingFile, err := os.OpenFile(filepath.Join(dropDir, publish.FormatPendingFileName(name, archive.ModTime())), readOnlyFlags, 0)
	if err != nil {
		return false
	}
	defer pendingFile.Close()

	// A daemon that is older, or that crashed after it wrote the receipt, leaves the pending file.
	receipt := ReadReceipt(stem + bundle.ReceiptSuffix)
	if receipt == nil {
		return true
	}
	if digest := getRequestDigest(receipt); digest != "" {
		pendingDigest, _ := io.ReadAll(io.LimitReader(pendingFile, 64)) // an unreadable digest matches none
		return digest != string(pendingDigest)
	}
	// An archive that is rejected or cancelled unread has neither a run nor a digest.
	written, err := os.Lstat(stem + bundle.ReceiptSuffix)
	return err != nil || receipt.Run != 0 || !receipt.State.IsFinal() || written.ModTime().Before(archive.ModTime())
}

// checkNameIsFree returns an error if a new archive of name would replace a request that has no outcome yet.
func checkNameIsFree(dropDir, name string) error {
	pending := HasPendingArchive(dropDir, name) // before the receipt, which the daemon writes first
	if last := ReadReceipt(filepath.Join(dropDir, name+bundle.ReceiptSuffix)); last != nil && !last.State.IsFinal() && last.State != bundle.Waiting {
		return fault.New(fault.AmbiguousBundle, "the last run of %s is still %s", name, last.State).
			WithHint("wait for it, cancel it, or give this one another name with --name")
	}
	if pending {
		return newPendingError(filepath.Join(dropDir, name+bundle.ZipSuffix))
	}
	return nil
}

func newPendingError(archive string) error {
	return fault.New(fault.AmbiguousBundle, "%s is an earlier submit that the daemon has not taken yet", archive).
		WithHint("check that the daemon is running and wait for that run, give this one another name with --name, or delete that archive to withdraw it")
}

// commitArchive renames temp to u.Archive. Of several concurrent submits of one name, one succeeds.
func (u *Upload) commitArchive(dropDir string, temp *os.File) error {
	// The archive that is replaced serves as the lock. If there is none, the rename must not replace one.
	var renameFlags uint
	if old, err := os.OpenFile(u.Archive, readOnlyFlags, 0); err == nil {
		defer old.Close()
		if errors.Is(unix.Flock(int(old.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return newPendingError(u.Archive)
		}
	} else if errors.Is(err, fs.ErrNotExist) {
		renameFlags = unix.RENAME_NOREPLACE
	}
	if err := checkNameIsFree(dropDir, u.Name); err != nil {
		return err
	}
	// A script that polls for a flag must not find the last run's.
	for _, suffix := range []string{bundle.SucceededSuffix, bundle.FailedSuffix} {
		if err := os.Remove(filepath.Join(dropDir, u.Name+suffix)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	pendingPath := filepath.Join(dropDir, publish.FormatPendingFileName(u.Name, u.archiveInfo.ModTime()))
	pendingFile, err := os.OpenFile(pendingPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return newPendingError(u.Archive) // a concurrent submit within the same clock tick
	} else if err != nil {
		return err
	}
	_, err = pendingFile.WriteString(u.SHA256)
	if err = errors.Join(err, pendingFile.Close(), temp.Close()); err == nil {
		u.previousReceipt = u.readReceipt()
		err = renameFile(temp.Name(), u.Archive, renameFlags)
	}
	if err != nil {
		_ = os.Remove(pendingPath) // or the daemon's sweep does
	}
	if errors.Is(err, unix.EEXIST) {
		return newPendingError(u.Archive)
	}
	return err
}

func renameFile(from, to string, flags uint) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags)
	if errors.Is(err, unix.EINVAL) { // NFS supports no flags
		return os.Rename(from, to)
	} else if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}
