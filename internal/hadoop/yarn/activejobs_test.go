package yarn

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
)

// busyRM has running jobs whose start times are 1 ms apart. It counts the reports that it returns.
type busyRM struct {
	fakeRM
	jobs, reports int64
}

func (rm *busyRM) Call(_ context.Context, _ string, request pb.Builder) (pb.Reader, error) {
	filter, reply := pb.Read(request), pb.New()
	for serial := max(1, filter.Int(6)); serial <= rm.jobs && filter.Int(8) == 0; serial++ {
		reply = reply.Message(1, pb.New().Message(1, appID{1000, serial}.encode()).Int(8, int64(stateRunning)).Int(11, serial))
		rm.reports++
	}
	return pb.Read(reply), nil
}

func TestListActiveJobsLimitsReportRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds = 60
		rm, s := &busyRM{jobs: 1000}, newFakeScheduler(t, nil, nil, nil)
		s.rm = rm
		for range 5 * seconds {
			rm.jobs++
			if listed := len(require.Value(s.ListActiveJobs(t.Context()))(t)); int64(listed) != rm.jobs {
				t.Fatalf("%d of %d jobs are listed", listed, rm.jobs)
			}
			time.Sleep(time.Second / 5)
		}
		if rate := rm.reports / seconds; rate < 180 || rate > 220 {
			t.Errorf("%d reports a second", rate)
		}
	})
}

// testIncrementalListing checks that listChanges sees a job start and finish on a real ResourceManager, without
// another listAll.
func (f fixture) testIncrementalListing(jar *hadoop.FileInfo) {
	t, ctx := f.t, f.t.Context()
	submit := func() hadoop.JobRef {
		job := f.newMapReduceJob(jar, "Probe$Gate", nil)
		require.NoError(t, f.Submit(ctx, f.stageJob(job)))
		return job.JobRef
	}
	first := submit()
	jobs := require.Value(f.listAll(ctx, activeJobCache{}))(t)
	assertListed := func(ref hadoop.JobRef, unfinished bool) {
		t.Helper()
		jobs = require.Value(f.listChanges(ctx, jobs))(t)
		if _, listed := jobs.summaries[ref.ID]; listed != unfinished {
			t.Fatalf("%s is listed: %t, in %+v", ref.ID, listed, jobs)
		}
	}
	second := submit()
	assertListed(second, true)
	require.NoError(t, f.Kill(ctx, second))
	f.waitForStatus(second, nil)
	assertListed(second, false)
	assertListed(first, true)
	f.writeFile("gate", nil)
	if status := f.waitForStatus(first, nil); status.State != hadoop.Succeeded {
		t.Fatalf("%+v", status)
	}
	assertListed(first, false)
}
