// Package monitor serves the list of runs, the metrics, the health check and the status page.
package monitor

import (
	"context"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/publish"
)

// Entry is the receipt of a run or of a pending request, with its drop, cluster and user.
type Entry struct {
	Drop    string `json:"drop"`
	Cluster string `json:"cluster,omitempty"`
	User    string `json:"user,omitempty"`
	bundle.Receipt
	Timeline []journal.Event `json:"timeline,omitempty"`
}

// NewEntry returns the entry of a run.
func NewEntry(run *journal.Run) Entry {
	return Entry{Drop: run.Drop, Cluster: run.Cluster, User: run.User, Receipt: publish.RenderReceipt(run), Timeline: run.Timeline}
}

// ListEntries returns the pending requests and then the runs, each newest first. filter.Limit applies to each kind
// separately, so that neither displaces the other.
func ListEntries(ctx context.Context, j *journal.Journal, filter journal.Filter) ([]Entry, error) {
	pending, err := j.ListPendingBundles(ctx, filter)
	if err != nil {
		return nil, err
	}
	runs, err := j.ListRuns(ctx, filter)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(pending)+len(runs))
	for _, record := range pending {
		entries = append(entries, Entry{Drop: record.Drop, Receipt: record.Pending.Receipt})
	}
	for _, run := range runs {
		entries = append(entries, NewEntry(run))
	}
	return entries, nil
}
