package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// getMapOnlyKeys returns the descriptor keys for a mapper of jobs.Maps. Only Failing is limited to one
// attempt, because Hadoop itself loses attempts when a master restarts or fails over.
func getMapOnlyKeys(mapper string) string {
	descriptor := "jar = 'app.jar'\nmapper = 'jobs.Maps$" + mapper + "'\nreducers = 0\n"
	if mapper == "Failing" {
		descriptor += singleAttemptKey
	}
	return descriptor
}

// singleJVMKeys runs the tasks of a small job in one JVM: the ApplicationMaster's on YARN, a reused one on Hadoop 1.
// It halves the CPU time of a job, for tests that do not depend on how tasks are launched.
const singleJVMKeys = "'mapreduce.job.ubertask.enable' = true\n'mapred.job.reuse.jvm.num.tasks' = -1\n"

const singleAttemptKey = "'mapred.map.max.attempts' = 1\n"

func TestFailureAndReplacedOutput(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeDropFile("app.jar", s.buildJobsJar())
		const nightly = "input = './data'\noutput = 'report'\nreplace_output = true\nfetch_output = true\n'db.password' = 'hunter22'\n"
		sendNightly := func(mapper, data string) {
			s.deleteFlags("nightly")
			s.sendFiles(files{"nightly.job.toml": getMapOnlyKeys(mapper) + nightly, "data/today.txt": data}, "nightly")
		}
		sendNightly("Echo", "monday\n")
		s.waitForSuccess("nightly")

		sendNightly("Failing", "tuesday\n")
		failed := s.waitForError("nightly", bundle.Failed, fault.JobFailed, "IllegalStateException: the database is locked")
		if f := failed.Failure; f == nil || !strings.Contains(f.Stderr, "about to fail with") || !strings.Contains(f.Diagnostics, "jobs.Maps$Failing.setup") {
			t.Errorf("the receipt lacks the task's trace or log: %s", formatReceipt(failed))
		}
		if strings.Contains(s.readDropFile("nightly.receipt.json")+s.readLog(), "hunter22") {
			t.Error("a secret has leaked")
		}
		if s.readPartFiles("report") != "monday\t0\n" || s.hasDropFile("nightly.output") {
			t.Errorf("after a failed run, the output is %q, and nightly.output exists: %v", s.readPartFiles("report"), s.hasDropFile("nightly.output"))
		}

		sendNightly("Echo", "wednesday\n")
		if s.waitForSuccess("nightly"); s.readPartFiles("report") != "wednesday\t0\n" || s.readDropFile("nightly.output/part-m-00000") != "wednesday\t0\n" {
			t.Errorf("the output is %q", s.readPartFiles("report"))
		}
		if fetched := require.Value(os.ReadDir(s.getDropPath("nightly.output")))(t); len(fetched) != 2 {
			t.Errorf("expected only _SUCCESS and a part, got %v", fetched)
		}

		// The files that a failed job leaves in its output directory do not block the next run.
		s.writeDropFile("corrected.job.toml", getMapOnlyKeys("Failing")+"input = 'report'\noutput = 'corrected'\n")
		s.waitForError("corrected", bundle.Failed, fault.JobFailed)
		s.deleteFlags("corrected")
		s.writeDropFile("corrected.job.toml", getMapOnlyKeys("Echo")+singleJVMKeys+"input = 'report'\noutput = 'corrected'\n")
		s.waitForSuccess("corrected")

		s.writeHDFSFile("report/notes.txt", "another writer's")
		sendNightly("Echo", "thursday\n")
		s.waitForError("nightly", bundle.Rejected, fault.OutputExists, "notes.txt")
		s.waitForCleanup()
		for _, entry := range s.listHDFSDir(".") {
			if strings.Contains(entry.Path, "_jobdrop") {
				t.Errorf("%s has not been deleted", entry.Path)
			}
		}
	})
}

// With these, a job on YARN stays accepted: its ApplicationMaster's JVM creates a file and waits until it is deleted.
const (
	masterOptionsKey = "yarn.app.mapreduce.am.command-opts"
	pausedJVMOptions = "-Xmx400m -XX:+UnlockDiagnosticVMOptions -XX:+PauseAtStartup"
)

