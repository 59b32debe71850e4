package pipeline_test

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

func runSucceedingChild(ctx context.Context, job *fake.Job) error {
	return runUpperCaseMapper(ctx, job, inputDirectory)
}

func getWorkPath(driver *fake.Job, name string) string {
	return path.Join(driver.Conf.Get("jobdrop.launcher.dir"), name)
}

// runDriver uploads a driver's bundle that runs program, and requires its outcome.
func (f *lifecycleFixture) runDriver(program fake.Program, state bundle.State, code fault.Code, settings ...string) bundle.Receipt {
	f.t.Helper()
	f.cluster.SetProgram(program)
	f.uploadBundle("wc", buildDriverBundle(settings...))
	return f.waitForOutcome("wc", state, code)
}

// buildUnsubmittedJobProgram returns a driver that writes a record for a job that the cluster never gets, and exits with 0.
func buildUnsubmittedJobProgram(state launcher.SubmissionState) fake.Program {
	return func(ctx context.Context, driver *fake.Job) error {
		record := launcher.Submission{ID: driver.ID + "9", User: lifecycleUser, State: state}
		return errors.Join(
			driver.FS.WriteFile(ctx, getWorkPath(driver, launcher.SubmissionsDir+"/"+record.FormatFileName()), ""),
			driver.WriteExit(ctx, 0, ""))
	}
}

func TestEveryJobOfADriverCounts(t *testing.T) {
	const allowFailedJobs = "allow_failed_jobs = true"
	runLifecycleCases(t, lifecycleCases{
		"first job fails": func(f *lifecycleFixture) {
			receipt := f.runDriver(buildDriverProgram(0, runFailingTask, runSucceedingChild), bundle.Failed, fault.DriverFailed)
			f.assertContains("message", receipt.Error.Message, string(receipt.Driver.Jobs[0].JobID))
			f.assertEqual("stderr", receipt.Failure.Stderr, "stderr text")
		},
		"first job is killed": func(f *lifecycleFixture) {
			killItself := func(_ context.Context, job *fake.Job) error { job.Kill(); return nil }
			f.runDriver(buildDriverProgram(0, killItself, runSucceedingChild), bundle.Killed, fault.JobKilled)
		},
		"allow_failed_jobs with a successful retry": func(f *lifecycleFixture) {
			receipt := f.runDriver(buildDriverProgram(0, runFailingTask, runSucceedingChild), bundle.Succeeded, "", allowFailedJobs)
			f.assertEqual("child states", listChildStates(receipt), []bundle.State{bundle.Failed, bundle.Succeeded})
		},
		"allow_failed_jobs with a failed retry": func(f *lifecycleFixture) {
			f.runDriver(buildDriverProgram(0, runFailingTask, runFailingTask), bundle.Failed, fault.DriverFailed, allowFailedJobs)
		},
		"refused submit": func(f *lifecycleFixture) {
			receipt := f.runDriver(buildUnsubmittedJobProgram(launcher.Refused), bundle.Failed, fault.DriverFailed)
			f.assertContains("message", receipt.Error.Message, "refused")
		},
		"submit that never arrives": func(f *lifecycleFixture) {
			receipt := f.runDriver(buildUnsubmittedJobProgram(launcher.Sending), bundle.Failed, fault.DriverFailed)
			f.assertContains("message", receipt.Error.Message, "did not reach")
		},
		"accepted job that the cluster does not have": func(f *lifecycleFixture) {
			f.runDriver(buildUnsubmittedJobProgram(launcher.Accepted), bundle.Unknown, fault.JobForgotten)
		},
		"job that the cluster forgets after its end": func(f *lifecycleFixture) {
			f.runDriver(func(ctx context.Context, driver *fake.Job) error {
				child, err := driver.StartChild(ctx, "child", outputDirectory, runSucceedingChild)
				if err != nil {
					return err
				}
				time.Sleep(virtualIdlePeriod)
				f.cluster.Inject(fake.Fault{PathPart: string(child.ID), Method: "GetStatus", Err: hadoop.ErrJobForgotten})
				return driver.WriteExit(ctx, 0, "")
			}, bundle.Succeeded, "")
		},
		"missing output": func(f *lifecycleFixture) {
			f.assertContains("message", f.runDriver(buildDriverProgram(0), bundle.Failed, fault.OutputMissing).Error.Message, outputDirectory)
		},
		"timeout after the driver exits": func(f *lifecycleFixture) {
			receipt := f.runDriver(func(ctx context.Context, driver *fake.Job) error {
				_, err := driver.StartChild(ctx, "child", outputDirectory, runUntilKilled)
				return errors.Join(err, driver.WriteExit(ctx, 0, ""))
			}, bundle.Killed, fault.TimedOut, `timeout = "1m"`)
			f.assertEqual("child states", listChildStates(receipt), []bundle.State{bundle.Killed})
		},
		"job with the token and no record": func(f *lifecycleFixture) {
			receipt := f.runDriver(func(ctx context.Context, driver *fake.Job) error {
				if _, err := driver.StartChild(ctx, "foreign", "", runUntilKilled); err != nil {
					return err
				}
				records := getWorkPath(driver, launcher.SubmissionsDir)
				err := errors.Join(driver.FS.Remove(ctx, records), driver.FS.Mkdirs(ctx, records, 0o700))
				<-ctx.Done()
				return err
			}, bundle.Killed, fault.TimedOut, `timeout = "1m"`)
			f.assertEqual("child states", listChildStates(receipt), []bundle.State(nil))
			f.assertEqual("state of the foreign job", f.cluster.ListJobs()[1].GetState(), hadoop.Running)
		},
		"submit after the launcher job was killed": func(f *lifecycleFixture) {
			f.runDriver(runUntilKilled, bundle.Killed, fault.TimedOut, `timeout = "1m"`)
			_, err := f.cluster.ListJobs()[0].StartChild(f.t.Context(), "late", "", runUntilKilled)
			f.assertEqual("the submit fails", errors.Is(err, fs.ErrNotExist), true)
		},
		"run of a released daemon": func(f *lifecycleFixture) {
			f.cluster.SetProgram(runUntilKilled)
			f.uploadBundle("wc", buildDriverBundle())
			run := require.Value(f.journal.GetRun(f.t.Context(), f.waitForState("wc", bundle.Running, "").Run))(f.t)
			f.service.Stop()
			run.GetAttempt().ChildrenByTag, run.GetAttempt().Children, f.service = true, nil, nil
			require.NoError(f.t, f.journal.SaveRun(f.t.Context(), run, safedir.Durable))
			require.NoError(f.t, f.hdfs.Remove(f.t.Context(), path.Join(run.GetAttempt().WorkDir, launcher.SubmissionsDir)))
			f.stopService()
			f.uploadFile("wc.cancel", "")
			receipt := f.waitForOutcome("wc", bundle.Killed, fault.Cancelled)
			f.assertEqual("child states", listChildStates(receipt), []bundle.State{bundle.Killed, bundle.Killed})
		},
	})
}

