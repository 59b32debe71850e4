// Package hdfs1 is a client for the HDFS of Hadoop 1.
package hdfs1

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/excludelist"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
)

const (
	protocol        = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	protocolVersion = 61
	defaultPort     = "8020"

	// maxUploads is well below a DataNode's default of 256 threads, of which each upload uses two.
	maxUploads = 32
)

// Options select the NameNode and the user.
type Options struct {
	Address string // host:port
	User    string
	Site    *conf.Conf
}

// FS implements hadoop.FileSystem.
type FS struct {
	namenode    *ipc4.Client
	authorities []string // Options.Address first

	replication    int64
	maxReplication atomic.Int64 // lowered when the NameNode rejects a higher value
	blockSize      int64
	socketTimeout  time.Duration
	leaseRenewal   time.Duration

	uploads       *semaphore.Weighted
	excludedNodes excludelist.Set[datanode, datanode]
}

var _ hadoop.FileSystem = (*FS)(nil)

// Dial connects to a NameNode.
func Dial(ctx context.Context, opts Options) (*FS, error) {
	replication, err1 := opts.Site.Int("dfs.replication", 3)
	maxReplication, err2 := opts.Site.Int("dfs.replication.max", 512)
	blockSize, err3 := opts.Site.Int("dfs.block.size", 64<<20)
	timeoutMillis, err4 := opts.Site.Int("dfs.socket.timeout", 0)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	f := &FS{
		authorities:   []string{opts.Address},
		replication:   replication,
		blockSize:     blockSize,
		socketTimeout: time.Minute,
		leaseRenewal:  leaseSoftLimit / 3,
		uploads:       semaphore.NewWeighted(maxUploads),
	}
	f.maxReplication.Store(maxReplication)
	if timeoutMillis > 0 {
		f.socketTimeout = time.Duration(timeoutMillis) * time.Millisecond
	}
	if named, err := url.Parse(opts.Site.Get("fs.default.name")); err == nil && named.Scheme == "hdfs" {
		f.authorities = append(f.authorities, named.Host)
	}

	var err error
	f.namenode, err = ipc4.Dial(ctx, ipc4.Options{
		Daemon: "NameNode", Address: addDefaultPort(opts.Address), Protocol: protocol, Version: protocolVersion,
		User: opts.User, Site: opts.Site,
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// URI implements hadoop.FileSystem.
func (f *FS) URI() string { return "hdfs://" + f.authorities[0] }

// Owns implements hadoop.FileSystem.
func (f *FS) Owns(authority string) bool {
	for _, own := range f.authorities {
		if authority == "" || strings.EqualFold(addDefaultPort(authority), addDefaultPort(own)) {
			return true
		}
	}
	return false
}

// Close implements hadoop.FileSystem.
func (f *FS) Close() error { return f.namenode.Close() }

func addDefaultPort(authority string) string {
	if _, _, err := net.SplitHostPort(authority); err != nil {
		return authority + ":" + defaultPort
	}
	return authority
}

// hasExceptionText reports whether err is an exception whose message contains phrase. Hadoop 1 throws a plain
// IOException for many errors that have their own class in later versions.
func hasExceptionText(err error, phrase string) bool {
	remote, ok := errors.AsType[*hadoop.RemoteError](err)
	return ok && strings.Contains(remote.Error(), phrase)
}
