package pipeline_test

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
)

// changedJobOutput is the result of the input that runFirstVersion leaves.
const changedJobOutput = standardJobOutput + "GAMMA\n"

// runFirstVersion lets wc write standardJobOutput, and then adds an input file.
func (f *lifecycleFixture) runFirstVersion() {
	f.t.Helper()
	f.uploadBundle("wc", buildClassesBundle(replaceSetting, `name = "first version"`))
	f.waitForSuccess("wc")
	f.assertResult(standardJobOutput)
	f.writeHDFS(inputDirectory+"/c.txt", "gamma\n")
}

func TestLifecycleExistingOutput(t *testing.T) {
	runLifecycleCases(t, lifecycleCases{
		"another writer's result": func(f *lifecycleFixture) {
			f.writeHDFS(outputDirectory+"/part-00000", "theirs")
			f.writeHDFS(outputDirectory+"/_SUCCESS", "")
			for name, files := range map[string]fileTree{"plain": buildClassesBundle(), "replacing": buildClassesBundle(replaceSetting)} {
				f.uploadBundle(name, files)
				f.waitForOutcome(name, bundle.Rejected, fault.OutputExists)
			}
			f.assertCleanEnd(0)
			f.assertResult("theirs")
		},
		"another writer's attempt directory": func(f *lifecycleFixture) {
			require.NoError(f.t, f.hdfs.Mkdirs(f.t.Context(), outputDirectory+"/_temporary/1", 0o755))
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForOutcome("wc", bundle.Rejected, fault.OutputInUse)
			f.assertEqual("output", f.cluster.ReadTree(outputDirectory), map[string]string{"_temporary/1/": ""})
		},
		"output of an unfinished run": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			f.uploadBundle("other", buildClassesBundle())
			f.waitForOutcome("other", bundle.Rejected, fault.OutputInUse)
			f.assertJobCount(1)
		},
		"temporary files of this drop's failed run": func(f *lifecycleFixture) {
			f.cluster.SetProgram(func(ctx context.Context, job *fake.Job) error {
				attempt := strings.Replace(string(job.ID), "job", "attempt", 1) + "_m_000000_0"
				return errors.Join(job.FS.WriteFile(ctx, outputDirectory+"/_temporary/1/_temporary/"+attempt+"/part-00001", "partial"), runFailingTask(ctx, job))
			})
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForOutcome("wc", bundle.Failed, fault.JobFailed)
			f.cluster.SetProgram(runStandardProgram)
			f.uploadBundle("wc", buildClassesBundle(`name = "corrected"`))
			f.waitForSuccess("wc")
			f.assertCleanEnd(2)
			f.assertResult(standardJobOutput)
		},
	})
}

func TestLifecycleReplaceOutput(t *testing.T) {
	runLifecycleCases(t, lifecycleCases{
		"old result stays until success": func(f *lifecycleFixture) {
			f.runFirstVersion()
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForState("wc", bundle.Running, "")
			f.assertEqual("output while the job runs", f.cluster.ReadTree(outputDirectory)["part-00000"], standardJobOutput)
			f.waitForSuccess("wc")
			f.assertCleanEnd(2)
			f.assertResult(changedJobOutput)
		},
		"driver": func(f *lifecycleFixture) {
			f.runFirstVersion()
			f.uploadBundle("wc", buildDriverBundle(replaceSetting))
			f.waitForSuccess("wc")
			f.assertCleanEnd(2)
			f.assertResult(changedJobOutput)
		},
		"job fails": func(f *lifecycleFixture) {
			f.runFirstVersion()
			f.cluster.SetProgram(func(ctx context.Context, job *fake.Job) error {
				return errors.Join(job.WriteOutput(ctx, "partial"), runFailingTask(ctx, job))
			})
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForOutcome("wc", bundle.Failed, fault.JobFailed)
			f.assertCleanEnd(2)
			f.assertResult(standardJobOutput)
		},
		"job writes no output": func(f *lifecycleFixture) {
			f.runFirstVersion()
			f.cluster.SetProgram(func(context.Context, *fake.Job) error { return nil })
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForOutcome("wc", bundle.Failed, fault.ReplaceFailed)
			f.assertCleanEnd(2)
			f.assertResult(standardJobOutput)
		},
		"foreign file before the run": func(f *lifecycleFixture) {
			f.runFirstVersion()
			f.writeHDFS(outputDirectory+"/corrections.csv", "theirs")
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.assertContains("message", f.waitForOutcome("wc", bundle.Rejected, fault.OutputExists).Error.Message, "corrections.csv")
			f.assertCleanEnd(1)
			f.assertEqual("foreign file", f.cluster.ReadTree(outputDirectory)["corrections.csv"], "theirs")
		},
		"foreign file during the run": func(f *lifecycleFixture) {
			f.runFirstVersion()
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForState("wc", bundle.Running, "")
			f.writeHDFS(outputDirectory+"/corrections.csv", "theirs")
			receipt := f.waitForOutcome("wc", bundle.Failed, fault.ReplaceFailed)
			f.assertCleanEnd(2)
			f.assertEqual("output", f.cluster.ReadTree(outputDirectory), map[string]string{"part-00000": standardJobOutput, "_SUCCESS": "", "corrections.csv": "theirs"})
			newResult := f.listSubmittedJobs()[1].GetOutputDirectory()
			f.assertContains("error", receipt.Error.Error(), newResult)
			f.assertEqual("new result", f.cluster.ReadTree(newResult)["part-00000"], changedJobOutput)
		},
		"rename replies are lost": func(f *lifecycleFixture) {
			f.runFirstVersion()
			injection := f.cluster.Inject(fake.Fault{Method: "Rename", PathPart: resultsDirectory, Limit: 3, After: true, Err: fake.ErrConnectionReset})
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForHit(injection)
			f.waitForSuccess("wc")
			f.assertCleanEnd(2)
			f.assertResult(changedJobOutput)
		},
	})
}

