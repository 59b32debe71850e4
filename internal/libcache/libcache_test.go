package libcache_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/libcache"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func runOnBothClusters(t *testing.T, test func(t *testing.T, fsys hadoop.FileSystem, dir string)) {
	for _, kind := range []sandbox.Kind{sandbox.JobTracker, sandbox.YARN} {
		t.Run(string(kind), func(t *testing.T) {
			cluster := require.Value(connect.Open(t.Context(), connect.Settings{ConfDir: sandboxtest.GetSharedCluster(t, kind).ConfDir}, "nobody"))(t)
			defer cluster.Close()
			test(t, cluster.FS, "/tmp/cache-"+rand.Text())
		})
	}
}

func newLibrary(content string) libcache.Library {
	return libcache.Library{
		SHA256:  fmt.Sprintf("%x", sha256.Sum256([]byte(content))),
		Content: testfiles.NewSectionReader([]byte(content)), Replication: 1,
	}
}

func assertEntries(t *testing.T, fsys hadoop.FileSystem, dir string, contents ...string) {
	t.Helper()
	var actual, expected []string
	require.NoError(t, fsys.List(t.Context(), dir, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		for _, file := range page {
			actual = append(actual, path.Base(file.Path))
		}
		return nil
	}))
	for _, content := range contents {
		expected = append(expected, newLibrary(content).SHA256+".jar")
	}
	if slices.Sort(expected); !slices.Equal(actual, expected) {
		t.Errorf("the cache contains %q, expected %q", actual, expected)
	}
}

// Each Cache simulates a separate daemon. A node rejects a file whose mtime differs from the one in its job's configuration.
func TestConcurrentPublishersShareOneEntry(t *testing.T) {
	runOnBothClusters(t, func(t *testing.T, fsys hadoop.FileSystem, dir string) {
		entries, errs := make([]hadoop.FileInfo, 8), make([]error, 8)
		var publishers sync.WaitGroup
		for i := range entries {
			publishers.Go(func() {
				entries[i], _, errs[i] = libcache.New(fsys, dir).GetOrUpload(t.Context(), newLibrary("shared"))
			})
		}
		publishers.Wait()
		published, cached, err := libcache.New(fsys, dir).GetOrUpload(t.Context(), newLibrary("shared"))
		if require.NoError(t, err); !cached {
			t.Error("the library was uploaded again")
		}
		for i, entry := range entries {
			if require.NoError(t, errs[i]); entry.Path != published.Path || !entry.Modified.Equal(published.Modified) {
				t.Errorf("one Get returned %+v, but the entry is %+v", entry, published)
			}
		}
		assertEntries(t, fsys, dir, "shared")
	})
}

func TestOnlyGetPublishesPreparedUpload(t *testing.T) {
	runOnBothClusters(t, func(t *testing.T, fsys hadoop.FileSystem, dir string) {
		cache := libcache.New(fsys, dir)
		require.NoError(t, cache.PrepareUpload(t.Context(), newLibrary("accepted")))
		require.NoError(t, cache.PrepareUpload(t.Context(), newLibrary("rejected")))
		require.NoError(t, cache.DiscardUpload(t.Context(), newLibrary("rejected").SHA256))
		_, cached, err := cache.GetOrUpload(t.Context(), newLibrary("accepted"))
		if require.NoError(t, err); cached {
			t.Error("a new library was reported as cached")
		}
		assertEntries(t, fsys, dir, "accepted")
	})
}

func TestSweepKeepsRecentAndUsedEntries(t *testing.T) {
	runOnBothClusters(t, func(t *testing.T, fsys hadoop.FileSystem, dir string) {
		cache := libcache.New(fsys, dir)
		for _, content := range []string{"needed", "unused"} {
			_, _, err := cache.GetOrUpload(t.Context(), newLibrary(content))
			require.NoError(t, err)
		}
		require.NoError(t, cache.PrepareUpload(t.Context(), newLibrary("stray")))
		isInUse := func(digest string) bool { return digest == newLibrary("needed").SHA256 }
		require.NoError(t, cache.DeleteExpired(t.Context(), isInUse, time.Now().Add(libcache.Retention-time.Hour)))
		assertEntries(t, fsys, dir, "needed", "unused")
		require.NoError(t, cache.DeleteExpired(t.Context(), isInUse, time.Now().Add(libcache.Retention+time.Hour)))
		assertEntries(t, fsys, dir, "needed")
	})
}
