package yarn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// evictingRM is a ResourceManager that has evicted every job.
type evictingRM struct{ rpcClient }

func (a evictingRM) Call(ctx context.Context, method string, request pb.Builder) (pb.Reader, error) {
	if method == "getApplicationReport" {
		return pb.Reader{}, errNoSuchApplication
	}
	return a.rpcClient.Call(ctx, method, request)
}

// ignoreLogs excludes the logs, which an ApplicationMaster still writes after its job has finished.
var ignoreLogs = cmpopts.IgnoreFields(hadoop.TaskFailure{}, "Stderr", "Syslog")

// getReportsFromAllSources gets the report of ref through the ResourceManager, HDFS and the history server, and checks
// that they are equal.
func (f fixture) getReportsFromAllSources(ref hadoop.JobRef, state hadoop.State) []hadoop.Report {
	t, ctx := f.t, f.t.Context()
	reports := []hadoop.Report{require.Value(f.GetReport(ctx, ref))(t)}

	evicted := require.Value(newScheduler(f.Options, evictingRM{f.rm}))(t)
	assertSameReport := func(source string) {
		if status := require.Value(evicted.GetStatus(ctx, ref))(t); status.State != state {
			t.Errorf("%s: the job has %s, expected %s", source, status.State, state)
		}
		report := require.Value(evicted.GetReport(ctx, ref))(t)
		reports = append(reports, report)
		if diff := cmp.Diff(reports[0], report, ignoreLogs); diff != "" {
			t.Errorf("%s: another report:\n%s", source, diff)
		}
		otherRef := ref
		otherRef.Token = sandboxtest.NewToken()
		if status, err := evicted.GetStatus(ctx, otherRef); err == nil {
			t.Errorf("%s: another token received %+v", source, status)
		}
	}
	assertSameReport("HDFS")

	// A request makes the history server move the files. Its first response can be slow.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		_, askErr := f.fetchServerHistory(ctx, ref.ID)
		if _, err := f.FS.Stat(ctx, f.historyDir+"/"+string(ref.ID)+"_conf.xml"); askErr == nil && errors.Is(err, fs.ErrNotExist) {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the history server has not taken the job: %v, %v", askErr, err)
		}
	}
	assertSameReport("history server")
	return reports
}

