package ipc9

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const (
	longTimeout  = 10 * time.Second
	shortTimeout = time.Second // long enough for a reply on a loaded machine
)

func assertEcho(t *testing.T, c *Client, value int64) {
	t.Helper()
	if reply, err := c.Call(t.Context(), "echo", pb.New().Int(1, value)); err != nil || reply.Int(1) != value {
		t.Errorf("sent %d, actual %d, %v", value, reply.Int(1), err)
	}
}

func assertUnavailable(t *testing.T, err error, notSent bool) {
	t.Helper()
	if !errors.Is(err, hadoop.ErrUnavailable) || errors.Is(err, hadoop.ErrNotSent) != notSent {
		t.Errorf("actual %v, expected ErrUnavailable with ErrNotSent = %v", err, notSent)
	}
}

func TestCallsOverlapAndAreAnsweredInAnyOrder(t *testing.T) {
	const count = 200
	var pending []request
	s := startServer(t, func(r request) {
		if pending = append(pending, r); len(pending) == count {
			for _, r := range slices.Backward(pending) {
				echoRequest(r)
			}
		}
	})
	c := newClient(t, longTimeout, s.address)
	var callers sync.WaitGroup
	for i := range int64(count) {
		callers.Go(func() { assertEcho(t, c, i) })
	}
	if callers.Wait(); s.conns.Load() != 1 {
		t.Errorf("used %d connections", s.conns.Load())
	}
}

func TestExceptionKeepsTheConnection(t *testing.T) {
	s := startServer(t, func(r request) { r.sendException("java.io.FileNotFoundException") })
	c := newClient(t, longTimeout, s.address)
	for range 2 {
		if _, err := c.Call(t.Context(), "open", nil); !errors.Is(err, fs.ErrNotExist) || errors.Is(err, hadoop.ErrUnavailable) {
			t.Errorf("actual %v", err)
		}
	}
	if s.conns.Load() != 1 || s.calls.Load() != 2 {
		t.Errorf("%d calls on %d connections", s.calls.Load(), s.conns.Load())
	}
}

func TestRetryReusesCallID(t *testing.T) {
	seen := make(chan request, 3)
	c := newClient(t, longTimeout, startServer(t, func(r request) {
		if seen <- r; len(seen) == 2 {
			closeConnection(r)
		}
		echoRequest(r)
	}).address)
	assertEcho(t, c, 1)
	assertEcho(t, c, 2)
	if other, lost, repeat := <-seen, <-seen, <-seen; repeat.id != lost.id || repeat.retryCount != 1 || other.id == lost.id {
		t.Errorf("call %d was repeated as %d, try %d", lost.id, repeat.id, repeat.retryCount)
	}
}

func TestCallOnceIsNeverRetried(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(request){"dropped": closeConnection, "unresponsive": ignoreRequest} {
		first, second := startServer(t, fail), startServer(t, echoRequest)
		c := newClient(t, shortTimeout, first.address, second.address)
		_, err := c.CallOnce(t.Context(), "submit", nil)
		if assertUnavailable(t, err, false); first.calls.Load() != 1 || second.calls.Load() != 0 {
			t.Errorf("%s: the servers ran it %d and %d times", name, first.calls.Load(), second.calls.Load())
		}
		if c.GetActiveAddress() != second.address {
			t.Errorf("%s: the next call would go to the same server", name)
		}
	}
}

func TestFailover(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]string{
		"standby": startServer(t, replyStandby).address, "closed": getClosedAddress(t), "closing": startServer(t, closeConnection).address, "unresponsive": startServer(t, ignoreRequest).address,
	} {
		active := startServer(t, echoRequest).address
		c := newClient(t, shortTimeout, first, active)
		if assertEcho(t, c, 1); c.GetActiveAddress() != active {
			t.Errorf("%s: the active address was not recorded", name)
		}
	}
	if _, err := newClient(t, longTimeout, startServer(t, replyStandby).address, getClosedAddress(t), startServer(t, echoRequest).address).CallOnce(t.Context(), "submit", nil); err != nil {
		t.Errorf("a call that no server had executed did not fail over: %v", err)
	}
}

func TestCallWaitsForActiveServer(t *testing.T) {
	promoted := startServer(t, func(r request) {
		if r.retryCount < 4 {
			replyStandby(r)
			return
		}
		echoRequest(r)
	})
	assertEcho(t, newClient(t, longTimeout, getClosedAddress(t), promoted.address), 1)
}

func TestNotSentOnlyIfNoServerCanHaveRunIt(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		addresses []string
		notSent   bool
	}{
		{[]string{getClosedAddress(t)}, true},
		{[]string{startServer(t, replyStandby).address, getClosedAddress(t)}, true},
		{[]string{startServer(t, closeConnection).address, getClosedAddress(t)}, false},
		{[]string{startServer(t, ignoreRequest).address}, false},
	} {
		_, err := newClient(t, shortTimeout, test.addresses...).Call(t.Context(), "submit", nil)
		assertUnavailable(t, err, test.notSent)
	}
}

func TestCancellingOneCallKeepsConnection(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := startServer(t, func(r request) {
		if r.method == "hang" {
			cancel()
			return
		}
		echoRequest(r)
	})
	c := newClient(t, longTimeout, s.address)
	if _, err := c.Call(ctx, "hang", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("actual %v", err)
	}
	if assertEcho(t, c, 1); s.conns.Load() != 1 {
		t.Error("the connection was dropped")
	}
}

func TestCloseFailsWaitingCalls(t *testing.T) {
	arrived := make(chan request, 1)
	c := newClient(t, time.Hour, startServer(t, func(r request) { arrived <- r }).address, getClosedAddress(t))
	go func() {
		<-arrived
		c.Close()
	}()
	_, err := c.Call(t.Context(), "hang", nil)
	assertUnavailable(t, err, false)
}

func TestGetMinProtection(t *testing.T) {
	site := conf.New()
	for value, expected := range map[string]Protection{"": 0, "PRIVACY": Privacy, "privacy, integrity": Integrity, "authentication,privacy": Authentication} {
		site.Set(protectionKey, value)
		if actual, err := GetMinProtection(site, protectionKey); actual != expected || err != nil {
			t.Errorf("%q returned %v, %v", value, actual, err)
		}
	}
	site.Set(protectionKey, "privcy")
	if _, err := GetMinProtection(site, protectionKey); err == nil {
		t.Error("a misspelt level was accepted")
	}
}

func TestResolveTokenService(t *testing.T) {
	site := conf.New()
	for useIP, expected := range map[string]string{"true": "127.0.0.1:8020", "false": "localhost:8020"} {
		site.Set("hadoop.security.token.service.use_ip", useIP)
		if actual, err := ResolveTokenService(t.Context(), site, "LocalHost:8020"); actual != expected {
			t.Errorf("actual %q, %v, expected %s", actual, err, expected)
		}
	}
}

func FuzzReadResponse(f *testing.F) {
	f.Add(EncodeFrame(pb.New().Int(1, 7).Int(2, 0), pb.New().String(1, "body")))
	f.Add(EncodeFrame(pb.New().Int(1, 1<<32-1).Int(2, statusFatal).String(4, "a.B").String(5, "text")))
	f.Add([]byte("HTTP/1.1 400 Bad Request"))
	f.Add([]byte("\x07\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		reply, err := readResponse(bytes.NewReader(data))
		if err == nil && (len(reply.body.Raw()) >= len(data) || reply.fatal && reply.err.Error() == "") {
			t.Errorf("%x returned %+v", data, reply)
		}
	})
}
