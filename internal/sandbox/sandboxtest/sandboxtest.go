// Package sandboxtest provides real Hadoop clusters to tests. Its functions skip the test under -short, and
// otherwise fail it if no cluster is available.
//
// With JOBDROP_SANDBOXES=ROOT, GetSharedCluster uses the sandbox in ROOT/KIND if it is ready. Otherwise it starts one for
// this test process. The YARN clusters that it starts run the release JOBDROP_HADOOP_VERSION on the JDK in
// JOBDROP_HADOOP_JAVA_HOME, if those are set.
package sandboxtest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/testenv"
)

var shared = map[sandbox.Kind]func() (*sandbox.Cluster, error){}

// started holds the shared clusters that Main must remove, by kind.
var started sync.Map

func init() {
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN, sandbox.SecureYARN} {
		shared[kind] = sync.OnceValues(func() (*sandbox.Cluster, error) { return attachOrStart(kind) })
	}
}

// Main runs a package's tests and removes the clusters that GetSharedCluster started. TestMain may then return, and the
// process exits with the code of m.Run.
func Main(m *testing.M) {
	code := m.Run()
	for _, c := range started.Range {
		if err := removeCluster(c.(*sandbox.Cluster), code != 0); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

// GetSharedCluster returns a cluster that other tests also use. Callers must use unique paths, and must not disrupt its daemons.
func GetSharedCluster(t testing.TB, kind sandbox.Kind) *sandbox.Cluster {
	t.Helper()
	checkRequirements(t, kind)
	c := require.Value(shared[kind]())(t)
	return c
}

// StartPrivateCluster starts a cluster that is stopped when the test ends.
func StartPrivateCluster(t testing.TB, kind sandbox.Kind, options sandbox.Options) *sandbox.Cluster {
	t.Helper()
	checkRequirements(t, kind)
	c := require.Value(startCluster(t.Context(), kind, options))(t)
	t.Cleanup(func() {
		if err := removeCluster(c, t.Failed()); err != nil {
			t.Error(err)
		}
	})
	return c
}

func checkRequirements(t testing.TB, kind sandbox.Kind) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real cluster")
	}
	if kind == sandbox.SecureYARN {
		testenv.RequireProgram(t, "krb5kdc")
	}
}

func attachOrStart(kind sandbox.Kind) (*sandbox.Cluster, error) {
	if root := os.Getenv("JOBDROP_SANDBOXES"); root != "" {
		dir := filepath.Join(root, string(kind))
		if _, err := os.Stat(filepath.Join(dir, "ready")); err == nil {
			return sandbox.Attach(context.Background(), dir)
		}
	}
	c, err := startCluster(context.Background(), kind, sandbox.Options{})
	if err == nil {
		started.Store(kind, c)
	}
	return c, err
}

// startCluster avoids t.TempDir, whose path contains the test's name, including punctuation that Hadoop cannot handle.
func startCluster(ctx context.Context, kind sandbox.Kind, options sandbox.Options) (*sandbox.Cluster, error) {
	if kind != sandbox.JobTracker {
		options.Version, options.JavaHome = os.Getenv("JOBDROP_HADOOP_VERSION"), os.Getenv("JOBDROP_HADOOP_JAVA_HOME")
	}
	dir, err := os.MkdirTemp("", "sandbox-")
	if err != nil {
		return nil, err
	}
	return sandbox.Start(ctx, kind, dir, options)
}

func removeCluster(c *sandbox.Cluster, keepLogs bool) error {
	if err := c.Close(); err != nil {
		return err
	}
	if keepLogs {
		fmt.Fprintf(os.Stderr, "the %s sandbox's logs are kept in %s\n", c.Kind, filepath.Join(c.Dir, "logs"))
		return nil
	}
	return os.RemoveAll(c.Dir)
}

// NewToken returns a random job token of 32 hexadecimal digits.
func NewToken() string {
	token := make([]byte, 16)
	rand.Read(token)
	return hex.EncodeToString(token)
}
