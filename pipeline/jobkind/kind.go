// Package jobkind has everything that differs between the kinds of job. A new kind is one file here and a case in Select.
package jobkind

import (
	"context"
	"log/slog"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/plan"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// Kind is the behaviour of one kind of job, in the order in which a run uses it.
type Kind interface {
	// GetName returns the name that `jobdrop check` shows and the journal stores.
	GetName() string

	// CollectFiles chooses the bundle's files, and BuildPlan checks the job and sets its properties.
	collect.Kind
	plan.Kind

	// PreviewSplits returns the splits for `jobdrop check`, or a note on why only a run can compute them.
	PreviewSplits(ctx context.Context, p *plan.Plan) (splits []split.Split, note string, err error)

	// Stage gets the job of p onto the cluster. Its last call is submitter.SubmitJob.
	Stage(ctx context.Context, c *cluster.Connection, p *plan.Plan, attempt Attempt, submitter Submitter) error

	// ReadProgress and ReadOutcome may be called in a later process, so they have no plan and no descriptor.
	ReadProgress(ctx context.Context, c *cluster.Connection, attempt Attempt, status hadoop.Status) Progress
	ReadOutcome(ctx context.Context, c *cluster.Connection, attempt Attempt, end JobEnd) (Outcome, error)
}

// Select returns the kind that the keys of job ask for.
func Select(job *bundle.Job) Kind {
	base := mapReduceJob{job}
	switch {
	case job.Main != "" || job.HasArgs:
		return driverJob{base}
	case job.MapCommand != "" || job.CombineCommand != "" || job.ReduceCommand != "":
		return streamingJob{base}
	}
	return base
}

// GetByName returns the kind of a journalled attempt, for ReadProgress and ReadOutcome.
func GetByName(name string) Kind {
	if name == (driverJob{}).GetName() {
		return driverJob{}
	}
	return mapReduceJob{} // a Streaming job is followed in the same way
}

// Attempt is the runner's view of the attempt that a kind works on.
type Attempt interface {
	// GetState returns the run, which must not be modified.
	GetState() *journal.Run
	GetRedactor() plan.Redactor
	GetLogger() *slog.Logger
	ObserveStep(step settings.Step, start time.Time)

	// UpdateProgress applies change in memory even if the journal cannot store it. change may be called more than once.
	UpdateProgress(ctx context.Context, event string, change func(*journal.Run))
	// SetWaitReason sets the receipt's reason.
	SetWaitReason(ctx context.Context, reason string)
	// Stop asks for the end of the run.
	Stop(ctx context.Context, reason *fault.Error) error
	// Sleep returns early if the run is stopped or its job changes.
	Sleep(ctx context.Context, duration time.Duration) error
	// WaitForJob returns the final status of a job. It enforces the timeout, kills the job if the run is stopped, and outlasts an outage.
	WaitForJob(ctx context.Context, c *cluster.Connection, ref hadoop.JobRef, onChange func(hadoop.Status)) (hadoop.Status, error)
}

// Submitter has the journalled steps from which Kind.Stage is composed.
type Submitter interface {
	// AcquireDriverSlot waits until the queue has room for a job that starts other jobs.
	AcquireDriverSlot(ctx context.Context) error
	// RunPreflightChecks runs every check that can refuse the job, concurrently with prepareInput, and reserves
	// a job id. It must precede each RunSplitter and SubmitJob.
	RunPreflightChecks(ctx context.Context, prepareInput func(context.Context) error) error
	// UploadData uploads the bundle's ./ inputs.
	UploadData(ctx context.Context) error
	// RunSplitter runs a job with no side effects to its end. It may be repeated.
	RunSplitter(ctx context.Context, job stage.Job) (hadoop.JobRef, hadoop.Status, error)
	// SubmitJob stages the attempt's job and submits it at most once.
	SubmitJob(ctx context.Context, job stage.Job) error
}

// Progress is what the receipt of a running job shows.
type Progress struct {
	Fractions *bundle.Progress
	Driver    *bundle.Driver // nil if it is unknown or the job is not a driver
}

// JobEnd is the last that the cluster reported about an attempt's job.
type JobEnd struct {
	Ref        hadoop.JobRef
	Status     hadoop.Status
	MissingErr *fault.Error // set if the cluster has no record of how the job ended
}

// Outcome is how an attempt ended.
type Outcome struct {
	State    bundle.State
	Error    *fault.Error
	Notice   string
	Counters hadoop.Counters
	Failure  *bundle.Failure
	Driver   *bundle.Driver
}
