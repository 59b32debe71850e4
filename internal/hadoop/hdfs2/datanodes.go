package hdfs2

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/jobdrop/jobdrop/internal/hadoop/excludelist"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc9"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const (
	transferProtectionKey = "dfs.data.transfer.protection"

	defaultSocketTimeout = 30 * time.Second
	dialTimeout          = 10 * time.Second
	probeTimeout         = 2 * time.Second
)

// datanodes holds the DataNode connection settings and the excluded nodes.
type datanodes struct {
	options   hdfs.ClientOptions
	encrypted bool // with a key from the NameNode, by dfs.encrypt.data.transfer
	timeout   time.Duration
	connect   func(ctx context.Context, network, address string) (net.Conn, error)

	excluded excludelist.Set[string, pb.Builder] // by encoded id; the NameNode requires the complete DatanodeInfoProto
}

func newDatanodes(opts Options, encrypted bool) (*datanodes, error) {
	site := opts.Site
	level, err := ipc9.GetMinProtection(site, transferProtectionKey)
	switch {
	case err != nil:
		return nil, err
	case encrypted:
		level = ipc9.Privacy
	case opts.Login == nil:
		level = 0
	case !site.Bool("ignore.secure.ports.for.testing", false):
		// A secure DataNode authenticates by SASL or else by a privileged port.
		level = max(level, ipc9.Authentication)
	}
	millis, _ := site.Int("dfs.client.socket-timeout", 0)
	timeout := cmp.Or(time.Duration(max(millis, 0))*time.Millisecond, defaultSocketTimeout)
	return &datanodes{
		options: hdfs.ClientOptions{
			UseDatanodeHostname:                site.Bool("dfs.client.use.datanode.hostname", false),
			DataTransferProtection:             level.String(),
			SkipSaslForPrivilegedDatanodePorts: level == ipc9.Authentication,
		},
		encrypted: encrypted,
		timeout:   timeout,
		connect:   (&net.Dialer{Timeout: min(dialTimeout, timeout)}).DialContext,
	}, nil
}

// dial returns a socket that closes when ctx ends, and on which each read and write has d.timeout.
func (d *datanodes) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.connect(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, timeout: d.timeout, release: context.AfterFunc(ctx, func() { conn.Close() })}, nil
}

type socket struct {
	net.Conn
	timeout time.Duration
	release func() bool
}

// errConnectionClosed replaces io.EOF, which the library would treat as the end of a block.
var errConnectionClosed = errors.New("the DataNode closed the connection")

func (s *socket) Read(buffer []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(s.timeout))
	n, err := s.Conn.Read(buffer)
	if errors.Is(err, io.EOF) {
		err = errConnectionClosed
	}
	return n, err
}

func (s *socket) Write(data []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(s.timeout))
	return s.Conn.Write(data)
}

// SetDeadline does nothing, so that the library cannot clear the deadlines.
func (s *socket) SetDeadline(time.Time) error { return nil }

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}

// findUnresponsive probes nodes concurrently, and returns those that are down or frozen.
func (d *datanodes) findUnresponsive(ctx context.Context, nodes []pb.Builder) []pb.Builder {
	var found []pb.Builder
	var probes sync.WaitGroup
	var mu sync.Mutex
	for _, node := range nodes {
		probes.Go(func() {
			if !d.isResponsive(ctx, pb.Read(node).Message(1)) {
				mu.Lock()
				defer mu.Unlock()
				found = append(found, node)
			}
		})
	}
	probes.Wait()
	return found
}

// isResponsive half-closes a connection to the node and reports whether the node closes it too. A successful connect
// is not enough, because the kernel accepts connections for a frozen process.
func (d *datanodes) isResponsive(ctx context.Context, id pb.Reader) bool {
	host := id.String(1)
	if d.options.UseDatanodeHostname {
		host = id.String(2)
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", formatTransferAddress(id, host))
	if err != nil {
		return false
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	_ = conn.(*net.TCPConn).CloseWrite()
	_, err = io.Copy(io.Discard, conn)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func (d *datanodes) excludeNodes(nodes []pb.Builder) {
	for _, node := range nodes {
		d.excluded.Add(string(pb.Read(node).Bytes(1)), node)
	}
}

// appendExclusions adds the excluded nodes to an addBlock request.
func (d *datanodes) appendExclusions(request pb.Builder) pb.Builder {
	for _, node := range d.excluded.List() {
		request = request.Message(4, node)
	}
	return request
}
