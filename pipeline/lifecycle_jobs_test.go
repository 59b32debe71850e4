package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

func TestLifecycleSuccess(t *testing.T) {
	runLifecycleCases(t, lifecycleCases{
		"classes": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildClassesBundle())
			f.assertEqual("progress while running", f.waitForState("wc", bundle.Running, "").Progress, &bundle.Progress{Map: 0.5})
			require.NoError(f.t, f.service.Alive(f.t.Context()))
			receipt := f.waitForSuccess("wc")
			f.assertCleanEnd(1)
			f.assertResult(standardJobOutput)
			job := f.listSubmittedJobs()[0]
			f.assertEqual("job id", receipt.JobID, job.ID)
			f.assertEqual("output", receipt.Output, fake.URI+outputDirectory)
			f.assertEqual("split count", receipt.Splits, new(2))
			f.assertEqual("map count", job.Maps, 2)
			f.assertEqual("counters", receipt.Counters, hadoop.Counters{"app": {"lines": 2}})
			f.assertEqual("final progress", receipt.Progress, &bundle.Progress{Map: 1, Reduce: 1})
			f.assertEqual("job.jar", job.Files["job.jar"], applicationJarContent)
			f.assertEqual("mapper", job.Conf.Get("mapreduce.job.map.class"), "app.Upper")
			f.stopService()
			f.assertEqual("observed end states", f.observer.endStates, []bundle.State{bundle.Succeeded})
			f.assertEqual("observed steps", f.observer.steps, map[settings.Step]int{
				settings.StepAdmit: 1, settings.StepCheck: 1, settings.StepSplit: 1, settings.StepStage: 1, settings.StepSubmit: 1, settings.StepReport: 1,
			})
		},
		"Hadoop 1": func(f *lifecycleFixture) {
			f.createCluster(hadoop.Hadoop1)
			f.drop.Cluster.ResourceManager, f.drop.Cluster.JobTracker = "", "fake.invalid:8021"
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
			f.assertResult(standardJobOutput)
		},
		"directory bundle with marker": func(f *lifecycleFixture) {
			for name, content := range buildMapperBundle(`input = "./data"`, outputSetting).mergeFiles(fileTree{"data/c.txt": "gamma\n"}) {
				f.uploadFile("wc/"+name, content)
			}
			f.waitForState("wc", bundle.Waiting, "wc.ready")
			f.assertJobCount(0)
			f.uploadFile("wc.ready", "")
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
			f.assertResult("GAMMA\n")
		},
		"bundle data": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildMapperBundle(`input = ["./data", "in/b.txt"]`, outputSetting).mergeFiles(fileTree{"data/c.txt": "gamma\n", "data/d.txt": "delta\n"}))
			f.assertEqual("split count", f.waitForSuccess("wc").Splits, new(3))
			f.assertCleanEnd(1)
			f.assertResult("GAMMA\nDELTA\nBETA\n")
		},
		"streaming": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildStreamingBundle())
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
			f.assertResult(standardJobOutput)
			job := f.listSubmittedJobs()[0]
			f.assertEqual("job.jar", job.Files["job.jar"], streamingJarContent)
			f.assertEqual("script", job.Files["upper.sh"], "#!/bin/sh\ntr a-z A-Z\n")
			f.assertEqual("mapper", job.Conf.Get("mapred.mapper.class"), "org.apache.hadoop.streaming.PipeMapper")
		},
		"streaming jar in HDFS": func(f *lifecycleFixture) {
			f.writeHDFS("/user/etl/streaming.jar", "jar in HDFS")
			f.drop.Cluster.StreamingJar = fake.URI + "/user/etl/streaming.jar"
			f.uploadBundle("wc", buildStreamingBundle())
			f.waitForSuccess("wc")
			f.assertEqual("job.jar", f.listSubmittedJobs()[0].Files["job.jar"], "jar in HDFS")
		},
		"splits in the cluster": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildSplitterBundle())
			f.waitForState("wc", bundle.Queued, "splits")
			f.assertEqual("split count", f.waitForSuccess("wc").Splits, new(1))
			f.assertCleanEnd(1)
			f.assertResult(standardJobOutput)
			job := f.listSubmittedJobs()[0]
			f.assertEqual("job count with the splitter", len(f.cluster.ListJobs()), 2)
			f.assertEqual("job.split", job.Files["job.split"], string(split.NewSingleSplit("app.Split").Split))
			f.assertEqual("property from the input format", job.Conf.Get("app.set.by.format"), "yes")
		},
		"library cache": func(f *lifecycleFixture) {
			for index, name := range []string{"first", "second"} {
				f.uploadBundle(name, buildMapperBundle(inputSetting, fetchTextSetting).mergeFiles(fileTree{"lib/util.jar": libraryJarContent}))
				libraries := f.waitForSuccess(name).Tmpjars
				f.assertEqual(name+": library count", len(libraries), 1)
				f.assertEqual(name+": cached", libraries[0].Cached, index > 0)
				f.assertEqual(name+": library", f.listSubmittedJobs()[index].Files["util.jar"], libraryJarContent)
			}
			f.assertCleanEnd(2)
			f.assertEqual("cache entry count", len(f.cluster.ReadTree(fake.GetStagingArea(lifecycleUser)+"/jobdrop/cache")), 1)
			f.stopService()
			f.assertEqual("observed cache hits", f.observer.cacheHits, []bool{false, true})
		},
		"cache files without the library cache": func(f *lifecycleFixture) {
			f.drop.Cache = false
			f.writeHDFS("/user/etl/shared/remote.jar", "remote library")
			f.writeHDFS("/user/etl/shared/rates.csv", "remote file")
			archive := fileTree{"entry": "text"}.buildZip()
			f.uploadBundle("wc", buildClassesBundle(
				`tmpjars = ["lib/util.jar", "hdfs:///user/etl/shared/*.jar"]`, `tmpfiles = ["stop.txt#stopwords", "hdfs:///user/etl/shared/rates.csv"]`, `tmparchives = ["dict.zip"]`,
			).mergeFiles(fileTree{"lib/util.jar": libraryJarContent, "stop.txt": "the", "dict.zip": archive}))
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
			for link, expected := range map[string]string{
				"util.jar": libraryJarContent, "remote.jar": "remote library", "stopwords": "the", "rates.csv": "remote file", "dict.zip": archive,
			} {
				f.assertEqual(link, f.listSubmittedJobs()[0].Files[link], expected)
			}
			f.assertEqual("library cache", f.cluster.ReadTree(fake.GetStagingArea(lifecycleUser)+"/jobdrop/cache"), map[string]string{})
		},
		"repeated id": func(f *lifecycleFixture) {
			f.uploadBundle("first", buildClassesBundle(`id = "monday"`))
			jobID := f.waitForSuccess("first").JobID
			f.uploadBundle("second", buildClassesBundle(`id = "monday"`))
			f.assertEqual("job id", f.waitForSuccess("second").JobID, jobID)
			f.assertCleanEnd(1)
		},
		"max_running": func(f *lifecycleFixture) {
			f.drop.MaxRunning = 1
			f.cluster.SetProgram(runUntilKilled)
			f.uploadBundle("first", buildClassesBundle())
			f.waitForState("first", bundle.Running, "")
			f.cluster.SetProgram(runStandardProgram)
			f.uploadBundle("second", buildMapperBundle(inputSetting, fetchTextSetting))
			f.crashService() // the limit must also count a resumed run
			f.startService()
			f.assertJobCount(1)
			f.waitForState("second", bundle.Queued, "")
			f.listSubmittedJobs()[0].Kill()
			f.waitForSuccess("second")
			f.assertCleanEnd(2)
		},
		"archive is replaced while staging": func(f *lifecycleFixture) {
			injection := f.cluster.Inject(fake.Fault{Method: "Create", PathPart: "job.xml", Block: true})
			f.uploadBundle("wc", buildClassesBundle(`name = "old"`))
			f.waitForHit(injection)
			f.uploadFile("wc.job.zip", buildClassesBundle(`name = "new"`).buildZip())
			injection.Remove() // before any rescan, so only the check before the submit can see the change
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
			f.assertEqual("job name", f.listSubmittedJobs()[0].Conf.Get("mapreduce.job.name"), "new")
		},
		"burst with a shared library": func(f *lifecycleFixture) {
			const bundleCount = 20
			f.cluster.Inject(fake.Fault{Method: "Create", Delay: 10 * time.Millisecond})
			uploads := f.cluster.Inject(fake.Fault{Method: "Rename", PathPart: "/jobdrop/cache/"})
			for index := range bundleCount {
				files := buildMapperBundle(`input = "./c.txt"`, fetchTextSetting).mergeFiles(fileTree{"c.txt": fmt.Sprint("job", index), "lib/util.jar": libraryJarContent})
				f.uploadFile(fmt.Sprint(index, ".job.zip"), files.buildZip())
			}
			for index := range bundleCount {
				f.waitForSuccess(fmt.Sprint(index))
				f.assertEqual("fetched result", f.readDropFile(fmt.Sprint(index, ".output.txt")), fmt.Sprint("JOB", index))
			}
			f.assertCleanEnd(bundleCount)
			f.assertEqual("library upload count", uploads.CountHits(), 1)
		},
		"pending job": func(f *lifecycleFixture) {
			f.cluster.SetProgram(func(ctx context.Context, job *fake.Job) error {
				job.UpdateStatus(func(status *hadoop.Status) { status.State, status.Diagnostics = hadoop.Pending, "queue is full" })
				return errors.Join(sleepWithContext(ctx, 5*time.Second), runStandardProgram(ctx, job))
			})
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForState("wc", bundle.Submitted, "queue is full")
			f.assertEqual("final reason", f.waitForSuccess("wc").Reason, "")
		},
	})
}

