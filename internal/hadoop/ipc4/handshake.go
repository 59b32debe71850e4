package ipc4

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

const (
	dialTimeout = 10 * time.Second

	// preamble is the magic bytes, the RPC version and the code of simple authentication.
	preamble = "hrpc\x04\x50"

	// handshakeID is CRLF CRLF in ASCII, so that a web server responds to the handshake immediately.
	handshakeID = 0x0D0A0D0A
	rejectionID = -1
	httpID      = 'H'<<24 | 'T'<<16 | 'T'<<8 | 'P'
)

// openConnection dials the server and performs the handshake.
func (c *Client) openConnection() (*connection, error) {
	handshake, err := c.opts.encodeHandshake()
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: min(dialTimeout, c.timeout)}
	socket, err := dialer.DialContext(c.ctx, "tcp", c.opts.Address)
	if err != nil {
		return nil, hadoop.NotSent(c.opts.wrapError(err))
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	stopTimeout := context.AfterFunc(ctx, func() { socket.Close() })

	// A write error also fails the read, which may return the server's reason.
	_, _ = socket.Write(handshake)
	in := newBufferedReader(socket)
	err = c.opts.checkHandshakeReply(in)
	if !stopTimeout() {
		return nil, hadoop.NotSent(c.opts.wrapError(fmt.Errorf("no reply within %v", c.timeout)))
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return startConnection(c.ctx, socket, in, c.timeout), nil
}

// encodeHandshake returns the preamble, the connection header and a getProtocolVersion call. The header is an
// int32 length, Text protocol, 1, UTF8 user, 0.
func (o Options) encodeHandshake() ([]byte, error) {
	header, err := writable.AppendUTF8(append(writable.AppendText(nil, o.Protocol), 1), o.User)
	if err != nil {
		return nil, fmt.Errorf("user name: %w", err)
	}
	header = append(header, 0)
	b := append(binary.BigEndian.AppendUint32([]byte(preamble), uint32(len(header))), header...)
	invocation, err := encodeInvocation("getProtocolVersion", []Arg{String(o.Protocol), Long(o.Version)})
	return appendCall(b, handshakeID, invocation), err
}

// checkHandshakeReply reads the handshake reply, and returns an error that identifies the server if it is not the
// expected one.
func (o Options) checkHandshakeReply(in io.Reader) error {
	r := writable.NewReader(in, MaxReplyBytes)
	switch id := r.Int32(); id {
	case handshakeID, rejectionID:
	case httpID:
		return o.newEndpointError("a web server")
	default:
		r.SetMalformed("call id %d", id)
	}
	version, exception := readResult(r, readLong)
	switch {
	case errors.Is(r.Err(), writable.ErrMalformed):
		return o.newEndpointError("something other than Hadoop's RPC")
	case r.Err() != nil:
		return hadoop.NotSent(o.wrapError(fmt.Errorf("closed the connection during the handshake; it is stopping, or this is not its RPC port: %w", r.Err())))
	case exception != nil:
		return o.classifyHandshakeError(exception)
	case version != o.Version:
		return fault.New(fault.Unsupported, "the %s at %s uses version %d of its protocol, not Hadoop 1's version %d", o.Daemon, o.Address, version, o.Version).
			WithHint("use a cluster of Hadoop 1.x, 2 or 3")
	}
	return nil
}

func (o Options) classifyHandshakeError(exception error) error {
	switch text := exception.Error(); {
	case strings.Contains(text, "Server IPC version"):
		return fault.New(fault.WrongEndpoint, "%s is a daemon of Hadoop 2 or later, not a Hadoop 1 %s", o.Address, o.Daemon).
			WithHint("give this cluster a resourcemanager in place of jobtracker, or its own conf_dir")
	case strings.Contains(text, "Unknown protocol to name node"):
		return o.newEndpointError("a NameNode")
	case strings.Contains(text, "Unknown protocol to job tracker"):
		return o.newEndpointError("a JobTracker")
	case strings.Contains(text, "Unknown protocol"):
		return o.newEndpointError("another Hadoop daemon")
	case strings.Contains(text, "is configured as simple"):
		return o.newKerberosError()
	case errors.Is(exception, hadoop.ErrUnavailable):
		return hadoop.NotSent(exception)
	}
	return exception
}

func (o Options) newEndpointError(found string) error {
	return fault.New(fault.WrongEndpoint, "%s is %s, not the RPC port of a %s", o.Address, found, o.Daemon).
		WithHint("fs must be the cluster's fs.default.name, and jobtracker its mapred.job.tracker")
}

func (o Options) newKerberosError() error {
	return fault.New(fault.Unsupported, "the %s at %s requires Kerberos, which is not supported on Hadoop 1", o.Daemon, o.Address).
		WithHint("use a cluster with hadoop.security.authentication = simple, or one of Hadoop 2 or later")
}
