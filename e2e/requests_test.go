package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
)

// buildFetchArchive returns a bundle whose only result is the fetched text "data\t0\n".
func (s *testService) buildFetchArchive(id, data string) string {
	descriptor := getMapOnlyKeys("Echo") + singleJVMKeys + fmt.Sprintf("input = './data'\nfetch_output = 'text'\nid = %q\n", id)
	return buildZip(s.t, files{"job.toml": descriptor, "app.jar": s.buildJobsJar(), "data": data + "\n"})
}

func TestFetchedResultGoesWithItsFlag(t *testing.T) {
	t.Parallel()
	s := newTestService(t, getDefaultCluster(t)).startDaemon()
	checkResult := func(name string, expectedRun int64) *bundle.Receipt {
		t.Helper()
		receipt := s.waitForSuccess(name)
		if receipt.Run != expectedRun || receipt.Fetched != name+".output.txt" || s.readDropFile(receipt.Fetched) != "monday\t0\n" {
			t.Fatalf("expected run %d with Monday's result: %s", expectedRun, formatReceipt(receipt))
		}
		return receipt
	}
	monday := s.buildFetchArchive("monday", "monday")
	s.sendArchive("daily", monday)
	checkResult("daily", 1)

	s.writeDropFile("daily.job.zip", monday[:100])
	if s.waitForReason("daily", "daily.job.zip"); s.hasDropFile("daily.output.txt") {
		t.Error("the previous result is beside a waiting receipt")
	}
	require.NoError(t, os.Remove(s.getDropPath("daily.job.zip")))
	checkResult("daily", 1)

	s.sendArchive("daily", buildZip(t, files{"job.toml": "mapper ="}))
	if s.waitForError("daily", bundle.Rejected, fault.BadDescriptor); s.hasDropFile("daily.output.txt") {
		t.Error("the previous result is beside daily.failed")
	}
	s.sendArchive("daily", s.buildFetchArchive("tuesday", "tuesday"))
	s.waitForSuccess("daily")

	// The id answers with the result and the digest of the archive that ran.
	repeated := s.buildFetchArchive("monday", "data that must not run")
	for _, name := range []string{"daily", "other"} {
		s.sendArchive(name, repeated)
		receipt := checkResult(name, 1)
		if receipt.Archive.SHA256 != computeSHA256(monday) || receipt.Request == nil || receipt.Request.SHA256 != computeSHA256(repeated) {
			t.Errorf("expected archive %s and request %s: %s", computeSHA256(monday), computeSHA256(repeated), formatReceipt(receipt))
		}
	}
	checkResult("daily", 1)

	// With no unmodified copy left, the id runs again.
	s.writeDropFile("other.output.txt", "edited")
	require.NoError(t, os.Remove(s.getDropPath("daily.output.txt")))
	s.sendArchive("daily", monday)
	checkResult("daily", 3)
}

func TestSubmitsOfOneName(t *testing.T) {
	t.Parallel()
	s := newTestService(t, getDefaultCluster(t))
	source := filepath.Join(s.dir, "daily.job.zip")
	writeFile(t, source, s.buildFetchArchive("monday", "first"), 0o644)
	s.runCommand(0, "submit", source)
	writeFile(t, source, s.buildFetchArchive("monday", "second"), 0o644)
	if _, stderr := s.runCommand(3, "submit", source); !containsAll(stderr, "daily.job.zip", "not taken") {
		t.Errorf("the second submit printed %q", stderr)
	}
	first := s.startDaemon().waitForSuccess("daily")

	// A deleted receipt does not make the answered archive pending again.
	require.NoError(t, os.Remove(s.getDropPath("daily.receipt.json")))
	stdout, _ := s.runCommand(0, "submit", "--json", "--timeout", waitTimeout.String(), source)
	var repeated bundle.Receipt
	require.NoError(t, json.Unmarshal([]byte(stdout), &repeated))
	if !s.hasDropFile("daily.succeeded") || *repeated.Archive != *first.Archive || s.readDropFile("daily.output.txt") != "first\t0\n" {
		t.Errorf("expected the flag, the archive and the result of run 1: %s", formatReceipt(&repeated))
	}

	// A request that is submitted and cancelled while the daemon is down never runs, also after a rejection.
	s.sendArchive("daily", buildZip(t, files{"job.toml": "mapper ="}))
	s.waitForError("daily", bundle.Rejected, fault.BadDescriptor)
	s.stopDaemon()
	s.runCommand(0, "submit", source)
	s.runCommand(0, "cancel", "daily")
	s.startDaemon().waitForError("daily", bundle.Killed, fault.Cancelled)
}

func TestDeletedPrivateCopies(t *testing.T) {
	t.Parallel()
	s := newTestService(t, getDefaultCluster(t), "max_running = 1").startDaemon()
	s.writeHDFSFile("in", "a\n")
	s.writeDropFile("app.jar", s.buildJobsJar())
	sendJob := func(name string) {
		s.sendFiles(files{name + ".job.toml": getMapOnlyKeys("Blocking") + singleJVMKeys + "input = 'in'\noutput = '" + name + "'\nunblock_file = '" + s.resolveHDFSPath("unblock") + "'\n"}, name)
	}
	copies := filepath.Join(s.stateDir, "copies")
	sendJob("running")
	s.waitForJobID("running", 0)
	sendJob("queued")
	s.waitForState("queued", bundle.Queued, "slots")
	require.NoError(t, os.RemoveAll(copies))
	s.writeHDFSFile("unblock", "")
	s.waitForSuccess("running")
	s.waitForSuccess("queued")

	for _, file := range require.Value(filepath.Glob(filepath.Join(copies, "*", "*")))(t) {
		require.NoError(t, os.Remove(file))
	}
	sendJob("later")
	if s.waitForSuccess("later"); !strings.HasPrefix(s.readPartFiles("later"), "a\t") {
		t.Errorf("the output is %q", s.readPartFiles("later"))
	}
}
