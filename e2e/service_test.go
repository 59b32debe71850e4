package e2e_test

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// testService is one installation of jobdrop with one drop. Its fields may be changed before startDaemon.
type testService struct {
	t        *testing.T
	cluster  *sandbox.Cluster
	user     string // a unique Hadoop user, so that tests share no cache or staging area
	dir      string
	dropDir  string
	stateDir string

	clusterTable   string              // [cluster.main] and its keys
	dropKeys       []string            // lines of the [[drop]] table, besides dir and user
	prepareCommand func(cmd *exec.Cmd) // changes how the daemon is started

	daemon       *exec.Cmd
	exited       chan struct{}
	hadoopClient *hadoop.Cluster
}

// newTestService creates a service whose daemon is not started. settle is 300 ms unless dropKeys sets it.
func newTestService(t *testing.T, c *sandbox.Cluster, dropKeys ...string) *testService {
	t.Helper()
	dir := require.Value(os.MkdirTemp(buildDir, "site-"))(t) //nolint:usetesting // other Unix users need access to it
	s := &testService{
		t: t, cluster: c, user: "u" + strings.ToLower(rand.Text()[:8]), dropKeys: dropKeys,
		dir: dir, dropDir: filepath.Join(dir, "drop"), stateDir: filepath.Join(dir, "state"),
		clusterTable: readFile(t, filepath.Join(c.Dir, "jobdrop.toml")),
	}
	if !slices.ContainsFunc(dropKeys, func(key string) bool { return strings.HasPrefix(key, "settle") }) {
		s.dropKeys = append(s.dropKeys, `settle = "300ms"`)
	}
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, os.Mkdir(s.dropDir, 0o755))
	t.Cleanup(func() {
		s.killDaemon()
		if t.Failed() {
			log := s.readLog()
			t.Logf("the daemon's log ends:\n%s", log[max(0, len(log)-6000):])
			s.killJobs()
		}
		_ = os.RemoveAll(dir)
	})
	return s
}

// writeConfig writes the configuration and returns its path.
func (s *testService) writeConfig() string {
	s.t.Helper()
	file := filepath.Join(s.dir, "config.toml")
	text := fmt.Sprintf("state_dir = %q\n%s\n[[drop]]\ndir = %q\nuser = %q\n%s\n", s.stateDir, s.clusterTable, s.dropDir, s.user, strings.Join(s.dropKeys, "\n"))
	writeFile(s.t, file, text, 0o644)
	return file
}

// newCommand prepares a run of the binary with no java on its PATH.
func (s *testService) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(getBinaryPath(s.t), append(args, "-c", s.writeConfig())...) //nolint:noctx // killDaemon ends it
	cmd.Env = []string{"PATH=/nonexistent", "SECRET_OF_THE_DAEMON=swordfish"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// startDaemon runs the daemon and returns when it is ready.
func (s *testService) startDaemon() *testService {
	s.t.Helper()
	log := require.Value(os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))(s.t)
	defer log.Close()
	readyCount := strings.Count(s.readLog(), "msg=ready")
	daemon, exited := s.newCommand("run"), make(chan struct{})
	daemon.Stdout, daemon.Stderr = log, log
	if s.prepareCommand != nil {
		s.prepareCommand(daemon)
	}
	require.NoError(s.t, daemon.Start())
	s.daemon, s.exited = daemon, exited
	go func() {
		_ = daemon.Wait() // stopDaemon reads the exit code
		close(exited)
	}()
	waitUntil(s.t, func() string {
		s.requireDaemonAlive()
		if strings.Count(s.readLog(), "msg=ready") == readyCount {
			return "the daemon is not ready"
		}
		return ""
	})
	return s
}

func (s *testService) requireDaemonAlive() {
	s.t.Helper()
	select {
	case <-s.exited:
		s.t.Fatalf("the daemon has exited: %v", s.daemon.ProcessState)
	default:
	}
}

func (s *testService) signalAndWait(sig syscall.Signal) {
	if s.daemon != nil {
		_ = s.daemon.Process.Signal(sig) // it may have exited
		<-s.exited
	}
}

func (s *testService) killDaemon() { s.signalAndWait(syscall.SIGKILL) }

func (s *testService) stopDaemon() {
	s.t.Helper()
	if s.signalAndWait(syscall.SIGTERM); !s.daemon.ProcessState.Success() {
		s.t.Fatalf("the daemon did not stop cleanly: %v", s.daemon.ProcessState)
	}
}

func (s *testService) readLog() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // empty before the first start
	return string(log)
}

func (s *testService) getDropPath(name string) string { return filepath.Join(s.dropDir, name) }

func (s *testService) hasDropFile(name string) bool {
	_, err := os.Lstat(s.getDropPath(name))
	return err == nil
}

func (s *testService) readDropFile(name string) string {
	s.t.Helper()
	return readFile(s.t, s.getDropPath(name))
}

// writeDropFile writes a file in place in the drop directory.
func (s *testService) writeDropFile(name, content string) {
	s.t.Helper()
	writeFile(s.t, s.getDropPath(name), content, 0o644)
}

// files maps paths to contents.
type files map[string]string

// sendFiles writes content into the drop directory, and then a marker for each of bundleNames.
func (s *testService) sendFiles(content files, bundleNames ...string) {
	s.t.Helper()
	for _, name := range slices.Sorted(maps.Keys(content)) {
		s.writeDropFile(name, content[name])
	}
	for _, name := range bundleNames {
		s.writeDropFile(name+".ready", "")
	}
}

// buildZip packs files as a jar or an archive bundle.
func buildZip(t testing.TB, content files) string {
	t.Helper()
	var buffer bytes.Buffer
	writer := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		require.Value(require.Value(writer.Create(name))(t).Write([]byte(content[name])))(t)
	}
	require.NoError(t, writer.Close())
	return buffer.String()
}

// runCommand runs the binary, checks its exit code, and returns its standard output and standard error.
func (s *testService) runCommand(expectedExitCode int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var outBuffer, errBuffer bytes.Buffer
	cmd := s.newCommand(args...)
	cmd.Stdout, cmd.Stderr = &outBuffer, &errBuffer
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != expectedExitCode {
		s.t.Fatalf("jobdrop %v: %v, expected exit code %d\n%s%s", args, err, expectedExitCode, &outBuffer, &errBuffer)
	}
	return outBuffer.String(), errBuffer.String()
}

// sendArchive deletes the flags of name and writes its archive.
func (s *testService) sendArchive(name, archive string) {
	s.t.Helper()
	s.deleteFlags(name)
	s.writeDropFile(name+".job.zip", archive)
}

func computeSHA256(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
