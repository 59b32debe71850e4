// Package journaltest builds journal records for tests.
package journaltest

import (
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// NewRun returns a run of dropDir, with one attempt, that renders as receipt. It is closed if its state is final.
func NewRun(dropDir string, receipt bundle.Receipt) *journal.Run {
	step := journal.Step{}
	step.AddAttempt()
	step.Attempts[0].Report = journal.Report{
		JobID: receipt.JobID, TrackingURL: receipt.TrackingURL, Progress: receipt.Progress, OutputURI: receipt.Output, Failure: receipt.Failure, Driver: receipt.Driver,
	}
	return &journal.Run{
		Steps: []journal.Step{step}, Drop: dropDir, Name: receipt.Name, ID: receipt.ID, Token: journal.NewToken(), Closed: receipt.State.IsFinal(),
		Status: journal.Status{State: receipt.State, Reason: receipt.Reason, Error: receipt.Error, Fetched: receipt.Fetched, Times: receipt.Times},
	}
}
