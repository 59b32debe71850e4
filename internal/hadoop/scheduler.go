package hadoop

import (
	"context"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// The properties that identify a job.
const (
	// TokenKey holds a job's run token.
	TokenKey = "jobdrop.run.token"
	// ParentKey holds, in a job that a driver started, the token of the driver's job.
	ParentKey = "jobdrop.run.parent"
)

// Scheduler is a client of one JobTracker or ResourceManager (the master) for one user. Methods are safe for
// concurrent use. Errors are as for FileSystem. Job ids repeat after a master restarts, so every method that takes a
// JobRef ignores a job that does not have ref.Token.
type Scheduler interface {
	// EnsureStagingArea returns the user's parent directory for job directories. It ensures that the directory exists,
	// is owned by the user and has mode 0700.
	EnsureStagingArea(ctx context.Context) (string, error)

	// NewJobID reserves an id. The job's directory is <staging area>/<id>.
	NewJobID(ctx context.Context) (JobID, error)

	// RenderJobXML adds the submission properties to job.Conf and renders job.xml. It needs every field of job except
	// XML, Split and SplitMeta, and of Jar only the path.
	RenderJobXML(ctx context.Context, job *Job) ([]byte, error)

	// Submit sends a staged job once, and returns when the master has accepted it. After ErrUnavailable the outcome is
	// unknown, unless the error is also ErrNotSent or a *QueueError. Any other error means that the master refused the
	// job.
	Submit(ctx context.Context, job *Job) error

	// ListActiveJobs lists, cheaply, at least the unfinished jobs that Submit sent. It only indicates when to call
	// GetStatus: tokens are not checked, and in a long list summaries may be seconds old. The caller must not modify
	// the map.
	ListActiveJobs(ctx context.Context) (map[JobID]JobSummary, error)

	// GetStatus queries the master and, if that has no record of the job, history. If neither has an outcome, it fails
	// with ErrJobNotFound or ErrJobForgotten.
	GetStatus(ctx context.Context, ref JobRef) (Status, error)

	// GetReport returns the counters and the failed attempt of a finished job. With an error it returns a partial
	// report.
	GetReport(ctx context.Context, ref JobRef) (Report, error)

	// Kill requests the job's termination and does not wait for it. A missing job is not an error.
	Kill(ctx context.Context, ref JobRef) error

	// IsJobActive reports whether the master has an unfinished job with id, of any user and token.
	IsJobActive(ctx context.Context, id JobID) (bool, error)

	// ListChildren lists the jobs, finished or not, that have the token of ref under ParentKey. It serves only drivers
	// that were submitted with a launcher that writes no submission records.
	ListChildren(ctx context.Context, ref JobRef) ([]JobRef, error)

	// CountDriverSlots returns how many drivers can run concurrently in queue and still leave capacity for their child
	// jobs. The result is at least 1.
	CountDriverSlots(ctx context.Context, queue string) (int, error)

	Close() error
}

// JobID is an id such as job_202701021309_0001.
type JobID string

// IsApplication reports whether id names a YARN application that is not a
// MapReduce job, such as application_1798761600000_0001. Only a driver submits one.
func (id JobID) IsApplication() bool { return strings.HasPrefix(string(id), "application_") }

// JobRef identifies a job, also after a restart of the daemon or the master.
type JobRef struct {
	ID     JobID     `json:"id"`
	Token  string    `json:"token"`            // 32 lower-case hex digits; a child has its parent's
	Child  bool      `json:"child,omitempty"`  // the token is under ParentKey
	Dir    string    `json:"dir,omitempty"`    // the job's directory
	Output string    `json:"output,omitempty"` // where Hadoop 1 writes _logs: by default, the output directory
	Issued time.Time `json:"issued"`           // when the id was reserved

	// Submitter is set for a job from a driver's submission records: the user as
	// whom the driver submitted it. Such a job needs no tag or property.
	Submitter string `json:"submitter,omitempty"`
}

// Job is a job whose files are in HDFS.
type Job struct {
	JobRef

	// Conf is the cluster's configuration overlaid with the job's. Its input and output paths are qualified.
	Conf *conf.Conf

	Maps      int
	Jar       *FileInfo   // nil if the job has none
	Libraries []CacheFile // in classpath order
	Files     []CacheFile
	Archives  []CacheFile

	// Driver is set if the job's one task submits jobs of its own.
	Driver bool

	XML, Split, SplitMeta FileInfo
}

// CacheFile is a file that Hadoop localizes for each task.
type CacheFile struct {
	FileInfo
	Link   string // its name in the task's directory, unique in the job
	Public bool   // readable by all users, through all its ancestors
}

// State is a job's state on the cluster.
type State string

// The values of State. The last three are final.
const (
	Pending   State = "pending"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Killed    State = "killed"
)

// IsFinal reports whether s is Succeeded, Failed or Killed.
func (s State) IsFinal() bool { return s == Succeeded || s == Failed || s == Killed }

// JobSummary is an entry of ListActiveJobs. It changes when the job's status does.
type JobSummary struct {
	State    State
	Progress float32
}

// Status is a job's current state and progress.
type Status struct {
	State       State
	Name        string
	Map, Reduce float64 // 0 to 1
	TrackingURL string
	Diagnostics string // why it is pending, or why it failed or was killed

	Admission Admission
}

// Admission is the queue's decision on a job. A ResourceManager makes it after it has replied to the submit.
type Admission int

const (
	// AdmissionDecided means that the job was accepted, or refused permanently.
	AdmissionDecided Admission = iota
	// AdmissionPending means that the queue may still refuse the job.
	AdmissionPending
	// AdmissionDeferred means that the queue was full or stopped. The job has failed without starting.
	AdmissionDeferred
)

// Counters maps a group and a name to a value. Hadoop's own groups have their
// Hadoop 2 names on every generation.
type Counters map[string]map[string]int64

// Report holds the details of a finished job.
type Report struct {
	Counters Counters
	Failure  *TaskFailure // nil unless a failed attempt caused the job to fail
}

// TaskFailure is the attempt that caused a job to fail.
type TaskFailure struct {
	Attempt     string
	Diagnostics string // usually a Java stack trace
	Stderr      string // the last LogTailBytes, if available
	Syslog      string
}

// LogTailBytes is the maximum length of each log in a TaskFailure.
const LogTailBytes = 4096
