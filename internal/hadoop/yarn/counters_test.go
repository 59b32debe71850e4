package yarn

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
)

// formatTaskCounters returns the event fields of a task whose counters all equal n.
func formatTaskCounters(task string, n int) string {
	return fmt.Sprintf(`"taskid":%q,"counters":{"groups":[{"name":%q,"counts":[{"name":"RECORDS","value":%[3]d},{"name":"BYTES_MAX","value":%[3]d}]},`+
		`{"name":"own","counts":[{"name":"OVER_MAX","value":%[3]d}]}]}`, task, taskCounters, n)
}

func newCounters(total, most int64) hadoop.Counters {
	return hadoop.Counters{taskCounters: {"RECORDS": total, "BYTES_MAX": most}, "own": {"OVER_MAX": total}}
}

var twoTasks = []string{
	"TASK_FINISHED", formatTaskCounters("t0", 5), "MAP_ATTEMPT_FAILED", formatTaskCounters("t1", 100), "TASK_FINISHED", formatTaskCounters("t1", 2), "TASK_FINISHED", formatTaskCounters("t0", 5),
}

func formatTwoTaskHistory(events ...string) string {
	return formatHistory(append(twoTasks, events...)...)
}

func TestCountersOfFinishedTasks(t *testing.T) {
	failed := formatTwoTaskHistory("JOB_FAILED", `"jobStatus":"FAILED"`)
	truncatedHistory := strings.TrimSuffix(formatTwoTaskHistory("TASK_FINISHED", formatTaskCounters("t2", 100)), "}}}\n")
	for name, c := range map[string]struct {
		state    appState
		files    map[string]string
		expected hadoop.Counters
	}{
		"failed":                    {stateFinished, map[string]string{testDone + "-1-etl-SUCCEEDED-2-2-0-FAILED-q-1.jhist": failed}, newCounters(7, 5)},
		"succeeded":                 {stateFinished, map[string]string{testDone + "-1-etl-name-2-2-0-SUCCEEDED-q-1.jhist": formatTwoTaskHistory("JOB_FINISHED", strings.Replace(formatTaskCounters("", 9), "counters", "totalCounters", 1))}, newCounters(9, 9)},
		"killed, directory deleted": {stateKilled, map[string]string{testDone + "-1.jhist": formatTwoTaskHistory("JOB_KILLED", `"jobStatus":"KILLED"`)}, newCounters(7, 5)},
		"killed in mid-line":        {stateKilled, map[string]string{testDir + "/job.xml": "", testDir + "/job_1000_0007_1.jhist": truncatedHistory}, newCounters(7, 5)},
		"killed before it began":    {stateKilled, map[string]string{testDir + "/job.xml": ""}, nil},
		"killed with nothing done":  {stateKilled, map[string]string{testDir + "/job.xml": "", testDir + "/job_1000_0007_1.jhist": ""}, nil},
		"killed in a later attempt": {stateKilled, map[string]string{testDir + "/job.xml": "", testDir + "/job_1000_0007_9.jhist": formatHistory("TASK_FINISHED", formatTaskCounters("t0", 1)), testDir + "/job_1000_0007_10.jhist": formatTwoTaskHistory()}, newCounters(7, 5)},
	} {
		s := newFakeScheduler(t, fakeRM{"getApplicationReport": newReport(testToken, c.state, 0, 1)}, nil, c.files)
		report, err := s.GetReport(t.Context(), testRef)
		if diff := cmp.Diff(c.expected, report.Counters); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestCountersAreOmittedAboveTaskLimit(t *testing.T) {
	for maxTasks, expected := range []hadoop.Counters{nil, nil, newCounters(7, 5)} {
		record := require.Value(readHistory(strings.NewReader(formatTwoTaskHistory("JOB_FAILED", `"jobStatus":"FAILED"`)), maxTasks))(t)
		if diff := cmp.Diff(expected, record.counters); diff != "" || record.status.State != hadoop.Failed {
			t.Errorf("room for %d: %s\n%s", maxTasks, record.status.State, diff)
		}
	}
}
