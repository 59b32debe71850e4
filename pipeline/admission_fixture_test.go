package pipeline_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/testfiles"
	"github.com/jobdrop/jobdrop/pipeline"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

const (
	// shortSettle is the fixture's settle, and shortGiveUp the give_up of a test that waits for it.
	shortSettle = 150 * time.Millisecond
	shortGiveUp = 2 * shortSettle

	plainJob = "mapper = \"app.Map\"\ninput = \"/in\"\noutput = \"/out\"\n"
	dataJob  = "mapper = \"app.Map\"\ninput = \"./words.txt\"\noutput = \"/out\"\n"
)

// admissionFixture is a drop whose cluster is down. An accepted run stays queued, with
// the digests of its files in the receipt, until the test ends it in the journal.
type admissionFixture struct {
	t        *testing.T
	stateDir string
	drop     settings.Drop
	journal  *journal.Journal
	service  *pipeline.Service
}

// runParallelCases runs cases concurrently, whatever the number of cores: they mostly wait.
func runParallelCases(t *testing.T, cases map[string]func(*admissionFixture)) {
	t.Parallel()
	var all errgroup.Group
	all.SetLimit(12) // a user has 128 inotify instances
	for name, test := range cases {
		all.Go(func() error {
			t.Run(name, func(t *testing.T) { test(newAdmissionFixture(t)) })
			return nil
		})
	}
	_ = all.Wait()
}

func newAdmissionFixture(t *testing.T) *admissionFixture {
	dir := t.TempDir()
	f := &admissionFixture{t: t, stateDir: filepath.Join(dir, "state")}
	// A port that is bound and not listened on refuses every call, and stays ours.
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(f.t, err)
	require.NoError(f.t, unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(socket)
	require.NoError(f.t, err)
	refusingAddress := fmt.Sprintf("127.0.0.1:%d", bound.(*unix.SockaddrInet4).Port)
	f.drop = settings.Drop{
		Dir: filepath.Join(dir, "drop"), User: "etl", Conf: conf.New(), Settle: shortSettle, GiveUp: time.Minute, MaxRunning: 10,
		Cluster: settings.Cluster{Name: "main", Settings: connect.Settings{FS: "hdfs://" + refusingAddress, JobTracker: refusingAddress}},
	}
	require.NoError(f.t, os.Mkdir(f.drop.Dir, 0o755))
	t.Cleanup(func() {
		f.shutDown()
		_ = unix.Close(socket)
	})
	return f
}

func (f *admissionFixture) tryStart() (err error) {
	if f.journal == nil {
		if f.journal, err = journal.Open(f.t.Context(), f.stateDir); err != nil {
			return err
		}
	}
	f.service, err = pipeline.Start(f.t.Context(), pipeline.Options{
		StateDir: f.stateDir, Journal: f.journal, Drops: []settings.Drop{f.drop}, Log: slog.New(slog.NewTextHandler(f.t.Output(), nil)), Observer: &recordingObserver{},
	})
	return err
}

func (f *admissionFixture) startService() *admissionFixture {
	f.t.Helper()
	require.NoError(f.t, f.tryStart())
	return f
}

func (f *admissionFixture) stopService() {
	if f.service != nil {
		f.service.Stop()
		f.service = nil
	}
}

func (f *admissionFixture) shutDown() {
	if f.stopService(); f.journal != nil {
		require.NoError(f.t, f.journal.Close())
		f.journal = nil
	}
}

func (f *admissionFixture) restartService() {
	f.shutDown()
	f.startService()
}

// editRun changes the run that a name shows, and leaves the service stopped.
func (f *admissionFixture) editRun(name string, change func(*journal.Run)) {
	f.t.Helper()
	f.stopService()
	record, err := f.journal.GetBundle(f.t.Context(), f.drop.Dir, name)
	require.NoError(f.t, err)
	run, err := f.journal.GetRun(f.t.Context(), record.Run)
	require.NoError(f.t, err)
	change(run)
	require.NoError(f.t, f.journal.SaveRun(f.t.Context(), run, safedir.Volatile))
}

func setFinalState(state bundle.State) func(*journal.Run) {
	return func(run *journal.Run) {
		run.State, run.Reason, run.Times.Finished = state, "", time.Now()
		run.GetAttempt().Outcome, run.Closed = state, true
		if state != bundle.Succeeded {
			run.Error = fault.New(fault.JobFailed, "it failed")
		}
	}
}

// finishRun ends a name's run as a cluster would have, and waits for the flag.
func (f *admissionFixture) finishRun(name string, state bundle.State) {
	f.t.Helper()
	f.editRun(name, setFinalState(state))
	time.Sleep(10 * time.Millisecond) // a tick of the file system's clock
	f.startService().waitForOutcome(name, state, "")
}

// submitRun makes a name's run one that the cluster has accepted.
func (f *admissionFixture) submitRun(name string) {
	f.t.Helper()
	f.editRun(name, func(run *journal.Run) {
		run.GetAttempt().Job, run.State = &journal.Launch{Phase: journal.Accepted}, bundle.Submitted
	})
	f.startService().waitForState(name, bundle.Submitted)
}

// runToSuccess starts the service with a bundle wc, and lets its run succeed.
func (f *admissionFixture) runToSuccess(files fileTree, markerNames ...string) *admissionFixture {
	f.t.Helper()
	f.sendFiles(files, markerNames...).startService().waitUntilAccepted("wc", 1)
	f.finishRun("wc", bundle.Succeeded)
	return f
}

func (f *admissionFixture) getPath(name string) string { return filepath.Join(f.drop.Dir, name) }

func (f *admissionFixture) hasFile(name string) bool {
	_, err := os.Lstat(f.getPath(name))
	return err == nil
}

func (f *admissionFixture) readFile(name string) string {
	f.t.Helper()
	content, err := os.ReadFile(f.getPath(name))
	require.NoError(f.t, err)
	return string(content)
}

// writeFile makes sure that each file has a later ctime than the one before it.
func (f *admissionFixture) writeFile(name, content string) {
	f.t.Helper()
	time.Sleep(10 * time.Millisecond)
	testfiles.Write(f.t, f.getPath(name), content)
}

// overwriteKeepingMtime writes in place and keeps the mtime, as scp -p does with a file whose source has kept its own.
func (f *admissionFixture) overwriteKeepingMtime(name, content string) {
	f.t.Helper()
	old, err := os.Stat(f.getPath(name))
	require.NoError(f.t, err)
	f.writeFile(name, content)
	require.NoError(f.t, os.Chtimes(f.getPath(name), old.ModTime(), old.ModTime()))
}

// writeAndKeepOpen writes a file and leaves it open.
func (f *admissionFixture) writeAndKeepOpen(name, content string) *os.File {
	f.t.Helper()
	file, err := os.Create(f.getPath(name))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = file.Close() })
	_, err = file.WriteString(content)
	require.NoError(f.t, err)
	return file
}

