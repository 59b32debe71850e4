package ipc9

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// A connection starts with "hrpc", the version, a service class and the authentication protocol.
const (
	simplePreamble = "hrpc\x09\x00\x00"
	saslPreamble   = "hrpc\x09\x00\xdf"
)

// The states of a SASL message.
const (
	saslSuccess = iota
	saslNegotiate
	saslInitiate
	saslChallenge
	saslResponse
	saslWrap
)

// performHandshake sends the preamble and the connection context, and returns the stream for calls. The server
// replies to the context only to reject it.
func (c *conn) performHandshake(transport stream, peer net.Addr) (stream, error) {
	opts := &c.client.opts
	preamble, user := simplePreamble, pb.New().String(1, opts.User)
	if opts.Login != nil {
		proxy, err := opts.Login.NeedsProxy(opts.Site, opts.User)
		if err != nil {
			return transport, err
		}
		// The server treats any name other than the full principal as an impersonation request.
		if proxy {
			user = user.String(2, opts.Login.String())
		} else {
			user = pb.New().String(1, opts.Login.String())
		}
		if transport, err = c.authenticate(transport, peer); err != nil {
			return transport, err
		}
		preamble = ""
	}
	context := EncodeFrame(c.client.buildRequestHeader(contextID, -1), pb.New().Message(2, user).String(3, opts.Protocol))
	_, err := transport.Write(append([]byte(preamble), context...))
	return transport, err
}

// authenticate runs SASL's GSSAPI mechanism (RFC 4752).
func (c *conn) authenticate(transport stream, peer net.Addr) (stream, error) {
	if _, err := transport.Write(append([]byte(saslPreamble), c.encodeSASLFrame(pb.New().Int(2, saslNegotiate))...)); err != nil {
		return transport, err
	}
	offers, err := readResponse(transport)
	if err = errors.Join(err, offers.err); err != nil {
		return transport, err
	}
	method, service, err := c.chooseKerberos(offers.body, peer)
	if err != nil {
		return transport, err
	}
	login := c.client.opts.Login
	session, token, err := login.InitiateSession(c.ctx, service)
	if err != nil {
		return transport, err
	}
	protected, err := c.negotiateSASL(transport, session, pb.New().Int(2, saslInitiate).Bytes(3, token).Message(4, method))
	if remote, ok := errors.AsType[*hadoop.RemoteError](err); ok && !errors.Is(remote, hadoop.ErrUnavailable) {
		return transport, login.ClassifyRejection(service, c.String(), remote.Error())
	}
	return protected, err
}

// chooseKerberos selects Kerberos from the server's offers, and verifies the principal that the server announces.
func (c *conn) chooseKerberos(offers pb.Reader, peer net.Addr) (method pb.Builder, service string, err error) {
	for field := range offers.Repeated(4) {
		offer := field.Message()
		if offer.String(1) != "KERBEROS" {
			continue
		}
		name, host := offer.String(3), offer.String(4)
		expected, realm, hasRealm := strings.Cut(c.client.opts.Principal, "@")
		if !c.matchesPrincipal(expected, name, host, peer) {
			return nil, "", fault.New(fault.Authentication, "%v calls itself %s/%s, but its principal is configured as %s",
				c, name, host, c.client.opts.Principal).
				WithHint("check the address, and the principal in the cluster's site files")
		}
		if service = name + "/" + host; hasRealm {
			service += "@" + realm
		}
		return offer.Raw(), service, nil
	}
	if offers.Message(4).String(1) == "TOKEN" { // the only offer: a port for containers
		return nil, "", c.newWrongDaemonError()
	}
	return nil, "", fault.New(fault.Authentication, "%v does not use Kerberos", c).
		WithHint("remove principal and keytab from the configuration, or check the address")
}

func (c *conn) matchesPrincipal(pattern, name, host string, peer net.Addr) bool {
	if pattern == "" || pattern == name+"/*" || pattern == name+"/"+host {
		return true
	}
	if pattern != name+"/_HOST" {
		return false
	}
	if dialed, _, _ := net.SplitHostPort(c.address); strings.EqualFold(dialed, host) {
		return true
	}
	// The address is an alias or an IP address.
	ctx, cancel := context.WithTimeout(c.ctx, dialTimeout)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip", host)
	return slices.ContainsFunc(addresses, peer.(*net.TCPAddr).IP.Equal)
}

// negotiateSASL performs mutual authentication, then negotiates the protection level of the calls.
func (c *conn) negotiateSASL(transport stream, session *kerberos.Session, initiate pb.Builder) (stream, error) {
	serverToken, err := c.exchangeSASL(transport, initiate, saslChallenge)
	if err != nil {
		return transport, err
	}
	if err := session.Establish(serverToken); err != nil {
		return transport, fault.New(fault.Authentication, "%v: %v", c, err).WithHint("check the address")
	}
	token, err := c.exchangeSASL(transport, pb.New().Int(2, saslResponse).Bytes(3, nil), saslChallenge)
	if err != nil {
		return transport, err
	}
	// The offer and the choice each have one byte of protection bits and three bytes of buffer size.
	offer, err := session.Unwrap(token, false)
	if err != nil || len(offer) != 4 {
		return transport, errors.New("the server's SASL protection offer is malformed")
	}
	level, err := c.chooseProtection(Protection(offer[0]))
	if err != nil {
		return transport, err
	}
	const maxSize = 1<<24 - 1
	if token, err = session.Wrap(binary.BigEndian.AppendUint32(nil, uint32(level)<<24|maxSize), false); err != nil {
		return transport, err
	}
	if _, err := c.exchangeSASL(transport, pb.New().Int(2, saslResponse).Bytes(3, token), saslSuccess); err != nil || level == Authentication {
		return transport, err
	}
	maxChunkBytes := int(binary.BigEndian.Uint32(offer)&maxSize) - kerberos.WrapOverhead
	protected := &protectedStream{conn: c, plain: transport, session: session, seal: level == Privacy, maxChunkBytes: max(maxChunkBytes, 1)}
	return stream{protected, protected}, nil
}

func (c *conn) encodeSASLFrame(message pb.Builder) []byte {
	return EncodeFrame(c.client.buildRequestHeader(saslID, -1), message)
}

func (c *conn) exchangeSASL(transport stream, message pb.Builder, expected int64) ([]byte, error) {
	if _, err := transport.Write(c.encodeSASLFrame(message)); err != nil {
		return nil, err
	}
	return readSASL(transport, expected)
}

// readSASL returns the token of the next frame, which must be a SASL message in state expected.
func readSASL(transport stream, expected int64) ([]byte, error) {
	reply, err := readResponse(transport)
	if err = errors.Join(err, reply.err); err != nil {
		return nil, err
	}
	if state := reply.body.Int(2); reply.id != saslID || state != expected {
		return nil, fmt.Errorf("expected a SASL message in state %d", expected)
	}
	return reply.body.Bytes(3), nil
}
