package ipc4

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
	"github.com/jobdrop/jobdrop/internal/require"
)

// serverConn is the server's side of a connection.
type serverConn struct {
	net.Conn
	r *writable.Reader
}

// readRequest returns the id and method of the next call; the method is "" after the client has disconnected.
func (p serverConn) readRequest() (int32, string) {
	call := writable.NewReader(bytes.NewReader(p.r.Bytes(int(p.r.Int32()))), MaxReplyBytes)
	return call.Int32(), call.UTF8()
}

func encodeReply(id int32, value Arg) []byte {
	b, _ := value(appendInt(appendInt(nil, int(id)), 0))
	return b
}

func encodeException(id int32, class, trace string) []byte {
	b := appendInt(appendInt(nil, int(id)), 1)
	return append(appendInt(append(appendInt(b, len(class)), class...), len(trace)), trace...)
}

func (p serverConn) writeBytes(b []byte) { _, _ = p.Write(b) }

var handshakeReply = encodeReply(handshakeID, Long(1))

// startServer starts a server that sends reply to each handshake and then calls handle.
func startServer(t *testing.T, reply []byte, handle func(serverConn)) Options {
	listener := require.Value(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer socket.Close()
				p := serverConn{socket, writable.NewReader(bufio.NewReader(socket), MaxReplyBytes)}
				p.r.Bytes(len(preamble))
				p.readRequest() // the header is framed like a call
				p.readRequest()
				p.writeBytes(reply)
				handle(p)
			}()
		}
	}()
	return Options{Daemon: "NameNode", Address: listener.Addr().String(), Protocol: "P", Version: 1, User: "u", Site: conf.New()}
}

func dialClient(t *testing.T, opts Options) *Client {
	t.Helper()
	c := require.Value(Dial(t.Context(), opts))(t)
	t.Cleanup(func() { c.Close() })
	return c
}

// echoMethods replies to each call with its method name.
func echoMethods(p serverConn) {
	for id, method := p.readRequest(); method != ""; id, method = p.readRequest() {
		p.writeBytes(encodeReply(id, String(method)))
	}
}

func assertEcho(t *testing.T, c *Client, method string) {
	t.Helper()
	if actual, err := Call(t.Context(), c, method, ReadString); actual != method || err != nil {
		t.Errorf("%s returned %q: %v", method, actual, err)
	}
}

func assertOutcomeUnknown(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, hadoop.ErrUnavailable) || errors.Is(err, hadoop.ErrNotSent) {
		t.Errorf("actual %v, expected ErrUnavailable without ErrNotSent", err)
	}
}

func TestCallsOverlapAndRepliesComeInAnyOrder(t *testing.T) {
	const calls = 100
	c := dialClient(t, startServer(t, handshakeReply, func(p serverConn) {
		var replies []byte
		for range calls {
			id, method := p.readRequest()
			replies = append(encodeReply(id, String(method)), replies...)
		}
		p.writeBytes(replies)
	}))
	var callers sync.WaitGroup
	for i := range calls {
		callers.Go(func() { assertEcho(t, c, "m"+strconv.Itoa(i)) })
	}
	callers.Wait()
}

func TestOnlyCallIsRepeatedAfterALostReply(t *testing.T) {
	var received atomic.Int32
	c := dialClient(t, startServer(t, handshakeReply, func(p serverConn) {
		if id, method := p.readRequest(); received.Add(1) == 3 {
			p.writeBytes(encodeReply(id, String(method)))
		}
	}))
	_, err := CallOnce(t.Context(), c, "submitJob", ReadString)
	assertOutcomeUnknown(t, err)
	if n := received.Load(); n != 1 {
		t.Fatalf("submitJob arrived %d times", n)
	}
	assertEcho(t, c, "getJobStatus")
}

func TestDroppedIdleConnectionIsDialledAgain(t *testing.T) {
	var connections atomic.Int32
	c := dialClient(t, startServer(t, handshakeReply, func(p serverConn) {
		if connections.Add(1) > 1 {
			echoMethods(p)
		}
	}))
	<-c.current.conn.ctx.Done()
	if actual, err := CallOnce(t.Context(), c, "submitJob", ReadString); actual != "submitJob" {
		t.Errorf("actual %q: %v", actual, err)
	}
}

func TestCancelledCallKeepsConnectionUsable(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := dialClient(t, startServer(t, handshakeReply, func(p serverConn) {
		slow, _ := p.readRequest()
		cancel()
		id, method := p.readRequest()
		p.writeBytes(append(encodeReply(slow, String("late")), encodeReply(id, String(method))...))
	}))
	_, err := CallOnce(ctx, c, "slow", ReadString)
	if assertOutcomeUnknown(t, err); !errors.Is(err, context.Canceled) {
		t.Errorf("actual %v", err)
	}
	if _, err := CallOnce(ctx, c, "never", ReadString); !errors.Is(err, hadoop.ErrNotSent) {
		t.Errorf("a call that was cancelled beforehand returned %v", err)
	}
	assertEcho(t, c, "next")
}

