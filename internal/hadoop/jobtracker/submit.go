package jobtracker

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc4"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

const queueAdminsTTL = time.Minute

// queueAdmins is the ACL by which TaskTrackers let a queue's administrators see logs.
type queueAdmins struct {
	acl       string
	fetchedAt time.Time
}

// RenderJobXML implements hadoop.Scheduler.
func (s *Scheduler) RenderJobXML(ctx context.Context, job *hadoop.Job) ([]byte, error) {
	queue := job.Conf.GetOr("mapred.job.queue.name", "default")
	admins, err := s.getQueueAdmins(ctx, queue)
	if err != nil {
		return nil, fmt.Errorf("get the administrators of queue %s: %w", queue, err)
	}
	job.Conf.Set("mapred.queue."+queue+".acl-administer-jobs", admins)
	submitter.RecordSubmitter(job, submitter.Identity{User: s.opts.User, FS: s.opts.FS.URI(), Generation: hadoop.Hadoop1})
	job.Conf.Set("mapred.create.symlink", "yes")
	if job.Driver {
		// A driver runs at most once, and finds the JobTracker through its job.xml.
		job.Conf.Set("mapred.map.max.attempts", "1")
		job.Conf.Set("mapred.map.tasks.speculative.execution", "false")
		job.Conf.Set("mapreduce.job.restart.recover", "false")
		job.Conf.SetDefault("mapred.job.tracker", s.opts.Address)
	}
	return job.Conf.EncodeXML(conf.Hadoop1Names), nil
}

func (s *Scheduler) getQueueAdmins(ctx context.Context, queue string) (string, error) {
	s.mu.Lock()
	maps.DeleteFunc(s.queueAdmins, func(_ string, cached queueAdmins) bool { return time.Since(cached.fetchedAt) > queueAdminsTTL })
	cached, ok := s.queueAdmins[queue]
	s.mu.Unlock()
	if ok {
		return cached.acl, nil
	}
	acl, err := ipc4.Call(ctx, s.rpc, "getQueueAdmins", ipc4.ReadRequired((*writable.Reader).Text), ipc4.String(queue))
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queueAdmins[queue] = queueAdmins{acl, time.Now()}
	return acl, nil
}

// Submit implements hadoop.Scheduler. If another job has the id, the JobTracker returns that job's status and ignores
// the submit. Submit then fails with hadoop.ErrNotSent, because the job can safely be staged again under a new id.
func (s *Scheduler) Submit(ctx context.Context, job *hadoop.Job) error {
	id, err := parseJobID(job.ID)
	if err != nil {
		return err
	}
	if err := s.submitJob(ctx, id, s.formatDirWithToken(job.JobRef)); err != nil {
		return fmt.Errorf("submit %s: %w", job.ID, s.classifySubmitError(job, err))
	}

	switch profile, err := s.getProfile(ctx, id); {
	case err != nil:
		// err is not wrapped: its ErrNotSent would wrongly apply to the submit.
		return hadoop.Unavailable(fmt.Errorf("confirm %s: %s", job.ID, err.Error()))
	case profile == nil:
		return hadoop.Unavailable(fmt.Errorf("the JobTracker accepted %s but no longer has a record of it", job.ID))
	case !s.matchesRef(job.JobRef, submission{user: profile.user, jobFile: profile.jobFile}):
		return hadoop.NotSent(fmt.Errorf("the JobTracker has restarted and given the id %s to another job", job.ID))
	}
	return nil
}

func (s *Scheduler) submitJob(ctx context.Context, id jobID, dir string) error {
	noCredentials := ipc4.Object("org.apache.hadoop.security.Credentials", []byte{0, 0})
	_, err := ipc4.CallOnce(ctx, s.rpc, "submitJob", ipc4.ReadObject(readJobStatus), id.toArg(), ipc4.String(dir), noCredentials)
	return err
}
