package ipc4

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
	"github.com/jobdrop/jobdrop/internal/retry"
)

// errConnectionLost marks a connection that the server or the network closed.
var errConnectionLost = errors.New("connection lost")

// While at least batchThreshold calls are pending, the receive loop sleeps for batchDelay to read replies in
// batches. Read singly, a reply costs both sides more in system calls than the call itself.
const (
	batchThreshold = 128
	batchDelay     = time.Millisecond
)

// connection carries calls until its first error.
type connection struct {
	timeout    time.Duration
	ctx        context.Context
	cancel     context.CancelCauseFunc
	sendSignal chan struct{} // signals that sendBuffer has calls

	mu         sync.Mutex
	lastID     int32
	sendBuffer []byte
	pending    map[int32]*call
}

// call stays pending after its caller is cancelled: replies have no length prefix, so only its decoder can find
// the start of the next reply.
type call struct {
	decode       Decoder[any]
	timeoutTimer *time.Timer
	done         chan struct{}
	value        any
	err          error
}

// startConnection starts the send and receive loops on a socket that has completed the handshake.
func startConnection(ctx context.Context, socket net.Conn, in *bufio.Reader, timeout time.Duration) *connection {
	c := &connection{timeout: timeout, sendSignal: make(chan struct{}, 1), pending: map[int32]*call{}}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	go c.runSendLoop(socket)
	go c.runReceiveLoop(in)
	context.AfterFunc(c.ctx, func() { socket.Close() })
	return c
}

func (c *connection) invokeMethod(ctx context.Context, invocation []byte, decode Decoder[any]) (any, error) {
	if ctx.Err() != nil || c.ctx.Err() != nil {
		return nil, hadoop.NotSent(getCancelCause(ctx, c.ctx))
	}
	call := &call{decode: decode, done: make(chan struct{})}
	call.timeoutTimer = time.AfterFunc(c.timeout, func() { c.cancel(fmt.Errorf("no reply within %v", c.timeout)) })

	c.mu.Lock()
	c.lastID = c.lastID%math.MaxInt32 + 1
	c.pending[c.lastID] = call
	c.sendBuffer = appendCall(c.sendBuffer, c.lastID, invocation)
	c.mu.Unlock()
	retry.Signal(c.sendSignal)

	select {
	case <-call.done:
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	select {
	case <-call.done:
		return call.value, call.err
	default:
		return nil, hadoop.Unavailable(getCancelCause(ctx, c.ctx))
	}
}

// getCancelCause returns the error of the caller's context or, if it has none, the reason why conn was closed.
func getCancelCause(caller, conn context.Context) error {
	if caller.Err() != nil {
		return caller.Err()
	}
	if cause := context.Cause(conn); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return net.ErrClosed
}

// appendCall frames an invocation: int32 length, int32 call id, invocation.
func appendCall(b []byte, id int32, invocation []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(4+len(invocation)))
	return append(binary.BigEndian.AppendUint32(b, uint32(id)), invocation...)
}

// runSendLoop writes all buffered calls with a single write each time it is signalled.
func (c *connection) runSendLoop(socket net.Conn) {
	var batch []byte
	for {
		select {
		case <-c.sendSignal:
		case <-c.ctx.Done():
			return
		}
		// The signal scheduled this goroutine ahead of the other runnable callers. Yield, so that their calls join the batch.
		runtime.Gosched()
		c.mu.Lock()
		batch, c.sendBuffer = c.sendBuffer, batch[:0]
		c.mu.Unlock()
		if _, err := socket.Write(batch); err != nil {
			c.cancel(fmt.Errorf("%w: %w", errConnectionLost, err))
		}
	}
}

// runReceiveLoop dispatches replies, which arrive in any order: an int32 call id, then what readResult decodes.
func (c *connection) runReceiveLoop(in *bufio.Reader) {
	for {
		r := writable.NewReader(in, MaxReplyBytes)
		id := r.Int32()
		c.mu.Lock()
		call := c.pending[id]
		delete(c.pending, id)
		shouldBatch := len(c.pending) >= batchThreshold
		c.mu.Unlock()
		if call == nil {
			r.SetMalformed("a reply to call %d, which is not pending", id)
		} else {
			call.value, call.err = readResult(r, call.decode)
			call.timeoutTimer.Stop()
		}
		if r.Err() != nil {
			c.cancel(fmt.Errorf("%w: %w", errConnectionLost, r.Err()))
			return
		}
		close(call.done)
		if shouldBatch && in.Buffered() == 0 {
			time.Sleep(batchDelay)
		}
	}
}

// readResult reads an int32 status, then a value or, unless the status is 0,
// an exception's class and message. The caller must check r.Err.
func readResult[T any](r *writable.Reader, decode Decoder[T]) (value T, exception error) {
	switch status := r.Int32(); status {
	case 0:
		return decode(r), nil
	case 1, -1:
		return value, classifyException(ReadLongString(r), ReadLongString(r))
	default:
		r.SetMalformed("reply status %d", status)
		return value, nil
	}
}

func newBufferedReader(socket net.Conn) *bufio.Reader {
	return bufio.NewReaderSize(newQuickAckReader(socket.(*net.TCPConn)), 32<<10)
}
