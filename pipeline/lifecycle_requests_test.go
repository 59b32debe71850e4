package pipeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/require"
)

func TestLifecycleRequestsOfOneName(t *testing.T) {
	runLifecycleCases(t, lifecycleCases{
		"private copies of a queued run are deleted": func(f *lifecycleFixture) {
			outage := f.cluster.Inject(fake.Fault{Err: fake.ErrConnectionRefused})
			f.uploadBundle("wc", buildMapperBundle(inputSetting, fetchTextSetting))
			f.waitForState("wc", bundle.Queued, "connection refused")
			require.NoError(f.t, os.RemoveAll(filepath.Join(f.stateDir, "copies")))
			outage.Remove()
			f.waitForSuccess("wc")
			f.assertCleanEnd(1)
		},
		"killed is not published while an older job is active": func(f *lifecycleFixture) {
			f.startHangingJob(buildMapperBundle(inputSetting, fetchTextSetting))
			refusedKill := f.cluster.Inject(fake.Fault{Method: "Kill", Err: fake.ErrConnectionReset})
			f.cluster.Inject(fake.Fault{Method: "NewJobID", Err: fake.ErrConnectionRefused})
			f.uploadBundle("wc", buildMapperBundle(inputSetting, fetchTextSetting, "name = 'corrected'\n"))
			f.uploadFile("wc.cancel", "")
			receipt := f.waitForState("wc", bundle.Queued, "active_runs")
			f.assertEqual("active runs", len(receipt.ActiveRuns), 1)
			f.assertEqual("flag", f.readDropFile("wc.failed"), "")
			refusedKill.Remove()
			f.assertEqual("active runs", len(f.waitForOutcome("wc", bundle.Killed, fault.Cancelled).ActiveRuns), 0)
			f.assertCleanEnd(1)
		},
		"id runs again after keep deleted the only copy": func(f *lifecycleFixture) {
			f.drop.Keep = virtualIdlePeriod
			files := buildMapperBundle(inputSetting, fetchTextSetting, "id = 'monday'\n")
			f.uploadBundle("wc", files)
			f.waitForSuccess("wc")
			f.waitUntil("keep to delete the bundle", func() bool { return f.readReceipt("wc").State == "" })
			f.uploadBundle("wc", files)
			f.assertContains("notice", f.waitForSuccess("wc").Notice, "was run again")
			f.assertEqual("fetched result", f.readDropFile("wc.output.txt"), standardJobOutput)
			f.assertJobCount(2)
		},
	})
}
