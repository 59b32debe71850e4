package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/pipeline/preview"
)

// writeOutputFiles returns a program that writes names, relative to its output, and ends with result.
func writeOutputFiles(result error, names ...string) fake.Program {
	return func(ctx context.Context, job *fake.Job) error {
		for _, name := range names {
			if err := job.FS.WriteFile(ctx, job.GetOutputDirectory()+"/"+name, "data"); err != nil {
				return err
			}
		}
		return result
	}
}

func (f *lifecycleFixture) setOutputQuota() {
	f.t.Helper()
	require.NoError(f.t, f.hdfs.SetQuota(f.t.Context(), outputDirectory))
}

func TestReplaceOutputDeletesOnlyRecordedEntries(t *testing.T) {
	cases := lifecycleCases{
		"history files may grow": func(f *lifecycleFixture) {
			const historyFile = "_logs/history/job_202701_0001_1_etl_wc"
			f.cluster.SetProgram(writeOutputFiles(nil, "part-00000", historyFile))
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForSuccess("wc")
			f.writeHDFS(outputDirectory+"/"+historyFile, "closed after the job ended")
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForSuccess("wc")
		},
		"another user's file from during the run": func(f *lifecycleFixture) {
			f.cluster.SetProgram(func(ctx context.Context, job *fake.Job) error {
				return errors.Join(job.FS.Mkdirs(ctx, outputDirectory, 0o755),
					f.cluster.NewFileSystem(fake.Superuser).WriteFile(ctx, outputDirectory+"/notes", "theirs"), job.WriteOutput(ctx, "data"))
			})
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForSuccess("wc")
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.assertContains("message", f.waitForOutcome("wc", bundle.Rejected, fault.OutputExists).Error.Message, "notes")
		},
		"file added while the daemon was down": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForState("wc", bundle.Running, "")
			f.crashService()
			f.waitForIdlePeriod()
			f.writeHDFS(outputDirectory+"/_corrections.csv", "theirs")
			f.startService()
			f.waitForSuccess("wc")
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.assertContains("message", f.waitForOutcome("wc", bundle.Rejected, fault.OutputExists).Error.Message, "_corrections.csv")
		},
		"file added just before the swap": func(f *lifecycleFixture) {
			f.runFirstVersion()
			injection := f.cluster.Inject(fake.Fault{Method: "Rename", PathPart: outputDirectory, Block: true})
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForHit(injection)
			f.writeHDFS(outputDirectory+"/late.csv", "theirs")
			injection.Remove()
			f.assertContains("notice", f.waitForSuccess("wc").Notice, "late.csv")
			f.waitForIdlePeriod()
			f.assertEqual("kept files", f.cluster.ReadTree(f.listSubmittedJobs()[1].GetOutputDirectory()+"-old"), map[string]string{"late.csv": "theirs"})
		},
	}
	for _, name := range []string{"_corrections.csv", "2027/01/corrections.csv", "2027/01/part-00000", "_logs/notes"} {
		cases["foreign "+name] = func(f *lifecycleFixture) {
			f.cluster.SetProgram(writeOutputFiles(nil, "2027/01/part-00000"))
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForSuccess("wc")
			f.writeHDFS(outputDirectory+"/"+name, "DATA")
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.assertContains("message", f.waitForOutcome("wc", bundle.Rejected, fault.OutputExists).Error.Message, name)
		}
	}
	runLifecycleCases(t, cases)
}

func TestReplaceOutputFaults(t *testing.T) {
	isMoveOfNewResult := func(call fake.Call) bool {
		return strings.HasSuffix(call.Path, "/new/output") || strings.Contains(call.Path, "/new/output/part-")
	}
	cases := lifecycleCases{
		"old result cannot be deleted": func(f *lifecycleFixture) {
			f.runFirstVersion()
			f.cluster.Inject(fake.Fault{Method: "Remove", PathPart: resultsDirectory, Err: fs.ErrPermission})
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.assertContains("notice", f.waitForSuccess("wc").Notice, "could not be deleted")
			f.assertEqual("result", f.cluster.ReadTree(outputDirectory)["part-00000"], changedJobOutput)
		},
		"old result is deleted after an outage": func(f *lifecycleFixture) {
			f.runFirstVersion()
			injection := f.cluster.Inject(fake.Fault{Method: "Remove", PathPart: resultsDirectory, Err: fake.ErrConnectionReset})
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForSuccess("wc")
			injection.Remove()
			f.assertCleanEnd(2)
			f.assertResult(changedJobOutput)
		},
		"new result is private until the swap": func(f *lifecycleFixture) {
			f.runFirstVersion()
			require.NoError(f.t, f.hdfs.Chmod(f.t.Context(), outputDirectory, 0o700))
			f.cluster.SetProgram(func(ctx context.Context, job *fake.Job) error {
				err := job.WriteOutput(ctx, "secret")
				if _, readErr := f.cluster.NewFileSystem("eve").Open(ctx, job.GetOutputDirectory()+"/part-00000"); !errors.Is(readErr, fs.ErrPermission) {
					return errors.New("another user can read the new result")
				}
				return err
			})
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForSuccess("wc")
			info := require.Value(f.hdfs.Stat(f.t.Context(), outputDirectory))(f.t)
			f.assertEqual("mode", info.Perm, fs.FileMode(0o700))
		},
	}
	for _, hasQuota := range []bool{false, true} {
		runFirstVersion := func(f *lifecycleFixture) {
			if f.runFirstVersion(); hasQuota {
				f.setOutputQuota()
			}
		}
		assertQuota := func(f *lifecycleFixture) {
			actual := require.Value(f.hdfs.HasQuota(f.t.Context(), outputDirectory))(f.t)
			f.assertEqual("quota", actual, hasQuota)
		}
		cases[fmt.Sprintf("new result is refused, quota %t", hasQuota)] = func(f *lifecycleFixture) {
			runFirstVersion(f)
			f.cluster.Inject(fake.Fault{Method: "Rename", Match: isMoveOfNewResult, Err: hadoop.ErrQuota})
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForOutcome("wc", bundle.Failed, fault.ReplaceFailed)
			f.assertCleanEnd(2)
			f.assertEqual("output", f.cluster.ReadTree(outputDirectory), map[string]string{"part-00000": standardJobOutput, "_SUCCESS": ""})
			f.assertEqual("new result", f.cluster.ReadTree(f.listSubmittedJobs()[1].GetOutputDirectory()), map[string]string{"part-00000": changedJobOutput, "_SUCCESS": ""})
			assertQuota(f)
		}
		for renameIndex := range map[bool]int{false: 2, true: 7}[hasQuota] {
			cases[fmt.Sprintf("crash after rename %d, quota %t", renameIndex, hasQuota)] = func(f *lifecycleFixture) {
				runFirstVersion(f)
				renameCount := 0
				injection := f.cluster.Inject(fake.Fault{Method: "Rename", PathPart: resultsDirectory, After: true, Block: true, Match: func(fake.Call) bool {
					renameCount++
					return renameCount > renameIndex
				}})
				f.uploadBundle("wc", buildClassesBundle(replaceSetting))
				f.waitForHit(injection)
				if fileCount := len(f.cluster.ReadTree(outputDirectory)); fileCount != 0 && fileCount != 2 {
					f.t.Errorf("a reader sees %d of 2 files", fileCount)
				}
				f.crashService()
				injection.Remove()
				f.startService()
				f.waitForSuccess("wc")
				f.assertCleanEnd(2)
				f.assertResult(changedJobOutput)
				assertQuota(f)
			}
		}
	}
	runLifecycleCases(t, cases)
}

