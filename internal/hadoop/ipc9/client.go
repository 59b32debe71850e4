// Package ipc9 is a client for version 9 of Hadoop's RPC protocol, which all daemons of Hadoop 2 and 3 use. It
// pipelines calls on one persistent connection, and supports Kerberos and failover.
package ipc9

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/retry"
)

const (
	defaultTimeout      = 30 * time.Second
	defaultFailoverWait = 15 * time.Second
)

// Options identify the server and the calling user.
type Options struct {
	Daemon    string   // for messages, as in "NameNode"
	Protocol  string   // the Java name of the protocol
	Addresses []string // host:port; several are the members of an HA group
	User      string   // the effective user; impersonated if Login maps to another user

	Login     *kerberos.Login // nil for simple authentication
	Principal string          // the server's, as in rm/_HOST@REALM; the host may be *, and "" accepts any

	// Site, which may be nil, supplies hadoop.rpc.protection, auth_to_local and ipc.client.rpc-timeout.ms.
	Site *conf.Conf

	Timeout         time.Duration // for one reply; default: the value in Site, else 30 s
	FailoverTimeout time.Duration // for an HA group to have an active member; default 15 s
}

// Client calls one daemon, or the active member of an HA group. It is safe for concurrent use, and pipelines
// concurrent calls.
type Client struct {
	opts        Options
	id          [16]byte // with the call id, the key of the server's retry cache
	callCount   atomic.Uint32
	activeIndex atomic.Int32 // the index of the address to try first

	ctx    context.Context
	cancel context.CancelCauseFunc

	mu    sync.Mutex
	conns []*conn // indexed like opts.Addresses
}

