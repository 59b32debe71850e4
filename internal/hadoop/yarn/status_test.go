package yarn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
)

var succeededHistory = map[string]string{
	testDone + "_conf.xml":          formatTokenConf(testToken),
	testDone + "-1-SUCCEEDED.jhist": formatHistory("JOB_FINISHED", `"totalCounters":{"groups":[{"name":"g","counts":[{"name":"N","value":9007199254740993}]}]}`),
}

// startServer starts a web server and returns its address.
func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func abortConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func truncateResponse(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "100")
	fmt.Fprint(w, `{"conf":`)
}

func TestStatusOfKnownApplication(t *testing.T) {
	const undefined, finalFailed, finalEnded = 0, 2, 4
	committed := map[string]string{testDir + "/job.xml": "", testDir + "/COMMIT_SUCCESS": ""}
	for name, c := range map[string]struct {
		state    appState
		final    int64
		files    map[string]string
		expected hadoop.State
	}{
		"being saved":                      {stateNewSaving, undefined, nil, hadoop.Pending},
		"unregistering":                    {stateRunning, finalSucceeded, nil, hadoop.Running},
		"succeeded":                        {stateFinished, finalSucceeded, nil, hadoop.Succeeded},
		"finished in failure":              {stateFinished, finalFailed, nil, hadoop.Failed},
		"finished with no outcome":         {stateFinished, undefined, nil, hadoop.Failed},
		"merely ended":                     {stateFinished, finalEnded, nil, hadoop.Failed},
		"killed through its master":        {stateFinished, finalKilled, nil, hadoop.Killed},
		"killed":                           {stateKilled, finalKilled, nil, hadoop.Killed},
		"killed after its commit":          {stateKilled, finalKilled, committed, hadoop.Succeeded},
		"master died before unregistering": {stateFailed, finalFailed, succeededHistory, hadoop.Succeeded},
		"master died during its commit":    {stateFailed, finalFailed, map[string]string{testDir + "/job.xml": "", testDir + "/COMMIT_STARTED": ""}, hadoop.Failed},
	} {
		s := newFakeScheduler(t, fakeRM{"getApplicationReport": newReport(testToken, c.state, c.final, 1)}, nil, c.files)
		if status, err := s.GetStatus(t.Context(), testRef); err != nil || status.State != c.expected {
			t.Errorf("%s: %+v, %v; expected %s", name, status, err, c.expected)
		}
	}
}

