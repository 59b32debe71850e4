package safedir

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// WriterState specifies whether any process has a file open for writing.
type WriterState int

// The states are ordered by the likelihood of a writer, so max combines them.
const (
	NoWriter      WriterState = iota
	WriterUnknown             // on a network file system, or if the daemon neither owns the file nor has CAP_LEASE
	HasWriter
)

// GetWriterState requests a read lease, which the kernel refuses while anyone has the
// file open for writing.
func (d *Dir) GetWriterState(name string) WriterState {
	if d.isRemote {
		return WriterUnknown
	}
	if stat, err := d.Stat(name); err != nil || !stat.IsRegular() {
		return NoWriter
	}
	file, err := d.openPath(name, os.O_RDONLY, 0)
	if err != nil {
		return WriterUnknown
	}
	defer file.Close()
	// vsftpd cannot open a leased file, so the lease is released immediately. RawSyscall keeps Go's scheduler from
	// parking this thread between the two calls.
	fd := file.Fd()
	_, _, errno := unix.RawSyscall(unix.SYS_FCNTL, fd, unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case errno == 0:
		_, _, _ = unix.RawSyscall(unix.SYS_FCNTL, fd, unix.F_SETLEASE, unix.F_UNLCK)
		return NoWriter
	case errors.Is(errno, unix.EAGAIN):
		return HasWriter
	}
	return WriterUnknown
}
