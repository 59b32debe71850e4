package journal

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// format1Run is runs.data in journal format 1: one value with one job, one output and one token.
type format1Run struct {
	Drop     string         `json:"drop"`
	Cluster  string         `json:"cluster"`
	User     string         `json:"user"`
	Token    string         `json:"token"`
	Receipt  bundle.Receipt `json:"receipt"`
	Timeline []Event        `json:"timeline"`
	Contents *Contents      `json:"contents"` // nil in a closed run
	Timeout  time.Duration  `json:"timeout"`
	Stop     *fault.Error   `json:"stop"`
	WorkDir  string         `json:"work_dir"`
	Output   struct {
		Output
		Fetch    bundle.FetchMode `json:"fetch"`
		Replaces Span             `json:"replaces"`
	} `json:"output"`
	Splitter *Launch         `json:"splitter"`
	Job      *Launch         `json:"job"`
	Children []hadoop.JobRef `json:"children"`
	Outcome  bundle.State    `json:"outcome"`
	Why      *fault.Error    `json:"why"`
	Decided  time.Time       `json:"decided"`
	Closed   bool            `json:"closed"`
}

// convertFormat1Runs rewrites each run, one at a time, as a run with one step and one attempt.
func convertFormat1Runs(ctx context.Context, tx *sql.Tx) error {
	// The Journal's prepared statements belong to connections that cannot see the new tables yet.
	query := func(text string, args ...any) *sql.Row { return tx.QueryRowContext(ctx, text, args...) }
	for number := int64(0); ; {
		var data []byte
		var old format1Run
		err := query("SELECT number, data FROM runs WHERE number > ? ORDER BY number LIMIT 1", number).Scan(&number, &data)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err == nil {
			err = json.Unmarshal(data, &old)
		}
		run := old.convert(number)
		if err == nil && old.Output.Swapping && !old.Output.Replaces.IsZero() && !old.Closed {
			err = query(`SELECT coalesce(max(number), 0) FROM runs WHERE dir = ? AND output = ? AND number < ? AND (`+hasResultCondition+`)`,
				old.Drop, old.Receipt.Output, number).Scan(&run.GetAttempt().Output.ReplacesRun)
		}
		if err == nil {
			err = insertRun(query, run)
		}
		if err != nil {
			return fmt.Errorf("run %d: %w", number, err)
		}
	}
}

func (old *format1Run) convert(number int64) *Run {
	receipt := old.Receipt
	attempt := Attempt{
		Number: 1, Token: old.Token, WorkDir: old.WorkDir, Output: old.Output.Output, Splitter: old.Splitter, Job: old.Job,
		Children: old.Children, ChildrenByTag: old.Job.IsSent() && old.Job.Driver,
		Outcome: old.Outcome, Error: old.Why, DecidedAt: old.Decided,
		Report: Report{
			JobID: receipt.JobID, TrackingURL: receipt.TrackingURL, Progress: receipt.Progress, Splits: receipt.Splits, OutputURI: receipt.Output,
			Tmpjars: receipt.Tmpjars, Failure: receipt.Failure, Driver: receipt.Driver, Counters: receipt.Counters,
		},
	}
	if old.Job != nil && old.Job.Driver {
		attempt.Kind = "driver"
	}
	attempt.Output.Unlisted = receipt.State.IsFinal()
	return &Run{
		Number: number, Contents: old.getContents(),
		Steps: []Step{{Timeout: old.Timeout, Fetch: old.Output.Fetch, Attempts: []Attempt{attempt}}},
		Drop:  old.Drop, Name: receipt.Name, ID: receipt.ID, Cluster: old.Cluster, User: old.User, Token: old.Token, Archive: receipt.Archive,
		Trigger: Trigger{Type: TriggerRequest}, LogicalTime: receipt.Times.Taken,
		Status:   Status{State: receipt.State, Reason: receipt.Reason, Notice: receipt.Notice, Error: receipt.Error, Fetched: receipt.Fetched, Times: receipt.Times},
		Timeline: old.Timeline, Stop: old.Stop, Closed: old.Closed,
	}
}

// getContents recovers the file list of a closed run from its receipt, which does not distinguish tmpfiles from archives and data.
func (old *format1Run) getContents() Contents {
	if old.Contents != nil {
		return *old.Contents
	}
	var contents Contents
	toItem := func(file bundle.File) Item { return Item{Name: file.Name, SHA256: file.SHA256} }
	if file := old.Receipt.Descriptor; file != nil {
		contents.Descriptor = toItem(*file)
	}
	if file := old.Receipt.Jar; file != nil {
		contents.Jar = new(toItem(*file))
	}
	for _, library := range old.Receipt.Tmpjars {
		contents.Tmpjars = append(contents.Tmpjars, toItem(library.File))
	}
	for _, file := range old.Receipt.Files {
		contents.Tmpfiles = append(contents.Tmpfiles, toItem(file))
	}
	return contents
}
