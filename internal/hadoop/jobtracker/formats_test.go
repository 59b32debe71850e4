package jobtracker

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
	"github.com/jobdrop/jobdrop/internal/proptest"
	"github.com/jobdrop/jobdrop/internal/require"
)

const failedHistory = `Meta VERSION="1" .
Job JOBID="job_1_0001" JOBNAME="a\.b JOB_STATUS\=\"SUCCESS\" " USER="etl" SUBMIT_TIME="5" JOBCONF="hdfs://t0@nn/s/job\.xml" .
Job JOBID="job_1_0001" JOB_STATUS="RUNNING" .
MapAttempt TASK_ATTEMPT_ID="a0" TASK_STATUS="FAILED" ERROR="lost" .
Task TASKID="t0" TASK_STATUS="FAILED" ERROR="lost" TASK_ATTEMPT_ID="a0" .
ReduceAttempt TASK_ATTEMPT_ID="a1" TASK_STATUS="FAILED" ERROR="java\.lang\.Error
	at A\.b" .
Task TASKID="t1" TASK_STATUS="FAILED" ERROR="" TASK_ATTEMPT_ID="" .
MapAttempt TASK_ATTEMPT_ID="a2" TASK_STATUS="FAILED" ERROR="later" .
Job JOBID="job_1_0001" JOB_STATUS="FAILED" FAIL_REASON="too many" .`

func matchAnyJob(submission) bool { return true }

func TestHistoryOfAFailedJob(t *testing.T) {
	s := &Scheduler{opts: Options{User: "etl"}}
	read := func(token string) jobHistory {
		found, err := parseHistory(strings.NewReader(failedHistory), func(first submission) bool { return s.matchesRef(hadoop.JobRef{Token: token}, first) })
		require.NoError(t, err)
		return found
	}
	expected := jobHistory{
		started: true,
		status:  hadoop.Status{State: hadoop.Failed, Name: `a.b JOB_STATUS="SUCCESS" `, Diagnostics: "too many"},
		report:  hadoop.Report{Failure: &hadoop.TaskFailure{Attempt: "a1", Diagnostics: "java.lang.Error\n\tat A.b"}},
	}
	if diff := cmp.Diff(expected, read("t0"), cmp.AllowUnexported(jobHistory{})); diff != "" {
		t.Error(diff)
	}
	if found := read("t1"); found.started || found.status.State != "" {
		t.Errorf("another token found %+v", found)
	}
}

func TestTruncatedHistoryHasNoOutcome(t *testing.T) {
	for size := range len(failedHistory) {
		if found, _ := parseHistory(strings.NewReader(failedHistory[:size]), matchAnyJob); found.status.State != "" {
			t.Fatalf("%d bytes say %s", size, found.status.State)
		}
	}
}

func TestCounterNamesRoundTrip(t *testing.T) {
	inCounter := strings.NewReplacer(`\`, `\\`, "{", `\{`, "}", `\}`, "[", `\[`, "]", `\]`, "(", `\(`, ")", `\)`)
	inRecord := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "=", `\=`, ".", `\.`)
	names := rapid.StringOf(rapid.SampledFrom([]rune("{}[]()\\\"=. \né1")))
	proptest.Check(t, func(t *rapid.T) {
		group, name := names.Draw(t, "group"), names.Draw(t, "name")
		g, n := inCounter.Replace(group), inCounter.Replace(name)
		compact := "{(" + g + ")(" + n + ")[(" + n + ")(" + g + ")(-7)]}{(FileSystemCounters)(x)[(A)(a)(1)][(B)(b)(2)]}"
		found, err := parseHistory(strings.NewReader(`Job SUBMIT_TIME="1" JOB_STATUS="SUCCESS" COUNTERS="`+inRecord.Replace(compact)+`" .`), matchAnyJob)
		expected := hadoop.Counters{group: {name: -7}, "org.apache.hadoop.mapreduce.FileSystemCounter": {"A": 1, "B": 2}}
		if diff := cmp.Diff(expected, found.report.Counters); diff != "" || err != nil {
			t.Fatal(diff, err)
		}
	})
}

func TestUndecodableHistoryIsAnError(t *testing.T) {
	for _, history := range []string{
		`Job JOBID="job_1_0001" SUBMIT_TIME="noon" .`,
		`Job SUBMIT_TIME="1" JOB_STATUS="SUCCESS" COUNTERS="{(g)(g)[(n)(n)(99999999999999999999)]}" .`,
		`Job SUBMIT_TIME="1" JOB_STATUS="SUCCESS" COUNTERS="{(g)(g)[(n)(n)(one)]}" .`,
	} {
		if found, err := parseHistory(strings.NewReader(history), matchAnyJob); err == nil {
			t.Errorf("%s gave %+v, expected an error", history, found)
		}
	}
}

func FuzzHistory(f *testing.F) {
	f.Add(failedHistory)
	f.Add(`Job SUBMIT_TIME="1" JOB_STATUS="SUCCESS" COUNTERS="{(g)(g)[(n)(n)(1)]}" .`)
	f.Fuzz(func(t *testing.T, history string) {
		if found, _ := parseHistory(strings.NewReader(history), func(submission) bool { return false }); found.started || found.status.State != "" {
			t.Errorf("an unwanted job gave %+v", found)
		}
		if found, _ := parseHistory(strings.NewReader(history), matchAnyJob); found.report.Failure != nil && found.status.State != hadoop.Failed {
			t.Errorf("a failed attempt in a job that did not fail: %+v", found)
		}
	})
}

func FuzzRecords(f *testing.F) {
	f.Add(append(append(jobID{"1", 1}.appendTo(nil), make([]byte, 19)...), append([]byte{1}, make([]byte, 16)...)...))
	f.Add([]byte("\x00\x00\x00\x01\x01g\x00\x01\x01n\x00\x07"))
	f.Fuzz(func(t *testing.T, data []byte) {
		reader := func() *writable.Reader { return writable.NewReader(bytes.NewReader(data), 1<<20) }
		r := reader()
		if status := readJobStatus(r); r.Err() == nil && (status.state == "" || !(status.mapProgress >= 0 && status.mapProgress <= 1)) {
			t.Errorf("accepted %+v", status)
		}
		if counters := readCounters(reader()); len(counters) > len(data) {
			t.Errorf("%d groups from %d bytes", len(counters), len(data))
		}
		readJobProfile(reader())
		readCompletionEvent(reader())
		readMapSlots(reader())
	})
}
