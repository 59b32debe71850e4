package e2e_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

const taskCounters = "org.apache.hadoop.mapreduce.TaskCounter"

// readExampleInput returns the input text of the examples.
func readExampleInput(t testing.TB) string { return readFile(t, "../examples/wordcount/harbour.txt") }

// runJavaWordCount returns the output of `hadoop jar examples.jar wordcount` for that text. It runs once on each cluster.
func (s *testService) runJavaWordCount() string {
	s.t.Helper()
	return buildOnce("wordcount on "+s.cluster.Dir, func() string {
		dir := "/tmp/" + s.user + "/java-wordcount"
		s.writeHDFSFile(dir+"/in", readExampleInput(s.t))
		sandboxtest.RunHadoop(s.t, s.cluster, "jar", s.cluster.ExamplesJar, "wordcount", dir+"/in", dir+"/out")
		counted := s.readPartFiles(dir + "/out")
		if !strings.Contains(counted, "the\t13\n") {
			s.t.Fatalf("unexpected output of hadoop jar:\n%s", counted)
		}
		return counted
	})
}

// Each result but the driver's is compared with that of Hadoop's own client.
func TestExamples(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c)
		home := "/tmp/" + s.user
		s.writeHDFSFile(home+"/logs/a.txt", readExampleInput(t))

		// Some bundles arrive while the daemon is down.
		require.NoError(t, os.CopyFS(s.dropDir, os.DirFS("../examples/loose")))
		s.writeDropFile("nightly.jar", s.readExamplesJar())
		s.startDaemon()
		// The jars are sent first: a directory that lacks its jar for settle is rejected until the jar arrives.
		s.sendFiles(files{"wordcount/examples.jar": s.readExamplesJar(), "driver/examples.jar": s.readExamplesJar()})
		for _, name := range []string{"wordcount", "streaming", "driver"} {
			require.NoError(t, os.CopyFS(s.getDropPath(name), os.DirFS("../examples/"+name)))
		}
		s.sendFiles(nil, "wordcount", "streaming")

		s.writeHDFSFile(home+"/streaming/in", s.readDropFile("streaming/harbour.txt"))
		var streaming errgroup.Group
		streaming.Go(func() error {
			_, err := c.RunHadoop(t.Context(), "jar", c.StreamingJar, "-files", s.getDropPath("streaming/lengths.py")+","+s.getDropPath("streaming/total.sh"),
				"-mapper", "lengths.py", "-reducer", "total.sh", "-input", home+"/streaming/in", "-output", home+"/streaming/out")
			return err
		})
		expected := s.runJavaWordCount()
		require.NoError(t, streaming.Wait())

		nightly := s.waitForSuccess("nightly")
		today := nightly.Times.Taken.Format(time.DateOnly)
		if actual := s.readPartFiles(home + "/words/" + today); actual != expected {
			t.Errorf("the output is\n%s\nand that of hadoop jar\n%s", actual, expected)
		}
		if words := nightly.Counters[taskCounters]["MAP_OUTPUT_RECORDS"]; words != int64(len(strings.Fields(readExampleInput(t)))) || *nightly.Splits != 1 ||
			nightly.ID != "words-"+today || nightly.Output != c.FS+home+"/words/"+today || nightly.Progress.Reduce != 1 || nightly.TrackingURL == "" {
			t.Errorf("%d words in %s", words, formatReceipt(nightly))
		}
		if actual := s.readPartFiles(strings.TrimPrefix(s.waitForSuccess("legacy").Output, c.FS)); actual != expected {
			t.Errorf("the output with the old API is\n%s", actual)
		}
		if s.waitForSuccess("wordcount"); s.readDropFile("wordcount.output.txt") != expected {
			t.Errorf("the fetched text is\n%s", s.readDropFile("wordcount.output.txt"))
		}
		s.waitForSuccess("streaming")
		if actual, expected := s.readDropFile("streaming.output.txt"), s.readPartFiles(home+"/streaming/out"); actual != expected || !strings.Contains(expected, "7\t1\n") {
			t.Errorf("the Streaming output is\n%s\nand that of hadoop jar\n%s", actual, expected)
		}
		if driver := s.waitForSuccess("driver").Driver; len(driver.Jobs) != 1 || len(s.readPartFiles(home+"/rows")) != 1000*100 {
			t.Errorf("teragen wrote %d bytes with %+v", len(s.readPartFiles(home+"/rows")), driver)
		}

		// Under another name, the id gets the same run's outcome.
		again := strings.ReplaceAll(s.readDropFile("nightly.job.properties"), "${jobdrop.date}", today) // midnight may have passed
		s.sendFiles(files{"again.job.properties": again, "again.jar": s.readExamplesJar()})
		if again := s.waitForSuccess("again"); again.JobID != nightly.JobID {
			t.Errorf("the id ran again as %s", again.JobID)
		}
		s.waitForCleanup()
	})
}
