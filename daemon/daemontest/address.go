// Package daemontest has helpers for the tests of the daemon and of the command line.
package daemontest

import (
	"fmt"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"golang.org/x/sys/unix"
)

// ReserveAddress returns a loopback address whose port the kernel assigns to no other socket until the test ends.
// Connections to it are refused unless the test listens on it.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	socket := require.Value(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))(t)
	t.Cleanup(func() { _ = unix.Close(socket) })
	require.NoError(t, unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	bound := require.Value(unix.Getsockname(socket))(t)
	return fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port)
}
