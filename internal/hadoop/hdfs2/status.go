package hdfs2

import (
	"io/fs"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const stickyBit = 0o1000

// encodeMode returns perm in the encoding of HDFS.
func encodeMode(perm fs.FileMode) int64 {
	if perm&fs.ModeSticky != 0 {
		perm |= stickyBit
	}
	return int64(perm & (fs.ModePerm | stickyBit))
}

func encodePermission(perm fs.FileMode) pb.Builder { return pb.New().Int(1, encodeMode(perm)) }

// decodeMode drops the bits in which Hadoop 2 flags ACLs and encryption.
func decodeMode(bits int64) fs.FileMode {
	mode := fs.FileMode(bits) & fs.ModePerm
	if bits&stickyBit != 0 {
		mode |= fs.ModeSticky
	}
	return mode
}

// decoder reads file statuses. It interns the owner, group and node names that a long listing repeats.
type decoder struct {
	names map[string]string
	nodes map[string]hadoop.Replica // by encoded id
}

func (d *decoder) internName(text []byte) string {
	name, known := d.names[string(text)]
	if !known {
		if d.names == nil {
			d.names = map[string]string{}
		}
		name = string(text)
		d.names[name] = name
	}
	return name
}

// readStatus reads an HdfsFileStatusProto. Its name is empty if it describes base itself.
func (d *decoder) readStatus(base string, status pb.Reader) hadoop.FileInfo {
	const directory = 1
	info := hadoop.FileInfo{Path: base}
	for field := range status.Fields() {
		switch field.Number {
		case 1:
			info.IsDir = field.Int() == directory
		case 2:
			if name := field.Bytes(); len(name) > 0 {
				info.Path = strings.TrimSuffix(base, "/") + "/" + string(name)
			}
		case 3:
			info.Size = field.Int()
		case 4:
			info.Perm = decodeMode(field.Message().Int(1))
		case 5:
			info.Owner = d.internName(field.Bytes())
		case 6:
			info.Group = d.internName(field.Bytes())
		case 7:
			info.Modified = time.UnixMilli(field.Int())
		case 8:
			info.Accessed = time.UnixMilli(field.Int())
		case 10:
			info.Replication = int(field.Int())
		case 11:
			info.BlockSize = field.Int()
		case 12:
			info.Blocks = d.readBlocks(field.Message())
		case 15:
			info.Encrypted = true
		case 17:
			const replicationPolicyID = 0
			info.ErasureCoded = field.Message().Int(4) != replicationPolicyID
		case 18: // only this flags a directory in an encryption zone
			const encrypted = 2
			info.Encrypted = info.Encrypted || field.Int()&encrypted != 0
		}
	}
	return info
}

// readBlocks reads a LocatedBlocksProto. As in Java, a block of an erasure-coded
// file is a complete group, on all the nodes that hold a part of it.
func (d *decoder) readBlocks(located pb.Reader) []hadoop.Block {
	var blocks []hadoop.Block
	for entry := range located.Repeated(2) {
		var block hadoop.Block
		for field := range entry.Message().Fields() {
			switch field.Number {
			case 1:
				block.Length = field.Message().Int(4)
			case 2:
				block.Offset = field.Int()
			case 3:
				block.Replicas = append(block.Replicas, d.readReplica(field.Message()))
			}
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// readReplica reads a DatanodeInfoProto.
func (d *decoder) readReplica(node pb.Reader) hadoop.Replica {
	id := node.Message(1)
	replica, known := d.nodes[string(id.Raw())]
	if !known {
		if d.nodes == nil {
			d.nodes = map[string]hadoop.Replica{}
		}
		replica = hadoop.Replica{Host: id.String(2), Address: formatTransferAddress(id, id.String(1)), Rack: node.String(8)}
		d.nodes[string(id.Raw())] = replica
	}
	return replica
}

func formatTransferAddress(id pb.Reader, host string) string {
	return net.JoinHostPort(host, strconv.FormatInt(id.Int(4), 10))
}