func TestStatusOfMissingApplication(t *testing.T) {
	staged := map[string]string{testDir + "/job.xml": formatTokenConf(testToken)}
	started := map[string]string{testDir + "/job.xml": formatTokenConf(testToken), testDir + "/job_1000_0007_1.jhist": ""}
	recovery := map[string]string{rmPrefix + "recovery.enabled": "true"}
	evicting := map[string]string{rmPrefix + "max-completed-applications": "1"}
	deadServer := map[string]string{historyPrefix + "webapp.address": startServer(t, abortConnection)}
	truncatingServer := map[string]string{historyPrefix + "webapp.address": startServer(t, truncateResponse)}
	for name, c := range map[string]struct {
		epoch       int64 // of the current ResourceManager
		others      bool  // it has a finished application from an earlier epoch
		site, files map[string]string
		expected    error // nil for success
	}{
		"never submitted":                 {epoch: 1000, files: staged, expected: hadoop.ErrJobNotFound},
		"never staged":                    {epoch: 1000, expected: hadoop.ErrJobNotFound},
		"never staged, no history server": {epoch: 1000, site: deadServer, expected: hadoop.ErrJobNotFound},
		"lost in a failover":              {epoch: 2000, site: recovery, files: staged, expected: hadoop.ErrJobNotFound},
		"recovery shown by other jobs":    {epoch: 2000, others: true, files: staged, expected: hadoop.ErrJobNotFound},
		"untouched among evictions":       {epoch: 1000, others: true, site: evicting, files: staged, expected: hadoop.ErrJobNotFound},
		"perhaps evicted":                 {epoch: 1000, others: true, site: evicting, expected: hadoop.ErrJobForgotten},
		"restart":                         {epoch: 2000, files: staged, expected: hadoop.ErrJobForgotten},
		"restart, no history server":      {epoch: 2000, site: deadServer, files: staged, expected: hadoop.ErrJobForgotten},
		"started":                         {epoch: 2000, site: recovery, files: started, expected: hadoop.ErrJobForgotten},
		"history server unreachable":      {epoch: 2000, site: deadServer, expected: hadoop.ErrUnavailable},
		"history response truncated":      {epoch: 2000, site: truncatingServer, expected: hadoop.ErrUnavailable},
		"history in HDFS":                 {epoch: 2000, site: deadServer, files: succeededHistory},
		"committed":                       {epoch: 2000, files: map[string]string{testDir + "/job.xml": formatTokenConf(testToken), testDir + "/COMMIT_SUCCESS": ""}},
		"another's commit": {epoch: 2000, expected: hadoop.ErrJobForgotten,
			files: map[string]string{testDir + "/job.xml": formatTokenConf("other"), testDir + "/COMMIT_SUCCESS": ""}},
		"another's history": {epoch: 2000, expected: hadoop.ErrJobForgotten,
			files: map[string]string{testDone + "_conf.xml": formatTokenConf("other"), testDone + "-1.jhist": formatHistory("JOB_FINISHED", "")}},
		"history with no end": {epoch: 1000, expected: hadoop.ErrJobForgotten,
			files: map[string]string{testDone + "_conf.xml": formatTokenConf(testToken), testDone + "-1.jhist": formatHistory("JOB_SUBMITTED", "")}},
	} {
		rm := fakeRM{
			"getApplicationReport": errNoSuchApplication,
			"getNewApplication":    pb.New().Message(1, appID{c.epoch, 9}.encode()),
			"getApplications":      pb.New(),
		}
		if c.others {
			rm["getApplications"] = newReport("other", stateFinished, finalSucceeded, 1)
		}
		status, err := newFakeScheduler(t, rm, c.site, c.files).GetStatus(t.Context(), testRef)
		if !errors.Is(err, c.expected) || (status.State == hadoop.Succeeded) != (c.expected == nil) {
			t.Errorf("%s: %+v, %v; expected %v", name, status, err, c.expected)
		}
	}
}

func TestHistoryServerTimeout(t *testing.T) {
	rm := fakeRM{"getApplicationReport": errNoSuchApplication, "getNewApplication": pb.New().Message(1, appID{2000, 1}.encode()), "getApplications": pb.New()}
	s := newFakeScheduler(t, rm, map[string]string{historyPrefix + "webapp.address": startServer(t, abortConnection)}, nil)
	s.historyWaitStarts.Add(testJob, time.Now().Add(-HistoryServerTimeout-time.Second))
	if _, err := s.GetStatus(t.Context(), testRef); !errors.Is(err, hadoop.ErrJobForgotten) {
		t.Error(err)
	}
}

func TestCountersNeedNoHistoryServer(t *testing.T) {
	rm := fakeRM{"getApplicationReport": newReport(testToken, stateFinished, finalSucceeded, 1)}
	s := newFakeScheduler(t, rm, map[string]string{historyPrefix + "webapp.address": startServer(t, abortConnection)}, succeededHistory)
	if report := require.Value(s.GetReport(t.Context(), testRef))(t); report.Counters["g"]["N"] != 9007199254740993 {
		t.Errorf("%+v", report)
	}
}

