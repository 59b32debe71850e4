package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestNetworkFaultsDuringSubmit(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c)
		// A second drop reaches the same cluster directly.
		healthy := newTestService(t, c)
		direct := strings.Replace(s.clusterTable, "[cluster.main]", "[cluster.direct]", 1)
		master := s.startMasterProxy()
		s.clusterTable = fmt.Sprintf("%s\n%s\n[[drop]]\ndir = %q\nuser = %q\ncluster = 'direct'\n", direct, s.clusterTable, healthy.dropDir, healthy.user)
		s.dropKeys = append(s.dropKeys, "cluster = 'main'")

		master.setDown(true)
		s.startDaemon().writeDropFile("early.job.zip", s.buildNoSplitArchive("early"))
		s.waitForReceipt("early", func(r *bundle.Receipt) bool { return r.State == bundle.Queued && r.Reason != "" })
		release := master.blockRequests()
		master.setDown(false)
		healthy.writeDropFile("other.job.zip", healthy.buildNoSplitArchive("other"))
		healthy.waitForSuccess("other")
		s.waitForState("early", bundle.Queued)

		waitForFault := master.injectSubmitFault(delayRequest, func() {})
		release()
		waitForFault()
		waitForFault = master.injectSubmitFault(dropRequest, func() {})
		s.writeDropFile("late.job.zip", s.buildNoSplitArchive("late"))
		waitForFault()
		s.assertEachRanOnce("early", "late")
	})
}

func TestPermanentFaults(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in", "a\n")
		s.sendFiles(files{"app.jar": s.buildJobsJar(), "queue.job.toml": getMapOnlyKeys("Echo") + "input = 'in'\noutput = 'out'\nqueue = 'absent'\n"})
		if queue := s.waitForFinalReceipt("queue"); queue.Error == nil || !strings.Contains(queue.Error.Message, "absent") {
			t.Errorf("the queue is not named in %s", formatReceipt(queue))
		}
		sandboxtest.RunHadoop(t, c, "dfsadmin", "-setSpaceQuota", "1", s.getStagingArea())
		s.writeDropFile("quota.job.zip", s.buildNoSplitArchive("quota"))
		s.waitForError("quota", bundle.Rejected, fault.QuotaExceeded, "quota")
		s.waitForCleanup()
	})
}

func TestFullStateDisk(t *testing.T) {
	t.Parallel()
	s := newTestService(t, getDefaultCluster(t))
	namespace := newMountNamespace(s)
	namespace.mountSmallFileSystem(s.stateDir)
	s.startDaemon()
	freeSpace := namespace.fillFileSystem(s.stateDir)
	s.writeDropFile("retried.job.zip", s.buildNoSplitArchive("retried"))
	s.waitForState("retried", bundle.Queued, "no space left")
	freeSpace()
	s.assertEachRanOnce("retried")
}

func TestHadoopDaemonOutages(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind sandbox.Kind) {
		c := sandboxtest.StartPrivateCluster(t, kind, sandbox.Options{})
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in", "a\n")
		s.writeDropFile("app.jar", s.buildJobsJar())
		job := func(name string) string {
			return getMapOnlyKeys("Blocking") + "input = 'in'\noutput = '" + name + "'\nid = '" + name + "'\nunblock_file = '/user/${user.name}/unblock-" + name + "'\n"
		}

		sandboxtest.RunHadoop(t, c, "dfsadmin", "-safemode", "enter")
		s.writeDropFile("lost.job.toml", job("lost"))
		s.waitForState("lost", bundle.Queued, "safe mode")
		require.NoError(t, c.KillDaemon(t.Context(), sandbox.DataNode(1)))
		sandboxtest.RunHadoop(t, c, "dfsadmin", "-safemode", "leave")
		s.waitForReceipt("lost", func(r *bundle.Receipt) bool {
			return r.State != bundle.Queued || !strings.Contains(r.Reason, "safe mode")
		})
		s.waitForState("lost", bundle.Queued)
		require.NoError(t, c.RestartDaemon(t.Context(), sandbox.DataNode(1)))
		s.writeDropFile("done.job.toml", job("done"))
		lost, done := s.waitForState("lost", bundle.Running), s.waitForState("done", bundle.Running)

		// While the daemon is stopped, one job ends and the master loses both in a restart.
		s.stopDaemon()
		s.writeHDFSFile("unblock-done", "")
		s.waitForJobEnd(done.JobID)
		if kind == sandbox.YARN {
			require.NoError(t, c.KillDaemon(t.Context(), sandbox.HistoryServer))
		}
		require.NoError(t, c.StopDaemon(t.Context(), sandbox.Master))
		require.NoError(t, c.RestartDaemon(t.Context(), sandbox.Master))
		s.writeHDFSFile("lost/_SUCCESS", "")
		s.startDaemon()
		if resolved := s.waitForSuccess("done"); resolved.JobID != done.JobID {
			t.Errorf("expected job %s in %s", done.JobID, formatReceipt(resolved))
		}
		s.waitForError("lost", bundle.Unknown, fault.JobForgotten, string(lost.JobID))

		// The id of an unknown run blocks a repeat. Other bundles run, even if the master reuses job ids.
		s.writeHDFSFile("unblock-next", "")
		s.sendFiles(files{"again.job.toml": job("lost"), "next.job.toml": job("next")})
		s.waitForError("again", bundle.Unknown, fault.JobForgotten, string(lost.JobID))
		if next := s.waitForSuccess("next"); next.Counters[taskCounters]["MAP_INPUT_RECORDS"] != 1 {
			t.Errorf("no counters in %s", formatReceipt(next))
		}
		s.waitForCleanup()
	})
}
