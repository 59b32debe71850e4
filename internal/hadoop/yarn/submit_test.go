package yarn

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
)

func TestSubmitErrorClassification(t *testing.T) {
	notSent, ok := hadoop.NotSent(io.EOF), pb.New()
	for name, c := range map[string]struct {
		submit, report any
		expected       string
	}{
		"accepted":                 {ok, newReport(testToken, stateAccepted, 0, 1), "accepted"},
		"failed at once":           {ok, newReport(testToken, stateFailed, 2, 1), "accepted"},
		"rejected by the queue":    {ok, newReport(testToken, stateFailed, 2, -1), "refused"},
		"id taken":                 {ok, newReport("other", stateRunning, 0, 1), "refused"},
		"exception":                {&hadoop.RemoteError{Class: "YarnException"}, nil, "refused"},
		"no connection":            {notSent, nil, "not sent"},
		"reply lost":               {hadoop.Unavailable(io.EOF), nil, "unknown"},
		"reply garbled":            {pb.ErrMalformed, nil, "unknown"},
		"no connection to confirm": {ok, notSent, "unknown"},
		"gone before it was saved": {ok, errNoSuchApplication, "unknown"},
	} {
		s := newFakeScheduler(t, fakeRM{"submitApplication": c.submit, "getApplicationReport": c.report}, nil, nil)
		err := s.Submit(t.Context(), &hadoop.Job{JobRef: testRef, Conf: s.Site})
		actual := "refused"
		switch {
		case err == nil:
			actual = "accepted"
		case errors.Is(err, hadoop.ErrNotSent):
			actual = "not sent"
		case errors.Is(err, hadoop.ErrUnavailable):
			actual = "unknown"
		}
		if actual != c.expected {
			t.Errorf("%s: %s (%v), expected %s", name, actual, err, c.expected)
		}
	}
}

func TestJobCannotOverrideClusterKeys(t *testing.T) {
	s := newFakeScheduler(t, nil, map[string]string{stagingKey: "hdfs://lake/${root}/", "root": "user", rmPrefix + "hostname": "rm"}, nil)
	job := &hadoop.Job{JobRef: testRef, Conf: newConf(map[string]string{
		"root": "elsewhere", stagingKey: "/elsewhere", intermediateKey: "/elsewhere", frameworkKey: "hdfs://elsewhere/mr.tgz",
		"fs.defaultFS": "hdfs://elsewhere", rmPrefix + "hostname": "elsewhere", rmPrefix + "scheduler.address": "elsewhere:8030",
		historyPrefix + "address": "elsewhere:10020", "mapreduce.job.dir": "/elsewhere", "mapreduce.job.credentials.binary": "/elsewhere",
		"mapreduce.job.cache.files": "hdfs://elsewhere/a", classpathKey: "/elsewhere", "mapreduce.framework.name": "elsewhere",
	})}
	require.Value(s.RenderJobXML(t.Context(), job))(t)
	for name := range job.Conf.All() {
		if value := job.Conf.Get(name); name != "root" && strings.Contains(value, "elsewhere") {
			t.Errorf("%s is %s", name, value)
		}
	}
	if actual := job.Conf.Get(stagingKey); actual != "/user" {
		t.Errorf("staging directory %s", actual)
	}
}

