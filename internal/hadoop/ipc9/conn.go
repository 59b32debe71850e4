package ipc9

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const (
	dialTimeout = 10 * time.Second
	bufferSize  = 64 << 10

	// finalReadTimeout is the time allowed to read from a server that is closing the connection, which may have sent a reason.
	finalReadTimeout = time.Second
)

// conn is one connection, from before it is dialed until it fails.
type conn struct {
	client  *Client
	address string

	ctx    context.Context
	cancel context.CancelCauseFunc

	sendQueue  chan []byte // unbuffered, so a frame that the send loop did not receive was not sent
	replyCount atomic.Int64

	mu           sync.Mutex
	pendingCalls map[int32]chan response
}

// openConnection connects in the background, so that one caller's cancellation does not fail the other callers.
func (c *Client) openConnection(address string) *conn {
	connection := &conn{client: c, address: address, sendQueue: make(chan []byte), pendingCalls: map[int32]chan response{}}
	connection.ctx, connection.cancel = context.WithCancelCause(c.ctx)
	go func() { connection.cancel(connection.classifyConnError(connection.runReceiveLoop())) }()
	return connection
}

func (c *conn) String() string { return "the " + c.client.opts.Daemon + " at " + c.address }

func (c *conn) wrapError(err error) error { return fmt.Errorf("%v: %w", c, err) }

func (c *conn) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: min(dialTimeout, c.client.opts.Timeout)}
	return dialer.DialContext(ctx, "tcp", c.address)
}

// runReceiveLoop connects, then dispatches responses until the connection fails.
func (c *conn) runReceiveLoop() error {
	socket, err := c.dial(c.ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(c.ctx, func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(c.client.opts.Timeout))
	transport, err := c.performHandshake(stream{bufio.NewReaderSize(socket, bufferSize), socket}, socket.RemoteAddr())
	if err != nil {
		return err
	}
	_ = socket.SetDeadline(time.Time{})
	go c.runSendLoop(socket, transport)
	for {
		reply, err := readResponse(transport)
		if err != nil {
			return err
		}
		if reply.fatal {
			return reply.err
		}
		c.replyCount.Add(1)
		c.mu.Lock()
		caller := c.pendingCalls[reply.id]
		delete(c.pendingCalls, reply.id)
		c.mu.Unlock()
		if caller != nil {
			caller <- reply
		}
	}
}

type stream struct {
	io.Reader
	io.Writer
}

// runSendLoop writes the queued frames, in batches of about bufferSize bytes at most.
func (c *conn) runSendLoop(socket net.Conn, transport io.Writer) {
	for {
		var batch []byte
		select {
		case batch = <-c.sendQueue:
		case <-c.ctx.Done():
			return
		}
		for more := true; more && len(batch) < bufferSize; {
			select {
			case frame := <-c.sendQueue:
				batch = append(batch, frame...)
			default:
				more = false
			}
		}
		_ = socket.SetWriteDeadline(time.Now().Add(c.client.opts.Timeout))
		if _, err := transport.Write(batch); err != nil {
			_ = socket.SetReadDeadline(time.Now().Add(finalReadTimeout))
			return
		}
	}
}

// roundTrip sends one frame and waits for its response.
func (c *conn) roundTrip(ctx context.Context, id int32, frame []byte) (pb.Reader, attemptResult, error) {
	replyChan := make(chan response, 1)
	c.mu.Lock()
	c.pendingCalls[id] = replyChan
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.pendingCalls, id)
		c.mu.Unlock()
	}()

	select { // connecting and writing have deadlines of their own
	case c.sendQueue <- frame:
	case <-c.ctx.Done():
		return pb.Reader{}, attemptNotSent, context.Cause(c.ctx)
	case <-ctx.Done():
		return pb.Reader{}, attemptCompleted, ctx.Err()
	}

	initialReplyCount, timer := c.replyCount.Load(), time.NewTimer(c.client.opts.Timeout)
	defer timer.Stop()
	select {
	case reply := <-replyChan:
		return c.unpackResponse(reply)
	case <-ctx.Done():
		return pb.Reader{}, attemptCompleted, ctx.Err()
	case <-timer.C:
		err := fmt.Errorf("no reply within %v: %w", c.client.opts.Timeout, os.ErrDeadlineExceeded)
		if c.replyCount.Load() == initialReplyCount { // otherwise only this call is stuck
			c.cancel(err)
		}
		return pb.Reader{}, attemptTimedOut, err
	case <-c.ctx.Done():
	}
	if len(replyChan) > 0 {
		return c.unpackResponse(<-replyChan)
	}
	err := context.Cause(c.ctx)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return pb.Reader{}, attemptTimedOut, err
	}
	return pb.Reader{}, attemptDisconnected, err
}

func (c *conn) unpackResponse(reply response) (pb.Reader, attemptResult, error) {
	if reply.unknownProtocol {
		return pb.Reader{}, attemptCompleted, c.newWrongDaemonError()
	}
	return reply.body, attemptCompleted, reply.err
}
