// Package jobtracker is the hadoop.Scheduler of Hadoop 1.
package jobtracker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

const (
	protocol        = "org.apache.hadoop.mapred.JobSubmissionProtocol"
	protocolVersion = 28
)

// Options select the JobTracker and the user.
type Options struct {
	Address string // host:port
	User    string
	Site    *conf.Conf
	FS      hadoop.FileSystem // the cluster's HDFS
}

// Scheduler implements hadoop.Scheduler.
type Scheduler struct {
	opts Options
	rpc  *ipc4.Client
	host string

	webPort atomic.Pointer[string] // nil until read from the site files or a job's profile
	origins *lru.Cache[jobRun, jobOrigin]

	mu          sync.Mutex
	queueAdmins map[string]queueAdmins
}

var _ hadoop.Scheduler = (*Scheduler)(nil)

// Dial connects to a JobTracker.
func Dial(ctx context.Context, opts Options) (*Scheduler, error) {
	host, _, err := net.SplitHostPort(opts.Address)
	if err != nil {
		return nil, fault.New(fault.BadConfig, "the JobTracker's address is %q", opts.Address).WithHint("give it as host:port")
	}
	s := &Scheduler{opts: opts, host: host, queueAdmins: map[string]queueAdmins{}}
	if s.origins, err = lru.New[jobRun, jobOrigin](originCacheSize); err != nil {
		return nil, err
	}
	s.recordWebPort("http://" + opts.Site.Get("mapred.job.tracker.http.address"))
	s.rpc, err = ipc4.Dial(ctx, ipc4.Options{
		Daemon: "JobTracker", Address: opts.Address, Protocol: protocol, Version: protocolVersion,
		User: opts.User, Site: opts.Site,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close implements hadoop.Scheduler.
func (s *Scheduler) Close() error { return s.rpc.Close() }

// EnsureStagingArea implements hadoop.Scheduler.
func (s *Scheduler) EnsureStagingArea(ctx context.Context) (string, error) {
	qualified, err := ipc4.Call(ctx, s.rpc, "getStagingAreaDir", ipc4.ReadString)
	if err != nil {
		return "", fmt.Errorf("get the staging area: %w", err)
	}
	_, area, ok := splitHDFS(qualified)
	if !ok {
		return "", fault.New(fault.Unsupported, "the JobTracker stages jobs in %s, which is not in HDFS", qualified).
			WithHint("set fs.default.name and mapreduce.jobtracker.staging.root.dir to HDFS on the JobTracker")
	}
	return area, submitter.PrepareStagingArea(ctx, s.opts.FS, area, s.opts.User)
}

// NewJobID implements hadoop.Scheduler.
func (s *Scheduler) NewJobID(ctx context.Context) (hadoop.JobID, error) {
	id, err := s.newJobID(ctx)
	if err != nil {
		return "", fmt.Errorf("get a new job id: %w", err)
	}
	return id.toJobID(), nil
}

func (s *Scheduler) newJobID(ctx context.Context) (jobID, error) {
	return ipc4.Call(ctx, s.rpc, "getNewJobId", ipc4.ReadRequired(readJobID))
}

// ListActiveJobs implements hadoop.Scheduler.
func (s *Scheduler) ListActiveJobs(ctx context.Context) (map[hadoop.JobID]hadoop.JobSummary, error) {
	jobs, err := s.listJobs(ctx, "jobsToComplete")
	if err != nil {
		return nil, err
	}
	summaries := map[hadoop.JobID]hadoop.JobSummary{}
	for _, job := range jobs {
		if job.user == s.opts.User {
			summaries[job.id.toJobID()] = hadoop.JobSummary{State: job.state, Progress: (job.mapProgress + job.reduceProgress) / 2}
		}
	}
	return summaries, nil
}

func (s *Scheduler) listJobs(ctx context.Context, method string) ([]jobStatus, error) {
	jobs, err := ipc4.Call(ctx, s.rpc, method, ipc4.ReadArray(ipc4.ReadRequired(readJobStatus)))
	if err != nil {
		return nil, fmt.Errorf("list jobs: %w", err)
	}
	return jobs, nil
}

// IsJobActive implements hadoop.Scheduler.
func (s *Scheduler) IsJobActive(ctx context.Context, id hadoop.JobID) (bool, error) {
	job, err := s.lookUpJob(ctx, hadoop.JobRef{ID: id})
	return job.exists && !job.status.state.IsFinal(), err
}

// Kill implements hadoop.Scheduler.
func (s *Scheduler) Kill(ctx context.Context, ref hadoop.JobRef) error {
	job, err := s.lookUpJob(ctx, ref)
	if err != nil || !job.isMatch || job.status.state.IsFinal() {
		return err
	}
	// No retry: after a reconnect the id could belong to another job.
	if _, err := ipc4.CallOnce(ctx, s.rpc, "killJob", ipc4.ReadVoid, job.id.toArg()); err != nil {
		return fmt.Errorf("kill %s: %w", ref.ID, err)
	}
	return nil
}

// CountDriverSlots implements hadoop.Scheduler. It returns half of the cluster's map slots. The protocol does not
// expose a queue's share of them.
func (s *Scheduler) CountDriverSlots(ctx context.Context, _ string) (int, error) {
	const detailed = false
	slots, err := ipc4.Call(ctx, s.rpc, "getClusterStatus", ipc4.ReadRequired(readMapSlots), ipc4.Bool(detailed))
	if err != nil {
		return 0, fmt.Errorf("get the cluster's map capacity: %w", err)
	}
	return max(slots/2, 1), nil
}

// splitHDFS splits an hdfs URI as Java prints it, without escaping.
func splitHDFS(qualified string) (authority, path string, ok bool) {
	rest, ok := strings.CutPrefix(qualified, "hdfs://")
	authority, path, _ = strings.Cut(rest, "/")
	return authority, "/" + path, ok
}

// recordWebPort stores the port of page, a URL of the JobTracker. Its host is ignored, because it is often 0.0.0.0 or
// resolves only inside the cluster.
func (s *Scheduler) recordWebPort(page string) {
	if parsed, err := url.Parse(page); err == nil && parsed.Port() != "" && parsed.Port() != "0" {
		s.webPort.Store(new(parsed.Port()))
	}
}

// filterInconclusive returns err if it is retryable or errUndecodable, or if ctx has ended. It returns nil for any
// other error, which means that the data is permanently unavailable.
func filterInconclusive(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, hadoop.ErrUnavailable) || errors.Is(err, errUndecodable) {
		return err
	}
	return nil
}
