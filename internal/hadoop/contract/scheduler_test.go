package contract

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

const taskCounters = "org.apache.hadoop.mapreduce.TaskCounter"

func TestScheduler(t *testing.T) {
	runOnEachKind(t, func(t *testing.T, e fixture) {
		j := newJobFixture(t, e)
		// These mostly wait, so they run concurrently regardless of -parallel.
		var all sync.WaitGroup
		for name, test := range map[string]func(*testing.T, jobFixture){
			"staging area": testStagingArea, "success": testSuccess, "failure": testFailure, "kill": testKill,
			"unknown id": testUnknownID, "refusal": testRefusal, "driver": testDriver,
		} {
			all.Go(func() { t.Run(name, func(t *testing.T) { test(t, j) }) })
		}
		all.Wait()
	})
}

func testStagingArea(t *testing.T, j jobFixture) {
	newUser := j.connectAs(t, "new"+strings.ToLower(rand.Text()))
	area, err := newUser.Scheduler.EnsureStagingArea(t.Context())
	require.NoError(t, err)
	defer func() { require.NoError(t, newUser.FS.Remove(context.WithoutCancel(t.Context()), area)) }()
	for _, when := range []string{"created", "repaired"} {
		if info, err := newUser.FS.Stat(t.Context(), area); err != nil || info.Perm != 0o700 || info.Owner != newUser.User {
			t.Errorf("the area was %s as %+v: %v", when, info, err)
		}
		require.NoError(t, newUser.FS.Chmod(t.Context(), area, 0o777))
		require.NoError(t, getError(newUser.Scheduler.EnsureStagingArea(t.Context())))
	}
}

func testSuccess(t *testing.T, j jobFixture) {
	job := j.stageProbe(t, "greet")
	require.NoError(t, j.Scheduler.Submit(t.Context(), job))
	status := j.waitForState(t, job.JobRef, hadoop.Succeeded)
	if status.Name != "probe <greet>" || status.Map != 1 || !strings.HasPrefix(status.TrackingURL, "http://") {
		t.Errorf("ended as %+v", status)
	}
	if actual := j.readFile(t, job.Output+"/part-00000"); string(actual) != "hello\tworld\n" {
		t.Errorf("the library and the cache file gave %q", actual)
	}
	j.assertListed(t, job.ID, false)

	// A ref is all that a new connection needs.
	j.Cluster = j.connectAs(t, user)
	j.waitForState(t, job.JobRef, hadoop.Succeeded)
	report, err := j.Scheduler.GetReport(t.Context(), job.JobRef)
	require.NoError(t, err)
	if c := report.Counters; report.Failure != nil || c["probe (a.b)"]["lines"] != 1 || c[taskCounters]["MAP_OUTPUT_RECORDS"] != 1 ||
		c["org.apache.hadoop.mapreduce.FileSystemCounter"]["HDFS_BYTES_WRITTEN"] == 0 ||
		c["org.apache.hadoop.mapreduce.JobCounter"]["TOTAL_LAUNCHED_MAPS"] != 1 ||
		c["org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter"]["BYTES_READ"] != 6 {
		t.Errorf("reported %+v", report)
	}
	j.assertWrongTokenIsIgnored(t, job.JobRef)
}

func testFailure(t *testing.T, j jobFixture) {
	job := j.stageProbe(t, "fail")
	require.NoError(t, j.Scheduler.Submit(t.Context(), job))
	if status := j.waitForState(t, job.JobRef, hadoop.Failed); status.Diagnostics == "" {
		t.Errorf("failed for no reason: %+v", status)
	}
	report, err := j.Scheduler.GetReport(t.Context(), job.JobRef)
	if err != nil || report.Failure == nil {
		t.Fatalf("reported %+v: %v", report, err)
	}
	failure := report.Failure
	if expected := strings.Replace(string(job.ID), "job", "attempt", 1) + "_m_000000_0"; failure.Attempt != expected {
		t.Errorf("the failed attempt is %s, expected %s", failure.Attempt, expected)
	}
	if !strings.Contains(failure.Diagnostics, "told to fail") || failure.Syslog == "" {
		t.Errorf("diagnostics %q, syslog %q", failure.Diagnostics, failure.Syslog)
	}
	if !strings.Contains(failure.Stderr, "---last words\n") || len(failure.Stderr) > hadoop.LogTailBytes {
		t.Errorf("stderr has %d bytes: %q", len(failure.Stderr), failure.Stderr)
	}
}

func testKill(t *testing.T, j jobFixture) {
	job := j.stageProbe(t, "wait")
	require.NoError(t, j.Scheduler.Submit(t.Context(), job))
	j.assertListed(t, job.ID, true)
	j.assertWrongTokenIsIgnored(t, job.JobRef)

	// If the Kill with the wrong token had taken effect, the job would not reach Running.
	j.waitForState(t, job.JobRef, hadoop.Running)
	duplicate := *job
	duplicate.Token = sandboxtest.NewToken()
	if err := j.Scheduler.Submit(t.Context(), &duplicate); err == nil {
		t.Error("a submit counted as accepted although another job has its id")
	}

	require.NoError(t, j.Scheduler.Kill(t.Context(), job.JobRef))
	j.waitForState(t, job.JobRef, hadoop.Killed)
}

