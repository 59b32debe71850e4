package hdfs1

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"net"
	"slices"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

// maxPacketBytes limits a received packet, whose size is the DataNode's io.file.buffer.size, or 64 KB if that is
// larger.
const maxPacketBytes = 16 << 20

var errChecksum = errors.New("checksum mismatch")

// Open implements hadoop.FileSystem.
func (f *FS) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	blocks, err := f.getBlocks(ctx, name, math.MaxInt64)
	if errors.Is(err, fs.ErrNotExist) {
		if info, _ := f.getFileInfo(ctx, name); info != nil && info.IsDir {
			err = errors.New("is a directory")
		}
	}
	if err != nil {
		return nil, hadoop.WrapPathError("open", name, err)
	}
	return &fileReader{fs: f, ctx: ctx, path: name, blocks: blocks}, nil
}

// fileReader reads blocks in order, each from the first replica that can be read.
type fileReader struct {
	fs   *FS
	ctx  context.Context
	path string

	blocks   []block // the remaining blocks, the current one first
	position int64   // in the current block, after the bytes in verified
	failures []*nodeError

	node     datanode
	conn     *transfer
	packets  *packetReader
	verified []byte // verified bytes that Read has not returned yet
}

func (r *fileReader) Read(p []byte) (int, error) {
	for len(r.verified) == 0 {
		if len(r.blocks) == 0 {
			return 0, io.EOF
		}
		if err := r.advance(); err != nil {
			return 0, hadoop.WrapPathError("read", r.path, err)
		}
	}
	n := copy(p, r.verified)
	r.verified = r.verified[n:]
	return n, nil
}

// advance moves to the next block, the next replica or the next packet.
func (r *fileReader) advance() (err error) {
	switch {
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	case r.position >= r.blocks[0].size:
		r.closeConnection()
		r.blocks, r.position, r.failures = r.blocks[1:], 0, nil
		return nil
	case r.conn != nil:
		r.verified, err = r.packets.readPacket(r.position, r.blocks[0].size)
		r.position += int64(len(r.verified))
	case r.chooseReplica():
		err = r.connectToReplica()
	default:
		return r.newNoReplicaError()
	}
	if err != nil && r.ctx.Err() == nil {
		r.closeConnection()
		r.failures = append(r.failures, &nodeError{r.node, err})
		if _, unreachable := errors.AsType[net.Error](err); unreachable {
			r.fs.excludedNodes.Add(r.node, r.node)
		}
	}
	return nil
}

func (r *fileReader) chooseReplica() bool {
	for _, node := range r.fs.sortExcludedLast(r.blocks[0].nodes) {
		if !slices.ContainsFunc(r.failures, func(e *nodeError) bool { return e.node == node }) {
			r.node = node
			return true
		}
	}
	return false
}

// newNoReplicaError returns a retryable error unless every replica was read and is corrupt.
func (r *fileReader) newNoReplicaError() error {
	offset := r.blocks[0].offset
	if len(r.failures) == 0 {
		return hadoop.Unavailable(fmt.Errorf("no DataNode has the block at byte %d", offset))
	}
	for _, failure := range r.failures {
		if !errors.Is(failure.err, errChecksum) {
			return hadoop.Unavailable(fmt.Errorf("no replica of the block at byte %d can be read: %w", offset, failure))
		}
	}
	return fmt.Errorf("every replica of the block at byte %d is corrupt: %w", offset, r.failures[0])
}

// connectToReplica requests the rest of the block: int64 offset and length, Text client, token.
func (r *fileReader) connectToReplica() (err error) {
	if r.conn, err = dialNode(r.ctx, r.node, r.fs.socketTimeout); err != nil {
		return err
	}
	b := r.blocks[0]
	header := writable.AppendText(appendLongs(encodeRequest(opRead, b), r.position, b.size-r.position), "DFSClient_jobdrop")
	if _, err := r.conn.Write(append(header, b.token...)); err != nil {
		return err
	}
	r.packets, err = newPacketReader(r.conn.in)
	return err
}

func (r *fileReader) closeConnection() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}

func (r *fileReader) Close() error {
	r.closeConnection()
	r.blocks, r.verified = nil, nil
	return nil
}

// packetReader reads and verifies the packets of one replica.
type packetReader struct {
	in        *writable.Reader
	chunkSize int
	sumSize   int
	offset    int64 // of the next packet
	buffer    []byte
}

// newPacketReader reads an int16 status, the checksum's kind and int32 chunk
// size, and the int64 offset at which the packets start.
func newPacketReader(in io.Reader) (*packetReader, error) {
	r := writable.NewReader(in, math.MaxInt64)
	if status := r.Int16(); status != statusOK {
		return nil, fmt.Errorf("refused to send the block (status %d)", status)
	}
	kind := r.Byte()
	p := &packetReader{in: r, chunkSize: int(r.Int32()), offset: r.Int64()}
	if kind == checksumCRC32 {
		p.sumSize = checksumBytes
	}
	if p.chunkSize <= 0 || kind != checksumCRC32 && kind != checksumNone {
		r.SetMalformed("checksums of kind %d over %d bytes", kind, p.chunkSize)
	}
	return p, r.Err()
}

// readPacket returns the bytes of the next packet that are between position and end. Packets start on a chunk
// boundary, which may be before position.
func (p *packetReader) readPacket(position, end int64) ([]byte, error) {
	if p.in.Int32() == 0 {
		p.in.SetMalformed("the block ends at byte %d of %d", position, end)
	}
	offset := p.in.Int64()
	p.in.Int64() // sequence number
	p.in.Bool()  // last
	size := int(p.in.Int32())
	// No checksum covers the offset.
	if size <= 0 || size > maxPacketBytes || offset != p.offset || offset < 0 || offset > position || offset+int64(size) <= position {
		p.in.SetMalformed("a packet of %d bytes at offset %d, expected offset %d", size, offset, position)
	}
	if p.in.Err() != nil {
		return nil, p.in.Err()
	}

	p.offset += int64(size)
	sumsSize := (size + p.chunkSize - 1) / p.chunkSize * p.sumSize
	p.buffer = slices.Grow(p.buffer[:0], sumsSize+size)[:sumsSize+size]
	if p.in.ReadFull(p.buffer); p.in.Err() != nil {
		return nil, p.in.Err()
	}
	sums, data := p.buffer[:sumsSize], p.buffer[sumsSize:]
	for at := 0; len(sums) > 0; at, sums = at+p.chunkSize, sums[checksumBytes:] {
		if crc32.ChecksumIEEE(data[at:min(at+p.chunkSize, size)]) != binary.BigEndian.Uint32(sums) {
			return nil, errChecksum
		}
	}
	return data[position-offset : min(int64(size), end-offset)], nil
}