func TestLifecycleJobFailure(t *testing.T) {
	runLifecycleCases(t, lifecycleCases{
		"task fails": func(f *lifecycleFixture) {
			f.cluster.SetProgram(runFailingTask)
			f.uploadBundle("wc", buildClassesBundle(fetchTextSetting))
			receipt := f.waitForOutcome("wc", bundle.Failed, fault.JobFailed)
			f.assertEqual("message", receipt.Error.Message, "java.lang.ArithmeticException: / by zero")
			f.assertEqual("logs", []string{receipt.Failure.Stderr, receipt.Failure.Syslog}, []string{"stderr text", "syslog text"})
			f.assertEqual("fetched", receipt.Fetched, "")
			f.assertCleanEnd(1)
		},
		"secret is redacted": func(f *lifecycleFixture) {
			f.drop.Conf.Set("db.password", "correct-horse")
			f.cluster.SetProgram(func(_ context.Context, job *fake.Job) error {
				text := "login with " + job.Conf.Get("db.password") + " refused"
				return &fake.TaskError{Diagnostics: text, Stderr: text, Syslog: text}
			})
			f.uploadBundle("wc", buildClassesBundle())
			f.assertContains("stderr", f.waitForOutcome("wc", bundle.Failed, fault.JobFailed).Failure.Stderr, "login with ")
			f.assertEqual("the job's secret", f.listSubmittedJobs()[0].Conf.Get("db.password"), "correct-horse")
			f.assertEqual("secret in the receipt or flag", strings.Contains(f.readDropFile("wc.receipt.json")+f.readDropFile("wc.failed"), "correct-horse"), false)
		},
		"input format throws": func(f *lifecycleFixture) {
			f.cluster.SetProgram(func(ctx context.Context, job *fake.Job) error {
				return job.WriteExit(ctx, 1, "java.lang.IllegalStateException: no table\n")
			})
			f.uploadBundle("wc", buildSplitterBundle())
			f.assertContains("message", f.waitForOutcome("wc", bundle.Rejected, fault.SplitsFailed).Error.Message, "no table")
			f.assertCleanEnd(0)
		},
		"splitter task fails": func(f *lifecycleFixture) {
			f.cluster.SetProgram(runFailingTask)
			f.uploadBundle("wc", buildSplitterBundle())
			f.assertContains("message", f.waitForOutcome("wc", bundle.Rejected, fault.SplitsFailed).Error.Message, "/ by zero")
			f.assertCleanEnd(0)
		},
	})
}

