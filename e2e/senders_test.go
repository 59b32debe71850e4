package e2e_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// TestSenders follows uploads to the end of real jobs.
func TestSenders(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		h := newUploadHost(t, c)
		h.writeHDFSFile("in/a", "half\n")
		h.startDaemon()
		h.runConcurrently(map[string]func(*sender){"nightly": testReusedNames, "appended": testAppendedDescriptor})
	})
}

// testReusedNames reuses its names, and scp -p preserves the previous run's mtime on every file but the data.
func testReusedNames(s *sender) {
	s.writeLocalFiles(files{"wc.jar": s.readExamplesJar(), "wc.job.toml": tokenizerKeys + singleJVMKeys + "input = './words'\nfetch_output = true\n", "wc.ready": ""})
	var jobs []string
	for _, day := range []string{"monday", "friday"} {
		s.writeLocalFiles(files{"words": day + "\n"})
		s.runScript(`scp $SSH -p wc.job.toml wc.jar words edge:`)
		if len(jobs) > 0 {
			// This sender does not delete the old flag, which the daemon may restore between two uploads.
			s.waitForReason("wc", "words has changed")
		}
		if s.assertStaysWaiting("wc", "wc.ready"); s.hasDropFile("wc.succeeded") {
			s.t.Fatal("the previous run's flag exists beside new data")
		}
		s.runScript(`scp $SSH -p wc.ready edge:`)
		jobs = append(jobs, string(s.waitForSuccess("wc").JobID))

		s.runScript(`rm -rf wc.output; scp $SSH -r edge:wc.output edge:wc.succeeded .; $CURL -O "$FTP/wc.receipt.json"`)
		readDownload := func(name string) string { return readFile(s.t, filepath.Join(s.homeDir, name)) }
		job := jobs[len(jobs)-1]
		if actual := readDownload("wc.output/part-m-00000"); actual != day+"\t1\n" || !containsAll(readDownload("wc.succeeded"), job) || !containsAll(readDownload("wc.receipt.json"), job) {
			s.t.Errorf("on %s the sender got %q and the flag %s", day, actual, readDownload("wc.succeeded"))
		}
	}
	s.runScript(`printf '@rm wc.output/*\n@rmdir wc.output\n@rm wc.succeeded\n' | sftp $SSH -b - edge >/dev/null; $CURL -Q '-DELE wc.receipt.json' "$FTP/" >/dev/null`)
	if s.hasDropFile("wc.output") || s.hasDropFile("wc.succeeded") || s.hasDropFile("wc.receipt.json") || len(slices.Compact(jobs)) != 2 {
		s.t.Errorf("the sender could not delete the results of the jobs %v", jobs)
	}
}

// testAppendedDescriptor pauses for longer than settle after a prefix of its descriptor that is valid.
func testAppendedDescriptor(s *sender) {
	// The job of the partial descriptor blocks, so it cannot end before the rest arrives.
	s.writeLocalFiles(files{"app.jar": s.buildJobsJar(), "late.job.toml": getMapOnlyKeys("Blocking") + "input = 'in'\noutput = 'out'\nunblock_file = '" + s.resolveHDFSPath("unblock") + "'\n"})
	s.runScript(`scp $SSH app.jar late.job.toml edge:`)
	partialRun := s.waitForJobID("late", 0)
	s.runScript(`echo "'mapred.textoutputformat.separator' = '='" | ssh $SSH edge 'cat >> late.job.toml'`)
	s.waitForReceipt("late", func(r *bundle.Receipt) bool { return r.JobID != "" && r.JobID != partialRun.JobID || r.State.IsFinal() })
	s.writeHDFSFile("unblock", "")

	completeRun := s.waitForSuccess("late")
	if actual := s.readPartFiles("out"); actual != "half=0\n" || !containsAll(completeRun.Notice, string(partialRun.JobID), string(fault.BundleChanged)) {
		s.t.Errorf("the output is %q: %s", actual, formatReceipt(completeRun))
	}
	runJournal := require.Value(journal.OpenReadOnly(s.t.Context(), s.stateDir))(s.t)
	defer runJournal.Close()
	var states []string
	for _, run := range require.Value(runJournal.ListRuns(s.t.Context(), journal.Filter{Name: "late"}))(s.t) {
		states = append(states, fmt.Sprint(run.GetAttempt().Outcome))
	}
	if actual := strings.Join(states, " "); actual != "succeeded killed" {
		s.t.Errorf("the runs, newest first, are: %s", actual)
	}
}
