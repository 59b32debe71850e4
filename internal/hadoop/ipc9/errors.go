package ipc9

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

var errClosedByServer = errors.New("the server closed the connection")

// classifyConnError returns the cause of a connection's failure. If the connection never carried a reply, the
// cause may be a wrong endpoint or a rejected handshake.
func (c *conn) classifyConnError(err error) error {
	isClosed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	if isClosed {
		err = errClosedByServer
	}
	if c.replyCount.Load() > 0 {
		return err
	}
	if remote, ok := errors.AsType[*hadoop.RemoteError](err); ok {
		return c.classifyHandshakeError(remote)
	}
	switch start, isInvalidFrame := errors.AsType[invalidFrameError](err); {
	case isInvalidFrame && string(start[:]) == "HTTP":
		return c.newEndpointError("a web server")
	case isInvalidFrame || errors.Is(err, pb.ErrMalformed):
		return c.newEndpointError("a server that does not use Hadoop's RPC")
	case isClosed && c.isHadoop1():
		return c.newEndpointError("a Hadoop 1 daemon")
	}
	return err
}

// isPermanent reports whether err, which closed a connection, would recur on a new connection.
func isPermanent(err error) bool { return fault.As(err) != nil }

func (c *conn) classifyHandshakeError(remote *hadoop.RemoteError) error {
	opts := &c.client.opts
	switch {
	case strings.Contains(remote.Trace, "Available:[TOKEN]"): // a port for containers
		return c.newWrongDaemonError()
	case strings.Contains(remote.Trace, "SIMPLE authentication is not enabled"):
		return fault.New(fault.Authentication, "%v requires Kerberos", c).WithHint("set conf_dir, principal and keytab")
	case strings.Contains(remote.Trace, "is not allowed to impersonate"),
		strings.Contains(remote.Trace, "Unauthorized connection for super-user"):
		return fault.New(fault.Authentication, "%v does not let %v act as %s: %v", c, opts.Login, opts.User, remote).
			WithHint("allow it by hadoop.proxyuser.NAME.hosts and .users in the cluster's core-site.xml, or give the drop a keytab of %s", opts.User)
	case strings.Contains(remote.Trace, "is not known"), strings.Contains(remote.Trace, "Unknown protocol"):
		return c.newWrongDaemonError()
	case remote.Name() == "RPC$VersionMismatch":
		return c.newEndpointError("a daemon with another version of Hadoop's RPC")
	case errors.Is(remote, fs.ErrPermission):
		return fault.New(fault.Authentication, "%v denies access to user %s: %v", c, opts.User, remote).
			WithHint("allow the user in the cluster's hadoop-policy.xml")
	}
	return remote
}

func (c *conn) newWrongDaemonError() error {
	return c.newEndpointError("another Hadoop daemon or service")
}

func (c *conn) newEndpointError(found string) error {
	daemon := c.client.opts.Daemon
	return fault.New(fault.WrongEndpoint, "%s is %s, not a %s of Hadoop 2 or 3", c.address, found, daemon).
		WithHint("give the %s's RPC address, and check the cluster's generation", daemon)
}

// isHadoop1 probes with a Hadoop 1 preamble, because Hadoop 1 closes the connection on any other, just like a
// server that is shutting down. When offered Kerberos, it replies with a switch to simple authentication.
func (c *conn) isHadoop1() bool {
	const offer, switchToSimple = "hrpc\x04\x51", "\x00\x00\x00\x00\xff\xff\xff\xa8"
	socket, err := c.dial(c.ctx)
	if err != nil {
		return false
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(finalReadTimeout))
	_, _ = io.WriteString(socket, offer)
	reply, _ := io.ReadAll(io.LimitReader(socket, int64(len(switchToSimple))))
	return string(reply) == switchToSimple
}
