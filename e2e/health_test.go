package e2e_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/daemon/daemontest"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/testenv"
)

// invalidDescriptor is rejected without a cluster, so it gets a receipt and a flag.
const invalidDescriptor = "maper = 'M'\n"

// monitoredService is an offline service with a status page and a systemd watchdog.
type monitoredService struct {
	*testService
	namespace    *mountNamespace
	address      string
	notifySocket *net.UnixConn
}

func newMonitoredService(t *testing.T) *monitoredService {
	s := &monitoredService{testService: newOfflineService(t), address: daemontest.ReserveAddress(t)}
	s.clusterTable = fmt.Sprintf("listen = %q\n%s", s.address, s.clusterTable)
	s.namespace = newMountNamespace(s.testService)
	s.notifySocket = require.Value(net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(s.dir, "notify")}))(t)
	t.Cleanup(func() { s.notifySocket.Close() })
	s.prepareCommand = func(cmd *exec.Cmd) {
		s.namespace.enter(cmd).Env = append(cmd.Env, "NOTIFY_SOCKET="+s.notifySocket.LocalAddr().String(), "WATCHDOG_USEC=3000000")
	}
	return s
}

func (s *monitoredService) fetchPage(path string) (status int, body string) {
	s.t.Helper()
	return httpGet(s.t, "http://"+s.address+path)
}

