package e2e_test

import (
	"fmt"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// startEndlessRun sends an archive of name whose job runs until it is killed, and returns once the cluster has the job.
func (s *testService) startEndlessRun(name, output string) *bundle.Receipt {
	s.t.Helper()
	if !s.existsInHDFS("in") {
		s.writeHDFSFile("in", "a\n")
	}
	previousRun := s.readReceipt(name).Run
	descriptor := getMapOnlyKeys("Blocking") + fmt.Sprintf("input = 'in'\noutput = %q\n", output)
	s.sendArchive(name, s.buildJobArchive(descriptor))
	return s.waitForJobID(name, previousRun)
}

func TestCancelEndsEveryRunOfTheName(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		first, second := s.startEndlessRun("etl", "first"), s.startEndlessRun("etl", "second")
		if active := second.ActiveRuns; len(active) != 1 || active[0].Run != first.Run || active[0].JobID != first.JobID {
			t.Errorf("expected %s in active_runs: %s", first.JobID, formatReceipt(second))
		}
		s.runCommand(0, "cancel", "--timeout", waitTimeout.String(), "etl")
		if !s.hasDropFile("etl.failed") || s.isJobActive(first.JobID) || s.isJobActive(second.JobID) {
			t.Fatalf("cancel --wait returned before the flag exists and both jobs have ended: %s", formatReceipt(s.readReceipt("etl")))
		}
		s.waitForError("etl", bundle.Killed, fault.Cancelled)

		// A run behind a rejected request can be cancelled too.
		third := s.startEndlessRun("etl", "third")
		s.sendArchive("etl", buildZip(t, files{"job.toml": "mapper ="}))
		if rejected := s.waitForError("etl", bundle.Rejected, fault.BadDescriptor); len(rejected.ActiveRuns) != 1 {
			t.Errorf("expected %s in active_runs: %s", third.JobID, formatReceipt(rejected))
		}
		s.runCommand(0, "cancel", "--timeout", waitTimeout.String(), "etl")
		if rejected := s.waitForError("etl", bundle.Rejected, fault.BadDescriptor); len(rejected.ActiveRuns) > 0 || s.isJobActive(third.JobID) {
			t.Errorf("expected %s to have ended: %s", third.JobID, formatReceipt(rejected))
		}
		s.runCommand(1, "cancel", "etl")
	})
}

func TestCancelWithFullStateDisk(t *testing.T) {
	t.Parallel()
	s := newTestService(t, getDefaultCluster(t))
	namespace := newMountNamespace(s)
	namespace.mountSmallFileSystem(s.stateDir)
	running := s.startDaemon().startEndlessRun("etl", "out")
	freeSpace := namespace.fillFileSystem(s.stateDir)
	s.sendArchive("unaccepted", s.buildFetchArchive("unaccepted", "data"))
	s.waitForState("unaccepted", bundle.Queued, "no space left")
	for _, name := range []string{"etl", "unaccepted"} {
		s.runCommand(0, "cancel", name)
		s.waitForReceipt(name, func(r *bundle.Receipt) bool {
			return containsAll(r.Notice, "cancelled by "+name+".cancel") && containsAll(r.Reason, "journal", "full")
		})
	}
	s.waitForJobEnd(running.JobID)
	freeSpace()
	s.waitForError("etl", bundle.Killed, fault.Cancelled)
	s.waitForError("unaccepted", bundle.Killed, fault.Cancelled)
}