func (f *admissionFixture) removeFiles(names ...string) {
	f.t.Helper()
	for _, name := range names {
		require.NoError(f.t, os.RemoveAll(f.getPath(name)))
	}
}

// fileTree maps paths to contents.
type fileTree map[string]string

// sendFiles writes files, descriptors last, and then each name's marker.
func (f *admissionFixture) sendFiles(files fileTree, markerNames ...string) *admissionFixture {
	f.t.Helper()
	for _, descriptors := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if strings.Contains(strings.ToLower(name), "job.") == descriptors {
				f.writeFile(name, files[name])
			}
		}
	}
	for _, name := range markerNames {
		f.writeFile(name+".ready", "")
	}
	return f
}

func (files fileTree) buildZip() string {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry, _ := writer.CreateHeader(&zip.FileHeader{Name: name}) // writes to a buffer cannot fail
		_, _ = entry.Write([]byte(files[name]))
	}
	_ = writer.Close()
	return packed.String()
}

// buildAppJar returns a jar with the mapper, which nothing reads before the cluster is up.
func buildAppJar(version string) string { return fileTree{"app/Map.class": version}.buildZip() }

func buildLooseBundle() fileTree {
	return fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": plainJob}
}
func buildDataBundle() fileTree {
	return fileTree{"wc.jar": buildAppJar("v1"), "wc.job.toml": dataJob, "words.txt": "monday"}
}
func buildArchive(descriptor string) string {
	return fileTree{"app.jar": buildAppJar("v1"), "job.toml": descriptor}.buildZip()
}

