package pipeline_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
)

// blockQueue refuses every submit until unblock is called. Until then, the queue's probe returns change.
func (f *lifecycleFixture) blockQueue(change hadoop.QueueChange) (refusals *fake.Injection, unblock func()) {
	var isUnblocked atomic.Bool
	refusals = f.cluster.Inject(fake.Fault{Method: "Submit", Err: &hadoop.QueueError{
		Reason: "queue default is blocked",
		Probe: func(context.Context) hadoop.QueueChange {
			if isUnblocked.Load() {
				return hadoop.QueueMayAccept
			}
			return change
		},
	}})
	return refusals, func() { refusals.Remove(); isUnblocked.Store(true) }
}

func TestQueueBacklog(t *testing.T) {
	const runCount = 4
	testBacklog := func(change hadoop.QueueChange, expectedRefusalCount int) func(*lifecycleFixture) {
		return func(f *lifecycleFixture) {
			refusals, unblock := f.blockQueue(change)
			for index := range runCount {
				f.uploadBundle(fmt.Sprint("job", index), buildMapperBundle(inputSetting, fetchTextSetting))
				f.waitForState(fmt.Sprint("job", index), bundle.Queued, "queue default is blocked")
			}
			time.Sleep(110 * time.Second)
			f.assertEqual("refused submits", refusals.CountHits(), expectedRefusalCount)
			unblock()
			for index := range runCount {
				f.waitForSuccess(fmt.Sprint("job", index))
			}
			f.assertCleanEnd(runCount)
		}
	}
	runLifecycleCases(t, lifecycleCases{
		"a stopped queue gets one submit":      testBacklog(hadoop.QueueStopped, 1),
		"a full queue is retried with backoff": testBacklog(hadoop.QueueUnchanged, 4),
		"the head reads the output of a run behind it": func(f *lifecycleFixture) {
			_, unblock := f.blockQueue(hadoop.QueueStopped)
			f.writeHDFS(resultsDirectory+"/earlier/part-0", "alpha\n")
			f.uploadBundle("reader", buildMapperBundle(`input = "`+resultsDirectory+`/*"`, fetchTextSetting))
			f.waitForState("reader", bundle.Queued, "queue default is blocked")
			f.uploadBundle("writer", buildMapperBundle(inputSetting, outputSetting))
			f.waitForState("writer", bundle.Queued, "queue default is blocked")
			unblock()
			f.waitForSuccess("writer")
			f.waitUntil("the reader to be submitted", func() bool { return f.readReceipt("reader").JobID != "" })
		},
	})
}
