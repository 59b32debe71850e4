package jobtracker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hdfs1"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
	"github.com/jobdrop/jobdrop/internal/testfiles"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// fixture submits jobs that need no jar.
type fixture struct {
	*Scheduler
	t *testing.T
}

func newFixture(t *testing.T, cluster *sandbox.Cluster) fixture {
	r := fixture{t: t}
	site, err := conf.LoadDir(cluster.ConfDir)
	require.NoError(t, err)
	hdfs, err := hdfs1.Dial(t.Context(), hdfs1.Options{Address: strings.TrimPrefix(cluster.FS, "hdfs://"), User: "nobody", Site: site})
	require.NoError(t, err)
	r.Scheduler, err = Dial(t.Context(), Options{Address: cluster.Scheduler, User: "nobody", Site: site, FS: hdfs})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(r.Close(), hdfs.Close())) })
	require.NoError(t, hdfs.Remove(t.Context(), "/tmp/in"))
	r.writeFile("/tmp/in", []byte("one\ntwo\n"))
	return r
}

func (r fixture) writeFile(name string, content []byte) {
	r.t.Helper()
	_, err := r.opts.FS.Create(r.t.Context(), name, testfiles.NewSectionReader(content), hadoop.CreateOptions{Perm: 0o644})
	require.NoError(r.t, err)
}

func (r fixture) reserveID() hadoop.JobID {
	id, err := r.NewJobID(r.t.Context())
	require.NoError(r.t, err)
	return id
}

