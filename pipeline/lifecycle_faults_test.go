package pipeline_test

import (
	"errors"
	"io/fs"
	"maps"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
)

// Two injected faults that the service cannot distinguish until it queries the cluster.
var (
	lostSubmitRequest = fake.Fault{Method: "Submit", Limit: 1, Err: fake.ErrConnectionReset}
	lostSubmitReply   = fake.Fault{Method: "Submit", Limit: 1, Err: fake.ErrConnectionReset, After: true}
)

// startHangingJob uploads files as wc and waits until its job runs.
func (f *lifecycleFixture) startHangingJob(files fileTree) {
	f.t.Helper()
	f.cluster.SetProgram(runUntilKilled)
	f.uploadBundle("wc", files)
	f.waitForState("wc", bundle.Running, "")
	f.cluster.SetProgram(runStandardProgram)
}

func TestLifecycleTransientFaults(t *testing.T) {
	cases := lifecycleCases{}
	for name, injected := range map[string]fake.Fault{
		"submit not sent":     {Method: "Submit", Limit: 2, Err: fake.ErrConnectionRefused},
		"submit request lost": lostSubmitRequest,
		"submit reply lost":   lostSubmitReply,
		"submit is slow":      {Method: "Submit", Delay: 30 * time.Second},
		"create reply lost":   {Method: "Create", PathPart: "job.xml", Limit: 1, After: true, Err: fake.ErrConnectionReset},
		"unclassified error":  {Method: "NewJobID", Limit: 2, Err: errors.New("malformed reply")},
		"status fails":        {Method: "GetStatus", Limit: 3, Err: fake.ErrConnectionReset},
		"job list fails":      {Method: "ListActiveJobs", Err: fake.ErrConnectionReset},
		"download fails":      {Method: "Open", PathPart: "part-", Limit: 2, Err: fake.ErrConnectionReset},
		"cleanup fails":       {Method: "Remove", Limit: 2, Err: fake.ErrConnectionReset},
	} {
		cases[name] = func(f *lifecycleFixture) {
			injection := f.cluster.Inject(injected)
			f.uploadBundle("wc", buildMapperBundle(inputSetting, fetchTextSetting))
			receipt := f.waitForSuccess("wc")
			f.assertEqual("fetched result", f.readDropFile("wc.output.txt"), standardJobOutput)
			f.assertCleanEnd(1)
			f.assertEqual("job id", receipt.JobID, f.listSubmittedJobs()[0].ID)
			f.assertEqual("the fault was hit", injection.CountHits() > 0, true)
		}
	}
	maps.Copy(cases, lifecycleCases{
		"cluster is down at start": func(f *lifecycleFixture) {
			outage := f.cluster.Inject(fake.Fault{Err: fake.ErrConnectionRefused})
			f.uploadBundle("wc", buildClassesBundle())
			time.Sleep(2 * time.Minute)
			f.waitForState("wc", bundle.Queued, "connection refused")
			f.assertEqual("observer has the outage", errors.Is(f.observer.getClusterError(), hadoop.ErrUnavailable), true)
			outage.Remove()
			f.waitForSuccess("wc")
			require.NoError(f.t, f.observer.getClusterError())
			f.assertCleanEnd(1)
		},
		"cluster is down while the job runs": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForState("wc", bundle.Running, "")
			outage := f.cluster.Inject(fake.Fault{Err: fake.ErrConnectionRefused})
			time.Sleep(2 * time.Minute)
			f.waitForState("wc", bundle.Running, "connection refused")
			outage.Remove()
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
		},
		"report never arrives": func(f *lifecycleFixture) {
			f.cluster.Inject(fake.Fault{Method: "GetReport", Block: true})
			f.uploadBundle("wc", buildClassesBundle())
			f.assertContains("notice", f.waitForSuccess("wc").Notice, "counters")
		},
		"job directory is kept during the grace period": func(f *lifecycleFixture) {
			f.cluster.Inject(lostSubmitRequest)
			f.uploadBundle("wc", buildClassesBundle())
			stagedFiles := f.listStagedFiles()
			time.Sleep(9 * time.Second)
			f.assertEqual("phase", f.readRunPhase("wc"), "sending")
			f.assertEqual("staged files", f.listStagedFiles(), stagedFiles)
			f.waitForSuccess("wc")
		},
		"accepted job is invisible during the grace period": func(f *lifecycleFixture) {
			f.cluster.Inject(lostSubmitReply)
			f.cluster.SetProgram(runUntilKilled)
			invisible := f.cluster.Inject(fake.Fault{Method: "GetStatus", Err: hadoop.ErrJobNotFound})
			f.uploadBundle("wc", buildClassesBundle())
			time.Sleep(8 * time.Second)
			invisible.Remove()
			f.waitForState("wc", bundle.Running, "")
			f.assertJobCount(1)
		},
	})
	runLifecycleCases(t, cases)
}

