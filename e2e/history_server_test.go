package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

const historyWebKey = "mapreduce.jobhistory.webapp.address"

// overrideSiteProperty gives the daemon a copy of the cluster's site files with one more property.
func (s *testService) overrideSiteProperty(name, value string) {
	s.t.Helper()
	confDir := filepath.Join(s.dir, "conf")
	if !strings.Contains(s.clusterTable, confDir) {
		require.NoError(s.t, os.CopyFS(confDir, os.DirFS(s.cluster.ConfDir)))
		s.clusterTable = strings.ReplaceAll(s.clusterTable, s.cluster.ConfDir, confDir)
	}
	setFileProperty(s.t, filepath.Join(confDir, "hdfs-site.xml"), name, value) // the file that is loaded last
}

func setFileProperty(t testing.TB, file, name, value string) {
	t.Helper()
	properties := require.Value(conf.ParseXML([]byte(readFile(t, file))))(t)
	properties.Set(name, value)
	writeFile(t, file, string(properties.EncodeXML(conf.Hadoop2Names)), 0o644)
}

// waitUntilHistoryIsMoved returns the job's URL on the history server, once only that server has its history.
func (s *testService) waitUntilHistoryIsMoved(id hadoop.JobID) (jobURL string) {
	s.t.Helper()
	jobURL = fmt.Sprintf("http://%s/ws/v1/history/mapreduce/jobs/%s", s.getHadoopClient().Site.Get(historyWebKey), id)
	waitUntil(s.t, func() string {
		if status, _ := httpGet(s.t, jobURL); status != http.StatusOK || s.existsInHDFS(fmt.Sprintf("/tmp/hadoop-yarn/staging/history/done_intermediate/%s/%s_conf.xml", s.user, id)) {
			return "the history server has not moved " + string(id)
		}
		return ""
	})
	return jobURL
}

func TestReportFromHistoryServer(t *testing.T) {
	t.Parallel()
	s := newTestService(t, sandboxtest.GetSharedCluster(t, sandbox.YARN))
	var corruptedJob atomic.Value
	corruptedJob.Store("no job")
	historyServer := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.getHadoopClient().Site.Get(historyWebKey)})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, corruptedJob.Load().(string)+"/") {
			fmt.Fprint(w, `{"tasks":{"task":7},"jobCounters":{"counterGroup":7}}`)
		} else {
			historyServer.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.overrideSiteProperty(historyWebKey, server.Listener.Addr().String())

	s.writeHDFSFile("in", "a\n")
	const paths = "input = 'in'\noutput = 'out-${jobdrop.name}'\n" + singleJVMKeys
	s.startDaemon().sendFiles(files{
		"app.jar":            s.buildJobsJar(),
		"2027.job.toml":      getMapOnlyKeys("Echo") + paths, // Hadoop 3.5 writes this job name as a JSON number
		"broken.job.toml":    getMapOnlyKeys("Failing") + paths,
		"corrupted.job.toml": getMapOnlyKeys("Failing") + paths,
	})
	ids := map[string]hadoop.JobID{}
	for _, name := range []string{"2027", "broken", "corrupted"} {
		ids[name] = s.waitForJobID(name, 0).JobID
	}
	s.stopDaemon()
	for name, id := range ids {
		if s.readReceipt(name).State.IsFinal() {
			t.Fatalf("%s ended before the daemon was stopped", name)
		}
		s.waitUntilHistoryIsMoved(id)
	}
	corruptedJob.Store(string(ids["corrupted"]))
	s.startDaemon()

	if receipt := s.waitForSuccess("2027"); receipt.Counters[taskCounters]["MAP_INPUT_RECORDS"] != 1 || receipt.Notice != "" {
		t.Errorf("expected counters and no notice, got %v in %s", receipt.Counters, formatReceipt(receipt))
	}
	if receipt := s.waitForError("broken", bundle.Failed, fault.JobFailed); receipt.Failure == nil || !strings.Contains(receipt.Failure.Diagnostics, "the database is locked") {
		t.Errorf("expected the task's stack trace in %s", formatReceipt(receipt))
	}
	receipt := s.waitForError("corrupted", bundle.Failed, fault.JobFailed)
	if !containsAll(receipt.Notice, "the counters and the failure details could not be read", "/tasks", "/counters") || !strings.Contains(s.readLog(), "cannot decode") {
		t.Errorf("expected the decoding error in the log and in the notice of %s", formatReceipt(receipt))
	}
}
