package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// printReceipt prints r with its outcome last, where it stays visible after long counters and logs.
func (table *tableWriter) printReceipt(r *bundle.Receipt) {
	table.printCounters("Counters", r.Counters)
	if r.Driver != nil {
		for _, job := range r.Driver.Jobs {
			table.printCounters(fmt.Sprintf("Counters of %s (%s, %s)", job.JobID, job.Name, job.State), job.Counters)
		}
		table.printBlock("Output of the driver", r.Driver.Output)
	}
	if r.Failure != nil {
		table.printBlock("Diagnostics of "+r.Failure.Attempt, r.Failure.Diagnostics)
		table.printBlock("End of its stderr", r.Failure.Stderr)
	}
	table.printHeading(fmt.Sprintf("%s: %s", r.Name, r.State))
	table.printField("  Job", string(r.JobID))
	table.printField("  Page", r.TrackingURL)
	if r.State.IsFinal() {
		table.printField("  Took", formatElapsed(r))
	} else {
		table.printField("  Progress", formatProgress(r))
	}
	table.printField("  Output", r.Output)
	table.printField("  Fetched", r.Fetched)
	table.printField("  Active", formatActiveRuns(r))
	table.printField("  Reason", r.Reason)
	table.printField("  Notice", r.Notice)
	if r.Error != nil {
		table.printField("  Error", fmt.Sprintf("%s (%s)", r.Error.Message, r.Error.Code))
		table.printField("  Fix", r.Error.Hint)
	}
}

// formatActiveRuns lists the name's other unfinished runs, as in "run 3 (running job_1_0003)".
func formatActiveRuns(r *bundle.Receipt) string {
	var descriptions []string
	for _, active := range r.ActiveRuns {
		descriptions = append(descriptions, fmt.Sprintf("run %d (%s)", active.Run, strings.TrimSpace(fmt.Sprint(active.State, " ", active.JobID))))
	}
	return strings.Join(descriptions, ", ")
}

func (table *tableWriter) printCounters(title string, counters hadoop.Counters) {
	if len(counters) == 0 {
		return
	}
	table.printHeading(title)
	for _, group := range slices.Sorted(maps.Keys(counters)) {
		table.printRow("  " + group)
		for _, name := range slices.Sorted(maps.Keys(counters[group])) {
			table.printRow(fmt.Sprintf("    %-32s %15s", name, humanize.Comma(counters[group][name])))
		}
	}
}

// formatElapsed formats the time from Times.Taken to Times.Finished, or to now for an unfinished run.
func formatElapsed(r *bundle.Receipt) string {
	end := r.Times.Finished
	if end.IsZero() {
		end = time.Now()
	}
	if r.Times.Taken.IsZero() {
		return ""
	} else if elapsed := end.Sub(r.Times.Taken); elapsed < time.Minute {
		return fmt.Sprintf("%.1fs", elapsed.Seconds())
	}
	return end.Sub(r.Times.Taken).Round(time.Second).String()
}

func formatProgress(r *bundle.Receipt) string {
	if r.Progress == nil {
		return ""
	}
	return fmt.Sprintf("map %d%%, reduce %d%%", int(100*r.Progress.Map), int(100*r.Progress.Reduce))
}
