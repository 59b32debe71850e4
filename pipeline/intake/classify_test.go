package intake

import (
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

func TestClassifyChange(t *testing.T) {
	const giveUp = 10 * time.Minute
	runEnd := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	modifyMember := func(afterRunEnd time.Duration) Changes {
		member := safedir.Entry{Path: "wc.jar", FileStat: safedir.FileStat{Ctime: runEnd.Add(afterRunEnd).UnixNano()}}
		return Changes{ModifiedMembers: []safedir.Entry{member}, OwnMember: member}
	}
	columns := []struct {
		name    string
		changes Changes
	}{
		{"no change", Changes{}},
		{"a new entry file", Changes{NewEntryFiles: []safedir.Entry{{Path: "wc.job.toml"}}}},
		{"a new marker", Changes{HasNewMarker: true}},
		{"a temporary file", Changes{HasTempFile: true}},
		{"a shared member", Changes{ModifiedMembers: modifyMember(0).ModifiedMembers}},
		{"a member before the run's end", modifyMember(-time.Nanosecond)},
		{"a member at the run's end", modifyMember(0)},
		{"a member give_up after the run's end", modifyMember(giveUp)},
	}
	actions := map[byte]Action{'-': Ignore, 'A': Admit, 'N': AddNotice, 'W': AwaitRequest}

	for _, row := range []struct {
		name                                                      string
		state                                                     bundle.State // empty for no run
		errorCode, stopCode                                       fault.Code
		isProvisional, isOtherNames, isCancelledAfterModification bool
		expected                                                  string // one key of actions for each column
	}{
		{name: "no run", expected: "-AA--WWW"},
		{name: "unsubmitted", state: bundle.Queued, expected: "-AA-AAAA"},
		{name: "unsubmitted and provisional", state: bundle.Queued, isProvisional: true, expected: "-AAAAAAA"},
		{name: "unsubmitted and cancelled", state: bundle.Queued, stopCode: fault.Cancelled, expected: "-AA--NNN"},
		{name: "unsubmitted, followed through an id", state: bundle.Queued, isOtherNames: true, expected: "-AA--NNN"},
		{name: "running", state: bundle.Running, expected: "-AA--NNN"},
		{name: "running and provisional", state: bundle.Running, isProvisional: true, expected: "-AAAAAAA"},
		{name: "provisional and cancelled", state: bundle.Running, isProvisional: true, stopCode: fault.Cancelled, expected: "-AA--NNN"},
		{name: "being stopped for a change", state: bundle.Running, stopCode: fault.BundleChanged, expected: "-AA-AAAA"},
		{name: "being stopped for a change, then cancelled", state: bundle.Running, stopCode: fault.BundleChanged, isCancelledAfterModification: true, expected: "-AA--NNN"},
		{name: "provisional, killed for a change", state: bundle.Killed, stopCode: fault.BundleChanged, isProvisional: true, expected: "-AA-AAAA"},
		{name: "provisional, killed for a change, then cancelled", state: bundle.Killed, stopCode: fault.BundleChanged, isProvisional: true, isCancelledAfterModification: true, expected: "-AA--NWW"},
		{name: "rejected for a missing class", state: bundle.Rejected, errorCode: fault.ClassNotFound, expected: "-AA--AAW"},
		{name: "rejected for a change", state: bundle.Rejected, errorCode: fault.BundleChanged, stopCode: fault.BundleChanged, expected: "-AA--AAW"},
		{name: "rejected for its output", state: bundle.Rejected, errorCode: fault.OutputExists, expected: "-AA--NWW"},
		{name: "rejected, followed through an id", state: bundle.Rejected, errorCode: fault.ClassNotFound, isOtherNames: true, expected: "-AA--NWW"},
		{name: "succeeded", state: bundle.Succeeded, expected: "-AA--NWW"},
	} {
		record := &journal.Bundle{Name: "wc"}
		run := &journal.Run{Name: "wc", Provisional: row.isProvisional, Steps: []journal.Step{{Attempts: []journal.Attempt{{}}}}}
		run.State, run.Error, run.Times.Finished = row.state, &fault.Error{Code: row.errorCode}, runEnd
		if row.state == bundle.Running {
			run.GetAttempt().Job = &journal.Launch{Phase: journal.Accepted}
		}
		if row.stopCode != "" {
			run.Stop = &fault.Error{Code: row.stopCode}
		}
		if row.isOtherNames {
			run.Name = "other"
		}
		if row.isCancelledAfterModification {
			record.Cancel.Ctime = runEnd.Add(2 * giveUp).UnixNano()
		}
		if row.state == "" {
			run = nil
		}
		for index, column := range columns {
			if actual, expected := ClassifyChange(record, run, column.changes, giveUp), actions[row.expected[index]]; actual != expected {
				t.Errorf("%s, with %s: the action is %d, expected %d", row.name, column.name, actual, expected)
			}
		}
	}
}
