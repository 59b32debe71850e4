package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

const writeFilesDriverKeys = "jar = 'app.jar'\nmain = 'jobs.Outputs$WriteFiles'\n"

// sendDescriptor uploads descriptor with the test jobs' jar as an archive, and waits until it has a run of its own.
func (s *testService) sendDescriptor(name, descriptor string) {
	s.t.Helper()
	previousRun := s.readReceipt(name).Run
	s.sendArchive(name, s.buildJobArchive(fmt.Sprintf("%s# after run %d\n", descriptor, previousRun)))
	s.waitForReceipt(name, func(r *bundle.Receipt) bool { return r.Run > previousRun || r.Run == 0 && r.State.IsFinal() })
}

// runAdminTool runs a class of org.apache.hadoop.hdfs.tools as the HDFS superuser.
func (s *testService) runAdminTool(class string, args ...string) string {
	s.t.Helper()
	return require.Value(sandbox.RunCommand(s.cluster.NewJavaCommand(s.t.Context(), "", "org.apache.hadoop.hdfs.tools."+class, args...)))(s.t)
}

func TestReplaceOutputKeepsForeignFilesAndAttributes(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		ctx, fsys, output := t.Context(), s.getHadoopClient().FS, s.resolveHDFSPath("report")
		sendReport := func(content string) {
			s.sendDescriptor("report", writeFilesDriverKeys+fmt.Sprintf("output = 'report'\nreplace_output = true\nargs = ['report', %q, '2027/01/%[1]s.csv', 'part-0']\n", content))
		}
		sendReport("monday")
		s.waitForSuccess("report")

		for _, name := range []string{"_corrections.csv", "2027/01/corrections.csv", "2027/01/.lock", "_inbox/"} {
			if strings.HasSuffix(name, "/") {
				s.makeHDFSDirectory("report/" + name)
			} else {
				s.writeHDFSFile("report/"+name, "another writer's")
			}
			sendReport("refused")
			if s.waitForError("report", bundle.Rejected, fault.OutputExists, strings.TrimSuffix(name, "/")); !s.existsInHDFS("report/" + name) {
				t.Fatalf("%s was deleted", name)
			}
			s.removeFromHDFS("report/" + name)
		}

		if c.Kind != sandbox.JobTracker {
			require.NoError(t, fsys.SetACL(ctx, output, []hadoop.ACLEntry{{Type: hadoop.ACLUser, Name: "auditor", Perm: 5}, {Default: true, Type: hadoop.ACLUser, Name: "auditor", Perm: 4}}))
		}
		require.NoError(t, fsys.Chmod(ctx, output, 0o750))
		expectedACL := require.Value(fsys.GetACL(ctx, output))(t)
		assertReplaced := func(content, expectedGroup string) {
			t.Helper()
			sendReport(content)
			s.waitForSuccess("report")
			info, acl := require.Value(fsys.Stat(ctx, output))(t), require.Value(fsys.GetACL(ctx, output))(t)
			if info.Perm != 0o750 || info.Group != expectedGroup || !slices.Equal(acl, expectedACL) {
				t.Errorf("%s: the output has mode %o, group %s and ACL %v; expected 750, %s and %v", content, info.Perm, info.Group, acl, expectedGroup, expectedACL)
			}
			if partACL := require.Value(fsys.GetACL(ctx, output+"/part-0"))(t); (len(partACL) > 0) != (len(expectedACL) > 0) {
				t.Errorf("%s: part-0 has the ACL %v, expected it to inherit from %v", content, partACL, expectedACL)
			}
			if s.readPartFiles("report") != content || len(s.listHDFSDir("report/2027/01")) != 1 {
				t.Errorf("%s: the output has %q and %v", content, s.readPartFiles("report"), s.listHDFSDir("report/2027/01"))
			}
		}
		assertReplaced("tuesday", require.Value(fsys.Stat(ctx, output))(t).Group)

		// The drop's user may set neither this group nor a quota.
		require.NoError(t, s.connectAs(c.User).FS.Chown(ctx, output, s.user, "analysts"))
		s.runAdminTool("DFSAdmin", "-setQuota", "1000", output)
		if assertReplaced("wednesday", "analysts"); !require.Value(fsys.HasQuota(ctx, output))(t) {
			t.Error("the output has lost its quota")
		}
		s.waitForCleanup()
		if home := s.listHDFSDir("."); slices.ContainsFunc(home, func(entry hadoop.FileInfo) bool { return strings.Contains(entry.Path, "_jobdrop") }) {
			t.Errorf("a staging directory is left in %v", home)
		}
	})
}

