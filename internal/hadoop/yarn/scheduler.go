// Package yarn runs MapReduce jobs through the ResourceManager of Hadoop 2 and
// 3. It launches MapReduce's ApplicationMaster as Hadoop's YARNRunner does.
//
// Addresses and paths come from the cluster's settings or from the
// ResourceManager, never from a job.
package yarn

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hdfs2"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc9"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

// FileSystem is an HDFS that issues delegation tokens for a job's containers.
type FileSystem interface {
	hadoop.FileSystem
	DelegationToken(ctx context.Context, renewer string) (hdfs2.Token, error)
}

// Options select the cluster and the user.
type Options struct {
	User  string
	Site  *conf.Conf
	Login *kerberos.Login // nil without Kerberos
	FS    FileSystem
}

// Scheduler implements hadoop.Scheduler.
type Scheduler struct {
	Options
	layout
	rm                rpcClient
	web               *webClient
	progress          *lru.Cache[hadoop.JobID, phaseProgress]
	historyWaitStarts *lru.Cache[hadoop.JobID, time.Time] // when each job first found the history server down

	maxContainerMB atomic.Int64
	activeJobs     atomic.Pointer[activeJobCache]
}

// rpcClient is a connection to a Hadoop RPC service.
type rpcClient interface {
	Call(ctx context.Context, method string, request pb.Builder) (pb.Reader, error)
	CallOnce(ctx context.Context, method string, request pb.Builder) (pb.Reader, error)
	GetActiveAddress() string
	Close() error
}

// maxCachedJobs is the capacity of each per-job cache.
const maxCachedJobs = 16384

// Dial returns once an active ResourceManager has replied.
func Dial(ctx context.Context, options Options) (*Scheduler, error) {
	rm, err := newResourceManagerClient(options)
	if err != nil {
		return nil, err
	}
	s, err := newScheduler(options, rm)
	if err == nil {
		_, err = s.call(ctx, "getClusterMetrics", nil)
	}
	if err != nil {
		rm.Close()
		return nil, err
	}
	return s, nil
}

func newScheduler(options Options, rm rpcClient) (*Scheduler, error) {
	layout, err := readLayout(options)
	if err != nil {
		return nil, err
	}
	web, err := newWebClient(options)
	if err != nil {
		return nil, err
	}
	progress, err := lru.New[hadoop.JobID, phaseProgress](maxCachedJobs)
	if err != nil {
		return nil, err
	}
	historyWaitStarts, err := lru.New[hadoop.JobID, time.Time](maxCachedJobs)
	return &Scheduler{Options: options, layout: layout, rm: rm, web: web, progress: progress, historyWaitStarts: historyWaitStarts}, err
}

func newResourceManagerClient(options Options) (rpcClient, error) {
	addresses, err := ListAddresses(options.Site)
	if err != nil {
		return nil, err
	}
	return ipc9.New(ipc9.Options{
		Daemon:    "ResourceManager",
		Protocol:  "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
		Addresses: addresses,
		Principal: options.Site.Get(principalKey),
		User:      options.User,
		Login:     options.Login,
		Site:      options.Site,
	}), nil
}

// call makes an idempotent call, which may be retried.
func (s *Scheduler) call(ctx context.Context, method string, request pb.Builder) (pb.Reader, error) {
	reply, err := s.rm.Call(ctx, method, request)
	if err != nil {
		return reply, fmt.Errorf("%s: %w", method, err)
	}
	return reply, nil
}

// EnsureStagingArea implements hadoop.Scheduler.
func (s *Scheduler) EnsureStagingArea(ctx context.Context) (string, error) {
	return s.stagingArea, submitter.PrepareStagingArea(ctx, s.FS, s.stagingArea, s.User)
}

// NewJobID implements hadoop.Scheduler.
func (s *Scheduler) NewJobID(ctx context.Context) (hadoop.JobID, error) {
	id, err := s.newApplication(ctx)
	if err != nil {
		return "", err
	}
	return id.toJobID(), nil
}

func (s *Scheduler) newApplication(ctx context.Context) (appID, error) {
	reply, err := s.call(ctx, "getNewApplication", nil)
	if err != nil {
		return appID{}, err
	}
	s.maxContainerMB.Store(reply.Message(2).Int(1))
	return readAppID(reply.Message(1)), reply.Err()
}

// Close implements hadoop.Scheduler. It leaves the file system open.
func (s *Scheduler) Close() error { return s.rm.Close() }