// waitForHistoryFiles waits until an ApplicationMaster has created its files in the job directory. It runs
// for a short interval after a kill, and could otherwise recreate the deleted directory with them.
func (s *testService) waitForHistoryFiles(receipt *bundle.Receipt) {
	s.t.Helper()
	if s.cluster.Kind != sandbox.JobTracker {
		s.waitForHDFSFile(fmt.Sprintf("%s/%s_1_conf.xml", s.getJobDir(receipt), receipt.JobID))
	}
}

func TestCancelTimeoutAndRestart(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c, "max_running = 2").startDaemon()
		s.writeHDFSFile("in", "a\n")
		blocking := getMapOnlyKeys("Blocking") + "input = 'in'\nunblock_file = '/user/${user.name}/unblock-${jobdrop.name}'\n"
		pauseFile := filepath.Join(s.dir, "pause")
		s.sendFiles(files{"app.jar": s.buildJobsJar(), "long.job.toml": blocking + fmt.Sprintf("output = 'long'\n%q = %q\n", masterOptionsKey, pausedJVMOptions+" -XX:PauseAtStartupFile="+pauseFile)})
		if c.Kind != sandbox.JobTracker { // which reports no reason for a wait
			s.waitForState("long", bundle.Submitted, "for the scheduler: ")
			waitUntil(t, func() string {
				if err := os.Remove(pauseFile); err != nil {
					return "the ApplicationMaster has not started: " + err.Error()
				}
				return ""
			})
		}
		long := s.waitForState("long", bundle.Running)
		s.assertStagedFiles(long)

		s.writeDropFile("conflicting.job.toml", blocking+"output = 'long/inside'\n")
		s.waitForError("conflicting", bundle.Rejected, fault.OutputInUse)
		s.writeDropFile("cancelled.job.toml", blocking+"output = 'cancelled'\n")
		s.waitForHistoryFiles(s.waitForState("cancelled", bundle.Running))
		s.writeDropFile("slow.job.toml", blocking+fmt.Sprintf("output = 'slow'\ntimeout = '1s'\n%q = %q\n", masterOptionsKey, pausedJVMOptions))
		s.waitForState("slow", bundle.Queued, "2 slots")

		s.stopDaemon()
		s.writeDropFile("cancelled.cancel", "")
		s.startDaemon()
		s.waitForError("cancelled", bundle.Killed, fault.Cancelled)
		s.waitForError("slow", bundle.Killed, fault.TimedOut, "1s")

		// A bundle that is resent during its run starts no new run.
		s.sendFiles(files{"long.job.toml": s.readDropFile("long.job.toml")}, "long")
		s.writeDropFile("cancelled.job.toml", blocking+"output = 'cancelled'\n# what a killed job has left counts as absent\n")
		s.waitForReceipt("cancelled", func(r *bundle.Receipt) bool { return r.State != bundle.Killed })
		s.writeHDFSFile("unblock-cancelled", "")
		s.writeHDFSFile("unblock-long", "")
		s.waitForSuccess("cancelled")
		if done := s.waitForSuccess("long"); done.JobID != long.JobID || s.readPartFiles("long") != "a\t0\n" {
			t.Errorf("expected job %s in %s", long.JobID, formatReceipt(done))
		}
		s.waitForCleanup()
	})
}

// assertStagedFiles checks that a running job's files have the modes and replication that Hadoop's client sets.
func (s *testService) assertStagedFiles(receipt *bundle.Receipt) {
	s.t.Helper()
	area, dir := s.getStagingArea(), s.getJobDir(receipt)
	for file, expected := range map[string]string{
		area: "700 x0", dir: "700 x0",
		dir + "/job.jar": "644 x10", dir + "/job.split": "644 x10", dir + "/job.splitmetainfo": "644 x1", dir + "/job.xml": "644 x1",
	} {
		info := require.Value(s.getHadoopClient().FS.Stat(s.t.Context(), file))(s.t)
		if actual := fmt.Sprintf("%o x%d", info.Perm, info.Replication); actual != expected || info.Owner != s.user {
			s.t.Errorf("%s is %s and belongs to %s, expected %s", file, actual, info.Owner, expected)
		}
	}
}
