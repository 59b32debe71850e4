package ipc9

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
)

// request is a call as a fake server receives it.
type request struct {
	net.Conn
	id, retryCount int64
	method         string
	body           pb.Reader
}

func (r request) sendReply(body pb.Builder) {
	_, _ = r.Write(EncodeFrame(pb.New().Int(1, r.id).Int(2, 0), body))
}

func (r request) sendException(class string) {
	_, _ = r.Write(EncodeFrame(pb.New().Int(1, r.id).Int(2, 1).String(4, class).String(5, "thrown")))
}

func echoRequest(r request)     { r.sendReply(r.body.Raw()) }
func replyStandby(r request)    { r.sendException("org.apache.hadoop.ipc.StandbyException") }
func closeConnection(r request) { r.Close() }
func ignoreRequest(request)     {}

type server struct {
	address      string
	conns, calls atomic.Int32
}

func listenOnLoopback(t *testing.T) net.Listener {
	t.Helper()
	listener := require.Value(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func startServer(t *testing.T, handle func(request)) *server {
	t.Helper()
	listener := listenOnLoopback(t)
	s := &server{address: listener.Addr().String()}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.conns.Add(1)
			go s.serveConnection(conn, handle)
		}
	}()
	return s
}

func (s *server) serveConnection(conn net.Conn, handle func(request)) {
	defer conn.Close()
	preamble := make([]byte, len(simplePreamble))
	if n, _ := io.ReadAtLeast(conn, preamble, len("hrpc9")); string(preamble[:n]) != simplePreamble {
		return
	}
	for frame, err := ReadFrame(conn); err == nil; frame, err = ReadFrame(conn) {
		if id := frame[0].Sint(3); id >= 0 {
			s.calls.Add(1)
			handle(request{conn, id, frame[0].Sint(5), frame[1].String(1), frame[2]})
		}
	}
}

// getClosedAddress returns the address of a listener that it has just closed.
func getClosedAddress(t *testing.T) string {
	t.Helper()
	listener := listenOnLoopback(t)
	defer listener.Close()
	return listener.Addr().String()
}

func newClient(t *testing.T, timeout time.Duration, addresses ...string) *Client {
	t.Helper()
	c := New(Options{Daemon: "NameNode", Protocol: "test", User: "user", Addresses: addresses, Timeout: timeout, FailoverTimeout: timeout})
	t.Cleanup(func() { c.Close() })
	return c
}
