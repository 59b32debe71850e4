package bundle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// ReceiptVersion is the format of receipts. Fields may be added within a version.
const ReceiptVersion = 1

// State is the processing state of a bundle.
type State string

// The last five states are final.
const (
	Waiting   State = "waiting"
	Queued    State = "queued"
	Submitted State = "submitted"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Killed    State = "killed"
	Rejected  State = "rejected"
	Unknown   State = "unknown"
)

// States lists every state, in the order of a run.
var States = []State{Waiting, Queued, Submitted, Running, Succeeded, Failed, Killed, Rejected, Unknown}

// IsFinal reports whether s is a final state, which has a flag file.
func (s State) IsFinal() bool {
	return s == Succeeded || s == Failed || s == Killed || s == Rejected || s == Unknown
}

// Receipt is the content of NAME.receipt.json.
type Receipt struct {
	Version     int             `json:"version"`
	Name        string          `json:"name"`
	State       State           `json:"state"`
	Reason      string          `json:"reason,omitempty"` // the condition that the bundle or run is waiting for
	Notice      string          `json:"notice,omitempty"` // additional information for the sender
	Error       *fault.Error    `json:"error,omitempty"`
	Run         int64           `json:"run,omitempty"` // the run number in the journal
	ID          string          `json:"id,omitempty"`
	JobID       hadoop.JobID    `json:"job_id,omitempty"`
	TrackingURL string          `json:"tracking_url,omitempty"`
	Progress    *Progress       `json:"progress,omitempty"`
	Splits      *int            `json:"splits,omitempty"`
	Output      string          `json:"output,omitempty"`
	Fetched     string          `json:"fetched,omitempty"` // the result's name in the drop directory
	Times       Times           `json:"times"`
	ActiveRuns  []ActiveRun     `json:"active_runs,omitempty"`
	Request     *File           `json:"request,omitempty"` // the archive that this receipt answers; with a repeated id, not the one that ran
	Descriptor  *File           `json:"descriptor,omitempty"`
	Archive     *File           `json:"archive,omitempty"`
	Jar         *File           `json:"jar,omitempty"`
	Tmpjars     []Library       `json:"tmpjars,omitempty"`
	Files       []File          `json:"files,omitempty"` // tmpfiles, tmparchives, scripts and data
	Failure     *Failure        `json:"failure,omitempty"`
	Driver      *Driver         `json:"driver,omitempty"`
	Counters    hadoop.Counters `json:"counters,omitempty"`
}

// ActiveRun is an unfinished run of the name other than the one that the receipt shows.
type ActiveRun struct {
	Run      int64        `json:"run"`
	State    State        `json:"state"`
	JobID    hadoop.JobID `json:"job_id,omitempty"`
	Stopping bool         `json:"stopping,omitempty"` // it was cancelled, timed out or superseded, and is being killed
}

// Progress has the completed fraction of each phase, from 0 to 1.
type Progress struct {
	Map    float64 `json:"map"`
	Reduce float64 `json:"reduce"`
}

// Times holds the timestamps of a run.
type Times struct {
	Taken     time.Time `json:"taken,omitzero"`
	Submitted time.Time `json:"submitted,omitzero"`
	Finished  time.Time `json:"finished,omitzero"`
}

// File is a file that a run used. A file in HDFS has no digest.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256,omitempty"`
}

// Library is a jar on the tasks' classpath.
type Library struct {
	File
	Cached bool `json:"cached"` // it was in the HDFS cache before this run
}

// Failure is the task attempt that failed a job.
type Failure struct {
	Attempt     string `json:"attempt"`
	Diagnostics string `json:"diagnostics,omitempty"`
	Stderr      string `json:"stderr,omitempty"`
	Syslog      string `json:"syslog,omitempty"`
}

// Driver is the result of running a jar's main class.
type Driver struct {
	ExitCode *int        `json:"exit_code,omitempty"`
	Output   string      `json:"output,omitempty"`
	Jobs     []DriverJob `json:"jobs"`
}

// DriverJob is a job that a driver started.
type DriverJob struct {
	JobID    hadoop.JobID    `json:"job_id"`
	Name     string          `json:"name,omitempty"`
	State    State           `json:"state"`
	Counters hadoop.Counters `json:"counters,omitempty"`
}

// EncodeJSON renders the receipt file.
func (r *Receipt) EncodeJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(r)
	return out.Bytes(), err
}

// FormatFlag returns the name and content of the flag file of a final receipt.
func (r *Receipt) FormatFlag() (name string, content []byte) {
	var taken, digest string
	if !r.Times.Taken.IsZero() {
		taken = r.Times.Taken.Format(time.RFC3339)
	}
	if r.Descriptor != nil {
		digest = r.Descriptor.SHA256
	}
	content = fmt.Appendf(nil, "state=%s\njob_id=%s\nid=%s\ntaken=%s\ndescriptor_sha256=%s\n",
		r.State, r.JobID, replaceControlChars(r.ID), taken, digest)
	if r.Error != nil {
		content = fmt.Appendf(content, "error=%s\nmessage=%s\n", r.Error.Code, replaceControlChars(r.Error.Error()))
	}
	if r.State == Succeeded {
		return r.Name + SucceededSuffix, content
	}
	return r.Name + FailedSuffix, content
}

// replaceControlChars prevents users' text from adding a line to a flag file.
func replaceControlChars(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			return ' '
		}
		return r
	}, s)
}