func TestMissingInputAndForeignTemporaryDirectory(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("full/a", "a\n")
		s.writeHDFSFile("hidden/_SUCCESS", "")
		s.makeHDFSDirectory("empty")
		const output = "output = 'out/${jobdrop.name}'\n"
		for name, descriptor := range map[string]string{
			"native":   getMapOnlyKeys("Echo") + "input = 'empty'\n",
			"one":      getMapOnlyKeys("Echo") + "input = ['full', 'hidden']\n",
			"driver":   writeFilesDriverKeys + "input = 'hidden'\nargs = ['out/driver', 'x', 'part-0']\n",
			"splitter": getMapOnlyKeys("Echo") + "input = 'empty'\n'mapreduce.input.pathFilter.class' = 'org.apache.hadoop.fs.GlobFilter'\n",
		} {
			s.sendDescriptor(name, descriptor+output)
			s.waitForError(name, bundle.Rejected, fault.InputNotFound, "has no files", "allow_empty_input")
			if text, err := s.newCommand("check", s.getDropPath(name+".job.zip")).CombinedOutput(); err == nil || !strings.Contains(string(text), "has no files") {
				t.Errorf("check of %s returned %v: %s", name, err, text)
			}
		}

		s.makeHDFSDirectory("begun/_temporary")
		s.writeDropFile("begun.job.zip", buildZip(t, files{"job.toml": getMapOnlyKeys("Echo") + "input = './data'\noutput = 'begun'\n", "app.jar": s.buildJobsJar(), "data": "a\n"}))
		s.waitForError("begun", bundle.Rejected, fault.OutputInUse)
		if !s.existsInHDFS("begun/_temporary") || s.existsInHDFS("out") || s.existsInHDFS(s.getStagingArea()+"/jobdrop/runs") {
			t.Error("a refused bundle has deleted _temporary, written an output or uploaded its data")
		}
	})
}

func TestFailedRunsPartsAreNeitherReadNorBlocking(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c).startDaemon()
		s.writeHDFSFile("in/a", "the longest split runs first\n")
		s.writeHDFSFile("in/b", "fail\n")
		const producerPaths = "input = 'in'\noutput = 'cleaned'\n'mapreduce.fileoutputcommitter.algorithm.version' = 2\n"
		consumer := getMapOnlyKeys("Numbered") + "input = 'clean*'\noutput = 'summary'\n"
		s.sendDescriptor("producer", "jar = 'app.jar'\nmapper = 'jobs.Outputs$FailAfterCommit'\nreducers = 0\nunblock_file = '/user/${user.name}/unblock'\n"+singleAttemptKey+producerPaths)
		s.waitForHDFSFile("cleaned/part-m-00000")
		s.sendDescriptor("consumer", consumer)
		s.waitForState("consumer", bundle.Queued, "which writes the input")
		s.writeHDFSFile("unblock", "")
		s.waitForError("producer", bundle.Failed, fault.JobFailed, "malformed record")
		s.waitForError("consumer", bundle.Rejected, fault.BadInput, "did not succeed")
		s.sendDescriptor("consumer", consumer)
		s.waitForError("consumer", bundle.Rejected, fault.BadInput, "part-m-00000")

		s.sendDescriptor("producer", getMapOnlyKeys("Echo")+producerPaths)
		s.sendDescriptor("consumer", consumer)
		s.waitForSuccess("producer")
		if s.waitForSuccess("consumer"); strings.Count(s.readPartFiles("summary"), "\n") != 2 {
			t.Errorf("the consumer wrote %q, expected two lines", s.readPartFiles("summary"))
		}
	})
}

func TestResultIsVerified(t *testing.T) {
	t.Parallel()
	s := newTestService(t, getDefaultCluster(t)).startDaemon()
	s.sendDescriptor("compressed", writeFilesDriverKeys+"args = ['compressed', 'gzip', 'part-00000']\noutput = 'compressed'\nfetch_output = 'text'\n")
	s.sendDescriptor("misplaced", writeFilesDriverKeys+"args = ['elsewhere', 'x', 'part-00000']\noutput = 'misplaced'\n")
	if s.waitForError("compressed", bundle.Failed, fault.FetchFailed, "gzip", "fetch_output = true"); s.hasDropFile("compressed.output.txt") || !s.existsInHDFS("compressed/part-00000") {
		t.Error("the compressed part was fetched as text, or deleted")
	}
	s.waitForError("misplaced", bundle.Failed, fault.OutputMissing, "misplaced")
}

func TestErasureCodedStagingArea(t *testing.T) {
	t.Parallel()
	s := newTestService(t, sandboxtest.GetSharedCluster(t, sandbox.YARN))
	s.runAdminTool("ECAdmin", "-setPolicy", "-path", s.getStagingArea(), "-policy", "RS-6-3-1024k")
	s.startDaemon().sendDescriptor("driver", writeFilesDriverKeys+"args = ['out', 'written', 'part-0']\noutput = 'out'\n")
	if s.waitForSuccess("driver"); s.readPartFiles("out") != "written" {
		t.Errorf("the output is %q", s.readPartFiles("out"))
	}
}

func TestServiceCodecIsLeftToTheCluster(t *testing.T) {
	t.Parallel()
	s := newTestService(t, sandboxtest.GetSharedCluster(t, sandbox.YARN))
	s.writeHDFSFile("in/a.packed", strings.Repeat("0123456789\n", 20))
	s.sendFiles(files{
		"wc/job.toml": getMapOnlyKeys("Echo") + "input = 'in'\noutput = 'out'\n'mapred.max.split.size' = 100\n", "wc/app.jar": s.buildJobsJar(),
		"wc/lib/codec.jar": buildZip(t, files{"META-INF/services/org.apache.hadoop.io.compress.CompressionCodec": "# a comment\norg.example.PackedCodec\n"}),
	})
	if text, _ := s.runCommand(0, "check", s.getDropPath("wc")); !strings.Contains(text, "org.example.PackedCodec") {
		t.Errorf("check does not name the codec: %s", text)
	}
}
