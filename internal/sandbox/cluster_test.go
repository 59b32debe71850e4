package sandbox_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func runHadoopAs(t *testing.T, c *sandbox.Cluster, user string, args ...string) (string, error) {
	cmd := c.NewHadoopCommand(t.Context(), args...)
	cmd.Env = append(cmd.Env, "HADOOP_USER_NAME="+user)
	return sandbox.RunCommand(cmd)
}

// runWordCount runs word count as an unprivileged user with Hadoop's own client, and checks the output and the
// addresses on which the cluster listened.
func runWordCount(t *testing.T, c *sandbox.Cluster) {
	t.Helper()
	defer watchListeners(t, c)()
	local, base := filepath.Join(t.TempDir(), "words"), "/tmp/"+rand.Text()
	require.NoError(t, os.WriteFile(local, []byte("b a b\n"), 0o644))
	var actual string
	for _, args := range [][]string{
		{"fs", "-put", local, base + "-in"},
		// On JDK 25, the threads of Hadoop 3.5.0's ApplicationMaster would otherwise act as the OS account.
		{"jar", c.ExamplesJar, "wordcount", "-Dyarn.app.mapreduce.am.env=HADOOP_USER_NAME=" + sandbox.PlainUser, base + "-in", base + "-out"},
		{"fs", "-cat", base + "-out/part-r-00000"},
	} {
		var err error
		if actual, err = runHadoopAs(t, c, sandbox.PlainUser, args...); err != nil {
			t.Error(err)
			return
		}
	}
	if expected := "a\t1\nb\t2\n"; actual != expected {
		t.Errorf("word count returned %q, expected %q", actual, expected)
	}
}

func TestPermissionsAreOn(t *testing.T) {
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			c := sandboxtest.GetSharedCluster(t, kind)
			if _, err := runHadoopAs(t, c, "stranger", "fs", "-mkdir", "/tmp/"+rand.Text(), "/user/"+rand.Text()); err != nil {
				t.Error(err)
			}
			if _, err := runHadoopAs(t, c, "stranger", "fs", "-mkdir", "/top"); err == nil || !strings.Contains(err.Error(), "Permission denied") {
				t.Errorf("mkdir /top: %v, expected an error", err)
			}
		})
	}
}

func TestJobsMustShipTheToolJars(t *testing.T) {
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN} {
		c := sandboxtest.GetSharedCluster(t, kind)
		for entry := range strings.SplitSeq(c.Classpath, ":") {
			jars, _ := filepath.Glob(entry)
			for _, jar := range jars {
				if name := filepath.Base(jar); strings.Contains(name, "examples") || strings.Contains(name, "streaming") {
					t.Errorf("%s is on the classpath of %s", name, kind)
				}
			}
		}
		for _, jar := range []string{c.ExamplesJar, c.StreamingJar} {
			if _, err := os.Stat(jar); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestDaemonsRestartWithTheirData(t *testing.T) {
	t.Parallel()
	c := sandboxtest.StartPrivateCluster(t, sandbox.JobTracker, sandbox.Options{HDFSOnly: true, DataNodes: 2})
	sandboxtest.RunHadoop(t, c, "fs", "-Ddfs.replication=2", "-put", filepath.Join(c.Dir, "jobdrop.toml"), "/kept")
	if _, err := sandbox.Start(t.Context(), c.Kind, c.Dir, sandbox.Options{}); err == nil || !strings.Contains(err.Error(), "running") {
		t.Errorf("second start in one directory: %v, expected an error", err)
	}
	require.NoError(t, c.StopDaemon(t.Context(), sandbox.DataNode(1)))
	require.NoError(t, c.RestartDaemon(t.Context(), sandbox.DataNode(2)))
	if actual := sandboxtest.RunHadoop(t, c, "fs", "-cat", "/kept"); !strings.HasPrefix(actual, "[cluster.main]\n") {
		t.Errorf("read %q", actual)
	}
}

// On each layout of daemons, Hadoop's own client runs a job and every listener is on loopback.
func TestEveryLayout(t *testing.T) {
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN, sandbox.SecureYARN} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			runWordCount(t, sandboxtest.GetSharedCluster(t, kind))
		})
	}
	for kind, options := range map[sandbox.Kind]sandbox.Options{
		sandbox.YARN:       {HA: true},
		sandbox.SecureYARN: {HA: true, RPCProtection: "privacy", DataTransferProtection: "privacy"},
	} {
		t.Run(string(kind)+"-ha", func(t *testing.T) {
			t.Parallel()
			runWordCountWithFailovers(t, sandboxtest.StartPrivateCluster(t, kind, options))
		})
	}
}
