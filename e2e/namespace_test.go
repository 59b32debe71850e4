package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/jobdrop/jobdrop/daemon/daemontest"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/testenv"
)

// newOfflineService returns a service whose cluster refuses connections, for tests that submit no job.
func newOfflineService(t *testing.T, dropKeys ...string) *testService {
	t.Helper()
	cluster := &sandbox.Cluster{Dir: t.TempDir()}
	table := fmt.Sprintf("[cluster.main]\nfs = 'hdfs://%s'\njobtracker = '%[1]s'\n", daemontest.ReserveAddress(t))
	writeFile(t, filepath.Join(cluster.Dir, "jobdrop.toml"), table, 0o644)
	return newTestService(t, cluster, dropKeys...)
}

// mountNamespace keeps a test's mounts from the rest of the machine, and ends them with the test.
type mountNamespace struct {
	t       *testing.T
	pid     int      // of the process that keeps it alive
	nsenter []string // the prefix of a command that runs in it
}

// newMountNamespace creates a namespace in which the daemon of s starts.
func newMountNamespace(s *testService) *mountNamespace {
	s.t.Helper()
	unshareFlags, nsenterFlags := []string{"--mount"}, []string{"--mount"}
	if os.Geteuid() != 0 {
		unshareFlags, nsenterFlags = append(unshareFlags, "--map-root-user"), append(nsenterFlags, "--user", "--preserve-credentials")
	}
	holder := exec.CommandContext(s.t.Context(), testenv.RequireProgram(s.t, "unshare"), append(unshareFlags, "sleep", "infinity")...)
	pid := s.startProcess(holder).cmd.Process.Pid
	waitUntil(s.t, func() string {
		if readFile(s.t, fmt.Sprintf("/proc/%d/comm", pid)) != "sleep\n" {
			return "unshare has not created the namespace"
		}
		return ""
	})
	namespace := &mountNamespace{s.t, pid, append([]string{testenv.RequireProgram(s.t, "nsenter"), "--target", fmt.Sprint(pid)}, nsenterFlags...)}
	s.prepareCommand = func(cmd *exec.Cmd) { namespace.enter(cmd) }
	return namespace
}

// enter changes cmd to run in the namespace, under the wrapper command if there is one.
func (n *mountNamespace) enter(cmd *exec.Cmd, wrapper ...string) *exec.Cmd {
	cmd.Path, cmd.Args = n.nsenter[0], slices.Concat(n.nsenter, wrapper, cmd.Args)
	return cmd
}

func (n *mountNamespace) newCommand(args ...string) *exec.Cmd {
	return n.enter(exec.CommandContext(n.t.Context(), args[0], args[1:]...))
}

func (n *mountNamespace) runCommand(args ...string) string {
	n.t.Helper()
	return require.Value(sandbox.RunCommand(n.newCommand(args...)))(n.t)
}

// translatePath returns the path by which the test reaches a path of the namespace.
func (n *mountNamespace) translatePath(path string) string {
	return fmt.Sprintf("/proc/%d/root%s", n.pid, path)
}

const smallFileSystemBytes = 8 << 20

func (n *mountNamespace) mountSmallFileSystem(dir string) {
	n.t.Helper()
	require.NoError(n.t, os.MkdirAll(dir, 0o700))
	n.runCommand("mount", "-t", "tmpfs", "-o", fmt.Sprint("mode=700,size=", smallFileSystemBytes), "small", dir)
}

// fillFileSystem uses up the space of a mountSmallFileSystem until freeSpace is called.
func (n *mountNamespace) fillFileSystem(dir string) (freeSpace func()) {
	n.t.Helper()
	filler := n.translatePath(filepath.Join(dir, ".filler"))
	if err := os.WriteFile(filler, make([]byte, smallFileSystemBytes+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		n.t.Fatalf("writing %s: %v, expected ENOSPC", filler, err)
	}
	return func() { require.NoError(n.t, os.Remove(filler)) }
}
