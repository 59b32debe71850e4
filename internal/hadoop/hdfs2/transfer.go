package hdfs2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc9"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// leaseRenewalInterval is well below the one minute after which the NameNode may revoke a lease.
const leaseRenewalInterval = 20 * time.Second

// handler serves one of the library's NameNode calls.
type handler func(ctx context.Context, method string, request pb.Reader) (pb.Builder, error)

// transfer is a library client for one file. Its NameNode connection is an in-process pipe, whose calls are relayed
// over the shared ipc9 connection. That adds pipelining, SASL protection, cancellation and failover, which the library
// lacks. With one client each, transfers share none of the library's caches, which have no locks and never expire.
type transfer struct {
	*hdfs.Client
	fs         *FS
	ctx        context.Context
	cancel     context.CancelFunc
	handleCall handler
	renewedAt  time.Time

	mu          sync.Mutex
	lastCallErr error // the error of the last failed call; the library keeps only its text
}

func (f *FS) startTransfer(ctx context.Context, handle handler) (*transfer, error) {
	t := &transfer{fs: f, handleCall: handle, renewedAt: time.Now()}
	t.ctx, t.cancel = context.WithCancel(ctx)
	options := f.nodes.options
	options.Addresses, options.User = []string{"relay"}, f.opts.User
	options.NamenodeDialFunc = func(context.Context, string, string) (net.Conn, error) {
		clientEnd, relayEnd := net.Pipe()
		go t.relayCalls(relayEnd)
		return clientEnd, nil
	}
	options.DatanodeDialFunc = func(_ context.Context, _, address string) (net.Conn, error) {
		return f.nodes.dial(t.ctx, address)
	}
	var err error
	if t.Client, err = hdfs.NewClient(options); err != nil {
		t.cancel()
		return nil, err
	}
	return t, nil
}

// closeTransfer closes every socket, including those that the library leaks.
func (t *transfer) closeTransfer() {
	t.cancel()
	t.Close()
}

// relayCalls serves the library's NameNode calls on pipe until the library closes it.
func (t *transfer) relayCalls(pipe net.Conn) {
	defer pipe.Close()
	const preambleSize, success, failure = 7, 0, 1
	if _, err := io.CopyN(io.Discard, pipe, preambleSize); err != nil {
		return
	}
	for {
		frame, err := ipc9.ReadFrame(pipe)
		if err != nil {
			return
		}
		id := frame[0].Sint(3)
		if id < 0 { // the connection context, which has no reply
			continue
		}
		header := pb.New().Int(1, id).Int(2, success)
		reply, err := t.dispatchCall(frame[1].String(1), frame[2])
		if err != nil {
			t.mu.Lock()
			t.lastCallErr = err
			t.mu.Unlock()
			header, reply = header.Int(2, failure), nil
		}
		if _, err := pipe.Write(ipc9.EncodeFrame(header, reply)); err != nil {
			return
		}
	}
}

func (t *transfer) dispatchCall(method string, request pb.Reader) (pb.Builder, error) {
	switch method {
	case "getServerDefaults":
		return t.fs.defaults.raw, nil
	case "getDataEncryptionKey":
		if !t.fs.nodes.encrypted {
			return nil, nil
		}
	case "renewLease": // the library calls this every second
		if time.Since(t.renewedAt) > leaseRenewalInterval {
			t.renewedAt = time.Now()
			_, _ = t.handleCall(t.ctx, method, request) // if the lease is lost, the next call fails
		}
		return nil, nil
	}
	return t.handleCall(t.ctx, method, request)
}

// forwardCall sends request to the NameNode unchanged.
func (f *FS) forwardCall(ctx context.Context, method string, request pb.Reader) (pb.Builder, error) {
	reply, err := f.call(ctx, method, request.Raw())
	return reply.Raw(), err
}

var errDatanode = hadoop.Unavailable(errors.New("a DataNode failed"))

// findCause returns the underlying cause of err, an error from the library.
func (t *transfer) findCause(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.ctx.Err() != nil:
		return t.ctx.Err()
	case t.lastCallErr != nil:
		return t.lastCallErr
	case strings.Contains(err.Error(), "invalid qop"):
		return fault.New(fault.Authentication, "%s asks for %s, which a DataNode does not offer",
			transferProtectionKey, t.fs.nodes.options.DataTransferProtection).WithHint("use the same site files as the cluster")
	}
	return fmt.Errorf("%w: %w", errDatanode, err)
}
