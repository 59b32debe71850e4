package pipeline_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// collectGarbageAfter stops the service for downtime, and then runs it until its first garbage collection is over.
func (f *lifecycleFixture) collectGarbageAfter(downtime time.Duration) {
	f.stopService()
	time.Sleep(downtime)
	f.startService()
	time.Sleep(time.Minute)
	f.waitForIdlePeriod()
}

func TestLifecycleGarbageCollection(t *testing.T) {
	const day = 24 * time.Hour
	stagingArea := fake.GetStagingArea(lifecycleUser)
	runLifecycleCases(t, lifecycleCases{
		"orphans go after 7 days": func(f *lifecycleFixture) {
			f.startHangingJob(buildDriverBundle())
			for _, dir := range []string{"job_1_0001/_jobdrop-orphan", "jobdrop/runs/orphan", "job_1_0002/another-client"} {
				require.NoError(f.t, f.hdfs.Mkdirs(f.t.Context(), stagingArea+"/"+dir, 0o700))
			}
			expected := f.listStagedFiles()
			f.collectGarbageAfter(6 * day)
			f.assertEqual("staging area after 6 days", f.listStagedFiles(), expected)
			f.collectGarbageAfter(2 * day)
			delete(expected, "job_1_0001/_jobdrop-orphan/")
			delete(expected, "jobdrop/runs/orphan/")
			f.assertEqual("staging area after 8 days", f.listStagedFiles(), expected)
		},
		"files of a lost journal's job stay while it runs": func(f *lifecycleFixture) {
			f.startHangingJob(buildMapperBundle(`input = "./c.txt"`, outputSetting).mergeFiles(fileTree{"c.txt": "gamma\n"}))
			expected := f.listStagedFiles()
			f.crashService()
			require.NoError(f.t, os.RemoveAll(f.stateDir))
			f.collectGarbageAfter(8 * day)
			f.waitForOutcome("wc", bundle.Unknown, fault.JournalLost)
			f.assertEqual("staging area", f.listStagedFiles(), expected)
			f.listSubmittedJobs()[0].Kill()
			f.collectGarbageAfter(day)
			f.assertCleanEnd(1)
		},
		"unused library goes after 30 days": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildClassesBundle().mergeFiles(fileTree{"lib/util.jar": libraryJarContent}))
			f.waitForSuccess("wc")
			f.collectGarbageAfter(29 * day)
			f.assertEqual("cache entry count after 29 days", len(f.cluster.ReadTree(stagingArea+"/jobdrop/cache")), 1)
			f.collectGarbageAfter(3 * day)
			f.assertEqual("cache entry count after 32 days", len(f.cluster.ReadTree(stagingArea+"/jobdrop/cache")), 0)
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
		},
		"library of a running job stays": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle().mergeFiles(fileTree{"lib/util.jar": libraryJarContent}))
			f.collectGarbageAfter(32 * day)
			f.assertEqual("cache entry count", len(f.cluster.ReadTree(stagingArea+"/jobdrop/cache")), 1)
		},
		"interrupted library upload goes after a day": func(f *lifecycleFixture) {
			injection := f.cluster.Inject(fake.Fault{Method: "Rename", PathPart: "/jobdrop/cache/", Block: true})
			f.uploadBundle("wc", buildClassesBundle().mergeFiles(fileTree{"lib/util.jar": libraryJarContent}))
			f.crashAtCall(injection, "staging", 0)
			f.waitForSuccess("wc")
			f.assertEqual("cache file count", len(f.cluster.ReadTree(stagingArea+"/jobdrop/cache")), 2)
			f.collectGarbageAfter(25 * time.Hour)
			f.assertEqual("staging area", f.listStagedFiles(), map[string]string{})
		},
		"temporary file goes after a day": func(f *lifecycleFixture) {
			name := safedir.NewTempName()
			f.uploadFile(name, "partial")
			f.collectGarbageAfter(23 * time.Hour)
			f.assertEqual("temporary file after 23 hours", f.readDropFile(name), "partial")
			f.collectGarbageAfter(2 * time.Hour)
			f.assertEqual("temporary file after 25 hours", f.readDropFile(name), "")
		},
		"id and output ownership outlast 30 days": func(f *lifecycleFixture) {
			files := buildClassesBundle(replaceSetting, `id = "monday"`)
			f.uploadBundle("wc", files)
			jobID := f.waitForSuccess("wc").JobID
			require.NoError(f.t, os.Remove(filepath.Join(f.drop.Dir, "wc.job.zip")))
			f.collectGarbageAfter(32 * day)
			f.uploadBundle("repeat", files)
			f.assertEqual("job id", f.waitForSuccess("repeat").JobID, jobID)
			f.uploadBundle("next", buildClassesBundle(replaceSetting))
			f.waitForSuccess("next")
			f.assertCleanEnd(2)
		},
		"keep": func(f *lifecycleFixture) {
			f.drop.Keep = day
			f.uploadFile("unrelated.txt", "text")
			f.uploadBundle("wc", buildClassesBundle(fetchTextSetting))
			f.waitForSuccess("wc")
			f.collectGarbageAfter(23 * time.Hour)
			f.assertEqual("fetched result after 23 hours", f.readDropFile("wc.output.txt"), standardJobOutput)
			f.collectGarbageAfter(2 * time.Hour)
			f.assertEqual("drop directory after 25 hours", slices.Sorted(maps.Keys(f.readLocalTree(f.drop.Dir))), []string{".jobdrop", "unrelated.txt"})
			f.assertCleanEnd(1)
			f.assertResult(standardJobOutput)
		},
	})
}