// waitForWatchdogPing discards the notifications that are queued, and waits for a new ping.
func (s *monitoredService) waitForWatchdogPing() {
	s.t.Helper()
	message := make([]byte, 1024)
	for err := error(nil); err == nil; {
		require.NoError(s.t, s.notifySocket.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
		_, err = s.notifySocket.Read(message)
	}
	clear(message)
	require.NoError(s.t, s.notifySocket.SetReadDeadline(time.Now().Add(waitTimeout)))
	for !bytes.HasPrefix(message, []byte("WATCHDOG=1")) {
		require.Value(s.notifySocket.Read(message))(s.t)
	}
}

// listDoctorFailures returns doctor's failures on this host; the cluster's are expected.
func (s *monitoredService) listDoctorFailures() string {
	output, _ := s.namespace.enter(s.newCommand("doctor", "--here")).CombinedOutput() // the cluster is down
	hostSection, _, _ := strings.Cut(string(output), "cluster main")
	_, failures, _ := strings.Cut(hostSection, "FAIL")
	return failures
}

// waitForHealth waits for /healthz, and then compares the metric and doctor. No expectedWords means healthy.
func (s *monitoredService) waitForHealth(check, path string, expectedWords ...string) {
	s.t.Helper()
	expectedStatus, expectedGauge := http.StatusOK, 1
	if len(expectedWords) > 0 {
		expectedStatus, expectedGauge, expectedWords = http.StatusServiceUnavailable, 0, append(expectedWords, path)
	}
	waitUntil(s.t, func() string {
		if status, body := s.fetchPage("/healthz"); status != expectedStatus || !containsAll(body, expectedWords...) {
			return fmt.Sprintf("/healthz = %d %s, expected %d %q", status, body, expectedStatus, expectedWords)
		}
		return ""
	})
	metric := fmt.Sprintf("jobdrop_storage_healthy{check=%q,path=%q} %d", check, path, expectedGauge)
	if _, body := s.fetchPage("/metrics"); !strings.Contains(body, metric) {
		s.t.Errorf("/metrics lacks %s:\n%s", metric, body)
	}
	if _, body := s.fetchPage("/overview.json"); !containsAll(body, expectedWords...) {
		s.t.Errorf("/overview.json lacks %q:\n%s", expectedWords, body)
	}
	if failures := s.listDoctorFailures(); !containsAll(failures, expectedWords...) || len(expectedWords) == 0 && failures != "" {
		s.t.Errorf("doctor's failures = %q, expected %q", failures, expectedWords)
	}
}

func TestHealthFollowsFreeSpaceAndMountFlags(t *testing.T) {
	t.Parallel()
	s := newMonitoredService(t)
	s.namespace.mountSmallFileSystem(s.stateDir)
	s.namespace.mountSmallFileSystem(s.dropDir)
	s.startDaemon()
	s.waitForHealth("drop", s.dropDir)
	for check, dir := range map[string]string{"state_dir": s.stateDir, "drop": s.dropDir} {
		freeSpace := s.namespace.fillFileSystem(dir)
		s.waitForHealth(check, dir, "no space left", "free space")
		s.waitForWatchdogPing()
		freeSpace()
		s.waitForHealth(check, dir)
	}
	s.namespace.runCommand("mount", "-o", "remount,bind,ro", s.dropDir)
	s.waitForHealth("drop", s.dropDir, "read-only", "remount")
	s.namespace.runCommand("mount", "-o", "remount,bind,rw", s.dropDir)
	s.waitForHealth("drop", s.dropDir)

	// A probe file would change the directory's modification time.
	before := require.Value(os.Stat(s.namespace.translatePath(s.dropDir)))(t).ModTime()
	time.Sleep(20 * time.Millisecond)
	s.fetchPage("/healthz")
	if after := require.Value(os.Stat(s.namespace.translatePath(s.dropDir)))(t).ModTime(); !after.Equal(before) {
		t.Error("a health check of an idle daemon wrote to the drop directory")
	}
}

func TestHealthReportsDamagedJournalPage(t *testing.T) {
	t.Parallel()
	s := newMonitoredService(t)
	s.startDaemon().stopDaemon() // moves every page from the write-ahead log to the database file
	s.startDaemon()
	path := filepath.Join(s.stateDir, "journal.db")
	s.waitForHealth("journal", path)

	const pageSize = 4096
	database := require.Value(os.OpenFile(path, os.O_RDWR, 0))(t)
	defer database.Close()
	// Page 5 is the root of the table of runs.
	original, offset := make([]byte, pageSize), int64(4*pageSize)
	require.Value(database.ReadAt(original, offset))(t)
	require.Value(database.WriteAt(bytes.Repeat([]byte{0xa5}, pageSize), offset))(t)
	s.waitForHealth("journal", path, "is damaged", "stop the daemon")
	s.waitForWatchdogPing()
	require.Value(database.WriteAt(original, offset))(t)
	s.waitForHealth("journal", path)
}

func TestMissingDropIsServedWhenItAppears(t *testing.T) {
	t.Parallel()
	s := newMonitoredService(t)
	lateDrop := filepath.Join(s.dir, "late")
	s.dropKeys = append(s.dropKeys, fmt.Sprintf("[[drop]]\ndir = %q\nuser = 'late'\nsettle = '100ms'", lateDrop))
	s.startDaemon()
	s.writeDropFile("first.job.toml", invalidDescriptor)
	s.waitForError("first", bundle.Rejected, fault.UnknownKey)
	for range 2 {
		s.waitForHealth("drop", lateDrop, "no such file", "install -d")
		writeFile(t, filepath.Join(lateDrop, "second.job.toml"), invalidDescriptor, 0o644)
		waitForFile(t, filepath.Join(lateDrop, "second.failed"))
		s.waitForHealth("drop", lateDrop)
		require.NoError(t, os.RemoveAll(lateDrop))
	}
}

func TestFloodFailsNeitherHealthNorWatchdog(t *testing.T) {
	t.Parallel()
	s := newMonitoredService(t)
	s.startDaemon()
	for i := range 4000 {
		s.writeDropFile(fmt.Sprintf("bundle%d.job.toml", i), invalidDescriptor)
	}
	for range 3 {
		if status, body := s.fetchPage("/healthz"); status != http.StatusOK {
			t.Errorf("/healthz = %d %s", status, body)
		}
		s.waitForWatchdogPing()
	}
	if strings.Contains(s.readLog(), "no progress") {
		t.Error("the daemon withheld a watchdog ping")
	}
}

func TestStateDirOnFUSEIsRefused(t *testing.T) {
	t.Parallel()
	testenv.RequireRoot(t) // for /dev/fuse
	s := newMonitoredService(t)
	mountPoint, backingDir := filepath.Join(s.dir, "fuse"), t.TempDir()
	writeFile(t, filepath.Join(backingDir, "mounted"), "", 0o644)
	require.NoError(t, os.Mkdir(mountPoint, 0o755))
	s.startProcess(s.namespace.newCommand(testenv.RequireProgram(t, "bindfs"), "-f", backingDir, mountPoint))
	waitForFile(t, s.namespace.translatePath(filepath.Join(mountPoint, "mounted")))
	s.stateDir = filepath.Join(mountPoint, "not", "created")

	expectedWords := []string{"state_dir " + s.stateDir, "not known to be local", "ext4"}
	if failures := s.listDoctorFailures(); !containsAll(failures, expectedWords...) {
		t.Fatalf("doctor's failures = %q, expected %q", failures, expectedWords)
	}
	if output, err := s.namespace.enter(s.newCommand("run")).CombinedOutput(); err == nil || !containsAll(string(output), expectedWords...) {
		t.Errorf("run: %v: %s", err, output)
	}
}
