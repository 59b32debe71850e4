package cluster

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

func TestManyRunningJobsCostFewStatusCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const jobs, span = 1000, 5 * time.Minute
		var subscribers []*subscriber
		for i := range jobs {
			subscribers = append(subscribers, &subscriber{id: hadoop.JobID(strconv.Itoa(i)), wakeup: make(chan struct{}, 1)})
		}
		summaries, calls := map[hadoop.JobID]hadoop.JobSummary{}, map[*subscriber]int{}
		for began := time.Now(); time.Since(began) < span; time.Sleep(pollInterval) {
			for _, f := range subscribers {
				summaries[f.id] = hadoop.JobSummary{State: hadoop.Running, Progress: f.summary.Progress + 0.001}
			}
			signalChangedJobs(subscribers, summaries, true)
			for _, f := range subscribers {
				if len(f.wakeup) > 0 {
					<-f.wakeup
					calls[f]++
				}
			}
		}
		fairShare := int(span.Seconds()) * maxStatusRate / jobs
		for _, f := range subscribers {
			if calls[f] != fairShare {
				t.Fatalf("job %s was polled %d times, expected %d", f.id, calls[f], fairShare)
			}
		}
		signalChangedJobs(subscribers, nil, true)
		if slices.ContainsFunc(subscribers, func(f *subscriber) bool { return len(f.wakeup) == 0 }) {
			t.Error("a job that has ended had to wait")
		}
	})
}