func TestJobsOnARealCluster(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.GetSharedCluster(t, sandbox.YARN)
	probe := require.Value(os.ReadFile(sandboxtest.BuildJar(t, sandboxtest.CompileJava(t, cluster, "testdata/Probe.java"))))(t)
	start := func(t *testing.T) (fixture, *hadoop.FileInfo) {
		t.Parallel()
		f := dialSandbox(t, cluster, "yarntest")
		jar := f.writeFile("probe.jar", probe)
		return f, &jar
	}

	t.Run("classpath order and progress", func(t *testing.T) {
		f, jar := start(t)
		f.Site.Set(mapreduceClasspathKey, strings.Join(append(getFrameworkClasspath(f.Site), "$PWD/mr"), ","))
		f.Site.Set(frameworkKey, f.writeFile("framework.zip", createZip(t, "which.txt", "framework")).Path+"#mr")
		job := f.newMapReduceJob(jar, "Probe$Gate", map[string]string{"mapreduce.job.user.classpath.first": "true"})
		expected := map[string]int64{"framework": 26}
		for position := int64(1); position <= 25; position++ {
			name := sandboxtest.NewToken()
			expected[name] = position
			file := f.writeFile(name+" a,b%41 库.jar", createZip(t, "which.txt", name))
			job.Libraries = append(job.Libraries, hadoop.CacheFile{FileInfo: file, Link: fmt.Sprintf("%s $x`库.jar", name)})
		}
		job.Files = []hadoop.CacheFile{{FileInfo: f.writeFile("a b+c.txt", nil), Link: "a b,c.txt", Public: true}}
		require.NoError(t, f.Submit(t.Context(), f.stageJob(job)))
		// The ResourceManager's single progress value cannot distinguish this from other map and reduce values.
		if status := f.waitForStatus(job.JobRef, func(s hadoop.Status) bool { return s.Map == 1 && s.Reduce > 0 && s.Reduce < 1 }); status.State != hadoop.Running {
			t.Errorf("never seen between its phases: %+v", status)
		}
		f.writeFile("gate", nil)
		if status := f.waitForStatus(job.JobRef, nil); status.State != hadoop.Succeeded {
			t.Fatalf("%+v", status)
		}
		if diff := cmp.Diff(expected, f.getReportsFromAllSources(job.JobRef, hadoop.Succeeded)[0].Counters["classpath"]); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("a failed driver is reported with its logs", func(t *testing.T) {
		f, jar := start(t)
		job := f.newMapJob(jar, map[string]string{"probe.fail": "true"})
		job.Driver = true
		require.NoError(t, f.Submit(t.Context(), f.stageJob(job)))
		if status := f.waitForStatus(job.JobRef, nil); status.State != hadoop.Failed || !job.Conf.Bool(uberKey, false) {
			t.Fatalf("%+v, uber %s", status, job.Conf.Get(uberKey))
		}
		for _, report := range f.getReportsFromAllSources(job.JobRef, hadoop.Failed) {
			failure := report.Failure
			if failure == nil || !strings.Contains(failure.Diagnostics, "the probe was told to fail") || failure.Syslog == "" ||
				!strings.Contains(failure.Stderr, "about to fail\n") || strings.Contains(failure.Stderr, "LogType") {
				t.Fatalf("%+v", failure)
			}
		}
	})

	// assertMapCounters checks that the counters are those of the job's one map.
	assertMapCounters := func(t *testing.T, report hadoop.Report) {
		t.Helper()
		if tasks := report.Counters[taskCounters]; tasks["MAP_OUTPUT_RECORDS"] != 1 || tasks["REDUCE_SHUFFLE_BYTES"] != 0 {
			t.Errorf("counters: %v", report.Counters)
		}
	}

	t.Run("a failed job has the counters of its finished tasks", func(t *testing.T) {
		f, jar := start(t)
		job := f.newMapReduceJob(jar, "Probe$Failing", map[string]string{"mapreduce.reduce.maxattempts": "1"})
		require.NoError(t, f.Submit(t.Context(), f.stageJob(job)))
		if status := f.waitForStatus(job.JobRef, nil); status.State != hadoop.Failed {
			t.Fatalf("%+v", status)
		}
		assertMapCounters(t, f.getReportsFromAllSources(job.JobRef, hadoop.Failed)[0])
	})

	t.Run("a killed job has the counters of its finished tasks", func(t *testing.T) {
		f, jar := start(t)
		job := f.newMapReduceJob(jar, "Probe$Gate", nil)
		require.NoError(t, f.Submit(t.Context(), f.stageJob(job)))
		f.waitForStatus(job.JobRef, func(s hadoop.Status) bool { return s.Reduce > 0 })
		require.NoError(t, f.Kill(t.Context(), job.JobRef))
		if status := f.waitForStatus(job.JobRef, nil); status.State != hadoop.Killed {
			t.Fatalf("%+v", status)
		}
		assertMapCounters(t, require.Value(f.GetReport(t.Context(), job.JobRef))(t))
	})

	t.Run("an ApplicationMaster that cannot start is reported", func(t *testing.T) {
		f, jar := start(t)
		job := f.newMapJob(jar, map[string]string{masterPrefix + "command-opts": "-Xmx1nonsense", maxAttemptsKey: "1"})
		require.NoError(t, f.Submit(t.Context(), f.stageJob(job)))
		if status := f.waitForStatus(job.JobRef, nil); status.State != hadoop.Failed {
			t.Fatalf("%+v", status)
		}
		if failure := require.Value(f.GetReport(t.Context(), job.JobRef))(t).Failure; failure == nil || !strings.Contains(failure.Stderr, "-Xmx1nonsense") {
			t.Fatalf("%+v", failure)
		}
	})

	t.Run("incremental listing", func(t *testing.T) {
		f, jar := start(t)
		f.testIncrementalListing(jar)
	})

	t.Run("refusals", func(t *testing.T) {
		f, jar := start(t)
		for key, value := range map[string]string{"mapreduce.job.queuename": "nowhere", masterPrefix + "resource.mb": "99999999"} {
			err := f.Submit(t.Context(), f.stageJob(f.newMapJob(jar, map[string]string{key: value})))
			if refused := fault.As(err); refused == nil || refused.Code != fault.ClusterRefused || refused.Hint == "" || !strings.Contains(refused.Message, value) {
				t.Errorf("%s=%s: %v", key, value, err)
			}
		}
	})

	t.Run("the queue's shares", func(t *testing.T) {
		f, _ := start(t)
		capacity, masterShare, err := f.getQueueShares(t.Context(), "default")
		if err != nil || capacity != 1 || masterShare <= 0 || masterShare > 1 {
			t.Errorf("capacity %v, masters' share %v, %v", capacity, masterShare, err)
		}
		if slots := require.Value(f.CountDriverSlots(t.Context(), "nowhere"))(t); slots != 1 {
			t.Errorf("%d slots in a queue that is not there", slots)
		}
	})
}
