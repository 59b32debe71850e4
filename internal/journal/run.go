package journal

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
)

// Run is one execution of a version of a bundle. Its JSON form is the stored format.
type Run struct {
	Number   int64    `json:"-"`
	Contents Contents `json:"-"` // a row of bundle_versions
	Steps    []Step   `json:"-"` // never empty

	Drop    string       `json:"drop"` // the drop directory's path
	Name    string       `json:"name"`
	ID      string       `json:"id,omitempty"` // the descriptor's id
	Cluster string       `json:"cluster"`
	User    string       `json:"user"`
	Token   string       `json:"token"` // names the run's hidden files in the drop directory
	Archive *bundle.File `json:"archive,omitempty"`

	Trigger Trigger `json:"trigger"`
	// LogicalTime is the source of the date variables: the time at which the request arrived.
	LogicalTime time.Time `json:"logical_time"`
	RerunOf     int64     `json:"rerun_of,omitempty"`

	Status
	Timeline []Event      `json:"timeline,omitempty"`
	Stop     *fault.Error `json:"stop,omitempty"` // why the run must be killed

	// Provisional is set from the admission of a bundle with no marker until its files are compared after the job's end.
	Provisional bool `json:"provisional,omitempty"`
	// FetchedFingerprint identifies the fetched result as it was first published. Only a run with an ID has one.
	FetchedFingerprint string `json:"fetched_fingerprint,omitempty"`
	// Closed is set when the run is final and its files on the cluster have been deleted.
	Closed bool `json:"closed,omitempty"`
}

// Status has the fields of a receipt that describe the run as a whole.
type Status struct {
	State   bundle.State `json:"state"`
	Reason  string       `json:"reason,omitempty"`
	Notice  string       `json:"notice,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
	Fetched string       `json:"fetched,omitempty"`
	Times   bundle.Times `json:"times"`
}

// Trigger is the cause of a run. A Key that is not empty is unique among the runs of one drop and name.
type Trigger struct {
	Type string `json:"type"`
	Key  string `json:"key,omitempty"`
}

// TriggerRequest is the Trigger.Type of a run that a sender requested with a descriptor, archive or marker.
const TriggerRequest = "request"

// Event is an entry of a run's timeline.
type Event struct {
	At          time.Time `json:"at"`
	Description string    `json:"what"`
}

// Step is one job of a run. Its JSON form is the stored format, and is written once.
type Step struct {
	Name            string           `json:"name,omitempty"` // empty for a descriptor's only job
	Timeout         time.Duration    `json:"timeout,omitempty"`
	Fetch           bundle.FetchMode `json:"fetch,omitempty"`
	AllowFailedJobs bool             `json:"allow_failed_jobs,omitempty"`

	Attempts []Attempt `json:"-"` // oldest first; never empty
}

// NewToken returns a random token for a run or an attempt.
func NewToken() string {
	token := make([]byte, 16)
	_, _ = rand.Read(token) // never fails
	return hex.EncodeToString(token)
}

// AddAttempt appends an attempt with a new token. It replaces a last attempt that never sent its job,
// so that an outage does not add a row for each retry. Any other attempt is kept unchanged.
func (s *Step) AddAttempt() {
	next := Attempt{Number: 1, Token: NewToken()}
	if count := len(s.Attempts); count > 0 {
		last := s.Attempts[count-1]
		if next.Number = last.Number + 1; !last.hasSentJob() {
			s.Attempts = s.Attempts[:count-1]
		}
	}
	s.Attempts = append(slices.Clip(s.Attempts), next)
}

// GetStep returns the run's last step.
func (r *Run) GetStep() *Step { return &r.Steps[len(r.Steps)-1] }

// GetAttempt returns the last attempt of the run's last step.
func (r *Run) GetAttempt() *Attempt {
	attempts := r.GetStep().Attempts
	return &attempts[len(attempts)-1]
}

// IsSubmitted reports whether the cluster may have the job of the run's last attempt.
func (r *Run) IsSubmitted() bool { return r.GetAttempt().Job.IsSent() }

// HasResult reports whether the run has ended with its complete result at its output path.
func (s Status) HasResult() bool {
	return s.State == bundle.Succeeded || s.Error != nil && s.Error.Code == fault.FetchFailed
}

// Clone returns a copy whose steps and attempts can be modified independently.
func (r *Run) Clone() *Run {
	clone := *r
	clone.Steps = slices.Clone(r.Steps)
	for index := range clone.Steps {
		clone.Steps[index].Attempts = slices.Clone(r.Steps[index].Attempts)
	}
	return &clone
}
