package jobtracker

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
)

// No RPC method returns a job's properties. But the JobTracker keeps the URI of the job's directory verbatim, in the
// profile of a running, finished or retired job and in its history, and HDFS ignores the user part of a URI. The token
// is therefore stored there: hdfs://TOKEN@namenode:8020/staging/job_1_0001. The launcher does the same for a driver's
// child jobs. For an older launcher that did not, ListChildren reads the token from the child's job.xml, once, and
// puts its submission time into JobRef.Issued.

// formatDirWithToken returns the URI of ref.Dir with ref.Token as its user part.
func (s *Scheduler) formatDirWithToken(ref hadoop.JobRef) string {
	return strings.Replace(s.opts.FS.URI(), "://", "://"+ref.Token+"@", 1) + ref.Dir
}

// parseToken returns the token in jobFile, the URI of a job.xml, or "".
func parseToken(jobFile string) string {
	authority, _, _ := splitHDFS(jobFile)
	if token, _, hasToken := strings.Cut(authority, "@"); hasToken {
		return token
	}
	return ""
}

// submission holds the fields that distinguish jobs with the same id.
type submission struct {
	user, jobFile string
	started       int64
}

func (s *Scheduler) matchesRef(ref hadoop.JobRef, found submission) bool {
	if found.user != cmp.Or(ref.Submitter, s.opts.User) {
		return false
	}
	if ref.Child && ref.Submitter == "" {
		return found.started == ref.Issued.UnixMilli()
	}
	return ref.Token != "" && parseToken(found.jobFile) == ref.Token
}

// jobLookup is the result of lookUpJob.
type jobLookup struct {
	id      jobID
	exists  bool // some job has the id
	isMatch bool // that job matches the JobRef
	status  jobStatus
	profile jobProfile
}

// lookUpJob gets the status and the profile of ref.ID in one round trip.
func (s *Scheduler) lookUpJob(ctx context.Context, ref hadoop.JobRef) (jobLookup, error) {
	id, err := parseJobID(ref.ID)
	if err != nil {
		return jobLookup{}, err
	}
	var status *jobStatus
	var profile *jobProfile
	var group errgroup.Group
	group.Go(func() (err error) {
		status, err = ipc4.Call(ctx, s.rpc, "getJobStatus", ipc4.ReadObject(readJobStatus), id.toArg())
		return err
	})
	group.Go(func() (err error) { profile, err = s.getProfile(ctx, id); return err })
	switch err := group.Wait(); {
	case err != nil:
		return jobLookup{}, fmt.Errorf("look up %s: %w", ref.ID, err)
	case status == nil && profile == nil:
		return jobLookup{id: id}, nil
	case status == nil || profile == nil:
		return jobLookup{}, hadoop.Unavailable(fmt.Errorf("the JobTracker is still adding or removing %s", ref.ID))
	}
	ours := s.matchesRef(ref, submission{profile.user, profile.jobFile, status.started})
	return jobLookup{id: id, exists: true, isMatch: ours, status: *status, profile: *profile}, nil
}

// getProfile returns nil if no job has the id.
func (s *Scheduler) getProfile(ctx context.Context, id jobID) (*jobProfile, error) {
	profile, err := ipc4.Call(ctx, s.rpc, "getJobProfile", ipc4.ReadObject(readJobProfile), id.toArg())
	if profile != nil {
		s.recordWebPort(profile.url)
	}
	return profile, err
}