func TestLifecyclePermanentFaults(t *testing.T) {
	cases := lifecycleCases{}
	for code, err := range map[fault.Code]error{
		fault.QuotaExceeded: hadoop.ErrQuota, fault.PermissionDenied: fs.ErrPermission, fault.Internal: errors.New("malformed reply"),
	} {
		cases[string(code)] = func(f *lifecycleFixture) {
			f.cluster.Inject(fake.Fault{Method: "Create", PathPart: "job.jar", Err: err})
			f.uploadBundle("wc", buildClassesBundle().mergeFiles(fileTree{"lib/util.jar": libraryJarContent}))
			f.waitForOutcome("wc", bundle.Rejected, code)
			f.assertCleanEnd(0)
		}
	}
	runLifecycleCases(t, cases)
}

func TestLifecycleUnknownOutcome(t *testing.T) {
	runLifecycleCases(t, lifecycleCases{
		"master restarts while the job runs": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			f.cluster.RestartMaster(false)
			f.waitForOutcome("wc", bundle.Unknown, fault.JobForgotten)
			f.assertCleanEnd(1)
		},
		"master restarts while the driver runs": func(f *lifecycleFixture) {
			f.startHangingJob(buildDriverBundle())
			f.cluster.RestartMaster(false)
			f.assertEqual("child states", listChildStates(f.waitForOutcome("wc", bundle.Unknown, fault.JobForgotten)), []bundle.State{bundle.Unknown, bundle.Unknown})
			f.assertCleanEnd(1)
		},
		"master restarts after a lost submit": func(f *lifecycleFixture) {
			injection := f.cluster.Inject(lostSubmitRequest)
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForHit(injection)
			f.cluster.RestartMaster(false)
			f.waitForOutcome("wc", bundle.Unknown, fault.JobForgotten)
			f.assertCleanEnd(0)
		},
		"job ran and left no history": func(f *lifecycleFixture) {
			f.cluster.Inject(lostSubmitReply)
			f.cluster.Inject(fake.Fault{Method: "GetStatus", Err: hadoop.ErrJobNotFound})
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForOutcome("wc", bundle.Unknown, fault.JobForgotten)
			f.assertCleanEnd(1)
			f.assertResult(standardJobOutput)
		},
		"job id and directory go to another job": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			f.crashService()
			f.cluster.RestartMaster(true)
			jobDirectory := f.listSubmittedJobs()[0].Dir
			require.NoError(f.t, f.hdfs.Remove(f.t.Context(), jobDirectory))
			f.writeHDFS(jobDirectory+"/job.xml", "another job")
			f.startService()
			f.waitForOutcome("wc", bundle.Unknown, fault.JobForgotten)
			f.uploadBundle("wc", buildClassesBundle(`name = "second"`)) // is offered the same id first
			f.waitForSuccess("wc")
			f.assertJobCount(2)
			f.assertEqual(jobDirectory, f.cluster.ReadTree(jobDirectory), map[string]string{"job.xml": "another job"})
		},
		"drop moves to another cluster": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			f.stopService()
			f.drop.Cluster.Name = "other"
			f.createCluster(hadoop.Hadoop3)
			f.startService()
			f.waitForOutcome("wc", bundle.Unknown, fault.JobForgotten)
			f.assertCleanEnd(0)
		},
	})
}

