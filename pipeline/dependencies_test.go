package pipeline_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
)

func buildBundleWithPaths(input, output string, settings ...string) fileTree {
	return buildMapperBundle(append(settings, fmt.Sprintf("input = %q\noutput = %q", input, output))...)
}

// startBlockedJob returns once name runs. Its job runs program after the returned function is called.
func (f *lifecycleFixture) startBlockedJob(name string, files fileTree, program fake.Program) (unblock func()) {
	unblocked := make(chan struct{})
	f.cluster.SetProgram(func(ctx context.Context, job *fake.Job) error {
		select {
		case <-unblocked:
			return program(ctx, job)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	f.uploadBundle(name, files)
	f.waitForState(name, bundle.Running, "")
	f.cluster.SetProgram(runStandardProgram)
	return func() { close(unblocked) }
}

func TestInputWrittenByUnfinishedRun(t *testing.T) {
	const waitReason, summary = "which writes the input", "/user/etl/summary"
	runLifecycleCases(t, lifecycleCases{
		"reader waits, also across a restart": func(f *lifecycleFixture) {
			unblock := f.startBlockedJob("writer", buildClassesBundle(), runStandardProgram)
			f.uploadBundle("reader", buildBundleWithPaths(outputDirectory, summary))
			f.waitForState("reader", bundle.Queued, waitReason)
			f.crashService()
			f.startService()
			f.assertJobCount(1)
			unblock()
			f.waitForSuccess("reader")
			f.assertEqual("summary", f.cluster.ReadTree(summary)["part-00000"], standardJobOutput)
		},
		"reader gives its slot to a later queued writer": func(f *lifecycleFixture) {
			f.drop.MaxRunning = 1
			unblock := f.startBlockedJob("unrelated", buildBundleWithPaths(inputDirectory, "/user/etl/unrelated"), runStandardProgram)
			f.uploadBundle("reader", buildBundleWithPaths("results/out", summary))
			f.uploadBundle("writer", buildClassesBundle())
			unblock()
			f.waitForSuccess("reader")
			f.assertEqual("summary", f.cluster.ReadTree(summary)["part-00000"], standardJobOutput)
		},
		"cycle does not deadlock": func(f *lifecycleFixture) {
			f.drop.MaxRunning = 1
			unblock := f.startBlockedJob("unrelated", buildClassesBundle(), runStandardProgram)
			names := []string{"a", "b", "c"}
			for index, name := range names {
				f.uploadBundle(name, buildBundleWithPaths(names[(index+1)%len(names)], name))
			}
			unblock()
			for _, name := range names {
				f.waitForOutcome(name, bundle.Rejected, fault.InputNotFound)
			}
		},
		"writer fails": func(f *lifecycleFixture) {
			unblock := f.startBlockedJob("writer", buildClassesBundle(), writeOutputFiles(runFailingTask(f.t.Context(), nil), "part-00000"))
			f.uploadBundle("early", buildBundleWithPaths(resultsDirectory+"/*/part-*", summary))
			f.waitForState("early", bundle.Queued, waitReason)
			unblock()
			f.waitForOutcome("early", bundle.Rejected, fault.BadInput)
			f.uploadBundle("late", buildBundleWithPaths(outputDirectory+"/part-00000", summary))
			f.waitForOutcome("late", bundle.Rejected, fault.BadInput)
			f.assertCleanEnd(1)
		},
		"waiting reader is cancelled": func(f *lifecycleFixture) {
			f.startBlockedJob("writer", buildClassesBundle(), runStandardProgram)
			f.uploadBundle("reader", buildBundleWithPaths(resultsDirectory, summary))
			f.waitForState("reader", bundle.Queued, waitReason)
			f.uploadFile("reader.cancel", "")
			f.waitForOutcome("reader", bundle.Killed, fault.Cancelled)
		},
		"swap waits for a running reader": func(f *lifecycleFixture) {
			f.runFirstVersion()
			unblock := f.startBlockedJob("reader", buildBundleWithPaths(outputDirectory, summary), runStandardProgram)
			f.uploadBundle("wc", buildClassesBundle(replaceSetting))
			f.waitForState("wc", bundle.Running, "is reading the previous result")
			unblock()
			f.waitForSuccess("wc")
			f.assertEqual("summary", f.cluster.ReadTree(summary)["part-00000"], standardJobOutput)
		},
	})
}

func TestEmptyInputDirectory(t *testing.T) {
	const emptyInput = `input = "/user/etl/empty"`
	cases := lifecycleCases{
		"allowed": func(f *lifecycleFixture) {
			f.writeHDFS("/user/etl/empty/_SUCCESS", "")
			f.uploadBundle("wc", buildMapperBundle(emptyInput, outputSetting, "allow_empty_input = true"))
			f.waitForSuccess("wc")
		},
	}
	for name, files := range map[string]fileTree{
		"native splits": buildMapperBundle(emptyInput, outputSetting),
		"recursive":     buildMapperBundle(emptyInput, outputSetting, `"mapreduce.input.fileinputformat.input.dir.recursive" = true`),
		"one of two":    buildMapperBundle(`input = ["in", "empty"]`, outputSetting),
		"splitter":      buildMapperBundle(emptyInput, outputSetting, `input_format = "app.Format"`),
		"driver":        buildDriverBundle(emptyInput),
		"bundle data":   buildDriverBundle(`input = "./data"`).mergeFiles(fileTree{"data/_SUCCESS": ""}),
	} {
		cases[name] = func(f *lifecycleFixture) {
			f.writeHDFS("/user/etl/empty/_SUCCESS", "")
			f.writeHDFS("/user/etl/empty/2027/.hidden", "x")
			f.uploadBundle("wc", files)
			f.assertContains("hint", f.waitForOutcome("wc", bundle.Rejected, fault.InputNotFound).Error.Hint, "allow_empty_input")
			f.assertCleanEnd(0)
		}
	}
	runLifecycleCases(t, cases)
}
