package health

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/systemd"
)

// ServiceRightsHint is the fix for a process that lacks permissions on a drop.
const ServiceRightsHint = "run the daemon as the service, which has CAP_DAC_OVERRIDE and CAP_LEASE, or as the drop's owner"

// ExplainDropError adds the path and the fix to an error in opening or writing the drop directory dir.
func ExplainDropError(dir string, err error) *fault.Error {
	hint := ServiceRightsHint
	switch {
	case errors.Is(err, fs.ErrNotExist):
		hint = "create it with: install -d -o UPLOADER -m 750 " + dir + ", or mount its file system"
	case errors.Is(err, safedir.ErrCannotGrantAccess):
		hint = "enable ACLs on that file system, give the daemon CAP_CHOWN, or close the directory to users who cannot write it (chmod 700 or 770)"
	case errors.Is(err, safedir.ErrLocked):
		hint = "stop the other daemon"
	case !errors.Is(err, fs.ErrPermission):
		hint = fileSystemHint
	}
	return newFault(err, dir, hint, "cannot write receipts in the drop directory %s", dir)
}

// ExplainStateDirError adds the path and the fix to an error in writing the state directory dir.
func ExplainStateDirError(dir string, err error) *fault.Error {
	hint := fileSystemHint
	switch {
	case errors.Is(err, fs.ErrNotExist):
		hint = "it was removed, moved or unmounted; restore it and restart the daemon"
	case errors.Is(err, fs.ErrPermission):
		hint = "make the daemon's user the owner of the directory"
	}
	return newFault(err, dir, hint, "cannot write in state_dir %s", dir)
}

// ExplainJournalError adds the path and the fix to an error in using the journal in stateDir.
func ExplainJournalError(stateDir string, err error) *fault.Error {
	path := journal.GetPath(stateDir)
	switch {
	case errors.Is(err, journal.ErrCorrupt):
		return fault.New(fault.Internal, "the journal %s %v", path, err).
			WithHint("stop the daemon, move %s* to another directory and start it; bundles already in the drops then run only when they are sent again", path)
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.Internal, "the journal %s was removed", path).WithHint("restore it, or restart the daemon to create an empty one")
	}
	return newFault(err, stateDir, "check the free space, quota and permissions of "+stateDir, "cannot use the journal %s", path)
}

const fileSystemHint = "check that its file system is mounted and responds"

func newFault(err error, path, defaultHint, format string, args ...any) *fault.Error {
	if known := fault.As(err); known != nil {
		return fault.New(known.Code, "%s: %s", fmt.Sprintf(format, args...), known.Message).WithHint("%s", known.Hint)
	}
	cause := err
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		cause = pathError.Err // the name of a probe file means nothing to the reader
	}
	return fault.New(fault.Internal, "%s: %v", fmt.Sprintf(format, args...), cause).WithHint("%s", SelectHint(err, path, defaultHint))
}

// SelectHint returns the fix for a full or read-only file system and for a path
// that the unit's sandbox hides, and defaultHint for any other error.
func SelectHint(err error, path, defaultHint string) string {
	switch {
	case errors.Is(err, unix.EROFS):
		return fmt.Sprintf("remount it read-write; or, since the service writes only under %s, run systemctl edit jobdrop, add [Service] and ReadWritePaths=%s, and restart it",
			systemd.DropRoot, path)
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return "free space or inodes on that file system, or raise the quota"
	case os.Getenv("INVOCATION_ID") != "" && systemd.IsHiddenFromService(path):
		return "home and temporary directories are hidden from the service; move it elsewhere"
	}
	return defaultHint
}
