package hdfs1

import (
	"encoding/binary"
	"io/fs"
	"net"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

const (
	permissionClass = "org.apache.hadoop.fs.permission.FsPermission"
	blockClass      = "org.apache.hadoop.hdfs.protocol.Block"
	datanodeClass   = "org.apache.hadoop.hdfs.protocol.DatanodeInfo"
)

func encodePermission(perm fs.FileMode) ipc4.Arg {
	return ipc4.Object(permissionClass, binary.BigEndian.AppendUint16(nil, uint16(perm.Perm())))
}

// readStatus reads an HdfsFileStatus. Its Path is a bare name, or empty.
func readStatus(r *writable.Reader) hadoop.FileInfo {
	return hadoop.FileInfo{
		Path:        ipc4.ReadLongString(r),
		Size:        r.Int64(),
		IsDir:       r.Bool(),
		Replication: int(r.Int16()),
		BlockSize:   r.Int64(),
		Modified:    time.UnixMilli(r.Int64()),
		Accessed:    time.UnixMilli(r.Int64()),
		Perm:        fs.FileMode(r.Int16()).Perm(),
		Owner:       r.Text(),
		Group:       r.Text(),
	}
}

type listing struct {
	page      []hadoop.FileInfo
	remaining int32
}

func readListing(r *writable.Reader) listing {
	return listing{page: ipc4.ReadList(r, readStatus), remaining: r.Int32()}
}

// block is a LocatedBlock.
type block struct {
	token                     []byte // encoded, for the DataNode
	offset                    int64
	id, size, generationStamp int64
	nodes                     []datanode
}

func readBlock(r *writable.Reader) (b block) {
	for range 4 { // identifier, password, kind, service
		b.token = writable.AppendText(b.token, r.Text())
	}
	r.Bool() // corrupt flag; the checksums are verified instead
	b.offset, b.id, b.size, b.generationStamp = r.Int64(), r.Int64(), r.Int64(), r.Int64()
	if b.offset < 0 || b.size < 0 {
		r.SetMalformed("a block of %d bytes at %d", b.size, b.offset)
	}
	b.nodes = ipc4.ReadList(r, readDatanode)
	return b
}

// readBlocks reads a LocatedBlocks.
func readBlocks(r *writable.Reader) []block {
	r.Int64() // file length
	r.Bool()  // under construction
	return ipc4.ReadList(r, readBlock)
}

func (b block) toArg() ipc4.Arg {
	return ipc4.Object(blockClass, appendLongs(nil, b.id, b.size, b.generationStamp))
}

func (b block) toLocation() hadoop.Block {
	replicas := make([]hadoop.Replica, len(b.nodes))
	for i, node := range b.nodes {
		replicas[i] = hadoop.Replica{Host: node.host, Address: node.address, Rack: node.rack}
		if node.host == "" {
			replicas[i].Host, _, _ = net.SplitHostPort(node.address)
		}
	}
	return hadoop.Block{Offset: b.offset, Length: b.size, Replicas: replicas}
}

// datanode is a DatanodeInfo.
type datanode struct {
	address, storage string
	rack, host       string
}

// datanodeStatsBytes is the size of two ports and five statistics, which a client neither needs nor has to send back.
const datanodeStatsBytes = 2*2 + 4*8 + 4

func readDatanode(r *writable.Reader) datanode {
	node := datanode{address: r.UTF8(), storage: r.UTF8()}
	r.Bytes(datanodeStatsBytes)
	node.rack, node.host = r.Text(), r.Text()
	r.Text() // admin state
	if len(node.address)+len(node.storage) > writable.MaxUTF8Bytes {
		r.SetMalformed("a DataNode named %.40q", node.address)
	}
	return node
}

func (n datanode) encode() []byte {
	// readDatanode has rejected names that are too long.
	b, _ := writable.AppendUTF8(nil, n.address)
	b, _ = writable.AppendUTF8(b, n.storage)
	b = append(b, make([]byte, datanodeStatsBytes)...)
	return writable.AppendText(writable.AppendText(writable.AppendText(b, n.rack), n.host), "NORMAL")
}

func appendLongs(b []byte, values ...int64) []byte {
	for _, v := range values {
		b = binary.BigEndian.AppendUint64(b, uint64(v))
	}
	return b
}

func appendInt(b []byte, v int) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }
