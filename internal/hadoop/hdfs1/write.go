package hdfs1

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

const (
	chunkBytes      = 512
	packetDataBytes = 128 * chunkBytes
	packetBytes     = packetHeaderBytes + packetDataBytes/chunkBytes*checksumBytes + packetDataBytes
	endMarkBytes    = 4
)

var packetBuffers = sync.Pool{New: func() any { return new([packetBytes + endMarkBytes]byte) }}

// writeBlock sends a block through its pipeline. It fails with a *nodeError if another pipeline may succeed.
func (u *upload) writeBlock(ctx context.Context, b block, content *io.SectionReader) error {
	if len(b.nodes) == 0 {
		return errors.New("the NameNode chose no DataNode")
	}
	if err := u.uploads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer u.uploads.Release(1)

	err := u.streamBlock(ctx, b, content)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// streamBlock sends the data without waiting for pipeline setup, which saves a round trip. Only the acks determine the
// result.
func (u *upload) streamBlock(ctx context.Context, b block, content *io.SectionReader) error {
	conn, err := dialNode(ctx, b.nodes[0], u.socketTimeout+time.Duration(len(b.nodes)-1)*timeoutPerHop)
	if err != nil {
		return &nodeError{b.nodes[0], err}
	}
	sent := make(chan error, 1)
	go func() {
		err := sendBlock(conn, encodeWriteRequest(b, u.leaseHolder), content)
		if err != nil {
			conn.Close()
		}
		sent <- err
	}()
	err = readAcks(conn.in, b.nodes, (content.Size()+packetDataBytes-1)/packetDataBytes)
	conn.Close()
	if local := <-sent; local != nil {
		return local
	}
	return err
}

// encodeWriteRequest returns the request header followed by: int32 pipeline size, a recovery flag, Text client, a
// source-node flag, the downstream nodes, the token and the checksum type.
func encodeWriteRequest(b block, client string) []byte {
	header := appendInt(encodeRequest(opWrite, b), len(b.nodes))
	header = append(writable.AppendText(append(header, 0), client), 0)
	header = appendInt(header, len(b.nodes)-1)
	for _, node := range b.nodes[1:] {
		header = append(header, node.encode()...)
	}
	return appendInt(append(append(header, b.token...), checksumCRC32), chunkBytes)
}

// sendBlock fails only if content cannot be read. After a write error it returns nil, because readAcks identifies the
// failed node.
func sendBlock(out io.Writer, header []byte, content *io.SectionReader) error {
	buffer := packetBuffers.Get().(*[packetBytes + endMarkBytes]byte)
	defer packetBuffers.Put(buffer)
	_, writeErr := out.Write(header)
	for offset := int64(0); offset < content.Size() && writeErr == nil; offset += packetDataBytes {
		packet, err := buildPacket(buffer[:0], content, offset)
		if err != nil {
			return err
		}
		_, writeErr = out.Write(packet)
	}
	return nil
}

func buildPacket(b []byte, content *io.SectionReader, offset int64) ([]byte, error) {
	size := int(min(packetDataBytes, content.Size()-offset))
	sums := (size + chunkBytes - 1) / chunkBytes * checksumBytes
	last := offset+int64(size) == content.Size()

	data := b[packetHeaderBytes+sums : packetHeaderBytes+sums+size]
	if n, err := content.ReadAt(data, offset); n < size {
		return nil, fmt.Errorf("read the content: %w", err)
	}
	b = appendLongs(appendInt(b, 4+sums+size), offset, offset/packetDataBytes)
	b = appendInt(writable.AppendBool(b, last), size)
	for chunk := range slices.Chunk(data, chunkBytes) {
		b = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(chunk))
	}
	b = b[:len(b)+size]
	if last {
		b = appendInt(b, 0)
	}
	return b, nil
}

// readAcks reads the response to the request (int16 status, Text first bad node) and to each packet (int64 sequence
// number, int16 count, a status for each node).
func readAcks(in io.Reader, nodes []datanode, packets int64) error {
	r := writable.NewReader(in, math.MaxInt64)
	status := r.Int16()
	firstBadNode := string(r.Bytes(min(r.VInt(), writable.MaxUTF8Bytes)))
	if status != statusOK || firstBadNode != "" {
		i := slices.IndexFunc(nodes, func(node datanode) bool { return node.address == firstBadNode })
		return &nodeError{nodes[max(i, 0)], fmt.Errorf("refused to receive the block (status %d)", status)}
	}
	for packetIndex := int64(0); packetIndex < packets && r.Err() == nil; packetIndex++ {
		sequence, count := r.Int64(), int(r.Int16())
		for _, node := range nodes[:min(max(count, 0), len(nodes))] {
			if status := r.Int16(); status != statusOK {
				return &nodeError{node, fmt.Errorf("failed on packet %d (status %d)", packetIndex, status)}
			}
		}
		if sequence != packetIndex || count != len(nodes) {
			r.SetMalformed("%d acks for packet %d, expected %d for packet %d", count, sequence, len(nodes), packetIndex)
		}
	}
	if r.Err() != nil {
		return &nodeError{nodes[0], r.Err()}
	}
	return nil
}