func computeSHA256(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func (f *admissionFixture) readReceipt(name string) *bundle.Receipt {
	f.t.Helper()
	receipt := &bundle.Receipt{}
	if info, err := os.Lstat(f.getPath(name + ".receipt.json")); err != nil || !info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Nlink > 1 {
		return receipt // none yet, or what a test has put there
	}
	if text, err := os.ReadFile(f.getPath(name + ".receipt.json")); err == nil {
		require.NoError(f.t, json.Unmarshal(text, receipt))
	}
	return receipt
}

func (f *admissionFixture) waitUntil(caseName string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			receipts, _ := filepath.Glob(f.getPath("*.receipt.json"))
			for _, receipt := range receipts {
				f.t.Log(f.readFile(filepath.Base(receipt)))
			}
			f.t.Fatalf("timed out waiting for %s", caseName)
		}
	}
}

// waitForState waits for a state, and for each of parts in its reason, notice or error.
func (f *admissionFixture) waitForState(name string, state bundle.State, parts ...string) (receipt *bundle.Receipt) {
	f.t.Helper()
	f.waitUntil(fmt.Sprintf("%s to be %s %q", name, state, parts), func() bool {
		receipt = f.readReceipt(name)
		text := fmt.Sprint(receipt.Reason, receipt.Notice, receipt.Error)
		return receipt.State == state && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
	return receipt
}

// assertWaiting checks that a name stays waiting, with no flag.
func (f *admissionFixture) assertWaiting(name string, parts ...string) {
	f.t.Helper()
	f.waitForState(name, bundle.Waiting, parts...)
	f.waitUntilReconciled()
	if state := f.readReceipt(name).State; state != bundle.Waiting || f.hasFile(name+".succeeded") || f.hasFile(name+".failed") {
		f.t.Fatalf("%s is %s, expected waiting with no flag", name, state)
	}
	f.waitForState(name, bundle.Waiting, parts...)
}

// waitUntilReconciled must precede every assertion that something has not happened.
func (f *admissionFixture) waitUntilReconciled() {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 30*time.Second)
	defer cancel()
	require.NoError(f.t, f.service.WaitUntilReconciled(ctx))
}

// waitForOutcome waits for a final state and its flag alone.
func (f *admissionFixture) waitForOutcome(name string, state bundle.State, code fault.Code, parts ...string) *bundle.Receipt {
	f.t.Helper()
	receipt, flag, other := f.waitForState(name, state, parts...), name+".failed", name+".succeeded"
	if state == bundle.Succeeded {
		flag, other = other, flag
	}
	f.waitUntil(flag, func() bool { return f.hasFile(flag) })
	if f.hasFile(other) || !strings.HasPrefix(f.readFile(flag), "state="+string(state)) || code != "" && receipt.Error.Code != code {
		f.t.Fatalf("expected %s %s; the flag says %s", state, code, f.readFile(flag))
	}
	return receipt
}

// waitUntilAccepted waits until a name shows a queued run of that number.
func (f *admissionFixture) waitUntilAccepted(name string, run int64) (receipt *bundle.Receipt) {
	f.t.Helper()
	f.waitUntil(fmt.Sprintf("%s to be queued as run %d", name, run), func() bool {
		receipt = f.readReceipt(name)
		return receipt.State == bundle.Queued && receipt.Run == run
	})
	if f.hasFile(name+".succeeded") || f.hasFile(name+".failed") {
		f.t.Fatalf("%s is queued beside a flag", name)
	}
	return receipt
}

// assertRunCount checks how many runs there have been, once every change has been processed.
func (f *admissionFixture) assertRunCount(expected int) []*journal.Run {
	f.t.Helper()
	f.waitUntilReconciled()
	all, err := f.journal.ListRuns(f.t.Context(), journal.Filter{})
	require.NoError(f.t, err)
	if len(all) != expected {
		f.t.Fatalf("there have been %d runs, expected %d", len(all), expected)
	}
	return all
}

// assertSucceededOnce checks that wc has run just once, and that its receipt still shows that run.
func (f *admissionFixture) assertSucceededOnce() {
	f.t.Helper()
	f.assertRunCount(1)
	f.waitForOutcome("wc", bundle.Succeeded, "")
	f.assertRunCount(1)
}

func (f *admissionFixture) assertDigest(file *bundle.File, content string) {
	f.t.Helper()
	if file == nil || file.SHA256 != computeSHA256(content) {
		f.t.Fatalf("the run has %+v, expected the digest %s", file, computeSHA256(content))
	}
}
