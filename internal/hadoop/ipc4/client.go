// Package ipc4 is a client for version 4 of Hadoop's RPC protocol, which Hadoop 1 uses. Concurrent calls are
// pipelined on one persistent connection.
package ipc4

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

const (
	// MaxReplyBytes is the maximum size of one reply.
	MaxReplyBytes = 64 << 20

	// timeoutKey is Hadoop 2's property for the call timeout. Hadoop 1 has none.
	timeoutKey     = "ipc.client.rpc-timeout.ms"
	defaultTimeout = time.Minute
)

// Options identify the server and the calling user.
type Options struct {
	Daemon   string // for messages, as in NameNode
	Address  string // host:port
	Protocol string // the Java interface
	Version  int64  // its versionID
	User     string
	Site     *conf.Conf
}

// Client calls one daemon. It reconnects after its connection has closed.
type Client struct {
	opts    Options
	timeout time.Duration

	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	current *dialAttempt
}

// dialAttempt is one connection attempt, shared by every call that waits for it.
type dialAttempt struct {
	done chan struct{}
	conn *connection
	err  error
}

// Dial connects to opts.Address and verifies that the server implements opts.Protocol at opts.Version.
func Dial(ctx context.Context, opts Options) (*Client, error) {
	if strings.EqualFold(opts.Site.Get("hadoop.security.authentication"), "kerberos") {
		return nil, opts.newKerberosError()
	}
	millis, err := opts.Site.Int(timeoutKey, 0)
	if err != nil {
		return nil, err
	}
	c := &Client{opts: opts, timeout: defaultTimeout}
	if millis > 0 {
		c.timeout = time.Duration(millis) * time.Millisecond
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if _, err := c.connect(ctx); err != nil {
		c.cancel()
		return nil, err
	}
	return c, nil
}

// Close fails the calls in flight and all later ones.
func (c *Client) Close() error {
	c.cancel()
	return nil
}

// Call invokes an idempotent method. If the connection is lost during the call, for example because the server
// closed it as idle, it retries once on a new connection.
func Call[T any](ctx context.Context, c *Client, method string, decode Decoder[T], args ...Arg) (T, error) {
	value, err := CallOnce(ctx, c, method, decode, args...)
	if errors.Is(err, errConnectionLost) && ctx.Err() == nil {
		return CallOnce(ctx, c, method, decode, args...)
	}
	return value, err
}

// CallOnce invokes a method at most once. After hadoop.ErrUnavailable it may or
// may not have run, unless the error is also hadoop.ErrNotSent.
func CallOnce[T any](ctx context.Context, c *Client, method string, decode Decoder[T], args ...Arg) (T, error) {
	var zero T
	body, err := encodeInvocation(method, args)
	if err != nil {
		return zero, err
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return zero, err
	}
	value, err := conn.invokeMethod(ctx, body, func(r *writable.Reader) any { return decode(r) })
	if err != nil {
		return zero, c.opts.wrapError(err)
	}
	return value.(T), nil
}

// connect returns an open connection, dialing at most once.
func (c *Client) connect(ctx context.Context) (*connection, error) {
	if c.ctx.Err() != nil {
		return nil, hadoop.NotSent(c.opts.wrapError(net.ErrClosed))
	}
	attempt := c.getDialAttempt()
	select {
	case <-attempt.done:
		return attempt.conn, attempt.err
	case <-ctx.Done():
		return nil, hadoop.NotSent(c.opts.wrapError(ctx.Err()))
	}
}

func (c *Client) getDialAttempt() *dialAttempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || c.current.isStale() {
		attempt := &dialAttempt{done: make(chan struct{})}
		c.current = attempt
		go func() {
			defer close(attempt.done)
			attempt.conn, attempt.err = c.openConnection()
		}()
	}
	return c.current
}

func (d *dialAttempt) isStale() bool {
	select {
	case <-d.done:
		return d.err != nil || d.conn.ctx.Err() != nil
	default:
		return false
	}
}

// wrapError prefixes err with the daemon's name and address, unless err is a remote exception.
func (o Options) wrapError(err error) error {
	if _, isRemote := errors.AsType[*hadoop.RemoteError](err); isRemote {
		return err
	}
	return fmt.Errorf("%s at %s: %w", o.Daemon, o.Address, err)
}
