package ipc4

import (
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func TestWrongPortsOfRealClusters(t *testing.T) {
	const hdfs, mapred = "org.apache.hadoop.hdfs.protocol.ClientProtocol", "org.apache.hadoop.mapred.JobSubmissionProtocol"
	for _, test := range []struct {
		kind                        sandbox.Kind
		key, protocol, expectedText string
	}{
		{sandbox.JobTracker, "fs.default.name", mapred, "is a NameNode"},
		{sandbox.JobTracker, "mapred.job.tracker", hdfs, "is a JobTracker"},
		{sandbox.JobTracker, "dfs.datanode.ipc.address", hdfs, "another Hadoop daemon"},
		{sandbox.JobTracker, "mapred.job.tracker.http.address", mapred, "a web server"},
		{sandbox.YARN, "fs.defaultFS", hdfs, "Hadoop 2 or later"},
		{sandbox.YARN, "yarn.resourcemanager.address", mapred, "Hadoop 2 or later"},
		{sandbox.YARN, "yarn.resourcemanager.webapp.address", mapred, "a web server"},
	} {
		site, err := conf.LoadDir(sandboxtest.GetSharedCluster(t, test.kind).ConfDir)
		require.NoError(t, err)
		address := strings.TrimPrefix(site.Get(test.key), "hdfs://")
		_, err = Dial(t.Context(), Options{Daemon: "master", Address: address, Protocol: test.protocol, User: "u", Site: site})
		if found := fault.As(err); found == nil || found.Code != fault.WrongEndpoint || !strings.Contains(found.Message, test.expectedText) {
			t.Errorf("%s of %s returned %v, expected %q", test.key, test.kind, err, test.expectedText)
		}
	}
}
