package ipc4

import (
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// newQuickAckReader returns a reader that sets TCP_QUICKACK after each read. The server leaves Nagle's algorithm
// on, so a delayed ACK delays its next reply by 40 ms.
func newQuickAckReader(socket *net.TCPConn) io.Reader {
	raw, err := socket.SyscallConn()
	if err != nil {
		return socket
	}
	return quickAckReader{socket, raw}
}

type quickAckReader struct {
	socket *net.TCPConn
	raw    syscall.RawConn
}

func (q quickAckReader) Read(p []byte) (int, error) {
	n, err := q.socket.Read(p)
	// The kernel resets the option, so set it each time. A failure only makes calls slower.
	_ = q.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	return n, err
}