func TestLifecycleKill(t *testing.T) {
	cancelRun := func(f *lifecycleFixture) bundle.Receipt {
		f.t.Helper()
		f.uploadFile("wc.cancel", "")
		return f.waitForOutcome("wc", bundle.Killed, fault.Cancelled)
	}
	runLifecycleCases(t, lifecycleCases{
		"cancel while staging": func(f *lifecycleFixture) {
			injection := f.cluster.Inject(fake.Fault{Method: "Create", PathPart: "job.xml", Block: true})
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForHit(injection)
			cancelRun(f)
			injection.Remove()
			f.assertCleanEnd(0)
		},
		"cancel during the submit call": func(f *lifecycleFixture) {
			f.cluster.SetProgram(runUntilKilled)
			injection := f.cluster.Inject(fake.Fault{Method: "Submit", Delay: time.Minute})
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForHit(injection)
			cancelRun(f)
			f.assertCleanEnd(1)
		},
		"cancel a running job": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			cancelRun(f)
			// A task of a killed job can still write for a moment.
			time.Sleep(time.Second)
			f.writeHDFS(f.listSubmittedJobs()[0].Dir+"/history", "late write")
			f.assertCleanEnd(1)
		},
		"cancel a splitter": func(f *lifecycleFixture) {
			f.cluster.SetProgram(runUntilKilled)
			f.uploadBundle("wc", buildSplitterBundle())
			f.waitForState("wc", bundle.Queued, "splits")
			cancelRun(f)
			f.assertCleanEnd(0)
		},
		"cancel a driver": func(f *lifecycleFixture) {
			f.startHangingJob(buildDriverBundle())
			f.assertEqual("child states", listChildStates(cancelRun(f)), []bundle.State{bundle.Killed, bundle.Killed})
			time.Sleep(time.Second)
			f.writeHDFS(f.cluster.ListJobs()[1].Dir+"/history", "late write")
			f.assertCleanEnd(1)
		},
		"kill is refused at first": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			refusal := f.cluster.Inject(fake.Fault{Method: "Kill", Err: fs.ErrPermission})
			f.uploadFile("wc.cancel", "")
			f.waitForState("wc", bundle.Running, "permission denied")
			refusal.Remove()
			f.waitForOutcome("wc", bundle.Killed, fault.Cancelled)
			f.assertCleanEnd(1)
		},
		"cancel survives a crash": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			injection := f.cluster.Inject(fake.Fault{Method: "Kill", Limit: 1, Block: true})
			f.uploadFile("wc.cancel", "")
			f.waitForHit(injection)
			f.crashService()
			f.startService()
			f.waitForOutcome("wc", bundle.Killed, fault.Cancelled)
			f.assertCleanEnd(1)
		},
		"timeout counts across a restart": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle(`timeout = "90m"`))
			f.crashService()
			time.Sleep(89 * time.Minute)
			f.startService()
			times := f.waitForOutcome("wc", bundle.Killed, fault.TimedOut).Times
			f.assertEqual("run time", times.Finished.Sub(times.Submitted).Truncate(10*time.Second), 90*time.Minute)
			f.assertCleanEnd(1)
		},
		"operator kills the job": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			f.listSubmittedJobs()[0].Kill()
			f.waitForOutcome("wc", bundle.Killed, fault.JobKilled)
			f.assertCleanEnd(1)
		},
		"operator kills the driver": func(f *lifecycleFixture) {
			f.startHangingJob(buildDriverBundle())
			f.listSubmittedJobs()[0].Kill()
			f.waitForOutcome("wc", bundle.Killed, fault.JobKilled)
			f.assertCleanEnd(1)
		},
	})
}