// stageJob stages a job that copies /tmp/in. settings alternates between keys and values. If it has hadoop.ParentKey,
// the job has no token, like one from Hadoop's client.
func (r fixture) stageJob(id hadoop.JobID, name string, settings ...string) *hadoop.Job {
	ctx, hdfs := r.t.Context(), r.opts.FS
	area, err := r.EnsureStagingArea(ctx)
	require.NoError(r.t, err)
	ref := hadoop.JobRef{ID: id, Token: fmt.Sprintf("%032x", name), Dir: area + "/" + string(id), Output: "/tmp/" + name, Issued: time.Now()}
	job := &hadoop.Job{JobRef: ref, Conf: r.opts.Site.Clone(), Maps: 1}
	settings = append([]string{
		"mapred.job.name", name + `: "a.b" = \`, "mapred.output.dir", hdfs.URI() + ref.Output,
		"mapred.reduce.tasks", "0", "mapred.map.tasks", "1", "mapred.map.max.attempts", "1",
	}, settings...)
	apply := func() {
		for i := 0; i < len(settings); i += 2 {
			job.Conf.Set(settings[i], settings[i+1])
		}
	}
	apply()
	plan, err := split.Compute(ctx, split.Request{FS: hdfs, Generation: hadoop.Hadoop1, Conf: job.Conf, Inputs: []string{"/tmp/in"}})
	require.NoError(r.t, err)
	_, err = r.RenderJobXML(ctx, job)
	require.NoError(r.t, err)
	if apply(); job.Conf.Has(hadoop.ParentKey) {
		job.Conf.Unset(hadoop.TokenKey)
	}
	require.NoError(r.t, hdfs.Remove(ctx, ref.Dir), hdfs.Mkdirs(ctx, ref.Dir, 0o700))
	r.writeFile(ref.Dir+"/job.xml", job.Conf.EncodeXML(conf.Hadoop1Names))
	r.writeFile(ref.Dir+"/job.split", plan.Split)
	r.writeFile(ref.Dir+"/job.splitmetainfo", plan.MetaInfo)
	return job
}

func (r fixture) stageAndSubmit(name string, settings ...string) hadoop.JobRef {
	job := r.stageJob(r.reserveID(), name, settings...)
	require.NoError(r.t, r.Submit(r.t.Context(), job))
	return job.JobRef
}

// submitChild submits with no token in the directory's URI.
func (r fixture) submitChild(name string, parent hadoop.JobRef) hadoop.JobID {
	job := r.stageJob(r.reserveID(), name, hadoop.ParentKey, parent.Token)
	id, err := parseJobID(job.ID)
	require.NoError(r.t, err, r.submitJob(r.t.Context(), id, r.opts.FS.URI()+job.Dir))
	return job.ID
}

func (r fixture) waitUntil(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("timed out waiting until " + what)
		}
	}
}

func (r fixture) assertState(ref hadoop.JobRef, expected hadoop.State) {
	r.t.Helper()
	name := strings.TrimPrefix(ref.Output, "/tmp/") + `: "a.b" = \`
	if status, err := r.GetStatus(r.t.Context(), ref); err != nil || status.State != expected || status.Name != name {
		r.t.Errorf("%s is %+v, expected %s: %v", name, status, expected, err)
	}
}

func (r fixture) assertStatusError(ref hadoop.JobRef, expected error, reason string) {
	r.t.Helper()
	if status, err := r.GetStatus(r.t.Context(), ref); !errors.Is(err, expected) || !strings.Contains(err.Error(), reason) {
		r.t.Errorf("%s is %+v, %v; expected %v: %s", ref.Output, status, err, expected, reason)
	}
}

// TestRetirementAndRestart uses a JobTracker that retires jobs as soon as they finish.
func TestRetirementAndRestart(t *testing.T) {
	ctx := t.Context()
	cluster := sandboxtest.StartPrivateCluster(t, sandbox.JobTracker, sandbox.Options{Site: map[string]string{
		"mapred.jobtracker.retirejob.interval": "1000", "mapred.jobtracker.retirejob.check": "200",
		"mapred.job.tracker.retiredjobs.cache.size": "4",
	}})
	r := newFixture(t, cluster)
	good, bad := r.stageAndSubmit("good"), r.stageAndSubmit("bad", "mapred.mapper.class", "Missing")
	quiet := r.stageAndSubmit("quiet", "hadoop.job.history.user.location", "none")
	child := r.submitChild("child", quiet)
	requireChild := func() hadoop.JobRef {
		t.Helper()
		children, err := r.ListChildren(ctx, quiet)
		if err != nil || len(children) != 1 || children[0].ID != child {
			t.Fatalf("the children are %+v, expected %s: %v", children, child, err)
		}
		r.origins.Purge()
		return children[0]
	}
	assertOutcomes := func() {
		t.Helper()
		for _, ref := range []hadoop.JobRef{good, quiet, requireChild()} {
			r.assertState(ref, hadoop.Succeeded)
			if report, err := r.GetReport(ctx, ref); err != nil || report.Counters["org.apache.hadoop.mapreduce.TaskCounter"]["MAP_INPUT_RECORDS"] != 2 {
				t.Errorf("%s reported %+v: %v", ref.Output, report, err)
			}
		}
		r.assertState(bad, hadoop.Failed)
		report, err := r.GetReport(ctx, bad)
		if err != nil || report.Failure == nil {
			t.Fatalf("the failed job reported %+v: %v", report, err)
		}
		// History has the trace only if the TaskTracker forwarded it.
		log, err := os.ReadFile(cluster.GetLogPath(sandbox.Master))
		if require.NoError(t, err); bytes.Contains(log, []byte("Error from "+report.Failure.Attempt)) && !strings.Contains(report.Failure.Diagnostics, "Missing") {
			t.Errorf("the failed job reported %+v", report.Failure)
		}
	}
	requireChild()
	r.waitUntil("all are retired", func() bool {
		jobs, err := r.listJobs(ctx, "getAllJobs")
		require.NoError(t, err)
		return !slices.ContainsFunc(jobs, func(job jobStatus) bool {
			_, gone := readAll(ctx, r.getWebStore(), getConfPath("/logs", job.id))
			return !job.state.IsFinal() || gone == nil
		})
	})
	assertOutcomes()

	// With the cache of retired jobs full, only a job's files show that it never ran.
	unsent := r.stageJob(r.reserveID(), "unsent").JobRef
	r.assertStatusError(unsent, hadoop.ErrJobNotFound, "")
	require.NoError(t, r.opts.FS.Remove(ctx, unsent.Dir))
	r.assertStatusError(unsent, hadoop.ErrJobForgotten, "retired")

	require.NoError(t, cluster.KillDaemon(ctx, sandbox.Worker))
	lost := r.stageAndSubmit("lost")
	r.waitUntil("the job has history", func() bool {
		job, _ := readConf(ctx, hdfsStore{r.opts.FS}, lost.Output+"/_logs/history/"+string(lost.ID)+"_conf.xml")
		return job != nil
	})
	require.NoError(t, cluster.KillDaemon(ctx, sandbox.Master))
	r.assertStatusError(good, hadoop.ErrUnavailable, "")
	if err := r.Submit(ctx, &hadoop.Job{JobRef: unsent}); !errors.Is(err, hadoop.ErrNotSent) {
		t.Errorf("a submit to a dead JobTracker gave %v", err)
	}
	require.NoError(t, cluster.RestartDaemon(ctx, sandbox.Master))

	assertOutcomes()
	r.writeFile(lost.Output+"/_SUCCESS", nil)
	r.assertStatusError(lost, hadoop.ErrJobForgotten, "start and no end")
	r.assertStatusError(unsent, hadoop.ErrJobForgotten, "restarted")
	// This simulates a restart within a minute: the id has this JobTracker's prefix, but was issued before it started.
	unsent.ID = r.reserveID()
	r.assertStatusError(unsent, hadoop.ErrJobForgotten, "has restarted")

	// Other jobs reuse the ids. GetStatus and Kill must ignore them.
	for name, old := range map[string]hadoop.JobRef{"heir1": good, "heir2": lost} {
		successor := r.stageJob(old.ID, name)
		require.NoError(t, r.Submit(ctx, successor))
		if err := r.Submit(ctx, &hadoop.Job{JobRef: old}); !errors.Is(err, hadoop.ErrNotSent) {
			t.Errorf("a submit under a taken id gave %v", err)
		}
		require.NoError(t, r.Kill(ctx, old))
		r.assertState(successor.JobRef, hadoop.Pending)
		if busy, err := r.IsJobActive(ctx, old.ID); !busy {
			t.Errorf("%s is not busy: %v", old.ID, err)
		}
	}
	r.assertState(good, hadoop.Succeeded)
	r.assertStatusError(lost, hadoop.ErrJobForgotten, "")
}

func TestFetchLoggedTrace(t *testing.T) {
	r := newFixture(t, sandboxtest.GetSharedCluster(t, sandbox.JobTracker))
	bad := r.stageAndSubmit("logged", "mapred.mapper.class", "Missing")
	id, err := parseJobID(bad.ID)
	require.NoError(t, err)
	var end *completionEvent
	r.waitUntil("a task has failed", func() bool {
		end, err = r.findLastFailure(t.Context(), id, "attempt_")
		require.NoError(t, err)
		return end != nil
	})
	trace, err := end.fetchLoggedTrace(t.Context())
	require.NoError(t, err)
	if !strings.HasPrefix(trace, "java.lang.RuntimeException") || !strings.Contains(trace, "Caused by: java.lang.ClassNotFoundException: Missing") || strings.Contains(trace, " INFO ") {
		t.Errorf("the trace is %q", trace)
	}
}
