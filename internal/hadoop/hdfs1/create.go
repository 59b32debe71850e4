package hdfs1

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
)

const (
	// leaseSoftLimit is how long the NameNode protects a file whose writer does not renew its lease.
	leaseSoftLimit = time.Minute
	// maxPipelines is the maximum number of attempts to write one block.
	maxPipelines   = 6
	cleanUpTimeout = 5 * time.Second
)

// upload is the state of one Create call.
type upload struct {
	*FS
	path string
	// leaseHolder is unique to the upload, so that its calls cannot affect another writer's file.
	leaseHolder string
	failedNodes []datanode // the DataNodes that failed during this upload
	closing     bool       // the complete call may have released the lease
}

// Create implements hadoop.FileSystem. A small file takes five round trips.
func (f *FS) Create(ctx context.Context, name string, content *io.SectionReader, opts hadoop.CreateOptions) (hadoop.FileInfo, error) {
	u := &upload{FS: f, path: name, leaseHolder: "DFSClient_jobdrop_" + rand.Text()}
	opts.BlockSize = cmp.Or(opts.BlockSize, f.blockSize)
	if opts.BlockSize <= 0 {
		return hadoop.FileInfo{}, hadoop.WrapPathError("create", name, fmt.Errorf("invalid block size %d", opts.BlockSize))
	}
	if err := u.createFile(ctx, opts); err != nil {
		if errors.Is(err, hadoop.ErrUnavailable) && !errors.Is(err, hadoop.ErrNotSent) {
			u.discardFile(ctx)
		}
		return hadoop.FileInfo{}, hadoop.WrapPathError("create", name, err)
	}
	info, err := u.writeContent(ctx, content, opts.BlockSize)
	if err != nil {
		u.discardFile(ctx)
	}
	return info, hadoop.WrapPathError("write", name, err)
}

var replicationLimitPattern = regexp.MustCompile(`\nRequested replication \d+ exceeds maximum (\d+)`)

// createFile creates the empty file. It retries with a lower replication if the NameNode reports a maximum.
func (u *upload) createFile(ctx context.Context, opts hadoop.CreateOptions) error {
	const overwrite, makeParents = false, false
	replication := min(cmp.Or(int64(opts.Replication), u.replication), u.maxReplication.Load())
	_, err := ipc4.CallOnce(ctx, u.namenode, "create", ipc4.ReadVoid, ipc4.String(u.path), encodePermission(opts.Perm), ipc4.String(u.leaseHolder),
		ipc4.Bool(overwrite), ipc4.Bool(makeParents), ipc4.Short(int16(replication)), ipc4.Long(opts.BlockSize))
	if hasExceptionText(err, "or the file exists") || hasExceptionText(err, "already exists as a directory") {
		return fs.ErrExist
	}
	if remote, ok := errors.AsType[*hadoop.RemoteError](err); ok {
		if match := replicationLimitPattern.FindStringSubmatch(remote.Trace); match != nil {
			if limit, _ := strconv.ParseInt(match[1], 10, 16); limit < replication {
				u.maxReplication.Store(limit)
				return u.createFile(ctx, opts)
			}
		}
	}
	return err
}

// writeContent writes the blocks and closes the file.
func (u *upload) writeContent(ctx context.Context, content *io.SectionReader, blockSize int64) (hadoop.FileInfo, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go u.renewLease(ctx)
	for offset := int64(0); offset < content.Size(); offset += blockSize {
		if err := u.addBlock(ctx, io.NewSectionReader(content, offset, min(blockSize, content.Size()-offset))); err != nil {
			return hadoop.FileInfo{}, err
		}
	}
	return u.completeFile(ctx, content.Size())
}

func (u *upload) renewLease(ctx context.Context) {
	for tick := time.Tick(u.leaseRenewal); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			// If the lease is lost, the upload's next call fails.
			_, _ = ipc4.Call(ctx, u.namenode, "renewLease", ipc4.ReadVoid, ipc4.String(u.leaseHolder))
		}
	}
}