func TestOutputOfUnsuccessfulRun(t *testing.T) {
	runFailingJob := func(f *lifecycleFixture, names ...string) {
		f.cluster.SetProgram(writeOutputFiles(errors.New("a reducer failed"), names...))
		f.uploadBundle("wc", buildClassesBundle())
		f.waitForOutcome("wc", bundle.Failed, fault.JobFailed)
		f.cluster.SetProgram(runStandardProgram)
	}
	assertCorrectedBundleRuns := func(f *lifecycleFixture) {
		f.uploadBundle("wc", buildClassesBundle(`name = "corrected"`))
		f.waitForSuccess("wc")
		f.assertResult(standardJobOutput)
	}
	runLifecycleCases(t, lifecycleCases{
		"failed run's parts are deleted": func(f *lifecycleFixture) {
			runFailingJob(f, "part-r-00001", "2027/errors-m-00003")
			assertCorrectedBundleRuns(f)
		},
		"deletion resumes after an error": func(f *lifecycleFixture) {
			runFailingJob(f, "_temporary/1/part-r-00001")
			f.cluster.Inject(fake.Fault{Method: "RemoveEntry", Limit: 1, After: true, Err: fake.ErrConnectionReset})
			assertCorrectedBundleRuns(f)
		},
		"check reads the journal": func(f *lifecycleFixture) {
			runFailingJob(f, "part-r-00001")
			actual := require.Value(preview.Check(f.t.Context(), f.drop, f.stateDir, f.drop.Dir+"/wc.job.zip"))(f.t)
			f.assertContains("notes", strings.Join(actual.Notes, "\n"), "what run 1 left")
		},
		"part committed after a kill is deleted": func(f *lifecycleFixture) {
			f.startHangingJob(buildClassesBundle())
			f.uploadFile("wc.cancel", "")
			f.waitForOutcome("wc", bundle.Killed, fault.Cancelled)
			f.writeHDFS(outputDirectory+"/part-r-00001", "late")
			f.cluster.SetProgram(runStandardProgram)
			assertCorrectedBundleRuns(f)
		},
		"file added while the job ran is kept": func(f *lifecycleFixture) {
			runFailingJob(f, "part-r-00001", "notes.txt")
			f.uploadBundle("wc", buildClassesBundle(`name = "corrected"`))
			f.assertContains("message", f.waitForOutcome("wc", bundle.Rejected, fault.OutputExists).Error.Message, "notes.txt")
		},
		"another job's directory of the same name is kept": func(f *lifecycleFixture) {
			runFailingJob(f, "_temporary/part-r-00001")
			time.Sleep(time.Second)
			require.NoError(f.t, errors.Join(f.hdfs.Remove(f.t.Context(), outputDirectory), f.hdfs.Mkdirs(f.t.Context(), outputDirectory+"/_temporary", 0o755)))
			f.uploadBundle("wc", buildClassesBundle(`name = "corrected"`))
			f.waitForOutcome("wc", bundle.Rejected, fault.OutputInUse)
			f.assertEqual("output", f.cluster.ReadTree(outputDirectory), map[string]string{"_temporary/": ""})
		},
	})
}

func TestResultMustExist(t *testing.T) {
	runLifecycleCases(t, lifecycleCases{
		"missing": func(f *lifecycleFixture) {
			f.cluster.SetProgram(writeOutputFiles(nil))
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForOutcome("wc", bundle.Failed, fault.OutputMissing)
		},
		"unreadable": func(f *lifecycleFixture) {
			f.uploadBundle("wc", buildClassesBundle())
			f.waitForState("wc", bundle.Running, "")
			f.cluster.Inject(fake.Fault{Method: "Stat", PathPart: outputDirectory, Err: fs.ErrPermission})
			f.waitForOutcome("wc", bundle.Unknown, fault.OutputUnreadable)
		},
	})
}