func testUnknownID(t *testing.T, j jobFixture) {
	staged := j.stageProbe(t, "greet").JobRef
	require.NoError(t, j.FS.Mkdirs(t.Context(), staged.Output, 0o755))
	j.writeFile(t, staged.Output+"/_SUCCESS", nil)
	assertPermanentError(t, "Status of a job that was never submitted", getError(j.Scheduler.GetStatus(t.Context(), staged)), hadoop.ErrJobNotFound)

	old := j.reserveRef(t)
	old.ID = "job_200001010000_0001"
	assertPermanentError(t, "Status of an earlier master's job", getError(j.Scheduler.GetStatus(t.Context(), old)), hadoop.ErrJobForgotten)
	require.NoError(t, j.Scheduler.Kill(t.Context(), old))
}

// testRefusal also accepts a master that accepts the job and fails it immediately.
func testRefusal(t *testing.T, j jobFixture) {
	job := j.stageProbe(t, "greet", "mapred.job.queue.name", "nowhere")
	var reason string
	switch err := j.Scheduler.Submit(t.Context(), job); {
	case errors.Is(err, hadoop.ErrUnavailable):
		t.Fatalf("a refusal is classified as retryable: %v", err)
	case err != nil:
		reason = err.Error()
	default:
		reason = j.waitForState(t, job.JobRef, hadoop.Failed).Diagnostics
	}
	if !strings.Contains(reason, "nowhere") {
		t.Errorf("the reason does not name the queue: %s", reason)
	}
}

func testDriver(t *testing.T, j jobFixture) {
	if slots, err := j.Scheduler.CountDriverSlots(t.Context(), "default"); err != nil || slots < 1 {
		t.Errorf("%d driver slots: %v", slots, err)
	}
	ref, work := j.reserveRef(t), j.createSubdir(t, "driver")
	launch, err := launcher.NewDriverJob(j.Site.Clone(), launcher.DriverSpec{
		Generation: j.Generation, WorkDir: work.dir, JarLink: "probe.jar", Token: ref.Token,
		Main: "Probe", Args: []string{j.writeInput(t, "nothing"), j.dir + "/child-out"},
	})
	require.NoError(t, err)
	for name, content := range launch.Files {
		j.writeFile(t, work.dir+"/"+name, content)
	}
	for _, name := range launch.Dirs {
		require.NoError(t, j.FS.Mkdirs(t.Context(), work.dir+"/"+name, 0o700))
	}
	jar := j.writeFile(t, work.dir+"/launcher.jar", launcher.Jar)
	job := &hadoop.Job{
		JobRef: ref, Conf: launch.Conf, Maps: 1, Jar: &jar, Driver: true,
		Files: []hadoop.CacheFile{{FileInfo: j.jar, Link: "probe.jar"}},
	}
	j.stageJob(t, job, launch.Splits)
	require.NoError(t, j.Scheduler.Submit(t.Context(), job))
	j.waitForState(t, ref, hadoop.Succeeded)

	children, err := j.Scheduler.ListChildren(t.Context(), ref)
	if err != nil || len(children) != 1 || !children[0].Child || children[0].Token != ref.Token {
		t.Fatalf("the children are %+v: %v", children, err)
	}
	if status := j.waitForState(t, children[0], hadoop.Succeeded); status.Name != "child" {
		t.Errorf("the child ended as %+v", status)
	}
	if report, err := j.Scheduler.GetReport(t.Context(), children[0]); err != nil || report.Counters[taskCounters]["MAP_INPUT_RECORDS"] != 1 {
		t.Errorf("the child's report is %+v: %v", report, err)
	}
	records, err := launcher.CloseSubmissions(t.Context(), j.FS, work.dir)
	if err != nil || len(records) != 1 || records[0].ID != children[0].ID {
		t.Fatalf("the submission records are %+v, expected one for %s: %v", records, children[0].ID, err)
	}
	j.waitForState(t, hadoop.JobRef{ID: records[0].ID, Token: ref.Token, Child: true, Submitter: records[0].User, Issued: records[0].Time}, hadoop.Succeeded)
	ref.Token = sandboxtest.NewToken()
	if children, _ := j.Scheduler.ListChildren(t.Context(), ref); len(children) > 0 {
		t.Errorf("another token has the children %+v", children)
	}
}

func (j jobFixture) assertListed(t *testing.T, id hadoop.JobID, expected bool) {
	t.Helper()
	unfinished, err := j.Scheduler.ListActiveJobs(t.Context())
	require.NoError(t, err)
	if summary, listed := unfinished[id]; (listed && !summary.State.IsFinal()) != expected {
		t.Errorf("%s among the unfinished jobs: %v, as %+v", id, listed, summary)
	}
	if busy, err := j.Scheduler.IsJobActive(t.Context(), id); err != nil || busy != expected {
		t.Errorf("%s is busy: %v, %v", id, busy, err)
	}
}

// assertWrongTokenIsIgnored queries and kills ref.ID with another token.
func (j jobFixture) assertWrongTokenIsIgnored(t *testing.T, ref hadoop.JobRef) {
	t.Helper()
	ref.Token = sandboxtest.NewToken()
	if status, err := j.Scheduler.GetStatus(t.Context(), ref); !errors.Is(err, hadoop.ErrJobForgotten) && !errors.Is(err, hadoop.ErrJobNotFound) {
		t.Errorf("another token received the status %+v: %v", status, err)
	}
	if report, _ := j.Scheduler.GetReport(t.Context(), ref); len(report.Counters) > 0 || report.Failure != nil {
		t.Errorf("another token received the report %+v", report)
	}
	require.NoError(t, j.Scheduler.Kill(t.Context(), ref))
}
