package pipeline_test

// The lifecycle tests run the service on a fake cluster under testing/synctest. The clock is
// virtual: time.Sleep returns as soon as every goroutine is blocked, so no test depends on load.
// The drop directory and the journal are real files.
//
// The clock stops while a goroutine waits for a sync.Mutex or a sync.Once whose holder is in a
// blocked fake call. If a test hangs, its timeout prints the goroutines.

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

const (
	lifecycleUser = "etl"

	virtualPollInterval = 250 * time.Millisecond
	virtualWaitTimeout  = 5 * time.Minute
	// virtualIdlePeriod covers several rescans and the longest retry delay. What has not happened by then is assumed never to happen.
	virtualIdlePeriod = 20 * time.Second
	// realHangTimeout ends a test whose virtual clock has stopped.
	realHangTimeout = 3 * time.Minute
)

// lifecycleFixture is one drop, its state directory and a fake cluster.
type lifecycleFixture struct {
	t        *testing.T
	rootDir  string
	stateDir string
	drop     settings.Drop
	cluster  *fake.Cluster
	hdfs     *fake.FileSystem // as lifecycleUser, without injected faults
	observer *recordingObserver
	journal  *journal.Journal
	service  *pipeline.Service

	hasCrashed bool
}

type lifecycleCases map[string]func(*lifecycleFixture)

// runLifecycleCases runs each case in parallel with a fixture of its own, whose service is not yet started.
func runLifecycleCases(t *testing.T, cases lifecycleCases) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runWithFixture(t, test)
		})
	}
}

func runWithFixture(t *testing.T, test func(*lifecycleFixture)) {
	defer time.AfterFunc(realHangTimeout, func() {
		debug.SetTraceback("all")
		panic(t.Name() + ": the virtual clock has stopped")
	}).Stop()
	realTime := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(realTime)) // the virtual clock starts in 2000, and ctimes are real
		f := &lifecycleFixture{t: t, rootDir: t.TempDir(), observer: &recordingObserver{}}
		f.stateDir = filepath.Join(f.rootDir, "state")
		f.drop = settings.Drop{
			Dir: filepath.Join(f.rootDir, "drop"), User: lifecycleUser, Conf: conf.New(), Cache: true, MaxRunning: 10,
			Settle: settings.DefaultSettle, GiveUp: settings.DefaultGiveUp, DisableFileEvents: true,
			Cluster: settings.Cluster{
				Name: "main", StreamingJar: filepath.Join(f.rootDir, "hadoop-streaming.jar"),
				Settings: connect.Settings{FS: fake.URI, ResourceManager: "fake.invalid"},
			},
		}
		require.NoError(f.t, os.Mkdir(f.drop.Dir, 0o755))
		require.NoError(f.t, os.WriteFile(f.drop.Cluster.StreamingJar, []byte(streamingJarContent), 0o644))
		f.createCluster(hadoop.Hadoop3)
		defer f.stopService()
		test(f)
	})
}

// createCluster gives the drop a new cluster that has the standard input files and runs runStandardProgram.
func (f *lifecycleFixture) createCluster(generation hadoop.Generation) {
	f.cluster = fake.NewCluster(generation)
	f.t.Cleanup(f.cluster.Close)
	f.cluster.SetProgram(runStandardProgram)
	f.drop.Cluster.Connector, f.hdfs = f.cluster, f.cluster.NewFileSystem(lifecycleUser)
	f.writeHDFS(inputDirectory+"/a.txt", "alpha\n")
	f.writeHDFS(inputDirectory+"/b.txt", "beta\n")
}

func (f *lifecycleFixture) assertEqual(subject string, actual, expected any) {
	f.t.Helper()
	if diff := cmp.Diff(expected, actual, cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("%s (-expected +actual):\n%s", subject, diff)
	}
}

func (f *lifecycleFixture) assertContains(subject, actual, expectedPart string) {
	f.t.Helper()
	if !strings.Contains(actual, expectedPart) {
		f.t.Errorf("%s is %q, expected it to contain %q", subject, actual, expectedPart)
	}
}

