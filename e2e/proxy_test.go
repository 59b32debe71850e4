package e2e_test

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// submitFault is the fault that a faultProxy injects into the next submit request.
type submitFault int

const (
	noFault submitFault = iota
	dropRequest
	dropReply    // the master has the job before the daemon can query it
	delayRequest // the master gets the job just after the daemon first queries it
)

// faultProxy is a TCP proxy from the daemon to the JobTracker or ResourceManager.
type faultProxy struct {
	t      testing.TB
	target string

	mu             sync.Mutex
	nextFault      submitFault
	onFault        func() // called just before the fault is injected
	isDown         bool
	unblocked      chan struct{} // if not nil, requests block until it is closed
	faultInjected  chan struct{}
	deliverDelayed func() // delivers a delayed submit request
}

// getMasterKey returns the configuration key for the address of the master of c.
func getMasterKey(c *sandbox.Cluster) string {
	if c.Kind == sandbox.JobTracker {
		return "jobtracker"
	}
	return "resourcemanager"
}

func getLoopbackAddress(port int) *net.TCPAddr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}
}

// serveTCP listens on a new loopback port until t ends. It calls serve for each connection, and then closes it.
func serveTCP(t testing.TB, serve func(net.Conn)) (port int) {
	t.Helper()
	listener := require.Value(net.ListenTCP("tcp", getLoopbackAddress(0)))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				serve(client)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// startMasterProxy makes the daemon connect to its master through a new proxy.
func (s *testService) startMasterProxy() *faultProxy {
	p := &faultProxy{t: s.t, target: s.cluster.Scheduler}
	s.clusterTable += fmt.Sprintf("\n%s = 'localhost:%d'\n", getMasterKey(s.cluster), serveTCP(s.t, p.relayConnection))
	return p
}

// injectSubmitFault sets the fault for the next submit. waitForFault returns once onFault has run and the fault is injected.
func (p *faultProxy) injectSubmitFault(fault submitFault, onFault func()) (waitForFault func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	faultInjected := make(chan struct{})
	p.nextFault, p.onFault, p.faultInjected = fault, onFault, faultInjected
	return func() {
		p.t.Helper()
		select {
		case <-faultInjected:
		case <-time.After(waitTimeout):
			p.t.Fatal("timed out waiting for a submit")
		}
	}
}

func (p *faultProxy) setDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isDown = down
}

// blockRequests blocks every request until release is called.
func (p *faultProxy) blockRequests() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	unblocked := make(chan struct{})
	p.unblocked = unblocked
	return func() { close(unblocked) }
}

func containsMethod(request []byte, methods ...string) bool {
	return slices.ContainsFunc(methods, func(method string) bool { return bytes.Contains(request, []byte(method)) })
}

func (p *faultProxy) relayConnection(client net.Conn) {
	ctx := p.t.Context()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	// The server connection stays open after the client's closes, as in a one-way network failure.
	replied := make(chan struct{}, 1)
	go func() {
		defer client.Close()
		defer close(replied)
		for reply := make([]byte, 64<<10); ; {
			n, err := server.Read(reply)
			if err != nil {
				return
			}
			select {
			case replied <- struct{}{}:
			default:
			}
			_, _ = client.Write(reply[:n])
		}
	}()
	for buffer := make([]byte, 1<<20); ; {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		request := buffer[:n]
		p.mu.Lock()
		down, unblocked, fault, onFault, faultInjected := p.isDown, p.unblocked, noFault, p.onFault, p.faultInjected
		if containsMethod(request, "submitJob", "submitApplication") {
			fault, p.nextFault = p.nextFault, noFault
		}
		p.mu.Unlock()
		if unblocked != nil {
			select {
			case <-unblocked:
			case <-ctx.Done():
			}
		}
		if fault == noFault {
			if down || p.forwardRequest(server, request) != nil {
				return
			}
			continue
		}

		onFault()
		// No other request passes until the master has answered. A busy master could
		// otherwise process the submit only after the daemon's timeout.
		deliver := func() {
			if len(replied) > 0 {
				<-replied
			}
			_, _ = server.Write(request)
			<-replied
		}
		p.mu.Lock()
		_ = client.Close()
		switch fault {
		case dropReply:
			deliver()
		case delayRequest:
			p.deliverDelayed = deliver
		}
		p.mu.Unlock()
		close(faultInjected)
		<-ctx.Done()
		return
	}
}

func (p *faultProxy) forwardRequest(server net.Conn, request []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := server.Write(request)
	if p.deliverDelayed != nil && containsMethod(request, "getJobStatus", "getApplicationReport") {
		p.deliverDelayed()
		p.deliverDelayed = nil
	}
	return err
}
