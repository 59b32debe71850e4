package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// format1Commit is the release that wrote journal format 1.
const format1Commit = "e774acf"

// buildFormat1Binary builds that release from this repository's history.
func buildFormat1Binary(t *testing.T) string {
	t.Helper()
	return buildOnce(format1Commit, func() string {
		sourceDir := filepath.Join(buildDir, format1Commit)
		require.NoError(t, os.MkdirAll(sourceDir, 0o755))
		const script = `git -C .. archive "$1" | tar -x -C "$2" && cd "$2" && CGO_ENABLED=0 go build -trimpath -o jobdrop ./cmd/jobdrop`
		require.Value(sandbox.RunCommand(exec.CommandContext(t.Context(), "sh", "-c", script, "sh", format1Commit, sourceDir)))(t)
		return filepath.Join(sourceDir, "jobdrop")
	})
}

// format1Phases gives each unfinished phase of a format 1 run as a condition on its JSON. The key is the bundle's name.
var format1Phases = map[string]string{
	"queued":    "TRUE",
	"uploading": "run ->> '$.work_dir' IS NOT NULL",
	"staging":   "run ->> '$.job.phase' = 'staging'",
	"sending":   "run ->> '$.job.phase' = 'sending'",
	"fenced":    "run ->> '$.job.phase' = 'fenced'",
	"accepted":  "run ->> '$.job.phase' = 'accepted'",
	"running":   "run ->> '$.receipt.state' = 'running'",
	"decided":   "run ->> '$.outcome' IS NOT NULL",
	"swapping":  "run ->> '$.output.swapping'",
	"final":     "run ->> '$.receipt.state' = 'succeeded'",
	"splitting": "run ->> '$.splitter.phase' = 'accepted'",
	"driver":    "run ->> '$.children' IS NOT NULL",
	"stopping":  "run ->> '$.stop' IS NOT NULL",
}

func selectFormat1Run(name string) string {
	return fmt.Sprintf("SELECT count(*) FROM (SELECT CAST(data AS TEXT) AS run FROM runs WHERE name = '%s' AND open) WHERE %s", name, format1Phases[name])
}

func (s *testService) waitForFormat1Phase(name string) {
	s.t.Helper()
	waitUntil(s.t, func() string {
		if s.queryJournal(selectFormat1Run(name)) == 0 {
			return name + " has not reached its phase: " + formatReceipt(s.readReceipt(name))
		}
		return ""
	})
}

// listSubmittedJobs returns the jobs that the daemon's log shows as submitted for name.
func (s *testService) listSubmittedJobs(name string) (ids []hadoop.JobID) {
	for line := range strings.Lines(s.readLog()) {
		if _, id, found := strings.Cut(strings.TrimSpace(line), "job_id="); found && containsAll(line, `"job submitted"`, "name="+name+" ") {
			ids = append(ids, hadoop.JobID(id))
		}
	}
	return ids
}

