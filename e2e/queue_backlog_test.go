package e2e_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

// The clusters have no workers, so an accepted job stays in the queue until it is cancelled.
func TestFullOrStoppedQueue(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind sandbox.Kind) {
		const capacity = "yarn.scheduler.capacity.root."
		stateFile, stateKey, adminClass := "capacity-scheduler.xml", capacity+"paused.state", "org.apache.hadoop.yarn.client.cli.RMAdminCLI"
		properties := map[string]string{
			capacity + "queues": "default,paused", capacity + "default.capacity": "50", capacity + "paused.capacity": "50",
			capacity + "default.maximum-applications": "1", capacity + "default.user-limit-factor": "2",
		}
		if kind == sandbox.JobTracker {
			stateFile, stateKey, adminClass = "mapred-site.xml", "mapred.queue.paused.state", "org.apache.hadoop.mapred.tools.MRAdmin"
			properties = map[string]string{"mapred.queue.names": "default,paused"}
		}
		properties[stateKey] = "STOPPED"
		c := sandboxtest.StartPrivateCluster(t, kind, sandbox.Options{NoWorkers: true, Site: properties})
		s := newTestService(t, c)
		master := s.startMasterProxy()
		s.writeHDFSFile("in", "a\n")
		s.startDaemon().writeDropFile("app.jar", s.buildJobsJar())
		sendJob := func(name, queue string) {
			s.writeDropFile(name+".job.toml", getMapOnlyKeys("Echo")+"input = 'in'\noutput = 'out-"+name+"'\nqueue = '"+queue+"'\n")
		}
		// Each submit reserves one id, and so does this function.
		getNextJobNumber := func() (number int) {
			id := string(require.Value(s.getHadoopClient().Scheduler.NewJobID(t.Context()))(t))
			return require.Value(strconv.Atoi(id[strings.LastIndex(id, "_")+1:]))(t)
		}

		sendJob("unknown", "nowhere")
		s.waitForError("unknown", bundle.Rejected, fault.ClusterRefused, "nowhere")

		// The refusal must also be recognized if the reply to the submit is lost.
		waitForSubmit := master.injectSubmitFault(dropReply, func() {})
		sendJob("first", "paused")
		waitForSubmit()
		s.waitForState("first", bundle.Queued, "paused is stopped")
		s.stopDaemon()
		s.startDaemon()
		pausedNames := []string{"first", "second", "third"}
		for _, name := range append(pausedNames[1:], "cancelled") {
			sendJob(name, "paused")
			s.waitForState(name, bundle.Queued, "paused is stopped")
		}
		s.writeDropFile("cancelled.cancel", "")
		s.waitForError("cancelled", bundle.Killed, fault.Cancelled)
		numberBefore := getNextJobNumber()
		time.Sleep(5 * time.Second) // two probes, and many retries of an ordinary error
		if attemptCount := getNextJobNumber() - numberBefore - 1; attemptCount != 0 {
			t.Errorf("%d attempts were made to submit to a stopped queue", attemptCount)
		}

		masterConfDir := c.ConfDir
		if kind == sandbox.JobTracker {
			masterConfDir = filepath.Join(c.Dir, "data", "conf-"+string(sandbox.Master))
		}
		setFileProperty(t, filepath.Join(masterConfDir, stateFile), stateKey, "RUNNING")
		sandboxtest.RunJava(t, c, c.ConfDir, adminClass, "-refreshQueues")
		for _, name := range pausedNames {
			s.waitForState(name, bundle.Submitted)
		}
		expectedJobCount := len(pausedNames)

		if kind != sandbox.JobTracker { // whose default scheduler has no limit
			sendJob("occupant", "default")
			s.waitForState("occupant", bundle.Submitted)
			sendJob("overflow", "default")
			s.waitForState("overflow", bundle.Queued, "default is full")
			s.writeDropFile("occupant.cancel", "")
			s.waitForState("overflow", bundle.Submitted)
			expectedJobCount++
		}
		if active := require.Value(s.getHadoopClient().Scheduler.ListActiveJobs(t.Context()))(t); len(active) != expectedJobCount {
			t.Errorf("the cluster has the jobs %v, expected %d", active, expectedJobCount)
		}
	})
}
