package hdfs2

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
)

// recording holds the bytes sent over sockets, with one stream for each direction of each socket.
type recording struct {
	mu      sync.Mutex
	streams []*bytes.Buffer
}

func (r *recording) wrapConn(conn net.Conn) net.Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := &recordingConn{Conn: conn, recording: r}
	r.streams = append(r.streams, &t.in, &t.out)
	return t
}

// countStreamsWith counts the streams that contain text.
func (r *recording) countStreamsWith(text string) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stream := range r.streams {
		if bytes.Contains(stream.Bytes(), []byte(text)) {
			count++
		}
	}
	return count
}

type recordingConn struct {
	net.Conn
	*recording
	in, out bytes.Buffer
}

func (t *recordingConn) Read(buffer []byte) (int, error) {
	n, err := t.Conn.Read(buffer)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.in.Write(buffer[:n])
	return n, err
}

func (t *recordingConn) Write(data []byte) (int, error) {
	t.mu.Lock()
	t.out.Write(data)
	t.mu.Unlock()
	return t.Conn.Write(data)
}

// startProxy forwards a loopback port to a daemon, wrapping each connection to it.
func startProxy(t *testing.T, target string, wrap func(net.Conn) net.Conn) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	copyAndClose := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
		from.Close()
	}
	go func() {
		for {
			clientConn, err := listener.Accept()
			if err != nil {
				return
			}
			serverConn, err := new(net.Dialer).Dial("tcp", target)
			if err != nil {
				clientConn.Close()
				continue
			}
			serverConn = wrap(serverConn)
			go copyAndClose(clientConn, serverConn)
			go copyAndClose(serverConn, clientConn)
		}
	}()
	return strings.Replace(listener.Addr().String(), "127.0.0.1", "localhost", 1)
}

// editingConn is a socket whose incoming bytes pass through edit.
type editingConn struct {
	net.Conn
	edit func(received []byte) ([]byte, error)
}

func (e editingConn) Read(buffer []byte) (int, error) {
	n, err := e.Conn.Read(buffer)
	if err != nil {
		return n, err
	}
	kept, err := e.edit(buffer[:n])
	return len(kept), err
}

// editOnTrigger applies edit to the next bytes received after each time that trigger is set.
func editOnTrigger(trigger *atomic.Bool, edit func([]byte) ([]byte, error)) func(net.Conn) net.Conn {
	return func(conn net.Conn) net.Conn {
		return editingConn{conn, func(received []byte) ([]byte, error) {
			if trigger.CompareAndSwap(true, false) {
				return edit(received)
			}
			return received, nil
		}}
	}
}