// startService does nothing if the service is running.
func (f *lifecycleFixture) startService() {
	f.t.Helper()
	if f.service != nil {
		return
	}
	var err error
	f.journal, err = journal.Open(f.t.Context(), f.stateDir)
	require.NoError(f.t, err)
	f.service, err = pipeline.Start(f.t.Context(), pipeline.Options{
		StateDir: f.stateDir, Journal: f.journal, Drops: []settings.Drop{f.drop},
		Log: slog.New(slog.NewTextHandler(f.t.Output(), nil)), Observer: f.observer,
	})
	require.NoError(f.t, err)
}

func (f *lifecycleFixture) stopService() {
	if f.service != nil {
		f.service.Stop()
	}
	if f.journal != nil {
		require.NoError(f.t, f.journal.Close())
	}
	f.service, f.journal = nil, nil
}

// crashService has the effect of SIGKILL: the cluster is unreachable during
// Stop, and every change that Stop makes to a local file is reverted.
func (f *lifecycleFixture) crashService() {
	synctest.Wait()
	f.hasCrashed = true
	defer f.cluster.Inject(fake.Fault{Err: fake.ErrConnectionRefused}).Remove()
	before := f.readLocalTree(f.rootDir)
	f.stopService()
	after := f.readLocalTree(f.rootDir)
	for name := range after {
		if _, existed := before[name]; !existed {
			require.NoError(f.t, os.RemoveAll(filepath.Join(f.rootDir, name)))
		}
	}
	for name, content := range before {
		if current, exists := after[name]; !exists || current != content {
			f.writeLocalFile(f.rootDir+"/"+name, content)
		}
	}
}

// readRunPhase returns the last phase that the journal holds for the run that name's receipt shows.
// It is the only code in the lifecycle tests that depends on the journal's content.
func (f *lifecycleFixture) readRunPhase(name string) string {
	f.t.Helper()
	synctest.Wait()
	run := require.Value(f.journal.GetRun(f.t.Context(), f.readReceipt(name).Run))(f.t)
	switch {
	case run == nil:
		return "none"
	case run.Closed:
		return "closed"
	case run.State.IsFinal():
		return "final"
	case run.GetAttempt().Output.Swapping:
		return "swapping"
	case run.GetAttempt().Outcome != "":
		return "outcome"
	case run.GetAttempt().Job != nil:
		return string(run.GetAttempt().Job.Phase)
	case run.GetAttempt().Splitter != nil:
		return "splitter " + string(run.GetAttempt().Splitter.Phase)
	}
	return "taken"
}

// readLocalTree returns the content of each file below dir by relative path. A directory has a trailing slash.
func (f *lifecycleFixture) readLocalTree(dir string) map[string]string {
	f.t.Helper()
	files := map[string]string{}
	require.NoError(f.t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		} else if entry.IsDir() {
			files[name+"/"] = ""
			return nil
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

// writeLocalFile creates a directory if path has a trailing slash.
func (f *lifecycleFixture) writeLocalFile(path, content string) {
	f.t.Helper()
	require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	if !strings.HasSuffix(path, "/") {
		require.NoError(f.t, os.WriteFile(path, []byte(content), 0o644))
	}
}

// waitForCtimeTick waits in real time until the kernel's timestamps have advanced, which virtual time does not cause.
func (f *lifecycleFixture) waitForCtimeTick() {
	readCtime := func() int64 {
		var stat unix.Stat_t
		require.NoError(f.t, errors.Join(os.Chmod(f.rootDir, 0o755), unix.Stat(f.rootDir, &stat)))
		return stat.Ctim.Nano()
	}
	for initial := readCtime(); readCtime() == initial; {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: int64(time.Millisecond)}, nil) // the loop repeats after EINTR
	}
}

// uploadFile writes a file into the drop, with a ctime later than that of all other files, and starts the service.
func (f *lifecycleFixture) uploadFile(name, content string) {
	f.t.Helper()
	f.startService()
	synctest.Wait()
	f.waitForCtimeTick()
	f.writeLocalFile(filepath.Join(f.drop.Dir, name), content)
	f.waitForCtimeTick()
}