func TestUnreadableEvidenceOfADriverGivesUnknown(t *testing.T) {
	cases := lifecycleCases{}
	for name, injected := range map[string]fake.Fault{
		"result with no permission":   {Method: "Open", PathPart: "/result", Err: fs.ErrPermission},
		"result with a lost block":    {Method: "Open", PathPart: "/result", Err: retry.Mark(errors.New("no live replica"))},
		"missing result":              {Method: "Open", PathPart: "/result", Err: fs.ErrNotExist},
		"records with no permission":  {Method: "List", PathPart: launcher.SubmissionsDir, Err: fs.ErrPermission},
		"records cannot be finalized": {Method: "Rename", PathPart: launcher.SubmissionsDir, Err: fs.ErrPermission},
	} {
		cases[name] = func(f *lifecycleFixture) {
			f.cluster.Inject(injected)
			receipt := f.runDriver(buildDriverProgram(0, runSucceedingChild), bundle.Unknown, fault.JobForgotten)
			f.assertContains("message", receipt.Error.Message, "cannot be read")
		}
	}
	for name, file := range map[string]string{"malformed result": "result", "malformed record": launcher.SubmissionsDir + "/0,job"} {
		cases[name] = func(f *lifecycleFixture) {
			receipt := f.runDriver(func(ctx context.Context, driver *fake.Job) error {
				return errors.Join(driver.WriteExit(ctx, 0, ""), driver.FS.WriteFile(ctx, getWorkPath(driver, file), "garbage"))
			}, bundle.Unknown, fault.JobForgotten)
			f.assertContains("message", receipt.Error.Message, path.Base(file))
		}
	}
	runLifecycleCases(t, cases)
}
