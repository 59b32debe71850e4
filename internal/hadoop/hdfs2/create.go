package hdfs2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const (
	maxWriteAttempts = 5
	packetSize       = 64 << 10

	// replicationTimeout is how long the DataNodes have to report a block to the NameNode.
	replicationTimeout = 30 * time.Second

	// cleanupTimeout is how long calls may continue after a write is cancelled, so that its file is deleted.
	cleanupTimeout = time.Second
)

// Create implements hadoop.FileSystem. When a DataNode fails, the file is rewritten without it. The file is replicated
// even where its directory is erasure-coded.
func (f *FS) Create(ctx context.Context, path string, content *io.SectionReader, opts hadoop.CreateOptions) (hadoop.FileInfo, error) {
	if err := f.uploads.Acquire(ctx, 1); err != nil {
		return hadoop.FileInfo{}, hadoop.WrapPathError("create", path, err)
	}
	defer f.uploads.Release(1)
	opts.Replication = cmp.Or(opts.Replication, f.defaults.replication)
	opts.BlockSize = cmp.Or(opts.BlockSize, f.defaults.blockSize)

	cleanupCtx, stop := withGracePeriod(ctx, cleanupTimeout)
	defer stop()
	for attempt := 1; ; attempt++ {
		u := &upload{fs: f, path: path, cleanupCtx: cleanupCtx}
		info, err := u.writeFile(ctx, content, opts)
		if err == nil {
			return info, nil
		}
		isRemoveFailed := u.created && f.Remove(cleanupCtx, path) != nil
		if !errors.Is(err, errDatanode) || isRemoveFailed || attempt == maxWriteAttempts {
			return hadoop.FileInfo{}, hadoop.WrapPathError("create", path, err)
		}
		if failedNodes := u.findFailedDataNodes(ctx, err); ctx.Err() == nil {
			f.nodes.excludeNodes(failedNodes)
		}
	}
}

// withGracePeriod returns a context that ends gracePeriod after ctx.
func withGracePeriod(ctx context.Context, gracePeriod time.Duration) (context.Context, func()) {
	extendedCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	release := context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })
	return extendedCtx, func() { release(); cancel() }
}

// upload is one attempt to write a file. relayCalls writes its fields while the library is blocked in a call.
type upload struct {
	fs         *FS
	path       string
	cleanupCtx context.Context

	created  bool
	pipeline []pb.Builder // the DataNodes of the latest block
}

func (u *upload) writeFile(ctx context.Context, content *io.SectionReader, opts hadoop.CreateOptions) (hadoop.FileInfo, error) {
	t, err := u.fs.startTransfer(ctx, u.handleCall)
	if err != nil {
		return hadoop.FileInfo{}, err
	}
	defer t.closeTransfer()
	file, err := t.CreateFile(u.path, opts.Replication, opts.BlockSize, os.FileMode(encodeMode(opts.Perm)))
	if err != nil {
		return hadoop.FileInfo{}, t.findCause(err)
	}
	buffer := make([]byte, min(content.Size(), packetSize))
	for offset := int64(0); offset < content.Size(); offset += packetSize {
		chunk := buffer[:min(content.Size()-offset, packetSize)]
		if n, err := content.ReadAt(chunk, offset); n < len(chunk) {
			_ = file.Abandon() // stops the library's goroutines
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return hadoop.FileInfo{}, fmt.Errorf("read the content: %w", err)
		}
		if _, err := file.Write(chunk); err != nil {
			return hadoop.FileInfo{}, t.findCause(err)
		}
	}
	if err := file.Close(); err != nil {
		return hadoop.FileInfo{}, t.findCause(err)
	}
	// Closing sets the modification time, which nodes verify.
	info, err := u.fs.Stat(ctx, u.path)
	if err == nil && info.Size != content.Size() {
		u.created = false // the file at u.path belongs to another writer
		err = fmt.Errorf("wrote %d bytes, but the file has %d", content.Size(), info.Size)
	}
	return info, err
}

