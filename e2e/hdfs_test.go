package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// getHadoopClient returns a direct connection to the cluster as the drop's user.
func (s *testService) getHadoopClient() *hadoop.Cluster {
	s.t.Helper()
	if s.hadoopClient == nil {
		s.hadoopClient = s.connectAs(s.user)
	}
	return s.hadoopClient
}

// connectAs connects as user. With Kerberos, a user that has no keytab is impersonated.
func (s *testService) connectAs(user string) *hadoop.Cluster {
	s.t.Helper()
	settings := connect.Settings{ConfDir: s.cluster.ConfDir}
	if s.cluster.Kind == sandbox.SecureYARN {
		login := user
		if _, err := os.Stat(s.cluster.GetKeytabPath(login)); err != nil {
			login = sandbox.ProxyService
		}
		settings.Principal, settings.Keytab, settings.Krb5Conf = s.cluster.GetPrincipal(login), s.cluster.GetKeytabPath(login), s.cluster.Krb5Conf
	}
	client := require.Value(connect.Open(context.WithoutCancel(s.t.Context()), settings, user))(s.t) // also called during cleanup
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// resolveHDFSPath resolves a path as descriptors do: a relative one is in the user's home.
func (s *testService) resolveHDFSPath(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join("/user", s.user, name)
}

func (s *testService) writeHDFSFile(name, content string) {
	s.t.Helper()
	s.makeHDFSDirectory(path.Dir(name))
	reader := io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
	require.Value(s.getHadoopClient().FS.Create(s.t.Context(), s.resolveHDFSPath(name), reader, hadoop.CreateOptions{Perm: 0o644}))(s.t)
}

func (s *testService) existsInHDFS(name string) bool {
	s.t.Helper()
	_, err := s.getHadoopClient().FS.Stat(s.t.Context(), s.resolveHDFSPath(name))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(s.t, err)
	}
	return err == nil
}

// listHDFSDir returns the entries of dir, or none if dir does not exist.
func (s *testService) listHDFSDir(dir string) (children []hadoop.FileInfo) {
	s.t.Helper()
	err := s.getHadoopClient().FS.List(s.t.Context(), s.resolveHDFSPath(dir), hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		children = append(children, page...)
		return nil
	})
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(s.t, err)
	}
	return children
}

func (s *testService) readHDFSFile(name string) string {
	s.t.Helper()
	file := require.Value(s.getHadoopClient().FS.Open(s.t.Context(), s.resolveHDFSPath(name)))(s.t)
	defer file.Close()
	return string(require.Value(io.ReadAll(file))(s.t))
}

// readPartFiles concatenates the part files in dir.
func (s *testService) readPartFiles(dir string) string {
	s.t.Helper()
	var joined strings.Builder
	for _, child := range s.listHDFSDir(dir) {
		if strings.HasPrefix(path.Base(child.Path), "part-") {
			joined.WriteString(s.readHDFSFile(child.Path))
		}
	}
	return joined.String()
}

func (s *testService) getStagingArea() string {
	s.t.Helper()
	return require.Value(s.getHadoopClient().Scheduler.EnsureStagingArea(s.t.Context()))(s.t)
}

func (s *testService) getJobDir(receipt *bundle.Receipt) string {
	s.t.Helper()
	return path.Join(s.getStagingArea(), string(receipt.JobID))
}

// waitForCleanup waits until no job directory or work directory of the user is left.
func (s *testService) waitForCleanup() {
	s.t.Helper()
	area := s.getStagingArea()
	waitUntil(s.t, func() string {
		for _, entry := range append(s.listHDFSDir(area), s.listHDFSDir(area+"/jobdrop/runs")...) {
			if path.Base(entry.Path) != "jobdrop" {
				return fmt.Sprintf("%s has not been deleted", entry.Path)
			}
		}
		return ""
	})
}

func (s *testService) makeHDFSDirectory(name string) {
	s.t.Helper()
	require.NoError(s.t, s.getHadoopClient().FS.Mkdirs(s.t.Context(), s.resolveHDFSPath(name), 0o755))
}

func (s *testService) removeFromHDFS(name string) {
	s.t.Helper()
	require.NoError(s.t, s.getHadoopClient().FS.Remove(s.t.Context(), s.resolveHDFSPath(name)))
}

// assertHDFSOwner checks that user owns the HDFS path name.
func (s *testService) assertHDFSOwner(name, user string) {
	s.t.Helper()
	if owner := require.Value(s.getHadoopClient().FS.Stat(s.t.Context(), s.resolveHDFSPath(name)))(s.t).Owner; owner != user {
		s.t.Errorf("owner of %s = %s, expected %s", name, owner, user)
	}
}

func (s *testService) isJobActive(id hadoop.JobID) bool {
	s.t.Helper()
	return require.Value(s.getHadoopClient().Scheduler.IsJobActive(s.t.Context(), id))(s.t)
}

// assertClusterJobs checks with Hadoop's own client that the user's jobs on the cluster are exactly expected.
func (s *testService) assertClusterJobs(expected ...hadoop.JobID) {
	s.t.Helper()
	var actual []hadoop.JobID
	listing := sandboxtest.RunHadoop(s.t, s.cluster, "job", "-list", "all")
	for _, match := range regexp.MustCompile(`(?m)^\s*(job_\d+_\d+)\s.*\s`+s.user+`\s`).FindAllStringSubmatch(listing, -1) {
		actual = append(actual, hadoop.JobID(match[1]))
	}
	slices.Sort(actual)
	if actual, expected = slices.Compact(actual), slices.Sorted(slices.Values(expected)); !slices.Equal(actual, expected) {
		s.t.Errorf("the cluster has the jobs %v, expected %v", actual, expected)
	}
}

func (s *testService) waitForHDFSFile(name string) {
	s.t.Helper()
	waitUntil(s.t, func() string {
		if !s.existsInHDFS(name) {
			return name + " does not exist in HDFS"
		}
		return ""
	})
}

func (s *testService) waitForJobEnd(id hadoop.JobID) {
	s.t.Helper()
	waitUntil(s.t, func() string {
		if s.isJobActive(id) {
			return string(id) + " is still active"
		}
		return ""
	})
}

// killJobs kills every job that the daemon's log or a receipt names, so that a failed test leaves none on a shared cluster.
func (s *testService) killJobs() {
	text := s.readLog()
	for _, receipt := range require.Value(filepath.Glob(s.getDropPath("*.receipt.json")))(s.t) {
		text += readFile(s.t, receipt)
	}
	ids := regexp.MustCompile(`job_\d+_\d+`).FindAllString(text, -1)
	if len(ids) == 0 {
		return
	}
	scheduler := s.connectAs(s.user).Scheduler
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.t.Context()), 30*time.Second)
	defer cancel()
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if err := scheduler.Kill(ctx, hadoop.JobRef{ID: hadoop.JobID(id), Submitter: s.user}); err != nil {
			s.t.Logf("kill %s: %v", id, err)
		}
	}
}
