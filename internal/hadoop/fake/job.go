package fake

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// Program is what a job does. It runs on its own goroutine and must return once ctx
// ends, which kills the job. Otherwise nil is success and an error fails the job.
type Program func(ctx context.Context, job *Job) error

// TaskError is a Program's error with the logs of the failed attempt.
type TaskError struct{ Diagnostics, Stderr, Syslog string }

func (e *TaskError) Error() string { return e.Diagnostics }

// Job is a job that a master has accepted. Its exported fields are read-only.
type Job struct {
	hadoop.JobRef
	Conf   *conf.Conf // parsed from the staged job.xml
	Maps   int
	Driver bool
	Files  map[string]string // the content of the control files, job.jar and the cache files, by link name
	FS     *FileSystem       // as the job's user, without injected faults

	// Counters may be written by the Program, and is reported once that has returned.
	Counters hadoop.Counters

	cancel    context.CancelFunc
	done      chan struct{}
	status    hadoop.Status
	report    hadoop.Report
	children  []hadoop.JobRef
	forgotten bool // it was unfinished when its master restarted
}

// startJob requires c.mu.
func (c *Cluster) startJob(job *Job, program Program) {
	ctx, cancel := context.WithCancel(context.Background())
	job.cancel, job.done, job.Counters = cancel, make(chan struct{}), hadoop.Counters{}
	job.status = hadoop.Status{State: hadoop.Running, Name: job.Conf.Get("mapreduce.job.name"), TrackingURL: "http://fake.invalid/" + string(job.ID)}
	c.master.jobs[job.ID], c.history = job, append(c.history, job)
	c.executors.Go(func() {
		defer cancel()
		defer close(job.done)
		err := program(ctx, job)
		c.mu.Lock()
		defer c.mu.Unlock()
		job.recordOutcome(err, ctx.Err() != nil)
	})
}

// recordOutcome requires Cluster.mu. A killed job leaves its directory, as a killed ApplicationMaster does.
func (j *Job) recordOutcome(err error, killed bool) {
	j.report.Counters = j.Counters
	switch {
	case killed:
		j.status.State = hadoop.Killed
		return
	case err == nil:
		j.status.State, j.status.Map, j.status.Reduce = hadoop.Succeeded, 1, 1
	default:
		j.status.State, j.status.Diagnostics = hadoop.Failed, err.Error()
	}
	if task, ok := errors.AsType[*TaskError](err); ok {
		j.report.Failure = &hadoop.TaskFailure{
			Attempt: strings.Replace(string(j.ID), "job", "attempt", 1) + "_m_000000_0", Diagnostics: task.Diagnostics,
			Stderr: truncateLog(task.Stderr), Syslog: truncateLog(task.Syslog),
		}
	}
	_ = j.FS.removeTree(j.Dir) // a real cluster ignores this error too
}

func truncateLog(log string) string { return log[max(0, len(log)-hadoop.LogTailBytes):] }

// GetState returns the job's current state.
func (j *Job) GetState() hadoop.State {
	j.FS.cluster.mu.Lock()
	defer j.FS.cluster.mu.Unlock()
	return j.status.State
}

// UpdateStatus lets a Program change the progress, diagnostics or unfinished state that Scheduler.GetStatus reports.
func (j *Job) UpdateStatus(update func(*hadoop.Status)) {
	j.FS.cluster.mu.Lock()
	defer j.FS.cluster.mu.Unlock()
	update(&j.status)
}

// Kill kills the job, as an operator of the cluster would. It does not wait.
func (j *Job) Kill() { j.cancel() }

// Wait returns the job's final state, or its current state if ctx ends first.
func (j *Job) Wait(ctx context.Context) hadoop.State {
	select {
	case <-j.done:
	case <-ctx.Done():
	}
	return j.GetState()
}

// GetOutputDirectory returns the job's configured output directory without the URI prefix.
func (j *Job) GetOutputDirectory() string {
	return strings.TrimPrefix(j.Conf.Get("mapreduce.output.fileoutputformat.outputdir"), URI)
}

// WriteOutput writes one part file and _SUCCESS to the job's output directory.
func (j *Job) WriteOutput(ctx context.Context, content string) error {
	dir := j.GetOutputDirectory()
	return errors.Join(j.FS.WriteFile(ctx, dir+"/part-00000", content), j.FS.WriteFile(ctx, dir+"/_SUCCESS", ""))
}

// StartChild submits a job on behalf of the driver in j. Killing j does not kill it.
func (j *Job) StartChild(ctx context.Context, name, outputDirectory string, program Program) (*Job, error) {
	c := j.FS.cluster
	child := &Job{JobRef: hadoop.JobRef{Token: j.Token, Child: true, Issued: time.Now()}, Conf: conf.New(), Maps: 1, FS: j.FS}
	child.Conf.Set(hadoop.ParentKey, j.Token)
	child.Conf.Set("mapreduce.job.name", name)
	child.Conf.Set("mapreduce.output.fileoutputformat.outputdir", outputDirectory)
	c.mu.Lock()
	child.ID = c.master.allocateID()
	c.mu.Unlock()
	child.Dir = path.Join(GetStagingArea(j.FS.user), string(child.ID))
	if err := j.FS.WriteFile(ctx, child.Dir+"/job.xml", string(child.Conf.EncodeXML(conf.Hadoop2Names))); err != nil {
		return nil, err
	}
	if err := j.recordSubmission(ctx, child.ID); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	j.children = append(j.children, child.JobRef)
	c.startJob(child, program)
	return child, nil
}