// uploadBundle uploads files as NAME.job.zip, and waits until the receipt is no longer that of an earlier request.
func (f *lifecycleFixture) uploadBundle(name string, files fileTree) {
	f.t.Helper()
	previous := f.readReceipt(name)
	f.uploadFile(name+".job.zip", files.buildZip())
	f.waitUntil("a new receipt for "+name, func() bool {
		current := f.readReceipt(name)
		return current.Run != previous.Run || !current.Times.Finished.Equal(previous.Times.Finished) || previous.State == "" && current.State != ""
	})
}

// readDropFile returns "" for a missing file.
func (f *lifecycleFixture) readDropFile(name string) string {
	f.t.Helper()
	content, err := os.ReadFile(filepath.Join(f.drop.Dir, name))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(f.t, err)
	}
	return string(content)
}

// readReceipt returns the zero receipt if there is none.
func (f *lifecycleFixture) readReceipt(name string) (receipt bundle.Receipt) {
	f.t.Helper()
	if content := f.readDropFile(name + ".receipt.json"); content != "" {
		require.NoError(f.t, json.Unmarshal([]byte(content), &receipt))
	}
	return receipt
}

func (f *lifecycleFixture) writeHDFS(path, content string) {
	f.t.Helper()
	require.NoError(f.t, f.hdfs.WriteFile(f.t.Context(), path, content))
}

// waitUntil advances the virtual clock until condition holds with the service idle.
func (f *lifecycleFixture) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(virtualWaitTimeout); ; time.Sleep(virtualPollInterval) {
		if synctest.Wait(); condition() {
			return
		} else if time.Now().After(deadline) {
			receipts, _ := fs.Glob(os.DirFS(f.drop.Dir), "*.receipt.json") // the pattern is valid
			for _, name := range receipts {
				f.t.Log(f.readDropFile(name))
			}
			f.t.Fatalf("timeout of %s while waiting for %s", virtualWaitTimeout, description)
		}
	}
}

func (f *lifecycleFixture) waitForHit(injection *fake.Injection) {
	f.t.Helper()
	f.waitUntil("a call that the fault selects", func() bool { return injection.CountHits() > 0 })
}

func (f *lifecycleFixture) waitForIdlePeriod() {
	time.Sleep(virtualIdlePeriod)
	synctest.Wait()
}

// waitForState waits for a state that is not final, with reasonPart in the receipt's reason, and requires that no flag exists.
func (f *lifecycleFixture) waitForState(name string, state bundle.State, reasonPart string) (receipt bundle.Receipt) {
	f.t.Helper()
	f.waitUntil(name+" to be "+string(state)+" "+reasonPart, func() bool {
		receipt = f.readReceipt(name)
		return receipt.State.IsFinal() || receipt.State == state && strings.Contains(receipt.Reason, reasonPart)
	})
	if flags := f.readDropFile(name+".succeeded") + f.readDropFile(name+".failed"); receipt.State != state || flags != "" {
		f.t.Fatalf("%s is %s with flags %q, expected %s and no flag", name, receipt.State, flags, state)
	}
	return receipt
}

// waitForOutcome waits for a final receipt, and requires its state, its error code and the one matching flag.
func (f *lifecycleFixture) waitForOutcome(name string, state bundle.State, code fault.Code) (receipt bundle.Receipt) {
	f.t.Helper()
	f.waitUntil("the final receipt of "+name, func() bool {
		receipt = f.readReceipt(name)
		return receipt.State.IsFinal()
	})
	var actualCode fault.Code
	if receipt.Error != nil {
		actualCode = receipt.Error.Code
	}
	if receipt.State != state || actualCode != code {
		f.t.Fatalf("%s ended as %s %s, expected %s %s: %v", name, receipt.State, actualCode, state, code, receipt.Error)
	}
	flag, otherFlag := name+".failed", name+".succeeded"
	if state == bundle.Succeeded {
		flag, otherFlag = otherFlag, flag
	}
	f.assertContains(flag, f.readDropFile(flag), "state="+string(state)+"\n")
	f.assertEqual(otherFlag, f.readDropFile(otherFlag), "")
	return receipt
}