func TestUnresponsiveServerTimesOut(t *testing.T) {
	hang := func(p serverConn) { _, _ = io.Copy(io.Discard, p) }
	c := dialClient(t, startServer(t, handshakeReply, hang))
	c.current.conn.timeout = 20 * time.Millisecond
	_, err := Call(t.Context(), c, "m", ReadString)
	assertOutcomeUnknown(t, err)

	opts := startServer(t, nil, hang)
	opts.Site.Set(timeoutKey, "20")
	if _, err := Dial(t.Context(), opts); !errors.Is(err, hadoop.ErrNotSent) {
		t.Errorf("an unanswered handshake returned %v", err)
	}
}

func TestClosedClientSendsNothing(t *testing.T) {
	c := dialClient(t, startServer(t, handshakeReply, echoMethods))
	c.Close()
	if _, err := Call(t.Context(), c, "m", ReadString); !errors.Is(err, hadoop.ErrNotSent) {
		t.Errorf("actual %v", err)
	}
}

func TestDialIdentifiesWrongEndpoint(t *testing.T) {
	startReplyingServer := func(reply []byte) Options { return startServer(t, reply, func(serverConn) {}) }
	web, secure := startReplyingServer(nil), startReplyingServer(handshakeReply)
	server := httptest.NewServer(nil)
	defer server.Close()
	web.Address = server.Listener.Addr().String()
	secure.Site.Set("hadoop.security.authentication", "Kerberos")
	kerberosRequired := encodeException(rejectionID, "org.apache.hadoop.security.AccessControlException",
		"Authorization (hadoop.security.authorization) is enabled but authentication (hadoop.security.authentication) is configured as simple.")

	for _, test := range []struct {
		opts         Options
		code         fault.Code
		expectedText string
	}{
		{web, fault.WrongEndpoint, "a web server"},
		{startReplyingServer([]byte("SSH-2.0-OpenSSH\r\n")), fault.WrongEndpoint, "other than Hadoop"},
		{startReplyingServer(encodeReply(handshakeID, Long(63))), fault.Unsupported, "version 63"},
		{startReplyingServer(kerberosRequired), fault.Unsupported, "Kerberos"},
		{secure, fault.Unsupported, "Kerberos"},
	} {
		_, err := Dial(t.Context(), test.opts)
		if found := fault.As(err); found == nil || found.Code != test.code || !strings.Contains(found.Message, test.expectedText) {
			t.Errorf("actual %v, expected %s with %q", err, test.code, test.expectedText)
		}
	}
}

func TestExceptionsAreClassifiedByCause(t *testing.T) {
	const ioe, remote = "java.io.IOException: ", "org.apache.hadoop.ipc.RemoteException: "
	for trace, expected := range map[string]error{
		ioe + remote + "org.apache.hadoop.hdfs.server.namenode.SafeModeException: Cannot create /a":  hadoop.ErrUnavailable,
		ioe + "org.apache.hadoop.security.AccessControlException: Permission denied\n\tat a.B.c":     fs.ErrPermission,
		ioe + "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException: The DiskSpace quota":        hadoop.ErrQuota,
		ioe + remote + ioe + "File /a could only be replicated to 0 nodes, instead of 1":             hadoop.ErrUnavailable,
		ioe + "java.net.ConnectException: Call to nn/127.0.0.1:8020 failed on connection exception:": hadoop.ErrUnavailable,
		ioe + ioe + `Queue "java.io.FileNotFoundException" does not exist`:                           nil,
	} {
		err := classifyException("java.io.IOException", trace)
		for _, kind := range []error{hadoop.ErrUnavailable, hadoop.ErrQuota, fs.ErrPermission, fs.ErrNotExist} {
			if errors.Is(err, kind) != errors.Is(expected, kind) {
				t.Errorf("%q became %v, expected %v", trace, err, expected)
			}
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(handshakeReply)
	f.Add(encodeReply(handshakeID, Objects("C", [][]byte{{1, 'a'}, {0}})))
	f.Add(encodeException(rejectionID, "java.io.IOException", "java.io.IOException: a.BException: a.BException: c"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := (Options{Version: 1}).checkHandshakeReply(bytes.NewReader(data)); err == nil && len(data) < len(handshakeReply) {
			t.Error("a truncated handshake reply was accepted")
		}
		r := writable.NewReader(bytes.NewReader(data), MaxReplyBytes)
		r.Int32()
		if texts, _ := readResult(r, ReadArray(ReadRequired((*writable.Reader).Text))); len(texts) > len(data) {
			t.Errorf("%d elements from %d bytes", len(texts), len(data))
		}
	})
}
