package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
)

// interruptAtCall calls interrupt in the first call that injection blocks, requires that the
// journal holds expectedPhase for wc, and restarts the service after downtime.
func (f *lifecycleFixture) interruptAtCall(interrupt func(), injection *fake.Injection, expectedPhase string, downtime time.Duration) {
	f.t.Helper()
	f.waitForHit(injection)
	if phase := f.readRunPhase("wc"); phase != expectedPhase {
		f.t.Fatalf("the run is in phase %q at the interruption, expected %q", phase, expectedPhase)
	}
	interrupt()
	injection.Remove()
	time.Sleep(downtime)
	f.startService()
}

func (f *lifecycleFixture) crashAtCall(injection *fake.Injection, expectedPhase string, downtime time.Duration) {
	f.t.Helper()
	f.interruptAtCall(f.crashService, injection, expectedPhase, downtime)
}

// stopWithoutCleanup stops the service gracefully, and requires that this changes nothing in the staging
// area and kills no job. Stop may roll back an output swap, which the crash cases leave half done.
func (f *lifecycleFixture) stopWithoutCleanup() {
	f.t.Helper()
	kills := f.cluster.Inject(fake.Fault{Method: "Kill"})
	defer kills.Remove()
	before := f.listStagedFiles()
	f.stopService()
	f.assertEqual("staging area after Stop", f.listStagedFiles(), before)
	f.assertEqual("Kill call count during Stop", kills.CountHits(), 0)
}

// assertRecovery requires that wc's second version ran exactly once and that its result is in HDFS and in the drop.
func (f *lifecycleFixture) assertRecovery() {
	f.t.Helper()
	receipt := f.waitForSuccess("wc")
	f.assertEqual("fetched result", f.readDropFile("wc.output.txt"), changedJobOutput)
	f.assertCleanEnd(2)
	f.assertResult(changedJobOutput)
	f.assertEqual("job id", receipt.JobID, f.listSubmittedJobs()[1].ID)
	f.assertEqual("phase", f.readRunPhase("wc"), "closed")
}

