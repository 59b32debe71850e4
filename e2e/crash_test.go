package e2e_test

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite" // the driver of queryJournal

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// assertEachRanOnce checks that each bundle succeeded, that the cluster ran only their jobs, and that no staged file remains.
func (s *testService) assertEachRanOnce(names ...string) {
	s.t.Helper()
	var jobs []hadoop.JobID
	for _, name := range names {
		jobs = append(jobs, s.waitForSuccess(name).JobID)
	}
	s.assertClusterJobs(jobs...)
	s.waitForCleanup()
}

// buildNoSplitArchive returns a job with no splits, which runs quickly. Its input is a directory with only a hidden file.
func (s *testService) buildNoSplitArchive(name string) string {
	if !s.existsInHDFS("empty") {
		s.writeHDFSFile("empty/_empty", "")
	}
	return buildZip(s.t, files{
		"job.toml": getMapOnlyKeys("Echo") + "input = 'empty'\nallow_empty_input = true\noutput = 'out/" + name + "'\n'mapred.committer.job.setup.cleanup.needed' = false\n",
		"app.jar":  s.buildJobsJar(), "lib/own.jar": buildLetterJar(s.t, name),
	})
}

// buildAllStepsArchive returns a job that uses every step: data upload, a library, replace_output and fetch_output.
func (s *testService) buildAllStepsArchive(name, data string) string {
	return s.buildAllStepsArchiveWith(getMapOnlyKeys("Echo"), name, data)
}

func (s *testService) buildAllStepsArchiveWith(mapperKeys, name, data string) string {
	return buildZip(s.t, files{
		"job.toml": mapperKeys + singleJVMKeys + "input = './data'\noutput = 'out/" + name + "'\nreplace_output = true\nfetch_output = 'text'\n",
		"app.jar":  s.buildJobsJar(), "lib/own.jar": buildLetterJar(s.t, data), "data": data + "\n",
	})
}

// assertOutputAndFetchedText checks the result of a buildAllStepsArchive job, in HDFS and in the drop.
func (s *testService) assertOutputAndFetchedText(name, data string) {
	s.t.Helper()
	if expected, actual, fetched := data+"\t0\n", s.readPartFiles("out/"+name), s.readDropFile(name+".output.txt"); actual != expected || fetched != expected {
		s.t.Errorf("output of %s = %q, fetched as %q, expected %q", name, actual, fetched, expected)
	}
}

// queryJournal runs a statement on the daemon's journal, and returns the first column of its first row, if any.
func (s *testService) queryJournal(statement string) (value int) {
	s.t.Helper()
	db := require.Value(sql.Open("sqlite", "file:"+filepath.Join(s.stateDir, "journal.db")+"?_pragma=busy_timeout(10000)"))(s.t)
	defer db.Close()
	if err := db.QueryRowContext(s.t.Context(), statement).Scan(&value); !errors.Is(err, sql.ErrNoRows) {
		require.NoError(s.t, err)
	}
	return value
}

// crashInPhase starts the daemon and kills it while the journal shows the newest run in a phase. condition
// is that phase in SQL. A trigger refuses every later update, so the run cannot pass the phase unseen.
func (s *testService) crashInPhase(phase, condition string) {
	s.t.Helper()
	inPhase := "SELECT count(*) FROM (SELECT state, attempts.data AS attempt FROM runs JOIN attempts ON run = runs.number " +
		"WHERE open ORDER BY runs.number DESC, attempts.number DESC LIMIT 1) WHERE " + condition
	s.queryJournal("CREATE TRIGGER hold_phase BEFORE UPDATE ON runs WHEN (" + inPhase + ") BEGIN SELECT RAISE(ABORT, 'held by the test'); END")
	s.startDaemon()
	waitUntil(s.t, func() string {
		if s.queryJournal(inPhase) == 0 {
			return "the run has not reached the phase " + phase
		}
		return ""
	})
	s.killDaemon()
	if s.queryJournal(inPhase) == 0 {
		s.t.Fatalf("the run had left the phase %s when the daemon was killed", phase)
	}
	s.queryJournal("DROP TRIGGER hold_phase")
}

