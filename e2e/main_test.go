// Package e2e_test tests the built binary against real Hadoop clusters.
package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// waitTimeout bounds every wait. It is long because all jobs share a few cores.
var waitTimeout = func() time.Duration {
	if timeout, err := time.ParseDuration(os.Getenv("JOBDROP_TEST_TIMEOUT")); err == nil {
		return timeout
	}
	return 8 * time.Minute
}()

// buildDir holds the artifacts that all tests share. Other Unix users can read it.
var buildDir string

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		return // even the tests with no cluster build the binary, and some need root
	}
	var err error
	if buildDir, err = os.MkdirTemp("", "jobdrop-e2e-"); err == nil {
		err = os.Chmod(buildDir, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	sandboxtest.Main(m)
}

var buildBinary = sync.OnceValues(func() (string, error) {
	if binary := os.Getenv("JOBDROP_BINARY"); binary != "" {
		return binary, nil
	}
	binary := filepath.Join(buildDir, "jobdrop")
	build := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-o", binary, "../cmd/jobdrop")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := sandbox.RunCommand(build)
	return binary, err
})

func getBinaryPath(t testing.TB) string {
	t.Helper()
	return require.Value(buildBinary())(t)
}

// clusterKinds are the cluster kinds that the tests cover. JOBDROP_KIND replaces them with one kind.
var clusterKinds = func() []sandbox.Kind {
	if kind := os.Getenv("JOBDROP_KIND"); kind != "" {
		return []sandbox.Kind{sandbox.Kind(kind)}
	}
	return []sandbox.Kind{sandbox.JobTracker, sandbox.YARN}
}()

// forEachKind runs test as a parallel subtest for each of clusterKinds.
func forEachKind(t *testing.T, test func(*testing.T, sandbox.Kind)) {
	t.Parallel()
	for _, kind := range clusterKinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// forEachSharedCluster is forEachKind on the shared clusters.
func forEachSharedCluster(t *testing.T, test func(*testing.T, *sandbox.Cluster)) {
	forEachKind(t, func(t *testing.T, kind sandbox.Kind) { test(t, sandboxtest.GetSharedCluster(t, kind)) })
}

// getDefaultCluster returns a shared cluster for a test that does not depend on the cluster's kind.
// Unless JOBDROP_KIND is set it is the JobTracker, whose jobs start fastest.
func getDefaultCluster(t testing.TB) *sandbox.Cluster {
	t.Helper()
	return sandboxtest.GetSharedCluster(t, clusterKinds[0])
}

type cacheEntry struct {
	sync.Mutex
	value string
}

var buildCache sync.Map

// buildOnce caches the result of build under key. If build fails its test, the next caller retries.
func buildOnce(key string, build func() string) string {
	found, _ := buildCache.LoadOrStore(key, &cacheEntry{})
	m := found.(*cacheEntry)
	m.Lock()
	defer m.Unlock()
	if m.value == "" {
		m.value = build()
	}
	return m.value
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	return string(require.Value(os.ReadFile(name))(t))
}

func writeFile(t testing.TB, name, content string, perm os.FileMode) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(content), perm))
}

// waitUntil polls check until it returns "". After waitTimeout it fails t with the last result.
func waitUntil(t testing.TB, check func() (unmetCondition string)) {
	t.Helper()
	// The interval grows, so that long waits leave the CPU to the cluster.
	for start := time.Now(); ; time.Sleep(min(20*time.Millisecond+time.Since(start)/50, 200*time.Millisecond)) {
		unmetCondition := check()
		if unmetCondition == "" {
			return
		}
		if time.Since(start) > waitTimeout {
			t.Fatalf("timed out waiting: %s", unmetCondition)
		}
	}
}

func waitForFile(t *testing.T, path string) {
	t.Helper()
	waitUntil(t, func() string {
		if _, err := os.Stat(path); err != nil {
			return err.Error()
		}
		return ""
	})
}

func httpGet(t testing.TB, url string) (status int, body string) {
	t.Helper()
	request := require.Value(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(require.Value(io.ReadAll(response.Body))(t))
}