func (f *lifecycleFixture) waitForSuccess(name string) bundle.Receipt {
	f.t.Helper()
	return f.waitForOutcome(name, bundle.Succeeded, "")
}

// listSubmittedJobs returns the jobs that the service submitted, without splitters and drivers' children.
func (f *lifecycleFixture) listSubmittedJobs() (jobs []*fake.Job) {
	for _, job := range f.cluster.ListJobs() {
		if !job.Child && !job.IsSplitter() {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// assertJobCount requires, after an idle period, that expectedCount jobs were accepted and that none was submitted twice.
func (f *lifecycleFixture) assertJobCount(expectedCount int) {
	f.t.Helper()
	f.waitForIdlePeriod()
	acceptedCounts := map[string]int{}
	for _, job := range f.cluster.ListJobs() {
		if !job.Child {
			acceptedCounts[job.Token]++
		}
	}
	for token, acceptedCount := range acceptedCounts {
		f.assertEqual("submit count of token "+token, f.cluster.CountSubmits(token), acceptedCount)
	}
	if jobCount := len(f.listSubmittedJobs()); jobCount != expectedCount {
		f.t.Fatalf("the cluster accepted %d jobs, expected %d", jobCount, expectedCount)
	}
}

// listStagedFiles returns the staging area's content, without the library cache and the permanent directories.
func (f *lifecycleFixture) listStagedFiles() map[string]string {
	files := f.cluster.ReadTree(fake.GetStagingArea(lifecycleUser))
	maps.DeleteFunc(files, func(name, _ string) bool {
		return name == "jobdrop/runs/" || name == "jobdrop/cache/" || strings.HasPrefix(name, "jobdrop/cache/") && strings.HasSuffix(name, ".jar")
	})
	return files
}

// assertCleanEnd is assertJobCount, and also requires that no job is active and no temporary file is left in HDFS or the drop.
func (f *lifecycleFixture) assertCleanEnd(expectedJobCount int) {
	f.t.Helper()
	f.assertJobCount(expectedJobCount)
	for _, job := range f.cluster.ListJobs() {
		if !job.GetState().IsFinal() {
			f.t.Errorf("%s is still %s", job.ID, job.GetState())
		}
	}
	for name := range f.listStagedFiles() {
		if !f.hasCrashed || !strings.HasSuffix(name, ".upload") { // garbage collection removes a library upload that a crash interrupted
			f.t.Errorf("%s is left in the staging area", name)
		}
	}
	for name := range f.readLocalTree(f.drop.Dir) {
		if strings.HasPrefix(name, safedir.TempPrefix) {
			f.t.Errorf("%s is left in the drop directory", name)
		}
	}
}

// assertResult requires that the output's parent holds exactly one result, with content as its part file.
func (f *lifecycleFixture) assertResult(content string) {
	f.t.Helper()
	f.assertEqual(resultsDirectory, f.cluster.ReadTree(resultsDirectory), map[string]string{"out/part-00000": content, "out/_SUCCESS": ""})
}

// recordingObserver implements settings.Observer.
type recordingObserver struct {
	mu           sync.Mutex
	steps        map[settings.Step]int
	endStates    []bundle.State
	cacheHits    []bool
	clusterError error
}

func (o *recordingObserver) ObserveStep(_ string, step settings.Step, _ time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.steps == nil {
		o.steps = map[settings.Step]int{}
	}
	o.steps[step]++
}

func (o *recordingObserver) ObserveLibrary(_ string, cached bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cacheHits = append(o.cacheHits, cached)
}

func (o *recordingObserver) ObserveRunEnd(_ string, state bundle.State) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.endStates = append(o.endStates, state)
}

func (o *recordingObserver) ObserveCluster(_ string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clusterError = err
}

func (o *recordingObserver) getClusterError() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.clusterError
}
