package journal

import (
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// Attempt is one staging and submission of a step's job. Its JSON form is the stored format.
type Attempt struct {
	Number int    `json:"number"`
	Token  string `json:"token"` // identifies its jobs and directories on the cluster

	Kind     string  `json:"kind,omitempty"` // the name of the job's kind; set when the job is staged
	WorkDir  string  `json:"work_dir,omitempty"`
	Output   Output  `json:"output,omitzero"`
	Splitter *Launch `json:"splitter,omitempty"`
	Job      *Launch `json:"job,omitempty"`

	// Children are the jobs that a driver has submitted.
	Children []hadoop.JobRef `json:"children,omitempty"`
	// EndedChildren has the final status of each child that has ended, because the cluster may forget it before the driver exits.
	EndedChildren map[hadoop.JobID]ChildStatus `json:"ended_children,omitempty"`
	// ChildrenByTag is set for a migrated driver, whose launcher does not record its submissions.
	ChildrenByTag bool `json:"children_by_tag,omitempty"`

	// Outcome is how the attempt ended. The run gets that state when the result has been committed.
	Outcome   bundle.State `json:"outcome,omitempty"`
	Error     *fault.Error `json:"error,omitempty"`
	DecidedAt time.Time    `json:"decided_at,omitzero"`

	Report Report `json:"report,omitzero"`
}

func (a *Attempt) hasSentJob() bool { return a.Job != nil && a.Job.Phase != Staging }

// Report has the fields of a receipt that describe one attempt.
type Report struct {
	JobID       hadoop.JobID     `json:"job_id,omitempty"`
	TrackingURL string           `json:"tracking_url,omitempty"`
	Progress    *bundle.Progress `json:"progress,omitempty"`
	Splits      *int             `json:"splits,omitempty"`
	OutputURI   string           `json:"output,omitempty"` // empty for a result that is only fetched
	Tmpjars     []bundle.Library `json:"tmpjars,omitempty"`
	Failure     *bundle.Failure  `json:"failure,omitempty"`
	Driver      *bundle.Driver   `json:"driver,omitempty"`
	Counters    hadoop.Counters  `json:"counters,omitempty"`
}

// ChildStatus is the final status of a job that a driver submitted.
type ChildStatus struct {
	State       hadoop.State `json:"state"`
	Name        string       `json:"name,omitempty"`
	Diagnostics string       `json:"diagnostics,omitempty"`
}

// Output has the HDFS paths of an attempt's result, and the progress of its commit.
type Output struct {
	Path    string `json:"path,omitempty"`    // the final path
	Written string `json:"written,omitempty"` // the path that the job writes
	// Staging is the directory above Written, if that differs from Path. A migrated attempt has none.
	Staging string `json:"staging,omitempty"`
	// Optional is set if the job's output format need not create Path.
	Optional bool `json:"optional,omitempty"`

	// Swapping is set when Written is complete and is being moved to Path.
	Swapping bool `json:"swapping,omitempty"`
	// ReplacesRun is the run whose result the swap moves away from Path, or 0.
	ReplacesRun int64 `json:"replaces_run,omitempty"`
	// KeepDirectory is set if the swap exchanges the children of Path, whose attributes cannot be copied.
	KeepDirectory bool `json:"keep_directory,omitempty"`

	// Unlisted is set for a run that ended before the journal had output listings. Result then
	// covers the mtimes at the top level of its result, by the NameNode's clock.
	Unlisted bool `json:"unlisted,omitempty"`
	Result   Span `json:"result,omitzero"`
}

// IsReplacement reports whether the job writes beside Path, for replace_output.
func (o Output) IsReplacement() bool { return o.Written != o.Path }

// Span is a closed interval of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// IsZero reports whether the span is unset.
func (s Span) IsZero() bool { return s.To.IsZero() }

// Launch is the submission of one job.
type Launch struct {
	Ref    hadoop.JobRef `json:"ref"`
	Phase  Phase         `json:"phase"`
	Driver bool          `json:"driver,omitempty"`
	Queue  string        `json:"queue,omitempty"`
}

// Phase is the progress of a Launch. Each phase is journalled before its effects reach the cluster.
type Phase string

// The phases of a launch. It never returns to an earlier one.
const (
	Staging   Phase = "staging"
	Sending   Phase = "sending"   // the cluster may or may not have the job
	Fenced    Phase = "fenced"    // the job was not found, and its directory is being deleted
	Abandoned Phase = "abandoned" // the job was sent, but it is certain that it never runs
	Accepted  Phase = "accepted"
)

// IsSent reports whether the cluster may have the job.
func (l *Launch) IsSent() bool { return l != nil && l.Phase != Staging && l.Phase != Abandoned }
