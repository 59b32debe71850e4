// Package hdfs2 is a client for the HDFS of Hadoop 2 and 3. Every NameNode call goes over ipc9; file data goes through
// github.com/colinmarc/hdfs.
package hdfs2

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc9"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const (
	protocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"

	// maxUploads limits concurrent Create calls, and so the number of sockets and buffers.
	maxUploads = 64
)

// Options select the file system and the user.
type Options struct {
	URI   string // hdfs://host:port or hdfs://nameservice
	User  string
	Site  *conf.Conf      // may be nil
	Login *kerberos.Login // nil for simple authentication

	failoverTimeout time.Duration // 0 for ipc9's default
}

// FS implements hadoop.FileSystem.
type FS struct {
	opts     Options
	service  nameservice
	namenode *ipc9.Client
	nodes    *datanodes
	uploads  *semaphore.Weighted

	defaults       serverDefaults
	maxReplication atomic.Int64 // 0 until the NameNode has reported it
}

var _ hadoop.FileSystem = (*FS)(nil)

type serverDefaults struct {
	blockSize   int64
	replication int
	raw         pb.Builder
}

// Dial connects to the active NameNode.
func Dial(ctx context.Context, opts Options) (*FS, error) {
	if opts.Site == nil {
		opts.Site = conf.New()
	}
	service, err := findNameservice(ctx, opts.URI, opts.Site)
	if err != nil {
		return nil, err
	}
	f := &FS{opts: opts, service: service, uploads: semaphore.NewWeighted(maxUploads)}
	f.namenode = ipc9.New(ipc9.Options{
		Daemon: "NameNode", Protocol: protocol, Addresses: service.addresses, FailoverTimeout: opts.failoverTimeout,
		User: opts.User, Login: opts.Login, Principal: getNameNodePrincipal(opts.Site), Site: opts.Site,
	})
	if err := f.loadServerDefaults(ctx); err != nil {
		f.namenode.Close()
		return nil, err
	}
	return f, nil
}

// getNameNodePrincipal returns the NameNode's principal pattern. As in the Java client, any host is accepted by
// default.
func getNameNodePrincipal(site *conf.Conf) string {
	const key = "dfs.namenode.kerberos.principal"
	if site.GetOr(key+".pattern", "*") != "*" {
		return site.Get(key)
	}
	name, rest, hasHost := strings.Cut(site.Get(key), "/")
	if !hasHost {
		return ""
	}
	if _, realm, hasRealm := strings.Cut(rest, "@"); hasRealm {
		return name + "/*@" + realm
	}
	return name + "/*"
}

func (f *FS) loadServerDefaults(ctx context.Context) error {
	reply, err := f.call(ctx, "getServerDefaults", nil)
	if err != nil {
		return fmt.Errorf("connect to %s: %w", f.URI(), err)
	}
	defaults := reply.Message(1)
	f.defaults = serverDefaults{blockSize: defaults.Int(1), replication: int(defaults.Int(4)), raw: reply.Raw()}
	if f.nodes, err = newDatanodes(f.opts, defaults.Bool(6)); err != nil {
		return err
	}
	return reply.Err()
}

// URI implements hadoop.FileSystem.
func (f *FS) URI() string { return "hdfs://" + f.service.authority }

// Owns implements hadoop.FileSystem.
func (f *FS) Owns(authority string) bool { return f.service.matchesAuthority(authority) }

// Close implements hadoop.FileSystem.
func (f *FS) Close() error { return f.namenode.Close() }

// call makes a NameNode call. It may be retried: every method used here is idempotent or covered by the NameNode's
// retry cache.
func (f *FS) call(ctx context.Context, method string, request pb.Builder) (pb.Reader, error) {
	reply, err := f.namenode.Call(ctx, method, request)
	if remote, ok := errors.AsType[*hadoop.RemoteError](err); ok {
		err = classifyRemoteError(remote)
	}
	return reply, err
}

// exceptionRules lists the exceptions that RemoteError.Is does not map, or maps wrongly, by class alone.
var exceptionRules = []struct {
	class, phrase string
	sentinel      error
}{
	{"AccessControlException", " (is not a directory)", fs.ErrNotExist},
	{"ParentNotDirectoryException", "", fs.ErrExist},
	{"IOException", " must both be directories", fs.ErrExist},
	{"IOException", " could only be written to ", errNoDatanodes},    // Hadoop 3
	{"IOException", " could only be replicated to ", errNoDatanodes}, // Hadoop 2
	{"IOException", "NameNode still not started", hadoop.ErrUnavailable},
	{"QuotaByStorageTypeExceededException", "", hadoop.ErrQuota},
	{"FSLimitException$MaxDirectoryItemsExceededException", "", hadoop.ErrQuota},
}

var errNoDatanodes = hadoop.Unavailable(errors.New("no DataNode can store the block"))

func classifyRemoteError(remote *hadoop.RemoteError) error {
	text := remote.Error()
	for _, known := range exceptionRules {
		if remote.Name() == known.class && strings.Contains(text, known.phrase) {
			return reclassifiedError{text, known.sentinel}
		}
	}
	return remote
}

type reclassifiedError struct {
	text     string
	sentinel error
}

func (e reclassifiedError) Error() string { return e.text }
func (e reclassifiedError) Unwrap() error { return e.sentinel }
