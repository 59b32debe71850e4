package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// All are sent at once, so there are more drivers than the cluster can run beside their jobs.
func TestHadoopsExamplePrograms(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in", "tide and time and tide\n")
		s.writeHDFSFile("words", readExampleInput(t))
		var rows []string
		for _, key := range []string{"mmmmmmmmmm", "zzzzzzzzzz", "aaaaaaaaaa"} {
			rows = append(rows, key+strings.Repeat("-", 88)+"\r\n")
		}
		s.writeHDFSFile("rows/part-0", strings.Join(rows, ""))
		const program = "jar = 'examples.jar'\n'mapred.map.tasks' = 1\nargs = "
		s.sendFiles(files{
			"examples.jar":       s.readExamplesJar(),
			"wordcount.job.toml": program + "'wordcount words counted'\n'keep.failed.task.files' = true\n", // so that jobdrop, not the JobTracker, must delete the job directory
			"grep.job.toml":      program + "['grep', 'in', 'found', 'ti[a-z]+']\noutput = 'found'\nfetch_output = 'text'\n",
			"pi.job.toml":        program + "'pi 1 100'\n",
			"terasort.job.toml":  program + "'terasort rows sorted'\n",
		})
		expectedCounts := s.runJavaWordCount()
		for name, jobs := range map[string]int{"wordcount": 1, "grep": 2, "pi": 1, "terasort": 1} {
			receipt := s.waitForSuccess(name)
			if driver := receipt.Driver; *driver.ExitCode != 0 || len(driver.Jobs) != jobs || slices.ContainsFunc(driver.Jobs, func(job bundle.DriverJob) bool {
				return job.State != bundle.Succeeded || job.Counters[taskCounters]["MAP_INPUT_RECORDS"] == 0
			}) {
				t.Errorf("expected %d jobs with counters in %s", jobs, formatReceipt(receipt))
			}
		}
		slices.Sort(rows)
		for name, pair := range map[string][2]string{
			"wordcount": {s.readPartFiles("counted"), expectedCounts},
			"grep":      {s.readDropFile("grep.output.txt"), "2\ttide\n1\ttime\n"},
			"terasort":  {s.readPartFiles("sorted"), strings.Join(rows, "")},
		} {
			if pair[0] != pair[1] {
				t.Errorf("output of %s = %q, expected %q", name, pair[0], pair[1])
			}
		}
		if output := s.readReceipt("pi").Driver.Output; !strings.Contains(output, "Estimated value of Pi is 3.2") {
			t.Errorf("pi printed %s", output)
		}
		s.waitForCleanup()
	})
}

const plainDriverKeys = "main = 'jobs.Drivers$Plain'\n"

func TestCustomDrivers(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		expected := s.writeProbeQueries([2]string{"class library.Greeter$Nested", "hello from the library"}, [2]string{"file stop.txt", "a plain file"}, [2]string{"conf colour", "red"})
		s.writeDropFile("probe.job.zip", buildZip(t, files{
			"job.toml": plainDriverKeys + "args = ['jobs.Maps$Probe', './queries', 'results']\ninput = './queries'\ntmpfiles = 'stop.txt'\ncolour = 'red'\nhasty = true\n",
			"app.jar":  s.buildJobsJar(), "lib/greeter.jar": s.buildGreeterJar(), "stop.txt": "a plain file", "queries": s.readHDFSFile("queries"),
		}))
		s.sendFiles(files{
			"app.jar":               s.buildJobsJar(),
			"missing-file.job.toml": "jar = 'app.jar'\nmain = 'jobs.Drivers$MissingLocalFile'\n",
			"no-op.job.toml":        "jar = 'app.jar'\nmain = 'jobs.Drivers$NoOp'\nargs = 'report'\noutput = 'report'\nreplace_output = true\n",
			"blocked.job.toml":      "jar = 'app.jar'\n" + plainDriverKeys + fmt.Sprintf("args = ['jobs.Maps$Blocking', 'queries', 'never', %q, %q]\n", masterOptionsKey, pausedJVMOptions),
		})
		// On YARN its job is paused, because waitForHistoryFiles could time out while other tests' drivers use all capacity.
		s.waitForReceipt("blocked", func(r *bundle.Receipt) bool { return r.State.IsFinal() || r.Driver != nil && len(r.Driver.Jobs) == 1 })
		s.writeDropFile("blocked.cancel", "")
		if blocked := s.waitForError("blocked", bundle.Killed, fault.Cancelled); len(blocked.Driver.Jobs) != 1 || blocked.Driver.Jobs[0].State != bundle.Killed {
			t.Errorf("the cancel did not reach the driver's job: %s", formatReceipt(blocked))
		}
		if probe := s.waitForSuccess("probe"); s.readPartFiles("results") != expected || !strings.Contains(probe.Driver.Output, "starting jobs.Maps$Probe") {
			t.Errorf("the task saw\n%s\nin %s", s.readPartFiles("results"), formatReceipt(probe))
		}
		s.waitForError("no-op", bundle.Failed, fault.ReplaceFailed, "wrote no output")
		if missingFile := s.waitForError("missing-file", bundle.Failed, fault.DriverFailed, "/home/sender/settings.ini", "tmpfiles"); *missingFile.Driver.ExitCode == 0 {
			t.Errorf("the exit code is 0 in %s", formatReceipt(missingFile))
		}
		s.waitForCleanup()
	})
}