func TestCrashAtEveryStep(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c)
		master := s.startMasterProxy()
		s.startDaemon()

		waitForFault := master.injectSubmitFault(dropRequest, s.killDaemon)
		s.writeDropFile("nightly.job.zip", s.buildAllStepsArchive("nightly", "monday"))
		waitForFault()
		waitForFault = master.injectSubmitFault(dropReply, s.killDaemon)
		s.startDaemon()
		waitForFault()
		monday := s.startDaemon().waitForSuccess("nightly")

		s.waitForCleanup()
		waitUntil(t, func() string {
			if s.queryJournal("SELECT count(*) FROM runs WHERE open") > 0 {
				return "the first run is not closed"
			}
			return ""
		})
		s.killDaemon()

		s.deleteFlags("nightly")
		s.writeDropFile("nightly.job.zip", s.buildAllStepsArchiveWith(getMapOnlyKeys("Blocking")+"unblock_file = '/user/${user.name}/unblock'\n", "nightly", "tuesday"))
		s.crashInPhase("accepted from the drop", "state = 'queued'")
		s.crashInPhase("uploading data", "attempt ->> '$.work_dir' IS NOT NULL")
		s.crashInPhase("staging", "attempt ->> '$.job.phase' = 'staging'")
		s.crashInPhase("sending", "attempt ->> '$.job.phase' = 'sending'")
		s.crashInPhase("submitted", "state = 'submitted'")
		s.crashInPhase("running", "state = 'running'")
		s.writeHDFSFile("unblock", "")
		s.crashInPhase("outcome known", "attempt ->> '$.outcome' = 'succeeded'")
		s.crashInPhase("replacing the output", "attempt ->> '$.output.swapping'")
		s.crashInPhase("final", "state = 'succeeded'")
		tuesday := s.startDaemon().waitForSuccess("nightly")
		s.assertClusterJobs(monday.JobID, tuesday.JobID)
		s.waitForCleanup()
		s.assertOutputAndFetchedText("nightly", "tuesday")
		if outputs := s.listHDFSDir("out"); len(outputs) != 1 {
			t.Errorf("expected one output, got %v", outputs)
		}

		// No job runs again after the journal is restored from a backup or deleted.
		s.killDaemon()
		backup := t.TempDir()
		require.NoError(t, os.CopyFS(backup, os.DirFS(s.stateDir)))
		s.startDaemon().writeDropFile("later.job.zip", s.buildNoSplitArchive("later"))
		later := s.waitForSuccess("later")
		waitUntil(t, func() string {
			if ownerFile := s.readDropFile(".jobdrop"); !strings.Contains(ownerFile, fmt.Sprintf(`"submitted":%d`, later.Run)) {
				return ".jobdrop contains " + ownerFile
			}
			return ""
		})
		for index, restore := range []bool{true, false} {
			s.killDaemon()
			if require.NoError(t, os.RemoveAll(s.stateDir)); restore {
				require.NoError(t, os.CopyFS(s.stateDir, os.DirFS(backup)))
			}
			s.startDaemon().writeDropFile(fmt.Sprint(index, ".job.toml"), "mapper = ")
			if s.waitForFinalReceipt(fmt.Sprint(index)); s.waitForSuccess("nightly").JobID != tuesday.JobID || s.waitForSuccess("later").JobID != later.JobID {
				t.Errorf("a job ran again: %s\n%s", formatReceipt(s.readReceipt("nightly")), formatReceipt(s.readReceipt("later")))
			}
		}
		s.assertClusterJobs(monday.JobID, tuesday.JobID, later.JobID)
	})
}

// JOBDROP_KILLS and JOBDROP_SEED turn this into a soak test.
func TestCrashAtRandom(t *testing.T) {
	killCount := require.Value(strconv.Atoi(cmp.Or(os.Getenv("JOBDROP_KILLS"), "15")))(t)
	seed := require.Value(strconv.ParseUint(cmp.Or(os.Getenv("JOBDROP_SEED"), "1"), 10, 64))(t)
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s, random := newTestService(t, c), rand.New(rand.NewPCG(seed, seed))
		var names, allStepsNames []string
		for killIndex := range killCount {
			s.startDaemon()
			if killIndex%4 == 0 {
				name := fmt.Sprintf("job-%03d", killIndex)
				if names = append(names, name); len(names)%4 == 1 {
					allStepsNames = append(allStepsNames, name)
					s.writeDropFile(name+".job.zip", s.buildAllStepsArchive(name, name))
				} else {
					s.writeDropFile(name+".job.zip", s.buildNoSplitArchive(name))
				}
			}
			// A submit takes tens of milliseconds, and resolving an interrupted one takes some seconds.
			maxDelay := []time.Duration{60 * time.Millisecond, 150 * time.Millisecond, 500 * time.Millisecond, 5 * time.Second}[killIndex%4]
			time.Sleep(time.Duration(random.Int64N(int64(maxDelay))))
			s.killDaemon()
		}
		s.startDaemon().assertEachRanOnce(names...)
		for _, name := range allStepsNames {
			s.assertOutputAndFetchedText(name, name)
		}
		t.Logf("%d kills, %d bundles, seed %d", killCount, len(names), seed)
	})
}