func TestMasterEnvironmentIgnoresProcessEnvironment(t *testing.T) {
	t.Setenv("SECRET", "ours")
	env := buildMasterEnvironment(newConf(map[string]string{masterPrefix + "env": "A=$SECRET, B=${env.SECRET},C=0", masterPrefix + "env.C": "1,2"}))
	if actual := []string{env["A"], env["B"], env["C"]}; !slices.Equal(actual, []string{"$SECRET", "${env.SECRET}", "1,2"}) {
		t.Error(actual)
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for _, key := range []string{
		"mapreduce.job.priority", maxAttemptsKey, masterPrefix + "resource.mb", masterPrefix + "resource.memory",
		"mapreduce.job.reservation.id", "mapreduce.job.am.strict-locality",
	} {
		_, err := newFakeScheduler(t, nil, nil, nil).RenderJobXML(t.Context(), &hadoop.Job{Conf: newConf(map[string]string{key: "soon"})})
		if fault.As(err) == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestDriverIsUberTaskIfItFits(t *testing.T) {
	for _, c := range []struct {
		mapMB               string
		largest, expectedMB int64
	}{{"-1", 8192, 2560}, {"2048", 8192, 1536}, {"1024", 2048, 1536}} {
		s := newFakeScheduler(t, nil, nil, nil)
		s.maxContainerMB.Store(c.largest)
		job := &hadoop.Job{JobRef: testRef, Driver: true, Conf: newConf(map[string]string{"mapreduce.map.memory.mb": c.mapMB, tagsKey: "etl"})}
		require.Value(s.RenderJobXML(t.Context(), job))(t)
		submission := pb.Read(require.Value(buildSubmissionContext(job, appID{}, nil))(t))
		if mb := submission.Message(17).Message(3).Int(1); mb != c.expectedMB || submission.Int(8) != 1 || job.Conf.Bool(uberKey, false) != (mb > 1536) {
			t.Errorf("%+v: %d MB, %d attempts, uber %s", c, mb, submission.Int(8), job.Conf.Get(uberKey))
		}
		if actual := job.Conf.Get(childTagsKey); actual != "etl,jobdrop-parent-"+testToken {
			t.Errorf("children's tags: %s", actual)
		}
	}
}

func TestDriverSlots(t *testing.T) {
	// By default a driver and a child's ApplicationMaster need 3 + 2 GB, and a task 1 GB.
	for _, c := range []struct {
		clusterGB             int64
		capacity, masterShare float32
		expected              int
	}{{0, 1, 0.1, 1}, {8, 1, 0.1, 1}, {1010, 0.5, 0.1, 10}, {62, 1, 1, 10}} {
		shares := appendFloat(appendFloat(nil, 2, c.capacity), 5, c.masterShare)
		rm := fakeRM{
			"getClusterNodes": pb.New().Message(1, pb.New().Message(5, pb.New().Int(1, c.clusterGB<<10))),
			"getQueueInfo":    pb.New().Message(1, pb.New().Message(12, pb.New().String(1, "").Message(2, shares))),
		}
		if actual := require.Value(newFakeScheduler(t, rm, nil, nil).CountDriverSlots(t.Context(), "etl"))(t); actual != c.expected {
			t.Errorf("%+v: %d", c, actual)
		}
	}
}

func TestAddresses(t *testing.T) {
	site := newConf(map[string]string{
		rmPrefix + "ha.enabled": "true", rmPrefix + "ha.rm-ids": "a, b", rmPrefix + "hostname.a": "one", rmPrefix + "address.b": "two:1",
		rmPrefix + "hostname.b": "two", "yarn.http.policy": "HTTPS_ONLY",
		historyPrefix + "address": "past:10020", historyPrefix + "webapp.address": "0.0.0.0:2",
	})
	actual := slices.Concat(require.Value(ListAddresses(site))(t), listRMWebURLs(site), []string{getHistoryServerURL(site)})
	if diff := cmp.Diff([]string{"one:8032", "two:1", "https://one:8090", "https://two:8090", "http://past:2/ws/v1/history"}, actual); diff != "" {
		t.Error(diff)
	}
}

func TestWebAddressDefaultsToDaemonHost(t *testing.T) {
	for expected, site := range map[string]map[string]string{
		"rm:8032 http://rm:8088 ": {rmPrefix + "address": "rm:8032"},
		"rm:8032 http://rm:1 ":    {rmPrefix + "hostname": "rm", rmPrefix + "webapp.address": "0.0.0.0:1"},
		"rm:1 http://rm:8088 ":    {rmPrefix + "hostname": "rm", rmPrefix + "address": "0.0.0.0:1"},
		"rm:8032 http://web:1 ":   {rmPrefix + "hostname": "rm", rmPrefix + "webapp.address": "web:1"},
		"inner:1 http://rm:8088 ": {rmPrefix + "hostname": "rm", rmPrefix + "address": "inner:1"},
		"localhost:8032 http://localhost:8088 http://past:19888/ws/v1/history": {historyPrefix + "address": "past:10020"},
	} {
		c := newConf(site)
		if actual := require.Value(ListAddresses(c))(t)[0] + " " + listRMWebURLs(c)[0] + " " + getHistoryServerURL(c); actual != expected {
			t.Errorf("%v gave %s", site, actual)
		}
	}
}

func TestNodeSettingsAreFiltered(t *testing.T) {
	page := "<configuration>"
	for name, source := range map[string]string{
		"mapreduce.map.memory.mb": "mapred-site.xml", "mapreduce.job.reduces": "mapred-default.xml", "mapreduce.jdbc.password": "mapred-site.xml",
		"fs.s3a.secret.key": "core-site.xml", "yarn.nodemanager.local-dirs": "yarn-site.xml", rmPrefix + "zk-auth": "yarn-site.xml",
	} {
		page += "<property><name>" + name + "</name><value>1</value><source>" + source + "</source></property>"
	}
	var kept []string
	for name := range require.Value(readRequiredSettings(strings.NewReader(page + "</configuration>")))(t).All() {
		kept = append(kept, name)
	}
	if !slices.Equal(kept, []string{"mapreduce.map.memory.mb"}) {
		t.Error(kept)
	}
}
