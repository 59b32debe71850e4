package journal_test

import (
	"errors"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/journal/journaltest"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

func TestPruneKeepsTheLastWriterOfAnOutput(t *testing.T) {
	ctx, now := t.Context(), time.Now()
	j := openJournal(t, t.TempDir())
	runs := []struct {
		output             string
		state              bundle.State
		code               fault.Code
		hasListing, isKept bool
	}{
		{"/format1", bundle.Failed, fault.FetchFailed, false, true},
		{"/replaced", bundle.Succeeded, "", true, false},
		{"/replaced", bundle.Failed, fault.FetchFailed, true, true},
		{"/incomplete", bundle.Failed, fault.JobFailed, true, true},
		{"/unwritten", bundle.Failed, fault.JobFailed, false, false},
		{"", bundle.Rejected, fault.OutputExists, false, false},
	}
	for _, test := range runs {
		run := journaltest.NewRun("", bundle.Receipt{State: test.state, Output: test.output, Error: &fault.Error{Code: test.code}, Times: bundle.Times{Taken: now}})
		require.NoError(t, j.CreateRun(ctx, run, &journal.Bundle{}), j.SaveRun(ctx, run, safedir.Volatile))
		if test.hasListing {
			require.NoError(t, j.SaveOutputEntries(ctx, run.Number, []journal.OutputEntry{{Name: "part-0"}}), j.SaveOutput(ctx, journal.OutputRecord{Run: run.Number, Path: test.output}))
		}
	}
	require.NoError(t, j.CreateRun(ctx, journaltest.NewRun("", bundle.Receipt{}), &journal.Bundle{}))
	for _, age := range []time.Duration{journal.RunRetention, journal.EvidenceRetention} {
		require.NoError(t, j.Prune(ctx, now.Add(age+time.Hour)))
		for index, test := range runs {
			run, runErr := j.GetRun(ctx, int64(index+1))
			entries, err := j.ListOutputEntries(ctx, int64(index+1))
			isExpected := test.isKept && age == journal.RunRetention
			if err = errors.Join(runErr, err); err != nil || (run != nil) != isExpected || (len(entries) > 0) != (isExpected && test.hasListing) {
				t.Errorf("after %s, %+v: run exists %t, with %d entries and error %v", age, test, run != nil, len(entries), err)
			}
		}
	}
}