func (u *upload) handleCall(ctx context.Context, method string, request pb.Reader) (pb.Builder, error) {
	switch method {
	case "create":
		return u.createFile(request)
	case "addBlock":
		return hadoop.RetryUntilReplicated(ctx, replicationTimeout, func() (pb.Builder, error) { return u.addBlock(ctx, request.Raw()) })
	case "complete":
		return hadoop.RetryUntilReplicated(ctx, replicationTimeout, func() (pb.Builder, error) { return u.completeFile(ctx, request.Raw()) })
	case "updateBlockForPipeline", "abandonBlock":
		// The library requests a generation stamp after each block and never uses it, and a file with an abandoned
		// block is about to be deleted.
		return nil, nil
	}
	return u.fs.forwardCall(ctx, method, request)
}

var replicationLimitPattern = regexp.MustCompile(`Requested replication (?:factor of )?\d+ exceeds maximum (?:of )?(\d+)`)

// parseReplicationLimit returns the maximum replication stated in err, or 0.
func parseReplicationLimit(err error) (limit int64) {
	if remote, ok := errors.AsType[*hadoop.RemoteError](err); ok {
		if match := replicationLimitPattern.FindStringSubmatch(remote.Trace); match != nil {
			limit, _ = strconv.ParseInt(match[1], 10, 16)
		}
	}
	return limit
}

// createFile overrides the flags and the replication in request by appending them: in protobuf the last value of a
// field wins.
func (u *upload) createFile(request pb.Reader) (pb.Builder, error) {
	const createFlag, replicateFlag = 0x01, 0x80
	replication := request.Int(6)
	if limit := u.fs.maxReplication.Load(); limit > 0 {
		replication = min(replication, limit)
	}
	reply, err := u.fs.call(u.cleanupCtx, "create", request.Raw().Int(4, createFlag|replicateFlag).Int(6, replication))
	if limit := parseReplicationLimit(err); limit > 0 && limit < replication {
		u.fs.maxReplication.Store(limit)
		return u.createFile(request)
	}
	if err != nil {
		return nil, err
	}
	u.created = true
	info, err := readStatusReply(u.path, reply)
	if err != nil {
		return nil, err
	}
	if opts := &u.fs.opts; opts.Login != nil && info.Owner != opts.User {
		return nil, fault.New(fault.Authentication, "the cluster maps %v to the user %s, not %s", opts.Login, info.Owner, opts.User).
			WithHint("give conf_dir the cluster's hadoop.security.auth_to_local")
	}
	return reply.Raw(), refuseUnsupported(info)
}

func (u *upload) addBlock(ctx context.Context, request pb.Builder) (pb.Builder, error) {
	withExclusions := u.fs.nodes.appendExclusions(request)
	reply, err := u.fs.call(ctx, "addBlock", withExclusions)
	if errors.Is(err, errNoDatanodes) && len(withExclusions) > len(request) {
		u.fs.nodes.excluded.Clear() // no other nodes exist, and these may have recovered
		reply, err = u.fs.call(ctx, "addBlock", request)
	}
	if err != nil {
		return nil, err
	}
	u.pipeline = nil
	for node := range reply.Message(1).Repeated(3) {
		u.pipeline = append(u.pipeline, node.Bytes())
	}
	if len(u.pipeline) == 0 {
		return nil, errNoDatanodes
	}
	return reply.Raw(), nil
}

// completeFile returns ErrNotReplicated so that handleCall retries it. The library's own retry would omit the last
// block.
func (u *upload) completeFile(ctx context.Context, request pb.Builder) (pb.Builder, error) {
	reply, err := u.fs.call(ctx, "complete", request)
	if err == nil && !reply.Bool(1) {
		err = hadoop.ErrNotReplicated
	}
	return reply.Raw(), err
}

var ackErrorPattern = regexp.MustCompile(`Ack error from datanode (\d+)`)

// findFailedDataNodes returns the nodes of u.pipeline that probably caused err, based on its text and on probes.
func (u *upload) findFailedDataNodes(ctx context.Context, err error) []pb.Builder {
	if match := ackErrorPattern.FindStringSubmatch(err.Error()); match != nil {
		if i, _ := strconv.Atoi(match[1]); i < len(u.pipeline) {
			return u.pipeline[i : i+1]
		}
	}
	if down := u.fs.nodes.findUnresponsive(ctx, u.pipeline); len(down) > 0 || len(u.pipeline) == 0 {
		return down
	}
	// An error status from the first node reports the failure of a downstream node.
	if strings.Contains(err.Error(), "write failed: ERROR ") && len(u.pipeline) > 1 {
		return u.pipeline[1:]
	}
	return u.pipeline[:1]
}