func TestLifecycleRejection(t *testing.T) {
	cases := lifecycleCases{}
	for name, test := range map[string]struct {
		files       fileTree
		code        fault.Code
		messagePart string
	}{
		"missing input":           {buildMapperBundle(`input = "/absent"`, outputSetting), fault.InputNotFound, "/absent"},
		"no input":                {buildMapperBundle(outputSetting), fault.BadDescriptor, "input"},
		"no output":               {buildMapperBundle(inputSetting), fault.BadDescriptor, "output"},
		"replace without output":  {buildMapperBundle(inputSetting, replaceSetting), fault.BadDescriptor, "replace_output"},
		"output below a file":     {buildMapperBundle(inputSetting, `output = "in/a.txt/out"`), fault.OutputExists, "a.txt"},
		"replace covers input":    {buildMapperBundle(inputSetting, `output = "in"`, replaceSetting), fault.Forbidden, inputDirectory},
		"text of compressed data": {buildClassesBundle(fetchTextSetting, "[conf]", `"mapred.output.compress" = true`), fault.BadDescriptor, "compressed"},
		"missing HDFS library":    {buildClassesBundle(`tmpjars = ["hdfs:///absent.jar"]`), fault.MissingFile, "/absent.jar"},
		"directory as library":    {buildClassesBundle(`tmpjars = ["hdfs:///user/etl/in"]`), fault.BadDescriptor, inputDirectory},
		"duplicate link":          {buildClassesBundle(`tmpfiles = ["hdfs:///user/etl/in/a.txt#same", "hdfs:///user/etl/in/b.txt#same"]`), fault.AmbiguousBundle, "same"},
		"missing class":           {buildClassesBundle(`reducer = "app.Absent"`), fault.ClassNotFound, "app.Absent"},
		"unknown queue":           {buildClassesBundle(`queue = "absent"`), fault.ClusterRefused, "absent"},
	} {
		cases[name] = func(f *lifecycleFixture) {
			f.uploadBundle("wc", test.files)
			f.assertContains("message", f.waitForOutcome("wc", bundle.Rejected, test.code).Error.Message, test.messagePart)
			f.assertCleanEnd(0)
			f.assertEqual("input", f.cluster.ReadTree(inputDirectory), map[string]string{"a.txt": "alpha\n", "b.txt": "beta\n"})
		}
	}
	runLifecycleCases(t, cases)
}