func TestUpgradeFromJournalFormat1(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c)
		// The old release predates the JDK 25 ApplicationMaster, whose threads otherwise act as the OS account.
		s.dropKeys = append(s.dropKeys, "conf = { 'yarn.app.mapreduce.am.env' = 'HADOOP_USER_NAME="+s.user+"' }")
		oldBinary, master := buildFormat1Binary(t), s.startMasterProxy()
		s.prepareCommand = func(cmd *exec.Cmd) { cmd.Path = oldBinary }
		s.startDaemon().writeHDFSFile("in", "a line\n")
		blocking := getMapOnlyKeys("Blocking") + "unblock_file = '/user/${user.name}/unblock'\n"
		for name := range format1Phases {
			s.queryJournal(fmt.Sprintf("CREATE TRIGGER hold_%[1]s BEFORE UPDATE ON runs WHEN OLD.name = '%[1]s' AND (%[2]s) BEGIN SELECT RAISE(ABORT, 'held'); END", name, selectFormat1Run(name)))
		}

		waitForLostSubmit := master.injectSubmitFault(dropRequest, func() {})
		s.writeDropFile("fenced.job.zip", s.buildAllStepsArchive("fenced", "fenced"))
		waitForLostSubmit()
		echoNames := []string{"queued", "uploading", "staging", "sending", "accepted", "decided", "swapping", "final"}
		for _, name := range echoNames {
			s.writeDropFile(name+".job.zip", s.buildAllStepsArchive(name, name))
		}
		monday := s.buildAllStepsArchiveWith(getMapOnlyKeys("Echo")+"id = 'monday'\n", "nightly", "monday")
		s.sendFiles(files{
			"nightly.job.zip":   monday,
			"invalid.job.toml":  "mapper = ",
			"running.job.zip":   s.buildAllStepsArchiveWith(blocking, "running", "running"),
			"stopping.job.zip":  s.buildJobArchive(getMapOnlyKeys("Blocking") + "input = 'in'\noutput = 'stopping'\n"),
			"splitting.job.zip": s.buildJobArchive(getMapOnlyKeys("Echo") + "input = 'in'\noutput = 'splitting'\ninput_format = 'jobs.Formats$FirstFile'\n"),
			"driver.job.zip":    s.buildJobArchive(plainDriverKeys + "args = ['jobs.Maps$Blocking', 'in', 'driver', 'unblock_file', '/user/${user.name}/unblock']\n"),
		})
		s.waitForState("stopping", bundle.Running)
		s.writeDropFile("stopping.cancel", "")
		before := map[string]string{"nightly": formatReceipt(s.waitForSuccess("nightly")), "invalid": formatReceipt(s.waitForFinalReceipt("invalid"))}
		for name := range format1Phases {
			s.waitForFormat1Phase(name)
		}
		s.killDaemon()
		// The new daemon kills an active splitter job, whose JVM could then recreate the deleted work directory.
		s.waitForJobEnd(s.listSubmittedJobs("splitting")[0])
		sentJobs := map[string]hadoop.JobID{}
		for name := range format1Phases {
			s.queryJournal("DROP TRIGGER hold_" + name)
			sentJobs[name] = s.readReceipt(name).JobID
		}
		if fixture := os.Getenv("JOBDROP_FORMAT1_STATE"); fixture != "" {
			require.NoError(t, os.CopyFS(filepath.Join(fixture, string(c.Kind)), os.DirFS(s.stateDir)))
		}

		s.prepareCommand = nil
		s.startDaemon().writeHDFSFile("unblock", "")
		jobs := []hadoop.JobID{s.waitForError("stopping", bundle.Killed, fault.Cancelled).JobID, s.waitForSuccess("nightly").JobID}
		for _, name := range append(echoNames, "fenced", "running") {
			jobs = append(jobs, s.waitForSuccess(name).JobID)
			s.assertOutputAndFetchedText(name, name)
		}
		for name, jobID := range sentJobs {
			if actual := s.waitForFinalReceipt(name).JobID; jobID != "" && actual != jobID {
				t.Errorf("%s ran as %s before the upgrade and as %s after it", name, jobID, actual)
			}
		}
		for name, expected := range before {
			if actual := formatReceipt(s.waitForFinalReceipt(name)); actual != expected {
				t.Errorf("the receipt of %s changed from %s to %s", name, expected, actual)
			}
		}

		// The id is still used, and the output is still replaceable by this drop.
		s.deleteFlags("nightly")
		s.writeDropFile("nightly.job.zip", monday)
		if repeated := s.waitForSuccess("nightly"); repeated.JobID != jobs[1] {
			t.Errorf("the id ran again: %s", formatReceipt(repeated))
		}
		s.assertOutputAndFetchedText("nightly", "monday")
		s.deleteFlags("nightly")
		s.writeDropFile("nightly.job.zip", s.buildAllStepsArchive("nightly", "tuesday"))
		jobs = append(jobs, s.waitForSuccess("nightly").JobID)
		s.assertOutputAndFetchedText("nightly", "tuesday")

		driver := s.waitForSuccess("driver")
		if len(driver.Driver.Jobs) != 1 {
			t.Fatalf("expected one job in %s", formatReceipt(driver))
		}
		// A job that only computes splits changes nothing, so it may be repeated.
		mainJob := s.waitForSuccess("splitting").JobID
		splitterJobs := slices.DeleteFunc(s.listSubmittedJobs("splitting"), func(id hadoop.JobID) bool { return id == mainJob })
		jobs = append(append(jobs, splitterJobs...), driver.JobID, driver.Driver.Jobs[0].JobID, mainJob)
		s.assertClusterJobs(jobs...)
		s.waitForCleanup()
	})
}
