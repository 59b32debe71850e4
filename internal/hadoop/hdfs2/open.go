package hdfs2

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
	"syscall"

	"github.com/colinmarc/hdfs/v2"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const maxRereads = 3

// Open implements hadoop.FileSystem.
func (f *FS) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	d := &download{fs: f, path: path}
	var err error
	if d.transfer, err = f.startTransfer(ctx, d.handleCall); err != nil {
		return nil, hadoop.WrapPathError("open", path, err)
	}
	if d.file, err = d.transfer.Open(path); err == nil {
		_, err = d.file.Read(nil) // the NameNode checks read permission only when the blocks are requested
	}
	if err != nil && err != io.EOF { //nolint:errorlint // an unwrapped io.EOF means that the file is empty
		defer d.Close()
		return nil, hadoop.WrapPathError("open", path, d.transfer.findCause(err))
	}
	// Reads of less than a checksum chunk are slow in the library.
	return struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(d, packetSize), d}, nil
}

// refuseUnsupported returns a *fault.Error for a file that the library cannot read or write.
func refuseUnsupported(info hadoop.FileInfo) error {
	switch {
	case info.ErasureCoded:
		return fault.New(fault.Unsupported, "%s is erasure-coded, and jobdrop cannot read such a file itself", info.Path).
			WithHint("keep it in a replicated directory: hdfs ec -setPolicy -replicate -path DIR")
	case info.Encrypted:
		return fault.New(fault.Unsupported, "%s is in an encryption zone, which is not supported", info.Path).
			WithHint("use a directory outside the zone")
	}
	return nil
}

// download is a file being read.
type download struct {
	fs        *FS
	path      string
	transfer  *transfer
	file      *hdfs.FileReader
	closeOnce sync.Once
}

func (d *download) handleCall(ctx context.Context, method string, request pb.Reader) (pb.Builder, error) {
	if method == "renewLease" { // a reader holds no lease
		return nil, nil
	}
	reply, err := d.fs.forwardCall(ctx, method, request)
	switch {
	case err != nil:
		return nil, err
	case method == "getFileInfo":
		return reply, d.checkReadable(pb.Read(reply))
	case method == "getBlockLocations":
		return appendOpenBlock(pb.Read(reply)), nil
	}
	return reply, nil
}

func (d *download) checkReadable(reply pb.Reader) error {
	info, err := readStatusReply(d.path, reply)
	switch {
	case err != nil:
		return err
	case info.IsDir:
		return syscall.EISDIR
	}
	return refuseUnsupported(info)
}

// appendOpenBlock adds the block under construction to the blocks in reply. Otherwise the library would skip it, and
// silently return less data than the Java client.
func appendOpenBlock(reply pb.Reader) pb.Builder {
	located := reply.Message(1)
	if underConstruction := located.Bool(3); !underConstruction || !located.Has(4) {
		return reply.Raw()
	}
	if last := located.Message(4); !located.Has(2) || located.Message(2).Int(2) < last.Int(2) {
		return pb.New().Message(1, located.Raw().Message(2, last.Raw()))
	}
	return reply.Raw()
}

// Read tries the replicas again, at most maxRereads times, if the library gave up after a connection broke.
func (d *download) Read(buffer []byte) (int, error) {
	for rereadCount := 0; ; rereadCount++ {
		n, err := d.file.Read(buffer)
		switch {
		case d.transfer.ctx.Err() != nil:
			return 0, hadoop.WrapPathError("read", d.path, d.transfer.ctx.Err())
		case err == nil || err == io.EOF: //nolint:errorlint // only an unwrapped io.EOF is the end of the file
			return n, err
		case n > 0 || rereadCount == maxRereads || !errors.Is(err, errConnectionClosed) && !errors.Is(err, syscall.ECONNRESET):
			return 0, hadoop.WrapPathError("read", d.path, d.transfer.findCause(err))
		}
	}
}

// Close is idempotent, unlike the library's.
func (d *download) Close() error {
	d.closeOnce.Do(d.transfer.closeTransfer)
	return nil
}
