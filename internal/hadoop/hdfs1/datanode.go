package hdfs1

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"time"
)

// The data transfer protocol.
const (
	transferVersion = 17
	opWrite         = 80
	opRead          = 81
	statusOK        = 0

	checksumNone  = 0
	checksumCRC32 = 1
	checksumBytes = 4

	// A packet is an int32 length (4 + sums + data), int64 offset in the block,
	// int64 sequence number, a flag on the last, int32 data length, a checksum
	// for each chunk, and the data. A length of 0 ends the block.
	packetHeaderBytes = 4 + 8 + 8 + 1 + 4
)

const (
	dialTimeout = 10 * time.Second
	// timeoutPerHop is added to the timeout for each further node of a pipeline, so that a node times out on its
	// successor, and reports it, before the client times out.
	timeoutPerHop = 5 * time.Second
)

// nodeError is an error caused by a specific DataNode.
type nodeError struct {
	node datanode
	err  error
}

func (e *nodeError) Error() string { return fmt.Sprintf("DataNode at %s: %v", e.node.address, e.err) }

// transfer is a connection to a DataNode. It closes when its context ends, and each read and write has a timeout.
type transfer struct {
	net.Conn
	in      *bufio.Reader
	timeout time.Duration
	release func() bool
}

func dialNode(ctx context.Context, node datanode, timeout time.Duration) (*transfer, error) {
	dialer := net.Dialer{Timeout: min(dialTimeout, timeout)}
	socket, err := dialer.DialContext(ctx, "tcp", node.address)
	if err != nil {
		return nil, err
	}
	t := &transfer{Conn: socket, timeout: timeout, release: context.AfterFunc(ctx, func() { socket.Close() })}
	t.in = bufio.NewReader(t)
	return t, nil
}

func (t *transfer) Read(p []byte) (int, error) {
	if err := t.SetReadDeadline(time.Now().Add(t.timeout)); err != nil {
		return 0, err
	}
	return t.Conn.Read(p)
}

func (t *transfer) Write(p []byte) (int, error) {
	if err := t.SetWriteDeadline(time.Now().Add(t.timeout)); err != nil {
		return 0, err
	}
	return t.Conn.Write(p)
}

func (t *transfer) Close() error {
	t.release()
	return t.Conn.Close()
}

// encodeRequest returns the header of the operation op on b.
func encodeRequest(op byte, b block) []byte {
	return appendLongs([]byte{0, transferVersion, op}, b.id, b.generationStamp)
}

// sortExcludedLast returns nodes with those in f.excludedNodes moved to the end.
func (f *FS) sortExcludedLast(nodes []datanode) []datanode {
	excluded := f.excludedNodes.List()
	var healthy, recentlyFailed []datanode
	for _, node := range nodes {
		if slices.Contains(excluded, node) {
			recentlyFailed = append(recentlyFailed, node)
		} else {
			healthy = append(healthy, node)
		}
	}
	return append(healthy, recentlyFailed...)
}