// New returns a client that connects when it is first used.
func New(opts Options) *Client {
	if opts.Site == nil {
		opts.Site = conf.New()
	}
	millis, _ := opts.Site.Int("ipc.client.rpc-timeout.ms", 0)
	opts.Timeout = cmp.Or(opts.Timeout, time.Duration(max(millis, 0))*time.Millisecond, defaultTimeout)
	opts.FailoverTimeout = cmp.Or(opts.FailoverTimeout, defaultFailoverWait)
	c := &Client{opts: opts, conns: make([]*conn, len(opts.Addresses))}
	_, _ = rand.Read(c.id[:])
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

// GetActiveAddress returns the address that the next call tries first.
func (c *Client) GetActiveAddress() string { return c.opts.Addresses[c.activeIndex.Load()] }

// Close closes the connections and fails the calls in flight.
func (c *Client) Close() error {
	c.cancel(net.ErrClosed)
	return nil
}

// Call invokes a method that may be retried after a lost connection or a failover: one that is idempotent, or that
// the server's retry cache covers, since a retry reuses the call id.
//
// It returns a *hadoop.RemoteError for an exception, and a *fault.Error for a rejected login or the wrong kind of
// server. Any other error is the context's, or hadoop.ErrUnavailable, which is also hadoop.ErrNotSent if no server
// can have executed the call.
func (c *Client) Call(ctx context.Context, method string, request pb.Builder) (pb.Reader, error) {
	return c.callWithFailover(ctx, &call{method: method, request: request, idempotent: true})
}

// CallOnce is like Call, but never retries after a server may have executed the call.
func (c *Client) CallOnce(ctx context.Context, method string, request pb.Builder) (pb.Reader, error) {
	return c.callWithFailover(ctx, &call{method: method, request: request})
}

// call is one request and its retry state.
type call struct {
	method     string
	request    pb.Builder
	idempotent bool

	id           int32
	attemptCount int
	lostReplyErr error // why an attempt that a server may have executed received no reply
}

// attemptResult is the result of one attempt.
type attemptResult int

const (
	attemptCompleted    attemptResult = iota // with a reply or a final error
	attemptNotSent                           // no server executed the call
	attemptDisconnected                      // the connection was lost
	attemptTimedOut                          // no reply arrived within the timeout
)

func (c *Client) callWithFailover(ctx context.Context, call *call) (pb.Reader, error) {
	if len(c.opts.Addresses) == 0 {
		return pb.Reader{}, fmt.Errorf("no address for the %s", c.opts.Daemon)
	}
	call.id = int32(c.callCount.Add(1) & math.MaxInt32)
	retryDelay := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	deadline := time.Now().Add(c.opts.FailoverTimeout)
	for {
		reply, shouldRetry, err := c.tryAllAddresses(ctx, call)
		if !shouldRetry || len(c.opts.Addresses) == 1 || time.Now().After(deadline) {
			return reply, err
		}
		if err := retry.Sleep(ctx, retryDelay.NextBackOff(), nil); err != nil {
			return pb.Reader{}, err
		}
	}
}

// tryAllAddresses tries each address in order, and reports whether another pass could succeed.
func (c *Client) tryAllAddresses(ctx context.Context, call *call) (reply pb.Reader, shouldRetry bool, err error) {
	first, count := int(c.activeIndex.Load()), len(c.opts.Addresses)
	var failures error
	for i := range count {
		index := (first + i) % count
		reply, result, err := c.tryAddress(ctx, index, call)
		if result == attemptCompleted {
			if i > 0 && ctx.Err() == nil {
				c.activeIndex.Store(int32(index))
			}
			return reply, false, err
		}
		c.activeIndex.CompareAndSwap(int32(index), int32((index+1)%count))
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
		if (call.lostReplyErr != nil && !call.idempotent) || c.ctx.Err() != nil {
			return pb.Reader{}, false, call.classifyFailure(failures)
		}
	}
	return pb.Reader{}, true, call.classifyFailure(failures)
}

// classifyFailure returns the error of a call that no server replied to. It keeps only the text of causes, because
// one cause may be hadoop.ErrNotSent although another attempt was sent.
func (call *call) classifyFailure(causes error) error {
	err := fmt.Errorf("%s: %s", call.method, causes.Error())
	if call.lostReplyErr != nil {
		return hadoop.Unavailable(err)
	}
	return hadoop.NotSent(err)
}

// tryAddress sends call to the address at index, and retries once if a reused connection is broken.
func (c *Client) tryAddress(ctx context.Context, index int, call *call) (pb.Reader, attemptResult, error) {
	for redialed := false; ; redialed = true {
		if err := ctx.Err(); err != nil {
			return pb.Reader{}, attemptCompleted, err
		}
		connection := c.getConnection(index)
		hadReplies := connection.replyCount.Load() > 0
		reply, result, err := connection.roundTrip(ctx, call.id, c.encodeCall(call))
		call.attemptCount++
		switch {
		case result == attemptCompleted && isNotExecuted(err):
			return pb.Reader{}, attemptNotSent, connection.wrapError(err)
		case result == attemptCompleted:
			return reply, attemptCompleted, err
		case isPermanent(err) && call.lostReplyErr == nil && (result == attemptNotSent || connection.replyCount.Load() == 0):
			return pb.Reader{}, attemptCompleted, err
		case result != attemptNotSent:
			call.lostReplyErr = err
		}
		if redialed || !hadReplies || result == attemptTimedOut || (result == attemptDisconnected && !call.idempotent) {
			return pb.Reader{}, result, connection.wrapError(err)
		}
	}
}

// notExecutedExceptions are the exceptions by which a standby or busy server rejects a call without executing it.
var notExecutedExceptions = []string{"StandbyException", "ObserverRetryOnActiveException", "RetriableException"}

func isNotExecuted(err error) bool {
	remote, ok := errors.AsType[*hadoop.RemoteError](err)
	return ok && slices.Contains(notExecutedExceptions, remote.Name())
}

// getConnection returns the open connection to the address at index, or starts a new one.
func (c *Client) getConnection(index int) *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conns[index] == nil || c.conns[index].ctx.Err() != nil {
		c.conns[index] = c.openConnection(c.opts.Addresses[index])
	}
	return c.conns[index]
}
