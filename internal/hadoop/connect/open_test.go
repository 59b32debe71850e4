package connect

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func TestOpenWhileTheClusterIsDown(t *testing.T) {
	listener := require.Value(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	listener.Close()
	closed := listener.Addr().String()
	for _, settings := range []Settings{{FS: closed, JobTracker: closed}, {FS: closed, ResourceManager: closed}} {
		if _, err := Open(t.Context(), settings, "etl"); !errors.Is(err, hadoop.ErrUnavailable) {
			t.Errorf("%+v: %v", settings, err)
		}
	}
}

func TestOpenRealClusters(t *testing.T) {
	hadoop1Cluster, yarnCluster := sandboxtest.GetSharedCluster(t, sandbox.JobTracker), sandboxtest.GetSharedCluster(t, sandbox.YARN)
	open := func(settings Settings) *hadoop.Cluster {
		cluster, err := Open(t.Context(), settings, "etl")
		if err != nil {
			t.Fatalf("%+v: %v", settings, err)
		}
		t.Cleanup(func() { cluster.Close() })
		if _, err := cluster.Scheduler.EnsureStagingArea(t.Context()); err != nil || cluster.Site.Get("user.name") != "etl" {
			t.Errorf("%+v: user %s, %v", settings, cluster.Site.Get("user.name"), err)
		}
		return cluster
	}

	for _, settings := range []Settings{{ConfDir: hadoop1Cluster.ConfDir}, {FS: hadoop1Cluster.FS, JobTracker: hadoop1Cluster.Scheduler}} {
		if cluster := open(settings); cluster.Generation != hadoop.Hadoop1 {
			t.Errorf("%+v: generation %d", settings, cluster.Generation)
		}
	}

	fromFiles, fromServer := open(Settings{ConfDir: yarnCluster.ConfDir}), open(Settings{FS: yarnCluster.FS, ResourceManager: yarnCluster.Scheduler})
	for _, cluster := range []*hadoop.Cluster{fromFiles, fromServer} {
		if cluster.Version != yarnCluster.Version || int(cluster.Generation) != int(yarnCluster.Version[0]-'0') {
			t.Errorf("generation %d, version %q", cluster.Generation, cluster.Version)
		}
	}
	for name := range fromFiles.Site.All() {
		needed := strings.HasPrefix(name, "mapreduce.") || strings.HasPrefix(name, "yarn.app") || name == "yarn.resourcemanager.scheduler.address"
		if actual, expected := fromServer.Site.Get(name), fromFiles.Site.Get(name); needed && actual != expected {
			t.Errorf("%s is %q from the server, but %q in the site files", name, actual, expected)
		}
	}

	nameNode := func(c *sandbox.Cluster) string { return strings.TrimPrefix(c.FS, "hdfs://") }
	for name, settings := range map[string]Settings{
		"JobTracker as ResourceManager": {FS: yarnCluster.FS, ResourceManager: hadoop1Cluster.Scheduler},
		"ResourceManager as JobTracker": {FS: hadoop1Cluster.FS, JobTracker: yarnCluster.Scheduler},
		"NameNode as ResourceManager":   {FS: yarnCluster.FS, ResourceManager: nameNode(yarnCluster)},
		"NameNode as JobTracker":        {FS: hadoop1Cluster.FS, JobTracker: nameNode(hadoop1Cluster)},
		"ResourceManager as NameNode":   {FS: yarnCluster.Scheduler, ResourceManager: yarnCluster.Scheduler},
		"old NameNode with YARN":        {FS: hadoop1Cluster.FS, ResourceManager: yarnCluster.Scheduler},
		"new NameNode with JobTracker":  {FS: yarnCluster.FS, JobTracker: hadoop1Cluster.Scheduler},
		"web port":                      {FS: yarnCluster.FS, ResourceManager: fromFiles.Site.Get("yarn.resourcemanager.webapp.address")},
		"masters' port":                 {FS: yarnCluster.FS, ResourceManager: fromFiles.Site.Get("yarn.resourcemanager.scheduler.address")},
	} {
		_, err := Open(t.Context(), settings, "etl")
		if faultErr := fault.As(err); faultErr == nil || faultErr.Code != fault.WrongEndpoint {
			t.Errorf("%s: %v", name, err)
		}
	}
}