// buildDriverProgram returns a driver that runs children one after the other and then exits with exitCode.
func buildDriverProgram(exitCode int, children ...fake.Program) fake.Program {
	return func(ctx context.Context, driver *fake.Job) error {
		for index, program := range children {
			child, err := driver.StartChild(ctx, fmt.Sprint("step", index), outputDirectory, program)
			if err != nil {
				return err
			}
			child.Wait(ctx)
		}
		return driver.WriteExit(ctx, exitCode, "last line\n")
	}
}

func listChildStates(receipt bundle.Receipt) (states []bundle.State) {
	for _, job := range receipt.Driver.Jobs {
		states = append(states, job.State)
	}
	return states
}

func TestLifecycleDriver(t *testing.T) {
	runChild := func(ctx context.Context, job *fake.Job) error { return runUpperCaseMapper(ctx, job, inputDirectory) }
	runLifecycleCases(t, lifecycleCases{
		"succeeds": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildDriverBundle(fetchTextSetting).mergeFiles(fileTree{"lib/util.jar": libraryJarContent}))
			receipt := f.waitForSuccess("wc")
			f.assertCleanEnd(1)
			f.assertEqual("driver", receipt.Driver, &bundle.Driver{ExitCode: new(0), Output: "driver done\n", Jobs: []bundle.DriverJob{
				{JobID: f.cluster.ListJobs()[1].ID, Name: "child", State: bundle.Succeeded, Counters: hadoop.Counters{"app": {"lines": 2}}},
			}})
			f.assertEqual("fetched result", f.readDropFile("wc.output.txt"), standardJobOutput)
			f.assertEqual("library", f.listSubmittedJobs()[0].Files["util.jar"], libraryJarContent)
		},
		"manifest class and bundle data": func(f *lifecycleFixture) {
			f.uploadBundle("wc", fileTree{
				"app.jar": applicationJarContent, "c.txt": "gamma\n",
				"job.toml": buildDescriptor(`jar = "app.jar"`, `input = "./c.txt"`, `args = ["./c.txt", "`+outputDirectory+`"]`),
			})
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
			f.assertResult("GAMMA\n")
		},
		"exit code 3": func(f *lifecycleFixture) {
			f.cluster.SetProgram(buildDriverProgram(3, runChild))
			f.uploadBundle("wc", buildDriverBundle())
			receipt := f.waitForOutcome("wc", bundle.Failed, fault.DriverFailed)
			f.assertEqual("exit code", receipt.Driver.ExitCode, new(3))
			f.assertContains("message", receipt.Error.Message, "last line")
			f.assertCleanEnd(1)
		},
		"last child fails": func(f *lifecycleFixture) {
			f.cluster.SetProgram(buildDriverProgram(0, runChild, runFailingTask))
			f.uploadBundle("wc", buildDriverBundle())
			receipt := f.waitForOutcome("wc", bundle.Failed, fault.DriverFailed)
			f.assertEqual("child states", listChildStates(receipt), []bundle.State{bundle.Succeeded, bundle.Failed})
			f.assertContains("message", receipt.Error.Message, string(f.cluster.ListJobs()[2].ID))
			f.assertEqual("stderr", receipt.Failure.Stderr, "stderr text")
			f.assertCleanEnd(1)
		},
		"launcher task fails": func(f *lifecycleFixture) {
			f.cluster.SetProgram(runFailingTask)
			f.uploadBundle("wc", buildDriverBundle())
			f.assertContains("message", f.waitForOutcome("wc", bundle.Failed, fault.DriverFailed).Error.Message, "/ by zero")
			f.assertCleanEnd(1)
		},
		"child outlives the driver": func(f *lifecycleFixture) {
			f.cluster.SetProgram(func(ctx context.Context, driver *fake.Job) error {
				_, err := driver.StartChild(ctx, "child", outputDirectory, runChild)
				return errors.Join(err, driver.WriteExit(ctx, 0, ""))
			})
			f.uploadBundle("wc", buildDriverBundle())
			f.assertEqual("child states", listChildStates(f.waitForSuccess("wc")), []bundle.State{bundle.Succeeded})
			f.assertResult(standardJobOutput)
			f.assertCleanEnd(1)
		},
		"child is killed on the cluster": func(f *lifecycleFixture) {
			f.cluster.SetProgram(buildDriverProgram(0, runUntilKilled))
			f.uploadBundle("wc", buildDriverBundle())
			f.waitForState("wc", bundle.Running, "")
			f.cluster.ListJobs()[1].Kill()
			f.waitForOutcome("wc", bundle.Killed, fault.JobKilled)
			f.assertCleanEnd(1)
		},
		"driver slots": func(f *lifecycleFixture) {
			f.cluster.SetDriverSlots(1)
			f.cluster.SetProgram(runUntilKilled)
			f.uploadBundle("first", buildDriverBundle())
			f.waitForState("first", bundle.Running, "")
			f.cluster.SetProgram(buildDriverProgram(0))
			f.uploadBundle("second", fileTree{"app.jar": applicationJarContent, "job.toml": buildDescriptor(`main = "app.Main"`)})
			f.waitForState("second", bundle.Queued, "drivers")
			f.assertJobCount(1)
			f.uploadFile("first.cancel", "")
			f.waitForSuccess("second")
			f.assertCleanEnd(2)
		},
	})
}
