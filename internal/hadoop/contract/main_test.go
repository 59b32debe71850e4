package contract

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

// user is not the superuser, so that permissions apply. It has a Unix account:
// without one, a Hadoop 1 NameNode starts a process on every call.
const user = "nobody"

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// fixture is a connection and a temporary directory in HDFS.
type fixture struct {
	*hadoop.Cluster
	sandbox *sandbox.Cluster // nil for the fake
	dir     string

	fakeCluster *fake.Cluster // nil for a real cluster
}

// runOnEachKind runs a suite on the fake, and then on one kind of real cluster after the other.
func runOnEachKind(t *testing.T, suite func(*testing.T, fixture)) {
	runSuite := func(t *testing.T, e fixture) {
		e.Cluster, e.dir = e.connectAs(t, user), "/tmp/contract-"+rand.Text()
		require.NoError(t, e.FS.Mkdirs(t.Context(), e.dir, 0o755))
		t.Cleanup(func() { require.NoError(t, e.FS.Remove(context.WithoutCancel(t.Context()), e.dir)) })
		suite(t, e)
	}
	t.Run("fake", func(t *testing.T) { runSuite(t, fixture{fakeCluster: newFakeCluster(t)}) })
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN} {
		t.Run(string(kind), func(t *testing.T) { runSuite(t, fixture{sandbox: sandboxtest.GetSharedCluster(t, kind)}) })
	}
}

// connectAs opens another connection to e's cluster.
func (e fixture) connectAs(t *testing.T, user string) (cluster *hadoop.Cluster) {
	t.Helper()
	var err error
	if e.sandbox == nil {
		cluster, err = e.fakeCluster.Connect(t.Context(), user)
	} else {
		cluster, err = connect.Open(t.Context(), connect.Settings{ConfDir: e.sandbox.ConfDir}, user)
	}
	require.NoError(t, err)
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

// createSubdir returns a fixture with a new directory below e's.
func (e fixture) createSubdir(t *testing.T, name string) fixture {
	t.Helper()
	e.dir += "/" + name
	require.NoError(t, e.FS.Mkdirs(t.Context(), e.dir, 0o755))
	return e
}

var defaultOptions = hadoop.CreateOptions{Perm: 0o644}

func (e fixture) writeFile(t *testing.T, path string, content []byte) hadoop.FileInfo {
	t.Helper()
	info, err := e.FS.Create(t.Context(), path, testfiles.NewSectionReader(content), defaultOptions)
	require.NoError(t, err)
	return info
}

func (e fixture) readFile(t *testing.T, path string) []byte {
	t.Helper()
	file, err := e.FS.Open(t.Context(), path)
	require.NoError(t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	require.NoError(t, err)
	return content
}

func (e fixture) statPath(t *testing.T, path string) hadoop.FileInfo {
	t.Helper()
	info, err := e.FS.Stat(t.Context(), path)
	require.NoError(t, err)
	return info
}

// assertPermanentError checks that err matches expected and is not retryable.
func assertPermanentError(t *testing.T, what string, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) || errors.Is(err, hadoop.ErrUnavailable) {
		t.Errorf("%s: actual %v, expected %v", what, err, expected)
	}
}

func getError[T any](_ T, err error) error { return err }
