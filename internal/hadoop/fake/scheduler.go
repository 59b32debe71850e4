package fake

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

// master is one lifetime of the JobTracker or ResourceManager process.
type master struct {
	epoch     int // part of each job id
	startTime time.Time
	idCount   int
	jobs      map[hadoop.JobID]*Job
}

func newMaster(epoch int) master {
	return master{epoch: epoch, startTime: time.Now(), jobs: map[hadoop.JobID]*Job{}}
}

func (m *master) getIDPrefix() string { return fmt.Sprintf("job_%d_", 202701010000+m.epoch) }

func (m *master) allocateID() hadoop.JobID {
	m.idCount++
	return hadoop.JobID(fmt.Sprintf("%s%04d", m.getIDPrefix(), m.idCount))
}

// RestartMaster aborts the unfinished jobs and forgets them; finished jobs stay in history.
// With reuseIDs the new master issues the same ids again, as a JobTracker that restarts within a minute does.
func (c *Cluster) RestartMaster(reuseIDs bool) {
	time.Sleep(time.Millisecond) // JobRef.Issued must differ from the new start time
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, job := range c.master.jobs {
		if !job.status.State.IsFinal() {
			job.forgotten = true
			job.cancel()
		}
	}
	if c.master = newMaster(c.master.epoch); !reuseIDs {
		c.master.epoch++
	}
}

// SetProgram sets the behaviour of the jobs that are submitted from now on.
func (c *Cluster) SetProgram(program Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.program = program
}

// SetDriverSlots sets the result of Scheduler.CountDriverSlots.
func (c *Cluster) SetDriverSlots(slotCount int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.driverSlots = slotCount
}

// ListJobs returns every job that any master has accepted, oldest first.
func (c *Cluster) ListJobs() []*Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.history)
}

// CountSubmits returns how many Submit calls with token have reached a master, accepted or not.
func (c *Cluster) CountSubmits(token string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.submitCount[token]
}

// findJob returns the job that has the id and the token of ref. It requires c.mu.
func (c *Cluster) findJob(ref hadoop.JobRef) (*Job, error) {
	for _, job := range c.history {
		if job.ID == ref.ID && job.Token == ref.Token && job.Child == ref.Child && !job.forgotten {
			return job, nil
		}
	}
	if ref.Issued.Before(c.master.startTime) || !strings.HasPrefix(string(ref.ID), c.master.getIDPrefix()) {
		return nil, hadoop.ErrJobForgotten
	}
	return nil, hadoop.ErrJobNotFound
}

// GetStagingArea returns the path of user's staging area.
func GetStagingArea(user string) string { return path.Join("/tmp", user+"-staging") }

// Scheduler implements hadoop.Scheduler. Its only queue is "default".
type Scheduler struct{ *client }

// EnsureStagingArea implements hadoop.Scheduler.
func (s *Scheduler) EnsureStagingArea(ctx context.Context) (string, error) {
	area := GetStagingArea(s.user)
	if err := s.invoke(ctx, Call{Method: "EnsureStagingArea", Path: area}, func() error { return nil }); err != nil {
		return "", err
	}
	return area, submitter.PrepareStagingArea(ctx, s.cluster.NewFileSystem(s.user), area, s.user)
}

// NewJobID implements hadoop.Scheduler.
func (s *Scheduler) NewJobID(ctx context.Context) (hadoop.JobID, error) {
	return query(ctx, s.client, Call{Method: "NewJobID"}, func() (hadoop.JobID, error) { return s.cluster.master.allocateID(), nil })
}

// RenderJobXML implements hadoop.Scheduler.
func (s *Scheduler) RenderJobXML(ctx context.Context, job *hadoop.Job) ([]byte, error) {
	return query(ctx, s.client, Call{Method: "RenderJobXML", Path: job.Dir}, func() ([]byte, error) {
		submitter.RecordSubmitter(job, submitter.Identity{User: s.user, FS: URI, Generation: s.cluster.generation})
		if s.cluster.generation == hadoop.Hadoop1 {
			return job.Conf.EncodeXML(conf.Hadoop1Names), nil
		}
		return job.Conf.EncodeXML(conf.Hadoop2Names), nil
	})
}

// Submit implements hadoop.Scheduler. It refuses a job whose staged files are missing or changed.
func (s *Scheduler) Submit(ctx context.Context, staged *hadoop.Job) error {
	return s.invoke(ctx, Call{Method: "Submit", Path: staged.Dir}, func() error {
		c := s.cluster
		c.submitCount[staged.Token]++
		if existing := c.master.jobs[staged.ID]; existing != nil && existing.Token != staged.Token {
			return hadoop.NotSent(fmt.Errorf("job id %s belongs to another job", staged.ID))
		} else if existing != nil {
			return nil
		}
		job, err := s.loadJob(staged)
		if err != nil {
			return &hadoop.RemoteError{Class: "java.io.IOException", Trace: err.Error()}
		}
		c.startJob(job, c.program)
		return nil
	})
}