func TestLifecycleFetchOutput(t *testing.T) {
	writeNestedOutput := func(ctx context.Context, job *fake.Job) (err error) {
		for name, content := range map[string]string{"part-00000": "one\n", "part-00001": "two\n", "sub/part-00000": "three\n", "_SUCCESS": "", "_logs/job.xml": "secret"} {
			err = errors.Join(err, job.FS.WriteFile(ctx, job.GetOutputDirectory()+"/"+name, content))
		}
		return err
	}
	// startFailingFetch runs a job without an output setting, so that HDFS has the only copy of its result.
	startFailingFetch := func(f *lifecycleFixture, err error) {
		injection := f.cluster.Inject(fake.Fault{Method: "Open", PathPart: "part-", Err: err})
		f.uploadBundle("wc", buildMapperBundle(inputSetting, fetchTextSetting))
		f.waitForHit(injection)
	}
	assertResultIsKept := func(f *lifecycleFixture) {
		f.t.Helper()
		receipt := f.waitForOutcome("wc", bundle.Failed, fault.FetchFailed)
		f.assertJobCount(1)
		result := f.listSubmittedJobs()[0].GetOutputDirectory()
		f.assertContains("error", receipt.Error.Error(), result)
		f.assertEqual("result in HDFS", f.cluster.ReadTree(result)["part-00000"], standardJobOutput)
		f.assertEqual("fetched result", f.readDropFile("wc.output.txt"), "")
	}
	runLifecycleCases(t, lifecycleCases{
		"directory": func(f *lifecycleFixture) {
			f.cluster.SetProgram(writeNestedOutput)
			f.uploadBundle("wc", buildMapperBundle(inputSetting, "fetch_output = true"))
			f.assertEqual("fetched", f.waitForSuccess("wc").Fetched, "wc.output")
			f.assertEqual("fetched result", f.readLocalTree(filepath.Join(f.drop.Dir, "wc.output")), map[string]string{
				"part-00000": "one\n", "part-00001": "two\n", "sub/": "", "sub/part-00000": "three\n", "_SUCCESS": "",
			})
			f.assertCleanEnd(1)
		},
		"text": func(f *lifecycleFixture) {
			f.cluster.SetProgram(writeNestedOutput)
			f.uploadBundle("wc", buildClassesBundle(fetchTextSetting))
			f.assertEqual("fetched", f.waitForSuccess("wc").Fetched, "wc.output.txt")
			f.assertEqual("fetched result", f.readDropFile("wc.output.txt"), "one\ntwo\nthree\n")
			f.assertCleanEnd(1)
			f.assertEqual("result in HDFS", f.cluster.ReadTree(outputDirectory)["part-00001"], "two\n")
		},
		"next run removes the result": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildMapperBundle(inputSetting, fetchTextSetting))
			f.waitForSuccess("wc")
			f.startHangingJob(buildClassesBundle())
			f.assertEqual("fetched result", f.readDropFile("wc.output.txt"), "")
		},
		"permanent error": func(f *lifecycleFixture) {
			startFailingFetch(f, fs.ErrPermission)
			assertResultIsKept(f)
		},
		"cancel ends the retries": func(f *lifecycleFixture) {
			startFailingFetch(f, fake.ErrConnectionReset)
			f.uploadFile("wc.cancel", "")
			assertResultIsKept(f)
		},
		"retries end after six hours": func(f *lifecycleFixture) {
			startFailingFetch(f, fake.ErrConnectionReset)
			f.stopService()
			time.Sleep(6*time.Hour - time.Minute)
			f.startService()
			f.waitForIdlePeriod()
			f.waitForState("wc", bundle.Running, "connection reset")
			assertResultIsKept(f)
		},
	})
}
