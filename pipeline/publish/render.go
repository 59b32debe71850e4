package publish

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// RenderReceipt returns the receipt of run: its status, its files and the report of its last attempt.
func RenderReceipt(run *journal.Run) bundle.Receipt {
	contents, report := run.Contents, run.GetAttempt().Report
	receipt := bundle.Receipt{
		Version: bundle.ReceiptVersion, Name: run.Name, Run: run.Number, ID: run.ID, Archive: run.Archive,
		State: run.State, Reason: run.Reason, Notice: run.Notice, Error: run.Error, Fetched: run.Fetched, Times: run.Times,
		JobID: report.JobID, TrackingURL: report.TrackingURL, Progress: report.Progress, Splits: report.Splits, Output: report.OutputURI,
		Tmpjars: report.Tmpjars, Failure: report.Failure, Driver: report.Driver, Counters: report.Counters,
		Descriptor: &journal.ListFiles(contents.Descriptor)[0],
		Files:      journal.ListFiles(slices.Concat(contents.Tmpfiles, contents.Tmparchives, contents.Data)...),
	}
	if contents.Jar != nil {
		receipt.Jar = &journal.ListFiles(*contents.Jar)[0]
	}
	return receipt
}

// renderReceipt returns the name's receipt, or nil if it has neither a pending request nor a run.
func (p *Publisher) renderReceipt(b *Bundle) *bundle.Receipt {
	var receipt bundle.Receipt
	switch {
	case b.Record.Pending != nil:
		receipt = b.Record.Pending.Receipt
		receipt.Request = receipt.Archive
	case b.LastRun != nil:
		receipt = renderAnswer(b.Record, b.LastRun)
	default:
		return nil
	}
	receipt.Name = b.Record.Name // the stored receipt keeps only valid UTF-8
	for _, run := range p.Runs.ListUnfinishedRuns(b.Record.Name, b.Record.Run) {
		if run.Number != receipt.Run {
			receipt.ActiveRuns = append(receipt.ActiveRuns, bundle.ActiveRun{
				Run: run.Number, State: run.State, JobID: run.GetAttempt().Report.JobID, Stopping: run.Stop != nil,
			})
		}
	}
	return &receipt
}

// renderAnswer returns the receipt of run as the answer to the latest request of record.
func renderAnswer(record *journal.Bundle, run *journal.Run) bundle.Receipt {
	receipt, source := RenderReceipt(run), record.Snapshot.Source
	addNotice := func(format string, args ...any) {
		receipt.Notice = bundle.JoinNotices(receipt.Notice, fmt.Sprintf(format, args...))
	}
	digest := record.Snapshot.EntryFiles[source].SHA256
	if digest != "" && collect.IsArchivePath(source) {
		receipt.Request = &bundle.File{Name: source, SHA256: digest}
	}
	if executed := cmp.Or(receipt.Archive, receipt.Descriptor); run.Name != record.Name || digest != "" && executed.SHA256 != digest {
		addNotice("this is run %d of %s, which was not repeated", run.Number, run.Name)
	}
	if hasFetchedResult(run) {
		if receipt.Fetched = record.Fetched; receipt.Fetched == "" {
			addNotice("%s was fetched, but has been deleted from the drop directory or modified", run.Fetched)
		}
	}
	if run.Stop != nil && !run.State.IsFinal() {
		addNotice("the run is being stopped: %s", run.Stop.Message)
	}
	return receipt
}

// deferOutcome turns a final receipt that cannot be published yet into one that waits for reason.
func deferOutcome(receipt *bundle.Receipt, reason string) {
	receipt.Notice = "the final state will be " + string(receipt.State)
	if receipt.Error != nil {
		receipt.Notice += ": " + receipt.Error.Message
	}
	if receipt.State = bundle.Queued; receipt.JobID != "" {
		receipt.State = bundle.Running
	}
	receipt.Reason, receipt.Error, receipt.Fetched, receipt.Times.Finished = reason, nil, "", time.Time{}
}