func TestLogsComeOnlyFromListedNodes(t *testing.T) {
	var requests atomic.Int32
	address := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
		fmt.Fprintf(w, "Container: c\nLogContents:\ntail of %s\nEnd of LogType:%[1]s.\n****\n", name)
	})
	_, port, _ := strings.Cut(address, ":")
	files := map[string]string{testDone + "-1.jhist": formatHistory(
		"MAP_ATTEMPT_FAILED", `"taskid":"t0","attemptId":"retried","error":"once"`,
		"MAP_ATTEMPT_STARTED", `"taskid":"t1","attemptId":"fatal","containerId":"container_e01_1000_0007_01_000002","trackerName":"127.0.0.1","httpPort":`+port,
		"MAP_ATTEMPT_FAILED", `"taskid":"t1","attemptId":"fatal","error":"boom"`,
		"TASK_FAILED", `"taskid":"t0","status":"KILLED"`,
		"TASK_FAILED", `"taskid":"t1","status":"FAILED"`,
		"JOB_FAILED", `"jobStatus":"FAILED","diagnostics":{"string":"Task failed"}`,
	)}
	rm := fakeRM{"getApplicationReport": newReport(testToken, stateFinished, 2, 1), "getClusterNodes": pb.New()}
	s := newFakeScheduler(t, rm, nil, files)

	expected := hadoop.TaskFailure{Attempt: "fatal", Diagnostics: "boom"}
	if actual := require.Value(s.GetReport(t.Context(), testRef))(t).Failure; *actual != expected || requests.Load() != 0 {
		t.Errorf("unlisted node: %+v after %d requests", actual, requests.Load())
	}
	rm["getClusterNodes"] = pb.New().Message(1, pb.New().String(2, address))
	expected.Stderr, expected.Syslog = "tail of stderr\n", "tail of syslog\n"
	if actual := require.Value(s.GetReport(t.Context(), testRef))(t).Failure; *actual != expected {
		t.Errorf("listed node: %+v", actual)
	}
}

func appendFloat(m pb.Builder, n pb.Number, v float32) pb.Builder {
	return binary.LittleEndian.AppendUint32(protowire.AppendTag(m, n, protowire.Fixed32Type), math.Float32bits(v))
}

func TestProgress(t *testing.T) {
	var requests atomic.Int32
	proxy := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 1 {
			abortConnection(w, r)
		}
		fmt.Fprint(w, `{"job":{"mapProgress":75,"reduceProgress":25}}`)
	})
	rm := fakeRM{}
	s := newFakeScheduler(t, rm, nil, nil)
	for _, step := range []struct {
		overall         float32
		mapped, reduced float64
		asked           bool
	}{
		{0.05, 0, 0, false},
		{0.5, 0.75, 0.25, true},
		{0.5, 0.75, 0.25, false},
		{0.86, 0.9, 0.25, true}, // the ApplicationMaster no longer responds
		{0.95, 1, 1, false},
	} {
		rm["getApplicationReport"] = newReport(testToken, stateRunning, 0, 1, appendFloat(pb.New().String(9, "http://"+proxy+"/proxy/app/"), 17, step.overall)...)
		before := requests.Load()
		status := require.Value(s.GetStatus(t.Context(), testRef))(t)
		if asked := requests.Load() > before; math.Abs(status.Map-step.mapped) > 1e-6 || status.Reduce != step.reduced || asked != step.asked {
			t.Errorf("%+v: actual %+v, asked %t", step, status, asked)
		}
	}
}

func TestPendingDiagnosticsChangeSummary(t *testing.T) {
	summary := func(reason string) hadoop.JobSummary {
		rm := fakeRM{"getApplications": newReport(testToken, stateAccepted, 0, 1, pb.New().String(10, reason)...)}
		return require.Value(newFakeScheduler(t, rm, nil, nil).ListActiveJobs(t.Context()))(t)[testJob]
	}
	if full := summary("Queue's AM resource limit exceeded"); full == summary("") || full.State != hadoop.Pending || full.Progress > 1e-4 {
		t.Errorf("%+v", full)
	}
}

func FuzzReadHistory(f *testing.F) {
	f.Add(succeededHistory[testDone+"-1-SUCCEEDED.jhist"])
	f.Add(formatHistory("MAP_ATTEMPT_FAILED", `"taskid":"t"`, "TASK_FAILED", `"taskid":"t","status":"FAILED"`, "JOB_ERROR", `"jobStatus":"ERROR","diagnostics":null`))
	f.Fuzz(func(t *testing.T, file string) {
		record, err := readHistory(strings.NewReader(file), 1)
		if (err == nil) != record.status.State.IsFinal() || record.failedAttempt != nil && record.status.State != hadoop.Failed {
			t.Errorf("%+v, %v", record, err)
		}
	})
}