// addBlock writes one block. If a DataNode fails, it rewrites the block without that node. content can be read again,
// so no packets are buffered.
func (u *upload) addBlock(ctx context.Context, content *io.SectionReader) error {
	var failure *nodeError
	for range maxPipelines {
		b, err := u.allocateBlock(ctx)
		if err != nil && failure != nil {
			return fmt.Errorf("%w, after %w", err, failure)
		}
		if err != nil {
			return err
		}
		if err = u.writeBlock(ctx, b, content); !errors.As(err, &failure) {
			return err
		}
		u.failedNodes = append(u.failedNodes, failure.node)
		u.excludedNodes.Add(failure.node, failure.node)
		if _, err := ipc4.CallOnce(ctx, u.namenode, "abandonBlock", ipc4.ReadVoid, b.toArg(), ipc4.String(u.path), ipc4.String(u.leaseHolder)); err != nil {
			return err
		}
	}
	return hadoop.Unavailable(failure)
}

// allocateBlock requests a block that excludes all recently failed nodes or, if no others exist, only u.failedNodes.
func (u *upload) allocateBlock(ctx context.Context) (block, error) {
	excluded := u.excludedNodes.List()
	b, err := u.allocateBlockExcluding(ctx, slices.Concat(u.failedNodes, excluded))
	if len(excluded) > 0 && hasExceptionText(err, "could only be replicated") {
		return u.allocateBlockExcluding(ctx, u.failedNodes)
	}
	return b, err
}

func (u *upload) allocateBlockExcluding(ctx context.Context, nodes []datanode) (block, error) {
	excluded := make([][]byte, len(nodes))
	for i, node := range nodes {
		excluded[i] = node.encode()
	}
	return hadoop.RetryUntilReplicated(ctx, u.socketTimeout, func() (block, error) {
		b, err := ipc4.CallOnce(ctx, u.namenode, "addBlock", ipc4.ReadRequired(readBlock),
			ipc4.String(u.path), ipc4.String(u.leaseHolder), ipc4.Objects(datanodeClass, excluded))
		if hasExceptionText(err, "NotReplicatedYetException") {
			err = hadoop.ErrNotReplicated
		}
		return b, err
	})
}

// completeFile closes the file. On Hadoop 1 that does not change its status, so the status is fetched concurrently,
// and again only if it lacks the last block.
func (u *upload) completeFile(ctx context.Context, size int64) (info hadoop.FileInfo, err error) {
	u.closing = true
	var group errgroup.Group
	group.Go(func() error {
		_, err := hadoop.RetryUntilReplicated(ctx, u.socketTimeout, func() (bool, error) {
			closed, err := ipc4.CallOnce(ctx, u.namenode, "complete", ipc4.ReadBool, ipc4.String(u.path), ipc4.String(u.leaseHolder))
			if err == nil && !closed {
				err = hadoop.ErrNotReplicated
			}
			return closed, err
		})
		return err
	})
	info, err = u.Stat(ctx, u.path)
	if err := group.Wait(); err != nil {
		return hadoop.FileInfo{}, err
	}
	if err != nil || info.Size != size {
		info, err = u.Stat(ctx, u.path)
	}
	if err == nil && info.Size != size {
		return hadoop.FileInfo{}, hadoop.Unavailable(fmt.Errorf("the NameNode has %d of %d bytes", info.Size, size))
	}
	return info, err
}

// discardFile removes the file if this upload holds its lease, which the fsync call checks.
func (u *upload) discardFile(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	_, err := ipc4.Call(ctx, u.namenode, "fsync", ipc4.ReadVoid, ipc4.String(u.path), ipc4.String(u.leaseHolder))
	if err == nil || u.closing && hasExceptionText(err, "not open for writing") {
		_ = u.Remove(ctx, u.path) // the caller reports the upload's error
	}
}
