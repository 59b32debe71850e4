package e2e_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

const probeJobKeys = "mapper = 'jobs.Maps$Probe'\nreducers = 0\ninput = 'queries'\nfetch_output = 'text'\n"

// writeProbeQueries writes the input of jobs.Maps$Probe from (query, result) pairs, and returns the expected output.
func (s *testService) writeProbeQueries(queryResults ...[2]string) (expected string) {
	var queries string
	for _, pair := range queryResults {
		queries, expected = queries+pair[0]+"\n", expected+pair[0]+"\t"+pair[1]+"\n"
	}
	s.writeHDFSFile("queries", queries)
	return expected
}

func listLibraryNames(receipt *bundle.Receipt, cached bool) (names []string) {
	for _, library := range receipt.Tmpjars {
		if library.Cached == cached {
			names = append(names, library.Name)
		}
	}
	return names
}

func TestLibrariesReachTheTasks(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		libraries := filepath.Join(t.TempDir(), "shared libs")
		s := newTestService(t, c, fmt.Sprintf("libraries = [%q]", libraries), `conf = { "team" = "etl", "colour" = "grey" }`)
		writeFile(t, filepath.Join(libraries, "库/greeter 1.jar"), s.buildGreeterJar(), 0o644)
		s.writeHDFSFile("lib/remote.jar", buildLetterJar(t, "R"))
		s.writeHDFSFile("remote.txt", "from HDFS")
		expected := s.writeProbeQueries(
			[2]string{"resources letter.txt", "ZAPRBI"},
			[2]string{"class library.Greeter$Nested", "hello from the library"},
			[2]string{"file stop.txt", "a plain file"},
			[2]string{"file renamed", "from HDFS"},
			[2]string{"file model/weights.txt", "out of an archive"},
			[2]string{"file tables/a.csv", "out of a directory"},
			[2]string{"conf team", "etl"},
			[2]string{"conf colour", "<red> & 红"},
		)
		descriptor := probeJobKeys + `
tmpjars = ["z/util.jar", "a/util.jar", "./z/util.jar", "copy-of-z.jar", "a/util.jar.jar", "hdfs:///user/${user.name}/lib/remote.jar", "b*.jar"]
classes = ["library.Greeter.Nested"]
tmpfiles = ["stop.txt", "hdfs:///user/${user.name}/remote.txt#renamed", "tables"]
tmparchives = ["model v2.zip#model"]
colour = "<red> & 红"
`
		content := files{
			"job.toml": descriptor, "app.jar": s.buildJobsJar(),
			"z/util.jar": buildLetterJar(t, "Z"), "copy-of-z.jar": buildLetterJar(t, "Z"), "a/util.jar": buildLetterJar(t, "A"),
			"a/util.jar.jar": buildLetterJar(t, "P"), "b.jar": buildLetterJar(t, "B"), "lib/implied.jar": buildLetterJar(t, "I"),
			"stop.txt": "a plain file", "tables/a.csv": "out of a directory", "model v2.zip": buildZip(t, files{"weights.txt": "out of an archive"}),
		}
		s.startDaemon()
		s.writeDropFile("first.job.zip", buildZip(t, content))
		first := s.waitForSuccess("first")
		if actual := s.readDropFile("first.output.txt"); actual != expected {
			t.Errorf("the task saw\n%s\nwant\n%s", actual, expected)
		}
		uploaded := []string{"z/util.jar", "a/util.jar", "a/util.jar.jar", "b.jar", "lib/implied.jar", "库/greeter 1.jar"}
		if !slices.Equal(listLibraryNames(first, false), uploaded) || first.Tmpjars[0].SHA256 != computeSHA256(content["z/util.jar"]) {
			t.Errorf("expected %q uploaded in %s", uploaded, formatReceipt(first))
		}

		// The cache detects a deleted entry, and does not rewrite the others.
		cache := s.getStagingArea() + "/jobdrop/cache/"
		s.removeFromHDFS(cache + computeSHA256(content["b.jar"]) + ".jar")
		kept := require.Value(s.getHadoopClient().FS.Stat(t.Context(), cache+computeSHA256(content["z/util.jar"])+".jar"))(t)
		content["job.toml"] = strings.Replace(descriptor, "colour =", "other =", 1)
		s.writeDropFile("second.job.zip", buildZip(t, content))
		second := s.waitForSuccess("second")
		now := require.Value(s.getHadoopClient().FS.Stat(t.Context(), kept.Path))(t)
		if !slices.Equal(listLibraryNames(second, false), []string{"b.jar"}) || !now.Modified.Equal(kept.Modified) || len(s.listHDFSDir(cache[:len(cache)-1])) != len(uploaded) {
			t.Errorf("expected only b.jar uploaded again in %s", formatReceipt(second))
		}
		if actual := s.readDropFile("second.output.txt"); actual != strings.Replace(expected, "<red> & 红", "grey", 1) {
			t.Errorf("the second job saw\n%s", actual)
		}
		s.waitForCleanup()
	})
}

// A web application uploads the output of Configuration.writeXml, with paths of its own machine and no job jar.
func TestWebApplication(t *testing.T) {
	forEachSharedCluster(t, func(t *testing.T, c *sandbox.Cluster) {
		s := newTestService(t, c, "cache = false").startDaemon()
		expected := s.writeProbeQueries([2]string{"class library.Greeter$Nested", "hello from the library"}, [2]string{"conf request", "42"})
		xml := sandboxtest.RunJava(t, c, compileTestClasses(t, c), "jobs.Drivers$WebApplication", "jobs.Maps$Probe", s.resolveHDFSPath("queries"), s.resolveHDFSPath("results"),
			"mapred.job.tracker", c.Scheduler, "fs.default.name", c.FS, "user", s.user, "request", "42",
			"tmpjars", "file:/opt/web%20app/WEB-INF/lib/mr.jar,file:/opt/web%20app/WEB-INF/lib/greeter.jar,file:///opt/web%20app/WEB-INF/lib/greeter.jar")
		s.sendFiles(files{"web.job.xml": xml, "mr.jar": s.buildJobsJar(), "greeter.jar": s.buildGreeterJar()})
		receipt := s.waitForSuccess("web")
		if actual := s.readPartFiles("results"); actual != expected || receipt.Jar.Name != "mr.jar" || !slices.Equal(listLibraryNames(receipt, false), []string{"greeter.jar"}) {
			t.Errorf("the task saw\n%s\nin %s", actual, formatReceipt(receipt))
		}
		if s.existsInHDFS(s.getStagingArea() + "/jobdrop/cache") {
			t.Error("the drop has a cache in spite of cache = false")
		}
	})
}