// loadJob reads a job from the file system, as a node that localizes it does.
func (s *Scheduler) loadJob(staged *hadoop.Job) (*Job, error) {
	job := &Job{JobRef: staged.JobRef, Maps: staged.Maps, Driver: staged.Driver, Files: map[string]string{}, FS: s.cluster.NewFileSystem(s.user)}
	files := slices.Concat(staged.Libraries, staged.Files, staged.Archives, []hadoop.CacheFile{
		{FileInfo: staged.XML, Link: "job.xml"}, {FileInfo: staged.Split, Link: "job.split"}, {FileInfo: staged.SplitMeta, Link: "job.splitmetainfo"},
	})
	if staged.Jar != nil {
		files = append(files, hadoop.CacheFile{FileInfo: *staged.Jar, Link: "job.jar"})
	}
	for _, file := range files {
		node, err := s.lookUp(file.Path, readAccess)
		if err != nil {
			return nil, err
		} else if !node.info.Modified.Equal(file.Modified) {
			return nil, fmt.Errorf("%s has mtime %v, expected %v", file.Path, node.info.Modified, file.Modified)
		}
		job.Files[file.Link] = string(node.content)
	}
	var err error
	if job.Conf, err = conf.ParseXML([]byte(job.Files["job.xml"])); err != nil {
		return nil, err
	}
	if queue := job.Conf.GetOr("mapreduce.job.queuename", "default"); queue != "default" {
		return nil, fmt.Errorf("queue %s does not exist", queue)
	}
	return job, nil
}

// ListActiveJobs implements hadoop.Scheduler.
func (s *Scheduler) ListActiveJobs(ctx context.Context) (map[hadoop.JobID]hadoop.JobSummary, error) {
	return query(ctx, s.client, Call{Method: "ListActiveJobs"}, func() (map[hadoop.JobID]hadoop.JobSummary, error) {
		summaries := map[hadoop.JobID]hadoop.JobSummary{}
		for id, job := range s.cluster.master.jobs {
			if !job.status.State.IsFinal() {
				summaries[id] = hadoop.JobSummary{State: job.status.State, Progress: float32(job.status.Map+job.status.Reduce) / 2}
			}
		}
		return summaries, nil
	})
}

// queryJob is query for an operation on the job that ref names.
func queryJob[T any](ctx context.Context, s *Scheduler, method string, ref hadoop.JobRef, operation func(*Job) T) (T, error) {
	return query(ctx, s.client, Call{Method: method, Path: ref.Dir}, func() (result T, err error) {
		job, err := s.cluster.findJob(ref)
		if err == nil {
			result = operation(job)
		}
		return result, err
	})
}

// GetStatus implements hadoop.Scheduler.
func (s *Scheduler) GetStatus(ctx context.Context, ref hadoop.JobRef) (hadoop.Status, error) {
	return queryJob(ctx, s, "GetStatus", ref, func(job *Job) hadoop.Status { return job.status })
}

// GetReport implements hadoop.Scheduler.
func (s *Scheduler) GetReport(ctx context.Context, ref hadoop.JobRef) (hadoop.Report, error) {
	return queryJob(ctx, s, "GetReport", ref, func(job *Job) hadoop.Report { return job.report })
}

// ListChildren implements hadoop.Scheduler.
func (s *Scheduler) ListChildren(ctx context.Context, ref hadoop.JobRef) ([]hadoop.JobRef, error) {
	return queryJob(ctx, s, "ListChildren", ref, func(job *Job) []hadoop.JobRef { return slices.Clone(job.children) })
}

// Kill implements hadoop.Scheduler.
func (s *Scheduler) Kill(ctx context.Context, ref hadoop.JobRef) error {
	return s.invoke(ctx, Call{Method: "Kill", Path: ref.Dir}, func() error {
		if job, _ := s.cluster.findJob(ref); job != nil {
			job.cancel()
		}
		return nil
	})
}

// IsJobActive implements hadoop.Scheduler.
func (s *Scheduler) IsJobActive(ctx context.Context, id hadoop.JobID) (bool, error) {
	return query(ctx, s.client, Call{Method: "IsJobActive"}, func() (bool, error) {
		job := s.cluster.master.jobs[id]
		return job != nil && !job.status.State.IsFinal(), nil
	})
}

// CountDriverSlots implements hadoop.Scheduler.
func (s *Scheduler) CountDriverSlots(ctx context.Context, _ string) (int, error) {
	return query(ctx, s.client, Call{Method: "CountDriverSlots"}, func() (int, error) { return s.cluster.driverSlots, nil })
}