func TestLifecycleCrashInEachPhase(t *testing.T) {
	settings := []string{replaceSetting, fetchTextSetting}
	classes, driver, splitter := buildClassesBundle(settings...), buildDriverBundle(settings...), buildSplitterBundle(settings...)
	cases := lifecycleCases{}
	for name, test := range map[string]struct {
		files      fileTree
		call       fake.Fault
		phase      string
		downtime   time.Duration
		loseSubmit bool
	}{
		"taken":                           {files: classes, phase: "taken", call: fake.Fault{Method: "NewJobID"}},
		"staging":                         {files: classes, phase: "staging", call: fake.Fault{Method: "Create", PathPart: "job.xml"}},
		"sending, not received":           {files: classes, phase: "sending", call: fake.Fault{Method: "Submit"}},
		"sending, job running at restart": {files: classes, phase: "sending", call: fake.Fault{Method: "Submit", After: true}},
		"sending, job ended at restart":   {files: classes, phase: "sending", call: fake.Fault{Method: "Submit", After: true}, downtime: time.Hour},
		"fenced, directory present":       {files: classes, phase: "fenced", call: fake.Fault{Method: "Remove", PathPart: "/job_"}, loseSubmit: true},
		"fenced, directory removed":       {files: classes, phase: "fenced", call: fake.Fault{Method: "Remove", PathPart: "/job_", After: true}, loseSubmit: true},
		"accepted, job running":           {files: classes, phase: "accepted", call: fake.Fault{Method: "GetStatus"}},
		"accepted, job ended":             {files: classes, phase: "accepted", call: fake.Fault{Method: "GetReport"}},
		"swapping, before the renames":    {files: classes, phase: "swapping", call: fake.Fault{Method: "Rename", PathPart: outputDirectory}},
		"swapping, between the renames":   {files: classes, phase: "swapping", call: fake.Fault{Method: "Rename", PathPart: outputDirectory, After: true}},
		"swapping, after the renames":     {files: classes, phase: "swapping", call: fake.Fault{Match: func(call fake.Call) bool { return call.Target == outputDirectory }, After: true}},
		"swapping, during the download":   {files: classes, phase: "swapping", call: fake.Fault{Method: "Open", PathPart: outputDirectory}},
		"driver staging":                  {files: driver, phase: "staging", call: fake.Fault{Method: "Create", PathPart: "job.xml"}},
		"driver sending, not received":    {files: driver, phase: "sending", call: fake.Fault{Method: "Submit"}},
		"driver sending, received":        {files: driver, phase: "sending", call: fake.Fault{Method: "Submit", After: true}},
		"driver accepted":                 {files: driver, phase: "accepted", call: fake.Fault{Method: "GetReport"}},
		"driver final":                    {files: driver, phase: "final", call: fake.Fault{Method: "Remove", PathPart: "/jobdrop/runs/"}},
		"splitter staging":                {files: splitter, phase: "splitter staging", call: fake.Fault{Method: "Create", PathPart: "job.xml"}},
		"splitter sending":                {files: splitter, phase: "splitter sending", call: fake.Fault{Method: "Submit", After: true}},
		"splitter accepted":               {files: splitter, phase: "splitter accepted", call: fake.Fault{Method: "GetStatus"}},
	} {
		test.call.Block = true
		runCase := func(f *lifecycleFixture, interrupt func()) {
			f.runFirstVersion()
			if test.loseSubmit {
				f.cluster.Inject(lostSubmitRequest)
			}
			injection := f.cluster.Inject(test.call)
			f.uploadBundle("wc", test.files)
			f.interruptAtCall(interrupt, injection, test.phase, test.downtime)
			f.assertRecovery()
		}
		cases[name] = func(f *lifecycleFixture) { runCase(f, f.crashService) }
		cases[name+", graceful stop"] = func(f *lifecycleFixture) { runCase(f, f.stopWithoutCleanup) }
	}
	cases["outcome"] = func(f *lifecycleFixture) {
		injection := f.cluster.Inject(fake.Fault{Method: "Open", PathPart: "part-", Block: true})
		f.uploadBundle("wc", buildMapperBundle(inputSetting, "fetch_output = true"))
		f.waitForHit(injection)
		f.cluster.Inject(fake.Fault{Method: "GetStatus", Err: fake.ErrConnectionRefused}) // the journal alone must give the outcome
		f.crashAtCall(injection, "outcome", 0)
		f.waitForSuccess("wc")
		f.assertEqual("fetched result", f.readLocalTree(filepath.Join(f.drop.Dir, "wc.output")), map[string]string{"part-00000": standardJobOutput, "_SUCCESS": ""})
		f.assertCleanEnd(1)
	}
	cases["final, receipt not written"] = func(f *lifecycleFixture) {
		injection := f.cluster.Inject(fake.Fault{Method: "GetReport", Block: true})
		f.cluster.Inject(fake.Fault{Method: "Remove", PathPart: "/jobdrop/runs/", Limit: 1, Block: true})
		f.uploadBundle("wc", buildMapperBundle(`input = "./c.txt"`, outputSetting).mergeFiles(fileTree{"c.txt": "gamma\n"}))
		f.waitForHit(injection)
		// The service cannot write a receipt while the drop directory is missing.
		dropDirectory := f.drop.Dir
		f.drop.Dir += "-moved"
		require.NoError(f.t, os.Rename(dropDirectory, f.drop.Dir))
		time.Sleep(5 * time.Second)
		injection.Remove()
		f.assertEqual("phase", f.readRunPhase("wc"), "final")
		f.waitForState("wc", bundle.Running, "")
		f.crashService()
		require.NoError(f.t, os.Rename(f.drop.Dir, dropDirectory))
		f.drop.Dir = dropDirectory
		f.startService()
		f.waitForSuccess("wc")
		f.assertCleanEnd(1)
	}
	cases["taken, private copies lost"] = func(f *lifecycleFixture) {
		outage := f.cluster.Inject(fake.Fault{Err: fake.ErrConnectionRefused})
		f.uploadBundle("wc", buildClassesBundle())
		f.waitForState("wc", bundle.Queued, "connection refused")
		f.crashService()
		outage.Remove()
		require.NoError(f.t, os.RemoveAll(filepath.Join(f.stateDir, "copies")))
		f.startService()
		f.waitForSuccess("wc")
		f.assertCleanEnd(1)
		f.assertResult(standardJobOutput)
	}
	runLifecycleCases(t, cases)
}

// TestLifecycleCrashAtEachWrite crashes before and after the nth call that changes the
// cluster, for each n that a run reaches. It therefore also covers calls that are added later.
func TestLifecycleCrashAtEachWrite(t *testing.T) {
	const minWriteCount = 10
	readMethods := []string{"Connect", "Stat", "List", "Locate", "Open", "EnsureStagingArea", "RenderJobXML", "ListActiveJobs", "GetStatus", "GetReport", "IsJobActive"}
	files := buildMapperBundle(`input = "./c.txt"`, outputSetting, replaceSetting, fetchTextSetting).
		mergeFiles(fileTree{"c.txt": "alpha\nbeta\ngamma\n", "lib/util.jar": libraryJarContent})
	for name, after := range map[string]bool{"before": false, "after": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			crashIndex := 0
			for crashed := true; crashed; crashIndex++ {
				crashed = false
				t.Run(fmt.Sprint(crashIndex), func(t *testing.T) {
					runWithFixture(t, func(f *lifecycleFixture) {
						f.runFirstVersion()
						writeCount := 0
						injection := f.cluster.Inject(fake.Fault{Block: true, After: after, Match: func(call fake.Call) bool {
							if !slices.Contains(readMethods, call.Method) {
								writeCount++
							}
							return writeCount > crashIndex // from then on, no call returns
						}})
						f.uploadBundle("wc", files)
						f.waitUntil("the blocked call or the end of the run", func() bool { return injection.CountHits() > 0 || f.readRunPhase("wc") == "closed" })
						crashed = injection.CountHits() > 0
						f.crashService()
						injection.Remove()
						f.startService()
						f.assertRecovery()
					})
				})
			}
			if crashIndex < minWriteCount {
				t.Errorf("the run made %d writes, expected at least %d", crashIndex, minWriteCount)
			}
		})
	}
}
